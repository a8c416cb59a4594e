//! The record path: packs single records into batches for the producer, and tells when their positions are safe.
//!
//! Each target partition gets a route whose offsets simply count its records, so the producer treats these
//! batches like any others.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
use klamm_api::{Batch, Permit, Receipt, Route, SourceContext, SourceOffset, SourcePartition};
use klamm_kafka::{Packer, TopicPartition, now_ms, partition_for_key};
use klamm_records::Codec;
use tokio::time::Instant;

use super::topics::Topics;
use crate::guard::{Fault, Lot, Origin};

/// How long a topic's partition count is trusted.
const COUNT_LIFETIME: Duration = Duration::from_secs(300);

type Counted = Result<(Arc<str>, usize), String>;

/// The positions of one lot, which are safe once each of its routes has settled.
#[derive(Default)]
struct Poll {
    parts: Vec<Part>,
    positions: Vec<(SourcePartition, SourceOffset)>,
    receipt: Option<Receipt>,
}

/// The records of a lot that went to one route.
struct Part {
    route: usize,
    offsets: Range<i64>,
    origins: Vec<Origin>,
}

pub(super) struct RecordPath {
    topics: Topics,
    context: SourceContext,
    waiting: VecDeque<(Lot, Permit)>,
    packer: Packer,
    counts: HashMap<Arc<str>, (usize, Instant)>,
    counting: Option<BoxFuture<'static, Counted>>,
    /// Each partition's route and its next offset.
    routes: HashMap<TopicPartition, (Route, i64)>,
    /// How far each of those routes has settled, by its index.
    settled: HashMap<usize, i64>,
    unsettled: VecDeque<Poll>,
    /// Records without a key stay together for one poll, and move on with the next.
    turn: usize,
}

impl RecordPath {
    pub fn new(topics: Topics, context: SourceContext) -> Self {
        Self {
            topics,
            context,
            waiting: VecDeque::new(),
            packer: Packer::default(),
            counts: HashMap::new(),
            counting: None,
            routes: HashMap::new(),
            settled: HashMap::new(),
            unsettled: VecDeque::new(),
            turn: 0,
        }
    }

    pub fn push(&mut self, lot: Lot, permit: Permit) {
        self.waiting.push_back((lot, permit));
    }

    pub fn is_idle(&self) -> bool {
        self.waiting.is_empty()
    }

    /// The batches of the oldest waiting poll and the codec for them, once its topics are known. Cancel safe.
    pub async fn ready(&mut self) -> Result<(Vec<Batch>, Option<Codec>), Fault> {
        loop {
            if let Some(counting) = &mut self.counting {
                let counted = counting.await;
                self.counting = None;
                let (topic, count) = counted.map_err(|error| self.give_up(error))?;
                self.counts
                    .insert(topic, (count, Instant::now() + COUNT_LIFETIME));
            }
            let Some((Lot { records, .. }, _)) = self.waiting.front() else {
                return std::future::pending().await;
            };
            let now = Instant::now();
            let mut runs = records
                .chunk_by(|a, b| same_topic(a.topic(), b.topic()))
                .map(|run| &run[0]);
            let unknown = runs.find(|record| {
                self.counts
                    .get(record.topic())
                    .is_none_or(|(_, until)| *until < now)
            });
            if let Some(record) = unknown {
                self.counting = Some(Box::pin(self.topics.clone().count(record.topic().clone())));
            } else if let Some((lot, permit)) = self.waiting.pop_front() {
                let (codec, packed) = (lot.codec, self.pack(lot, &permit));
                return Ok((packed.map_err(|error| self.give_up(error))?, codec));
            }
        }
    }

    /// Later polls must not be sent, or their positions would pass over the one that failed.
    fn give_up(&mut self, cause: impl std::fmt::Display) -> Fault {
        self.waiting.clear();
        self.unsettled.push_back(Poll {
            parts: vec![Part {
                route: usize::MAX,
                offsets: 0..i64::MAX,
                origins: Vec::new(),
            }],
            ..Poll::default()
        });
        Fault::Runtime(format!("cannot send records: {cause}"))
    }

