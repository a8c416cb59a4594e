//! The source loop: carries one task's output to the producer, and acknowledgements back to the task and
//! on to the offset store.

mod delivery;
mod host;
mod packing;
mod pauses;
mod records;
mod topics;

use std::collections::{HashMap, VecDeque};
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use klamm_api::host::Reserve;
use klamm_api::{Field, SourceOffset, SourcePartition};
use klamm_kafka::Client;
use tokio::sync::watch;
use tokio::time::{Instant, sleep_until};
use tokio_util::sync::CancellationToken;
use tracing::warn;

use self::delivery::{AtLeastOnce, Commit, Delivery};
pub(crate) use self::packing::{Manifest, Packing};
use self::pauses::Pauses;
use self::records::RecordPath;
use self::topics::Topics;
use crate::guard::{Command, Fault, GuardedTask, TaskEvent};
use crate::launch::{Ending, Launch, TopicTracker, WATCH_INTERVAL};
use crate::producer::{Notice, Producer};
use crate::status::TaskBoard;

/// Runs the task until `stop` or a fault. Then waits for what is in flight, commits and stops the task.
pub(crate) async fn run(launch: Launch, stop: CancellationToken) -> Ending {
    match SourceLoop::new(&launch) {
        Ok(source) => source.run(&launch.services.config, stop).await,
        Err(fault) => fault.into(),
    }
}

/// One commit is under way at a time, and is never given up for a later one: a task's own records may
/// describe the step from one stored position to the next.
enum Committing {
    Idle(Box<dyn Delivery>),
    /// Waiting for the task's records, which belong with these positions.
    Asking(Box<dyn Delivery>, HashMap<SourcePartition, SourceOffset>),
    Writing(BoxFuture<'static, Result<Box<dyn Delivery>, Fault>>),
    Failed,
}

struct SourceLoop {
    task: GuardedTask,
    /// Whether the task's thread still answers.
    listening: bool,
    /// Whether the task takes commands. Commits wait for no other, so its blocked `poll` delays no position.
    has_feedback: bool,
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
    records: RecordPath,
    /// Acknowledged since the last commit began.
    positions: HashMap<SourcePartition, SourceOffset>,
    committing: Committing,
    board: TaskBoard,
    news: watch::Sender<Option<Result<(), Fault>>>,
    topics: TopicTracker,
    fault: Option<Fault>,
}

impl SourceLoop {
    fn new(launch: &Launch) -> Result<Self, Fault> {
        let Launch {
            services,
            id,
            config,
            budget,
            board,
            ..
        } = launch;
        let client =
            Client::new(config.producer_client(&services.config, "connector-producer", *id)?);
        let admin = Client::new(config.admin_client(&services.config, *id)?);
        let context = host::context(launch);
        let topics = Topics::new(client.clone(), admin, config.clone());
        let packing = Packing::new(topics, context.clone(), config.producer.codec);
        let rebuilders = services.resources.rebuilders.clone();
        Ok(Self {
            task: services
                .guard
                .start_source(launch.for_thread(), context, packing)?,
            news: launch.news.clone(),
            topics: TopicTracker::new(launch),
            listening: true,
            has_feedback: false,
            outbox: VecDeque::new(),
            may_settle: false,
            commit_due: false,
            takes_records: true,
            pauses: Pauses::default(),
            producer: Producer::new(
                client.clone(),
                config.producer,
                budget.size(),
                Reserve::of(budget),
                rebuilders,
                board.clone(),
            ),
            records: RecordPath::default(),
            positions: HashMap::new(),
            committing: Committing::Idle(Box::new(AtLeastOnce::new(
                &config.name,
                services.offsets.writer(),
                client,
            ))),
            board: board.clone(),
            fault: None,
        })
    }

    async fn run(mut self, worker: &crate::WorkerConfig, stop: CancellationToken) -> Ending {
        let (mut commit_at, mut watch_at) = (
            Instant::now() + worker.flush_interval,
            Instant::now() + WATCH_INTERVAL,
        );
        let mut timer = std::pin::pin!(sleep_until(commit_at.min(watch_at)));
        let mut stopped = std::pin::pin!(stop.cancelled());
        while self.listening && self.fault.is_none() {
            tokio::select! {
                biased;
                () = &mut stopped => break,
                () = &mut timer => {
                    let now = Instant::now();
                    let uncommitted = now >= commit_at && matches!(self.committing, Committing::Writing(_));
                    self.board.set_in_doubt(uncommitted || self.producer.is_in_doubt());
                    if now >= commit_at {
                        self.begin_commit();
                        commit_at = now + worker.flush_interval;
                    }
                    self.fault = self.task.overdue();
                    self.topics.forget();
                    watch_at = now + WATCH_INTERVAL;
                    timer.as_mut().reset(commit_at.min(watch_at));
                }
                () = self.step() => {}
            }
        }

        if let Some(fault) = &self.fault {
            self.news.send_replace(Some(Err(fault.clone())));
        }
        self.task.halt();
        self.producer.finish();
        let drained = self
            .step_until(worker.grace, |this| {
                this.producer.is_idle() && this.task.events.is_empty()
            })
            .await;
        self.takes_records = false;
        let committed = self.last_commit(worker.flush_timeout).await;
        if !drained || !committed {
            let cause = if drained {
                "the last positions could not be stored"
            } else {
                "the target left batches unanswered"
            };
            warn!(
                "stopping although {cause}: nothing is lost, but the next start may repeat records"
            );
        }
        let stopped = self.task.stop(worker.grace).await;
        Ending {
            fault: self.fault.or(stopped.err()),
            stored: drained && committed,
        }
    }

