//! The record path: packs single records into batches for the producer, and tells when their positions are safe.
//!
//! Each target partition gets a route whose offsets simply count its records, so the producer treats these
//! batches like any others.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
use klamm_api::{
    Batch, Receipt, Route, SerializedRecord, SourceContext, SourceOffset, SourcePartition,
};
use klamm_kafka::{TopicPartition, now_ms, partition_for_key};
use klamm_records::{BatchBuilder, Codec, HeaderBuf, Record};
use tokio::time::Instant;

use super::topics::Topics;
use crate::guard::{Fault, Records};

const BATCH_BYTES: usize = 256 << 10;
/// How long a topic's partition count is trusted.
const COUNT_LIFETIME: Duration = Duration::from_secs(300);

type Counted = Result<(Arc<str>, usize), String>;

/// The positions of one poll, which are safe once each of its routes has settled this far.
struct Poll {
    ends: Vec<(usize, i64)>,
    positions: HashMap<SourcePartition, SourceOffset>,
    receipt: Option<Receipt>,
}

pub(super) struct RecordPath {
    topics: Topics,
    context: SourceContext,
    waiting: VecDeque<Records>,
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
            counts: HashMap::new(),
            counting: None,
            routes: HashMap::new(),
            settled: HashMap::new(),
            unsettled: VecDeque::new(),
            turn: 0,
        }
    }

    pub fn push(&mut self, records: Records) {
        self.waiting.push_back(records);
    }

    pub fn is_idle(&self) -> bool {
        self.waiting.is_empty()
    }

    /// The batches of the oldest waiting poll, once its topics are known. Cancel safe.
    pub async fn ready(&mut self) -> Result<Vec<Batch>, Fault> {
        loop {
            if let Some(counting) = &mut self.counting {
                let counted = counting.await;
                self.counting = None;
                let (topic, count) = counted.map_err(|error| self.give_up(error))?;
                self.counts
                    .insert(topic, (count, Instant::now() + COUNT_LIFETIME));
            }
            let Some(Records { records, .. }) = self.waiting.front() else {
                return std::future::pending().await;
            };
            let now = Instant::now();
            let unknown = records.iter().find(|record| {
                self.counts
                    .get(record.topic())
                    .is_none_or(|(_, until)| *until < now)
            });
            if let Some(record) = unknown {
                self.counting = Some(Box::pin(self.topics.clone().count(record.topic().clone())));
            } else if let Some(records) = self.waiting.pop_front() {
                return self.pack(records).map_err(|error| self.give_up(error));
            }
        }
    }

    /// Later polls must not be sent, or their positions would pass over the one that failed.
    fn give_up(&mut self, cause: impl std::fmt::Display) -> Fault {
        self.waiting.clear();
        self.unsettled.push_back(Poll {
            ends: vec![(usize::MAX, i64::MAX)],
            positions: HashMap::new(),
            receipt: None,
        });
        Fault::Runtime(format!("cannot send records: {cause}"))
    }

    fn pack(
        &mut self,
        Records {
            records,
            permit,
            receipt,
        }: Records,
    ) -> Result<Vec<Batch>, klamm_records::Error> {
        self.turn = self.turn.wrapping_add(1);
        let mut by_partition: BTreeMap<TopicPartition, Vec<&SerializedRecord>> = BTreeMap::new();
        for record in &records {
            let count = self.counts[record.topic()].0;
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
            by_partition
                .entry(TopicPartition {
                    topic: record.topic().clone(),
                    partition,
                })
                .or_default()
                .push(record);
        }
        let (mut builder, mut headers, now) =
            (BatchBuilder::default(), HeaderBuf::default(), now_ms());
        let (mut batches, mut ends) = (Vec::new(), Vec::new());
        for (partition, records) in by_partition {
            let (route, next) = self
                .routes
                .entry(partition)
                .or_insert_with_key(|partition| {
                    let unused = SourcePartition::new(&[]);
                    (
                        self.context.route(
                            partition.to_string(),
                            unused,
                            &partition.topic,
                            partition.partition,
                        ),
                        0,
                    )
                });
            self.settled.entry(route.index()).or_default();
            for (place, record) in records.iter().enumerate() {
                headers.clear();
                record
                    .headers()
                    .iter()
                    .for_each(|(name, value)| headers.push(name.as_bytes(), value.as_deref()));
                let (key, value, timestamp) = (
                    record.key().as_deref(),
                    record.value().as_deref(),
                    record.timestamp().or(Some(now)),
                );
                builder.push(&Record {
                    offset: 0,
                    timestamp,
                    key,
                    value,
                    headers: headers.as_headers(),
                });
                if builder.raw_size() >= BATCH_BYTES || place + 1 == records.len() {
                    let offsets = *next..*next + builder.len() as i64;
                    let mut bytes = builder.build(0..builder.len(), Codec::None)?;
                    // The base offset lies outside the checksum.
                    bytes[..8].copy_from_slice(&offsets.start.to_be_bytes());
                    *next = offsets.end;
                    batches.push(Batch::new(route, offsets, bytes.into(), permit.clone()));
                    builder.clear();
                }
            }
            ends.push((route.index(), *next));
        }
        let positions = records.iter().filter_map(SerializedRecord::position);
        let positions = positions
            .map(|(partition, offset)| (partition.clone(), offset.clone()))
            .collect();
        self.unsettled.push_back(Poll {
            ends,
            positions,
            receipt,
        });
        Ok(batches)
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
        let done = |poll: &&Poll| {
            poll.ends
                .iter()
                .all(|(route, end)| self.settled.get(route).is_some_and(|at| at >= end))
        };
        let safe = self.unsettled.iter().take_while(done).count();
        let receipts = self.unsettled.drain(..safe).filter_map(|poll| {
            positions.extend(poll.positions);
            poll.receipt
        });
        receipts.collect()
    }
}
