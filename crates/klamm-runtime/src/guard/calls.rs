//! The wrapper around each call into a plugin.

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::FutureExt;
use tokio::time::Instant;

use crate::lock;
use crate::status::Call;

/// Why a connector or task failed.
#[derive(Debug, Clone, thiserror::Error)]
pub(crate) enum Fault {
    #[error("{call} failed: {error}")]
    Error {
        call: &'static str,
        error: klamm_api::Error,
    },
    #[error("{call} panicked: {message}")]
    Panic { call: &'static str, message: String },
    #[error("{call} did not return within {} ms", limit.as_millis())]
    Overdue { call: &'static str, limit: Duration },
    /// `refused` says that the provider returned an error, as for a missing file.
    #[error("config provider {name}: {cause}")]
    Provider {
        name: String,
        cause: String,
        refused: bool,
    },
    #[error("{0}")]
    Runtime(String),
}

impl Fault {
    pub(super) fn panic(call: &'static str, payload: &(dyn Any + Send)) -> Self {
        let text = payload
            .downcast_ref::<&str>()
            .copied()
            .or(payload.downcast_ref::<String>().map(String::as_str));
        Self::Panic {
            call,
            message: text.unwrap_or("no message").to_owned(),
        }
    }

    /// The error, if the plugin returned one.
    pub(super) fn error(&self) -> Option<&klamm_api::Error> {
        match self {
            Self::Error { error, .. } => Some(error),
            _ => None,
        }
    }

    /// Adds the circumstances to what the plugin said.
    pub(super) fn about(self, circumstances: impl std::fmt::Display) -> Self {
        match self {
            Self::Error { call, error } => Self::Error {
                call,
                error: klamm_api::Error::new(format!("{error} ({circumstances})")),
            },
            Self::Panic { call, message } => Self::Panic {
                call,
                message: format!("{message} ({circumstances})"),
            },
            other => other,
        }
    }

    pub(super) fn vanished() -> Self {
        Self::Runtime("the plugin's thread has ended".into())
    }
}

impl From<klamm_api::SettingError> for Fault {
    fn from(error: klamm_api::SettingError) -> Self {
        Self::Runtime(error.to_string())
    }
}

/// How long calls may run.
#[derive(Debug, Clone, Copy)]
pub(super) struct Deadlines {
    pub usual: Duration,
    /// For the calls that wait for data or take it, which may rightly take hours.
    pub long: Option<Duration>,
    /// For the calls that a sink's group waits for.
    pub rebalance: Duration,
}

impl Deadlines {
    pub fn new(usual: Duration, long: Option<Duration>) -> Self {
        Self {
            usual,
            long,
            rebalance: usual,
        }
    }
}

/// The calls that are made for each record.
#[derive(Debug, Clone, Copy)]
pub(super) enum Step {
    Test,
    Apply,
    Serialize,
    Deserialize,
}

const STEP_NAMES: [&str; 4] = ["test", "apply", "serialize", "deserialize"];

/// Makes calls into a plugin, one at a time, and shows other threads which one is running.
#[derive(Debug, Clone, Default)]
pub(crate) struct Calls(Arc<Watched>);

#[derive(Debug, Default)]
struct Watched {
    running: Mutex<Option<Watch>>,
    /// Counts steps, with the kind of the latest in its lowest bits.
    steps: AtomicUsize,
}

#[derive(Debug, Clone, Copy)]
struct Watch {
    call: &'static str,
    since: Instant,
    steps: usize,
}

impl Watch {
    fn new(call: &'static str, steps: usize) -> Self {
        Self {
            call,
            since: Instant::now(),
            steps,
        }
    }
}

struct Running<'a>(&'a Calls);

impl Drop for Running<'_> {
    fn drop(&mut self) {
        *lock(&self.0.0.running) = None;
    }
}

/// Makes the calls for single records. They take no lock and read no clock: each counts from when it is first seen.
pub(super) struct Steps<'a>(Running<'a>);

impl Steps<'_> {
    #[inline]
    pub fn call<T>(
        &self,
        step: Step,
        body: impl FnOnce() -> klamm_api::Result<T>,
    ) -> Result<T, Box<Fault>> {
        let (steps, kinds) = (&self.0.0.0.steps, STEP_NAMES.len());
        steps.store(
            (steps.load(Relaxed) / kinds + 1).wrapping_mul(kinds) + step as usize,
            Relaxed,
        );
        match catch_unwind(AssertUnwindSafe(body)) {
            Ok(Ok(done)) => Ok(done),
            caught => outcome(STEP_NAMES[step as usize], caught).map_err(Box::new),
        }
    }
}

