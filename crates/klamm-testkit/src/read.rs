//! Reading topics back with librdkafka.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use rdkafka::message::{BorrowedMessage, Headers};
use rdkafka::{Message, Offset, TopicPartitionList};

use crate::{Cluster, PATIENCE, Record, wait_for};

/// A consumer's `isolation.level`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Isolation {
    /// Leaves out aborted records, and stops at an open transaction.
    Committed,
    /// Everything up to the high watermark.
    Uncommitted,
}

/// A record that is still in the consumer's buffer.
pub struct RecordView<'a>(pub(crate) BorrowedMessage<'a>);

impl RecordView<'_> {
    /// The partition.
    pub fn partition(&self) -> i32 {
        self.0.partition()
    }

    /// The key, unless it is null.
    pub fn key(&self) -> Option<&[u8]> {
        self.0.key()
    }

    /// The value, unless it is null.
    pub fn value(&self) -> Option<&[u8]> {
        self.0.payload()
    }

    /// The timestamp, if the record has one.
    pub fn timestamp(&self) -> Option<i64> {
        self.0.timestamp().to_millis()
    }

    /// Copies the whole record.
    pub fn to_record(&self) -> Record {
        let headers = self.0.headers().into_iter().flat_map(Headers::iter);
        Record {
            partition: self.partition(),
            offset: self.0.offset(),
            key: self.key().map(Vec::from),
            value: self.value().map(Vec::from),
            headers: headers
                .map(|header| (header.key.to_owned(), header.value.map(Vec::from)))
                .collect(),
            timestamp: self.timestamp(),
        }
    }
}

impl Cluster {
    /// All of a topic's records, by partition and then offset. A missing topic has none.
    #[track_caller]
    pub fn read(&self, topic: &str, isolation: Isolation) -> Vec<Record> {
        let mut records = Vec::new();
        self.scan(topic, isolation, |view| records.push(view.to_record()));
        records.sort_by_key(|record| record.partition);
        records
    }

    /// Waits until a topic exists and holds at least `count` committed records, and returns all.
    #[track_caller]
    pub fn wait_for_records(&self, topic: &str, count: usize) -> Vec<Record> {
        wait_for(&format!("{count} records in {topic}"), PATIENCE, || {
            // Offsets are far cheaper to ask for, and never fewer than the records.
            let offsets = self.end_offsets(topic);
            if offsets.iter().sum::<i64>() < count as i64 {
                return Err(format!("its end offsets are {offsets:?}"));
            }
            match self.read(topic, Isolation::Committed) {
                records if records.len() >= count => Ok(records),
                records => Err(format!("it has {}", records.len())),
            }
        })
    }

    /// Waits until every one of `expected` is in a topic, repeats or not, and returns all records.
    #[track_caller]
    pub fn wait_for_all(&self, topic: &str, expected: &[Record]) -> Vec<Record> {
        wait_for(&format!("a full copy in {topic}"), PATIENCE, || {
            let records = self.wait_for_records(topic, expected.len());
            match crate::compare(expected, &records) {
                comparison if comparison.missing.is_empty() => Ok(records),
                comparison => Err(comparison),
            }
        })
    }

    /// Shows each of a topic's records to `visit`, in order within its partition, and keeps none.
    /// Every batch's checksum is verified.
    #[track_caller]
    pub fn scan(&self, topic: &str, isolation: Isolation, mut visit: impl FnMut(&RecordView<'_>)) {
        let mut unfinished: HashSet<_> = (0..self.partition_count(topic) as i32).collect();
        if unfinished.is_empty() {
            return;
        }
        let consumer = self.consumer(isolation);
        let mut assignment = TopicPartitionList::new();
        for &partition in &unfinished {
            assignment
                .add_partition_offset(topic, partition, Offset::Beginning)
                .expect("the beginning is a valid offset");
        }
        consumer.assign(&assignment).expect("cannot assign");

        let deadline = Instant::now() + PATIENCE * 2;
        let mut last_error = None;
        while !unfinished.is_empty() {
            match consumer.poll(Duration::from_millis(100)) {
                Some(Ok(message)) => visit(&RecordView(message)),
                Some(Err(KafkaError::PartitionEOF(partition))) => {
                    unfinished.remove(&partition);
                }
                Some(Err(error)) if is_damage(&error) => panic!("cannot read {topic}: {error}"),
                Some(Err(error)) => last_error = Some(error),
                None => {}
            }
            assert!(
                Instant::now() < deadline,
                "partitions {unfinished:?} of {topic} were not read to the end: {last_error:?}"
            );
        }
    }

    fn consumer(&self, isolation: Isolation) -> BaseConsumer {
        let level = match isolation {
            Isolation::Committed => "read_committed",
            Isolation::Uncommitted => "read_uncommitted",
        };
        self.client_config()
            .set("group.id", "klamm-testkit")
            .set("enable.auto.commit", "false")
            .set("enable.auto.offset.store", "false")
            .set("enable.partition.eof", "true")
            .set("auto.offset.reset", "earliest")
            .set("isolation.level", level)
            .set("check.crcs", "true")
            .set("fetch.wait.max.ms", "10")
            .set("fetch.error.backoff.ms", "20")
            .set("fetch.queue.backoff.ms", "2")
            .set("fetch.max.bytes", "4194304")
            .create()
            .expect("cannot create a consumer")
    }
}

/// Whether the client has given up on a batch, as opposed to an error that it retries.
fn is_damage(error: &KafkaError) -> bool {
    use RDKafkaErrorCode::{BadCompression, BadMessage, NotImplemented};
    matches!(
        error.rdkafka_error_code(),
        Some(BadMessage | BadCompression | NotImplemented)
    )
}
