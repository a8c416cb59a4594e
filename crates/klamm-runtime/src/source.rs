//! The source loop: carries one task's output to the producer, and acknowledgements back to the task and
//! on to the offset store.

mod commits;
mod delivery;
mod host;
mod packing;
mod pauses;
mod records;
mod topics;

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use klamm_api::{Batch, Field, SourceOffset};
use klamm_kafka::Client;
use tokio::sync::watch;
use tokio::time::{Instant, sleep_until, timeout};
use tokio_util::sync::CancellationToken;
use tracing::warn;

use self::commits::{Committing, Waiting};
use self::delivery::{Delivery, Positions};
pub(crate) use self::packing::{Manifest, Packing};
use self::pauses::Pauses;
use self::records::RecordPath;
use self::topics::Topics;
use crate::WorkerConfig;
use crate::clock::roughly_after;
use crate::guard::{Command, Fault, GuardedTask, TaskEvent};
use crate::launch::{Ending, Launch, TopicTracker, WATCH_INTERVAL};
use crate::producer::{Notice, Producer};
use crate::status::TaskBoard;
use crate::store::SourceOffsets;

/// Runs the task until `stop` or a fault. Then waits for what is in flight, commits and stops the task.
pub(crate) async fn run(launch: Launch, stop: CancellationToken) -> Ending {
    match stop.run_until_cancelled(SourceLoop::new(&launch)).await {
        Some(Ok(source)) => source.run(&launch, stop).await,
        unstarted => Ending {
            fault: unstarted.and_then(Result::err),
            stored: true,
        },
    }
}

struct SourceLoop {
    task: GuardedTask,
    /// Whether the task's thread still answers.
    listening: bool,
    /// Whether the task takes commands. Commits wait for no other, so its blocked `poll` delays no position.
    has_feedback: bool,
    /// Whether the task is a chained one that may have read ahead.
    reads_ahead: bool,
    /// Commands that the task has not taken yet. Receipts wait in the producer until this is empty.
    outbox: VecDeque<Command>,
    /// Whether receipts may be due that the producer does not know of.
    may_settle: bool,
    /// Whether a commit is to begin as soon as none is under way.
    commit_due: bool,
    /// Once the last commit is due, new records are dropped: they would be written and not covered by it.
    takes_records: bool,
    pauses: Pauses,
    producer: Producer,
    delivery: Box<dyn Delivery>,
    waiting: VecDeque<Waiting>,
    records: RecordPath,
    /// Acknowledged since the last commit began.
    positions: Positions,
    committing: Committing,
    commit_began: Instant,
    board: TaskBoard,
    news: watch::Sender<Option<Result<(), Fault>>>,
    topics: TopicTracker,
    fault: Option<Fault>,
}

impl SourceLoop {
    async fn new(launch: &Launch) -> Result<Self, Fault> {
        let Launch {
            services,
            id,
            config,
            board,
            ..
        } = launch;
        let offsets = SourceOffsets::open(services, &config.name, &config.settings).await;
        let offsets = Arc::new(offsets.map_err(Fault::Runtime)?);
        let (delivery, producer) = delivery::open(launch, &offsets).await?;
        let client =
            Client::new(config.producer_client(&services.config, "connector-producer", *id)?);
        let admin = Client::new(config.admin_client(&services.config, *id)?);
        let context = host::context(launch, offsets);
        let topics = Topics::new(client, admin, config.clone());
        let packing = Packing::new(
            topics,
            context.clone(),
            board.clone(),
            config.producer.codec,
        );
        Ok(Self {
            task: services
                .guard
                .start_source(launch.for_thread(), context, packing)?,
            news: launch.news.clone(),
            topics: TopicTracker::new(launch),
            listening: true,
            has_feedback: false,
            reads_ahead: false,
            outbox: VecDeque::new(),
            may_settle: false,
            commit_due: false,
            takes_records: true,
            pauses: Pauses::default(),
            producer,
            delivery,
            waiting: VecDeque::new(),
            records: RecordPath::default(),
            positions: Positions::new(),
            committing: Committing::Idle,
            commit_began: Instant::now(),
            board: board.clone(),
            fault: None,
        })
    }

