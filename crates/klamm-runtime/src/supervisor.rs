//! Keeps one connector running, and its tasks equal to what it asks for.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use klamm_api::host::{ConnectorHost, connector_context};
use klamm_api::{Budget, Error, Settings};
use klamm_kafka::Backoff;
use tokio::sync::{Notify, mpsc};
use tokio::task::JoinHandle;
use tokio::time::Instant;
use tokio_util::sync::{CancellationToken, DropGuard};
use tracing::{Instrument, error, warn};

use crate::guard::{Calls, Fault, GuardedConnector};
use crate::status::{Board, State};
use crate::worker::Services;
use crate::{ConnectorConfig, source};

/// A run of this length counts as a recovery, after which restarts are quick again.
const HEALTHY: Duration = Duration::from_secs(60);
const DOUBT_PATIENCE: Duration = Duration::from_secs(600);

/// One connector on one worker.
#[derive(Clone)]
pub(crate) struct Assignment {
    pub services: Arc<Services>,
    pub config: Arc<ConnectorConfig>,
    pub board: Board,
    pub budget: Budget,
}

/// Returns after `stop`, saying whether every task stored its last positions.
pub(crate) async fn run(assignment: Assignment, stop: CancellationToken) -> bool {
    let mut tasks = Tasks {
        assignment: assignment.clone(),
        stop: stop.clone(),
        running: Vec::new(),
    };
    let mut restarts = Restarts::new();
    // Tasks go on copying while their connector is down.
    while let Err(fault) = run_connector(&assignment, &mut tasks, &stop).await {
        assignment.board.set_state(State::Failed {
            trace: fault.to_string(),
        });
        if !restarts
            .wait(
                &format!("connector {}", assignment.config.name),
                &fault,
                &stop,
            )
            .await
        {
            break;
        }
    }
    let clean = join_all(tasks.running.into_iter().map(Task::stop))
        .await
        .into_iter()
        .all(|clean| clean);
    assignment.board.set_state(State::Stopped);
    clean
}

async fn run_connector(
    assignment: &Assignment,
    tasks: &mut Tasks,
    stop: &CancellationToken,
) -> Result<(), Fault> {
    let Assignment {
        services,
        config,
        board,
        ..
    } = assignment;
    let (failures, mut failed) = mpsc::channel(1);
    let host = Arc::new(Host {
        board: board.clone(),
        reconfigure: Notify::new(),
        failures,
    });
    let registry = Arc::clone(&services.resources.registry);
    let mut connector = GuardedConnector::spawn(
        registry,
        Arc::clone(config),
        connector_context(host.clone()),
    )?;
    let fault = loop {
        tokio::select! {
            biased;
            () = stop.cancelled() => break None,
            Some(error) = failed.recv() => break Some(Fault::Error { call: "the connector's own work", error }),
            wanted = connector.tasks() => match wanted {
                Ok(wanted) => {
                    board.set_state(State::Running);
                    tasks.reconcile(wanted).await;
                }
                Err(fault) => break Some(fault),
            },
            () = host.reconfigure.notified() => {
                stop.run_until_cancelled(outwait_doubt(board)).await;
                connector.ask();
            }
        }
    };
    drop(failed);
    match (fault, connector.stop(services.config.grace).await) {
        (Some(fault), _) => return Err(fault),
        (None, Err(fault)) => warn!("connector {} did not stop cleanly: {fault}", config.name),
        (None, Ok(())) => {}
    }
    Ok(())
}

/// A restart would repeat what a troubled target has not acknowledged, so new work waits for the answers.
async fn outwait_doubt(board: &Board) {
    let deadline = Instant::now() + DOUBT_PATIENCE;
    if board.is_in_doubt() {
        warn!("the tasks get their new work once the target has answered them");
    }
    while board.is_in_doubt() && Instant::now() < deadline {
        tokio::time::sleep(Duration::from_millis(200)).await;
    }
}

struct Host {
    board: Board,
    reconfigure: Notify,
    /// Closed once the instance is stopped or abandoned.
    failures: mpsc::Sender<Error>,
}

impl ConnectorHost for Host {
    fn reconfigure_tasks(&self) {
        self.reconfigure.notify_one();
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
}

struct Tasks {
    assignment: Assignment,
    stop: CancellationToken,
    running: Vec<Task>,
}

struct Task {
    id: usize,
    settings: Settings,
    stop: DropGuard,
    done: JoinHandle<bool>,
}

impl Task {
    async fn stop(self) -> bool {
        drop(self.stop);
        self.done.await.unwrap_or(false)
    }
}

impl Tasks {
    /// Every changed task stops before any starts, because work may have moved from one to another.
    async fn reconcile(&mut self, wanted: Vec<Settings>) {
        let changed = self
            .running
            .extract_if(.., |task| wanted.get(task.id) != Some(&task.settings));
        join_all(changed.map(Task::stop).collect::<Vec<_>>()).await;
        self.assignment.board.keep_tasks(wanted.len());
        for (id, settings) in wanted.into_iter().enumerate() {
            if !self.running.iter().any(|task| task.id == id) {
                let stop = self.stop.child_token();
                let run = run_task(self.assignment.clone(), id, settings.clone(), stop.clone());
                self.running.push(Task {
                    id,
                    settings,
                    stop: stop.drop_guard(),
                    done: tokio::spawn(run.in_current_span()),
                });
            }
        }
    }
}

async fn run_task(
    assignment: Assignment,
    id: usize,
    settings: Settings,
    stop: CancellationToken,
) -> bool {
    let name = format!("task {}-{id}", assignment.config.name);
    let mut restarts = Restarts::new();
    loop {
        let calls = Calls::default();
        let board = assignment.board.task(id, calls.clone());
        let launch = source::Launch {
            assignment: assignment.clone(),
            id,
            settings: settings.clone(),
            board: board.clone(),
            calls,
        };
        // Spawned, so that a fault in the runtime itself also ends in a restart from the stored positions.
        let ending = tokio::spawn(source::run(launch, stop.clone()).in_current_span()).await;
        let ending =
            ending.unwrap_or_else(|panic| source::Ending::from(Fault::Runtime(panic.to_string())));
        let Some(fault) = ending.fault else {
            board.set_state(State::Stopped);
            return ending.stored;
        };
        board.set_state(State::Failed {
            trace: fault.to_string(),
        });
        if !restarts.wait(&name, &fault, &stop).await {
            return ending.stored;
        }
    }
}

struct Restarts {
    backoff: Backoff,
    started: Instant,
}

impl Restarts {
    fn new() -> Self {
        Self {
            backoff: Backoff::new(Duration::from_millis(500), Duration::from_secs(30)),
            started: Instant::now(),
        }
    }

    /// Logs the fault and pauses. Says whether to start again.
    async fn wait(&mut self, name: &str, fault: &Fault, stop: &CancellationToken) -> bool {
        if stop.is_cancelled() {
            error!("{name} failed: {fault}");
            return false;
        }
        if self.started.elapsed() > HEALTHY {
            self.backoff.reset();
        }
        let delay = self.backoff.delay();
        error!(
            "{name} failed, and restarts in {:.1} s: {fault}",
            delay.as_secs_f64()
        );
        let waited = stop.run_until_cancelled(tokio::time::sleep(delay)).await;
        self.started = Instant::now();
        waited.is_some()
    }
}
