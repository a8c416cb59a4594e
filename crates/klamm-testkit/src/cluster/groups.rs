//! What consumer groups have committed, read and set with librdkafka.

use std::time::Duration;

use rdkafka::consumer::{BaseConsumer, CommitMode, Consumer};
use rdkafka::{Offset, TopicPartitionList};

use crate::{Cluster, PATIENCE, wait_for};

impl Cluster {
    /// Commits an offset for a group that has no members.
    #[track_caller]
    pub fn commit_offset(&self, group: &str, topic: &str, partition: i32, offset: i64) {
        let mut config = self.client_config();
        let consumer: BaseConsumer = config
            .set("group.id", group)
            .create()
            .expect("cannot make a consumer");
        let mut list = TopicPartitionList::new();
        list.add_partition_offset(topic, partition, Offset::Offset(offset))
            .expect("a negative offset");
        wait_for(&format!("a commit of {group}"), PATIENCE, || {
            consumer.commit(&list, CommitMode::Sync)
        });
    }

    /// The group's offset in each of the topic's partitions.
    #[track_caller]
    pub fn committed(&self, group: &str, topic: &str) -> Vec<Option<i64>> {
        let mut config = self.client_config();
        let consumer: BaseConsumer = config
            .set("group.id", group)
            .create()
            .expect("cannot make a consumer");
        let mut asked = TopicPartitionList::new();
        asked.add_partition_range(topic, 0, self.partition_count(topic) as i32 - 1);
        let answer = wait_for(&format!("the offsets of {group}"), PATIENCE, || {
            consumer.committed_offsets(asked.clone(), Duration::from_secs(5))
        });
        let offset = |entry: &rdkafka::topic_partition_list::TopicPartitionListElem<'_>| match entry
            .offset()
        {
            Offset::Offset(offset) => Some(offset),
            _ => None,
        };
        answer.elements().iter().map(offset).collect()
    }
}
