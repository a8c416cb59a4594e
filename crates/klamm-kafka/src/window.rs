//! The idempotent producer's state for one partition. No I/O.
//!
//! A batch that has a sequence is frozen: after an unknown outcome exactly that batch goes again, and the
//! broker recognises it. A broker that has forgotten the producer accepts any sequence, though, so an
//! acknowledgement behind a failed batch is not trusted, and each base offset is compared with the expected one.

use std::collections::VecDeque;

use klamm_records::Stamp;

use crate::{Incarnation, Refusal, Verdict};

/// Brokers remember this many batches for each producer and partition.
pub const MAX_IN_FLIGHT: usize = 5;

/// A base offset that shows the log is not what the producer's own writes would make it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Surprise {
    /// After attempts with unknown outcome, these target offsets were taken by something.
    /// Unless another client writes to the partition, they repeat records.
    Repeated(std::ops::Range<i64>),
    /// These target offsets had been acknowledged, and are being given out again.
    Truncated(std::ops::Range<i64>),
}

/// What the owner of a window does after a verdict.
#[derive(Debug)]
pub enum Step<T> {
    /// The oldest batch is stored at this offset.
    Stored(T, i64, Option<Surprise>),
    /// Nothing, until the remaining verdicts are in.
    Wait,
    /// Look up the leader, back off, then send again what [`Window::resend`] gives.
    Retry(String),
    /// The window is empty, and these batches must be pushed anew. A refusal concerns the first.
    Returned(Vec<T>, Option<Refusal>),
}

#[derive(Debug)]
struct Slot<T> {
    batch: T,
    sequence: i32,
    count: i32,
}

/// The batches of one partition that have a sequence and no acknowledgement yet.
#[derive(Debug)]
pub struct Window<T> {
    producer_id: i64,
    epoch: i16,
    /// Whether the epoch is a transactional id's, which only its coordinator may raise.
    transactional: bool,
    /// Whether it has needed a new epoch that it could not take.
    is_stranded: bool,
    next_sequence: i32,
    slots: VecDeque<Slot<T>>,
    /// How many verdicts are owed. Unless there is a failure, they belong to the first slots.
    in_flight: usize,
    /// The first bad verdict among those in flight.
    failure: Option<Verdict>,
    /// Only one batch is in flight until the leader has accepted one.
    proven: bool,
    /// How many records may be in the log with no acknowledgement that counted.
    in_doubt: i64,
    expected_offset: Option<i64>,
}

impl<T> Window<T> {
    pub fn new(producer_id: i64) -> Self {
        Self {
            producer_id,
            epoch: 0,
            transactional: false,
            is_stranded: false,
            next_sequence: 0,
            slots: VecDeque::new(),
            in_flight: 0,
            failure: None,
            proven: false,
            in_doubt: 0,
            expected_offset: None,
        }
    }

    /// Makes the batches from now on part of this incarnation's transactions. Only an empty window can change it.
    pub fn enlist(&mut self, own: Incarnation) {
        let is_same = (self.producer_id, self.epoch) == (own.producer_id, own.epoch);
        if !(std::mem::replace(&mut self.transactional, true) && is_same) {
            assert!(self.slots.is_empty(), "a frozen batch keeps its epoch");
            (self.producer_id, self.epoch) = (own.producer_id, own.epoch);
            (self.next_sequence, self.proven) = (0, false);
        }
    }

    /// Tells a window that has written nothing where the log ends, so that a repeat of its first batch shows.
    pub fn expect(&mut self, log_end: i64) {
        if self.slots.is_empty() && self.in_doubt == 0 {
            self.expected_offset.get_or_insert(log_end);
        }
    }

    /// Call when the leader has changed.
    pub fn distrust(&mut self) {
        self.proven = false;
    }

    pub fn in_flight(&self) -> usize {
        self.in_flight
    }

    pub fn is_empty(&self) -> bool {
        self.slots.is_empty()
    }

    /// Whether the epochs are used up, so that the producer needs a new id. A transaction has only one epoch.
    pub fn is_exhausted(&self) -> bool {
        self.epoch == i16::MAX || self.is_stranded
    }