impl Calls {
    pub fn running(&self) -> Option<Call> {
        self.look().map(|watch| Call {
            name: watch.call,
            age_ms: watch.since.elapsed().as_millis() as u64,
        })
    }

    fn look(&self) -> Option<Watch> {
        let mut running = lock(&self.0.running);
        let steps = self.0.steps.load(Relaxed);
        if running.as_ref()?.steps != steps {
            *running = Some(Watch::new(STEP_NAMES[steps % STEP_NAMES.len()], steps));
        }
        *running
    }

    /// The fault of a running call that is past its deadline.
    pub(super) fn overdue(&self, deadlines: Deadlines) -> Option<Fault> {
        let Watch { call, since, .. } = self.look()?;
        let limit = match call {
            "start" | "poll" | "put" => deadlines.long?,
            "open" | "pre_commit" | "close" => deadlines.rebalance,
            _ => deadlines.usual,
        };
        (since.elapsed() > limit).then_some(Fault::Overdue { call, limit })
    }

    /// Takes the running call off the clock until `pause` is over.
    pub(super) async fn suspend(&self, pause: impl Future<Output = ()>) {
        let running = lock(&self.0.running).take();
        pause.await;
        *lock(&self.0.running) = running.map(|watch| Watch::new(watch.call, watch.steps));
    }

    fn enter(&self, call: &'static str) -> Running<'_> {
        *lock(&self.0.running) = Some(Watch::new(call, self.0.steps.load(Relaxed)));
        Running(self)
    }

    pub(super) fn steps(&self) -> Steps<'_> {
        Steps(self.enter(STEP_NAMES[0]))
    }

    pub(super) fn call<T>(
        &self,
        call: &'static str,
        body: impl FnOnce() -> klamm_api::Result<T>,
    ) -> Result<T, Fault> {
        let _running = self.enter(call);
        outcome(call, catch_unwind(AssertUnwindSafe(body)))
    }

    pub(super) async fn call_async<T>(
        &self,
        call: &'static str,
        body: impl AsyncFnOnce() -> klamm_api::Result<T>,
    ) -> Result<T, Fault> {
        let _running = self.enter(call);
        outcome(
            call,
            AssertUnwindSafe(async { body().await })
                .catch_unwind()
                .await,
        )
    }

    /// Drops a plugin. Left to an unwinding thread, a destructor that panics too would abort the process.
    pub(super) fn discard<T>(&self, plugin: T) -> Result<(), Fault> {
        self.call("drop", || {
            drop(plugin);
            Ok(())
        })
    }
}

/// A plugin that is dropped through the guard however its owner ends.
pub(super) struct Owned<T: ?Sized>(Option<Box<T>>, Calls);

impl<T: ?Sized> Owned<T> {
    pub fn new(
        calls: &Calls,
        build: impl FnOnce() -> klamm_api::Result<Box<T>>,
    ) -> Result<Self, Fault> {
        Ok(Self(Some(calls.call("new", build)?), calls.clone()))
    }

    /// Like dropping it, but a fault is returned and not just logged.
    pub fn close(mut self) -> Result<(), Fault> {
        self.1.discard(self.0.take())
    }
}

impl<T: ?Sized> std::ops::Deref for Owned<T> {
    type Target = T;

    fn deref(&self) -> &T {
        self.0.as_ref().expect("only closing takes the plugin")
    }
}

impl<T: ?Sized> std::ops::DerefMut for Owned<T> {
    fn deref_mut(&mut self) -> &mut T {
        self.0.as_mut().expect("only closing takes the plugin")
    }
}

impl<T: ?Sized> Drop for Owned<T> {
    fn drop(&mut self) {
        if let Some(Err(fault)) = self.0.take().map(|plugin| self.1.discard(plugin)) {
            tracing::warn!("{fault}");
        }
    }
}

fn outcome<T>(
    call: &'static str,
    caught: std::thread::Result<klamm_api::Result<T>>,
) -> Result<T, Fault> {
    match caught {
        Ok(result) => result.map_err(|error| Fault::Error { call, error }),
        Err(payload) => Err(Fault::panic(call, &*payload)),
    }
}
