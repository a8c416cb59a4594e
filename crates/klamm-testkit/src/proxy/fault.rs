//! Faults that strike chosen requests or their replies.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::time::{Duration, Instant};

use crate::{PATIENCE, wait_for};

/// A Kafka API key.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Api(pub i16);

#[allow(missing_docs)]
impl Api {
    pub const PRODUCE: Self = Self(0);
    pub const FETCH: Self = Self(1);
    pub const LIST_OFFSETS: Self = Self(2);
    pub const METADATA: Self = Self(3);
    pub const OFFSET_COMMIT: Self = Self(8);
    pub const OFFSET_FETCH: Self = Self(9);
    pub const FIND_COORDINATOR: Self = Self(10);
    pub const JOIN_GROUP: Self = Self(11);
    pub const HEARTBEAT: Self = Self(12);
    pub const SYNC_GROUP: Self = Self(14);
    pub const LIST_GROUPS: Self = Self(16);
    pub const CREATE_TOPICS: Self = Self(19);
    pub const INIT_PRODUCER_ID: Self = Self(22);
    pub const END_TXN: Self = Self(26);
    pub const DESCRIBE_ACLS: Self = Self(29);
    pub const CREATE_ACLS: Self = Self(30);
    pub const DESCRIBE_CONFIGS: Self = Self(32);
    pub const ALTER_CONFIGS: Self = Self(33);
    pub const CREATE_PARTITIONS: Self = Self(37);
    pub const INCREMENTAL_ALTER_CONFIGS: Self = Self(44);
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Direction {
    Request,
    Reply,
}

/// What to do to which requests. By default it strikes every request of its API.
///
/// A held message also holds up all that follows it in its direction on its connection.
#[derive(Clone, Debug)]
pub struct Fault {
    api: Api,
    direction: Direction,
    hold: Duration,
    cut: bool,
    skip: usize,
    times: usize,
    least_size: usize,
    marker: Vec<u8>,
    broker: Option<i32>,
}

impl Fault {
    /// The broker serves the request, and the connection is cut in place of the reply.
    pub fn drop_reply(api: Api) -> Self {
        Self::new(api, Direction::Reply, true)
    }

    /// The connection is cut before the request reaches the broker.
    pub fn drop_request(api: Api) -> Self {
        Self::new(api, Direction::Request, true)
    }

    /// The broker serves the request, and the reply waits until it is released.
    pub fn hold_reply(api: Api) -> Self {
        Self::new(api, Direction::Reply, false).until_released()
    }

    /// The request waits until it is released.
    pub fn hold_request(api: Api) -> Self {
        Self::new(api, Direction::Request, false).until_released()
    }

    fn new(api: Api, direction: Direction, cut: bool) -> Self {
        Self {
            api,
            direction,
            hold: Duration::ZERO,
            cut,
            skip: 0,
            times: usize::MAX,
            least_size: 0,
            marker: Vec::new(),
            broker: None,
        }
    }

    /// Holds each message for `time`, or until released, before it is passed on or dropped.
    pub fn held_for(mut self, time: Duration) -> Self {
        self.hold = time;
        self
    }

    /// Holds each message until it is released, before it is passed on or dropped.
    pub fn until_released(self) -> Self {
        self.held_for(PATIENCE * 10)
    }

    /// Spares the first `count` requests that match.
    pub fn skip(mut self, count: usize) -> Self {
        self.skip = count;
        self
    }

    /// Strikes at most `count` times.
    pub fn times(mut self, count: usize) -> Self {
        self.times = count;
        self
    }

    /// Matches only requests to this broker.
    pub fn at(mut self, broker: i32) -> Self {
        self.broker = Some(broker);
        self
    }

    /// Matches only requests of at least `bytes`.
    pub fn at_least(mut self, bytes: usize) -> Self {
        self.least_size = bytes;
        self
    }

    /// Matches only requests with `marker` in their first 128 KiB. Recent requests name a topic by
    /// its id, so a part of an uncompressed record is a surer marker than a topic's name.
    pub fn containing(mut self, marker: impl Into<Vec<u8>>) -> Self {
        self.marker = marker.into();
        self
    }
}

/// A fault with the state that all connections share.
#[derive(Debug)]
pub(super) struct Rule {
    fault: Fault,
    matched: AtomicUsize,
    hits: AtomicUsize,
    released: AtomicBool,
}

impl Rule {
    pub(super) fn new(fault: Fault) -> Self {
        Self {
            fault,
            matched: AtomicUsize::new(0),
            hits: AtomicUsize::new(0),
            released: AtomicBool::new(false),
        }
    }

    pub(super) fn is_released(&self) -> bool {
        self.released.load(SeqCst)
    }

    pub(super) fn matches(&self, (broker, api): (i32, Api), size: usize, start: &[u8]) -> bool {
        let Fault { marker, .. } = &self.fault;
        api == self.fault.api
            && self.fault.broker.is_none_or(|own| own == broker)
            && size >= self.fault.least_size
            && !self.is_released()
            && (marker.is_empty() || start.windows(marker.len()).any(|bytes| bytes == marker))
    }

    /// Acts on a matching message that is about to be passed on, and says whether to cut instead.
    /// Counting here and not on arrival spends `times` only on messages that no cut has overtaken.
    pub(super) fn strike(&self, direction: Direction, abandoned: impl Fn() -> bool) -> bool {
        if direction != self.fault.direction || self.is_released() {
            return false;
        }
        let turn = self.matched.fetch_add(1, SeqCst);
        if turn < self.fault.skip || turn - self.fault.skip >= self.fault.times {
            return false;
        }
        self.hits.fetch_add(1, SeqCst);
        let until = Instant::now() + self.fault.hold;
        while Instant::now() < until && !self.is_released() && !abandoned() {
            std::thread::sleep(Duration::from_millis(2));
        }
        self.fault.cut
    }
}

/// A fault in force. Dropping it releases it.
#[must_use = "the fault ends when this is dropped"]
#[derive(Debug)]
pub struct Injected(pub(super) Arc<Rule>);

impl Injected {
    /// How many messages it has held or dropped. A reply counts once the broker has sent it.
    pub fn hits(&self) -> usize {
        self.0.hits.load(SeqCst)
    }

    /// Waits until it has struck at least `count` times.
    #[track_caller]
    pub fn wait_for_hits(&self, count: usize) {
        let what = format!("{count} hits of {:?}", self.0.fault);
        wait_for(&what, PATIENCE, || match self.hits() {
            hits if hits >= count => Ok(()),
            hits => Err(format!("there were {hits}")),
        });
    }

    /// Ends the fault. What it holds is passed on, or dropped if it is a fault that drops.
    pub fn release(&self) {
        self.0.released.store(true, SeqCst);
    }
}

impl Drop for Injected {
    fn drop(&mut self) {
        self.release();
    }
}
