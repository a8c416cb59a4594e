//! The part of a connector's settings that the runtime reads.

use std::time::Duration;

use klamm_api::host::Scope;
use klamm_api::{SettingError, Settings};
use klamm_kafka::{ClientConfig, Reasons};

use super::{
    ChainConfig, ErrorPolicy, SinkConfig, TopicCreation, TransactionConfig, WorkerConfig, millis,
    offsets_topic,
};
use crate::producer::{Coalesce, ProducerOptions};
use crate::{PluginKind, Registry};

/// Whether a key of the connector reaches its tasks through the runtime, and not through their own settings.
pub(crate) fn shapes_tasks(key: &str) -> bool {
    const PREFIXES: &str = "key.converter value.converter header.converter transforms predicates errors. \
        producer.override. consumer.override. admin.override. topic.creation. transaction. offsets.storage. klamm.";
    PREFIXES.split(' ').any(|prefix| key.starts_with(prefix))
}

/// Whether what has failed is started again, and after how long at most.
#[derive(Debug, Clone, Copy)]
pub(crate) struct RestartPolicy {
    pub enabled: bool,
    pub longest_pause: Duration,
}

impl RestartPolicy {
    pub fn new(enabled: bool) -> Self {
        Self {
            enabled,
            longest_pause: Duration::from_secs(30),
        }
    }

    pub fn with(self, settings: &Settings) -> Result<Self, SettingError> {
        Ok(Self {
            enabled: settings
                .boolean("klamm.auto.restart")?
                .unwrap_or(self.enabled),
            longest_pause: millis(settings, "klamm.auto.restart.max.backoff.ms", 100)?
                .unwrap_or(self.longest_pause),
        })
    }
}

/// A connector's resolved settings, checked against a worker and its plugins.
#[derive(Clone)]
pub(crate) struct ConnectorConfig {
    pub name: String,
    pub class: String,
    pub settings: Settings,
    pub max_tasks: usize,
    pub enforces_max_tasks: bool,
    /// Whether it lives in another process, and runs its chain there.
    pub is_foreign: bool,
    /// What the settings ask for.
    pub declared: ChainConfig,
    /// What the runtime applies: the same, or nothing for a foreign connector.
    pub chain: ChainConfig,
    pub errors: ErrorPolicy,
    /// `None` for a source.
    pub sink: Option<SinkConfig>,
    /// `None` unless it is a source that delivers exactly once.
    pub transactions: Option<TransactionConfig>,
    pub producer: ProducerOptions,
    pub creation: Option<TopicCreation>,
    /// Whether a change in a provider's value restarts the connector.
    pub reloads: bool,
    /// The deadline of a task's `start`, `poll` and `put`.
    pub call_timeout: Option<Duration>,
    /// The settings behind the topics that it writes without naming them.
    reasons: Reasons,
}

impl ConnectorConfig {
    pub fn parse(
        worker: &WorkerConfig,
        registry: &Registry,
        settings: &Settings,
    ) -> Result<Self, SettingError> {
        settings.required("name")?;
        let name = settings.raw("name").unwrap_or_default();
        let class = settings.required("connector.class")?;
        let unknown =
            || SettingError::new("connector.class", format!("no connector is called {class}"));
        let (kind, class) = registry.connector_of(settings).ok_or_else(unknown)?;
        super::extensions::refuse_in_connector(class, settings)?;
        let (sink, transactions) = match kind {
            PluginKind::Sink => (Some(SinkConfig::parse(worker, name, settings)?), None),
            _ => {
                offsets_topic(settings)?;
                (None, TransactionConfig::parse(worker, settings)?)
            }
        };
        if let Some((key, cause)) = worker
            .policy
            .judge(settings)
            .find_map(|(key, cause)| Some((key, cause?)))
        {
            return Err(SettingError::new(key, cause));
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
        let errors = ErrorPolicy::parse(settings)?;
        producer.skip_refused = errors.tolerates && transactions.is_none();
        worker.restarts.with(settings)?;
        let declared = ChainConfig::parse(&worker.settings, registry, settings)?;
        settings.bytes("klamm.java.heap.bytes", 16 << 20)?;
        let is_foreign = registry.is_foreign(kind, class);
        Ok(Self {
            name: name.to_owned(),
            class: class.to_owned(),
            settings: settings.clone(),
            max_tasks: settings
                .integer("tasks.max", 1..=i32::MAX as usize)?
                .unwrap_or(1),
            enforces_max_tasks: settings.boolean("tasks.max.enforce")?.unwrap_or(true),
            is_foreign,
            chain: match is_foreign {
                true => ChainConfig::plain_bytes(),
                false => declared.clone(),
            },
            declared,
            errors,
            sink,
            transactions,
            producer,
            creation: TopicCreation::parse(settings)?.filter(|_| worker.creates_topics),
            reloads: settings
                .choice(
                    "config.action.reload",
                    &[("none", false), ("restart", true)],
                )?
                .unwrap_or(true),
            reasons: registry.reasons(class, settings),
            call_timeout: millis(settings, "klamm.task.call.timeout.ms", 1)?,
        })
    }

    /// For the running instance, or one task.
    pub fn scope(&self, task: Option<usize>) -> Scope {
        let mut settings = self.settings.clone();
        self.declared.spell_out(&mut settings);
        Scope {
            connector: Some(self.name.clone()),
            task,
            class: Some(self.class.clone()),
            settings,
            ..Scope::default()
        }
    }

    pub fn kind(&self) -> PluginKind {
        match self.sink {
            Some(_) => PluginKind::Sink,
            None => PluginKind::Source,
        }
    }

    /// The client for one task's data or dead letters. With Java's `role` its id is Java's, so quotas still match.
    pub fn producer_client(
        &self,
        worker: &WorkerConfig,
        role: &str,
        task: usize,
    ) -> Result<ClientConfig, SettingError> {
        let client_id = format!("{role}-{}-{task}", self.name);
        let client = worker.connector_producer(&client_id, &self.settings)?;
        Ok(client.because(self.reasons.clone()))
    }

    /// The client that creates the task's topics.
    pub fn admin_client(
        &self,
        worker: &WorkerConfig,
        task: usize,
    ) -> Result<ClientConfig, SettingError> {
        let client = worker.connector_admin(&format!("{}-{task}", self.name), &self.settings)?;
        Ok(client.because(self.reasons.clone()))
    }
}
