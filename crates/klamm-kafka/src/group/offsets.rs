//! The offsets that a consumer group has committed.

use std::collections::BTreeMap;

use kafka_protocol::messages::offset_commit_request::{
    OffsetCommitRequestPartition, OffsetCommitRequestTopic,
};
use kafka_protocol::messages::offset_delete_request::{
    OffsetDeleteRequestPartition, OffsetDeleteRequestTopic,
};
use kafka_protocol::messages::offset_fetch_request::OffsetFetchRequestTopic;
use kafka_protocol::messages::{
    ApiKey, DeleteGroupsRequest, OffsetCommitRequest, OffsetCommitResponse, OffsetDeleteRequest,
    OffsetFetchRequest,
};

use super::{Coordinator, Seat, text};
use crate::client::To;
use crate::denial::{on_group, on_topic};
use crate::metadata::{by_topic, topic_name};
use crate::{Client, Code, Operation, Result, TopicId, TopicPartition};

/// The offset of the next record to read, and what tells the log that it belongs to from another.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Position {
    pub offset: i64,
    /// The leader epoch of the last record read.
    pub epoch: Option<i32>,
    /// A group does not store it.
    pub topic_id: Option<TopicId>,
}

impl From<i64> for Position {
    fn from(offset: i64) -> Self {
        Self {
            offset,
            epoch: None,
            topic_id: None,
        }
    }
}

impl Coordinator {
    /// The offsets of `partitions`, or of all. A partition without one is left out.
    ///
    /// While an open transaction holds an offset, this fails with a transient error.
    pub async fn committed(
        &self,
        partitions: Option<&[TopicPartition]>,
    ) -> Result<BTreeMap<TopicPartition, Position>> {
        let topics = partitions.map(|partitions| {
            let topics = by_topic(partitions, |partition| partition).into_iter();
            let topic = |(topic, partitions): (&str, Vec<&TopicPartition>)| {
                OffsetFetchRequestTopic::default()
                    .with_name(topic_name(topic))
                    .with_partition_indexes(partitions.iter().map(|own| own.partition).collect())
            };
            topics.map(topic).collect()
        });
        let version = self
            .client
            .version(To::Node(self.node), ApiKey::OffsetFetch, 2..=7)
            .await?;
        let request = OffsetFetchRequest::default()
            .with_group_id(self.id())
            .with_topics(topics)
            .with_require_stable(version >= 7);
        let (reply, _) = self
            .client
            .call(To::Node(self.node), &request, 2..=7)
            .await?;
        self.check(reply.error_code, Operation::DESCRIBE)?;
        let mut offsets = BTreeMap::new();
        for topic in &reply.topics {
            let name: std::sync::Arc<str> = topic.name.as_str().into();
            for answer in &topic.partitions {
                self.client.check_for(
                    answer.error_code,
                    None,
                    &[on_topic(Operation::DESCRIBE, &name)],
                )?;
                if answer.committed_offset >= 0 {
                    let (topic, partition) = (name.clone(), answer.partition_index);
                    let epoch = Some(answer.committed_leader_epoch).filter(|epoch| *epoch >= 0);
                    offsets.insert(
                        TopicPartition { topic, partition },
                        Position {
                            epoch,
                            ..answer.committed_offset.into()
                        },
                    );
                }
            }
        }
        Ok(offsets)
    }

    /// One result for each offset. Without a seat, the group must have no members.
    pub async fn commit(
        &self,
        seat: Option<&Seat>,
        offsets: &[(TopicPartition, Position)],
    ) -> Result<Vec<Result<()>>> {
        let topics = by_topic(offsets, |(partition, _)| partition)
            .into_iter()
            .map(|(topic, offsets)| {
                let partitions = offsets.iter().map(|(partition, position)| {
                    OffsetCommitRequestPartition::default()
                        .with_partition_index(partition.partition)
                        .with_committed_offset(position.offset)
                        .with_committed_leader_epoch(position.epoch.unwrap_or(-1))
                });
                OffsetCommitRequestTopic::default()
                    .with_name(topic_name(topic))
                    .with_partitions(partitions.collect())
            });
        let request = OffsetCommitRequest::default()
            .with_group_id(self.id())
            .with_generation_id_or_member_epoch(seat.map_or(-1, |seat| seat.generation))
            .with_member_id(text(seat.map_or("", |seat| &seat.member_id)))
            .with_topics(topics.collect());
        let (reply, _) = self
            .client
            .call(To::Node(self.node), &request, 6..=8)
            .await?;
        let partitions = offsets.iter().map(|(partition, _)| partition);
        Ok(self
            .client
            .commit_results(&self.group.id, partitions, &reply))
    }

    /// Removes the offsets of topics that no member reads. Needs Kafka 2.4.
    pub async fn delete_offsets(&self, partitions: &[TopicPartition]) -> Result<()> {
        let topics =
            by_topic(partitions, |partition| partition)
                .into_iter()
                .map(|(topic, partitions)| {
                    let partition = |own: &&TopicPartition| {
                        OffsetDeleteRequestPartition::default().with_partition_index(own.partition)
                    };
                    OffsetDeleteRequestTopic::default()
                        .with_name(topic_name(topic))
                        .with_partitions(partitions.iter().map(partition).collect())
                });
        let request = OffsetDeleteRequest::default()
            .with_group_id(self.id())
            .with_topics(topics.collect());
        let (reply, _) = self
            .client
            .call(To::Node(self.node), &request, 0..=0)
            .await?;
        self.check_removal(reply.error_code, "")?;
        for topic in &reply.topics {
            for answer in &topic.partitions {
                self.check_removal(answer.error_code, &topic.name)?;
            }
        }
        Ok(())
    }

    /// Removes a group that has no members, with all its offsets.
    pub async fn delete_group(&self) -> Result<()> {
        let request = DeleteGroupsRequest::default().with_groups_names(vec![self.id()]);
        let (reply, _) = self
            .client
            .call(To::Node(self.node), &request, 0..=2)
            .await?;
        reply
            .results
            .iter()
            .try_for_each(|result| self.check_removal(result.error_code, ""))
    }

    /// What does not exist needs no removing.
    fn check_removal(&self, code: i16, topic: &str) -> Result<()> {
        let takes = [
            on_group(Operation::DELETE, &self.group.id),
            on_topic(Operation::READ, topic),
        ];
        match Code::try_from_code(code) {
            Some(Code::GroupIdNotFound | Code::UnknownTopicOrPartition) => Ok(()),
            _ => self.client.check_for(code, None, &takes),
        }
    }
}

impl Client {
    pub(super) fn commit_results<'a>(
        &self,
        group: &str,
        asked: impl Iterator<Item = &'a TopicPartition>,
        reply: &'a OffsetCommitResponse,
    ) -> Vec<Result<()>> {
        let answers = reply.topics.iter().flat_map(|topic| {
            topic.partitions.iter().map(|answer| {
                let takes = [
                    on_group(Operation::READ, group),
                    on_topic(Operation::READ, &topic.name),
                ];
                (
                    (topic.name.as_str(), answer.partition_index),
                    self.check_for(answer.error_code, None, &takes),
                )
            })
        });
        self.per_item(asked.map(TopicPartition::key), answers)
    }
}