    async fn run(mut self, launch: &Launch, stop: CancellationToken) -> Ending {
        let worker = &launch.services.config;
        let mut watch_at = Instant::now() + WATCH_INTERVAL;
        let mut timer = std::pin::pin!(sleep_until(watch_at));
        let mut stopped = std::pin::pin!(stop.cancelled());
        while self.listening && self.fault.is_none() {
            let commit_at = self.commit_at();
            let wake_at = commit_at.map_or(watch_at, |at| at.min(watch_at));
            if timer.deadline() != wake_at {
                timer.as_mut().reset(wake_at);
            }
            tokio::select! {
                biased;
                () = &mut stopped => break,
                () = &mut timer => {
                    let now = Instant::now();
                    let uncommitted = now >= self.commit_began + worker.flush_interval
                        && matches!(self.committing, Committing::Writing(_));
                    self.board.set_in_doubt(uncommitted || self.producer.is_in_doubt());
                    // A pause must not keep a transaction open.
                    self.commit_due |= commit_at.is_some_and(|at| at <= now)
                        || (self.delivery.is_atomic() && *launch.paused.borrow());
                    if now >= watch_at {
                        self.fault = self.task.overdue();
                        self.topics.forget();
                        watch_at = roughly_after(WATCH_INTERVAL);
                    }
                    self.react();
                    timer.as_mut().reset(watch_at);
                }
                () = self.step() => {}
            }
        }
        self.finish(worker).await
    }

    async fn finish(mut self, worker: &WorkerConfig) -> Ending {
        if let Some(fault) = &self.fault {
            self.news.send_replace(Some(Err(fault.clone())));
        }
        self.task.halt();
        if self.reads_ahead {
            self.wind_down(worker.grace / 2).await;
        }
        self.producer.finish();
        let drained = self
            .step_until(worker.grace, |this| {
                let is_quiet = this.task.events.is_empty() && this.waiting.is_empty();
                this.is_spoilt() || (this.producer.is_idle() && is_quiet)
            })
            .await;
        self.takes_records = false;
        self.waiting.clear();
        let committed = self.last_commit(worker.flush_timeout).await;
        // A commit that hangs would keep the delivery from closing.
        self.committing = Committing::Failed;
        let _ = timeout(
            worker.flush_timeout,
            self.delivery.close(&mut self.producer),
        )
        .await;
        if !drained || !committed {
            let cause = if drained {
                "the last positions could not be stored"
            } else {
                "the target left batches unanswered"
            };
            let outlook = match self.delivery.is_atomic() {
                true => "goes on from the last committed transaction",
                false => "may repeat records",
            };
            warn!("stopping although {cause}: nothing is lost, but the next start {outlook}");
        }
        let stopped = self.task.stop(worker.grace).await;
        Ending {
            fault: self.fault.or(stopped.err()),
            stored: drained && committed,
        }
    }

    /// Takes what the task has read ahead, unless its poll blocks or that could not be delivered.
    async fn wind_down(&mut self, limit: Duration) {
        self.outbox.push_back(Command::WindDown);
        self.react();
        let is_over = |this: &Self| !this.reads_ahead || !this.listening || this.fault.is_some();
        self.step_until(limit, is_over).await;
    }

    async fn last_commit(&mut self, limit: Duration) -> bool {
        let at_rest = |this: &Self| {
            matches!(this.committing, Committing::Idle | Committing::Failed)
                && this.outbox.is_empty()
        };
        if self.step_until(limit, at_rest).await {
            self.commit_due = true;
            self.react();
            self.step_until(limit, at_rest).await;
        }
        self.is_idle()
    }

    async fn step_until(&mut self, limit: Duration, done: impl Fn(&Self) -> bool) -> bool {
        let steps = async {
            while !done(self) {
                self.step().await;
            }
        };
        timeout(limit, steps).await.is_ok()
    }

    /// Waits for one event and handles it. Cancel safe.
    async fn step(&mut self) {
        let written = async {
            match &mut self.committing {
                Committing::Writing(write) => write.await,
                _ => std::future::pending().await,
            }
        };
        tokio::select! {
            biased;
            written = written => self.end_commit(written),
            // `post` below takes the slot.
            () = self.task.commands.reserve().map(drop), if !self.outbox.is_empty() => {}
            event = self.task.events.recv(), if self.listening => self.handle(event),
            () = self.producer.step() => {}
        }
        self.react();
    }

    fn take_notices(&mut self) {
        while let Some(notice) = self.producer.next_notice() {
            match notice {
                Notice::Pause(route, offset) => {
                    self.pauses.pause(&route);
                    self.outbox.push_back(Command::Pause(route, offset));
                }
                Notice::Resume(route) => {
                    self.pauses.resume(&route);
                    self.outbox.push_back(Command::Resume(route));
                }
                Notice::Skipped(route, offset, cause) => self
                    .board
                    .skipped(&self.records.origin(&route, offset), &cause),
                Notice::Refused(route, record, cause) => {
                    let record = record.map(|offset| {
                        format!(
                            "the target refuses the record at {}: ",
                            self.records.origin(&route, offset)
                        )
                    });
                    let (topic, partition) = (route.topic(), route.partition());
                    self.spoil(Fault::Runtime(format!(
                        "cannot write to {topic}-{partition}: {}{cause}",
                        record.unwrap_or_default()
                    )));
                }
                Notice::Broken(cause) => self.spoil(Fault::Runtime(cause)),
            }
        }
    }

