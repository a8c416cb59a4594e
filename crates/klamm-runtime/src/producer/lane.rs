//! One target partition: its queue, its window, and what it does about each verdict. No I/O.

mod effects;
mod queue;
mod ticket;

use std::sync::Arc;
use std::time::Duration;

use klamm_api::{Batch, Route};
use klamm_kafka::{Backoff, Outgoing, Refusal, Step, Surprise, TopicPartition, Verdict, Window};
use tokio::time::Instant;

pub(super) use self::effects::Effects;
use self::queue::{Head, Queue};
pub(super) use self::ticket::Gate;
use self::ticket::Ticket;
use super::Notice;
use super::decide::Conditions;
use super::link::Seat;
use super::lookup::Placement;
use super::parcel::{Cut, Parcel, Piece};
use super::rebuild::{Job, Rebuilt};
use crate::status::IncidentKind;

/// Trouble that lasts this long holds the partition. A leader election is usually over sooner.
const PATIENCE: Duration = Duration::from_secs(2);
/// How long a look-up may take before that counts as trouble.
const LOOKUP_PATIENCE: Duration = Duration::from_secs(5);
/// The shortest wait after a refusal, since each new attempt fetches the data again.
const REFUSAL_PAUSE: Duration = Duration::from_secs(2);

/// What a lane does with its turn.
pub(super) enum Next {
    Send(Outgoing),
    /// Its batch does not fit this request.
    NoRoom,
    /// It needs [`Lane::begin_rebuild`].
    Rebuild,
    /// Its partition must join the transaction first.
    Join,
    Nothing,
}

enum Place {
    /// No leader is known. One is looked up from the given time on.
    Looking(Instant),
    Seated(Seat),
    /// The seat is to be given up, and then it is as `Looking`.
    Leaving(Seat, Instant),
}

pub(super) struct Lane {
    route: Route,
    partition: TopicPartition,
    /// Whether the source can serve dropped data again.
    rewinds: bool,
    queue: Queue,
    /// Exists once the producer has an id.
    window: Option<Window<Parcel>>,
    ticket: Ticket,
    place: Place,
    backoff: Backoff,
    /// When the current trouble began, and its latest cause.
    trouble: Option<(Instant, String)>,
    /// Whether the status shows the partition as held.
    held: bool,
    /// Whether the task has been told to yield nothing.
    paused: bool,
}

impl Lane {
    pub fn new(route: &Route, rewinds: bool, is_transactional: bool) -> Self {
        Self {
            route: route.clone(),
            partition: TopicPartition {
                topic: route.topic().clone(),
                partition: route.partition(),
            },
            rewinds,
            queue: Queue::default(),
            window: None,
            ticket: match is_transactional {
                true => Ticket::Missing,
                false => Ticket::Needless,
            },
            place: Place::Looking(Instant::now()),
            backoff: Backoff::default(),
            trouble: None,
            held: false,
            paused: false,
        }
    }

    pub fn partition(&self) -> &TopicPartition {
        &self.partition
    }

    pub fn topic(&self) -> &Arc<str> {
        &self.partition.topic
    }

    pub fn is_new(&self) -> bool {
        self.window.is_none()
    }

    pub fn is_idle(&self) -> bool {
        self.queue.is_empty() && self.window.as_ref().is_none_or(Window::is_empty)
    }

    pub fn seat(&self) -> Option<Seat> {
        match self.place {
            Place::Seated(seat) => Some(seat),
            Place::Looking(_) | Place::Leaving(..) => None,
        }
    }

    /// The seat that the lane has just given up.
    pub fn vacate(&mut self) -> Option<Seat> {
        let Place::Leaving(seat, retry_at) = self.place else {
            return None;
        };
        self.place = Place::Looking(retry_at);
        Some(seat)
    }

    pub fn needs_leader(&self) -> bool {
        self.seat().is_none() && (self.paused || !self.is_idle())
    }

    pub fn is_due(&self, now: Instant) -> bool {
        matches!(self.place, Place::Looking(retry_at) if retry_at <= now)
    }

    pub fn place(&mut self, seat: Seat, placement: &Placement) {
        let window = self
            .window
            .get_or_insert_with(|| Window::new(placement.producer_id));
        window.distrust();
        if let Some(end) = placement.log_end {
            window.expect(end);
        }
        self.reseat(seat);
    }

