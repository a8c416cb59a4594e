//! A worker's settings.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use klamm_api::{SettingError, Settings};
use klamm_kafka::{ClientConfig, MAX_IN_FLIGHT, NewTopic};
use klamm_records::Codec;

use super::group::{self, GroupConfig};
use super::policy::OverridePolicy;
use super::{CONVERTERS, RestartPolicy, millis, millis_or};
use crate::Registry;
use crate::group::SessionConfig;
use crate::guard::ProviderConfig;
use crate::producer::{Coalesce, ProducerOptions};

/// Positions are stored often, so small segments keep the part that compaction has not reached quick to read.
const OFFSETS_SEGMENT_BYTES: usize = 16 << 20;

#[derive(Debug, Clone)]
pub struct WorkerConfig {
    /// What logs and the status call the worker.
    pub(crate) name: String,
    cluster: String,
    pub(crate) settings: Settings,
    pub(crate) client: ClientConfig,
    pub(crate) group: GroupConfig,
    pub(crate) session: SessionConfig,
    /// A mirror's connectors, which the leader stores and beside which nothing runs.
    pub(crate) own_connectors: Option<BTreeMap<Arc<str>, Settings>>,
    pub(crate) config_topic: NewTopic,
    pub(crate) offsets_topic: NewTopic,
    pub(crate) status_topic: NewTopic,
    pub(crate) flush_interval: Duration,
    /// How long a stopping task may take over its last commit.
    pub(crate) flush_timeout: Duration,
    /// How long a stopping task may take to drain, and a plugin to stop.
    pub(crate) grace: Duration,
    /// The deadline of plugin calls other than `start` and `poll`.
    pub(crate) call_timeout: Duration,
    pub(crate) restarts: RestartPolicy,
    pub(crate) policy: OverridePolicy,
    pub(crate) providers: ProviderConfig,
    pub(crate) creates_topics: bool,
    pub(crate) tracks_topics: bool,
    pub(crate) resets_topics: bool,
}

impl WorkerConfig {
    /// A Connect worker.
    pub fn connect(registry: &Registry, settings: &Settings) -> Result<Self, SettingError> {
        const EXACTLY_ONCE: &str = "exactly.once.source.support";
        if settings
            .text(EXACTLY_ONCE)
            .is_some_and(|mode| !mode.eq_ignore_ascii_case("disabled"))
        {
            return Err(SettingError::new(
                EXACTLY_ONCE,
                "only disabled is supported by this version, which delivers at least once",
            ));
        }
        let config = Self::parse(
            settings.required("group.id")?,
            "Kafka",
            registry,
            settings,
            None,
        )?;
        for (part, key) in CONVERTERS {
            let class = config.settings.required(key)?;
            if registry.converter_class(part, class).is_none() {
                return Err(SettingError::new(
                    key,
                    format!("no converter is called {class}"),
                ));
            }
        }
        Ok(config)
    }

    /// The worker of one flow. `cluster` is what messages call its target. `connector` keeps its placeholders.
    pub fn mirror(
        (name, cluster): (&str, &str),
        registry: &Registry,
        settings: &Settings,
        (connector_name, connector): (&str, &Settings),
    ) -> Result<Self, SettingError> {
        Self::parse(
            name,
            cluster,
            registry,
            settings,
            Some([(connector_name.into(), connector.clone())].into()),
        )
    }

