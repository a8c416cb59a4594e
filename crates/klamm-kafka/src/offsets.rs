//! Asking a leader where its logs and its epochs end.
//!
//! Each call returns one result for each partition, in the order asked.

use std::collections::BTreeMap;

use futures_util::future::join_all;
use kafka_protocol::messages::list_offsets_request::{ListOffsetsPartition, ListOffsetsTopic};
use kafka_protocol::messages::offset_for_leader_epoch_request::{
    OffsetForLeaderPartition, OffsetForLeaderTopic,
};
use kafka_protocol::messages::{BrokerId, ListOffsetsRequest, OffsetForLeaderEpochRequest};

use crate::client::To;
use crate::denial::on_topic;
use crate::metadata::{by_topic, topic_name};
use crate::{Client, Code, Isolation, Metadata, NodeId, Operation, Result, TopicPartition};

/// Identifies a client, as opposed to a follower or a debugging tool.
const CONSUMER: BrokerId = BrokerId(-1);
/// Before this version, which came with Kafka 2.3, asking about epochs takes the rights of a broker.
const EPOCHS_FOR_CLIENTS: i16 = 3;

/// A place in a log.
#[derive(Debug, Clone, Copy)]
pub enum Bound {
    Start,
    /// The offset after the last that a reader with this isolation is served.
    End(Isolation),
    /// The first record with at least this timestamp, or -1 if there is none.
    Time(i64),
}

/// The newest epoch of a leader's log that is not above the one asked for, and where it ends.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct EpochEnd {
    pub epoch: i32,
    pub offset: i64,
}

impl Client {
    pub async fn log_bounds(
        &self,
        leader: NodeId,
        partitions: &[TopicPartition],
        bound: Bound,
    ) -> Result<Vec<Result<i64>>> {
        let (timestamp, isolation) = match bound {
            Bound::Start => (-2, Isolation::ReadUncommitted),
            Bound::End(isolation) => (-1, isolation),
            Bound::Time(timestamp) => (timestamp, Isolation::ReadUncommitted),
        };
        let topics =
            by_topic(partitions, |partition| partition)
                .into_iter()
                .map(|(topic, partitions)| {
                    let partitions = partitions.iter().map(|asked| {
                        ListOffsetsPartition::default()
                            .with_partition_index(asked.partition)
                            .with_timestamp(timestamp)
                    });
                    ListOffsetsTopic::default()
                        .with_name(topic_name(topic))
                        .with_partitions(partitions.collect())
                });
        let request = ListOffsetsRequest::default()
            .with_replica_id(CONSUMER)
            .with_isolation_level(isolation as i8)
            .with_topics(topics.collect());
        let (reply, _) = self.call(To::Node(leader), &request, 2..=7).await?;
        let answers = reply.topics.iter().flat_map(|topic| {
            topic.partitions.iter().map(|answer| {
                let takes = [on_topic(Operation::DESCRIBE, &topic.name)];
                let offset = self
                    .check_for(answer.error_code, None, &takes)
                    .map(|()| answer.offset);
                ((topic.name.as_str(), answer.partition_index), offset)
            })
        });
        Ok(self.per_item(partitions.iter().map(TopicPartition::key), answers))
    }

    /// Like [`log_bounds`](Self::log_bounds), for partitions of any leaders. A leader that fails affects only its own.
    pub async fn bounds_at_leaders(
        &self,
        metadata: &Metadata,
        partitions: &[TopicPartition],
        bound: Bound,
    ) -> Vec<Result<i64>> {
        let (mut bounds, mut places) = (Vec::new(), BTreeMap::<NodeId, Vec<usize>>::new());
        for (place, partition) in partitions.iter().enumerate() {
            // Each -1 is replaced by its leader's answer.
            bounds.push(metadata.leader(partition).map(|leader| {
                places.entry(leader.node).or_default().push(place);
                -1
            }));
        }
        let asked = places.into_iter().map(async |(node, places)| {
            let own = Vec::from_iter(places.iter().map(|place| partitions[*place].clone()));
            (places, self.log_bounds(node, &own, bound).await)
        });
        for (places, answers) in join_all(asked).await {
            let answers = answers.unwrap_or_else(|error| vec![Err(error); places.len()]);
            for (place, answer) in places.into_iter().zip(answers) {
                bounds[place] = answer;
            }
        }
        bounds
    }

    /// The offset at which each given leader epoch ends in the leader's log, or `None` if it cannot tell.
    ///
    /// Whatever a reader took from that epoch at or after this offset has been truncated.
    pub async fn epoch_ends(
        &self,
        leader: NodeId,
        epochs: &[(TopicPartition, i32)],
    ) -> Result<Vec<Result<Option<EpochEnd>>>> {
        if epochs.is_empty() {
            return Ok(Vec::new());
        }
        let topics = by_topic(epochs, |(partition, _)| partition)
            .into_iter()
            .map(|(topic, epochs)| {
                let partitions = epochs.iter().map(|(asked, epoch)| {
                    OffsetForLeaderPartition::default()
                        .with_partition(asked.partition)
                        .with_leader_epoch(*epoch)
                });
                OffsetForLeaderTopic::default()
                    .with_topic(topic_name(topic))
                    .with_partitions(partitions.collect())
            });
        let request = OffsetForLeaderEpochRequest::default()
            .with_replica_id(CONSUMER)
            .with_topics(topics.collect());
        let (reply, version) = self.call(To::Node(leader), &request, 2..=4).await?;
        let answers = reply.topics.iter().flat_map(|topic| {
            topic.partitions.iter().map(|answer| {
                let known =
                    (answer.leader_epoch >= 0 && answer.end_offset >= 0).then_some(EpochEnd {
                        epoch: answer.leader_epoch,
                        offset: answer.end_offset,
                    });
                let takes = [on_topic(Operation::DESCRIBE, &topic.topic)];
                let end = match self.check_for(answer.error_code, None, &takes) {
                    Err(error)
                        if version < EPOCHS_FOR_CLIENTS
                            && error.code() == Some(Code::ClusterAuthorizationFailed) =>
                    {
                        Ok(None)
                    }
                    checked => checked.map(|()| known),
                };
                ((topic.topic.as_str(), answer.partition), end)
            })
        });
        Ok(self.per_item(epochs.iter().map(|(partition, _)| partition.key()), answers))
    }
}