    fn pack(&mut self, lot: Lot, permit: &Permit) -> Result<Vec<Batch>, klamm_records::Error> {
        let Lot {
            records,
            origins,
            positions,
            receipt,
            ..
        } = lot;
        self.turn = self.turn.wrapping_add(1);
        // For each topic and partition, the places of its records in the lot.
        let (mut places, mut first) = (BTreeMap::<&Arc<str>, BTreeMap<i32, Vec<usize>>>::new(), 0);
        for run in records.chunk_by(|a, b| same_topic(a.topic(), b.topic())) {
            let (count, partitions) = (
                self.counts[run[0].topic()].0,
                places.entry(run[0].topic()).or_default(),
            );
            for (place, record) in (first..).zip(run) {
                let keyed = || {
                    record
                        .key()
                        .as_ref()
                        .map(|key| partition_for_key(key, count))
                };
                let partition = record
                    .partition()
                    .or_else(keyed)
                    .unwrap_or((self.turn % count) as i32);
                partitions.entry(partition).or_default().push(place);
            }
            first += run.len();
        }
        let (mut batches, mut parts, now) = (Vec::new(), Vec::new(), now_ms());
        let partitions = places
            .iter()
            .flat_map(|(topic, all)| all.iter().map(move |own| (topic, own)));
        for (topic, (&partition, places)) in partitions {
            let key = TopicPartition {
                topic: Arc::clone(topic),
                partition,
            };
            let (route, next) = self.routes.entry(key).or_insert_with_key(|key| {
                let unused = SourcePartition::new(&[]);
                (
                    self.context
                        .route(key.to_string(), unused, topic, partition),
                    0,
                )
            });
            self.settled.entry(route.index()).or_default();
            let start = *next;
            self.packer.pack(
                places.iter().map(|place| &records[*place]),
                now,
                |mut bytes, count| {
                    let offsets = *next..*next + count as i64;
                    // The base offset lies outside the checksum.
                    bytes[..8].copy_from_slice(&offsets.start.to_be_bytes());
                    *next = offsets.end;
                    batches.push(Batch::new(route, offsets, bytes.into(), permit.clone()));
                },
            )?;
            parts.push(Part {
                route: route.index(),
                offsets: start..*next,
                origins: places
                    .iter()
                    .map_while(|place| origins.get(*place).cloned())
                    .collect(),
            });
        }
        self.unsettled.push_back(Poll {
            parts,
            positions,
            receipt,
        });
        Ok(batches)
    }

    /// Where the unsettled record at `offset` of any route was read.
    pub fn origin(&self, route: &Route, offset: i64) -> Origin {
        if !self.settled.contains_key(&route.index()) {
            return Origin::Kafka {
                partition: route.name().into(),
                offset,
            };
        }
        let mut parts = self.unsettled.iter().flat_map(|poll| &poll.parts);
        let part = parts.find(|part| part.route == route.index() && part.offsets.contains(&offset));
        let origin = part.and_then(|part| part.origins.get((offset - part.offsets.start) as usize));
        origin.cloned().unwrap_or(Origin::Unknown)
    }

    /// Takes the receipt if it is for one of this path's routes.
    pub fn absorb(&mut self, receipt: &Receipt) -> bool {
        self.settled
            .get_mut(&receipt.route().index())
            .map(|settled| *settled = receipt.through())
            .is_some()
    }

    /// Adds the positions that have no unacknowledged record before them. Returns the receipts that go with them.
    pub fn take_settled(
        &mut self,
        positions: &mut HashMap<SourcePartition, SourceOffset>,
    ) -> Vec<Receipt> {
        let is_settled = |part: &Part| {
            self.settled
                .get(&part.route)
                .is_some_and(|at| *at >= part.offsets.end)
        };
        let done = |poll: &&Poll| poll.parts.iter().all(is_settled);
        let safe = self.unsettled.iter().take_while(done).count();
        let receipts = self.unsettled.drain(..safe).filter_map(|poll| {
            positions.extend(poll.positions);
            poll.receipt
        });
        receipts.collect()
    }
}

#[inline]
fn same_topic(a: &Arc<str>, b: &Arc<str>) -> bool {
    Arc::ptr_eq(a, b) || a == b
}
