//! What consumer groups have committed, read and set with librdkafka.

use std::ops::Range;
use std::time::Duration;

use rdkafka::consumer::{BaseConsumer, CommitMode, Consumer};
use rdkafka::{Offset, TopicPartitionList};

use crate::{Cluster, PATIENCE, Record, wait_for};

impl Cluster {
    /// Commits an offset for a group that has no members.
    #[track_caller]
    pub fn commit_offset(&self, group: &str, topic: &str, partition: i32, offset: i64) {
        self.commit_noted(group, (topic, partition), offset, "");
    }

    /// The same with commit metadata.
    #[track_caller]
    pub fn commit_noted(
        &self,
        group: &str,
        (topic, partition): (&str, i32),
        offset: i64,
        metadata: &str,
    ) {
        let mut config = self.client_config();
        let consumer: BaseConsumer = config
            .set("group.id", group)
            .create()
            .expect("cannot make a consumer");
        let mut list = TopicPartitionList::new();
        let mut entry = list.add_partition(topic, partition);
        entry
            .set_offset(Offset::Offset(offset))
            .expect("a negative offset");
        entry.set_metadata(metadata);
        wait_for(&format!("a commit of {group}"), PATIENCE, || {
            consumer.commit(&list, CommitMode::Sync)
        });
    }

    /// Commits an offset in each partition for each group whose name is `stem` and one of the numbers. Needs Kafka 3.9.
    #[track_caller]
    pub fn commit_for_many(&self, stem: &str, numbers: Range<usize>, topic: &str, offset: i64) {
        let partitions = self.partition_count(topic);
        // Java's client takes quadratic time over the calls that it has open.
        for start in numbers.clone().step_by(100) {
            let end = numbers.end.min(start + 100);
            self.operate(&format!(
                "commit {topic} {partitions} {offset} {stem} {start} {end}"
            ));
        }
    }

    /// Reads `count` records in a group that has no other member, or all that are left, and commits behind them.
    #[track_caller]
    pub fn consume(&self, group: &str, topic: &str, count: usize) -> Vec<Record> {
        let mut member = self.member(group, topic);
        let records = member.read(count);
        member.commit_and_leave();
        records
    }

    /// Waits until the coordinator has given up on every member of a group.
    #[track_caller]
    pub fn wait_for_empty_group(&self, group: &str) {
        let consumer: BaseConsumer = self
            .client_config()
            .create()
            .expect("cannot make a consumer");
        wait_for(&format!("the group {group} to be empty"), PATIENCE, || {
            let list = consumer.fetch_group_list(Some(group), Duration::from_secs(5));
            let list = list.map_err(|error| error.to_string())?;
            match list
                .groups()
                .iter()
                .map(|own| own.state())
                .find(|own| *own != "Empty")
            {
                Some(state) => Err(format!("it is {state}")),
                None => Ok(()),
            }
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
