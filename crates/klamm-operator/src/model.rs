//! From a resource to the settings of its workers and connectors. Nothing here does I/O.

mod connector;
mod ignored;
mod mirror;
mod security;
#[cfg(test)]
pub mod tests;
mod worker;

use std::collections::BTreeSet;
use std::fmt;

use klamm_api::Settings;
use klamm_config::{SecretRef, placeholders};
use serde::de::DeserializeOwned;
use serde_json::Value;

pub use self::connector::{Connector, Part};
pub use self::mirror::Flow;
pub use self::worker::{RACK_VARIABLE, declare_providers, quantity};
use crate::resource::{Claim, Config, KafkaConnectSpec, Kind, PodsSpec, ROLL, is_marked};

/// Something that a resource's author should know. `reason` is one word, as in a condition.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Remark {
    pub reason: &'static str,
    pub message: String,
}

impl Remark {
    pub fn new(reason: &'static str, message: impl Into<String>) -> Self {
        let message = message.into();
        Self { reason, message }
    }

    pub fn invalid(field: &str, cause: impl fmt::Display) -> Self {
        Self::new("InvalidResource", format!("{field}: {cause}"))
    }
}

impl fmt::Display for Remark {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Remark {}

/// A valid `KafkaMirrorMaker2` or `KafkaConnect`, in whichever spelling.
#[derive(Debug)]
pub struct Workers {
    pub kind: Kind,
    pub pods: PodsSpec,
    /// All but the listeners, and where the Secrets are.
    pub settings: Settings,
    /// Only a mirror has these.
    pub flows: Vec<Flow>,
    pub log_level: &'static str,
    pub warnings: Vec<Remark>,
    /// What the settings of the workers and the flows need.
    pub secrets: BTreeSet<SecretRef>,
}

impl Workers {
    pub fn parse(kind: Kind, spec: &Value) -> Result<Self, Remark> {
        let mut warnings = Vec::new();
        let (pods, settings, flows) = match kind {
            Kind::Mirror => mirror::parse(typed(spec)?, &mut warnings)?,
            _ => {
                let spec: KafkaConnectSpec = typed(spec)?;
                let unused = [("build", spec.build.is_some())];
                ignored::fields(
                    "spec",
                    &unused,
                    "name images or volumes with the plugins under spec.plugins",
                    &mut warnings,
                );
                let storage = Some(&spec.storage);
                let home = worker::Home::new(kind, "spec", &spec.connection, storage);
                let settings = home.settings(&spec.pods, &mut warnings)?;
                (spec.pods, settings, Vec::new())
            }
        };
        refuse_endless_rolls(&pods)?;
        check_plugins(&pods)?;
        ignored::of_pods(&pods, &mut warnings);
        let mut workers = Self {
            kind,
            log_level: ignored::log_level(&pods, &mut warnings),
            pods,
            settings,
            flows,
            warnings,
            secrets: BTreeSet::new(),
        };
        workers.secrets = workers.find_secrets()?;
        Ok(workers)
    }

    pub fn connectors(&self) -> impl Iterator<Item = &Connector> {
        self.flows.iter().flat_map(|flow| flow.connectors.values())
    }

    /// The group and topics that the workers would take up.
    pub fn claim(&self) -> Claim {
        let text = |key: &str| self.settings.text(key).unwrap_or_default().to_owned();
        Claim {
            bootstrap_servers: text("bootstrap.servers"),
            cluster_id: None,
            since: None,
            group_id: text("group.id"),
            topics: crate::resource::TOPIC_KEYS.map(text).into(),
        }
    }

