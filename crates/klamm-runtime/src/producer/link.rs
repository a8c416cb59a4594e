//! The connections to one broker: which lane uses which, and how much is in flight on them.

use std::collections::{HashMap, VecDeque};
use std::time::Duration;

use klamm_kafka::{Client, NodeId, Outgoing, Pipe, PipeEvent};
use tokio::sync::mpsc;
use tokio::time::Instant;

use super::decide::Conditions;
use super::lookup::Limits;
use super::{LaneId, ProducerOptions};

/// A broker serves one request of a connection at a time, and its default socket buffer limits a connection
/// to 100 KiB for each round trip. So a distant broker gets one connection for each step of round trip.
const ROUND_TRIP_STEP: Duration = Duration::from_millis(3);
const PIPES: std::ops::RangeInclusive<usize> = 1..=16;
/// Requests under this size cost a broker more in handling than in data.
const SMALL_REQUEST_BYTES: usize = 32 << 10;
/// A link is not held back by round trips if passed batches could reach this many bytes a second.
const AMPLE_RATE: f64 = 100e6;
const MAX_REQUEST_BYTES: usize = 4 << 20;
const FIRST_WINDOW_BYTES: usize = 1 << 20;
const LEAST_WINDOW_BYTES: usize = 128 << 10;
/// How long requests may queue. Whatever is in flight at a crash is repeated, so it is kept to what the link needs.
const QUEUE_TIME: Duration = Duration::from_millis(250);
/// After this long without an answer, a broker's partitions are held so that they do not tie up memory.
const SILENCE: Duration = Duration::from_secs(5);
/// After this long without an answer, a request counts as in doubt.
const LATE: Duration = Duration::from_secs(1);

/// A lane's place. It keeps it while it has batches in flight, because only one connection keeps them in order.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct Seat {
    pub node: NodeId,
    pipe: usize,
}

/// Tells a connection from an earlier one in the same place, whose events may still be queued.
#[derive(Debug, Clone, Copy)]
pub(super) struct PipeId {
    pub node: NodeId,
    index: usize,
    serial: u64,
}

struct Sent {
    lanes: Vec<LaneId>,
    bytes: usize,
    at: Instant,
}

#[derive(Default)]
struct Slot {
    pipe: Option<Pipe>,
    serial: u64,
    /// Since when it has been connecting.
    opening: Option<Instant>,
    sent: VecDeque<Sent>,
    /// When it last answered, or when the pause ends that its quota imposed with that answer.
    heard: Option<Instant>,
    /// Lanes that have something to do.
    turns: VecDeque<LaneId>,
}

impl Slot {
    /// Since when an answer has been owed.
    fn owes_since(&self) -> Option<Instant> {
        let sent = self.sent.front()?.at;
        Some(self.heard.map_or(sent, |heard| heard.max(sent)))
    }
}

struct Member {
    pipe: usize,
    has_turn: bool,
    /// The size of the lane's next source batch.
    pending_bytes: usize,
}

/// A request that is being filled.
pub(super) struct Request {
    pipe: usize,
    limit: usize,
    lanes: Vec<LaneId>,
    batches: Vec<Outgoing>,
    bytes: usize,
}

impl Request {
    /// The first batch goes whatever its size.
    pub fn room(&self) -> usize {
        if self.batches.is_empty() {
            usize::MAX
        } else {
            self.limit.saturating_sub(self.bytes)
        }
    }

    pub fn add(&mut self, lane: LaneId, outgoing: Outgoing) {
        self.bytes += outgoing.batch.len();
        self.lanes.push(lane);
        self.batches.push(outgoing);
    }
}

pub(super) struct Link {
    node: NodeId,
    options: ProducerOptions,
    slots: Vec<Slot>,
    members: HashMap<LaneId, Member>,
    seated: usize,
    /// The slot that was served last.
    cursor: usize,
    round_trip: Option<Duration>,
    /// What one request on each connection would hold if every batch passed.
    pending_bytes: usize,
    in_flight: usize,
    /// The limit on `in_flight`. It grows while answers are prompt and shrinks when they queue.
    window: usize,
    max_window: usize,
}