    pub fn reseat(&mut self, seat: Seat) {
        self.place = Place::Seated(seat);
    }

    pub fn pending_batch_bytes(&self) -> usize {
        self.queue.pending_batch_bytes()
    }

    pub fn wants_turn(&self, depth: usize, gate: Gate) -> bool {
        let is_free = self.may_pass(gate) && self.ticket != Ticket::Requested;
        self.window.as_ref().is_some_and(|window| {
            let probes = self.paused && window.is_empty();
            window.free_slots(depth) > 0
                && (probes
                    || window.must_resend()
                    || (is_free && self.queue.can_advance(window.is_empty())))
        })
    }

    pub fn accept(&mut self, batch: &Batch, effects: &mut Effects) {
        if !(self.rewinds && effects.finishing) {
            if let (Place::Looking(retry_at), true) = (&mut self.place, self.queue.is_empty()) {
                *retry_at = Instant::now().max(*retry_at);
            }
            self.queue.push(batch);
        }
    }

    pub fn finish(&mut self) {
        if self.rewinds {
            self.queue.drop_all();
        }
    }

    /// Takes a turn, in a request that has `room` bytes left.
    pub fn next(&mut self, conditions: Conditions, room: usize, effects: &mut Effects) -> Next {
        let depth = conditions.options.depth;
        let is_free = self.may_pass(effects.gate) && self.ticket != Ticket::Requested;
        loop {
            let Some(window) = self
                .window
                .as_mut()
                .filter(|window| window.free_slots(depth) > 0)
            else {
                return Next::Nothing;
            };
            if window.must_resend() {
                let in_flight = window.in_flight();
                if window
                    .batches_mut()
                    .nth(in_flight)
                    .is_some_and(|parcel| parcel.batch.len() > room)
                {
                    return Next::NoRoom;
                }
                let Some((parcel, stamp)) = window.resend() else {
                    return Next::Nothing;
                };
                return Next::Send(Outgoing {
                    partition: self.partition.clone(),
                    batch: parcel.batch.clone(),
                    stamp,
                });
            }
            if self.paused && window.is_empty() {
                // With nothing to try the connection with, the data is fetched again.
                self.resume(effects);
                return Next::Nothing;
            }
            if !is_free || !self.queue.can_advance(window.is_empty()) {
                return Next::Nothing;
            }
            match self.queue.head(&conditions, depth - window.in_flight()) {
                Head::Parcel(parcel) if self.ticket == Ticket::Missing => {
                    self.queue.put_back([Piece::Ready(parcel)]);
                    self.ticket = Ticket::Requested;
                    return Next::Join;
                }
                Head::Parcel(parcel) => match conditions.options.max_request_bytes {
                    Some(limit) if parcel.batch.len() > limit && parcel.count() == 1 => {
                        if !window.is_empty() {
                            self.queue.wait_for_window(parcel);
                            return Next::Nothing;
                        }
                        let cause = format!(
                            "it is {} bytes, and the producer's max.request.size is {limit}",
                            parcel.batch.len()
                        );
                        self.reject(parcel, cause, effects);
                        return Next::Nothing;
                    }
                    _ => {
                        let count = parcel.count() as i32;
                        window.push(parcel, count);
                    }
                },
                Head::Gap(end) => match window.batches_mut().last() {
                    Some(last) => last.offsets.end = end,
                    None => self.settle(end, effects),
                },
                Head::Skip { end, record, cause } => {
                    effects
                        .notices
                        .push_back(Notice::Skipped(self.route.clone(), record, cause));
                    self.settle(end, effects);
                }
                Head::Rebuild => return Next::Rebuild,
                Head::Unreadable(cause) => {
                    self.refuse(None, cause, effects);
                    return Next::Nothing;
                }
            }
        }
    }

    pub fn is_in_doubt(&self) -> bool {
        self.trouble.is_some()
            && self
                .window
                .as_ref()
                .is_some_and(|window| !window.is_empty())
    }

    /// Whether the next rebuild takes a refused batch apart.
    pub fn is_cutting(&self) -> bool {
        self.queue.starts_with_refusal()
    }

