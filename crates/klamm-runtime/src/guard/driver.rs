//! The guard's side of a source task's thread.

use klamm_api::host::{Chained, Reserve, take_boundary};
use klamm_api::{Batch, Boundary, Feedback, Output, Record, SourceContext, SourceTask};
use klamm_kafka::Backoff;
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

use super::calls::Owned;
use super::outbound::Outbound;
use super::{Calls, Command, Fault, Lot, Registry, TaskEvent, TaskLaunch};
use crate::source::Packing;

/// Room for one event, unless it has been used.
type Slot<'a> = Option<mpsc::Permit<'a, TaskEvent>>;

pub(super) struct Driver {
    /// For the task, and for its feedback, which runs beside it.
    pub calls: [Calls; 2],
    pub events: mpsc::Sender<TaskEvent>,
    pub halt: CancellationToken,
    pub launch: TaskLaunch,
    pub context: SourceContext,
}

impl Driver {
    pub async fn run(
        self,
        registry: &Registry,
        packing: Packing,
        mut commands: mpsc::Receiver<Command>,
    ) -> Result<(), Fault> {
        let (calls, launch) = (&self.calls[0], &self.launch);
        if self
            .halt
            .run_until_cancelled(self.launch.await_pause(false))
            .await
            .is_none()
        {
            return Ok(());
        }
        let mut outbound = Outbound::new(registry, launch, packing)?;
        let mut task = Owned::new(calls, || registry.source_task(&launch.config.class))?;
        let served = async {
            let start = calls.call_async("start", async || {
                task.start(&launch.settings, self.context.clone()).await
            });
            let Some(started) = self.halt.run_until_cancelled(start).await else {
                return Ok(());
            };
            started?;
            let (is_chained, feedback) = calls.call("feedback", || {
                let feedback = task.feedback();
                let is_chained = feedback.as_ref().is_some_and(|own| own.is_chained());
                Ok((is_chained, feedback))
            })?;
            let feedback = feedback
                .map(|feedback| Owned::new(&self.calls[1], || Ok(feedback)))
                .transpose()?;
            let has_feedback = feedback.is_some();
            let started = TaskEvent::Started {
                has_feedback,
                is_chained,
            };
            self.emit(started).await;
            let winding = CancellationToken::new();
            let poll = async {
                let mut polling =
                    std::pin::pin!(self.poll(&mut *task, &mut outbound, has_feedback));
                let pausable = self.pausable(&mut polling);
                let mut ended = self.halt.run_until_cancelled(pausable).await;
                // Its source may not be able to serve again what has been read ahead.
                if is_chained && ended.is_none() {
                    let rest = async {
                        winding.cancelled().await;
                        polling.await
                    };
                    tokio::select! {
                        () = self.events.closed() => {}
                        polled = rest => ended = Some(polled),
                    }
                }
                if let Some(Err(fault)) = ended {
                    self.emit(TaskEvent::Failed(fault)).await;
                }
                Ok(())
            };
            tokio::try_join!(poll, self.serve(feedback, &mut commands, &winding)).map(drop)
        };
        let served = served.await;
        // The source loop must not have to wait for `stop` to learn of a fault.
        if let Err(fault) = &served {
            self.emit(TaskEvent::Failed(fault.clone())).await;
        }
        drop((self.events, commands));
        let stopped = calls.call_async("stop", async || task.stop().await).await;
        served
            .and(stopped)
            .and(task.close())
            .and(outbound.chain.close())
    }

