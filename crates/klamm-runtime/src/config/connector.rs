//! The part of a connector's settings that the runtime reads.

use std::time::Duration;

use klamm_api::{Part, SettingError, Settings};
use klamm_kafka::ClientConfig;

use super::{TopicCreation, WorkerConfig, millis};
use crate::producer::{Coalesce, ProducerOptions};
use crate::{PluginKind, Registry};

pub(crate) const CONVERTERS: [(Part, &str); 3] = [
    (Part::Key, "key.converter"),
    (Part::Value, "value.converter"),
    (Part::Header, "header.converter"),
];

/// Whether a key of the connector reaches its tasks through the runtime, and not through their own settings.
pub(crate) fn shapes_tasks(key: &str) -> bool {
    const PREFIXES: &str = "key.converter value.converter header.converter transforms predicates errors. \
        producer.override. consumer.override. admin.override. topic.creation. klamm.";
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

/// A plugin's class and its own settings.
#[derive(Debug, Clone)]
pub(crate) struct PluginConfig {
    pub class: String,
    pub settings: Settings,
}

/// A connector's resolved settings, checked against a worker and its plugins.
#[derive(Clone)]
pub(crate) struct ConnectorConfig {
    pub name: String,
    pub class: String,
    pub settings: Settings,
    pub max_tasks: usize,
    pub enforces_max_tasks: bool,
    pub converters: Vec<(Part, PluginConfig)>,
    pub transforms: Vec<PluginConfig>,
    pub producer: ProducerOptions,
    pub creation: Option<TopicCreation>,
    /// Whether a change in a provider's value restarts the connector.
    pub reloads: bool,
    /// The deadline of a task's `start` and `poll`.
    pub call_timeout: Option<Duration>,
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
        let class = registry
            .class(PluginKind::Source, class)
            .ok_or_else(unknown)?;
        refuse_unsupported(settings)?;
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
        producer.skip_refused =
            settings.choice("errors.tolerance", &[("none", false), ("all", true)])? == Some(true);
        worker.restarts.with(settings)?;

        let converters = CONVERTERS.into_iter().map(|(part, key)| {
            // A converter takes its settings from the place that names it.
            let origin = if settings.raw(key).is_some() {
                settings
            } else {
                &worker.settings
            };
            let class = origin.required(key)?;
            let unknown = || SettingError::new(key, format!("no converter is called {class}"));
            let class = registry.converter_class(part, class).ok_or_else(unknown)?;
            Ok((
                part,
                PluginConfig {
                    class: class.into(),
                    settings: origin.under(&format!("{key}.")),
                },
            ))
        });
        let transforms = settings
            .list("transforms")
            .unwrap_or_default()
            .into_iter()
            .map(|alias| {
                let prefix = format!("transforms.{alias}.");
                transform(registry, settings.under(&prefix)).map_err(|error| error.under(&prefix))
            });
        Ok(Self {
            name: name.to_owned(),
            class: class.to_owned(),
            settings: settings.clone(),
            max_tasks: settings
                .integer("tasks.max", 1..=i32::MAX as usize)?
                .unwrap_or(1),
            enforces_max_tasks: settings.boolean("tasks.max.enforce")?.unwrap_or(true),
            converters: converters.collect::<Result<_, SettingError>>()?,
            transforms: transforms.collect::<Result<_, _>>()?,
            producer,
            creation: TopicCreation::parse(settings)?.filter(|_| worker.creates_topics),
            reloads: settings
                .choice(
                    "config.action.reload",
                    &[("none", false), ("restart", true)],
                )?
                .unwrap_or(true),
            call_timeout: millis(settings, "klamm.task.call.timeout.ms", 1)?,
        })
    }

    /// The client for one task's data, with the id that Java's would have, so that quotas still match.
    pub fn producer_client(
        &self,
        worker: &WorkerConfig,
        task: usize,
    ) -> Result<ClientConfig, SettingError> {
        let client_id = format!("connector-producer-{}-{task}", self.name);
        Ok(worker
            .producer(&client_id, &self.settings.under("producer.override."))?
            .0)
    }

    /// The client that creates the task's topics. Unless overrides say otherwise, it goes where the data goes.
    pub fn admin_client(
        &self,
        worker: &WorkerConfig,
        task: usize,
    ) -> Result<ClientConfig, SettingError> {
        let mut overrides = worker.settings.under("admin.");
        overrides.extend(
            self.settings
                .raw("producer.override.bootstrap.servers")
                .map(|servers| ("bootstrap.servers", servers)),
        );
        overrides.extend(self.settings.under("admin.override.").iter());
        Ok(worker
            .producer(
                &format!("connector-adminclient-{}-{task}", self.name),
                &overrides,
            )?
            .0)
    }
}

fn transform(registry: &Registry, mut settings: Settings) -> Result<PluginConfig, SettingError> {
    let class = settings.required("type")?;
    let unknown = || SettingError::new("type", format!("no transform is called {class}"));
    let class = registry
        .class(PluginKind::Transformation, class)
        .ok_or_else(unknown)?
        .to_owned();
    if settings
        .text("predicate")
        .is_some_and(|name| !name.is_empty())
    {
        return Err(SettingError::new(
            "predicate",
            "predicates are not supported by this version",
        ));
    }
    ["type", "plugin.version", "predicate", "negate"]
        .into_iter()
        .for_each(|key| settings.remove(key));
    Ok(PluginConfig { class, settings })
}

/// Ignoring these would weaken a guarantee, or lose positions.
fn refuse_unsupported(settings: &Settings) -> Result<(), SettingError> {
    let refused = [
        (
            "exactly.once.support",
            settings
                .text("exactly.once.support")
                .is_some_and(|mode| mode.eq_ignore_ascii_case("required")),
            "it delivers at least once",
        ),
        (
            "offsets.storage.topic",
            settings.raw("offsets.storage.topic").is_some(),
            "it keeps offsets in the worker's topic",
        ),
    ];
    match refused.into_iter().find(|(_, is_set, _)| *is_set) {
        Some((key, _, why)) => Err(SettingError::new(
            key,
            format!("this value is not supported by this version: {why}"),
        )),
        None => Ok(()),
    }
}