    /// Does all that follows from an event.
    fn react(&mut self) {
        loop {
            // A refusal must be known before a commit takes the producer for drained.
            self.take_notices();
            self.advance();
            self.take_notices();
            let is_due = self.outbox.is_empty()
                && (std::mem::take(&mut self.may_settle) || self.producer.has_news());
            if is_due {
                // This may make room for lots that wait.
                self.collect_receipts();
            }
            let had_commands = !self.outbox.is_empty();
            self.post();
            let is_unblocked = had_commands && self.outbox.is_empty();
            if !is_due && !is_unblocked {
                return;
            }
        }
    }

    fn submit(&mut self, batches: Vec<Batch>, rewinds: bool) {
        match self.delivery.check(&batches) {
            Ok(()) => self.producer.submit(batches, rewinds),
            Err(fault) => self.spoil(fault),
        }
    }

    fn handle(&mut self, event: Option<TaskEvent>) {
        match event {
            Some(TaskEvent::Started {
                has_feedback,
                is_chained,
            }) => {
                (self.has_feedback, self.reads_ahead) = (has_feedback, is_chained);
                if is_chained {
                    self.records.keep_landed();
                }
                self.news.send_replace(Some(Ok(())));
            }
            Some(TaskEvent::Batches(mut batches)) => {
                batches.retain(|batch| self.pauses.admits(batch.route()));
                self.submit(batches, true);
            }
            Some(TaskEvent::Records(batches, manifest, permit)) if self.takes_records => {
                self.waiting
                    .push_back(Waiting::Lot(batches, manifest, permit));
            }
            // A second boundary in a row would end an empty transaction.
            Some(TaskEvent::Boundary(boundary))
                if self.takes_records
                    && !matches!(self.waiting.back(), Some(Waiting::Boundary(_))) =>
            {
                self.waiting.push_back(Waiting::Boundary(boundary));
            }
            Some(TaskEvent::Records(..) | TaskEvent::Boundary(_)) => {}
            Some(TaskEvent::Starts(starts)) => {
                for (route, start) in starts.iter().filter(|(_, start)| *start > 0) {
                    self.set_position(route, start - 1);
                }
                self.commit_due = true;
            }
            Some(TaskEvent::Resumed(route)) => self.pauses.confirm(&route),
            Some(TaskEvent::CommitRecords(records)) => self.write_commit(records),
            Some(TaskEvent::WoundDown) => self.reads_ahead = false,
            Some(TaskEvent::Failed(fault)) => self.fail(fault),
            None => {
                self.listening = false;
                self.commit_unanswered();
            }
        }
    }

    fn fail(&mut self, fault: Fault) {
        self.fault.get_or_insert(fault);
    }

    fn post(&mut self) {
        if !self.has_feedback || self.task.commands.is_closed() {
            self.outbox.clear();
        }
        while let Ok(slot) = self.task.commands.try_reserve()
            && let Some(command) = self.outbox.pop_front()
        {
            slot.send(command);
        }
    }

    fn collect_receipts(&mut self) {
        let (mut receipts, mut wrote) = (self.producer.take_receipts(), false);
        for receipt in receipts
            .iter()
            .filter(|receipt| receipt.last_copied().is_some())
        {
            self.topics.note(receipt.route().topic());
            wrote = true;
        }
        if wrote {
            self.board.wrote();
        }
        receipts.retain(|receipt| !self.records.absorb(receipt));
        for receipt in self.records.take_settled(&mut self.positions) {
            self.board.settled(receipt.route(), receipt.through());
            receipts.push(receipt);
        }
        for receipt in &receipts {
            if let Some(offset) = receipt.last_copied() {
                self.set_position(receipt.route(), offset);
            }
        }
        if !receipts.is_empty() {
            self.outbox.push_back(Command::Acknowledged(receipts));
        }
        let landed = self.records.take_landed();
        self.outbox.extend(landed.map(Command::Landed));
    }

    fn set_position(&mut self, route: &klamm_api::Route, last: i64) {
        let offset = SourceOffset::new(&[("offset", Field::Integer(last))]);
        self.positions.insert(route.source().clone(), offset);
    }
}
