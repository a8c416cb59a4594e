//! A source task and its converters behind the guard.

use std::sync::Arc;
use std::time::Duration;

use klamm_api::{
    Batch, Converter, Error, Feedback, Output, Part, Permit, Receipt, Route, SerializedRecord,
    Settings, SourceTask, TaskContext, TypedRecord,
};
use klamm_kafka::Backoff;
use tokio::sync::mpsc;
use tokio_util::sync::{CancellationToken, DropGuard};

use super::thread::PluginThread;
use super::{Calls, Fault, Registry};
use crate::ConnectorConfig;

/// What a record costs in memory beyond its bytes.
const RECORD_OVERHEAD: usize = 256;

/// From the source loop to the task's [`Feedback`].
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
    Records(Vec<SerializedRecord>, Permit),
    /// The route's batches before this event were read before its pause.
    Resumed(Route),
    /// The answer to [`Command::BeforeCommit`].
    CommitRecords(Vec<SerializedRecord>),
    /// No more output follows. Commands are still served.
    Failed(Fault),
}

/// Dropping it tells the task to stop, without waiting.
pub(crate) struct GuardedTask {
    thread: PluginThread,
    calls: [Calls; 2],
    pub commands: mpsc::Sender<Command>,
    pub events: mpsc::Receiver<TaskEvent>,
    polling: Option<DropGuard>,
}

impl GuardedTask {
    /// Builds and starts the task, and then polls it. `calls` shows how far that has come.
    pub fn spawn(
        name: &str,
        registry: Arc<Registry>,
        config: Arc<ConnectorConfig>,
        settings: Settings,
        context: TaskContext,
        calls: Calls,
    ) -> Result<Self, Fault> {
        let (commands, orders) = mpsc::channel(16);
        let (outlet, events) = mpsc::channel(4);
        let halt = CancellationToken::new();
        let calls = [calls, Calls::default()];
        let driver = Driver {
            calls: calls.clone(),
            events: outlet,
            halt: halt.clone(),
            context,
        };
        let thread = PluginThread::spawn(name, async move || {
            driver.run(&registry, &config, &settings, orders).await
        })?;
        Ok(Self {
            thread,
            calls,
            commands,
            events,
            polling: Some(halt.drop_guard()),
        })
    }

    /// Cancels `start` or `poll` for good.
    pub fn halt(&mut self) {
        self.polling = None;
    }

    pub fn overdue(&self) -> Option<Fault> {
        self.calls.iter().find_map(Calls::overdue)
    }

    /// Lets the task finish its commands and stop, and abandons it after `grace`.
    pub async fn stop(self, grace: Duration) -> Result<(), Fault> {
        let Self {
            thread,
            calls: [calls, _],
            commands,
            events,
            polling,
        } = self;
        drop((polling, commands, events));
        thread.join(grace, &calls).await
    }
}

/// The guard's side of the task's thread.
struct Driver {
    /// For the task, and for its feedback, which runs beside it.
    calls: [Calls; 2],
    events: mpsc::Sender<TaskEvent>,
    halt: CancellationToken,
    context: TaskContext,
}

impl Driver {
    async fn run(
        self,
        registry: &Registry,
        config: &ConnectorConfig,
        settings: &Settings,
        mut commands: mpsc::Receiver<Command>,
    ) -> Result<(), Fault> {
        let calls = &self.calls[0];
        let mut converters = calls.call("configure", || Converters::new(registry, config))?;
        let mut task = calls.call("new", || registry.task(&config.class))?;
        let served = async {
            let start = calls.call_async("start", async || {
                task.start(settings, self.context.clone()).await
            });
            let Some(started) = self.halt.run_until_cancelled(start).await else {
                return Ok(());
            };
            started?;
            let feedback = calls.call("feedback", || Ok(task.feedback()))?;
            let rewinds = feedback.is_some();
            self.emit(TaskEvent::Started {
                has_feedback: rewinds,
            })
            .await;
            let poll = async {
                if let Some(Err(fault)) = self
                    .halt
                    .run_until_cancelled(self.poll(&mut *task, &mut converters, rewinds))
                    .await
                {
                    self.emit(TaskEvent::Failed(fault)).await;
                }
                Ok(())
            };
            tokio::try_join!(poll, self.serve(feedback, &mut commands)).map(drop)
        };
        let served = served.await;
        // The source loop learns of a fault from the closed channel, and must not have to wait for `stop`.
        drop((self.events, commands));
        served.and(calls.call_async("stop", async || task.stop().await).await)
    }

