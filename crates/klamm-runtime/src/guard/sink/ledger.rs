//! Where a sink task stands in each of its partitions: what is to be read, and what may be committed.

use std::collections::{BTreeMap, BTreeSet};

use klamm_api::{Offsets, TopicPartition};
use klamm_kafka::{Controls, Position};

use crate::status::{IncidentKind, RouteStatus, TaskBoard, first_time};

#[derive(Default)]
struct Place {
    /// The reading whose chunks count. `None` while the partition is paused.
    reading: Option<u64>,
    /// The first record that has not been through the chain. `None` until the broker has said where to start.
    next: Option<Position>,
    /// Where the task is sent back to if it cannot flush.
    safe: Option<Position>,
    committed: Option<i64>,
    end: Option<i64>,
    /// Of the first record in the fetch that was opened last.
    time: Option<i64>,
}

pub(super) struct Ledger {
    places: BTreeMap<TopicPartition, Place>,
    /// By the task itself. It outlasts a rebalance that brings the partition back.
    paused: BTreeSet<TopicPartition>,
    is_suspended: bool,
    /// What the board was last told.
    is_seated: bool,
    controls: Controls,
    board: TaskBoard,
}

impl Ledger {
    pub fn new(controls: Controls, board: TaskBoard) -> Self {
        board.set_seated(false);
        Self {
            is_seated: false,
            places: BTreeMap::new(),
            paused: BTreeSet::new(),
            is_suspended: false,
            controls,
            board,
        }
    }

    pub fn partitions(&self) -> Vec<TopicPartition> {
        self.places.keys().cloned().collect()
    }

    /// Whether no other task can have the partitions yet.
    pub fn is_owner(&self) -> bool {
        self.controls.is_seated()
    }

    /// Tells the board whether the task is in its group.
    pub fn show_seat(&mut self) {
        if self.is_seated != self.is_owner() {
            self.is_seated = !self.is_seated;
            self.board.set_seated(self.is_seated);
        }
    }

    /// Whether the seat can come or go with no change of partitions to announce it.
    pub fn must_watch_seat(&self) -> bool {
        self.places.is_empty() || !self.is_seated
    }

    pub fn assign(&mut self, assigned: impl Iterator<Item = (TopicPartition, Option<Position>)>) {
        for (partition, at) in assigned {
            let place = Place {
                next: at,
                safe: at,
                committed: at.map(|at| at.offset),
                ..Place::default()
            };
            self.places.insert(partition.clone(), place);
            self.restart(&partition, |_| {});
        }
        self.paused
            .retain(|partition| self.places.contains_key(partition));
    }

    pub fn remove(&mut self, partition: &TopicPartition) {
        self.controls.forget(&partition.into());
        self.places.remove(partition);
    }

    /// Goes where the task says.
    pub fn seek(&mut self, partition: &TopicPartition, offset: i64) {
        let at = Some(offset.into());
        self.restart(partition, |place| (place.next, place.safe) = (at, at));
    }

    /// Goes back to what the task has made durable.
    pub fn rewind(&mut self) {
        self.partitions()
            .iter()
            .for_each(|own| self.restart(own, |place| place.next = place.safe));
    }

    pub fn set_paused(&mut self, partition: &TopicPartition, paused: bool) {
        let has_changed = match paused {
            true => self.paused.insert(partition.clone()),
            false => self.paused.remove(partition),
        };
        if has_changed {
            self.restart(partition, |_| {});
        }
    }

    /// Pauses the whole task, or ends that.
    pub fn set_suspended(&mut self, suspended: bool) {
        self.is_suspended = suspended;
        self.partitions()
            .iter()
            .for_each(|own| self.restart(own, |_| {}));
    }

    fn restart(&mut self, partition: &TopicPartition, change: impl FnOnce(&mut Place)) {
        let Some(place) = self.places.get_mut(partition) else {
            return;
        };
        change(place);
        place.reading = match self.is_suspended || self.paused.contains(partition) {
            false => Some(self.controls.read(&partition.into(), place.next)),
            true => {
                self.controls.pause(&partition.into());
                None
            }
        };
    }

