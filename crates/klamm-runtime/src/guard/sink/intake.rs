//! Where a sink task stands in each of its partitions, and the records that are ready for its next `put`.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use klamm_api::host::keep_stored;
use klamm_api::{Offsets, Permit, Record, SerializedRecord, SinkRecord, TopicPartition};
use klamm_kafka::{Chunk, Content, Controls};
use klamm_records::Decoder;

use super::host::{Host, origin};
use crate::guard::Fault;
use crate::guard::calls::Steps;
use crate::guard::chain::{Chain, Failure};
use crate::guard::opened::{self, Opened};
use crate::status::{IncidentKind, RouteStatus, TaskBoard};

#[derive(Default)]
struct Place {
    /// The reading whose chunks count. `None` while the partition is paused.
    reading: Option<u64>,
    /// The first offset that has not been through the chain. `None` until the broker has said where to start.
    next: Option<i64>,
    /// Where the task is sent back to if it cannot commit.
    safe: Option<i64>,
    committed: Option<i64>,
    end: Option<i64>,
    is_paused: bool,
}

/// The chunk that records are being taken from.
struct Current {
    partition: TopicPartition,
    reading: u64,
    opened: Opened,
    /// A record that waits for another attempt.
    stuck: Option<Passing>,
    permit: Option<Permit>,
}

struct Passing {
    stored: SerializedRecord,
    converted: Option<Record>,
    applied: usize,
}

pub(super) struct Intake {
    /// In the order read. No commit may pass them.
    pub ready: Vec<SinkRecord>,
    /// The topics of the records since this was last taken.
    pub topics: BTreeSet<Arc<str>>,
    places: BTreeMap<TopicPartition, Place>,
    chunks: VecDeque<Chunk>,
    current: Option<Current>,
    is_paused: bool,
    controls: Controls,
    decoder: Decoder,
    host: Rc<Host>,
    board: TaskBoard,
    /// The budget of chunks that ready records still point into.
    permits: Vec<Permit>,
}

impl Intake {
    pub fn new(controls: Controls, host: Rc<Host>, board: TaskBoard) -> Self {
        Self {
            ready: Vec::new(),
            topics: BTreeSet::new(),
            places: BTreeMap::new(),
            chunks: VecDeque::new(),
            current: None,
            is_paused: false,
            controls,
            decoder: opened::decoder(),
            host,
            board,
            permits: Vec::new(),
        }
    }

    pub fn partitions(&self) -> Vec<TopicPartition> {
        self.places.keys().cloned().collect()
    }

    /// Reading begins with [`start`](Self::start), so that the task can choose another offset first.
    pub fn assign(&mut self, partition: TopicPartition, committed: Option<i64>) {
        self.host.assignment.borrow_mut().insert(partition.clone());
        self.places.insert(
            partition,
            Place {
                next: committed,
                safe: committed,
                committed,
                ..Place::default()
            },
        );
    }

    pub fn start(&mut self, partitions: &[TopicPartition]) {
        partitions
            .iter()
            .for_each(|partition| self.restart(partition, |_| {}));
    }

    pub fn remove(&mut self, partitions: &[TopicPartition]) {
        for partition in partitions {
            self.host.assignment.borrow_mut().remove(partition);
            self.controls.forget(&partition.into());
            self.places.remove(partition);
        }
        self.ready
            .retain(|record| self.places.contains_key(record.origin()));
        self.prune();
    }

    /// Acts on the task's rewinds and pauses. Says whether it has asked for a commit.
    pub fn obey(&mut self) -> bool {
        let requests = self.host.requests.take();
        self.ready
            .retain(|record| !requests.rewinds.contains_key(record.origin()));
        for (partition, offset) in requests.rewinds {
            self.restart(&partition, |place| {
                (place.next, place.safe) = (Some(offset), Some(offset))
            });
        }
        for (partition, paused) in requests.pauses {
            if self
                .places
                .get(&partition)
                .is_some_and(|place| place.is_paused != paused)
            {
                self.restart(&partition, |place| place.is_paused = paused);
            }
        }
        requests.commit
    }

    /// Pauses the whole task, or ends that. The task's own pauses outlast it.
    pub fn set_paused(&mut self, paused: bool) {
        self.is_paused = paused;
        self.start(&self.partitions());
    }

