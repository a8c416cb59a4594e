//! The worker: a value that runs connectors against one cluster, with no global state.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use klamm_api::Budget;
use klamm_api::host::MemoryPool;
use klamm_kafka::Client;
use tokio::task::JoinHandle;
use tokio_util::sync::{CancellationToken, DropGuard};
use tokio_util::task::AbortOnDropHandle;
use tracing::Instrument;

use crate::offsets::OffsetStore;
use crate::producer::Rebuilders;
use crate::status::{Board, ConnectorStatus, WorkerStatus};
use crate::supervisor::{self, Assignment};
use crate::{ConnectorConfig, Registry, WorkerConfig, lock};

/// What the workers of one process share.
#[derive(Clone)]
pub struct Resources {
    pub(crate) registry: Arc<Registry>,
    pub(crate) rebuilders: Rebuilders,
    memory: MemoryPool,
}

impl Resources {
    pub fn new(registry: Registry, memory_bytes: usize) -> Self {
        Self {
            registry: Arc::new(registry),
            rebuilders: Rebuilders::new(),
            memory: MemoryPool::new(memory_bytes),
        }
    }

    pub fn registry(&self) -> &Registry {
        &self.registry
    }
}

/// What every connector of one worker uses.
pub(crate) struct Services {
    pub config: WorkerConfig,
    pub resources: Resources,
    pub offsets: OffsetStore,
}

struct Supervised {
    stop: DropGuard,
    /// Tells whether every task stored its last positions.
    done: JoinHandle<bool>,
}

/// Dropping it stops its connectors without waiting for them.
pub struct Worker {
    services: Arc<Services>,
    status: StatusReader,
    connectors: BTreeMap<String, Supervised>,
    span: tracing::Span,
    _preparing: AbortOnDropHandle<()>,
}

impl Worker {
    /// Must be called on the Tokio runtime that is to do the worker's I/O. Waits for no cluster.
    pub fn start(config: WorkerConfig, resources: Resources) -> Self {
        let span = tracing::info_span!("worker", flow = %config.name);
        let status = StatusReader {
            name: config.name.clone(),
            boards: Arc::default(),
        };
        let offsets = OffsetStore::new(
            Client::new(config.client.clone()),
            config.offsets_topic.clone(),
        );
        let services = Arc::new(Services {
            config,
            resources,
            offsets,
        });
        // Only a head start: a task that needs the topic waits for it, and reports what goes wrong.
        let early = Arc::clone(&services);
        let preparing = tokio::spawn(
            async move { drop(early.offsets.prepare().await) }.instrument(span.clone()),
        );
        Self {
            services,
            status,
            connectors: BTreeMap::new(),
            span,
            _preparing: AbortOnDropHandle::new(preparing),
        }
    }

    /// Runs the connector, after stopping one of the same name. What fails is restarted, with a growing pause.
    pub async fn run(&mut self, config: ConnectorConfig) {
        let name = config.name.clone();
        if let Some(Supervised { stop, done }) = self.connectors.remove(&name) {
            drop(stop);
            let _ = done.await;
        }
        let (board, budget) = (Board::new(&name), self.services.resources.memory.share());
        lock(&self.status.boards).insert(name.clone(), (board.clone(), budget.clone()));
        let assignment = Assignment {
            services: Arc::clone(&self.services),
            config: Arc::new(config),
            board,
            budget,
        };
        let stop = CancellationToken::new();
        let done =
            tokio::spawn(supervisor::run(assignment, stop.clone()).instrument(self.span.clone()));
        self.connectors.insert(
            name,
            Supervised {
                stop: stop.drop_guard(),
                done,
            },
        );
    }

    pub fn status(&self) -> StatusReader {
        self.status.clone()
    }

    /// Drains every task and stores its positions. Says whether all that was copied is covered by them.
    pub async fn shutdown(self) -> bool {
        let stopping: Vec<_> = self
            .connectors
            .into_values()
            .map(|connector| connector.done)
            .collect();
        futures_util::future::join_all(stopping)
            .await
            .into_iter()
            .all(|clean| clean.unwrap_or(false))
    }
}

/// Reads a worker's status without waiting on the worker or its plugins.
#[derive(Clone)]
pub struct StatusReader {
    name: String,
    boards: Arc<Mutex<BTreeMap<String, (Board, Budget)>>>,
}

impl StatusReader {
    pub fn read(&self) -> WorkerStatus {
        let snapshot = |(board, budget): &(Board, Budget)| ConnectorStatus {
            memory_bytes: budget.used(),
            ..board.snapshot()
        };
        WorkerStatus {
            name: self.name.clone(),
            connectors: lock(&self.boards).values().map(snapshot).collect(),
        }
    }
}