impl Link {
    pub fn new(node: NodeId, options: ProducerOptions, max_window: usize) -> Self {
        let max_window = max_window.max(LEAST_WINDOW_BYTES);
        Self {
            node,
            options,
            slots: vec![Slot::default()],
            members: HashMap::new(),
            seated: 0,
            cursor: 0,
            round_trip: None,
            pending_bytes: 0,
            in_flight: 0,
            window: FIRST_WINDOW_BYTES.min(max_window),
            max_window,
        }
    }

    pub fn seat(&mut self, lane: LaneId) -> Seat {
        self.seated += 1;
        let pipe = self.seated % self.slots.len();
        self.members.insert(
            lane,
            Member {
                pipe,
                has_turn: false,
                pending_bytes: 0,
            },
        );
        Seat {
            node: self.node,
            pipe,
        }
    }

    pub fn leave(&mut self, lane: LaneId, seat: Seat) {
        if let Some(member) = self.members.remove(&lane) {
            self.pending_bytes -= member.pending_bytes;
            let turns = &mut self.slots[seat.pipe].turns;
            // When a connection closes, its lanes leave in the order of their turns, so each is found at once.
            if member.has_turn
                && let Some(index) = turns.iter().position(|other| *other == lane)
            {
                turns.remove(index);
            }
        }
    }

    /// Notes the size of the lane's next source batch, and gives the lane a turn if it wants one.
    pub fn enqueue(&mut self, lane: LaneId, seat: Seat, pending_bytes: usize, wants_turn: bool) {
        let Some(member) = self.members.get_mut(&lane) else {
            return;
        };
        self.pending_bytes = self.pending_bytes - member.pending_bytes + pending_bytes;
        member.pending_bytes = pending_bytes;
        if wants_turn && !std::mem::replace(&mut member.has_turn, true) {
            self.slots[seat.pipe].turns.push_back(lane);
        }
    }

    pub fn conditions(&self, now: Instant) -> Conditions {
        let round_trip = self.round_trip.unwrap_or_default().as_secs_f64();
        let needed = (AMPLE_RATE * round_trip / self.options.depth as f64) as usize;
        Conditions {
            options: self.options,
            limits: Limits::default(),
            round_trip_bound: self.pending_bytes < needed.max(SMALL_REQUEST_BYTES),
            link_batch_bytes: self.window / 2,
            now,
        }
    }

    /// A request for the next connection that has room and lanes waiting. Connects where that is needed.
    pub fn next_request(
        &mut self,
        client: &Client,
        events: &mpsc::Sender<(PipeId, PipeEvent)>,
    ) -> Option<Request> {
        if self.in_flight >= self.window {
            return None;
        }
        for _ in 0..self.slots.len() {
            self.cursor = (self.cursor + 1) % self.slots.len();
            let slot = &mut self.slots[self.cursor];
            if slot.turns.is_empty() {
                continue;
            }
            if slot.pipe.is_none() {
                slot.serial += 1;
                let id = PipeId {
                    node: self.node,
                    index: self.cursor,
                    serial: slot.serial,
                };
                slot.pipe = Some(Pipe::open(client, self.node, id, events.clone()));
                slot.opening = Some(Instant::now());
            }
            if slot.opening.is_none() && slot.sent.len() < self.options.depth {
                let limit = (self.window / 2)
                    .min(self.options.max_request_bytes.unwrap_or(MAX_REQUEST_BYTES));
                return Some(Request {
                    pipe: self.cursor,
                    limit,
                    lanes: Vec::new(),
                    batches: Vec::new(),
                    bytes: 0,
                });
            }
        }
        None
    }

    pub fn next_lane(&mut self, request: &Request) -> Option<LaneId> {
        let lane = self.slots[request.pipe].turns.pop_front()?;
        self.members
            .entry(lane)
            .and_modify(|member| member.has_turn = false);
        Some(lane)
    }

    /// Makes the lane the first of the next request.
    pub fn put_back(&mut self, lane: LaneId, request: &Request) {
        self.members
            .entry(lane)
            .and_modify(|member| member.has_turn = true);
        self.slots[request.pipe].turns.push_front(lane);
    }