    /// Sends the task back to what it has made durable.
    pub fn rewind(&mut self) {
        self.clear();
        for partition in self.partitions() {
            self.restart(&partition, |place| place.next = place.safe);
        }
    }

    fn restart(&mut self, partition: &TopicPartition, change: impl FnOnce(&mut Place)) {
        let Some(place) = self.places.get_mut(partition) else {
            return;
        };
        change(place);
        place.reading = match self.is_paused || place.is_paused {
            false => Some(self.controls.read(&partition.into(), place.next)),
            true => {
                self.controls.pause(&partition.into());
                None
            }
        };
        self.prune();
    }

    fn prune(&mut self) {
        let places = &self.places;
        let is_stale = |own: &mut Current| {
            places
                .get(&own.partition)
                .is_none_or(|place| place.reading != Some(own.reading))
        };
        if self.current.take_if(is_stale).is_some() {
            self.host.tolerance.borrow_mut().reset();
        }
    }

    pub fn has_chunks(&self) -> bool {
        self.current.is_some() || !self.chunks.is_empty()
    }

    pub fn push(&mut self, chunks: Vec<Chunk>) {
        self.chunks.extend(chunks);
    }

    /// Call once the task has taken the ready records.
    pub fn clear(&mut self) {
        self.ready.clear();
        self.permits.clear();
    }

    /// Takes up to `most` records through the chain. Returns a pause if one of them must wait for another attempt.
    ///
    /// After a fault, the records before the one that caused it are ready.
    pub fn fill(
        &mut self,
        chain: &mut Chain,
        steps: &Steps<'_>,
        most: usize,
    ) -> Result<Option<Duration>, Fault> {
        let mut room = most;
        while room > 0
            && let Some(mut current) = self.current.take().or_else(|| self.open())
        {
            let mut next = None;
            let taken = self.take(chain, steps, &mut current, &mut room, &mut next);
            if let Some(place) = self.places.get_mut(&current.partition) {
                place.next = next.or(place.next);
            }
            self.topics.insert(current.partition.topic().clone());
            self.permits.extend(current.permit.clone());
            match taken? {
                Taken::All => {}
                Taken::Enough => self.current = Some(current),
                Taken::Stuck(pause) => {
                    self.current = Some(current);
                    return Ok(Some(pause));
                }
            }
        }
        Ok(None)
    }

    /// The next chunk that has records. A jump waits until the records before it are put.
    fn open(&mut self) -> Option<Current> {
        let may_open = |chunk: &mut Chunk| {
            self.ready.is_empty() || matches!(chunk.content, Content::Entries { .. })
        };
        while let Some(Chunk {
            partition,
            reading,
            content,
        }) = self.chunks.pop_front_if(may_open)
        {
            let partition = TopicPartition::from(&partition);
            let Some(place) = self
                .places
                .get_mut(&partition)
                .filter(|place| place.reading == Some(reading))
            else {
                continue;
            };
            match content {
                Content::Entries {
                    bytes,
                    transactions,
                    end,
                    permit,
                } => {
                    place.end = end.or(place.end);
                    let from = place.next.unwrap_or_default();
                    let opened = Opened::new(
                        partition.topic().clone(),
                        partition.partition(),
                        bytes,
                        transactions,
                        from,
                    );
                    return Some(Current {
                        partition,
                        reading,
                        opened,
                        stuck: None,
                        permit,
                    });
                }
                Content::Jump { to, cause } => {
                    match (place.next.replace(to), cause) {
                        (Some(from), Some(cause)) if from < to => self.board.source_incident(
                            &partition.to_string(),
                            IncidentKind::Lost,
                            Some(from..to),
                            cause,
                        ),
                        (Some(from), Some(cause)) => {
                            let cause = format!("{cause}; going back from offset {from} to {to}");
                            self.board.source_incident(
                                &partition.to_string(),
                                IncidentKind::Diverged,
                                None,
                                &cause,
                            );
                        }
                        _ => {}
                    }
                    place.safe = Some(place.safe.map_or(to, |safe| safe.min(to)));
                }
            }
        }
        None
    }

