//! The wrapper around each call into a plugin.

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind};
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

    pub(super) fn vanished() -> Self {
        Self::Runtime("the plugin's thread has ended".into())
    }
}

impl From<klamm_api::SettingError> for Fault {
    fn from(error: klamm_api::SettingError) -> Self {
        Self::Runtime(error.to_string())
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

    /// The fault of a running call that is past its deadline. `start` and `poll` have only the `long` one.
    pub(super) fn overdue(&self, usual: Duration, long: Option<Duration>) -> Option<Fault> {
        let (call, since) = (*lock(&self.0))?;
        let limit = if ["start", "poll"].contains(&call) {
            long?
        } else {
            usual
        };
        (since.elapsed() > limit).then_some(Fault::Overdue { call, limit })
    }

    /// Takes the running call off the clock until `pause` is over.
    pub(super) async fn suspend(&self, pause: impl Future<Output = ()>) {
        let running = lock(&self.0).take();
        pause.await;
        *lock(&self.0) = running.map(|(call, _)| (call, Instant::now()));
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
