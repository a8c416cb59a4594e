//! The worker: a value that runs connectors against one cluster, with no global state.

mod prepare;

use std::convert::Infallible;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use klamm_api::host::MemoryPool;
use klamm_api::{SettingError, Settings};
use klamm_kafka::Client;
use tokio::sync::{mpsc, watch};
use tokio::task::JoinHandle;
use tokio_util::sync::{CancellationToken, DropGuard};
use tokio_util::task::AbortOnDropHandle;
use tracing::Instrument;

use self::prepare::{prepare, wait_for};
use crate::config::Mode;
use crate::control::{NewConnector, keep_fenced};
use crate::footprint::{self, Inspection};
use crate::group::{Membership, Occupancy, Standing, hold_all_work, rotate_keys};
use crate::guard::{Fault, Guard, Threads};
use crate::producer::Rebuilders;
use crate::secrets::Resolved;
use crate::status::Rebalances;
use crate::store::{ConfigLog, Log, OffsetStore, Pen, StatusLog};
use crate::summary::{Exchange, Meter, exchange};
use crate::supervisor::{Homes, Order, Supervisor};
use crate::{Control, Courier, Level, Loggers, Registry, Secrets, WorkerConfig};

/// How long a stop waits for its last statuses to be stored.
pub(crate) const STATUS_PATIENCE: Duration = Duration::from_secs(2);
/// What each of a flow's companions may hold beside the budget, of which an equal share would slow the copy.
const COMPANION_BYTES: usize = 1 << 20;

/// What the workers of one process share.
#[derive(Clone)]
pub struct Resources {
    pub(crate) registry: Arc<Registry>,
    pub(crate) secrets: Secrets,
    pub(crate) loggers: Loggers,
    pub(crate) rebuilders: Rebuilders,
    pub(crate) threads: Threads,
}

impl Resources {
    pub fn new(registry: Registry, secrets: Secrets, loggers: Loggers) -> Self {
        Self {
            registry: Arc::new(registry),
            secrets,
            loggers,
            rebuilders: Rebuilders::new(),
            threads: Threads::default(),
        }
    }

    pub fn registry(&self) -> &Registry {
        &self.registry
    }

    pub fn loggers(&self) -> &Loggers {
        &self.loggers
    }

    /// The settings that a plugin defines.
    pub async fn definitions(
        &self,
        kind: crate::PluginKind,
        class: &str,
    ) -> Result<Vec<klamm_api::Definition>, String> {
        let asked = self
            .guard(Duration::from_secs(30))
            .definitions(kind, class)
            .await;
        asked.map_err(|fault| fault.to_string())
    }

    pub(crate) fn guard(&self, deadline: Duration) -> Guard {
        Guard::new(self.registry.clone(), self.threads.clone(), deadline)
    }
}

/// How other workers know this one.
#[derive(Clone)]
pub struct Identity {
    /// What statuses call it.
    pub id: String,
    /// Where its REST API is.
    pub url: String,
    /// How it reaches its leader. A mirror never needs to.
    pub courier: Option<Arc<dyn Courier>>,
}

impl Identity {
    /// For a worker that only checks settings.
    pub fn nameless() -> Self {
        Self {
            id: String::new(),
            url: String::new(),
            courier: None,
        }
    }
}

/// What all parts of one worker use.
pub(crate) struct Services {
    pub config: WorkerConfig,
    pub identity: Identity,
    pub resources: Resources,
    pub memory: MemoryPool,
    pub guard: Guard,
    pub cluster_id: Mutex<Option<String>>,
    pub configs: ConfigLog,
    pub statuses: StatusLog,
    pub offsets: OffsetStore,
    /// Written by the membership, as are the rebalances.
    pub standing: watch::Sender<Standing>,
    pub rebalances: Mutex<Rebalances>,
    /// Written by the supervisor, as are the homes.
    pub occupancy: watch::Sender<Occupancy>,
    pub homes: Homes,
    pub meter: Meter,
    pub exchange: Option<Exchange>,
    pub orders: mpsc::Sender<Order>,
    /// A connector's records are checked and written under its lock.
    pub locks: crate::control::Locks,
}