    fn parse(
        name: &str,
        cluster: &str,
        registry: &Registry,
        given: &Settings,
        own_connectors: Option<BTreeMap<Arc<str>, Settings>>,
    ) -> Result<Self, SettingError> {
        let mut settings = Settings::from_iter([(
            "header.converter",
            "org.apache.kafka.connect.storage.SimpleHeaderConverter",
        )]);
        settings.extend(given.iter());
        let (settings, is_mirror) = (&settings, own_connectors.is_some());
        let mut offsets_topic = store_topic(settings, "offset", Some(25))?;
        offsets_topic
            .configs
            .entry("segment.bytes".into())
            .or_insert(OFFSETS_SEGMENT_BYTES.to_string());
        let flag = |key| Ok(settings.boolean(key)?.unwrap_or(true));
        let config = Self {
            name: name.to_owned(),
            cluster: cluster.to_owned(),
            settings: settings.clone(),
            client: ClientConfig::parse(cluster, &format!("connect-{name}"), settings)?,
            group: GroupConfig::parse(settings, is_mirror)?,
            session: group::session(settings)?,
            own_connectors,
            config_topic: store_topic(settings, "config", None)?,
            offsets_topic,
            status_topic: store_topic(settings, "status", Some(5))?,
            flush_interval: millis_or(settings, "offset.flush.interval.ms", 1_000)?
                .max(Duration::from_millis(10)),
            flush_timeout: millis_or(settings, "offset.flush.timeout.ms", 5_000)?,
            grace: millis_or(settings, "task.shutdown.graceful.timeout.ms", 5_000)?,
            call_timeout: millis(settings, "klamm.plugin.call.timeout.ms", 1)?
                .unwrap_or(Duration::from_secs(30)),
            restarts: RestartPolicy::new(is_mirror).with(settings)?,
            policy: OverridePolicy::parse(settings)?,
            providers: ProviderConfig::parse(registry, settings)?,
            creates_topics: flag("topic.creation.enable")?,
            tracks_topics: flag("topic.tracking.enable")?,
            resets_topics: flag("topic.tracking.allow.reset")?,
        };
        let [config_topic, offsets, status] = [
            &config.config_topic.name,
            &config.offsets_topic.name,
            &config.status_topic.name,
        ];
        if config_topic == offsets || status == offsets || status == config_topic {
            return Err(SettingError::new(
                "config.storage.topic",
                "the config, offset and status topics must be three different topics",
            ));
        }
        config
            .producer(name, &Settings::new())
            .map_err(|error| error.under("producer."))?;
        Ok(config)
    }

    /// The client that holds the worker's own topics.
    pub fn client(&self) -> &ClientConfig {
        &self.client
    }

    pub(super) fn producer(
        &self,
        client_id: &str,
        overrides: &Settings,
    ) -> Result<(ClientConfig, ProducerOptions), SettingError> {
        let mut settings = Settings::from_iter([(
            "bootstrap.servers",
            self.settings.required("bootstrap.servers")?,
        )]);
        settings.extend(
            self.settings
                .under("producer.")
                .iter()
                .chain(overrides.iter()),
        );
        let codecs = [
            ("none", Codec::None),
            ("gzip", Codec::Gzip),
            ("snappy", Codec::Snappy),
            ("lz4", Codec::Lz4),
            ("zstd", Codec::Zstd),
        ];
        let size = |key| settings.integer(key, 0..=i32::MAX as usize);
        let depth = settings.integer(
            "max.in.flight.requests.per.connection",
            1..=i32::MAX as usize,
        )?;
        let options = ProducerOptions {
            codec: settings.choice("compression.type", &codecs)?,
            max_request_bytes: size("max.request.size")?,
            max_merged_bytes: size("batch.size")?,
            depth: depth.unwrap_or(MAX_IN_FLIGHT).min(MAX_IN_FLIGHT),
            coalesce: Coalesce::Auto,
            skip_refused: false,
        };
        Ok((
            ClientConfig::parse(&self.cluster, client_id, &settings)?,
            options,
        ))
    }
}

/// A store without a `partitions` default has exactly one.
fn store_topic(
    worker: &Settings,
    store: &str,
    partitions: Option<i32>,
) -> Result<NewTopic, SettingError> {
    let prefix = format!("{store}.storage.");
    let (key, settings) = (
        |name: &str| format!("{prefix}{name}"),
        worker.under(&prefix),
    );
    let configs = settings
        .iter()
        .filter(|(key, _)| !["topic", "partitions", "replication.factor"].contains(key));
    let name = worker.required(&key("topic"))?;
    if name.is_empty() || name.len() > 249 {
        return Err(SettingError::new(
            key("topic"),
            "expected a name of 1 to 249 characters",
        ));
    }
    Ok(NewTopic {
        name: name.into(),
        partitions: match partitions {
            Some(default) => worker
                .integer(&key("partitions"), -1..=i32::MAX)?
                .unwrap_or(default),
            None => 1,
        },
        replication_factor: worker
            .integer(&key("replication.factor"), -1..=i16::MAX)?
            .unwrap_or(3),
        configs: configs
            .map(|(key, value)| (key.to_owned(), value.trim().to_owned()))
            .collect(),
    })
}
