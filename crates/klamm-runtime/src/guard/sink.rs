//! The sink loop's side of a guarded sink task.

mod driver;
mod foreign;
mod host;
mod intake;
mod ledger;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use klamm_api::SerializedRecord;
use klamm_kafka::Feed;
use tokio::sync::{mpsc, oneshot};
use tokio_util::sync::{CancellationToken, DropGuard};

use self::driver::Wiring;
use super::calls::Deadlines;
use super::thread::PluginThread;
use super::{Calls, Fault, Guard, TaskLaunch};
use crate::config::SinkConfig;

#[derive(Debug)]
pub(crate) enum SinkEvent {
    Started,
    /// Records have come from these topics.
    Read(BTreeSet<Arc<str>>),
}

/// Records for the dead-letter topic.
pub(crate) struct Letters {
    pub records: Vec<SerializedRecord>,
    /// Where they were read.
    pub origins: String,
    pub stored: oneshot::Sender<()>,
}

/// Dropping it cancels whatever the task is doing, without waiting.
pub(crate) struct GuardedSink {
    thread: PluginThread,
    calls: Calls,
    deadlines: Deadlines,
    events: mpsc::Receiver<Result<SinkEvent, Fault>>,
    /// Lets the running call end, and then has the task flush and stop.
    halt: CancellationToken,
    _cancel: DropGuard,
}

impl Guard {
    /// Builds and starts the task, and then gives it what `feed` brings.
    pub fn start_sink(
        &self,
        launch: TaskLaunch,
        config: SinkConfig,
        feed: Feed,
        letters: mpsc::Sender<Letters>,
    ) -> Result<GuardedSink, Fault> {
        let (cancel, registry) = (CancellationToken::new(), launch.registry(&self.registry));
        let ((outlet, events), halt) = (mpsc::channel(4), cancel.child_token());
        let (name, calls) = (launch.thread_name(), launch.calls.clone());
        let deadlines = Deadlines {
            rebalance: config.consumer.group.rebalance_timeout,
            ..Deadlines::new(self.deadline, launch.config.call_timeout)
        };
        let wiring = Wiring {
            launch,
            config,
            events: outlet,
            letters,
            halt: halt.clone(),
            cancel: cancel.clone(),
        };
        let thread = self
            .threads
            .spawn(&name, async move || wiring.run(&registry, feed).await)?;
        Ok(GuardedSink {
            thread,
            calls,
            deadlines,
            events,
            halt,
            _cancel: cancel.drop_guard(),
        })
    }
}

impl GuardedSink {
    /// The next event, or the fault that has ended the task's work. Cancel safe.
    pub async fn next(&mut self) -> Result<SinkEvent, Fault> {
        match self.events.recv().await {
            Some(event) => event,
            None => Err(self
                .thread
                .ended()
                .await
                .err()
                .unwrap_or_else(Fault::vanished)),
        }
    }

    pub fn overdue(&self) -> Option<Fault> {
        self.calls.overdue(self.deadlines)
    }

    /// Lets the task flush and stop, and abandons it after `grace`.
    pub async fn stop(mut self, grace: Duration) -> Result<(), Fault> {
        self.halt.cancel();
        self.events.close();
        self.thread.join(grace, &self.calls).await
    }
}
