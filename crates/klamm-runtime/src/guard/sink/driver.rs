//! The guard's side of a sink task's thread: the order in which the task's methods are called.

use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::Duration;

use klamm_api::host::sink_context;
use klamm_api::{Offsets, SinkRecord, SinkTask, TopicPartition};
use klamm_kafka::{Backoff, Change, Chunk, Confirmation, Feed};
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep_until};
use tokio_util::sync::CancellationToken;
use tracing::warn;

use super::host::Host;
use super::intake::Intake;
use super::ledger::Ledger;
use super::{Letters, SinkEvent};
use crate::config::SinkConfig;
use crate::guard::calls::Owned;
use crate::guard::chain::Chain;
use crate::guard::{Fault, Registry, TaskLaunch};

/// How far the status may lag behind.
const SHOW_DELAY: Duration = Duration::from_millis(200);
const SEAT_INTERVAL: Duration = Duration::from_secs(1);
const PUT_PAUSES: (Duration, Duration) = (Duration::from_millis(100), Duration::from_secs(5));
/// What the thread is given.
pub(super) struct Wiring {
    pub launch: TaskLaunch,
    pub config: SinkConfig,
    pub events: mpsc::Sender<Result<SinkEvent, Fault>>,
    pub letters: mpsc::Sender<Letters>,
    pub halt: CancellationToken,
    pub cancel: CancellationToken,
}

struct Driver<'a> {
    wiring: &'a Wiring,
    task: &'a mut dyn SinkTask,
    chain: &'a mut Chain,
    host: Rc<Host>,
    intake: Intake,
    commit_at: Instant,
    /// No record is converted or put before this.
    retry_at: Option<Instant>,
    /// When `put` is due even without records, as a task that writes by the clock needs.
    call_at: Instant,
    show_at: Option<Instant>,
    /// While `put` fails with retriable errors.
    put_pauses: Option<Backoff>,
}

impl Wiring {
    pub async fn run(self, registry: &Registry, feed: Feed) -> Result<(), Fault> {
        let (launch, calls) = (&self.launch, &self.launch.calls);
        if self
            .halt
            .run_until_cancelled(launch.await_pause(false))
            .await
            .is_none()
        {
            return Ok(());
        }
        let mut chain = Chain::new(registry, &launch.config.chain, calls)?;
        let mut task = Owned::new(calls, || registry.sink_task(&launch.config.class))?;
        let Feed {
            mut changes,
            mut chunks,
            controls,
            group,
        } = feed;
        let host = Rc::new(Host::new(&self, group));
        let mut driver = Driver {
            wiring: &self,
            task: &mut *task,
            chain: &mut chain,
            intake: Intake::new(
                Ledger::new(controls, launch.board.clone()),
                host.clone(),
                launch.batch_limit,
            ),
            host,
            commit_at: Instant::now() + self.config.commit_interval,
            retry_at: None,
            call_at: Instant::now() + self.config.commit_interval,
            show_at: None,
            put_pauses: None,
        };
        let work = async {
            let served = driver.serve(&mut changes, &mut chunks).await;
            // The sink loop must not have to wait for the last calls to learn of a fault.
            if let Err(fault) = &served {
                let _ = self.events.send(Err(fault.clone())).await;
            }
            let trusts_task = !matches!(served, Err(Fault::Panic { .. }));
            let closed = driver
                .close(&driver.intake.ledger.partitions(), trusts_task)
                .await;
            served.and(closed.and_then(|unflushed| unflushed.map_or(Ok(()), Err)))
        };
        let worked = self
            .cancel
            .run_until_cancelled(work)
            .await
            .unwrap_or(Ok(()));
        driver.host.is_closed.set(true);
        drop((changes, chunks, driver));
        let stopped = calls.call_async("stop", async || task.stop().await).await;
        worked.and(stopped).and(task.close()).and(chain.close())
    }
}

