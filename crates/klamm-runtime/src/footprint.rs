//! What a worker and its connectors would use, for those who look without running them.

use std::path::Path;
use std::time::Duration;

use klamm_api::{SettingError, Settings};
use klamm_kafka::{ClientConfig, GroupOptions, NewTopic, Subscription};

use crate::config::{ConnectorConfig, Mode, offsets_topic};
use crate::control::NewConnector;
use crate::group::Protocol;
pub use crate::store::inspect_file;
use crate::worker::Services;
use crate::{Control, Registry, WorkerConfig};

/// `tasks.max` may be any number.
const MOST_LISTED_TASKS: usize = 100;
/// Small segments keep the part that compaction has not reached quick to read.
const SUMMARY_SEGMENT_BYTES: usize = 4 << 20;

/// What one connector's tasks connect to.
pub struct Footprint {
    pub class: String,
    /// For a source's records, or a sink's dead letters.
    pub producer: ClientConfig,
    /// The transactional ids of a source's first tasks, if it delivers exactly once.
    pub transactional_ids: Vec<String>,
    /// The timeout that those ids are claimed with.
    pub transaction_timeout: Option<Duration>,
    pub has_transforms: bool,
    /// The topic that a source names for its offsets.
    pub offsets_topic: Option<NewTopic>,
    pub sink: Option<SinkFootprint>,
}

pub struct SinkFootprint {
    pub consumer: ClientConfig,
    pub group: String,
    pub subscription: Subscription,
    pub dead_letters: Option<NewTopic>,
}

/// A connector of a standalone worker, as it would start.
pub struct Inspection {
    pub footprint: Footprint,
    pub resolved: Settings,
    /// The keys whose definitions make them passwords.
    pub passwords: Vec<String>,
    pub defaults: Settings,
}

impl WorkerConfig {
    /// `None` for a standalone worker.
    pub fn group(&self) -> Option<&GroupOptions> {
        Some(&self.distributed()?.group.options)
    }

    /// Whether the worker can share a group whose members agreed on this protocol.
    pub fn can_join(&self, protocol: &str) -> bool {
        (protocol == Protocol::Mirror.name()) == self.own_connectors.is_some()
    }

    /// For configs, offsets and statuses.
    pub fn topics(&self) -> Option<[&NewTopic; 3]> {
        Some(self.distributed()?.topics())
    }

    /// Where the nodes of a flow that copies topics swap their summaries.
    pub fn summary_topic(&self) -> Option<NewTopic> {
        let is_flow = self.own_connectors.is_some() && self.is_essential();
        let name = self.settings.text("klamm.summary.topic");
        Some(NewTopic {
            name: name.filter(|name| is_flow && !name.is_empty())?.into(),
            partitions: 1,
            replication_factor: self.distributed()?.status_topic.replication_factor,
            configs: [("segment.bytes".into(), SUMMARY_SEGMENT_BYTES.to_string())].into(),
        })
    }

    pub fn offsets_file(&self) -> Option<&Path> {
        match &self.mode {
            Mode::Standalone { offsets_file } => Some(offsets_file),
            Mode::Distributed(_) => None,
        }
    }

    /// The values that the worker took for the keys that have defaults.
    pub fn values(&self) -> Settings {
        let millis = |time: Duration| time.as_millis().to_string();
        let header = self.settings.raw("header.converter").unwrap_or_default();
        let mut values = Settings::from_iter([
            ("header.converter", header.to_owned()),
            ("request.timeout.ms", millis(self.client.request_timeout())),
            ("offset.flush.interval.ms", millis(self.flush_interval)),
            ("offset.flush.timeout.ms", millis(self.flush_timeout)),
            ("task.shutdown.graceful.timeout.ms", millis(self.grace)),
            ("klamm.plugin.call.timeout.ms", millis(self.call_timeout)),
            ("topic.tracking.enable", self.tracks_topics.to_string()),
        ]);
        let Some(distributed) = self.distributed() else {
            return values;
        };
        let (group, options) = (&distributed.group, &distributed.group.options);
        let times = [
            ("session.timeout.ms", options.session_timeout),
            ("rebalance.timeout.ms", options.rebalance_timeout),
            ("heartbeat.interval.ms", group.heartbeat_interval),
            ("scheduled.rebalance.max.delay.ms", group.rebalance_delay),
        ];
        values.extend(times.map(|(key, time)| (key, millis(time))));
        for (store, topic) in ["config", "offset", "status"]
            .iter()
            .zip(distributed.topics())
        {
            let factor = topic.replication_factor.to_string();
            values.set(format!("{store}.storage.replication.factor"), factor);
            if *store != "config" {
                let partitions = topic.partitions.to_string();
                values.set(format!("{store}.storage.partitions"), partitions);
            }
        }
        values
    }

    /// Takes a connector's resolved settings.
    pub fn footprint(
        &self,
        registry: &Registry,
        settings: &Settings,
    ) -> Result<Footprint, SettingError> {
        let config = ConnectorConfig::parse(self, registry, settings)?;
        let sink = config.sink.as_ref().map(|sink| {
            Ok(SinkFootprint {
                consumer: sink.client(self, &config.name, 0)?,
                group: sink.consumer.group.id.clone(),
                subscription: sink.subscription.clone(),
                dead_letters: (sink.dead_letters.as_ref()).map(|letters| letters.topic.clone()),
            })
        });
        let tasks = config
            .transactions
            .map_or(0, |_| config.max_tasks.min(MOST_LISTED_TASKS));
        let named = offsets_topic(settings)
            .ok()
            .flatten()
            .filter(|_| sink.is_none());
        Ok(Footprint {
            transactional_ids: Vec::from_iter(
                (0..tasks).map(|task| self.task_id(&config.name, task)),
            ),
            transaction_timeout: config.transactions.map(|own| own.lifetime),
            has_transforms: !config.declared.transforms.is_empty(),
            offsets_topic: named.zip(self.distributed()).map(|(name, own)| NewTopic {
                name,
                ..own.offsets_topic.clone()
            }),
            sink: sink.transpose()?,
            producer: config.producer_client(self, "connector-producer", 0)?,
            class: config.class,
        })
    }
}

pub(crate) async fn inspect(
    services: &std::sync::Arc<Services>,
    connector: &NewConnector,
) -> Result<Inspection, SettingError> {
    let failed = |cause: &dyn ToString| SettingError::new("connector.class", cause.to_string());
    let resolved = services.resolve(&connector.settings).await;
    let resolved = resolved.map_err(|fault| failed(&fault))?.settings;
    let submitted = connector.settings.iter();
    let submitted = submitted.map(|(key, value)| (key.into(), Some(value.into())));
    let validation = Control::new(services.clone())
        .validate(None, &submitted.collect())
        .await
        .map_err(|error| failed(&error))?;
    let (mut passwords, mut defaults) = (Vec::new(), Settings::new());
    for definition in (validation.configs.into_iter()).filter_map(|checked| checked.definition) {
        match definition.default_value {
            _ if definition.kind == "PASSWORD" => passwords.push(definition.name),
            Some(value) if !value.is_empty() => defaults.set(definition.name, value),
            _ => {}
        }
    }
    Ok(Inspection {
        footprint: (services.config).footprint(&services.resources.registry, &resolved)?,
        resolved,
        passwords,
        defaults,
    })
}
