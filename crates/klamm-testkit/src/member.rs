//! A consumer in a group, as an application runs one.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use rdkafka::consumer::{BaseConsumer, CommitMode, Consumer};
use rdkafka::error::{KafkaError, RDKafkaErrorCode};

use crate::read::RecordView;
use crate::{Cluster, PATIENCE, Record, wait_for};

/// A librdkafka consumer of one topic that reads committed records, from the earliest if its group has no offset.
/// Dropping it leaves the group.
pub struct Member {
    consumer: BaseConsumer,
    topic: String,
    partitions: usize,
    finished: HashSet<i32>,
}

impl Cluster {
    /// A consumer of the classic protocol. It joins with its first read.
    #[track_caller]
    pub fn member(&self, group: &str, topic: &str) -> Member {
        self.member_with(group, topic, &[])
    }

    /// The same with further settings, such as `group.protocol`.
    #[track_caller]
    pub fn member_with(&self, group: &str, topic: &str, settings: &[(&str, &str)]) -> Member {
        let mut config = self.client_config();
        config
            .set("group.id", group)
            .set("enable.auto.commit", "false")
            .set("enable.partition.eof", "true")
            .set("auto.offset.reset", "earliest")
            .set("fetch.wait.max.ms", "10");
        for (key, value) in settings {
            config.set(*key, *value);
        }
        let consumer: BaseConsumer = config.create().expect("cannot create a consumer");
        consumer.subscribe(&[topic]).expect("cannot subscribe");
        Member {
            consumer,
            topic: topic.to_owned(),
            partitions: self.partition_count(topic),
            finished: HashSet::new(),
        }
    }
}

impl Member {
    /// The next `count` records, or fewer if every partition ends before. It must be its group's only member.
    #[track_caller]
    pub fn read(&mut self, count: usize) -> Vec<Record> {
        let (mut records, mut last_error) = (Vec::new(), None);
        let deadline = Instant::now() + PATIENCE;
        while records.len() < count && self.finished.len() < self.partitions {
            match self.consumer.poll(Duration::from_millis(100)) {
                Some(Ok(message)) => records.push(RecordView(message).to_record()),
                Some(Err(KafkaError::PartitionEOF(number))) => _ = self.finished.insert(number),
                Some(Err(error)) => last_error = Some(error),
                None => {}
            }
            let (topic, read) = (&self.topic, records.len());
            assert!(
                Instant::now() < deadline,
                "read only {read} records of {topic}: {last_error:?}"
            );
        }
        records
    }

    /// Commits behind what it has read, and leaves the group.
    #[track_caller]
    pub fn commit_and_leave(self) {
        wait_for("a member's commit", PATIENCE, || {
            match self.consumer.commit_consumer_state(CommitMode::Sync) {
                Err(KafkaError::ConsumerCommit(RDKafkaErrorCode::NoOffset)) => Ok(()),
                outcome => outcome,
            }
        });
    }
}
