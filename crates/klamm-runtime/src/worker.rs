//! The worker: a value that runs connectors against one cluster, with no global state.

use std::convert::Infallible;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::future::try_join_all;
use klamm_api::Settings;
use klamm_api::host::MemoryPool;
use klamm_kafka::{Backoff, Client, ensure_compacted, retry};
use tokio::sync::{mpsc, watch};
use tokio::task::JoinHandle;
use tokio_util::sync::{CancellationToken, DropGuard};
use tracing::{Instrument, error};

use crate::group::{Membership, Occupancy, Standing, rotate_keys};
use crate::guard::{Fault, Guard, Threads};
use crate::producer::Rebuilders;
use crate::secrets::Resolved;
use crate::store::{ConfigLog, OffsetStore, StatusLog};
use crate::supervisor::{Homes, Order, Supervisor};
use crate::{Control, Courier, Level, Loggers, Registry, Secrets, WorkerConfig};

/// How long a stop waits for its last statuses to be stored.
pub(crate) const STATUS_PATIENCE: Duration = Duration::from_secs(2);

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
    /// Written by the membership.
    pub standing: watch::Sender<Standing>,
    /// Written by the supervisor, as are the homes.
    pub occupancy: watch::Sender<Occupancy>,
    pub homes: Homes,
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

impl Worker {
    /// Must be called on the Tokio runtime that is to do the worker's I/O. Waits for no cluster.
    pub fn start(
        config: WorkerConfig,
        identity: Identity,
        resources: Resources,
        memory: MemoryPool,
    ) -> Self {
        let span = match config.own_connectors {
            Some(_) => tracing::info_span!("worker", flow = %config.name),
            None => tracing::Span::none(),
        };
        let client = || Client::new(config.client.clone());
        let (orders, ordered) = mpsc::channel(64);
        let services = Arc::new(Services {
            guard: resources.guard(config.call_timeout),
            cluster_id: Mutex::default(),
            configs: ConfigLog::new(
                client(),
                config.config_topic.name.clone(),
                config.client.request_timeout(),
            ),
            statuses: StatusLog::new(
                client(),
                config.status_topic.name.clone(),
                identity.id.clone(),
            ),
            offsets: OffsetStore::new(client(), config.offsets_topic.name.clone()),
            standing: watch::Sender::default(),
            occupancy: watch::Sender::new(Occupancy {
                offset: i64::MIN,
                ..Occupancy::default()
            }),
            homes: Homes::default(),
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
            services.homes.open(name, &services.memory);
        }
        let stop = CancellationToken::new();
        let done = tokio::spawn(run(services.clone(), ordered, stop.clone()).instrument(span));
        Self {
            services,
            stop: stop.drop_guard(),
            done,
        }
    }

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
    orders: mpsc::Receiver<Order>,
    stop: CancellationToken,
) -> Result<bool, String> {
    match stop.run_until_cancelled(prepare(&services)).await {
        Some(prepared) => prepared?,
        None => return Ok(true),
    }
    let membership = Membership::new(&services);
    // The membership joins once the supervisor has acted on a snapshot.
    let clean = tokio::select! {
        clean = supervise(&services, orders, &stop) => clean,
        never = membership.run() => match never {},
        never = rotate_keys(&services) => match never {},
        never = services.configs.follow() => match never {},
        never = services.statuses.run() => match never {},
        never = services.offsets.follow() => match never {},
    };
    membership.leave().await;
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

fn wait_for(services: &Services, cause: String) {
    services
        .standing
        .send_modify(|standing| standing.trouble = Some(cause));
}

/// Sees that the three topics exist and will do. One flow's failure must not end a mirror, so that tries again.
async fn prepare(services: &Services) -> Result<(), String> {
    let (config, mut backoff) = (
        &services.config,
        Backoff::new(Duration::from_millis(500), Duration::from_secs(30)),
    );
    let client = Client::new(config.client.clone());
    let attempt = || async {
        wait_for(
            services,
            format!("waiting for cluster {}", client.cluster()),
        );
        let reach = || async {
            client
                .metadata(&[])
                .await
                .inspect_err(|error| wait_for(services, error.to_string()))
        };
        let identify = async {
            let metadata = retry("starting", reach)
                .await
                .map_err(|error| error.to_string())?;
            *crate::lock(&services.cluster_id) = metadata.cluster_id;
            wait_for(services, "waiting for the worker's topics".into());
            Ok(())
        };
        let topics = [
            &config.config_topic,
            &config.offsets_topic,
            &config.status_topic,
        ]
        .map(async |topic| {
            let prepared = ensure_compacted(&client, topic.clone()).await;
            prepared.map_err(|error| format!("cannot use the topic {}: {error}", topic.name))
        });
        let (_, created) = tokio::try_join!(identify, try_join_all(topics))?;
        if created[0] {
            return Ok(());
        }
        let name = &config.config_topic.name;
        let count = || async {
            Ok(client
                .metadata(std::slice::from_ref(name))
                .await?
                .topic(name)?
                .leaders
                .len())
        };
        match retry(format!("looking up the topic {name}"), count)
            .await
            .map_err(|error| error.to_string())?
        {
            1 => Ok(()),
            count => Err(format!(
                "the config topic {name} has {count} partitions, and must have exactly one"
            )),
        }
    };
    loop {
        match attempt().await {
            Err(cause) if config.own_connectors.is_some() => {
                error!("{cause}; retrying");
                wait_for(services, cause);
                tokio::time::sleep(backoff.delay()).await;
            }
            outcome => {
                wait_for(
                    services,
                    "waiting for the first assignment of its group".into(),
                );
                return outcome;
            }
        }
    }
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
