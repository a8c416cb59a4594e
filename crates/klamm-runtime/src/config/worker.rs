//! A worker's settings.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use klamm_api::{SettingError, Settings};
use klamm_kafka::{ClientConfig, MAX_IN_FLIGHT, is_connection_key};
use klamm_records::Codec;

use super::mode::{Distributed, Mode};
use super::policy::OverridePolicy;
use super::{CONVERTERS, RestartPolicy, millis, millis_or, reasons};
use crate::Registry;
use crate::guard::ProviderConfig;
use crate::producer::{Coalesce, ProducerOptions};

#[derive(Debug, Clone)]
pub struct WorkerConfig {
    /// What logs and the status call the worker.
    pub(crate) name: String,
    cluster: String,
    pub(crate) settings: Settings,
    pub(crate) client: ClientConfig,
    pub(crate) mode: Mode,
    /// A mirror's connectors, which the leader stores and beside which nothing runs.
    pub(crate) own_connectors: Option<BTreeMap<Arc<str>, Settings>>,
    /// Those of them that the mirror can do without, each with the setting that turns it off.
    pub(crate) companions: BTreeMap<Arc<str>, String>,
    pub(crate) flush_interval: Duration,
    /// How long a stopping task may take over its last commit.
    pub(crate) flush_timeout: Duration,
    /// How long a stopping task may take to drain, and a plugin to stop.
    pub(crate) grace: Duration,
    /// The deadline of plugin calls other than `start` and `poll`.
    pub(crate) call_timeout: Duration,
    pub(super) transaction_lifetime: Option<Duration>,
    pub(crate) restarts: RestartPolicy,
    pub(crate) policy: OverridePolicy,
    pub(crate) providers: ProviderConfig,
    pub(crate) creates_topics: bool,
    pub(crate) tracks_topics: bool,
    pub(crate) resets_topics: bool,
}

impl WorkerConfig {
    /// A Connect worker, distributed or standalone as the settings say.
    pub fn connect(registry: &Registry, settings: &Settings) -> Result<Self, SettingError> {
        super::extensions::refuse_in_worker(settings)?;
        let mode = Mode::parse(settings)?;
        let name = settings.text("group.id").unwrap_or("standalone");
        let config = Self::parse((name, "Kafka"), mode, registry, settings, None)?;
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
        connector: Option<(&str, &Settings)>,
    ) -> Result<Self, SettingError> {
        Self::parse(
            (name, cluster),
            Mode::Distributed(Box::new(Distributed::parse(settings, true)?)),
            registry,
            settings,
            Some(BTreeMap::from_iter(
                connector.map(|(name, settings)| (name.into(), settings.clone())),
            )),
        )
    }

    /// Gives a mirror's worker one more connector that copies.
    pub fn add_copier(&mut self, name: &str, settings: &Settings) {
        let own = self.own_connectors.get_or_insert_default();
        own.insert(name.into(), settings.clone());
    }

    /// Gives a flow a connector that moves little data, and whose failure is not the flow's.
    pub fn add_companion(&mut self, name: &str, settings: &Settings, off_switch: &str) {
        let own = self.own_connectors.get_or_insert_default();
        if !own.contains_key(name) {
            own.insert(name.into(), settings.clone());
            self.companions.insert(name.into(), off_switch.into());
        }
    }

    /// False for a flow that has only companions.
    pub fn is_essential(&self) -> bool {
        (self.own_connectors.as_ref()).is_none_or(|own| own.len() > self.companions.len())
    }

    fn parse(
        (name, cluster): (&str, &str),
        mode: Mode,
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
        let flag = |key| Ok(settings.boolean(key)?.unwrap_or(true));
        let config = Self {
            name: name.to_owned(),
            cluster: cluster.to_owned(),
            settings: settings.clone(),
            client: ClientConfig::parse(cluster, &format!("connect-{name}"), settings)?
                .because(reasons::of_worker(settings, &Settings::new())),
            mode,
            own_connectors,
            companions: BTreeMap::new(),
            flush_interval: millis_or(settings, "offset.flush.interval.ms", 1_000)?
                .max(Duration::from_millis(10)),
            flush_timeout: millis_or(settings, "offset.flush.timeout.ms", 5_000)?,
            grace: millis_or(settings, "task.shutdown.graceful.timeout.ms", 5_000)?,
            call_timeout: millis(settings, "klamm.plugin.call.timeout.ms", 1)?
                .unwrap_or(Duration::from_secs(30)),
            transaction_lifetime: millis(settings, "producer.transaction.timeout.ms", 1)?,
            restarts: RestartPolicy::new(is_mirror).with(settings)?,
            policy: OverridePolicy::parse(settings)?,
            providers: ProviderConfig::parse(registry, settings)?,
            creates_topics: flag("topic.creation.enable")?,
            tracks_topics: flag("topic.tracking.enable")?,
            resets_topics: flag("topic.tracking.allow.reset")?,
        };
        config
            .producer(name, &Settings::new())
            .map_err(|error| error.under("producer."))?;
        Ok(config)
    }