    fn find_secrets(&self) -> Result<BTreeSet<SecretRef>, Remark> {
        let all = self
            .connectors()
            .map(|own| &own.settings)
            .chain([&self.settings]);
        let (mut secrets, declared) = (
            BTreeSet::new(),
            self.settings.list("config.providers").unwrap_or_default(),
        );
        for (key, value) in all.flat_map(Settings::iter) {
            let found = || placeholders(value).filter_map(|(_, found)| found);
            let is_strimzis = |name: &str| {
                ["strimzisecrets", "strimzifile", "strimzidir"].contains(&name)
                    && !declared.contains(&name)
            };
            if found().any(|own| is_strimzis(own.provider))
                || key.starts_with("config.providers.") && value.starts_with("io.strimzi.")
            {
                let cause = "Strimzi's config providers do not work here: write ${klammsecret:SECRET:KEY}, or use a volume";
                return Err(Remark::invalid(key, cause));
            }
            for own in found().filter(|own| own.provider == SecretRef::PROVIDER) {
                let parsed = SecretRef::parse(own.path, own.key);
                secrets.insert(parsed.map_err(|cause| Remark::invalid(key, cause))?);
            }
        }
        Ok(secrets)
    }
}

fn check_plugins(pods: &PodsSpec) -> Result<(), Remark> {
    let volumes = pods
        .template
        .as_ref()
        .and_then(|own| own.pod.as_ref()?.volumes.as_ref());
    let has = |name: &String| volumes.into_iter().flatten().any(|own| own.name == *name);
    let all = pods.plugins.as_deref().unwrap_or_default();
    for (at, plugin) in all.iter().enumerate() {
        let mut named = plugin
            .artifacts
            .iter()
            .filter_map(|own| own.volume.as_ref());
        let cause = match named.find(|name| !has(name)) {
            Some(name) => format!("spec.template.pod.volumes has no volume {name}"),
            None if all[..at].iter().any(|own| own.name == plugin.name) => {
                format!("the name {} is repeated", plugin.name)
            }
            None => continue,
        };
        return Err(Remark::invalid(&format!("spec.plugins[{at}]"), cause));
    }
    Ok(())
}

fn refuse_endless_rolls(pods: &PodsSpec) -> Result<(), Remark> {
    let own = pods.template.clone().unwrap_or_default();
    let all = [
        own.pod.and_then(|pod| pod.metadata),
        own.pod_set.and_then(|set| set.metadata),
    ];
    match all
        .iter()
        .flatten()
        .flat_map(|own| &own.annotations)
        .any(|own| is_marked(own, ROLL))
    {
        true => Err(Remark::invalid(
            "spec.template",
            format!("{ROLL} would replace the Pods for ever: put it on the object itself"),
        )),
        false => Ok(()),
    }
}

fn typed<T: DeserializeOwned>(spec: &Value) -> Result<T, Remark> {
    T::deserialize(spec).map_err(|error| Remark::invalid("spec", error))
}

/// The `config` of `field`, with every value as text.
fn settings(field: &str, config: Option<&Config>) -> Result<Settings, Remark> {
    let entries = config.into_iter().flat_map(|config| &config.0);
    let settings = entries.map(|(key, value)| match value {
        Value::String(text) => Ok((key, text.clone())),
        Value::Bool(_) | Value::Number(_) => Ok((key, value.to_string())),
        _ => Err(Remark::invalid(
            &format!("{field}.config"),
            format!("the value of {key} must be a string, a number or a boolean; a list is one string with commas"),
        )),
    });
    settings.collect()
}

/// Takes the keys out of `settings` that are `unfit`, and warns of them.
fn drop_keys(
    settings: &mut Settings,
    unfit: impl Fn(&str) -> bool,
    (field, why): (&str, &str),
    warnings: &mut Vec<Remark>,
) {
    let keys = settings
        .iter()
        .filter(|(key, _)| unfit(&key.to_ascii_lowercase()));
    let keys = Vec::from_iter(keys.map(|(key, _)| key.to_owned()));
    keys.iter().for_each(|key| settings.remove(key));
    if !keys.is_empty() {
        let message = format!("{field}.config: ignored {}: {why}", keys.join(", "));
        warnings.push(Remark::new("IgnoredConfig", message));
    }
}
