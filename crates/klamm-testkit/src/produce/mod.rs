//! Writing records in batches of a chosen shape, through librdkafka or Kafka's Java producer.

mod java;
mod native;

use std::collections::BTreeMap;
use std::sync::Mutex;

use self::java::JavaClient;
use self::native::NativeClient;
use crate::wait::lock;
use crate::{Cluster, Codec, Record, Version, unique};

/// Describes a [`Producer`].
pub struct ProducerBuilder<'a> {
    cluster: &'a Cluster,
    batch: usize,
    java: bool,
    /// Settings whose names both clients share, and the caller's own.
    settings: BTreeMap<String, String>,
}

impl Cluster {
    /// Describes a producer: by default librdkafka, uncompressed, with 100 records a batch. It is
    /// idempotent except on the releases that can store the old message formats.
    pub fn producer(&self) -> ProducerBuilder<'_> {
        let builder = ProducerBuilder {
            cluster: self,
            batch: 100,
            java: false,
            settings: BTreeMap::new(),
        };
        let idempotent = matches!(self.version(), Version::V3_9 | Version::V4_3);
        builder
            .set("enable.idempotence", &idempotent.to_string())
            .set("acks", "all")
            .set("max.in.flight.requests.per.connection", "1")
            // Only a full batch or a flush sends, so batch boundaries never depend on timing.
            .set("linger.ms", "60000")
    }

    /// Writes records with the default producer.
    #[track_caller]
    pub fn produce(&self, topic: &str, records: &[Record]) {
        self.producer().open().send(topic, records);
    }
}

impl ProducerBuilder<'_> {
    /// Compresses with `codec`. librdkafka leaves a batch plain if it would not shrink.
    pub fn codec(self, codec: Codec) -> Self {
        self.set("compression.type", &codec.to_string())
    }

    /// Puts `records` in each batch. A partition's last batch of each send holds the remainder.
    pub fn batch(mut self, records: usize) -> Self {
        self.batch = records;
        self
    }

    /// Uses Kafka's Java producer, which also ends a batch at 4 MiB.
    pub fn java(mut self) -> Self {
        self.java = true;
        self
    }

    /// Gives the producer a transactional id of its own.
    pub fn transactional(self) -> Self {
        self.set("transactional.id", &unique("testkit"))
            .set("enable.idempotence", "true")
            .set("transaction.timeout.ms", "300000")
    }

    /// Sets one of the chosen client's own settings.
    pub fn set(mut self, key: &str, value: &str) -> Self {
        self.settings.insert(key.to_owned(), value.to_owned());
        self
    }

    /// Starts the producer.
    #[track_caller]
    pub fn open(self) -> Producer {
        let mut client: Box<dyn Client> = if self.java {
            Box::new(JavaClient::open(&self))
        } else {
            Box::new(NativeClient::open(&self))
        };
        if self.settings.contains_key("transactional.id") {
            client.transact(Step::Init);
        }
        Producer(Mutex::new(client))
    }
}

#[derive(Clone, Copy, Debug)]
enum Step {
    Init,
    Begin,
    Commit,
    Abort,
}

trait Client: Send {
    fn send(&mut self, topic: &str, records: &[Record]);
    fn transact(&mut self, step: Step);
}

/// A running producer.
pub struct Producer(Mutex<Box<dyn Client>>);

impl Producer {
    /// Writes records and waits until the broker has acknowledged them all.
    pub fn send(&self, topic: &str, records: &[Record]) {
        lock(&self.0).send(topic, records);
    }

    /// Opens a transaction.
    pub fn begin(&self) {
        lock(&self.0).transact(Step::Begin);
    }

    /// Commits the open transaction. The broker writes its markers a moment later.
    pub fn commit(&self) {
        lock(&self.0).transact(Step::Commit);
    }

    /// Aborts the open transaction. The broker writes its markers a moment later.
    pub fn abort(&self) {
        lock(&self.0).transact(Step::Abort);
    }

    /// Writes records in a transaction of their own and commits it.
    pub fn send_committed(&self, topic: &str, records: &[Record]) {
        self.begin();
        self.send(topic, records);
        self.commit();
    }

    /// Writes records to the log in a transaction of their own and aborts it.
    pub fn send_aborted(&self, topic: &str, records: &[Record]) {
        self.begin();
        self.send(topic, records);
        self.abort();
    }
}
