//! The records that are written to the source. Each follows from its place, so a copy can be checked on its own.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicI32, Ordering::SeqCst};
use std::sync::{Arc, LazyLock, Mutex};
use std::thread;
use std::time::Duration;

use fastrand::Rng;
use klamm_testkit::{Cluster, PATIENCE, Record, lock, now_ms, wait_for};
use rdkafka::error::{KafkaError, KafkaResult};
use rdkafka::message::{DeliveryResult, Header, OwnedHeaders};
use rdkafka::producer::{BaseRecord, Producer, ProducerContext, ThreadedProducer};
use rdkafka::{ClientContext, Message};

use crate::background::Background;
use crate::judge::Original;

/// Those that each topic starts with. They get a burst in turn.
pub const PARTITIONS: i32 = 3;
const TICK: Duration = Duration::from_millis(100);
const BURST: u64 = 20;
const KEYS: u64 = 50;
const NUMBER: &str = "number";

static START_MS: LazyLock<i64> = LazyLock::new(now_ms);

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Topic {
    Plain,
    Compacted,
    Transactional,
}

impl Topic {
    pub const ALL: [Self; 3] = [Self::Plain, Self::Compacted, Self::Transactional];

    pub fn name(self) -> &'static str {
        match self {
            Self::Plain => "plain",
            Self::Compacted => "compacted",
            Self::Transactional => "transactional",
        }
    }

    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|own| own.name() == name)
    }

    /// The cleaner is eager enough to overtake a mirror that stands still for a few seconds.
    fn configs(self) -> &'static [(&'static str, &'static str)] {
        match self {
            Self::Compacted => &[
                ("cleanup.policy", "compact"),
                ("segment.ms", "2000"),
                ("min.cleanable.dirty.ratio", "0.01"),
            ],
            _ => &[],
        }
    }

    fn codec(self) -> &'static str {
        match self {
            Self::Plain => "lz4",
            Self::Compacted => "none",
            Self::Transactional => "zstd",
        }
    }

    /// Numbers count from 0 in each partition.
    pub fn record(self, partition: i32, number: u64) -> Record {
        let mut rng = Rng::with_seed(number << 16 | (partition as u64) << 2 | self as u64);
        let key = rng.u64(..KEYS);
        let value = format!("{} {partition} {number} ", self.name()).repeat(rng.usize(..20));
        Record {
            key: (self == Self::Compacted || key > 4).then(|| format!("key {key}").into()),
            value: (rng.u8(..20) > 0).then(|| value.into()),
            ..Record::default()
        }
        .partition(partition)
        .header(NUMBER, number.to_string())
        .timestamp(*START_MS + number as i64 * 10)
    }

    /// The number of a record that is exactly as it was written.
    pub fn identify(self, found: Record) -> Option<u64> {
        let digits = found.headers.first()?.1.as_deref()?;
        let number = str::from_utf8(digits).ok()?.parse().ok()?;
        let is_intact = self.record(found.partition, number) == Record { offset: 0, ..found };
        is_intact.then_some(number)
    }
}

/// For each partition, what the source has acknowledged, less aborted transactions.
pub type Ledger = BTreeMap<i32, Vec<Original>>;

pub struct Traffic {
    writers: [Background<Writer>; 3],
    /// The number of partitions of the plain topic.
    width: Arc<AtomicI32>,
}

impl Traffic {
    pub fn start(source: &Cluster) -> Self {
        let width = Arc::new(AtomicI32::new(PARTITIONS));
        let writers = Topic::ALL.map(|topic| {
            source.create_topic(topic.name(), PARTITIONS as usize, topic.configs());
            Background::repeat(Writer::new(source, topic, width.clone()), Writer::tick)
        });
        Self { writers, width }
    }

    pub fn add_partition(&self, source: &Cluster) {
        let total = self.width.load(SeqCst) + 1;
        source.add_partitions(Topic::Plain.name(), total as usize);
        self.width.store(total, SeqCst);
    }

    /// In the order of [`Topic::ALL`].
    pub fn finish(self) -> [Ledger; 3] {
        self.writers.map(|own| own.finish().close())
    }
}

#[derive(Default)]
struct Receipts(Mutex<Vec<(i32, Original)>>);

