//! What a connector's instance and a task have in common: their status, and being started again after a fault.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use futures_util::FutureExt;
use klamm_api::Settings;
use klamm_kafka::Backoff;
use tokio::sync::{Notify, watch};
use tokio::time::{Instant, sleep};
use tokio_util::sync::CancellationToken;
use tracing::{error, info, warn};

use super::homes::Home;
use super::{connector, task};
use crate::Work;
use crate::config::ConnectorConfig;
use crate::guard::Fault;
use crate::launch::Ending;
use crate::secrets::Resolved;
use crate::status::State;
use crate::store::{Connector, Phase};
use crate::validation::choose_version;
use crate::worker::Services;

/// A run of this length counts as a recovery, after which restarts are quick again.
const HEALTHY: Duration = Duration::from_secs(60);
const FIRST_PAUSE: Duration = Duration::from_millis(500);
/// A start that takes longer shows as UNASSIGNED, in place of whatever an earlier owner said.
pub(super) const SLOW_START: Duration = Duration::from_secs(1);

/// The supervisor's end of a unit.
#[derive(Clone)]
pub(super) struct Handle {
    pub paused: watch::Sender<bool>,
    /// Has a task resolve its settings again, and restart if they have changed.
    pub recheck: Arc<Notify>,
    /// The version of the connector's latest commit of tasks, so that an instance wakes for no other connector's.
    pub commit: watch::Sender<Option<i64>>,
    failed: Arc<AtomicBool>,
}

impl Handle {
    pub fn has_failed(&self) -> bool {
        self.failed.load(Relaxed)
    }
}

pub(super) struct Unit {
    pub services: Arc<Services>,
    pub work: Work,
    pub home: Home,
    pub handle: Handle,
    pub stop: CancellationToken,
    /// Of the connector's class, if this worker has that.
    version: Option<String>,
}

impl Unit {
    pub fn new(
        services: Arc<Services>,
        work: Work,
        home: Home,
        paused: watch::Sender<bool>,
        stop: CancellationToken,
    ) -> (Self, Handle) {
        let handle = Handle {
            paused,
            recheck: Arc::default(),
            commit: watch::Sender::default(),
            failed: Arc::default(),
        };
        (
            Self {
                services,
                work,
                home,
                handle: handle.clone(),
                stop,
                version: None,
            },
            handle,
        )
    }

    /// Runs until the stop. Says whether the stored positions cover all that was written.
    pub async fn run(mut self, connector: Connector) -> bool {
        self.version = self.version_for(&connector.settings);
        let policy = self.services.config.restarts;
        let policy = policy.with(&connector.settings).unwrap_or(policy);
        let mut backoff = Backoff::new(FIRST_PAUSE.min(policy.longest_pause), policy.longest_pause);
        // What a task started with, which a recheck compares.
        let mut known = None;
        loop {
            let began = Instant::now();
            let attempt = async {
                match self.work.task {
                    None => Ending {
                        fault: connector::run(&self, &connector).await.err(),
                        stored: true,
                    },
                    Some(id) => task::run(&self, id, &connector, &mut known).await,
                }
            };
            // A fault in the runtime itself also ends in a start from the stored positions.
            let ending = AssertUnwindSafe(attempt).catch_unwind().await;
            let ending = ending.unwrap_or_else(|_| {
                Fault::Runtime("the runtime has panicked; the log has the details".into()).into()
            });
            let Some(fault) = ending.fault else {
                if self.stop.is_cancelled() {
                    return ending.stored;
                }
                continue;
            };
            if self.stop.is_cancelled() {
                error!("{} did not stop cleanly: {fault}", self.work);
                return ending.stored;
            }
            self.home.board.failed(self.work.task);
            self.fail(&fault);
            if self.work.task.is_none() {
                self.services
                    .homes
                    .note_served(&self.work.connector, connector.version);
            }
            if began.elapsed() > HEALTHY {
                backoff.reset();
            }
            let registry = &self.services.resources.registry;
            let is_innocent = registry.was_killed(&self.work.connector, began.into_std());
            let pause = (policy.enabled || is_innocent).then(|| backoff.delay());
            match pause {
                Some(pause) => error!(
                    "{} failed, and restarts in {:.1} s: {fault}",
                    self.work,
                    pause.as_secs_f64()
                ),
                None => error!("{} failed: {fault}", self.work),
            }
            tokio::select! {
                () = self.stop.cancelled() => return ending.stored,
                () = sleep(pause.unwrap_or(Duration::MAX)) => {}
                () = task::settings_change(&self, &connector, &known) => {}
            }
        }
    }

    fn version_for(&self, settings: &Settings) -> Option<String> {
        let registry = &self.services.resources.registry;
        let (_, class) = registry.connector_of(settings)?;
        let chosen = choose_version(registry, class, settings.text("connector.plugin.version"));
        chosen.ok().map(str::to_owned)
    }

    /// Resolves and checks the connector's settings.
    pub async fn configure(&self, raw: &Settings) -> Result<(Resolved, ConnectorConfig), Fault> {
        let (services, mut raw) = (&self.services, raw.clone());
        // The key of its records names a connector, whatever its settings say.
        raw.set("name", &*self.work.connector);
        let resolved = services.resolve(&raw).await?;
        let config = ConnectorConfig::parse(
            &services.config,
            &services.resources.registry,
            &resolved.settings,
        )?;
        Ok((resolved, config))
    }

    /// Logs what a new look at the providers has found, and says whether it calls for a restart.
    pub fn restarts_for(&self, has_changed: Result<bool, Fault>) -> bool {
        match &has_changed {
            Ok(true) => info!(
                "{} restarts, since a config provider gives it new values",
                self.work
            ),
            Ok(false) => {}
            Err(fault) => warn!(
                "{} keeps the values that it started with: {fault}",
                self.work
            ),
        }
        has_changed.unwrap_or(false)
    }

    pub fn fail(&self, fault: &Fault) {
        let trace = self
            .services
            .resources
            .secrets
            .scrub(&fault.to_string())
            .into_owned();
        self.show(Phase::Failed, Some(trace));
    }

    pub fn show(&self, phase: Phase, trace: Option<String>) {
        let state = match phase {
            Phase::Unassigned | Phase::Restarting => State::Starting,
            Phase::Running => State::Running,
            Phase::Paused => State::Paused,
            Phase::Stopped => State::Stopped,
            Phase::Failed => State::Failed {
                trace: trace.clone().unwrap_or_default(),
            },
        };
        let version = self.version.clone().filter(|_| state != State::Starting);
        self.handle.failed.store(phase == Phase::Failed, Relaxed);
        self.home.board.set_state(self.work.task, state);
        self.services
            .statuses
            .put(&self.work, phase, trace, version);
    }

    /// Shows a slow start, unless that would hide why the last one failed.
    pub fn show_slow_start(&self) {
        if !self.handle.has_failed() {
            self.show(Phase::Unassigned, None);
        }
    }
}