impl Services {
    pub async fn resolve(&self, raw: &Settings) -> Result<Resolved, Fault> {
        self.guard
            .resolve(&self.config.providers, &self.resources.secrets, raw)
            .await
    }
}

/// Dropping it stops the worker without waiting.
pub struct Worker {
    services: Arc<Services>,
    stop: DropGuard,
    /// Tells whether every task stored its last positions.
    done: JoinHandle<Result<bool, String>>,
}

/// A worker that runs nothing yet, and has touched no cluster or file.
pub struct IdleWorker {
    services: Arc<Services>,
    orders: mpsc::Receiver<Order>,
}

impl IdleWorker {
    pub fn new(
        config: WorkerConfig,
        identity: Identity,
        resources: Resources,
        memory: MemoryPool,
    ) -> Self {
        let [configs, offsets, statuses] = match &config.mode {
            Mode::Distributed(distributed) => distributed
                .topics()
                .map(|topic| Log::topic(Client::new(config.client.clone()), topic.name.clone())),
            Mode::Standalone { offsets_file } => [
                Log::memory(),
                Log::file(offsets_file.clone()),
                Log::memory(),
            ],
        };
        let pen = config.leader_id().zip(config.distributed());
        let pen =
            pen.map(|(id, own)| Pen::new(config.client.clone(), id, own.config_topic.name.clone()));
        let (orders, ordered) = mpsc::channel(64);
        let services = Arc::new(Services {
            guard: resources.guard(config.call_timeout),
            cluster_id: Mutex::default(),
            configs: ConfigLog::new(configs, config.client.request_timeout(), pen),
            statuses: StatusLog::new(statuses, identity.id.clone()),
            offsets: OffsetStore::new(offsets),
            standing: watch::Sender::default(),
            rebalances: Mutex::default(),
            occupancy: watch::Sender::new(Occupancy {
                offset: i64::MIN,
                ..Occupancy::default()
            }),
            homes: Homes::default(),
            meter: Meter::default(),
            exchange: Exchange::new(&config, &identity.id),
            locks: Default::default(),
            orders,
            config,
            identity,
            resources,
            memory,
        });
        // A flow has its share of the memory from the start, and keeps its counts.
        for name in services
            .config
            .own_connectors
            .iter()
            .flat_map(|own| own.keys())
        {
            match services.config.companions.contains_key(name) {
                true => services.homes.open(name, &MemoryPool::new(COMPANION_BYTES)),
                false => services.homes.open(name, &services.memory),
            };
        }
        Self {
            services,
            orders: ordered,
        }
    }

    /// What is wrong with a connector, by key.
    pub async fn check(&self, connector: &NewConnector) -> Vec<SettingError> {
        Control::new(self.services.clone())
            .objections(connector)
            .await
    }

    /// Describes a connector that has passed the [`check`](Self::check).
    pub async fn inspect(&self, connector: &NewConnector) -> Result<Inspection, SettingError> {
        footprint::inspect(&self.services, connector).await
    }

    /// Must be called on the Tokio runtime that is to do the worker's I/O. Waits for no cluster.
    ///
    /// Only a standalone worker takes `connectors`, which must have passed the [`check`](Self::check).
    pub fn start(self, connectors: Vec<NewConnector>) -> Worker {
        let Self { services, orders } = self;
        let span = match services.config.own_connectors {
            Some(_) => tracing::info_span!("worker", flow = %services.config.name),
            None => tracing::Span::none(),
        };
        let stop = CancellationToken::new();
        let done =
            tokio::spawn(run(services.clone(), connectors, orders, stop.clone()).instrument(span));
        Worker {
            services,
            stop: stop.drop_guard(),
            done,
        }
    }
}