    async fn last_commit(&mut self, limit: Duration) -> bool {
        let at_rest = |this: &Self| {
            matches!(this.committing, Committing::Idle(_) | Committing::Failed)
                && this.outbox.is_empty()
        };
        if self.step_until(limit, at_rest).await {
            self.begin_commit();
            self.step_until(limit, at_rest).await;
        }
        matches!(self.committing, Committing::Idle(_))
    }

    async fn step_until(&mut self, limit: Duration, done: impl Fn(&Self) -> bool) -> bool {
        let steps = async {
            while !done(self) {
                self.step().await;
            }
        };
        tokio::time::timeout(limit, steps).await.is_ok()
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
                    self.fail(Fault::Runtime(format!(
                        "cannot write to {topic}-{partition}: {}{cause}",
                        record.unwrap_or_default()
                    )));
                }
                Notice::Exhausted => {
                    self.fail(Fault::Runtime("the producer has used up its epochs".into()))
                }
            }
        }
        if self.outbox.is_empty()
            && (std::mem::take(&mut self.may_settle) || self.producer.has_news())
        {
            self.collect_receipts();
        }
        if matches!(self.committing, Committing::Idle(_)) && std::mem::take(&mut self.commit_due) {
            self.begin_commit();
        }
        self.post();
    }

    fn handle(&mut self, event: Option<TaskEvent>) {
        match event {
            Some(TaskEvent::Started { has_feedback }) => {
                self.has_feedback = has_feedback;
                self.news.send_replace(Some(Ok(())));
            }
            Some(TaskEvent::Batches(mut batches)) => {
                batches.retain(|batch| self.pauses.admits(batch.route()));
                self.producer.submit(batches, true);
            }
            Some(TaskEvent::Records(batches, manifest, permit)) if self.takes_records => {
                self.records.push(manifest, permit);
                self.producer.submit(batches, false);
                // Records that transforms dropped, and gaps, settle with no word from the producer.
                self.may_settle = true;
            }
            Some(TaskEvent::Records(..)) => {}
            Some(TaskEvent::Starts(starts)) => {
                for (route, start) in starts.iter().filter(|(_, start)| *start > 0) {
                    self.set_position(route, start - 1);
                }
                self.commit_due = true;
            }
            Some(TaskEvent::Resumed(route)) => self.pauses.confirm(&route),
            Some(TaskEvent::CommitRecords(records)) => self.write_commit(records),
            Some(TaskEvent::Failed(fault)) => self.fail(fault),
            None => {
                self.listening = false;
                self.write_commit(Vec::new());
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
    }

    fn set_position(&mut self, route: &klamm_api::Route, last: i64) {
        let offset = SourceOffset::new(&[("offset", Field::Integer(last))]);
        self.positions.insert(route.source().clone(), offset);
    }

    /// The task hears every receipt before it is asked for its records, so both describe the same moment.
    fn begin_commit(&mut self) {
        self.committing = match std::mem::replace(&mut self.committing, Committing::Failed) {
            Committing::Idle(delivery) => {
                self.collect_receipts();
                self.outbox.push_back(Command::BeforeCommit);
                Committing::Asking(delivery, std::mem::take(&mut self.positions))
            }
            busy => busy,
        };
        self.post();
        if !(self.listening && self.has_feedback) {
            self.write_commit(Vec::new());
        }
    }

    fn write_commit(&mut self, records: Vec<klamm_api::SerializedRecord>) {
        self.committing = match std::mem::replace(&mut self.committing, Committing::Failed) {
            Committing::Asking(mut delivery, positions) => {
                Committing::Writing(Box::pin(async move {
                    delivery
                        .commit(Commit { records, positions })
                        .await
                        .map(|()| delivery)
                }))
            }
            other => other,
        };
    }

    fn end_commit(&mut self, written: Result<Box<dyn Delivery>, Fault>) {
        self.committing = match written {
            Ok(delivery) => {
                self.outbox.push_back(Command::Committed);
                Committing::Idle(delivery)
            }
            Err(fault) => {
                self.fail(fault);
                Committing::Failed
            }
        };
    }
}
