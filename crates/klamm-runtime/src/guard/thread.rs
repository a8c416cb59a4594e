//! A plugin's thread, and the wrapper around each call on it.

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::FutureExt;
use tokio::sync::oneshot;
use tokio::time::Instant;

use super::CALL_DEADLINE;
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
    #[error("{call} did not return within {} s", CALL_DEADLINE.as_secs())]
    Overdue { call: &'static str },
    #[error("{0}")]
    Runtime(String),
}

impl Fault {
    fn panic(call: &'static str, payload: &(dyn Any + Send)) -> Self {
        let text = payload
            .downcast_ref::<&str>()
            .copied()
            .or(payload.downcast_ref::<String>().map(String::as_str));
        Self::Panic {
            call,
            message: text.unwrap_or("no message").to_owned(),
        }
    }

    pub(super) fn vanished() -> Self {
        Self::Runtime("the plugin's thread has ended".into())
    }
}

/// Makes calls into a plugin, one at a time, and shows other threads which one is running.
#[derive(Debug, Clone, Default)]
pub(crate) struct Calls(Arc<Mutex<Option<(&'static str, Instant)>>>);

struct Running<'a>(&'a Calls);

impl Drop for Running<'_> {
    fn drop(&mut self) {
        *lock(&self.0.0) = None;
    }
}

impl Calls {
    pub fn running(&self) -> Option<Call> {
        lock(&self.0).map(|(name, since)| Call {
            name,
            age_ms: since.elapsed().as_millis() as u64,
        })
    }

    /// The fault of a running call that is past its deadline.
    pub(super) fn overdue(&self) -> Option<Fault> {
        let (call, since) = (*lock(&self.0))?;
        (!["start", "poll"].contains(&call) && since.elapsed() > CALL_DEADLINE)
            .then_some(Fault::Overdue { call })
    }

    fn enter(&self, call: &'static str) -> Running<'_> {
        *lock(&self.0) = Some((call, Instant::now()));
        Running(self)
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

/// A thread with a runtime of its own, since nobody can tell which async code will block.
pub(super) struct PluginThread {
    ended: oneshot::Receiver<Result<(), Fault>>,
    outcome: Option<Result<(), Fault>>,
}

impl PluginThread {
    pub fn spawn(
        name: &str,
        body: impl AsyncFnOnce() -> Result<(), Fault> + Send + 'static,
    ) -> Result<Self, Fault> {
        let (report, ended) = oneshot::channel();
        let span = tracing::Span::current();
        let run = move || {
            let _entered = span.enter();
            // Calls catch their own panics. This catches those of destructors.
            let caught = catch_unwind(AssertUnwindSafe(|| {
                let runtime = tokio::runtime::Builder::new_current_thread()
                    .enable_all()
                    .build();
                let runtime = runtime
                    .map_err(|error| Fault::Runtime(format!("cannot start a runtime: {error}")))?;
                let result = runtime.block_on(tokio::task::LocalSet::new().run_until(body()));
                runtime.shutdown_background();
                result
            }));
            let _ =
                report.send(caught.unwrap_or_else(|payload| Err(Fault::panic("drop", &*payload))));
        };
        let spawned = std::thread::Builder::new()
            .name(name.replace('\0', ""))
            .spawn(run);
        spawned.map_err(|error| Fault::Runtime(format!("cannot start a thread: {error}")))?;
        Ok(Self {
            ended,
            outcome: None,
        })
    }

    /// How the thread ended. Cancel safe.
    pub async fn ended(&mut self) -> Result<(), Fault> {
        if let Some(outcome) = &self.outcome {
            return outcome.clone();
        }
        let outcome = (&mut self.ended)
            .await
            .unwrap_or_else(|_| Err(Fault::vanished()));
        self.outcome.insert(outcome).clone()
    }

    /// Waits for the end, and abandons the thread after `grace`.
    pub async fn join(mut self, grace: Duration, calls: &Calls) -> Result<(), Fault> {
        tokio::time::timeout(grace, self.ended())
            .await
            .unwrap_or_else(|_| {
                let call = calls.running().map_or("the plugin", |call| call.name);
                Err(Fault::Runtime(format!(
                    "{call} did not return within {} ms of the stop, and was abandoned",
                    grace.as_millis()
                )))
            })
    }
}