impl Worker {
    pub fn control(&self) -> Control {
        Control::new(self.services.clone())
    }

    /// Completes if the worker cannot run, with the cause. Do not use the worker afterwards.
    pub async fn failure(&mut self) -> String {
        match (&mut self.done).await {
            Ok(outcome) => outcome.err().unwrap_or_default(),
            Err(panic) => panic.to_string(),
        }
    }

    /// Drains every task, stores its positions and leaves the group. Says whether they cover all that was written.
    pub async fn shutdown(self) -> bool {
        drop(self.stop);
        matches!(self.done.await, Ok(Ok(true)))
    }
}

async fn run(
    services: Arc<Services>,
    connectors: Vec<NewConnector>,
    orders: mpsc::Receiver<Order>,
    stop: CancellationToken,
) -> Result<bool, String> {
    match stop.run_until_cancelled(prepare(&services)).await {
        Some(prepared) => prepared?,
        None => return Ok(true),
    }
    let group = services.config.distributed();
    let group = group.map(|config| (Membership::new(&services, &config.group), &config.session));
    let get_work = async {
        match &group {
            // The membership joins once the supervisor has acted on a snapshot.
            Some((membership, session)) => tokio::select! {
                never = membership.run() => match never {},
                never = rotate_keys(&services, session) => match never {},
                never = keep_fenced(&services) => match never {},
            },
            None => {
                let changes = Vec::from_iter(connectors.iter().flat_map(NewConnector::changes));
                match services.configs.write(&changes).await {
                    Ok(()) => match hold_all_work(&services).await {},
                    Err(cause) => cause,
                }
            }
        }
    };
    let summaries = exchange(services.clone(), stop.clone()).in_current_span();
    let summaries = AbortOnDropHandle::new(tokio::spawn(summaries));
    let clean = tokio::select! {
        clean = supervise(&services, orders, &stop) => clean,
        cause = get_work => return Err(cause),
        never = services.configs.follow() => match never {},
        never = services.statuses.run() => match never {},
        never = services.offsets.follow() => match never {},
        never = services.meter.run(&services.homes) => match never {},
    };
    if let Some((membership, _)) = group {
        membership.leave().await;
    }
    // Its last write began with the drain, and has a short deadline.
    let _ = summaries.await;
    Ok(clean)
}

async fn supervise(
    services: &Arc<Services>,
    orders: mpsc::Receiver<Order>,
    stop: &CancellationToken,
) -> bool {
    // Only the config topic must be read first. Old statuses may show for a moment.
    let read = async {
        while let Err(cause) = services.configs.catch_up().await {
            wait_for(services, cause);
            tokio::time::sleep(Duration::from_secs(1)).await;
        }
    };
    if stop.run_until_cancelled(read).await.is_none() {
        return true;
    }
    let clean = tokio::select! {
        clean = Supervisor::new(services.clone()).run(orders, stop) => clean,
        never = follow_log_levels(services) => match never {},
    };
    services.statuses.flush(STATUS_PATIENCE).await;
    clean
}

/// Applies the levels that are set for the whole cluster from now on.
async fn follow_log_levels(services: &Services) -> Infallible {
    let mut snapshots = services.configs.watch();
    let mut seen = snapshots.borrow_and_update().offset;
    loop {
        // The sender lives as long as the services.
        let _ = snapshots.changed().await;
        let snapshot = snapshots.borrow_and_update().clone();
        let mut news: Vec<_> = snapshot
            .loggers
            .iter()
            .filter(|(_, (version, _))| *version > seen)
            .collect();
        news.sort_by_key(|(_, (version, _))| *version);
        for (namespace, (_, level)) in news {
            if let Some(Err(cause)) =
                Level::parse(level).map(|level| services.resources.loggers.set(namespace, level))
            {
                tracing::warn!("{cause}");
            }
        }
        seen = snapshot.offset;
    }
}
