//! The settings that a flow runs with, and the keys of the file that gave them.

use klamm_api::Settings;
use klamm_config::File;

use super::keys::Effect;
use super::layers::Layered;
use super::spelling::{Scope, Spelled};
use super::{Flow, Plan};
use crate::source::definitions;
use crate::{MirrorConfig, checkpoint, heartbeat};

/// Keys under these are listed for the client that they reach.
const CLIENTS: [&str; 5] = ["source.", "target.", "consumer.", "producer.", "admin."];

pub struct Effective {
    /// The connector, the worker or one of their clients.
    pub scope: &'static str,
    pub key: String,
    /// With its placeholders resolved, so it may be a secret.
    pub value: String,
    /// The key of the file that gives the value. `None` for a default.
    pub origin: Option<String>,
}

impl Plan {
    /// The file, with its placeholders resolved.
    pub fn file(&self) -> &File {
        &self.file
    }

    /// Leaves out the keys without effect, and the defaults that the worker and the clients know.
    pub fn effective(&self, flow: &Flow, config: &MirrorConfig) -> Vec<Effective> {
        let layered = Layered::new(&self.file.settings, &flow.source, &flow.target);
        let in_flow = |key: &str| works(Scope::Flow(&flow.source, &flow.target), key);
        let mut all = Vec::new();
        let mut add = |scope, key: &str, value: &str, origin: Option<String>| {
            all.push(Effective {
                scope,
                key: key.into(),
                value: value.into(),
                origin: origin.filter(|origin| self.file.entry(origin).is_some()),
            })
        };

        for (key, value) in with_defaults(&flow.connector).iter() {
            let is_own =
                !is_for_client(key) || key.ends_with(".alias") || key == "admin.timeout.ms";
            if is_own && in_flow(key) {
                add("connector", key, value, layered.connector.get(key).cloned());
            }
        }
        let mut producer = flow.worker.under("producer.");
        producer.extend(flow.connector.under("producer.override.").iter());
        for (scope, prefix, client) in [
            ("consumer", "source.consumer.", &config.source_consumer),
            ("producer", "producer.override.", &producer),
            ("source admin", "source.admin.", &config.source_admin),
            ("target admin", "target.admin.", &config.target_admin),
        ] {
            for (key, value) in client.iter() {
                let full = format!("{prefix}{key}");
                if in_flow(&full) {
                    add(scope, key, value, Some(layered.connector_origin(&full)));
                }
            }
        }
        for (key, value) in flow.worker.iter() {
            if !is_for_client(key) && works(Scope::Cluster(&flow.target), key) {
                let inherited = || {
                    let origin = layered.worker.get("offset.storage.replication.factor");
                    origin.filter(|_| key.ends_with(".storage.replication.factor"))
                };
                let origin = layered.worker.get(key).or_else(inherited);
                add("worker", key, value, origin.cloned());
            }
        }
        all
    }
}

fn works(scope: Scope, rest: &str) -> bool {
    let effect = Spelled { scope, rest }.effect();
    matches!(effect, Some(Effect::Works | Effect::Renamed(_)))
}

fn is_for_client(key: &str) -> bool {
    CLIENTS.iter().any(|prefix| key.starts_with(prefix))
}

/// Of a key and its old name, only the one that counts.
fn with_defaults(connector: &Settings) -> Settings {
    let mut all = Settings::new();
    for definition in [
        definitions::all(),
        heartbeat::definitions::all(),
        checkpoint::definitions::all(),
    ]
    .into_iter()
    .flatten()
    .rev()
    {
        all.extend((definition.default_value()).map(|value| (definition.name(), value)));
    }
    all.extend(connector.iter());
    for (rest, _) in connector.iter() {
        let scope = Scope::Flow("", "");
        if let Some(Effect::Renamed(new)) = (Spelled { scope, rest }).effect() {
            all.remove(connector.raw(new).map_or(new, |_| rest));
        }
    }
    all
}
