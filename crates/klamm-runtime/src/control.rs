//! What can be asked of a worker. Reads come from snapshots. A change returns once it is stored.

mod censor;
mod connectors;
mod error;
mod fencing;
mod leadership;
mod offsets;
mod overview;
mod plugins;
mod standalone;

use std::collections::HashMap;
use std::sync::{Arc, Mutex, Weak};

use klamm_api::Settings;
use tokio::sync::OwnedMutexGuard;

pub use self::censor::{Censor, Veil};
pub use self::connectors::{ConnectorInfo, ConnectorReport};
pub use self::error::ControlError;
pub(crate) use self::fencing::keep_fenced;
pub use self::leadership::{Courier, Errand};
pub use self::offsets::Offset;
pub use self::overview::Listing;
pub use self::standalone::NewConnector;
use crate::status::WorkerStatus;
use crate::store::Change;
use crate::worker::Services;
use crate::{Level, Loggers, Secrets, lock};

type Result<T, E = ControlError> = std::result::Result<T, E>;

/// Past this many abandoned threads, only a restart of the process makes the worker healthy.
const MOST_ABANDONED_THREADS: usize = 256;

/// A handle to a worker.
#[derive(Clone)]
pub struct Control(Arc<Services>);

pub enum Health {
    Healthy,
    /// Each says what the worker waits for.
    Starting(String),
    Unhealthy(String),
}

impl Control {
    pub(crate) fn new(services: Arc<Services>) -> Self {
        Self(services)
    }

    pub fn cluster_id(&self) -> Option<String> {
        lock(&self.0.cluster_id).clone()
    }

    pub fn secrets(&self) -> &Secrets {
        &self.0.resources.secrets
    }

    pub fn loggers(&self) -> &Loggers {
        &self.0.resources.loggers
    }

    /// Sets a level on every worker that is running.
    pub async fn set_cluster_level(&self, namespace: &str, level: Level) -> Result<()> {
        self.loggers()
            .check_room(namespace)
            .map_err(ControlError::BadRequest)?;
        self.write(&[Change::Logger(
            namespace,
            &format!("{level:?}").to_uppercase(),
        )])
        .await?;
        self.loggers()
            .set(namespace, level)
            .map(drop)
            .map_err(ControlError::BadRequest)
    }

    /// What logs and the status call the worker.
    pub fn name(&self) -> &str {
        &self.0.config.name
    }

    /// False for a flow that only writes heartbeats.
    pub fn is_essential(&self) -> bool {
        self.0.config.is_essential()
    }

    pub fn health(&self) -> Health {
        let (standing, abandoned) = (
            self.0.standing.borrow(),
            self.0.resources.threads.abandoned(),
        );
        let unreadable = self
            .0
            .configs
            .log()
            .trouble()
            .map(|cause| format!("cannot read the config topic: {cause}"));
        match standing.trouble.clone().or(unreadable) {
            cause if !standing.has_joined => Health::Starting(cause.unwrap_or_default()),
            Some(cause) => Health::Unhealthy(cause),
            None if abandoned > MOST_ABANDONED_THREADS => {
                Health::Unhealthy(format!("{abandoned} threads of plugins have not stopped"))
            }
            None => Health::Healthy,
        }
    }

    /// Whether its trouble is one that no waiting ends.
    pub fn needs_restart(&self) -> bool {
        self.0.resources.threads.abandoned() > MOST_ABANDONED_THREADS
    }

    /// What runs on this worker, in detail.
    pub fn status(&self) -> WorkerStatus {
        let standing = self.0.standing.borrow().clone();
        let mut connectors = self.0.homes.snapshot();
        for connector in &mut connectors {
            connector.off_switch = self.0.config.companions.get(&*connector.name).cloned();
        }
        WorkerStatus {
            essential: self.is_essential(),
            name: self.0.config.name.clone(),
            worker_id: self.0.identity.id.clone(),
            generation: standing.term.as_ref().map(|term| term.generation),
            leader: standing.leads(),
            waiting_for: standing.trouble,
            abandoned_threads: self.0.resources.threads.abandoned(),
            connectors,
            departed: self.0.homes.departed(),
            rebalances: lock(&self.0.rebalances).clone(),
        }
    }

    /// Waits until this worker's reads show every change that the cluster has stored.
    pub async fn catch_up(&self) -> Result<()> {
        self.0
            .configs
            .catch_up()
            .await
            .map(drop)
            .map_err(ControlError::Failed)
    }

    async fn write(&self, changes: &[Change<'_>]) -> Result<()> {
        self.0
            .configs
            .write_if(changes, || {
                self.0.standing.borrow().confirm_lead().map(drop)
            })
            .await
            .map_err(ControlError::Failed)
    }

    async fn resolve(&self, raw: &Settings) -> Result<Settings> {
        let resolved = self.0.resolve(raw).await;
        Ok(resolved
            .map_err(|fault| {
                ControlError::from_plugin("Cannot resolve the configuration's placeholders", fault)
            })?
            .settings)
    }
}

/// One lock for each connector that has a request under way.
#[derive(Default)]
pub(crate) struct Locks(Mutex<HashMap<String, Weak<tokio::sync::Mutex<()>>>>);

impl Locks {
    async fn hold(&self, connector: &str) -> OwnedMutexGuard<()> {
        let own = {
            let mut locks = lock(&self.0);
            locks.retain(|_, lock| lock.strong_count() > 0);
            let own = locks
                .get(connector)
                .and_then(Weak::upgrade)
                .unwrap_or_default();
            locks.insert(connector.into(), Arc::downgrade(&own));
            own
        };
        own.lock_owned().await
    }
}