    pub(super) fn cluster(&self) -> &str {
        &self.cluster
    }

    /// The client that holds the worker's own topics.
    pub fn client(&self) -> &ClientConfig {
        &self.client
    }

    pub fn is_standalone(&self) -> bool {
        self.distributed().is_none()
    }

    pub(crate) fn distributed(&self) -> Option<&Distributed> {
        match &self.mode {
            Mode::Distributed(distributed) => Some(distributed),
            Mode::Standalone { .. } => None,
        }
    }

    /// How long another worker may be gone unnoticed.
    pub(crate) fn session_timeout(&self) -> Duration {
        self.distributed().map_or(Duration::ZERO, |distributed| {
            distributed.group.options.session_timeout
        })
    }

    /// The client for a connector's records. It needs no plugin, so a leader has it for every connector.
    pub(crate) fn connector_producer(
        &self,
        client_id: &str,
        connector: &Settings,
    ) -> Result<ClientConfig, SettingError> {
        let (client, _) = self.producer(client_id, &connector.under("producer.override."))?;
        Ok(client.because(reasons::of_worker(&self.settings, connector)))
    }

    /// The client for a connector's topics and transactional ids.
    pub(crate) fn connector_admin(
        &self,
        owner: &str,
        connector: &Settings,
    ) -> Result<ClientConfig, SettingError> {
        self.admin("producer", owner, connector)
    }

    /// As in Java, an admin client gets in with the worker's own keys. But where the connector sends the client of
    /// `role` to another cluster, it follows with that client's keys.
    pub(crate) fn admin(
        &self,
        role: &str,
        owner: &str,
        connector: &Settings,
    ) -> Result<ClientConfig, SettingError> {
        let overrides = connector.under(&format!("{role}.override."));
        let mut settings = self.client_settings(role, &overrides);
        let servers = |settings: &Settings| settings.text("bootstrap.servers").map(str::to_owned);
        let is_home = servers(&settings) == servers(&self.settings);
        if is_home && self.settings.raw("security.protocol").is_some() {
            let own = self
                .settings
                .iter()
                .filter(|(key, _)| is_connection_key(key));
            settings = settings
                .iter()
                .filter(|(key, _)| !is_connection_key(key))
                .chain(own)
                .collect();
        }
        let is_diverted = !is_home && servers(&overrides).is_some();
        let admin = self.settings.under("admin.");
        settings.extend(
            admin
                .iter()
                .filter(|(key, _)| !(is_diverted && is_connection_key(key))),
        );
        settings.extend(connector.under("admin.override.").iter());
        let id = format!("connector-adminclient-{owner}");
        let client = ClientConfig::parse(&self.cluster, &id, &settings)?;
        let client = client.because(reasons::of_worker(&self.settings, connector));
        Ok(match role {
            "consumer" => client.because(reasons::of_sink(&self.settings, connector)),
            _ => client,
        })
    }

    /// As in Java, a task's client inherits only the address, so that no connector gets the worker's own credentials.
    pub(super) fn client_settings(&self, role: &str, overrides: &Settings) -> Settings {
        let servers = self.settings.raw("bootstrap.servers").unwrap_or_default();
        let mut settings = Settings::from_iter([("bootstrap.servers", servers)]);
        settings.extend(
            self.settings
                .under(&format!("{role}."))
                .iter()
                .chain(overrides.iter()),
        );
        settings
    }

    pub(super) fn producer(
        &self,
        client_id: &str,
        overrides: &Settings,
    ) -> Result<(ClientConfig, ProducerOptions), SettingError> {
        let settings = self.client_settings("producer", overrides);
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
