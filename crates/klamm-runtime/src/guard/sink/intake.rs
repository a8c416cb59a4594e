//! Turns fetched chunks into the records that are ready for a sink task's next `put`.

use std::collections::{BTreeSet, VecDeque};
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use klamm_api::host::{Provenance, keep_stored, set_provenance};
use klamm_api::{Offsets, Permit, Record, SerializedRecord, SinkRecord, TopicPartition};
use klamm_kafka::{Chunk, Content};
use klamm_records::Decoder;

use super::host::{Host, origin};
use super::ledger::Ledger;
use crate::guard::Fault;
use crate::guard::calls::Steps;
use crate::guard::chain::{Chain, Failure, Progress, WINDOW};
use crate::guard::opened::{self, Opened};

/// One `put` gets no more records once they come to this much, however small they were when fetched.
const PUT_BYTES: usize = 2 << 20;

/// The chunk that records are being taken from.
struct Current {
    partition: TopicPartition,
    reading: u64,
    opened: Opened,
    /// A record that waits for another attempt.
    stuck: Option<Passing>,
    /// The rest of a window, and what ended it if that was damage.
    ahead: VecDeque<Result<Passing, Fault>>,
    permit: Option<Permit>,
}

impl Current {
    /// The leader epoch of the last record that was reached.
    fn epoch(&self) -> Option<i32> {
        let ahead = self.ahead.front().and_then(|own| own.as_ref().ok());
        let next = self.stuck.as_ref().or(ahead);
        next.map_or_else(|| self.opened.epoch(), |own| own.provenance.leader_epoch)
    }

    #[inline]
    fn read(&mut self, decoder: &mut Decoder) -> Result<Option<Passing>, Fault> {
        let stored = self.opened.read(decoder, |bytes| bytes).map_err(|error| {
            let place = origin(&self.partition, self.opened.next_offset());
            let cause = opened::explain(&error);
            Fault::Runtime(format!("cannot open the batch at {place}: {cause}"))
        })?;
        Ok(stored.map(|stored| Passing {
            stored,
            offset: self.opened.next_offset() - 1,
            provenance: self.opened.provenance(),
            converted: None,
            progress: Progress::default(),
        }))
    }

    /// Reads what fits the room, and makes its first attempt.
    fn read_window(
        &mut self,
        decoder: &mut Decoder,
        chain: &mut Chain,
        steps: &Steps<'_>,
        room: &Room,
    ) {
        let (mut stored, mut bytes) = (Vec::new(), 0);
        while stored.len() < room.records.min(WINDOW) && bytes < room.bytes {
            let read = self.read(decoder).transpose();
            let copy = read.iter().flatten().next().map(|own| own.stored.clone());
            self.ahead.extend(read);
            let Some(copy) = copy else { break };
            bytes += opened::size(&copy);
            stored.push(copy);
        }
        for (passing, done) in self
            .ahead
            .iter_mut()
            .flatten()
            .zip(chain.receive_window(steps, &stored))
        {
            (passing.progress, passing.converted) = done;
        }
    }
}

struct Passing {
    stored: SerializedRecord,
    offset: i64,
    provenance: Provenance,
    converted: Option<Record>,
    progress: Progress,
}

/// What one `put` may still get.
struct Room {
    records: usize,
    bytes: usize,
}

impl Room {
    fn is_left(&self) -> bool {
        self.records > 0 && self.bytes > 0
    }
}

enum Taken {
    All,
    Enough,
    Stuck(Duration),
}

pub(super) struct Intake {
    /// In the order read. No commit may pass them.
    pub ready: Vec<SinkRecord>,
    /// The topics of the records since this was last taken.
    pub topics: BTreeSet<Arc<str>>,
    pub ledger: Ledger,
    chunks: VecDeque<Chunk>,
    current: Option<Current>,
    decoder: Decoder,
    host: Rc<Host>,
    /// The budget of chunks that ready records still point into.
    permits: Vec<Permit>,
}

impl Intake {
    pub fn new(ledger: Ledger, host: Rc<Host>, batch_limit: usize) -> Self {
        Self {
            ready: Vec::new(),
            topics: BTreeSet::new(),
            ledger,
            chunks: VecDeque::new(),
            current: None,
            decoder: Decoder::new(batch_limit),
            host,
            permits: Vec::new(),
        }
    }

    pub fn remove(&mut self, partitions: &[TopicPartition]) {
        for partition in partitions {
            self.host.assignment.borrow_mut().remove(partition);
            self.ledger.remove(partition);
        }
        let assignment = self.host.assignment.borrow();
        self.ready
            .retain(|record| assignment.contains(record.origin()));
    }

