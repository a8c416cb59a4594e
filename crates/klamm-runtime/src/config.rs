//! The settings that the runtime itself reads, under Connect's keys.

use std::collections::BTreeMap;
use std::time::Duration;

use klamm_api::{Part, SettingError, Settings};
use klamm_kafka::{ClientConfig, MAX_IN_FLIGHT, NewTopic};
use klamm_records::Codec;

use crate::Registry;
use crate::producer::{Coalesce, ProducerOptions};

/// Positions are stored often, so small segments keep the part that compaction has not reached quick to read.
const OFFSETS_SEGMENT_BYTES: usize = 16 << 20;
const CONVERTERS: [(Part, &str); 3] = [
    (Part::Key, "key.converter"),
    (Part::Value, "value.converter"),
    (Part::Header, "header.converter"),
];

#[derive(Debug, Clone)]
pub struct WorkerConfig {
    /// What logs and the status call the worker.
    pub(crate) name: String,
    cluster: String,
    settings: Settings,
    pub(crate) client: ClientConfig,
    pub(crate) offsets_topic: NewTopic,
    pub(crate) flush_interval: Duration,
    /// How long a stopping task may take over its last commit.
    pub(crate) flush_timeout: Duration,
    /// How long a stopping task may take to drain, and a plugin to stop.
    pub(crate) grace: Duration,
}

impl WorkerConfig {
    /// `cluster` is what messages call the cluster that the worker writes to.
    pub fn parse(name: &str, cluster: &str, settings: &Settings) -> Result<Self, SettingError> {
        let millis = |key, default| {
            Ok(Duration::from_millis(
                settings
                    .integer(key, 0..=i64::MAX as u64)?
                    .unwrap_or(default)
                    .min(u32::MAX.into()),
            ))
        };
        let config = Self {
            name: name.to_owned(),
            cluster: cluster.to_owned(),
            settings: settings.clone(),
            client: ClientConfig::parse(cluster, name, settings)?,
            offsets_topic: offsets_topic(&settings.under("offset.storage."))
                .map_err(|e| e.under("offset.storage."))?,
            flush_interval: millis("offset.flush.interval.ms", 1_000)?
                .max(Duration::from_millis(10)),
            flush_timeout: millis("offset.flush.timeout.ms", 5_000)?,
            grace: millis("task.shutdown.graceful.timeout.ms", 5_000)?,
        };
        config
            .producer(name, &Settings::new())
            .map_err(|error| error.under("producer."))?;
        Ok(config)
    }

    /// The client that holds the worker's own topics.
    pub fn client(&self) -> &ClientConfig {
        &self.client
    }

    fn producer(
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

fn offsets_topic(settings: &Settings) -> Result<NewTopic, SettingError> {
    let mut configs = BTreeMap::from([(
        "segment.bytes".to_owned(),
        OFFSETS_SEGMENT_BYTES.to_string(),
    )]);
    let own = settings
        .iter()
        .filter(|(key, _)| !["topic", "partitions", "replication.factor"].contains(key));
    configs.extend(own.map(|(key, value)| (key.to_owned(), value.trim().to_owned())));
    Ok(NewTopic {
        name: settings.required("topic")?.into(),
        partitions: settings.integer("partitions", -1..=i32::MAX)?.unwrap_or(25),
        replication_factor: settings
            .integer("replication.factor", -1..=i16::MAX)?
            .unwrap_or(3),
        configs,
    })
}

/// A converter's class and settings.
#[derive(Debug, Clone)]
pub(crate) struct ConverterConfig {
    pub part: Part,
    pub class: String,
    pub settings: Settings,
}

/// A connector's settings, checked against a worker and its plugins.
#[derive(Debug, Clone)]
pub struct ConnectorConfig {
    pub(crate) name: String,
    pub(crate) class: String,
    pub(crate) settings: Settings,
    pub(crate) max_tasks: usize,
    pub(crate) converters: Vec<ConverterConfig>,
    pub(crate) producer: ProducerOptions,
}

impl ConnectorConfig {
    pub fn parse(
        worker: &WorkerConfig,
        registry: &Registry,
        settings: &Settings,
    ) -> Result<Self, SettingError> {
        let name = settings.required("name")?;
        let class = settings.required("connector.class")?;
        if !registry.has_source(class) {
            return Err(SettingError::new(
                "connector.class",
                format!("no connector is called {class}"),
            ));
        }
        let overrides = settings.under("producer.override.");
        let (_, mut producer) = worker
            .producer(name, &overrides)
            .map_err(|e| e.under("producer.override."))?;
        let modes = [
            ("auto", Coalesce::Auto),
            ("never", Coalesce::Never),
            ("always", Coalesce::Always),
        ];
        producer.coalesce = settings
            .choice("klamm.coalesce", &modes)?
            .unwrap_or(Coalesce::Auto);
        producer.skip_refused =
            settings.choice("errors.tolerance", &[("none", false), ("all", true)])? == Some(true);

        let converters = CONVERTERS.into_iter().map(|(part, key)| {
            // A converter takes its settings from the place that names it.
            let origin = if settings.raw(key).is_some() {
                settings
            } else {
                &worker.settings
            };
            let class = origin.required(key)?;
            if !registry.has_converter(class) {
                return Err(SettingError::new(
                    key,
                    format!("no converter is called {class}"),
                ));
            }
            Ok(ConverterConfig {
                part,
                class: class.to_owned(),
                settings: origin.under(&format!("{key}.")),
            })
        });
        Ok(Self {
            name: name.to_owned(),
            class: class.to_owned(),
            settings: settings.clone(),
            max_tasks: settings
                .integer("tasks.max", 1..=i32::MAX as usize)?
                .unwrap_or(1),
            converters: converters.collect::<Result<_, _>>()?,
            producer,
        })
    }

    /// The client for one task's data, with the id that Java's would have, so that quotas still match.
    pub(crate) fn producer_client(
        &self,
        worker: &WorkerConfig,
        task: usize,
    ) -> Result<ClientConfig, SettingError> {
        let client_id = format!("connector-producer-{}-{task}", self.name);
        Ok(worker
            .producer(&client_id, &self.settings.under("producer.override."))?
            .0)
    }
}
