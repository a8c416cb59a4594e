//! The idempotent, pipelined producer for one task.
//!
//! A [`Lane`] holds one partition's data and decides what becomes of it. A [`Link`] holds the connections to one
//! broker. This file owns both, and does their waiting: for replies, look-ups, rebuilds and retry times.

mod decide;
mod lane;
mod link;
mod lookup;
mod parcel;
mod rebuild;
mod transaction;

use std::collections::{BTreeSet, HashMap, HashSet, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::future::BoxFuture;
use futures_util::stream::FuturesUnordered;
use klamm_api::host::Reserve;
use klamm_api::{Batch, Receipt, Route};
use klamm_kafka::{Client, Joined, NodeId, PipeEvent, TopicPartition, Verdict};
use klamm_records::Codec;
use tokio::sync::mpsc;
use tokio::time::{Instant, Sleep};

use self::decide::Conditions;
use self::lane::{Effects, Lane, Next};
use self::link::{Link, PipeId};
use self::lookup::{Found, Limits, Wanted};
pub(crate) use self::rebuild::Rebuilders;
use self::rebuild::Rebuilt;
pub(crate) use self::transaction::SharedTransactor;
use self::transaction::Transaction;
use crate::clock::roughly_after;
use crate::status::TaskBoard;

/// How often lanes that wait for a retry or for memory are looked at.
const BUSY_TICK: Duration = Duration::from_millis(20);
/// Each look visits every lane without a leader, so very many of them are looked at less often.
const TICK_FOR_EACH_LANE: Duration = Duration::from_micros(20);
/// How often silent brokers are looked for.
const QUIET_TICK: Duration = Duration::from_secs(1);

/// When small batches are merged.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Coalesce {
    /// Only where round trips limit a partition.
    Auto,
    Never,
    /// Whenever more than one is queued.
    Always,
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct ProducerOptions {
    /// `None` keeps each batch's own.
    pub codec: Option<Codec>,
    pub max_request_bytes: Option<usize>,
    pub max_merged_bytes: Option<usize>,
    /// Requests in flight on a connection.
    pub depth: usize,
    pub coalesce: Coalesce,
    pub skip_refused: bool,
}

/// What the source loop must act on.
#[derive(Debug)]
pub(crate) enum Notice {
    /// The route's data from this source offset on was dropped.
    Pause(Route, i64),
    Resume(Route),
    /// The record at this offset of the route was left out, for the given cause.
    Skipped(Route, i64, String),
    /// The target refuses data that cannot be read again, so its task cannot go on. It may blame one record.
    Refused(Route, Option<i64>, String),
    /// Only a new producer can go on, for the given cause.
    Broken(String),
}

/// A lane has the index of its route.
type LaneId = usize;
type Event = (PipeId, PipeEvent);

enum Done {
    Lookup(Box<Found>),
    Rebuild(LaneId, Rebuilt),
    Join(Vec<LaneId>, klamm_kafka::Result<Joined>),
}

pub(crate) struct Producer {
    client: Client,
    options: ProducerOptions,
    /// The memory that this producer's connector may use.
    memory: usize,
    rebuilders: Rebuilders,
    effects: Effects,
    lanes: Lanes,
    /// Those that have a lane. A second lane would use the same sequences, which a broker takes for repeats and drops.
    partitions: HashSet<TopicPartition>,
    links: HashMap<NodeId, Link>,
    producer_id: Option<i64>,
    transaction: Option<Transaction>,
    broker_count: usize,
    limits: HashMap<Arc<str>, Limits>,
    has_warned_of_limits: bool,
    /// Lanes that have work and no leader.
    unplaced: BTreeSet<LaneId>,
    looking_up: bool,
    /// Lanes that wait for their turn to rebuild, and how many are rebuilding.
    rebuild_queue: VecDeque<LaneId>,
    rebuilding: usize,
    jobs: FuturesUnordered<BoxFuture<'static, Done>>,
    pipe_events: (mpsc::Sender<Event>, mpsc::Receiver<Event>),
    tick: std::pin::Pin<Box<Sleep>>,
}

#[derive(Default)]
struct Lanes(Vec<Option<Lane>>);

impl Lanes {
    fn get(&mut self, id: LaneId) -> &mut Lane {
        self.0[id]
            .as_mut()
            .expect("a lane's id comes from that lane")
    }
}

impl Producer {
    pub fn new(
        client: Client,
        options: ProducerOptions,
        memory: usize,
        reserve: Reserve,
        rebuilders: Rebuilders,
        board: TaskBoard,
    ) -> Self {
        Self {
            client,
            options,
            memory,
            rebuilders,
            effects: Effects::new(options, reserve, board),
            lanes: Lanes::default(),
            partitions: HashSet::new(),
            links: HashMap::new(),
            producer_id: None,
            transaction: None,
            broker_count: 1,
            limits: HashMap::new(),
            has_warned_of_limits: false,
            unplaced: BTreeSet::new(),
            looking_up: false,
            rebuild_queue: VecDeque::new(),
            rebuilding: 0,
            jobs: FuturesUnordered::new(),
            pipe_events: mpsc::channel(64),
            tick: Box::pin(tokio::time::sleep(QUIET_TICK)),
        }
    }

    /// Queues batches. With `rewinds`, their source can serve them again, so they may be dropped in trouble.
    pub fn submit(&mut self, batches: Vec<Batch>, rewinds: bool) {
        for batch in batches {
            let id = batch.route().index();
            self.lanes
                .0
                .resize_with(self.lanes.0.len().max(id + 1), || None);
            if self.lanes.0[id].is_none() {
                let lane = Lane::new(batch.route(), rewinds, self.transaction.is_some());
                if !self.partitions.insert(lane.partition().clone()) {
                    let cause = format!("the task has more than one route to {}", lane.partition());
                    self.effects.notices.push_back(Notice::Broken(cause));
                    continue;
                }
                self.lanes.0[id] = Some(lane);
            }
            self.lanes.get(id).accept(&batch, &mut self.effects);
            self.schedule(id);
        }
        self.advance();
    }

    /// Drops all that is unsent and can be read again, now and from now on, so that a stop is quick.
    pub fn finish(&mut self) {
        self.effects.finishing = true;
        self.lanes.0.iter_mut().flatten().for_each(Lane::finish);
    }

    pub fn is_idle(&self) -> bool {
        self.lanes.0.iter().flatten().all(Lane::is_idle)
    }

    /// Whether a batch may be in the log with its acknowledgement overdue. Only this producer can settle that.
    pub fn is_in_doubt(&self) -> bool {
        let now = Instant::now();
        self.links.values().any(|link| link.is_late(now))
            || self.lanes.0.iter().flatten().any(Lane::is_in_doubt)
    }

    pub fn next_notice(&mut self) -> Option<Notice> {
        self.effects.notices.pop_front()
    }

    /// Whether a whole submitted batch has settled. Until one has, receipts are not worth waking the task for.
    pub fn has_news(&self) -> bool {
        self.effects.news
    }

    pub fn take_receipts(&mut self) -> Vec<Receipt> {
        self.effects.news = false;
        self.effects
            .receipts
            .drain()
            .map(|(_, receipt)| receipt)
            .collect()
    }

    /// Waits for one event and handles it. Cancel safe.
    pub async fn step(&mut self) {
        tokio::select! {
            biased;
            () = &mut self.tick => self.on_tick(),
            Some(done) = self.jobs.next() => match done {
                Done::Lookup(found) => self.on_lookup(&found),
                Done::Join(ids, joined) => self.on_join(ids, joined),
                Done::Rebuild(id, rebuilt) => {
                    self.rebuilding -= 1;
                    self.lanes.get(id).rebuilt(rebuilt);
                    self.schedule(id);
                }
            },
            Some((pipe, event)) = self.pipe_events.1.recv() => self.on_pipe(pipe, event),
        }
        // Replies that have come meanwhile free more slots, which makes for fuller requests.
        while let Ok((pipe, event)) = self.pipe_events.1.try_recv() {
            self.on_pipe(pipe, event);
        }
        self.advance();
    }

    /// Puts the lane where it will next be served.
    fn schedule(&mut self, id: LaneId) {
        let lane = self.lanes.get(id);
        if let Some(seat) = lane.vacate() {
            self.links
                .entry(seat.node)
                .and_modify(|link| link.leave(id, seat));
        }
        match lane
            .seat()
            .and_then(|seat| Some((seat, self.links.get_mut(&seat.node)?)))
        {
            Some((seat, link)) => link.enqueue(
                id,
                seat,
                lane.pending_batch_bytes(),
                lane.wants_turn(self.options.depth, self.effects.gate),
            ),
            None if lane.needs_leader() => _ = self.unplaced.insert(id),
            None => {}
        }
    }

    fn advance(&mut self) {
        let now = Instant::now();
        self.look_up(now);
        self.dispatch(now);
        self.start_join();
        self.start_rebuilds();
        let waiting =
            !self.unplaced.is_empty() || (self.rebuilding == 0 && !self.rebuild_queue.is_empty());
        let next = now + busy_tick(self.unplaced.len());
        if waiting && self.tick.deadline() > next {
            self.tick.as_mut().reset(next);
        }
    }

    fn dispatch(&mut self, now: Instant) {
        let (mut served, mut joiners) = (Vec::new(), Vec::new());
        let nodes: Vec<NodeId> = self.links.keys().copied().collect();
        for node in nodes {
            while let Some(link) = self.links.get_mut(&node)
                && let Some(mut request) = link.next_request(&self.client, &self.pipe_events.0)
            {
                let conditions = link.conditions(now);
                while let Some(id) = link.next_lane(&request) {
                    let lane = self.lanes.get(id);
                    let limits = self.limits.get(lane.topic()).copied().unwrap_or_default();
                    match lane.next(
                        Conditions {
                            limits,
                            ..conditions
                        },
                        request.room(),
                        &mut self.effects,
                    ) {
                        Next::Send(outgoing) => request.add(id, outgoing),
                        Next::NoRoom => {
                            link.put_back(id, &request);
                            break;
                        }
                        Next::Rebuild if lane.is_cutting() => self.rebuild_queue.push_front(id),
                        Next::Rebuild => self.rebuild_queue.push_back(id),
                        Next::Join => joiners.push(id),
                        Next::Nothing => {}
                    }
                    served.push(id);
                }
                link.send(request, now);
                served.drain(..).for_each(|id| self.schedule(id));
            }
        }
        joiners.into_iter().for_each(|id| self.ask_to_join(id));
    }

    fn start_rebuilds(&mut self) {
        while self.rebuilding < self.rebuilders.concurrency()
            && let Some(&id) = self.rebuild_queue.front()
        {
            let lane = self.lanes.get(id);
            if let Some(estimate) = lane.rebuild_estimate() {
                // A refused batch holds memory that only its own cutting frees, so it must not wait for more.
                let permit = match lane.is_cutting() {
                    true => Some(self.effects.reserve.charge(estimate)),
                    false => self.effects.reserve.try_acquire(estimate),
                };
                let Some(permit) = permit else { return };
                if let Some(job) = lane.begin_rebuild() {
                    let rebuilt = self
                        .rebuilders
                        .run(job, permit, self.effects.reserve.clone());
                    self.jobs
                        .push(Box::pin(async move { Done::Rebuild(id, rebuilt.await) }));
                    self.rebuilding += 1;
                }
            }
            self.rebuild_queue.pop_front();
        }
    }

    fn look_up(&mut self, now: Instant) {
        if self.looking_up || self.unplaced.is_empty() {
            return;
        }
        let lanes = &mut self.lanes;
        self.unplaced.retain(|id| lanes.get(*id).needs_leader());
        let mut wanted = Wanted::new(self.producer_id);
        for &id in &self.unplaced {
            let lane = lanes.get(id);
            if lane.is_due(now) {
                wanted.add_lane(id, lane.partition().clone(), lane.is_new());
            }
        }
        self.start_lookup(wanted);
    }

    fn start_lookup(&mut self, wanted: Wanted) {
        if !wanted.is_empty() {
            let client = self.client.clone();
            self.jobs.push(Box::pin(async move {
                Done::Lookup(Box::new(lookup::run(client, wanted).await))
            }));
            self.looking_up = true;
        }
    }

    fn on_lookup(&mut self, found: &Found) {
        self.looking_up = false;
        self.producer_id = self.producer_id.or(found.producer_id);
        self.broker_count = found.broker_count.unwrap_or(self.broker_count);
        self.limits.extend(
            found
                .limits
                .iter()
                .map(|(topic, limits)| (topic.clone(), *limits)),
        );
        if let Some(denial) = &found.denial
            && !std::mem::replace(&mut self.has_warned_of_limits, true)
        {
            tracing::warn!(
                "assuming Kafka's default size limit and timestamp type for the topics whose configs cannot be read: {denial}"
            );
        }
        for (id, placement) in &found.lanes {
            let lane = self.lanes.get(*id);
            match placement {
                Ok(placement) => {
                    // A dead broker keeps what is in flight to it, so each may have only its part of the memory.
                    let most_in_flight = self.memory / (self.broker_count + 1);
                    let link = self.links.entry(placement.leader);
                    let link = link.or_insert_with(|| {
                        Link::new(placement.leader, self.options, most_in_flight)
                    });
                    lane.place(link.seat(*id), placement);
                    self.unplaced.remove(id);
                }
                Err(cause) => lane.stumble(cause.clone(), &mut self.effects),
            }
            self.schedule(*id);
        }
    }

    fn on_pipe(&mut self, pipe: PipeId, event: PipeEvent) {
        let Some(link) = self
            .links
            .get_mut(&pipe.node)
            .filter(|link| link.owns(pipe))
        else {
            return;
        };
        match event {
            PipeEvent::Opened(round_trip) => {
                for (id, seat) in link.opened(pipe, round_trip) {
                    self.lanes.get(id).reseat(seat);
                    self.schedule(id);
                }
            }
            PipeEvent::Answered(verdicts, throttle) => {
                for (id, verdict) in link.answered(pipe, throttle).into_iter().zip(verdicts) {
                    self.on_verdict(id, verdict);
                }
            }
            PipeEvent::Closed(error) => {
                let (unanswered, waiting) = link.closed(pipe);
                for id in unanswered {
                    self.on_verdict(id, Verdict::Unknown(error.to_string()));
                }
                for id in waiting {
                    let lane = self.lanes.get(id);
                    if lane.seat().is_some() {
                        lane.stumble(error.to_string(), &mut self.effects);
                        self.schedule(id);
                    }
                }
            }
        }
    }

    fn on_verdict(&mut self, id: LaneId, mut verdict: Verdict) {
        let lane = self.lanes.get(id);
        if let Verdict::Refused(refusal) = &mut verdict {
            refusal.explain(&self.client, lane.topic());
        }
        if let Some(refused_bytes) = lane.handle(verdict, &mut self.effects) {
            self.limits
                .entry(lane.topic().clone())
                .or_default()
                .learn(refused_bytes);
        }
        self.schedule(id);
    }

    fn on_tick(&mut self) {
        let now = Instant::now();
        self.tick.as_mut().reset(roughly_after(QUIET_TICK));
        let silent: Vec<_> = self
            .links
            .values()
            .flat_map(|link| link.silent_lanes(self.client.cluster(), now))
            .collect();
        for (id, cause) in silent {
            self.lanes.get(id).hold(cause, &mut self.effects);
            self.schedule(id);
        }
        for &id in &self.unplaced {
            self.lanes
                .get(id)
                .check_patience(self.client.cluster(), now, &mut self.effects);
        }
        if !self.looking_up {
            let mut wanted = Wanted::new(self.producer_id);
            self.limits
                .iter_mut()
                .filter_map(|(topic, limits)| limits.renew(now).then_some(topic))
                .for_each(|topic| wanted.add_topic(topic));
            self.start_lookup(wanted);
        }
    }
}

/// The time until the next look, while so many lanes are without a leader.
fn busy_tick(unplaced: usize) -> Duration {
    BUSY_TICK.max(TICK_FOR_EACH_LANE * unplaced as u32)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ten_times_the_lanes_without_a_leader_take_no_more_visits_a_second() {
        let visits = |lanes: usize| lanes as u128 * 1_000_000 / busy_tick(lanes).as_micros();
        assert!(visits(20_000) <= visits(2_000));
        assert_eq!([0, 100].map(busy_tick), [BUSY_TICK; 2]);
    }
}
