//! The state that all of a proxy's connections share.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex, Weak};
use std::thread;
use std::time::{Duration, Instant};

use super::connection::Connection;
use super::fault::{Api, Direction, Rule};
use crate::wait::lock;

/// How far a limited lane may lag and catch up again, which makes up for oversleeping.
const BURST: Duration = Duration::from_millis(10);

/// One direction of the link.
#[derive(Default)]
pub(super) struct Lane {
    pub(super) delay: Duration,
    pub(super) bytes_per_second: Option<u64>,
    pub(super) bytes: u64,
    busy_until: Option<Instant>,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Tally {
    pub(super) requests: usize,
    pub(super) most_in_flight: usize,
}

#[derive(Default)]
pub(super) struct Link {
    lanes: [Mutex<Lane>; 2],
    pub(super) tallies: Mutex<HashMap<Api, Tally>>,
    /// The bytes of replies to fetches, by broker.
    pub(super) fetched: Mutex<HashMap<i32, usize>>,
    pub(super) silent: AtomicBool,
    rules: Mutex<Vec<Arc<Rule>>>,
    connections: Mutex<Vec<Weak<Connection>>>,
}

impl Link {
    pub(super) fn lane(&self, direction: Direction) -> std::sync::MutexGuard<'_, Lane> {
        lock(&self.lanes[direction as usize])
    }

    /// Waits for the lane to carry `bytes`, and returns when they reach its far end.
    pub(super) fn transmit(&self, direction: Direction, bytes: usize) -> Instant {
        let now = Instant::now();
        let mut lane = self.lane(direction);
        lane.bytes += bytes as u64;
        let mut sent = now;
        if let Some(rate) = lane.bytes_per_second {
            let start = lane.busy_until.map_or(now, |busy| busy.max(now - BURST));
            let end = start + Duration::from_secs_f64(bytes as f64 / rate as f64);
            lane.busy_until = Some(end);
            sent = end.max(now);
        }
        let due = sent + lane.delay;
        drop(lane);
        thread::sleep(sent - now);
        due
    }

    pub(super) fn is_silent(&self) -> bool {
        self.silent.load(SeqCst)
    }

    pub(super) fn count_request(&self, api: Api, in_flight: usize) {
        let mut tallies = lock(&self.tallies);
        let tally = tallies.entry(api).or_default();
        tally.requests += 1;
        tally.most_in_flight = tally.most_in_flight.max(in_flight);
    }

    pub(super) fn add_rule(&self, rule: Arc<Rule>) {
        let mut rules = lock(&self.rules);
        rules.retain(|rule| !rule.is_released());
        rules.push(rule);
    }

    pub(super) fn rules_for(&self, to: (i32, Api), size: usize, start: &[u8]) -> Vec<Arc<Rule>> {
        let rules = lock(&self.rules);
        let matching = rules.iter().filter(|rule| rule.matches(to, size, start));
        matching.cloned().collect()
    }

    pub(super) fn register(&self, connection: &Arc<Connection>) {
        let mut connections = lock(&self.connections);
        connections.retain(|other| other.strong_count() > 0);
        connections.push(Arc::downgrade(connection));
    }

    pub(super) fn connections(&self) -> Vec<Arc<Connection>> {
        let connections = lock(&self.connections);
        connections.iter().filter_map(Weak::upgrade).collect()
    }
}