    pub fn rebuild_estimate(&self) -> Option<usize> {
        self.queue.rebuild_estimate()
    }

    pub fn begin_rebuild(&mut self) -> Option<Job> {
        self.queue.begin_rebuild()
    }

    pub fn rebuilt(&mut self, rebuilt: Rebuilt) {
        self.queue.end_rebuild(rebuilt);
    }

    /// Takes the verdict on the oldest batch in flight. Returns the size of a batch that was too large.
    pub fn handle(&mut self, verdict: Verdict, effects: &mut Effects) -> Option<usize> {
        let window = self.window.as_mut()?;
        let step = window.handle(verdict);
        let broken = match &step {
            Step::Returned(_, Some(refusal))
                if refusal.ends_transaction() || window.is_exhausted() =>
            {
                Some(refusal.cause.as_str())
            }
            _ if !window.is_exhausted() => None,
            _ if self.ticket == Ticket::Needless => Some("the producer has used up its epochs"),
            _ => Some(
                "the broker expects another epoch or sequence: a newer producer has claimed the transactional id, \
                 or the transaction outlasted transaction.timeout.ms",
            ),
        };
        if let Some(cause) = broken {
            let cause = format!("cannot write to {}: {cause}", self.partition);
            effects.notices.push_back(Notice::Broken(cause));
        }
        match step {
            Step::Wait => {}
            Step::Stored(parcel, offset, surprise) => {
                self.stored(&parcel, offset, surprise, effects)
            }
            Step::Retry(cause) => self.stumble(cause, effects),
            Step::Returned(parcels, refusal) => return self.take_back(parcels, refusal, effects),
        }
        None
    }

    fn stored(
        &mut self,
        parcel: &Parcel,
        offset: i64,
        surprise: Option<Surprise>,
        effects: &mut Effects,
    ) {
        match surprise {
            // Then no broker can have expired the producer, so another writer has taken the offsets.
            Some(Surprise::Repeated(_)) if parcel.is_recent() => {}
            Some(Surprise::Repeated(offsets)) => {
                let cause = "an attempt whose reply was lost was stored too, because the broker had expired the \
                             producer (see producer.id.expiration.ms), unless another client wrote these offsets";
                effects
                    .board
                    .incident(&self.route, IncidentKind::Repeated, Some(offsets), cause);
            }
            Some(Surprise::Truncated(offsets)) => {
                let cause = "it had acknowledged them, and was then truncated or created anew; they are not copied again";
                effects.board.incident(
                    &self.route,
                    IncidentKind::TargetTruncated,
                    Some(offsets),
                    cause,
                );
            }
            None => {}
        }
        effects.copied(&self.route, parcel, offset);
        self.settle(parcel.offsets.end, effects);
    }

    /// Progress ends any trouble.
    fn settle(&mut self, through: i64, effects: &mut Effects) {
        effects.settle(&self.route, through, self.queue.settle(through));
        if self.trouble.take().is_some() {
            self.backoff.reset();
        }
        if std::mem::take(&mut self.held) {
            effects.board.hold_at_target(&self.route, None);
        }
        self.resume(effects);
    }

    fn resume(&mut self, effects: &mut Effects) {
        if std::mem::take(&mut self.paused) && !effects.finishing {
            effects
                .notices
                .push_back(Notice::Resume(self.route.clone()));
        }
    }