    /// The frozen batches, oldest first. Their bytes may move but not change.
    pub fn batches_mut(&mut self) -> impl Iterator<Item = &mut T> {
        self.slots.iter_mut().map(|slot| &mut slot.batch)
    }

    /// How many batches may go out now, of `depth` at most in flight.
    pub fn free_slots(&self, depth: usize) -> usize {
        match self.failure {
            Some(_) => 0,
            None if self.is_stranded => 0,
            None if self.proven => depth.min(MAX_IN_FLIGHT).saturating_sub(self.in_flight),
            None => 1usize.saturating_sub(self.in_flight),
        }
    }

    /// Whether frozen batches wait to go again. They go before any new one.
    pub fn must_resend(&self) -> bool {
        self.in_flight < self.slots.len()
    }

    /// Takes the next frozen batch into flight. Needs a free slot.
    pub fn resend(&mut self) -> Option<(&T, Stamp)> {
        let slot = self.slots.get(self.in_flight)?;
        self.in_flight += 1;
        let stamp = Stamp {
            producer_id: self.producer_id,
            epoch: self.epoch,
            base_sequence: slot.sequence,
            transactional: self.transactional,
        };
        Some((&slot.batch, stamp))
    }

    /// Freezes a batch of `count` records, for [`resend`](Self::resend) to take.
    pub fn push(&mut self, batch: T, count: i32) {
        assert!(
            self.slots.len() < MAX_IN_FLIGHT,
            "the broker would not remember so many batches"
        );
        self.slots.push_back(Slot {
            batch,
            sequence: self.next_sequence,
            count,
        });
        self.next_sequence = self.next_sequence.wrapping_add(count) & i32::MAX;
    }

    /// Takes the verdict on the oldest batch in flight.
    pub fn handle(&mut self, verdict: Verdict) -> Step<T> {
        assert!(self.in_flight > 0, "a verdict for no batch");
        self.in_flight -= 1;
        if let (Verdict::Stored(offset), None) = (&verdict, &self.failure) {
            return self.stored(*offset);
        }
        if matches!(verdict, Verdict::Stored(_) | Verdict::Unknown(_)) {
            self.in_doubt = self
                .in_doubt
                .max(self.slots.iter().map(|slot| i64::from(slot.count)).sum());
        }
        self.proven = false;
        let failure = self.failure.take().unwrap_or(verdict);
        if self.in_flight > 0 {
            self.failure = Some(failure);
            return Step::Wait;
        }
        match failure {
            Verdict::Unknown(cause) => Step::Retry(cause),
            Verdict::Refused(refusal) => {
                Step::Returned(self.thaw(self.in_doubt > 0), Some(refusal))
            }
            Verdict::OutOfSequence | Verdict::Stored(_) => Step::Returned(self.thaw(true), None),
        }
    }

    fn stored(&mut self, offset: i64) -> Step<T> {
        let slot = self
            .slots
            .pop_front()
            .expect("a batch in flight has a slot");
        let surprise = match self.expected_offset {
            Some(expected) if offset < expected => Some(Surprise::Truncated(offset..expected)),
            // Markers take offsets, and no broker forgets a producer whose transaction is open.
            Some(expected) if offset > expected && self.in_doubt > 0 && !self.transactional => {
                Some(Surprise::Repeated(expected..offset))
            }
            _ => None,
        };
        self.expected_offset = Some(offset + i64::from(slot.count));
        self.in_doubt = (self.in_doubt - i64::from(slot.count)).max(0);
        self.proven = true;
        Step::Stored(slot.batch, offset, surprise)
    }

    /// A new epoch is needed if an earlier attempt may have used these sequences or may yet arrive:
    /// the broker would take other records under the same numbers for a repeat, and drop them.
    fn thaw(&mut self, new_epoch: bool) -> Vec<T> {
        if new_epoch && self.transactional {
            self.is_stranded = true;
        } else if new_epoch {
            self.epoch = self.epoch.saturating_add(1);
            self.next_sequence = 0;
        } else if let Some(first) = self.slots.front() {
            self.next_sequence = first.sequence;
        }
        self.slots.drain(..).map(|slot| slot.batch).collect()
    }
}

#[cfg(test)]
mod tests;
