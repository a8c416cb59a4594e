//! A member of a consumer group, which can share that group with Java's consumers.
//!
//! It has two halves. A [`Consumer`] does the I/O. Its [`Feed`] may live on another thread and stall there for any
//! time: heartbeats go on, and once the consumer is dropped the feed has no effect.

mod assign;
mod member;
mod options;
mod reader;
mod view;
mod wire;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use klamm_api::Budget;
use tokio::sync::{mpsc, oneshot, watch};
use tokio::time::Instant;

use self::member::Member;
pub use self::options::{ConsumerOptions, Subscription};
pub use self::reader::{Chunk, Content};
use self::reader::{Cursors, Reader};
use self::view::Answerer;
pub use self::view::GroupView;
use crate::{Client, Error, Position, TopicPartition};

/// Offsets that wait to be committed.
type Due = watch::Sender<BTreeMap<TopicPartition, Position>>;
/// The earliest time at which the coordinator may give the member's partitions to another. `None` once it has.
type Lease = watch::Sender<Option<Instant>>;

/// A change to what a member reads.
#[derive(Debug)]
pub enum Change {
    /// With each partition's committed offset.
    Assigned(Vec<(TopicPartition, Option<Position>)>),
    /// Offsets that are offered before the change is confirmed are still committed.
    Revoked(Vec<TopicPartition>),
    /// Another member may have them already.
    Lost(Vec<TopicPartition>),
}

/// A step in committing the offsets that are due.
#[derive(Debug, Clone, Copy)]
pub enum CommitNews {
    /// An attempt begins.
    Began,
    /// It has failed, and another may follow.
    Failed,
    Stored,
    /// The member has lost the partitions first.
    GivenUp,
}

/// The group waits for a change until this is dropped.
pub type Confirmation = oneshot::Sender<()>;

pub struct Consumer {
    member: Member,
    reader: Reader,
    answerer: Answerer,
}

/// The reading half of a [`Consumer`]. Its channels close when that is dropped.
pub struct Feed {
    pub changes: mpsc::Receiver<(Change, Confirmation)>,
    pub chunks: mpsc::Receiver<Vec<Chunk>>,
    pub controls: Controls,
    pub group: GroupView,
}

/// Says what to read, and what to commit.
pub struct Controls {
    cursors: Cursors,
    due: Due,
    lease: Lease,
    readings: u64,
}

impl Consumer {
    /// `sharers` is how many consumers may draw on `budget`.
    pub fn new(
        client: Client,
        options: ConsumerOptions,
        subscription: Subscription,
        budget: Budget,
        sharers: usize,
    ) -> (Self, Feed) {
        let (options, cursors, due) = (Arc::new(options), Cursors::default(), Due::default());
        let ((tell, changes), (deliver, chunks)) = (mpsc::channel(1), mpsc::channel(1));
        let lease = Lease::default();
        let (ask, questions) = mpsc::channel(1);
        let consumer = Self {
            answerer: Answerer {
                client: client.clone(),
                options: options.clone(),
                questions,
            },
            member: Member::new(
                client.clone(),
                options.clone(),
                subscription,
                tell,
                due.clone(),
                lease.clone(),
            ),
            reader: Reader {
                client,
                options,
                cursors: cursors.clone(),
                deliver,
                budget,
                sharers,
            },
        };
        let group = GroupView {
            seat: consumer.member.watch_seat(),
            questions: ask,
        };
        let controls = Controls {
            cursors,
            due,
            lease,
            readings: 0,
        };
        (
            consumer,
            Feed {
                changes,
                chunks,
                controls,
                group,
            },
        )
    }

    pub fn on_commits(&mut self, listener: impl Fn(CommitNews) + Send + Sync + 'static) {
        self.member.on_commits(Box::new(listener));
    }

    /// Runs until an error that no retry cures.
    pub async fn run(&mut self) -> Error {
        tokio::select! {
            Err(error) = self.member.run() => error,
            Err(error) = self.reader.run() => error,
            never = self.answerer.run() => match never {},
        }
    }

    /// Commits what is due and leaves the group, each within `limit`. Says whether all was committed.
    pub async fn leave(self, limit: Duration) -> bool {
        self.member.leave(limit).await
    }
}

impl Controls {
    /// Reads a partition from a position, or from where `auto.offset.reset` says.
    ///
    /// Returns the number that its chunks will carry. Those of an earlier reading may still arrive.
    pub fn read(&mut self, partition: &TopicPartition, from: Option<Position>) -> u64 {
        self.readings += 1;
        let reading = Some(self.readings);
        self.cursors.send_modify(|all| {
            all.entry(partition.clone())
                .or_default()
                .restart(reading, from)
        });
        self.readings
    }

    /// Stops reading a partition for now.
    pub fn pause(&self, partition: &TopicPartition) {
        self.cursors.send_modify(|all| {
            all.get_mut(partition)
                .into_iter()
                .for_each(|own| own.restart(None, None))
        });
    }

    /// Stops reading a partition for good.
    pub fn forget(&self, partition: &TopicPartition) {
        self.cursors.send_modify(|all| _ = all.remove(partition));
    }

    /// Whether the partitions are still sure to be this member's.
    pub fn is_seated(&self) -> bool {
        self.lease
            .borrow()
            .is_some_and(|lease| lease > Instant::now())
    }

    /// Has these offsets committed soon, and at the latest before their partitions are given up.
    pub fn commit(&self, offsets: impl IntoIterator<Item = (TopicPartition, Position)>) {
        self.due.send_if_modified(|due| {
            due.extend(offsets);
            !due.is_empty()
        });
    }
}