    /// Whether a chunk of this reading still counts.
    pub fn is_reading(&self, partition: &TopicPartition, reading: u64) -> bool {
        self.places
            .get(partition)
            .is_some_and(|place| place.reading == Some(reading))
    }

    pub fn next(&self, partition: &TopicPartition) -> Option<i64> {
        Some(self.places.get(partition)?.next?.offset)
    }

    pub fn note_fetch(&mut self, partition: &TopicPartition, batches: &[u8], end: Option<i64>) {
        self.board.fetched(batches.len());
        if let Some(place) = self.places.get_mut(partition) {
            (place.end, place.time) = (end.or(place.end), first_time(batches));
        }
    }

    /// The records below `offset` have been through the chain.
    pub fn advance(&mut self, partition: &TopicPartition, offset: i64, epoch: Option<i32>) {
        if let Some(next) = self
            .places
            .get_mut(partition)
            .and_then(|place| place.next.as_mut())
        {
            *next = Position {
                offset,
                epoch: epoch.or(next.epoch),
                ..*next
            };
        }
    }

    /// The log does not go on where the task stood. The task must have taken every record before.
    pub fn jump(&mut self, partition: &TopicPartition, to: Position, cause: Option<&str>) {
        let Some(place) = self.places.get_mut(partition) else {
            return;
        };
        (place.end, place.time) = (None, None);
        let from = place.next.replace(to);
        let is_new_topic = from
            .and_then(|from| from.topic_id)
            .is_some_and(|old| Some(old) != to.topic_id);
        let from = from.map(|from| from.offset);
        // Records that are taken and not flushed must be read again after a failure, for as long as they exist.
        let keeps =
            |safe: &Position| !is_new_topic && Some(safe.offset) != from && safe.offset < to.offset;
        let safe = place.safe.filter(keeps).map_or(to, |safe| Position {
            topic_id: to.topic_id,
            ..safe
        });
        place.safe = Some(safe);
        let Some((from, cause)) = from.zip(cause) else {
            return;
        };
        if from < to.offset && !is_new_topic {
            return self.board.source_incident(
                &partition.to_string(),
                IncidentKind::Lost,
                Some(from..to.offset),
                cause,
            );
        }
        let cause = format!("{cause}; going from offset {from} to {}", to.offset);
        self.board
            .source_incident(&partition.to_string(), IncidentKind::Diverged, None, &cause);
        // After a crash, the old offset would pass over what the log holds below it now.
        if place.committed > Some(safe.offset) {
            place.committed = Some(safe.offset);
            self.controls.commit([(partition.into(), safe)]);
        }
    }

    /// Commits what the task has `vouched` for, as far as it was `given` it.
    pub fn commit(&mut self, given: &Offsets, vouched: &Offsets) {
        let mut changed = Vec::new();
        for (partition, offset) in vouched.iter() {
            let is_given = given
                .get(partition)
                .is_some_and(|most| (0..=most).contains(&offset));
            let Some(place) = self.places.get_mut(partition).filter(|_| is_given) else {
                tracing::warn!(
                    "ignoring offset {offset} of {partition} from pre_commit, since the task has not read that far"
                );
                continue;
            };
            let at = place
                .next
                .map_or(offset.into(), |next| Position { offset, ..next });
            place.safe = Some(at);
            if place.committed.replace(offset) != Some(offset) {
                changed.push((partition.into(), at));
            }
        }
        self.controls.commit(changed);
    }

    /// `untaken` has the first offset of each partition that the task has yet to take.
    pub fn show(&self, untaken: &Offsets) {
        let route = |partition: &TopicPartition, place: &Place| RouteStatus {
            source: partition.to_string(),
            topic: partition.topic().to_string(),
            partition: partition.partition(),
            next_offset: untaken.get(partition),
            end_offset: place.end,
            held_at_target: self
                .paused
                .contains(partition)
                .then(|| "the task has paused it".into()),
            ..RouteStatus::default()
        };
        let routes = (self.places.iter()).map(|(own, place)| (route(own, place), place.time));
        self.board.set_routes(routes.collect());
    }
}
