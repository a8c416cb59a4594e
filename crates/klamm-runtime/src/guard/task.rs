//! The source loop's side of a guarded task.

use std::sync::Arc;
use std::time::Duration;

use klamm_api::{Batch, Permit, Receipt, Route, SerializedRecord, Settings, SourceContext};
use tokio::sync::{mpsc, watch};
use tokio_util::sync::{CancellationToken, DropGuard};

use super::driver::Driver;
use super::thread::PluginThread;
use super::{Calls, Fault, Guard};
use crate::config::ConnectorConfig;

/// From the source loop to the task's [`Feedback`](klamm_api::Feedback).
#[derive(Debug)]
pub(crate) enum Command {
    Acknowledged(Vec<Receipt>),
    Pause(Route, i64),
    Resume(Route),
    BeforeCommit,
    Committed,
}

/// From the task to the source loop, in the order they happened.
#[derive(Debug)]
pub(crate) enum TaskEvent {
    /// A task without feedback takes no commands.
    Started {
        has_feedback: bool,
    },
    Batches(Vec<Batch>),
    Records(Records),
    /// The route's batches before this event were read before its pause.
    Resumed(Route),
    /// The answer to [`Command::BeforeCommit`].
    CommitRecords(Vec<SerializedRecord>),
    /// No more output follows. Commands are still served.
    Failed(Fault),
}

/// Records that are ready for the producer.
#[derive(Debug)]
pub(crate) struct Records {
    pub records: Vec<SerializedRecord>,
    pub permit: Permit,
    /// For records out of an opened batch, what the task hears once they are acknowledged.
    pub receipt: Option<Receipt>,
}

/// All that a task's thread is given.
pub(crate) struct TaskLaunch {
    pub name: String,
    pub config: Arc<ConnectorConfig>,
    pub settings: Settings,
    pub context: SourceContext,
    /// Shows which call is running.
    pub calls: Calls,
    /// While it is true, the task is neither started nor polled.
    pub paused: watch::Receiver<bool>,
}

/// Dropping it tells the task to stop, without waiting.
pub(crate) struct GuardedTask {
    thread: PluginThread,
    calls: [Calls; 2],
    deadlines: (Duration, Option<Duration>),
    pub commands: mpsc::Sender<Command>,
    pub events: mpsc::Receiver<TaskEvent>,
    polling: Option<DropGuard>,
}

impl Guard {
    /// Builds and starts the task, and then polls it.
    pub fn start_task(&self, launch: TaskLaunch) -> Result<GuardedTask, Fault> {
        let (commands, orders) = mpsc::channel(16);
        let (outlet, events) = mpsc::channel(4);
        let (halt, registry) = (CancellationToken::new(), Arc::clone(&self.registry));
        let calls = [launch.calls.clone(), Calls::default()];
        let (name, deadlines) = (
            launch.name.clone(),
            (self.deadline, launch.config.call_timeout),
        );
        let driver = Driver {
            calls: calls.clone(),
            events: outlet,
            halt: halt.clone(),
            launch,
        };
        let thread = self
            .threads
            .spawn(&name, async move || driver.run(&registry, orders).await)?;
        Ok(GuardedTask {
            thread,
            calls,
            deadlines,
            commands,
            events,
            polling: Some(halt.drop_guard()),
        })
    }
}

impl GuardedTask {
    /// Cancels `start` or `poll` for good.
    pub fn halt(&mut self) {
        self.polling = None;
    }

    pub fn overdue(&self) -> Option<Fault> {
        let (usual, long) = self.deadlines;
        self.calls
            .iter()
            .find_map(|calls| calls.overdue(usual, long))
    }

    /// Lets the task finish its commands and stop, and abandons it after `grace`.
    pub async fn stop(self, grace: Duration) -> Result<(), Fault> {
        let Self {
            thread,
            calls: [calls, _],
            commands,
            events,
            polling,
            ..
        } = self;
        drop((polling, commands, events));
        thread.join(grace, &calls).await
    }
}
