//! The record path: packs single records into batches for the producer, and tells when their positions are safe.
//!
//! Each target partition gets a route whose offsets simply count its records, so the producer treats these
//! batches like any others.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
use klamm_api::{
    Batch, Permit, Receipt, Route, SerializedRecord, SourceOffset, SourcePartition, TaskContext,
};
use klamm_kafka::{Client, TopicPartition, now_ms, partition_for_key, retry};
use klamm_records::{BatchBuilder, Codec, HeaderBuf, Record};
use tokio::time::Instant;

use crate::guard::Fault;

const BATCH_BYTES: usize = 256 << 10;
/// How long a topic's partition count is trusted.
const COUNT_LIFETIME: Duration = Duration::from_secs(300);

type Counted = klamm_kafka::Result<(Arc<str>, usize)>;

/// The positions of one poll, which are safe once each of its routes has settled this far.
struct Poll {
    ends: Vec<(usize, i64)>,
    positions: HashMap<SourcePartition, SourceOffset>,
}

pub(super) struct RecordPath {
    client: Client,
    context: TaskContext,
    waiting: VecDeque<(Vec<SerializedRecord>, Permit)>,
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
    pub fn new(client: Client, context: TaskContext) -> Self {
        Self {
            client,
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

    pub fn push(&mut self, records: Vec<SerializedRecord>, permit: Permit) {
        if !records.is_empty() {
            self.waiting.push_back((records, permit));
        }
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
            let Some((records, _)) = self.waiting.front() else {
                return std::future::pending().await;
            };
            let now = Instant::now();
            let unknown = records.iter().find(|record| {
                self.counts
                    .get(record.topic())
                    .is_none_or(|(_, until)| *until < now)
            });
            if let Some(record) = unknown {
                self.counting = Some(Box::pin(count(self.client.clone(), record.topic().clone())));
            } else if let Some((records, permit)) = self.waiting.pop_front() {
                return self
                    .pack(&records, &permit)
                    .map_err(|error| self.give_up(error));
            }
        }
    }

    /// Later polls must not be sent, or their positions would pass over the one that failed.
    fn give_up(&mut self, cause: impl std::fmt::Display) -> Fault {
        self.waiting.clear();
        self.unsettled.push_back(Poll {
            ends: vec![(usize::MAX, i64::MAX)],
            positions: HashMap::new(),
        });
        Fault::Runtime(format!("cannot send records: {cause}"))
    }

    fn pack(
        &mut self,
        records: &[SerializedRecord],
        permit: &Permit,
    ) -> Result<Vec<Batch>, klamm_records::Error> {
        self.turn = self.turn.wrapping_add(1);
        let mut by_partition: BTreeMap<TopicPartition, Vec<&SerializedRecord>> = BTreeMap::new();
        for record in records {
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
        self.unsettled.push_back(Poll { ends, positions });
        Ok(batches)
    }

    /// Takes the receipt if it is for one of this path's routes.
    pub fn absorb(&mut self, receipt: &Receipt) -> bool {
        self.settled
            .get_mut(&receipt.route().index())
            .map(|settled| *settled = receipt.through())
            .is_some()
    }

    /// The positions that have no unacknowledged record before them, oldest first.
    pub fn take_positions(&mut self) -> impl Iterator<Item = (SourcePartition, SourceOffset)> {
        let done = |poll: &&Poll| {
            poll.ends
                .iter()
                .all(|(route, end)| self.settled.get(route).is_some_and(|at| at >= end))
        };
        let safe = self.unsettled.iter().take_while(done).count();
        self.unsettled.drain(..safe).flat_map(|poll| poll.positions)
    }
}

async fn count(client: Client, topic: Arc<str>) -> Counted {
    let lookup = || async {
        Ok(client
            .metadata(std::slice::from_ref(&topic))
            .await?
            .topic(&topic)?
            .leaders
            .len())
    };
    Ok((
        topic.clone(),
        retry(format!("looking up the topic {topic}"), lookup).await?,
    ))
}