    /// `next` follows the records that are done with.
    fn take(
        &mut self,
        chain: &mut Chain,
        steps: &Steps<'_>,
        current: &mut Current,
        room: &mut usize,
        next: &mut Option<i64>,
    ) -> Result<Taken, Fault> {
        let Current {
            partition,
            opened,
            stuck,
            ..
        } = current;
        let (keeps_stored, mut was_stuck) = (self.host.takes_originals(), stuck.is_some());
        while *room > 0 {
            let mut passing = match stuck.take() {
                Some(passing) => passing,
                None => match opened.read(&mut self.decoder, |bytes| bytes) {
                    Ok(Some(stored)) => Passing {
                        stored,
                        converted: None,
                        applied: 0,
                    },
                    Ok(None) => {
                        *next = Some(opened.next_offset());
                        return Ok(Taken::All);
                    }
                    Err(error) => {
                        return Err(Fault::Runtime(format!(
                            "cannot open the batch at {}: {error}",
                            origin(partition, opened.next_offset())
                        )));
                    }
                },
            };
            let offset = opened.next_offset() - 1;
            match attempt(chain, steps, &mut passing) {
                Ok(None) => {}
                Ok(Some(record)) => {
                    let mut record = SinkRecord::new(partition.clone(), offset, record);
                    if keeps_stored {
                        keep_stored(&mut record, passing.stored);
                    }
                    self.ready.push(record);
                }
                Err(failure) => {
                    *next = Some(offset);
                    let pause = self
                        .host
                        .tolerance
                        .borrow_mut()
                        .retry(&failure, &origin(partition, offset));
                    if let Some(pause) = pause {
                        *stuck = Some(passing);
                        return Ok(Taken::Stuck(pause));
                    }
                    self.host
                        .give_up(&failure, (partition, offset), &passing.stored)?;
                }
            }
            if std::mem::take(&mut was_stuck) {
                self.host.tolerance.borrow_mut().reset();
            }
            (*next, *room) = (Some(offset + 1), *room - 1);
        }
        Ok(Taken::Enough)
    }

    /// For each of `partitions`, the offset after the records that the task has taken.
    pub fn offsets(&self, partitions: &[TopicPartition]) -> Offsets {
        let next = |own: &TopicPartition| Some((own.clone(), self.places.get(own)?.next?));
        let mut offsets = Offsets::from_iter(partitions.iter().filter_map(next));
        for record in self.ready.iter().rev() {
            offsets
                .entry(record.origin().clone())
                .and_modify(|offset| *offset = record.offset());
        }
        offsets
    }

    /// Commits what the task has `vouched` for, as far as it was `given` it.
    pub fn commit(&mut self, given: &Offsets, vouched: Offsets) {
        let mut changed = Vec::new();
        for (partition, offset) in vouched {
            match (given.get(&partition), self.places.get_mut(&partition)) {
                (Some(most), Some(place)) if (0..=*most).contains(&offset) => {
                    place.safe = Some(offset);
                    if place.committed.replace(offset) != Some(offset) {
                        changed.push(((&partition).into(), offset));
                    }
                }
                _ => tracing::warn!(
                    "ignoring offset {offset} of {partition} from pre_commit, since the task has not read that far"
                ),
            }
        }
        self.controls.commit(changed);
    }

    pub fn show(&self) {
        let route = |(partition, place): (&TopicPartition, &Place)| RouteStatus {
            source: partition.to_string(),
            topic: partition.topic().to_string(),
            partition: partition.partition(),
            next_offset: place.next,
            end_offset: place.end,
            held_at_source: None,
            held_at_target: place.is_paused.then(|| "the task has paused it".into()),
        };
        self.board
            .set_routes(self.places.iter().map(route).collect());
    }
}

enum Taken {
    All,
    Enough,
    Stuck(Duration),
}

/// `None` if a transform has dropped the record.
#[inline]
fn attempt(
    chain: &mut Chain,
    steps: &Steps<'_>,
    passing: &mut Passing,
) -> Result<Option<Record>, Box<Failure>> {
    let record = match &mut passing.converted {
        Some(record) => record,
        fresh => fresh.insert(chain.deserialize(steps, &passing.stored)?),
    };
    let is_kept = chain.transform(steps, record, &mut passing.applied)?;
    Ok(passing.converted.take().filter(|_| is_kept))
}