    /// Leaves `work` where it is for as long as the task is paused.
    async fn pausable<T>(&self, work: impl Future<Output = T>) -> T {
        let mut work = std::pin::pin!(work);
        loop {
            tokio::select! {
                biased;
                () = self.launch.await_pause(true) => self.calls[0].suspend(self.launch.await_pause(false)).await,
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
        outbound: &mut Outbound,
        rewinds: bool,
    ) -> Result<(), Fault> {
        let (mut backoff, transactions) = (Backoff::default(), self.context.transactions());
        let may_end = transactions.is_some();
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
            if let Output::Batches(batches) = &output {
                self.launch.board.read(batches);
            }
            let requested = transactions.as_ref().map(take_boundary).transpose();
            let requested = requested.map_err(|error| Fault::Error {
                call: "poll",
                error,
            })?;
            let mut slot = Some(slot);
            match output {
                Output::Batches(_) | Output::Starts(_) if transactions.is_some() => {
                    return Err(Fault::Runtime(
                        "a task that yields whole batches cannot have transaction.boundary=connector".into(),
                    ));
                }
                Output::Batches(_) if !rewinds => {
                    return Err(Fault::Runtime(
                        "a task that yields whole batches needs a Feedback".into(),
                    ));
                }
                Output::Batches(batches) if outbound.chain.keeps_bytes => {
                    self.emit_in(&mut slot, TaskEvent::Batches(batches)).await
                }
                Output::Batches(batches) => {
                    slot = None;
                    for batch in batches {
                        self.open(&batch, outbound).await?;
                    }
                }
                Output::Starts(starts) => self.emit_in(&mut slot, TaskEvent::Starts(starts)).await,
                Output::Serialized(_) if !self.launch.config.chain.transforms.is_empty() => {
                    return Err(Fault::Runtime(
                        "the task yields serialised records, to which no transform can be applied"
                            .into(),
                    ));
                }
                Output::Chained(chained) => {
                    let is_last = chained.is_last;
                    self.chained(&mut slot, chained, outbound).await?;
                    if is_last {
                        self.emit_in(&mut slot, TaskEvent::WoundDown).await;
                        break;
                    }
                }
                Output::Serialized(records) => {
                    for (records, boundary) in split(records, may_end, Record::boundary) {
                        let mut lot = Lot::default();
                        Outbound::serialized(records, &mut lot);
                        self.send(&mut slot, lot, boundary, outbound).await?;
                    }
                }
                Output::Typed(records) => {
                    for (records, boundary) in split(records, may_end, Record::boundary) {
                        let mut lot = Lot::default();
                        let outcome = outbound.typed(records, &mut lot).await;
                        // A transaction holds all of a poll or nothing of it.
                        if outcome.is_ok() || self.launch.config.transactions.is_none() {
                            self.send(&mut slot, lot, boundary, outbound).await?;
                        }
                        outcome?;
                    }
                }
                _ => {
                    return Err(Fault::Runtime(
                        "poll yielded a kind of output that this worker does not know".into(),
                    ));
                }
            }
            if let Some(boundary) = requested.flatten() {
                self.emit_in(&mut slot, TaskEvent::Boundary(boundary)).await;
            }
        }
        Ok(())
    }

    async fn chained(
        &self,
        slot: &mut Slot<'_>,
        chained: Chained,
        outbound: &mut Outbound,
    ) -> Result<(), Fault> {
        let is_atomic = self.launch.config.transactions.is_some();
        for (records, boundary) in split(chained.records, is_atomic, |(own, _)| own.boundary()) {
            let mut lot = Lot::default();
            let outcome = outbound.chained(records, &mut lot);
            if outcome.is_ok() || !is_atomic {
                self.send(slot, lot, boundary, outbound).await?;
            }
            outcome?;
        }
        if let Some(boundary) = chained.boundary {
            self.emit_in(slot, TaskEvent::Boundary(boundary)).await;
        }
        Ok(())
    }

    async fn emit_in(&self, slot: &mut Slot<'_>, event: TaskEvent) {
        match slot.take() {
            Some(slot) => slot.send(event),
            None => self.emit(event).await,
        }
    }

    async fn send(
        &self,
        slot: &mut Slot<'_>,
        lot: Lot,
        boundary: Option<Boundary>,
        outbound: &mut Outbound,
    ) -> Result<(), Fault> {
        // A task that was stopped while it blocked must not even create a topic.
        if !lot.is_empty() && !self.events.is_closed() {
            let packed = outbound.packing.pack(lot).await?;
            let permit = self.context.budget().acquire(packed.footprint()).await;
            let (batches, manifest) = packed.held_by(&permit);
            self.emit_in(slot, TaskEvent::Records(batches, manifest, permit))
                .await;
        }
        if let Some(boundary) = boundary {
            self.emit_in(slot, TaskEvent::Boundary(boundary)).await;
        }
        Ok(())
    }

    /// Sends a batch's records through the chain, a few at a time.
    async fn open(&self, batch: &Batch, outbound: &mut Outbound) -> Result<(), Fault> {
        let (reserve, mut opened) = (Reserve::of(self.context.budget()), Outbound::open(batch));
        loop {
            let mut lot = Lot::default();
            let has_more = outbound.opened(batch, &mut opened, &mut lot).await;
            if self.events.is_closed() {
                return Ok(());
            }
            let packed = outbound.packing.pack(lot).await?;
            let permit = reserve.acquire_opened(packed.footprint()).await;
            let (batches, manifest) = packed.held_by(&permit);
            self.emit(TaskEvent::Records(batches, manifest, permit))
                .await;
            if !has_more? {
                return Ok(());
            }
        }
    }

    async fn serve(
        &self,
        mut feedback: Option<Owned<dyn Feedback>>,
        commands: &mut mpsc::Receiver<Command>,
        winding: &CancellationToken,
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
                Command::Landed(landed) => {
                    let told = async || {
                        feedback.landed(&landed).await;
                        Ok(())
                    };
                    calls.call_async("acknowledged", told).await?
                }
                Command::WindDown => {
                    let told = async || {
                        feedback.wind_down().await;
                        Ok(())
                    };
                    calls.call_async("stop", told).await?;
                    winding.cancel();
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

/// Cuts a poll's records after each one that ends a transaction, if the task `may_end` them.
fn split<R>(
    records: Vec<R>,
    may_end: bool,
    boundary_of: fn(&R) -> Option<Boundary>,
) -> Vec<(Vec<R>, Option<Boundary>)> {
    if !may_end {
        return vec![(records, None)];
    }
    let (mut parts, mut part) = (Vec::new(), Vec::new());
    for record in records {
        let boundary = boundary_of(&record);
        part.push(record);
        if boundary.is_some() {
            parts.push((std::mem::take(&mut part), boundary));
        }
    }
    parts.push((part, None));
    parts
}