    pub fn send(&mut self, request: Request, now: Instant) {
        let slot = &mut self.slots[request.pipe];
        if let Some(pipe) = slot.pipe.as_ref().filter(|_| !request.batches.is_empty()) {
            pipe.send(request.batches);
            slot.sent.push_back(Sent {
                lanes: request.lanes,
                bytes: request.bytes,
                at: now,
            });
            self.in_flight += request.bytes;
        }
    }

    pub fn owns(&self, pipe: PipeId) -> bool {
        self.slots
            .get(pipe.index)
            .is_some_and(|slot| slot.pipe.is_some() && slot.serial == pipe.serial)
    }

    /// The first connection tells how many the link needs. Nothing is in flight yet, so the lanes get new seats.
    pub fn opened(&mut self, pipe: PipeId, round_trip: Duration) -> Vec<(LaneId, Seat)> {
        self.slots[pipe.index].opening = None;
        if let Some(known) = &mut self.round_trip {
            *known = round_trip.min(*known);
            return Vec::new();
        }
        self.round_trip = Some(round_trip);
        let pipes = (round_trip.div_duration_f64(ROUND_TRIP_STEP) as usize)
            .clamp(*PIPES.start(), *PIPES.end());
        self.slots.resize_with(pipes, Slot::default);
        self.slots[pipe.index].turns.clear();
        self.pending_bytes = 0;
        let mut lanes: Vec<_> = self.members.drain().map(|(lane, _)| lane).collect();
        lanes.sort_unstable();
        lanes
            .into_iter()
            .map(|lane| (lane, self.seat(lane)))
            .collect()
    }

    /// The lanes of the oldest request, in the order of its batches.
    pub fn answered(&mut self, pipe: PipeId, throttle: Duration) -> Vec<LaneId> {
        let slot = &mut self.slots[pipe.index];
        slot.heard = Some(Instant::now() + throttle);
        let sent = slot
            .sent
            .pop_front()
            .expect("a pipe answers only what was sent");
        let took = sent.at.elapsed();
        let round_trip = *self
            .round_trip
            .insert(self.round_trip.map_or(took, |known| known.min(took)));
        if took > round_trip * 2 + QUEUE_TIME {
            self.window = self
                .window
                .saturating_sub(sent.bytes / 2)
                .max(LEAST_WINDOW_BYTES);
        } else if self.in_flight * 2 >= self.window {
            self.window = (self.window + sent.bytes).min(self.max_window);
        }
        self.in_flight -= sent.bytes;
        sent.lanes
    }

    /// One lane for each unanswered batch, oldest first, and the lanes that waited for the connection.
    pub fn closed(&mut self, pipe: PipeId) -> (Vec<LaneId>, Vec<LaneId>) {
        let slot = &mut self.slots[pipe.index];
        (slot.pipe, slot.opening) = (None, None);
        self.in_flight -= slot.sent.iter().map(|sent| sent.bytes).sum::<usize>();
        (
            slot.sent.drain(..).flat_map(|sent| sent.lanes).collect(),
            slot.turns.iter().copied().collect(),
        )
    }

    pub fn is_late(&self, now: Instant) -> bool {
        self.slots
            .iter()
            .filter_map(Slot::owes_since)
            .any(|since| now - since > LATE)
    }

    /// The lanes that wait on a connection that has been silent for long, each with the cause.
    pub fn silent_lanes(&self, cluster: &str, now: Instant) -> Vec<(LaneId, String)> {
        let silent = |slot: &Slot| {
            slot.opening
                .or(slot.owes_since())
                .is_some_and(|since| now - since > SILENCE)
        };
        if !self.slots.iter().any(silent) {
            return Vec::new();
        }
        let cause = format!(
            "broker {} of cluster {cluster} has not answered for {} s",
            self.node,
            SILENCE.as_secs()
        );
        let stuck =
            |member: &Member| silent(&self.slots[member.pipe]) || self.in_flight >= self.window;
        self.members
            .iter()
            .filter(|(_, member)| stuck(member))
            .map(|(lane, _)| (*lane, cause.clone()))
            .collect()
    }
}