impl ClientContext for Receipts {}

impl ProducerContext for Receipts {
    type DeliveryOpaque = usize;

    fn delivery(&self, result: &DeliveryResult<'_>, number: usize) {
        if let Ok(message) = result {
            let (number, offset) = (number as u64, message.offset());
            lock(&self.0).push((message.partition(), Original { number, offset }));
        }
    }
}

struct Writer {
    topic: Topic,
    producer: ThreadedProducer<Receipts>,
    width: Arc<AtomicI32>,
    ticks: i32,
    next: BTreeMap<i32, u64>,
    ledger: Ledger,
}

impl Writer {
    fn new(source: &Cluster, topic: Topic, width: Arc<AtomicI32>) -> Self {
        let mut config = source.client_config();
        config
            .set("enable.idempotence", "true")
            .set("compression.type", topic.codec())
            .set("topic.metadata.refresh.interval.ms", "1000")
            .set("socket.timeout.ms", "10000")
            .set("log_level", "0");
        if topic == Topic::Transactional {
            config.set("transactional.id", "traffic");
        }
        let producer: ThreadedProducer<_> =
            (config.create_with_context(Receipts::default())).expect("cannot create a producer");
        if topic == Topic::Transactional {
            wait_for("a transactional id", PATIENCE, || {
                producer.init_transactions(PATIENCE)
            });
        }
        Self {
            topic,
            producer,
            width,
            ticks: 0,
            next: BTreeMap::new(),
            ledger: Ledger::new(),
        }
    }

    fn tick(&mut self) {
        self.ticks += 1;
        if self.topic == Topic::Transactional {
            return self.transact();
        }
        self.burst(self.ticks % PARTITIONS);
        let added = self.width.load(SeqCst) - PARTITIONS;
        if self.topic == Topic::Plain && added > 0 && self.ticks % 4 == 0 {
            self.burst(PARTITIONS + self.ticks / 4 % added);
        }
        thread::sleep(TICK);
        self.book(true);
    }

    /// Every fourth transaction is aborted, after its records have been stored.
    fn transact(&mut self) {
        (self.producer.begin_transaction()).expect("cannot begin a transaction");
        (0..PARTITIONS).for_each(|partition| self.burst(partition));
        thread::sleep(TICK * 2);
        let is_flushed = self.producer.flush(PATIENCE).is_ok();
        let is_committed = is_flushed
            && self.ticks % 4 != 0
            && settle(|| self.producer.commit_transaction(PATIENCE)).is_ok();
        if !is_committed {
            settle(|| self.producer.abort_transaction(PATIENCE)).expect("cannot abort");
        }
        self.book(is_committed);
    }

    /// A record that the client refuses, as for a partition that it does not know yet, is never acknowledged.
    fn burst(&mut self, partition: i32) {
        let next = self.next.entry(partition).or_default();
        for number in *next..*next + BURST {
            let record = self.topic.record(partition, number);
            let (key, value) = (NUMBER, record.headers[0].1.as_ref());
            let mut message =
                BaseRecord::<[u8], [u8], _>::with_opaque_to(self.topic.name(), number as usize)
                    .partition(partition)
                    .headers(OwnedHeaders::new().insert(Header { key, value }));
            (message.key, message.payload) = (record.key.as_deref(), record.value.as_deref());
            message.timestamp = record.timestamp;
            let _ = self.producer.send(message);
        }
        *next += BURST;
    }

    fn book(&mut self, counts: bool) {
        let receipts = std::mem::take(&mut *lock(&self.producer.context().0));
        for (partition, original) in receipts.into_iter().filter(|_| counts) {
            self.ledger.entry(partition).or_default().push(original);
        }
    }

    fn close(mut self) -> Ledger {
        (self.producer.flush(PATIENCE)).expect("the source leaves records unanswered");
        self.book(self.topic != Topic::Transactional);
        self.ledger
    }
}

/// Repeats the end of a transaction until its outcome is known.
fn settle(end: impl Fn() -> KafkaResult<()>) -> KafkaResult<()> {
    wait_for("the end of a transaction", PATIENCE, || match end() {
        Err(KafkaError::Transaction(error)) if error.is_retriable() => Err(error),
        known => Ok(known),
    })
}
