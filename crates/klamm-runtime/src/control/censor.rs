//! Keeps passwords from users who may only read.

mod rules;
mod veil;

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Weak};
use std::time::Duration;

use klamm_api::{Definition, SettingType, Settings};
use tokio::sync::Mutex;
use tokio::time::{Instant, timeout};

use self::rules::{HIDDEN, Secrecy};
use self::veil::Hidden;
pub use self::veil::Veil;
use super::{ConnectorInfo, Control};
use crate::config::CONVERTERS;
use crate::store::Snapshot;
use crate::{PluginKind, validation};

/// A plugin that takes longer to describe itself counts as unknown, which hides more.
const PLUGIN_PATIENCE: Duration = Duration::from_secs(5);
const RETRY_INTERVAL: Duration = Duration::from_secs(60);

type Types = HashMap<String, SettingType>;
/// A plugin's definitions, or when it last failed to give them.
type Described = Result<Arc<[Definition]>, Instant>;

/// Knows the secrets in the settings of one process's workers.
pub struct Censor {
    workers: Vec<Control>,
    described: Mutex<BTreeMap<(PluginKind, String), Described>>,
    latest: Mutex<Latest>,
}

#[derive(Default)]
struct Latest {
    snapshots: Vec<Weak<Snapshot>>,
    /// The fingerprint of the providers' values.
    provided: u64,
    veil: Arc<Veil>,
}

impl Censor {
    /// There is at least one worker, and all have the same plugins.
    pub fn new(workers: &[Control]) -> Self {
        Self {
            workers: workers.into(),
            described: Mutex::default(),
            latest: Mutex::default(),
        }
    }

    /// Replaces each value that is a secret, or of which nothing says that it is none.
    pub async fn conceal(&self, info: ConnectorInfo) -> ConnectorInfo {
        let types = self.types(&info.settings).await;
        let conceal = |settings: &Settings| -> Settings {
            let shown = settings.iter().map(|(key, value)| {
                match Secrecy::of(key, value, types.get(key).copied()) {
                    Secrecy::Open => (key, value),
                    _ => (key, HIDDEN),
                }
            });
            shown.collect()
        };
        ConnectorInfo {
            settings: Arc::new(conceal(&info.settings)),
            tasks: info.tasks.iter().map(conceal).collect(),
            ..info
        }
    }

    /// What keeps those values out of any other text, such as a trace.
    pub async fn veil(&self) -> Arc<Veil> {
        let mut latest = self.latest.lock().await;
        let snapshots = Vec::from_iter(
            self.workers
                .iter()
                .map(|worker| worker.0.configs.snapshot()),
        );
        let now = snapshots.iter().map(Arc::as_ptr);
        let provided = self.workers[0].secrets().fingerprint();
        if provided == latest.provided && now.eq(latest.snapshots.iter().map(Weak::as_ptr)) {
            return latest.veil.clone();
        }
        let mut hidden = Hidden::default();
        hidden.provided = self.workers[0].secrets().clone();
        for (worker, snapshot) in self.workers.iter().zip(&snapshots) {
            for (key, value) in worker.0.config.settings.iter() {
                hidden.add(Secrecy::of(key, value, Some(SettingType::String)), value);
            }
            for (name, connector) in &snapshot.connectors {
                hidden.names.insert(name.to_string());
                let types = self.types(&connector.settings).await;
                let all = connector
                    .task_settings()
                    .iter()
                    .chain([&*connector.settings]);
                for (key, value) in all.flat_map(|settings| settings.iter()) {
                    hidden.add(Secrecy::of(key, value, types.get(key).copied()), value);
                }
            }
        }
        *latest = Latest {
            snapshots: snapshots.iter().map(Arc::downgrade).collect(),
            provided,
            veil: Arc::new(latest.veil.succeed(hidden)),
        };
        latest.veil.clone()
    }

    /// The type of each key that the runtime, or one of the connector's plugins, defines.
    async fn types(&self, settings: &Settings) -> Types {
        let registry = &self.workers[0].0.resources.registry;
        let mut plugins = Vec::new();
        plugins.extend(
            registry
                .connector_of(settings)
                .map(|plugin| (String::new(), plugin)),
        );
        let mut add = |prefix: String, key: &str, kind| {
            let class = settings
                .text(key)
                .and_then(|name| registry.class(kind, name));
            plugins.extend(class.map(|class| (prefix, (kind, class))));
        };
        for (part, key) in CONVERTERS {
            add(format!("{key}."), key, PluginKind::of(part));
        }
        let mut types = Types::new();
        for (family, kind) in [
            ("transforms", PluginKind::Transformation),
            ("predicates", PluginKind::Predicate),
        ] {
            for alias in settings.list(family).unwrap_or_default() {
                let prefix = format!("{family}.{alias}.");
                types.extend(
                    ["type", "predicate", "negate"]
                        .map(|key| (format!("{prefix}{key}"), SettingType::Class)),
                );
                add(prefix.clone(), &format!("{prefix}type"), kind);
            }
        }
        let common = [PluginKind::Source, PluginKind::Sink]
            .into_iter()
            .flat_map(validation::common);
        types.extend(common.map(|own| (own.name().to_owned(), own.kind())));
        for (prefix, (kind, class)) in plugins {
            for own in self.definitions(kind, class).await.iter() {
                let known = types
                    .entry(format!("{prefix}{}", own.name()))
                    .or_insert(own.kind());
                if own.kind() == SettingType::Password {
                    *known = SettingType::Password;
                }
            }
        }
        types
    }

    async fn definitions(&self, kind: PluginKind, class: &str) -> Arc<[Definition]> {
        let (mut described, plugin) = (self.described.lock().await, (kind, class.to_owned()));
        match described.get(&plugin) {
            Some(Ok(known)) => return known.clone(),
            Some(Err(failed)) if failed.elapsed() < RETRY_INTERVAL => return Arc::default(),
            _ => {}
        }
        let asked = timeout(
            PLUGIN_PATIENCE,
            self.workers[0].0.guard.definitions(kind, class),
        )
        .await;
        let answer: Option<Arc<[Definition]>> = asked.ok().and_then(Result::ok).map(Into::into);
        described.insert(plugin, answer.clone().ok_or_else(Instant::now));
        answer.unwrap_or_default()
    }
}
