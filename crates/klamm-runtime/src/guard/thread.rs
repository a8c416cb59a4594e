//! The threads on which plugins live.

use std::collections::HashMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Mutex, OnceLock, Weak};
use std::time::Duration;

use tokio::sync::{Semaphore, oneshot};

use super::{Calls, Fault};
use crate::lock;

/// How many single calls may be under way into one class, or one path of a provider, those that hang included.
const CALLS_PER_SUBJECT: usize = 32;

/// Enough for recursion over values of the greatest depth. Only the pages that are used take memory.
const STACK_BYTES: usize = 16 << 20;

/// What a process knows of its plugins' threads.
#[derive(Clone, Default)]
pub(crate) struct Threads(Arc<Mutex<Ledger>>);

#[derive(Default)]
struct Ledger {
    abandoned: Vec<Weak<Life>>,
    turns: HashMap<String, Arc<Semaphore>>,
}

/// Lives as long as its thread, and holds the kernel's id for it.
type Life = OnceLock<rustix::process::Pid>;

impl Threads {
    /// How many threads were abandoned and still run. No thread can be killed.
    pub fn abandoned(&self) -> usize {
        let abandoned = &mut lock(&self.0).abandoned;
        abandoned.retain(|life| life.strong_count() > 0);
        abandoned.len()
    }

    pub(super) fn turns(&self, subject: &str) -> Arc<Semaphore> {
        let turns = &mut lock(&self.0).turns;
        turns.retain(|_, turns| Arc::strong_count(turns) > 1);
        turns
            .entry(subject.into())
            .or_insert_with(|| Arc::new(Semaphore::new(CALLS_PER_SUBJECT)))
            .clone()
    }

    /// Runs `body` on a thread with a runtime of its own, since nobody can tell which async code will block.
    pub(super) fn spawn<T: Clone + Send + 'static>(
        &self,
        name: &str,
        body: impl AsyncFnOnce() -> Result<T, Fault> + Send + 'static,
    ) -> Result<PluginThread<T>, Fault> {
        let (report, ended) = oneshot::channel();
        let (span, life) = (tracing::Span::current(), Arc::new(Life::new()));
        let thread = PluginThread {
            threads: self.clone(),
            life: Arc::downgrade(&life),
            ended,
            outcome: None,
        };
        let run = move || {
            let _entered = span.enter();
            #[cfg(target_os = "linux")]
            life.get_or_init(rustix::thread::gettid);
            // Calls catch their own panics. This catches those of cancelled futures and spawned work.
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
            drop(life);
            let _ =
                report.send(caught.unwrap_or_else(|payload| Err(Fault::panic("drop", &*payload))));
        };
        let spawned = std::thread::Builder::new()
            .name(name.replace('\0', ""))
            .stack_size(STACK_BYTES)
            .spawn(run);
        spawned.map_err(|error| Fault::Runtime(format!("cannot start a thread: {error}")))?;
        Ok(thread)
    }
}

/// Dropping it before the thread ends abandons the thread.
pub(super) struct PluginThread<T = ()> {
    threads: Threads,
    life: Weak<Life>,
    ended: oneshot::Receiver<Result<T, Fault>>,
    outcome: Option<Result<T, Fault>>,
}

impl<T: Clone> PluginThread<T> {
    /// How the thread ended. Cancel safe.
    pub async fn ended(&mut self) -> Result<T, Fault> {
        if let Some(outcome) = &self.outcome {
            return outcome.clone();
        }
        let outcome = (&mut self.ended)
            .await
            .unwrap_or_else(|_| Err(Fault::vanished()));
        self.outcome.insert(outcome).clone()
    }

    /// Waits for the end, and abandons the thread after `grace`.
    pub async fn join(mut self, grace: Duration, calls: &Calls) -> Result<T, Fault> {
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

impl<T> Drop for PluginThread<T> {
    fn drop(&mut self) {
        let Some(life) = self.life.upgrade() else {
            return;
        };
        // A thread that spins then gets only the time that nothing else wants.
        if let Some(id) = life.get() {
            let _ = rustix::process::setpriority_process(Some(*id), 19);
        }
        self.threads.abandoned();
        lock(&self.threads.0).abandoned.push(self.life.clone());
    }
}