    fn take_back(
        &mut self,
        parcels: Vec<Parcel>,
        refusal: Option<Refusal>,
        effects: &mut Effects,
    ) -> Option<usize> {
        let mut parcels = parcels.into_iter();
        let first = parcels.next()?;
        self.queue.put_back(parcels.map(Piece::Ready));
        let size = first.batch.len();
        let Some(refusal) = refusal else {
            self.queue.put_back([Piece::Ready(first)]);
            self.stumble("the broker expects another sequence".into(), effects);
            return None;
        };
        let too_large = refusal.is_too_large();
        let Refusal {
            cause,
            blames_records,
            mut records,
            ..
        } = refusal;
        if !blames_records {
            let cause = format!(
                "the target refuses the batch from offset {}: {cause}",
                first.first_record()
            );
            self.queue.put_back([Piece::Ready(first)]);
            self.refuse(None, cause, effects);
            return None;
        }
        if first.count() == 1 {
            let advice = format!(
                "it is {size} bytes, which is above max.message.bytes of {} on the target",
                self.topic()
            );
            self.reject(
                first,
                if too_large {
                    format!("{advice}: {cause}")
                } else {
                    cause
                },
                effects,
            );
            return None;
        }
        records.sort_unstable();
        records.dedup();
        records.retain(|place| *place < first.count());
        let cut = match records.first() {
            None => Cut::Halves,
            Some(_) if effects.options.skip_refused => {
                Cut::Skip(records, format!("the target refused it: {cause}"))
            }
            Some(place) => Cut::Isolate(*place),
        };
        self.queue.put_back([Piece::Refused(first, cut)]);
        too_large.then_some(size)
    }

    /// Applies `errors.tolerance` to a batch of one record that cannot be written. The window is empty.
    fn reject(&mut self, parcel: Parcel, cause: String, effects: &mut Effects) {
        let record = parcel.first_record();
        if effects.options.skip_refused {
            let cause = format!("the target refused it: {cause}");
            self.queue.put_back([Piece::Skip {
                offsets: parcel.offsets,
                record,
                cause,
            }]);
        } else {
            self.queue.put_back([Piece::Ready(parcel)]);
            self.refuse(Some(record), cause, effects);
        }
    }

    /// Holds the partition at once, and tries again later. Nothing is in flight.
    fn refuse(&mut self, record: Option<i64>, cause: String, effects: &mut Effects) {
        if !self.rewinds {
            effects
                .notices
                .push_back(Notice::Refused(self.route.clone(), record, cause.clone()));
        }
        // The offsets of packed records only count them.
        let cause = match record.filter(|_| self.rewinds) {
            Some(record) => format!("the target refuses the record at offset {record}: {cause}"),
            None => cause,
        };
        self.hold(cause.clone(), effects);
        self.trouble = Some((Instant::now(), cause));
        self.leave(REFUSAL_PAUSE);
    }

    /// Gives up the leader after a failure that may pass. Nothing is in flight.
    pub fn stumble(&mut self, cause: String, effects: &mut Effects) {
        tracing::debug!("retrying {}: {cause}", self.partition);
        let since = self
            .trouble
            .as_ref()
            .map_or_else(Instant::now, |(since, _)| *since);
        if self.held || since.elapsed() >= PATIENCE {
            self.hold(cause.clone(), effects);
        }
        self.trouble = Some((since, cause));
        let delay = self.backoff.delay();
        self.leave(delay);
    }

    fn leave(&mut self, delay: Duration) {
        let retry_at = Instant::now() + delay;
        self.place = match self.place {
            Place::Seated(seat) | Place::Leaving(seat, _) => Place::Leaving(seat, retry_at),
            Place::Looking(_) => Place::Looking(retry_at),
        };
    }

    /// Holds a lane whose look-up hangs.
    pub fn check_patience(&mut self, cluster: &str, now: Instant, effects: &mut Effects) {
        if !self.held && matches!(self.place, Place::Looking(due) if now > due + LOOKUP_PATIENCE) {
            self.hold(
                format!(
                    "cluster {cluster} has not answered for {} s",
                    LOOKUP_PATIENCE.as_secs()
                ),
                effects,
            );
        }
    }

    /// Frees all the memory that can be freed, so that the other partitions flow.
    pub fn hold(&mut self, cause: String, effects: &mut Effects) {
        if self.is_idle() && !self.held {
            return;
        }
        self.held = true;
        effects.board.hold_at_target(&self.route, Some(cause));
        if !self.rewinds {
            return;
        }
        let had_data = !self.queue.is_empty();
        let rewind_to = self.queue.drop_all();
        if !self.paused {
            self.window
                .iter_mut()
                .flat_map(Window::batches_mut)
                .for_each(|parcel| effects.park(parcel));
        }
        // Batches that the window gave back during a pause move the rewind further back.
        if !std::mem::replace(&mut self.paused, true) || had_data {
            effects
                .notices
                .push_back(Notice::Pause(self.route.clone(), rewind_to));
        }
    }
}
