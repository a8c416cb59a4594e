//! Packing single records into batches for the producer. It runs on the task's thread, which made the records.
//!
//! Each target partition gets a route whose offsets simply count its records, so the producer treats these
//! batches like any others.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use klamm_api::{Batch, Permit, Receipt, Route, SerializedRecord, SourceContext, SourcePartition};
use klamm_kafka::{Packer, TopicPartition, now_ms, partition_for_key};
use klamm_records::Codec;
use tokio::runtime::Handle;
use tokio::time::Instant;
use tokio_util::task::AbortOnDropHandle;
use tracing::Instrument;

use super::topics::Topics;
use crate::guard::{Fault, Lot, Origin};
use crate::status::TaskBoard;

/// How long a topic's partition count is trusted.
const COUNT_LIFETIME: Duration = Duration::from_secs(300);
const GROWTH_PATIENCE: Duration = Duration::from_secs(10);

/// What is remembered of a lot until each of its parts has settled.
#[derive(Debug)]
pub(crate) struct Manifest {
    pub parts: Vec<Part>,
    pub trail: Vec<(Origin, bool)>,
    pub receipt: Option<Receipt>,
}

/// The records of a lot that go to one route.
#[derive(Debug)]
pub(crate) struct Part {
    pub route: Route,
    pub offsets: Range<i64>,
    /// Where each stood among the records of the lot.
    pub places: Vec<usize>,
}

pub(crate) struct Packed {
    manifest: Manifest,
    batches: Vec<(Route, Range<i64>, Vec<u8>)>,
}

impl Packed {
    /// The memory that it holds.
    pub fn footprint(&self) -> usize {
        let batches = self
            .batches
            .iter()
            .map(|(.., bytes)| bytes.len())
            .sum::<usize>();
        // Even a lot without records takes some, so that the budget bounds their number.
        batches + (self.manifest.trail.len() + 2) * 2 * size_of::<Origin>()
    }

    pub fn held_by(self, permit: &Permit) -> (Vec<Batch>, Manifest) {
        let batch = |(route, offsets, bytes): (Route, _, Vec<u8>)| {
            Batch::new(&route, offsets, bytes.into(), permit.clone())
        };
        (self.batches.into_iter().map(batch).collect(), self.manifest)
    }
}

pub(crate) struct Packing {
    topics: Topics,
    /// The worker's connections must not come to depend on a plugin's thread.
    io: Handle,
    context: SourceContext,
    board: TaskBoard,
    /// `None` keeps the codec of an opened batch.
    codec: Option<Codec>,
    packer: Packer,
    known: HashMap<Arc<str>, Topic>,
    /// Each partition's route and its next offset.
    routes: HashMap<TopicPartition, (Route, i64)>,
}

struct Topic {
    partitions: usize,
    trusted_until: Instant,
    /// Records without a key stay together for one lot, and move on with the topic's next.
    turn: usize,
}

impl Packing {
    pub(super) fn new(
        topics: Topics,
        context: SourceContext,
        board: TaskBoard,
        codec: Option<Codec>,
    ) -> Self {
        Self {
            topics,
            io: Handle::current(),
            context,
            board,
            codec,
            packer: Packer::default(),
            known: HashMap::new(),
            routes: HashMap::new(),
        }
    }

    /// Waits until the lot's topics exist.
    pub async fn pack(&mut self, lot: Lot) -> Result<Packed, Fault> {
        let cannot = |cause: String| Fault::Runtime(format!("cannot send records: {cause}"));
        let options = (self.codec.or(lot.codec).unwrap_or(Codec::None), now_ms());
        let (mut batches, mut parts) = (Vec::new(), Vec::new());
        for (partition, places) in self.place(&lot.records).await.map_err(cannot)? {
            let (route, next) = self.routes.entry(partition).or_insert_with_key(|key| {
                let unused = SourcePartition::new(&[]);
                let route =
                    (self.context).route(key.to_string(), unused, &key.topic, key.partition);
                self.board.mark_packed(&route);
                (route, 0)
            });
            let (start, records) = (*next, places.iter().map(|place| &lot.records[*place]));
            let packed = self.packer.pack(records, options, |mut bytes, count| {
                // The base offset lies outside the checksum.
                bytes[..8].copy_from_slice(&next.to_be_bytes());
                batches.push((route.clone(), *next..*next + count as i64, bytes));
                *next += count as i64;
            });
            packed.map_err(|error| cannot(error.to_string()))?;
            parts.push(Part {
                route: route.clone(),
                offsets: start..*next,
                places,
            });
        }
        let manifest = Manifest {
            parts,
            trail: lot.trail,
            receipt: lot.receipt,
        };
        Ok(Packed { manifest, batches })
    }

    /// For each partition, the places of its records.
    async fn place(
        &mut self,
        records: &[SerializedRecord],
    ) -> Result<Vec<(TopicPartition, Vec<usize>)>, String> {
        let (mut places, mut first) = (BTreeMap::<&Arc<str>, BTreeMap<i32, Vec<usize>>>::new(), 0);
        let same_topic = |a: &SerializedRecord, b: &SerializedRecord| {
            Arc::ptr_eq(a.topic(), b.topic()) || a.topic() == b.topic()
        };
        for run in records.chunk_by(same_topic) {
            let topic = run[0].topic();
            let highest = run
                .iter()
                .filter_map(SerializedRecord::partition)
                .map(|own| own as usize)
                .max();
            let known = self.look_up(topic, highest.unwrap_or(0)).await?;
            known.turn = known
                .turn
                .wrapping_add(usize::from(!places.contains_key(topic)));
            let (count, turn, partitions) = (
                known.partitions,
                known.turn,
                places.entry(topic).or_default(),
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
                    .unwrap_or((turn % count) as i32);
                partitions.entry(partition).or_default().push(place);
            }
            first += run.len();
        }
        let named = places.into_iter().flat_map(|(topic, partitions)| {
            let name = move |partition| TopicPartition {
                topic: topic.clone(),
                partition,
            };
            partitions
                .into_iter()
                .map(move |(partition, places)| (name(partition), places))
        });
        Ok(named.collect())
    }

    /// A partition that the topic lacks may be one that the broker has not heard of yet, so it gets some time.
    async fn look_up(&mut self, name: &Arc<str>, partition: usize) -> Result<&mut Topic, String> {
        let now = Instant::now();
        let topic = self.known.entry(name.clone()).or_insert(Topic {
            partitions: 0,
            trusted_until: now,
            turn: 0,
        });
        let mut give_up_at = None;
        while topic.partitions <= partition || topic.trusted_until < Instant::now() {
            let counting = self
                .io
                .spawn(self.topics.clone().count(name.clone()).in_current_span());
            topic.partitions = AbortOnDropHandle::new(counting)
                .await
                .map_err(|error| error.to_string())??;
            topic.trusted_until = Instant::now() + COUNT_LIFETIME;
            if topic.partitions <= partition {
                if *give_up_at.get_or_insert(Instant::now() + GROWTH_PATIENCE) < Instant::now() {
                    return Err(format!(
                        "a record is for partition {} of the topic {name}, whose last partition is {}",
                        partition as i32,
                        topic.partitions - 1
                    ));
                }
                tokio::time::sleep(GROWTH_PATIENCE / 50).await;
            }
        }
        Ok(topic)
    }
}
