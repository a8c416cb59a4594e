//! MirrorMaker's precedence: which keys of the file make up the worker and connector of a flow.

use std::collections::BTreeMap;

use klamm_api::{SettingError, Settings};
use klamm_config::File;
use klamm_kafka::is_connection_key;

use super::{Flow, Notice, keys};
use crate::config::{CONVERTERS, MIRROR_PACKAGE, STATE_TOPIC, state_topic};
use crate::map;

pub(super) const BYTE_CONVERTER: &str = "org.apache.kafka.connect.converters.ByteArrayConverter";
const ROLES: [&str; 3] = ["producer", "consumer", "admin"];

/// For each key of a derived configuration, the key of the file that gives its value.
pub(super) type Origins = BTreeMap<String, String>;

/// A flow, and where its values came from.
pub(super) struct Layered {
    pub(super) flow: Flow,
    pub(super) worker: Origins,
    pub(super) connector: Origins,
}

impl Layered {
    pub(super) fn new(file: &Settings, source: &str, target: &str) -> Self {
        let mut worker = cluster(file, target);
        worker.extend(top_level(file, keys::reaches_worker));

        let mut connector = top_level(file, keys::reaches_connector);
        for (side, alias) in [("source", source), ("target", target)] {
            connector.extend(cluster(file, alias).into_iter().map(|(key, origin)| {
                let is_client = ROLES.iter().any(|role| key.starts_with(role));
                (
                    format!("{side}.{}{key}", if is_client { "" } else { "cluster." }),
                    origin,
                )
            }));
        }
        connector.extend(under(file, &format!("{source}->{target}.")));

        let mut flow = defaults(source, target);
        for (settings, origins) in [
            (&mut flow.worker, &worker),
            (&mut flow.connector, &connector),
        ] {
            settings.extend(
                origins
                    .iter()
                    .filter_map(|(key, origin)| Some((key, file.raw(origin)?))),
            );
        }
        Self {
            flow,
            worker,
            connector,
        }
    }

    /// The flow as it is to run.
    pub(super) fn finish(&self, file: &File) -> Flow {
        let mut flow = self.flow.clone();
        // A cluster that is too small for Java's default is too small for all three topics.
        if let Some(factor) = self.flow.worker.raw("offset.storage.replication.factor") {
            let unset =
                ["config", "status"].map(|store| format!("{store}.storage.replication.factor"));
            flow.worker.extend(
                unset
                    .into_iter()
                    .filter(|key| self.flow.worker.raw(key).is_none())
                    .map(|key| (key, factor)),
            );
        }
        flow.stored = flow.connector.clone();
        flow.stored.extend(
            self.connector
                .iter()
                .filter_map(|(key, origin)| Some((key, &file.entry(origin)?.value))),
        );
        for settings in [&mut flow.connector, &mut flow.stored] {
            settings.set("connector.class", crate::source::CLASS);
        }
        flow
    }

    /// Points an error about a key of the connector at the line that gave the value.
    pub(super) fn blame_connector(&self, file: &File, error: &SettingError) -> Notice {
        let key = self.connector_origin(error.key());
        file.blame(&SettingError::new(key, error.cause()))
    }

    /// The same for a key of the worker.
    pub(super) fn blame_worker(&self, file: &File, error: &SettingError) -> Notice {
        let key = self.worker_origin(error.key());
        file.blame(&SettingError::new(key, error.cause()))
    }

    pub(super) fn name(&self) -> String {
        self.flow.name()
    }

    pub(super) fn uses(&self, file_key: &str) -> bool {
        self.worker
            .values()
            .chain(self.connector.values())
            .any(|origin| origin == file_key)
    }

    /// The key of the file that set a worker key, or that would set it.
    pub(super) fn worker_origin(&self, key: &str) -> String {
        let shared = key
            .split_once('.')
            .filter(|(role, _)| ROLES.contains(role))
            .map_or(key, |(_, rest)| rest);
        let given = self.worker.get(key).or_else(|| self.worker.get(shared));
        given
            .cloned()
            .unwrap_or_else(|| format!("{}.{key}", self.flow.target))
    }

    /// The key of the file that set a connector key, or that would set it.
    pub(super) fn connector_origin(&self, key: &str) -> String {
        let given = |key: &str| self.connector.get(key).cloned();
        let inherited = || match key.splitn(3, '.').collect::<Vec<_>>()[..] {
            ["producer", "override", name] => self.worker.get(&format!("producer.{name}")).cloned(),
            [side @ ("source" | "target"), role, name] => {
                let alias = if side == "source" {
                    &self.flow.source
                } else {
                    &self.flow.target
                };
                let wider = given(&format!("{role}.{name}"))
                    .or_else(|| given(&format!("{side}.cluster.{name}")));
                wider.or_else(|| is_connection_key(name).then(|| format!("{alias}.{name}")))
            }
            _ => None,
        };
        given(key)
            .or_else(inherited)
            .unwrap_or_else(|| format!("{}.{key}", self.name()))
    }
}

/// What a flow has before the file says anything.
pub(super) fn defaults(source: &str, target: &str) -> Flow {
    let mut worker = Settings::from_iter([
        ("client.id", format!("{source}->{target}")),
        ("group.id", format!("{source}-mm2")),
        (
            "offset.storage.topic",
            format!("mm2-offsets.{source}.internal"),
        ),
        (
            "config.storage.topic",
            format!("mm2-configs.{source}.internal"),
        ),
        (
            "status.storage.topic",
            format!("mm2-status.{source}.internal"),
        ),
        (
            "klamm.summary.topic",
            format!("mm2-summaries.{source}.internal"),
        ),
    ]);
    worker.extend(CONVERTERS.map(|key| (key, BYTE_CONVERTER)));
    let connector = Settings::from_iter([
        ("name", "MirrorSourceConnector"),
        (
            "connector.class",
            &format!("{MIRROR_PACKAGE}MirrorSourceConnector"),
        ),
        ("source.cluster.alias", source),
        ("target.cluster.alias", target),
        ("enabled", "false"),
        // Named like the offsets topic, since a file may give all its flows one source.cluster.alias.
        (STATE_TOPIC, &state_topic(source)),
        (map::topic::KEY, &map::topic::default_name(source)),
    ]);
    Flow {
        source: source.into(),
        target: target.into(),
        worker,
        connector,
        stored: Settings::new(),
        companions: Vec::new(),
    }
}

fn under(file: &Settings, prefix: &str) -> Origins {
    file.iter()
        .filter_map(|(key, _)| Some((key.strip_prefix(prefix)?.into(), key.into())))
        .collect()
}

fn top_level(file: &Settings, wanted: fn(&str) -> bool) -> Origins {
    file.iter()
        .filter(|(key, _)| wanted(key))
        .map(|(key, _)| (key.into(), key.into()))
        .collect()
}

/// A cluster's keys, with each connection key handed down to its clients.
fn cluster(file: &Settings, alias: &str) -> Origins {
    let mut origins = top_level(file, is_connection_key);
    origins.extend(under(file, &format!("{alias}.")));
    for (key, origin) in origins
        .clone()
        .into_iter()
        .filter(|(key, _)| is_connection_key(key))
    {
        for role in ROLES {
            origins
                .entry(format!("{role}.{key}"))
                .or_insert_with(|| origin.clone());
        }
    }
    origins
}
