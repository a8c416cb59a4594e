//! The source loop's side of a guarded task.

use std::sync::Arc;
use std::time::Duration;

use klamm_api::host::Landed;
use klamm_api::{
    Batch, Boundary, Permit, Receipt, Route, SerializedRecord, Settings, SourceContext,
};
use tokio::sync::{mpsc, watch};
use tokio_util::sync::{CancellationToken, DropGuard};

use super::calls::Deadlines;
use super::driver::Driver;
use super::thread::PluginThread;
use super::{Calls, Fault, Guard};
use crate::Secrets;
use crate::config::ConnectorConfig;
use crate::source::{Manifest, Packing};
use crate::status::TaskBoard;

/// From the source loop to the task's [`Feedback`](klamm_api::Feedback).
#[derive(Debug)]
pub(crate) enum Command {
    Acknowledged(Vec<Receipt>),
    Pause(Route, i64),
    Resume(Route),
    BeforeCommit,
    Committed,
    Landed(Vec<Landed>),
    WindDown,
}

/// From the task to the source loop, in the order they happened.
#[derive(Debug)]
pub(crate) enum TaskEvent {
    /// A task without feedback takes no commands.
    Started {
        has_feedback: bool,
        is_chained: bool,
    },
    Batches(Vec<Batch>),
    /// The offsets at which routes start, to be stored at once.
    Starts(Vec<(Route, i64)>),
    /// Single records, packed.
    Records(Vec<Batch>, Manifest, Permit),
    /// The task ends its transaction after the records so far.
    Boundary(Boundary),
    /// The route's batches before this event were read before its pause.
    Resumed(Route),
    /// The answer to [`Command::BeforeCommit`].
    CommitRecords(Vec<SerializedRecord>),
    /// A chained task has yielded all that it had read before [`Command::WindDown`].
    WoundDown,
    /// No more output follows. Commands are still served.
    Failed(Fault),
}

/// What the thread of a source or sink task is given.
pub(crate) struct TaskLaunch {
    pub id: usize,
    pub config: Arc<ConnectorConfig>,
    pub settings: Settings,
    pub board: TaskBoard,
    pub secrets: Secrets,
    /// The most that one batch may decompress to.
    pub batch_limit: usize,
    /// Shows which call is running.
    pub calls: Calls,
    /// While it is true, the task is not started, and no records flow.
    pub paused: watch::Receiver<bool>,
}

impl TaskLaunch {
    pub(super) fn registry(&self, all: &super::Registry) -> super::Registry {
        all.scoped(self.config.scope(Some(self.id)))
    }

    pub(super) fn thread_name(&self) -> String {
        format!("task-{}-{}", self.config.name, self.id)
    }

    /// Waits until the task is `paused`, or is not.
    pub(super) async fn await_pause(&self, paused: bool) {
        if self
            .paused
            .clone()
            .wait_for(|now| *now == paused)
            .await
            .is_err()
        {
            std::future::pending().await
        }
    }
}

/// Dropping it tells the task to stop, without waiting.
pub(crate) struct GuardedTask {
    thread: PluginThread,
    calls: [Calls; 2],
    deadlines: Deadlines,
    pub commands: mpsc::Sender<Command>,
    pub events: mpsc::Receiver<TaskEvent>,
    polling: Option<DropGuard>,
}

impl Guard {
    /// Builds and starts the task, and then polls it.
    pub fn start_source(
        &self,
        launch: TaskLaunch,
        context: SourceContext,
        packing: Packing,
    ) -> Result<GuardedTask, Fault> {
        let (commands, orders) = mpsc::channel(16);
        let (outlet, events) = mpsc::channel(4);
        let (halt, registry) = (CancellationToken::new(), launch.registry(&self.registry));
        let calls = [launch.calls.clone(), Calls::default()];
        let (name, deadlines) = (
            launch.thread_name(),
            Deadlines::new(self.deadline, launch.config.call_timeout),
        );
        let driver = Driver {
            calls: calls.clone(),
            events: outlet,
            halt: halt.clone(),
            context,
            launch,
        };
        let thread = self.threads.spawn(&name, async move || {
            driver.run(&registry, packing, orders).await
        })?;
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
    /// Cancels `start` for good, and `poll` unless the task is chained.
    pub fn halt(&mut self) {
        self.polling = None;
    }

    pub fn overdue(&self) -> Option<Fault> {
        self.calls
            .iter()
            .find_map(|calls| calls.overdue(self.deadlines))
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
