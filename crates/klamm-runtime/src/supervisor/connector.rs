//! One run of a connector's instance.

use std::collections::BTreeMap;
use std::future::pending;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use futures_util::FutureExt;
use klamm_api::host::{ConnectorHost, connector_context};
use klamm_api::{Error, SourceOffset, SourcePartition, async_trait};
use tokio::runtime::Handle;
use tokio::sync::{Notify, OnceCell, mpsc, watch};
use tokio::time::{Instant, sleep};
use tokio_util::task::AbortOnDropHandle;
use tracing::{Instrument, warn};

use super::publish::keep_published;
use super::unit::{SLOW_START, Unit};
use crate::config::ConnectorConfig;
use crate::group::Standing;
use crate::guard::Fault;
use crate::secrets::Resolved;
use crate::status::Board;
use crate::store::{Connector, Phase, SourceOffsets, TargetState};
use crate::validation::spelling;
use crate::worker::Services;

/// How long new work waits for tasks whose target owes them answers.
const DOUBT_PATIENCE: Duration = Duration::from_secs(600);

/// Ends without a fault or a stop if a provider's value has changed. The tasks go on while their connector is down.
pub(super) async fn run(unit: &Unit, connector: &Connector) -> Result<(), Fault> {
    if connector.target != TargetState::Started {
        unit.show(
            if connector.target == TargetState::Paused {
                Phase::Paused
            } else {
                Phase::Stopped
            },
            None,
        );
        unit.services
            .homes
            .note_served(&unit.work.connector, connector.version);
        unit.stop.cancelled().await;
        return Ok(());
    }
    let (services, board) = (&unit.services, &unit.home.board);
    let Some(configured) = unit
        .stop
        .run_until_cancelled(unit.configure(&connector.settings))
        .await
    else {
        return Ok(());
    };
    let (resolved, config) = configured?;
    let (config, (failures, mut failed)) = (Arc::new(config), mpsc::channel(1));
    let host = Arc::new(Host {
        board: board.clone(),
        reconfigure: Notify::new(),
        failures,
        standing: services.standing.subscribe(),
        has_java: AtomicBool::new(false),
        services: services.clone(),
        config: config.clone(),
        offsets: Arc::default(),
        io: Handle::current(),
    });
    let mut instance = services.guard.start_connector(
        config.clone(),
        connector_context(host.clone()),
        board.instance(),
    )?;
    board.set_state(None, crate::status::State::Starting);

    let (wanted, (asks, mut asked)) = (watch::Sender::new(None), mpsc::channel(1));
    let serve = async {
        let mut slow = std::pin::pin!(sleep(SLOW_START).fuse());
        let mut has_started = false;
        loop {
            tokio::select! {
                tasks = instance.tasks() => match tasks {
                    Ok(tasks) => {
                        if !std::mem::replace(&mut has_started, true) {
                            unit.show(Phase::Running, None);
                        }
                        wanted.send_replace(Some(tasks));
                    }
                    Err(fault) => return fault,
                },
                Some(()) = asked.recv() => instance.ask(),
                () = &mut slow, if !has_started => unit.show_slow_start(),
            }
        }
    };
    let relay_asks = async {
        loop {
            host.reconfigure.notified().await;
            outwait_doubt(board).await;
            let _ = asks.try_send(());
        }
    };
    let check_spelling = async {
        // A mirror's own keys were checked with its file.
        let only_chain = services.config.own_connectors.is_some();
        let found = spelling::warnings(&services.guard, &config, only_chain).await;
        let named = |warning| format!("connector {}: {warning}", config.name);
        board.set_warnings(found.into_iter().map(named).collect());
        pending().await
    };
    let fault = tokio::select! {
        biased;
        () = unit.stop.cancelled() => None,
        Some(error) = failed.recv() => Some(Fault::Error { call: "the connector's own work", error }),
        fault = serve => Some(fault),
        () = value_change(unit, &resolved), if config.reloads => None,
        never = keep_published(unit, connector.version, &resolved, &config, wanted.subscribe()) => match never {},
        () = relay_asks => None,
        () = check_spelling => None,
    };
    drop(failed);
    // A stop can take the whole grace period, which the status must not wait for.
    fault.iter().for_each(|fault| unit.fail(fault));
    let stopped = instance.stop(services.config.grace).await;
    match (fault, stopped) {
        (Some(fault), _) => return Err(fault),
        (None, Err(fault)) => warn!("{} did not stop cleanly: {fault}", unit.work),
        (None, Ok(())) => {}
    }
    Ok(())
}

/// Completes when a value has outlived its lifetime and has changed.
async fn value_change(unit: &Unit, resolved: &Resolved) {
    let Some(lifetime) = resolved.lifetime else {
        return pending().await;
    };
    loop {
        sleep(lifetime.clamp(
            Duration::from_millis(100),
            Duration::from_millis(u32::MAX.into()),
        ))
        .await;
        let now = unit.services.resolve(&resolved.raw).await;
        if unit.restarts_for(now.map(|now| now.settings != resolved.settings)) {
            return;
        }
    }
}

/// A restart would repeat what a troubled target has not acknowledged, so new work waits for the answers.
async fn outwait_doubt(board: &Board) {
    let deadline = Instant::now() + DOUBT_PATIENCE;
    if board.is_in_doubt() {
        warn!("the tasks get their new work once the target has answered them");
    }
    while board.is_in_doubt() && Instant::now() < deadline {
        sleep(Duration::from_millis(200)).await;
    }
}

struct Host {
    board: Board,
    reconfigure: Notify,
    /// Closed once the instance is stopped or abandoned.
    failures: mpsc::Sender<Error>,
    standing: watch::Receiver<Standing>,
    /// The latest answer, which holds while the worker is between two terms.
    has_java: AtomicBool,
    services: Arc<Services>,
    config: Arc<ConnectorConfig>,
    /// Opened on first use, as few connectors read their offsets.
    offsets: Arc<OnceCell<SourceOffsets>>,
    /// The worker's connections must not come to depend on a plugin's thread.
    io: Handle,
}

#[async_trait]
impl ConnectorHost for Host {
    async fn offsets(
        &self,
        partitions: &[SourcePartition],
    ) -> Result<Vec<Option<SourceOffset>>, Error> {
        let (services, config) = (self.services.clone(), self.config.clone());
        let (offsets, partitions) = (self.offsets.clone(), partitions.to_vec());
        let read = async move {
            let open = || SourceOffsets::open(&services, &config.name, &config.settings);
            offsets.get_or_try_init(open).await?.read(&partitions).await
        };
        let read = AbortOnDropHandle::new(self.io.spawn(read.in_current_span()));
        read.await.map_err(Error::new)?.map_err(Error::new)
    }

    fn reconfigure_tasks(&self) {
        self.reconfigure.notify_one();
    }

    fn has_java_workers(&self) -> bool {
        if let Some(term) = &self.standing.borrow().term {
            self.has_java.store(term.has_java, Ordering::Relaxed);
        }
        self.has_java.load(Ordering::Relaxed)
    }

    fn fail(&self, error: Error) {
        // The first failure is the one that counts.
        let _ = self.failures.try_send(error);
    }

    fn set_problems(&self, problems: Vec<String>) {
        if !self.failures.is_closed() {
            self.board.set_problems(problems);
        }
    }

    fn set_not_mirrored(&self, reasons: BTreeMap<String, String>) {
        if !self.failures.is_closed() {
            self.board.set_not_mirrored(reasons);
        }
    }
}
