//! Calls a plugin as the worker does, and turns what goes wrong into a message.

use std::fmt::Debug;
use std::future::poll_fn;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::pin;
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::Poll;
use std::time::Duration;

use crate::Result;

const DEADLINE: Duration = Duration::from_secs(120);
/// That of the worker's threads for plugins.
const STACK_BYTES: usize = 16 << 20;
const SHOWN_CHARS: usize = 2_000;

/// The pause before a call that may be repeated.
pub(super) const PAUSE: Duration = Duration::from_millis(10);

/// The error describes a breach of the contract.
pub(super) type Checked<T = ()> = Result<T, String>;

macro_rules! ensure {
    ($holds:expr, $($breach:tt)+) => {
        let holds: bool = $holds;
        if !holds {
            return Err(format!($($breach)+));
        }
    };
}
pub(super) use ensure;

#[derive(Clone, Default)]
pub(super) struct Trial(Arc<Mutex<Progress>>);

#[derive(Clone, Copy, Default)]
struct Progress {
    /// The latest call, to name one that hangs.
    call: &'static str,
    /// Counts the calls that renew the deadline. Async ones do not, since `poll` and `put` may be repeated for ever.
    steps: usize,
}

/// Runs `checks` on a thread with a runtime of its own, and panics at a breach.
#[track_caller]
pub(super) fn run<T: Send + 'static>(
    checks: impl AsyncFnOnce(&Trial) -> Checked<T> + Send + 'static,
) -> T {
    match run_within(DEADLINE, checks) {
        Ok(outcome) => outcome,
        Err(breach) => panic!("the plugin does not conform: {breach}"),
    }
}

fn run_within<T: Send + 'static>(
    limit: Duration,
    checks: impl AsyncFnOnce(&Trial) -> Checked<T> + Send + 'static,
) -> Checked<T> {
    let (trial, (report, outcome)) = (Trial::default(), channel());
    let own = trial.clone();
    let body = move || {
        let mut builder = tokio::runtime::Builder::new_current_thread();
        let runtime = builder.enable_all().build().expect("no runtime");
        let checked = runtime.block_on(tokio::task::LocalSet::new().run_until(checks(&own)));
        runtime.shutdown_background();
        let _ = report.send(checked);
    };
    let thread = std::thread::Builder::new().stack_size(STACK_BYTES);
    thread.spawn(body).expect("no thread");
    let mut seen = 0;
    loop {
        let waited = outcome.recv_timeout(limit);
        let Progress { call, steps } = *trial.progress();
        return match waited {
            Ok(checked) => checked,
            Err(RecvTimeoutError::Timeout) if steps > seen => {
                seen = steps;
                continue;
            }
            Err(RecvTimeoutError::Timeout) => {
                Err(format!("after {limit:?} the checks still wait on {call}"))
            }
            Err(RecvTimeoutError::Disconnected) => {
                Err(format!("it panicked when built or dropped, after {call}"))
            }
        };
    }
}

impl Trial {
    fn progress(&self) -> MutexGuard<'_, Progress> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// A call that may fail, but must not panic.
    pub fn may<T>(
        &self,
        call: &'static str,
        input: &dyn Debug,
        body: impl FnOnce() -> T,
    ) -> Checked<T> {
        self.progress().steps += 1;
        self.catch(call, input, body)
    }

    fn catch<T>(
        &self,
        call: &'static str,
        input: &dyn Debug,
        body: impl FnOnce() -> T,
    ) -> Checked<T> {
        self.progress().call = call;
        catch_unwind(AssertUnwindSafe(body)).map_err(|payload| {
            let text = payload.downcast_ref::<String>().map(String::as_str);
            let text = text.or(payload.downcast_ref::<&str>().copied());
            let text = text.unwrap_or("no message");
            format!("{call} panicked ({text}), given {}", shown(input))
        })
    }

    /// A call that must succeed.
    pub fn must<T>(
        &self,
        call: &'static str,
        input: &dyn Debug,
        body: impl FnOnce() -> Result<T>,
    ) -> Checked<T> {
        succeeded(call, input, self.may(call, input, body)?)
    }

    pub async fn may_await<T>(
        &self,
        call: &'static str,
        input: &dyn Debug,
        body: impl Future<Output = T>,
    ) -> Checked<T> {
        let mut body = pin!(body);
        poll_fn(
            |waker| match self.catch(call, input, || body.as_mut().poll(waker)) {
                Ok(progress) => progress.map(Ok),
                Err(breach) => Poll::Ready(Err(breach)),
            },
        )
        .await
    }

    pub async fn must_await<T>(
        &self,
        call: &'static str,
        input: &dyn Debug,
        body: impl Future<Output = Result<T>>,
    ) -> Checked<T> {
        succeeded(call, input, self.may_await(call, input, body).await?)
    }

    /// Drops `start` where it first waits, as a stop does.
    pub async fn cancel(&self, start: impl Future<Output = Result<()>>) -> Checked {
        let mut start = pin!(start);
        let once = poll_fn(|waker| Poll::Ready(start.as_mut().poll(waker).is_ready()));
        self.may_await("start", &"valid settings", once)
            .await
            .map(drop)
    }
}

pub(super) fn succeeded<T>(call: &str, input: &dyn Debug, outcome: Result<T>) -> Checked<T> {
    outcome.map_err(|error| format!("{call} failed ({error}), given {}", shown(input)))
}

pub(super) fn shown(input: &dyn Debug) -> String {
    format!("{input:?}").chars().take(SHOWN_CHARS).collect()
}

/// Equality under which a NaN equals itself.
pub(super) fn same<T: PartialEq + Debug>(one: &T, other: &T) -> bool {
    one == other || format!("{one:?}") == format!("{other:?}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_call_that_never_returns_is_a_breach() {
        let hang = async |trial: &Trial| {
            let never = std::future::pending::<()>();
            trial.may_await("poll", &(), never).await
        };
        let breach = run_within(Duration::from_millis(20), hang).unwrap_err();
        assert!(breach.contains("still wait"), "{breach}");
    }
}