impl Driver<'_> {
    async fn serve(
        &mut self,
        changes: &mut mpsc::Receiver<(Change, Confirmation)>,
        chunks: &mut mpsc::Receiver<Vec<Chunk>>,
    ) -> Result<(), Fault> {
        let Wiring {
            launch,
            halt,
            events,
            ..
        } = self.wiring;
        let context = sink_context(self.host.clone());
        let start = launch.calls.call_async("start", async || {
            self.task.start(&launch.settings, context).await
        });
        let Some(started) = halt.run_until_cancelled(start).await else {
            return Ok(());
        };
        started?;
        let _ = events.send(Ok(SinkEvent::Started)).await;
        let mut is_paused = false;
        loop {
            self.catch_up().await?;
            let may_put = !is_paused && self.retry_at.is_none();
            let (has_work, is_called) = (self.intake.has_work(), self.call_at <= Instant::now());
            let look_at =
                (self.intake.ledger.must_watch_seat()).then(|| Instant::now() + SEAT_INTERVAL);
            let due = [
                self.retry_at,
                self.show_at,
                look_at,
                may_put.then_some(self.call_at),
            ];
            let wake_at = due.into_iter().flatten().fold(self.commit_at, Instant::min);
            tokio::select! {
                biased;
                () = halt.cancelled() => return Ok(()),
                () = launch.await_pause(!is_paused) => {
                    is_paused = !is_paused;
                    self.intake.ledger.set_suspended(is_paused);
                    self.commit_at = if is_paused { Instant::now() } else { self.commit_at };
                }
                change = changes.recv() => match change {
                    // The confirmation is dropped only after a success, so a failed task is given nothing more.
                    Some((change, confirmation)) => match self.adapt(change).await {
                        Ok(()) => drop(confirmation),
                        Err(fault) => {
                            changes.close();
                            return Err(fault);
                        }
                    },
                    None => return Ok(()),
                },
                // What arrives during a pause is stale, and only holds memory.
                Some(fetched) = chunks.recv(), if !has_work || is_paused => if !is_paused { self.intake.push(fetched) },
                () = std::future::ready(()), if may_put && (has_work || is_called) => self.deliver(is_called).await?,
                () = self.host.asked.notified() => {}
                () = sleep_until(wake_at) => {}
            }
        }
    }

    /// Does what the task has asked for, and what is due.
    async fn catch_up(&mut self) -> Result<(), Fault> {
        self.intake.ledger.show_seat();
        self.host.post().await?;
        let now = Instant::now();
        if self.intake.obey() || self.commit_at <= now {
            self.commit_at = now + self.wiring.config.commit_interval;
            match self.vouch(&self.intake.ledger.partitions()).await? {
                Ok((given, vouched)) => self.intake.ledger.commit(&given, &vouched),
                Err(fault) => self.rewind(&fault),
            }
            self.intake.obey();
        }
        if let Some(delay) = self.host.call_again.take() {
            self.call_at = now + delay;
        }
        self.retry_at.take_if(|at| *at <= now);
        if self.show_at.take_if(|at| *at <= now).is_some() {
            let untaken = self.intake.offsets(&self.intake.ledger.partitions());
            self.intake.ledger.show(&untaken);
            let topics = std::mem::take(&mut self.intake.topics);
            let _ = self.wiring.events.send(Ok(SinkEvent::Read(topics))).await;
        }
        Ok(())
    }

    async fn adapt(&mut self, change: Change) -> Result<(), Fault> {
        let names = |partitions: &[klamm_kafka::TopicPartition]| {
            Vec::from_iter(partitions.iter().map(TopicPartition::from))
        };
        self.intake.ledger.show_seat();
        self.show_at.get_or_insert(Instant::now());
        match change {
            Change::Assigned(assigned) if assigned.is_empty() => Ok(()),
            Change::Assigned(assigned) => {
                let partitions = Vec::from_iter(
                    assigned
                        .iter()
                        .map(|(partition, _)| TopicPartition::from(partition)),
                );
                self.host
                    .assignment
                    .borrow_mut()
                    .extend(partitions.iter().cloned());
                let positions = assigned.into_iter().map(|(_, committed)| committed);
                self.intake
                    .ledger
                    .assign(partitions.iter().cloned().zip(positions));
                self.wiring
                    .launch
                    .calls
                    .call_async("open", async || self.task.open(&partitions).await)
                    .await
            }
            Change::Revoked(partitions) => {
                // A flush covers the partitions that stay too.
                let unflushed = self.close(&names(&partitions), true).await?;
                unflushed.into_iter().for_each(|fault| self.rewind(&fault));
                Ok(())
            }
            Change::Lost(partitions) => self.close(&names(&partitions), false).await.map(drop),
        }
    }

    /// Commits only after `close`, in which a task may finish its writes. Returns the error of a failed flush.
    async fn close(
        &mut self,
        partitions: &[TopicPartition],
        commits: bool,
    ) -> Result<Option<Fault>, Fault> {
        if partitions.is_empty() {
            return Ok(None);
        }
        self.intake.obey();
        let vouched = self.vouch(if commits { partitions } else { &[] }).await;
        let closed = self
            .wiring
            .launch
            .calls
            .call_async("close", async || self.task.close(partitions).await)
            .await;
        let posted = self.host.post().await;
        let outcome = vouched.and_then(|vouched| closed.and(posted).map(|()| vouched));
        if let Ok(Ok((given, vouched))) = &outcome {
            self.intake.ledger.commit(given, vouched);
        }
        self.intake.remove(partitions);
        outcome.map(Result::err)
    }

    fn rewind(&mut self, fault: &Fault) {
        self.wiring.launch.board.commit_stumbled();
        warn!("the task gets every record since its last commit again, because {fault}");
        self.intake.clear();
        self.intake.ledger.rewind();
        self.retry_at.get_or_insert(Instant::now() + PUT_PAUSES.0);
    }

    async fn deliver(&mut self, is_called: bool) -> Result<(), Fault> {
        let Wiring { launch, config, .. } = self.wiring;
        let filled = match self.intake.ready.is_empty() {
            true => self.intake.fill(
                self.chain,
                &launch.calls.steps(),
                config.consumer.max_records,
            ),
            false => Ok(None),
        };
        if let Ok(Some(pause)) = filled {
            self.retry_at = Some(Instant::now() + pause);
        }
        self.show_at
            .get_or_insert_with(|| Instant::now() + SHOW_DELAY);
        if is_called || !self.intake.ready.is_empty() {
            self.put().await?;
        }
        if self.intake.ready.is_empty() {
            self.intake.clear();
        }
        // The task's background work, and a stop, get their turn.
        tokio::task::yield_now().await;
        filled.map(drop)
    }

    async fn put(&mut self) -> Result<(), Fault> {
        let (launch, records) = (&self.wiring.launch, &self.intake.ready);
        self.call_at = Instant::now() + self.wiring.config.commit_interval;
        let outcome = launch
            .calls
            .call_async("put", async || self.task.put(records).await)
            .await;
        let batch = || {
            spans(
                records
                    .iter()
                    .map(|record| (record.origin(), record.offset())),
            )
        };
        // No record of the batch counts as taken, so skipping only the one that was reported would lose others.
        self.host
            .check_doom()
            .map_err(|fault| Fault::Runtime(format!("{fault} (put was given {})", batch())))?;
        match outcome {
            Ok(()) => {
                let refused = self.host.refusal.take().and_then(|own| {
                    let is_it = |record: &SinkRecord| {
                        (record.origin(), record.offset()) == (&own.partition, own.offset)
                    };
                    Some((records.iter().position(is_it)?, own.fault))
                });
                if let Some((taken, fault)) = refused {
                    launch.board.delivered(&records[..taken]);
                    // The others stay ready, so the last commit ends before them.
                    self.intake.ready.drain(..taken);
                    return Err(fault);
                }
                launch.board.delivered(records);
                if self.put_pauses.take().is_some() {
                    launch.board.set_waiting(None);
                }
                self.intake.clear();
            }
            Err(Fault::Error { error, .. }) if error.is_retriable() => {
                let pauses = self
                    .put_pauses
                    .get_or_insert_with(|| Backoff::new(PUT_PAUSES.0, PUT_PAUSES.1));
                let pause = pauses.failed("putting records", &error);
                let pause = self.host.call_again.take().unwrap_or(pause);
                self.host
                    .tolerance
                    .borrow()
                    .hold(format_args!("put is retried for {}: {error}", batch()));
                self.call_at = *self.retry_at.insert(Instant::now() + pause);
            }
            Err(fault) => return Err(fault.about(format_args!("given {}", batch()))),
        }
        Ok(())
    }

    /// The offsets that the task was given, and those that it vouches for, once their dead letters are stored too.
    /// The inner error is one that the task returned.
    async fn vouch(
        &mut self,
        partitions: &[TopicPartition],
    ) -> Result<Result<(Offsets, Offsets), Fault>, Fault> {
        self.host.post().await?;
        let given = self.intake.offsets(partitions);
        // A task that has lost its partitions must not flush into what another task writes by now.
        if given.is_empty() || !self.intake.ledger.is_owner() {
            return Ok(Ok(Default::default()));
        }
        let calls = &self.wiring.launch.calls;
        let vouched = calls
            .call_async("pre_commit", async || {
                self.task.pre_commit(given.clone()).await
            })
            .await;
        self.host.post().await?;
        match vouched {
            Err(fault) if fault.error().is_none() => Err(fault),
            vouched => Ok(vouched.map(|vouched| (given, vouched))),
        }
    }
}

/// Such as `offsets 5-9 of orders-0, offset 7 of orders-1`.
pub(super) fn spans<'a>(records: impl Iterator<Item = (&'a TopicPartition, i64)>) -> String {
    let mut spans = BTreeMap::new();
    for (partition, offset) in records {
        let (first, last) = spans.entry(partition).or_insert((offset, offset));
        (*first, *last) = (offset.min(*first), offset.max(*last));
    }
    let span = |(partition, (first, last)): (_, (i64, i64))| match first == last {
        true => format!("offset {first} of {partition}"),
        false => format!("offsets {first}-{last} of {partition}"),
    };
    match spans.is_empty() {
        true => "no records".into(),
        false => Vec::from_iter(spans.into_iter().map(span)).join(", "),
    }
}