    /// Acts on the task's rewinds and pauses, and drops what is stale. Says whether the task has asked for a commit.
    pub fn obey(&mut self) -> bool {
        let requests = self.host.requests.take();
        if !requests.rewinds.is_empty() {
            self.ready
                .retain(|record| !requests.rewinds.contains_key(record.origin()));
        }
        requests
            .rewinds
            .iter()
            .for_each(|(partition, offset)| self.ledger.seek(partition, *offset));
        requests
            .pauses
            .iter()
            .for_each(|(partition, paused)| self.ledger.set_paused(partition, *paused));
        if self
            .current
            .take_if(|own| !self.ledger.is_reading(&own.partition, own.reading))
            .is_some()
        {
            self.host.tolerance.borrow_mut().reset();
        }
        requests.commit
    }

    pub fn has_work(&self) -> bool {
        self.current.is_some() || !self.chunks.is_empty() || !self.ready.is_empty()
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
        let mut room = Room {
            records: most,
            bytes: PUT_BYTES,
        };
        while room.is_left()
            && let Some(mut current) = self.current.take().or_else(|| self.open())
        {
            let mut next = None;
            let taken = self.take(chain, steps, &mut current, &mut room, &mut next);
            next.into_iter().for_each(|next| {
                self.ledger
                    .advance(&current.partition, next, current.epoch())
            });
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
            match content {
                _ if !self.ledger.is_reading(&partition, reading) => {}
                Content::Jump { to, cause } => self.ledger.jump(&partition, to, cause),
                Content::Entries {
                    bytes,
                    transactions,
                    end,
                    permit,
                } => {
                    self.ledger.note_fetch(&partition, &bytes, end);
                    let from = self.ledger.next(&partition).unwrap_or_default();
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
                        ahead: VecDeque::new(),
                        permit,
                    });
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
        room: &mut Room,
        next: &mut Option<i64>,
    ) -> Result<Taken, Fault> {
        let (keeps_stored, mut was_stuck) = (self.host.takes_originals(), current.stuck.is_some());
        while room.is_left() {
            let passing = match current.stuck.take() {
                Some(passing) => Some(passing),
                None if chain.has_windows => {
                    if current.ahead.is_empty() {
                        current.read_window(&mut self.decoder, chain, steps, room);
                    }
                    current.ahead.pop_front().transpose()?
                }
                None => current.read(&mut self.decoder)?,
            };
            let Some(mut passing) = passing else {
                *next = Some(current.opened.next_offset());
                return Ok(Taken::All);
            };
            let (partition, offset) = (&current.partition, passing.offset);
            (room.records, room.bytes) = (
                room.records - 1,
                room.bytes.saturating_sub(opened::size(&passing.stored)),
            );
            match attempt(chain, steps, &mut passing) {
                Ok(None) => {}
                Ok(Some(record)) => {
                    let mut record = SinkRecord::new(partition.clone(), offset, record);
                    set_provenance(&mut record, passing.provenance);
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
                        current.stuck = Some(passing);
                        return Ok(Taken::Stuck(pause));
                    }
                    self.host
                        .give_up(&failure, (partition, offset), &passing.stored)?;
                }
            }
            if std::mem::take(&mut was_stuck) {
                self.host.tolerance.borrow_mut().reset();
            }
            *next = Some(offset + 1);
        }
        Ok(Taken::Enough)
    }

    /// For each of `partitions`, the offset after the records that the task has taken.
    pub fn offsets(&self, partitions: &[TopicPartition]) -> Offsets {
        let next = |own: &TopicPartition| Some((own.clone(), self.ledger.next(own)?));
        let mut offsets = Offsets::from_iter(partitions.iter().filter_map(next));
        for record in self.ready.iter().rev() {
            if offsets.get(record.origin()).is_some() {
                offsets.set(record.origin().clone(), record.offset());
            }
        }
        offsets
    }
}

/// `None` if a transform has dropped the record.
#[inline]
fn attempt(
    chain: &mut Chain,
    steps: &Steps<'_>,
    passing: &mut Passing,
) -> Result<Option<Record>, Box<Failure>> {
    if let Some(end) = passing.progress.end.take() {
        return end.map(|()| None);
    }
    let record = match &mut passing.converted {
        Some(record) => record,
        fresh => fresh.insert(chain.deserialize(steps, &passing.stored)?),
    };
    let is_kept = chain.transform(steps, record, &mut passing.progress.applied)?;
    Ok(passing.converted.take().filter(|_| is_kept))
}
