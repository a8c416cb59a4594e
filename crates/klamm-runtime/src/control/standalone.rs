//! What only a standalone worker does: it starts with connectors, and answers a change once it has made it.

use std::sync::Arc;
use std::time::Duration;

use klamm_api::{SettingError, Settings};
use tokio::time::timeout;

use super::connectors::MAX_NAME_BYTES;
use super::{ConnectorInfo, Control};
use crate::TargetState;
use crate::store::Change;
use crate::worker::STATUS_PATIENCE;

/// A connector's start may take any time, so a reply waits only this long for it.
const EFFECT_PATIENCE: Duration = Duration::from_secs(15);

/// A connector that a worker starts with. Its settings have their placeholders, and the key `name`.
pub struct NewConnector {
    pub name: String,
    pub settings: Settings,
    pub target: Option<TargetState>,
}

impl NewConnector {
    pub(crate) fn changes(&self) -> impl Iterator<Item = Change<'_>> {
        let target = self.target.map(|target| Change::Target(&self.name, target));
        target
            .into_iter()
            .chain([Change::Connector(&self.name, &self.settings)])
    }
}

impl Control {
    /// All that a request to create the connector would be refused for, by key.
    pub(crate) async fn objections(&self, connector: &NewConnector) -> Vec<SettingError> {
        if connector.name.len() > MAX_NAME_BYTES {
            let cause = format!("a name may have at most {MAX_NAME_BYTES} bytes");
            return vec![SettingError::new("name", cause)];
        }
        let blame = |key: &str, cause: &str| {
            let cause = cause.strip_prefix(&format!("{key}: ")).unwrap_or(cause);
            SettingError::new(key, self.secrets().scrub(cause))
        };
        // One at a time, since a validation would not say whose placeholder has failed.
        for (key, value) in connector.settings.iter() {
            if let Err(fault) = self.0.resolve(&Settings::from_iter([(key, value)])).await {
                return vec![blame(key, &fault.to_string())];
            }
        }
        let config = connector.settings.iter();
        let config = config.map(|(key, value)| (key.into(), Some(value.into())));
        match self.validate(None, &config.collect()).await {
            Ok(validation) => {
                let findings = validation.configs.iter().map(|checked| &checked.value);
                let errors = findings.flat_map(|finding| {
                    finding
                        .errors
                        .iter()
                        .map(|cause| blame(&finding.name, cause))
                });
                errors.collect()
            }
            Err(error) => vec![blame("connector.class", &error.to_string())],
        }
    }

    /// On a standalone worker, waits until a connector's last change has taken effect, and describes the connector
    /// if it exists. In a group another worker may have to act, and nobody waits for that.
    pub async fn await_effect(&self, name: &str) -> Option<ConnectorInfo> {
        if !self.0.config.is_standalone() {
            return None;
        }
        let _ = timeout(EFFECT_PATIENCE, self.effect(name.into())).await;
        self.0.statuses.flush(STATUS_PATIENCE).await;
        self.info(name).ok()
    }

    /// The instance has stored its tasks or will not, and all that the change has made stale has stopped.
    async fn effect(&self, name: Arc<str>) {
        let services = &self.0;
        let (mut snapshots, mut occupancy) =
            (services.configs.watch(), services.occupancy.subscribe());
        let mut served = services.homes.watch_served();
        loop {
            let version = served.borrow_and_update().get(&name).copied();
            let (snapshot, now) = (
                snapshots.borrow_and_update().clone(),
                occupancy.borrow_and_update().clone(),
            );
            let is_done = match snapshot.connectors.get(&name) {
                None => !now.busy.iter().any(|work| work.connector == name),
                Some(connector) => {
                    version >= Some(connector.version)
                        && connector
                            .tasks
                            .as_ref()
                            .is_none_or(|tasks| tasks.version <= now.settled)
                }
            };
            if now.offset >= snapshot.offset && is_done {
                return;
            }
            // The senders live as long as the services.
            tokio::select! {
                _ = snapshots.changed() => {}
                _ = occupancy.changed() => {}
                _ = served.changed() => {}
            }
        }
    }
}
