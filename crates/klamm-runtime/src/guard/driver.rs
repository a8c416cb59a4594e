//! The guard's side of a task's thread.

use klamm_api::host::Reserve;
use klamm_api::{Batch, Feedback, Output, Receipt, SerializedRecord, SourceTask};
use klamm_kafka::Backoff;
use klamm_records::Entry;
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

use super::calls::Owned;
use super::chain::Chain;
use super::{Calls, Command, Fault, Records, Registry, TaskEvent, TaskLaunch};

/// What a record costs in memory beyond its bytes.
const RECORD_OVERHEAD: usize = 256;
/// Small batches are opened together until they come to this many records, or to this many bytes as fetched.
const OPENED_RECORDS: usize = 500;
const OPENED_BYTES: usize = 128 << 10;

pub(super) struct Driver {
    /// For the task, and for its feedback, which runs beside it.
    pub calls: [Calls; 2],
    pub events: mpsc::Sender<TaskEvent>,
    pub halt: CancellationToken,
    pub launch: TaskLaunch,
}

impl Driver {
    pub async fn run(
        self,
        registry: &Registry,
        mut commands: mpsc::Receiver<Command>,
    ) -> Result<(), Fault> {
        let (calls, launch) = (&self.calls[0], &self.launch);
        if self
            .halt
            .run_until_cancelled(self.await_pause(false))
            .await
            .is_none()
        {
            return Ok(());
        }
        let mut chain = Chain::new(registry, &launch.config, calls)?;
        let mut task = Owned::new(calls, || registry.source_task(&launch.config.class))?;
        let served = async {
            let start = calls.call_async("start", async || {
                task.start(&launch.settings, launch.context.clone()).await
            });
            let Some(started) = self.halt.run_until_cancelled(start).await else {
                return Ok(());
            };
            started?;
            let feedback = calls.call("feedback", || Ok(task.feedback()))?;
            let feedback = feedback
                .map(|feedback| Owned::new(&self.calls[1], || Ok(feedback)))
                .transpose()?;
            let has_feedback = feedback.is_some();
            self.emit(TaskEvent::Started { has_feedback }).await;
            let poll = async {
                let polling = self.pausable(self.poll(&mut *task, &mut chain, has_feedback));
                if let Some(Err(fault)) = self.halt.run_until_cancelled(polling).await {
                    self.emit(TaskEvent::Failed(fault)).await;
                }
                Ok(())
            };
            tokio::try_join!(poll, self.serve(feedback, &mut commands)).map(drop)
        };
        let served = served.await;
        // The source loop must not have to wait for `stop` to learn of a fault.
        if let Err(fault) = &served {
            self.emit(TaskEvent::Failed(fault.clone())).await;
        }
        drop((self.events, commands));
        let stopped = calls.call_async("stop", async || task.stop().await).await;
        served.and(stopped).and(task.close()).and(chain.close())
    }

    async fn await_pause(&self, paused: bool) {
        if self
            .launch
            .paused
            .clone()
            .wait_for(|now| *now == paused)
            .await
            .is_err()
        {
            std::future::pending().await
        }
    }

    /// Leaves `work` where it is for as long as the task is paused.
    async fn pausable<T>(&self, work: impl Future<Output = T>) -> T {
        let mut work = std::pin::pin!(work);
        loop {
            tokio::select! {
                biased;
                () = self.await_pause(true) => self.calls[0].suspend(self.await_pause(false)).await,
                done = &mut work => return done,
            }
        }
    }

    async fn emit(&self, event: TaskEvent) {
        // A closed channel means that the task is stopping, which the commands show too.
        let _ = self.events.send(event).await;
    }

    async fn poll(
        &self,
        task: &mut dyn SourceTask,
        chain: &mut Chain,
        rewinds: bool,
    ) -> Result<(), Fault> {
        let mut backoff = Backoff::default();
        // With the slot in hand, no pause can come between a poll's return and the sending of its batches.
        while let Ok(slot) = self.events.reserve().await {
            // A poll that blocks and never awaits would hide a stop or a pause.
            if self.halt.is_cancelled() || *self.launch.paused.borrow() {
                tokio::task::yield_now().await;
            }
            let output = match self.calls[0]
                .call_async("poll", async || task.poll().await)
                .await
            {
                Err(Fault::Error { error, .. }) if error.is_retriable() => {
                    tokio::time::sleep(backoff.failed("polling the source", error)).await;
                    continue;
                }
                output => output?,
            };
            backoff.reset();
            let records = match output {
                Output::Batches(_) if !rewinds => {
                    return Err(Fault::Runtime(
                        "a task that yields whole batches needs a Feedback".into(),
                    ));
                }
                Output::Batches(batches) if chain.keeps_bytes => {
                    slot.send(TaskEvent::Batches(batches));
                    continue;
                }
                Output::Batches(batches) => {
                    drop(slot);
                    for batch in batches {
                        self.open(&batch, chain).await?;
                    }
                    continue;
                }
                Output::Serialized(records) => records,
                Output::Typed(records) => chain.run(records)?,
                _ => {
                    return Err(Fault::Runtime(
                        "poll yielded a kind of output that this worker does not know".into(),
                    ));
                }
            };
            if !records.is_empty() {
                let permit = self
                    .launch
                    .context
                    .budget()
                    .acquire(records.iter().map(footprint).sum())
                    .await;
                slot.send(TaskEvent::Records(Records {
                    records,
                    permit,
                    receipt: None,
                }));
            }
        }
        Ok(())
    }

    /// Sends a batch's records through the chain, a few at a time.
    async fn open(&self, batch: &Batch, chain: &mut Chain) -> Result<(), Fault> {
        let (route, reserve) = (batch.route(), Reserve::of(self.launch.context.budget()));
        let (mut rest, mut next) = (&batch.bytes()[..], batch.offsets().start);
        loop {
            let (mut typed, unopened) = (Vec::new(), rest.len());
            let damaged = |at, error| {
                Fault::Runtime(format!(
                    "cannot open the batch at offset {at} of {}: {error}",
                    route.name()
                ))
            };
            while typed.len() < OPENED_RECORDS
                && unopened - rest.len() < OPENED_BYTES
                && !rest.is_empty()
            {
                let entry = Entry::first(rest).map_err(|error| damaged(next, error.to_string()))?;
                let entry = entry.ok_or_else(|| damaged(next, "it is not whole".into()))?;
                typed.extend(
                    chain
                        .open(route, entry, next)
                        .map_err(|error| damaged(next, error.to_string()))?,
                );
                (rest, next) = (&rest[entry.size()..], entry.last_offset() + 1);
            }
            let records = chain.run(typed)?;
            let mut receipt = Receipt::new(
                route,
                if rest.is_empty() {
                    batch.offsets().end
                } else {
                    next
                },
            );
            if let Some(last) = records
                .last()
                .and_then(|record| record.position()?.1.integer("offset"))
            {
                receipt.add_scattered(last);
            }
            let permit = reserve
                .acquire_opened(records.iter().map(footprint).sum::<usize>() + RECORD_OVERHEAD)
                .await;
            self.emit(TaskEvent::Records(Records {
                records,
                permit,
                receipt: Some(receipt),
            }))
            .await;
            if rest.is_empty() {
                return Ok(());
            }
        }
    }

    async fn serve(
        &self,
        mut feedback: Option<Owned<dyn Feedback>>,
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