    async fn emit(&self, event: TaskEvent) {
        // A closed channel means that the task is stopping, which the commands show too.
        let _ = self.events.send(event).await;
    }

    async fn poll(
        &self,
        task: &mut dyn SourceTask,
        converters: &mut Converters,
        rewinds: bool,
    ) -> Result<(), Fault> {
        let calls = &self.calls[0];
        let mut backoff = Backoff::default();
        // With the slot in hand, no pause can come between a poll's return and the sending of its batches.
        while let Ok(slot) = self.events.reserve().await {
            let records = match calls.call_async("poll", async || task.poll().await).await {
                Err(Fault::Error { error, .. }) if error.is_retriable() => {
                    tokio::time::sleep(backoff.failed("polling the source", error)).await;
                    continue;
                }
                Err(fault) => return Err(fault),
                Ok(Output::Batches(_)) if !rewinds || !converters.keep_bytes => {
                    let needs = "a task that yields whole batches needs a Feedback, and converters that keep bytes";
                    return Err(Fault::Runtime(needs.into()));
                }
                Ok(Output::Batches(batches)) => {
                    slot.send(TaskEvent::Batches(batches));
                    backoff.reset();
                    continue;
                }
                Ok(Output::Serialized(records)) => records,
                Ok(Output::Typed(records)) => {
                    calls.call("serialize", || converters.convert(records))?
                }
                Ok(_) => {
                    return Err(Fault::Runtime(
                        "poll yielded a kind of output that this worker does not know".into(),
                    ));
                }
            };
            backoff.reset();
            let permit = self
                .context
                .budget()
                .acquire(records.iter().map(footprint).sum())
                .await;
            slot.send(TaskEvent::Records(records, permit));
        }
        Ok(())
    }

    async fn serve(
        &self,
        mut feedback: Option<Box<dyn Feedback>>,
        commands: &mut mpsc::Receiver<Command>,
    ) -> Result<(), Fault> {
        let calls = &self.calls[1];
        while let Some(command) = commands.recv().await {
            let Some(feedback) = &mut feedback else {
                continue;
            };
            let call = |name, body: &mut dyn FnMut()| {
                calls.call(name, || {
                    body();
                    Ok(())
                })
            };
            match command {
                Command::Acknowledged(receipts) => {
                    call("acknowledged", &mut || {
                        receipts
                            .iter()
                            .for_each(|receipt| feedback.acknowledged(receipt))
                    })?;
                }
                Command::Pause(route, offset) => {
                    call("pause", &mut || feedback.pause(&route, offset))?
                }
                Command::Resume(route) => {
                    self.emit(TaskEvent::Resumed(route.clone())).await;
                    call("resume", &mut || feedback.resume(&route))?;
                }
                Command::BeforeCommit => {
                    let records = calls
                        .call_async("before_commit", async || feedback.before_commit().await)
                        .await?;
                    self.emit(TaskEvent::CommitRecords(records)).await;
                }
                Command::Committed => {
                    calls
                        .call_async("committed", async || feedback.committed().await)
                        .await?
                }
            }
        }
        Ok(())
    }
}

fn footprint(record: &SerializedRecord) -> usize {
    let size = |bytes: &Option<bytes::Bytes>| bytes.as_ref().map_or(0, bytes::Bytes::len);
    let headers: usize = record
        .headers()
        .iter()
        .map(|(name, value)| name.len() + size(value))
        .sum();
    RECORD_OVERHEAD + size(record.key()) + size(record.value()) + headers
}

struct Converters {
    by_part: Vec<(Part, Box<dyn Converter>)>,
    keep_bytes: bool,
}

impl Converters {
    fn new(registry: &Registry, config: &ConnectorConfig) -> klamm_api::Result<Self> {
        let mut by_part = Vec::new();
        for wanted in &config.converters {
            let mut converter = registry.converter(&wanted.class)?;
            converter.configure(wanted.part, &wanted.settings)?;
            by_part.push((wanted.part, converter));
        }
        Ok(Self {
            keep_bytes: by_part.iter().all(|(_, converter)| converter.keeps_bytes()),
            by_part,
        })
    }

    fn convert(&mut self, records: Vec<TypedRecord>) -> klamm_api::Result<Vec<SerializedRecord>> {
        let mut serialize = |part, topic: &str, value| {
            let converter = self.by_part.iter_mut().find(|(own, _)| *own == part);
            converter
                .ok_or_else(|| Error::new(format!("no converter for {part:?}")))?
                .1
                .serialize(topic, value)
        };
        records
            .into_iter()
            .map(|record| record.convert(&mut serialize))
            .collect()
    }
}
