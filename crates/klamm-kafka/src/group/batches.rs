//! The requests that ask one broker about several groups, or about each in turn where it is too old for that.
//!
//! Each returns one result for each group, in the order asked. The outer error is the connection's.

use std::collections::BTreeMap;
use std::sync::Arc;

use kafka_protocol::messages::offset_fetch_request::OffsetFetchRequestGroup;
use kafka_protocol::messages::{
    ApiKey, ConsumerGroupDescribeRequest, DescribeGroupsRequest, FindCoordinatorRequest, GroupId,
    OffsetFetchRequest,
};
use kafka_protocol::protocol::StrBytes;

use super::text;
use crate::connection::Connection;
use crate::denial::{on_group, on_topic};
use crate::{Client, Code, NodeId, Operation, Result, TopicPartition, config};

/// The first versions that take several groups, both from Kafka 3.0.
const FINDS_MANY: i16 = 4;
const FETCHES_MANY: i16 = 8;
const FETCHES_STABLE: i16 = 7;

/// What a group has stored for a partition, without the leader epoch, which means nothing on another cluster.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Commit {
    pub offset: i64,
    pub metadata: String,
}

pub type Commits = BTreeMap<TopicPartition, Commit>;

/// A topic, and one of its partitions in a reply: the number, the error code, the offset and the metadata.
type Stored<'a> = (&'a str, i32, i16, i64, &'a Option<StrBytes>);

impl Client {
    pub(super) async fn find_coordinators(
        &self,
        connection: &mut Connection,
        groups: &[Arc<str>],
    ) -> Result<Vec<Result<NodeId>>> {
        let found = |group: &str, code, node: NodeId, host: &StrBytes, port| {
            self.check_for(code, None, &[on_group(Operation::DESCRIBE, group)])?;
            self.add_broker(node, config::join(host, port));
            Ok(node)
        };
        let version = (connection.writer).version(ApiKey::FindCoordinator as i16, 1..=4)?;
        if version >= FINDS_MANY {
            let keys = groups.iter().map(|group| text(group));
            let request = FindCoordinatorRequest::default().with_coordinator_keys(keys.collect());
            let (reply, _) = connection.call(&request, version..=version).await?;
            let answers = reply.coordinators.iter().map(|own| {
                let node = found(&own.key, own.error_code, own.node_id.0, &own.host, own.port);
                (own.key.as_str(), node)
            });
            return Ok(self.per_item(names(groups), answers));
        }
        let mut answers = Vec::new();
        for group in groups {
            let request = FindCoordinatorRequest::default().with_key(text(group));
            let (own, _) = connection.call(&request, version..=version).await?;
            answers.push(found(
                group,
                own.error_code,
                own.node_id.0,
                &own.host,
                own.port,
            ));
        }
        Ok(answers)
    }

    pub(super) async fn fetch_commits(
        &self,
        connection: &mut Connection,
        groups: &[Arc<str>],
        stable: bool,
    ) -> Result<Vec<Result<Commits>>> {
        // The two forms of the reply have the same fields in different types.
        macro_rules! commits {
            ($id:expr, $group:expr) => {{
                let stored = $group.topics.iter().flat_map(|topic| {
                    topic.partitions.iter().map(|own| {
                        let (number, offset) = (own.partition_index, own.committed_offset);
                        (
                            topic.name.as_str(),
                            number,
                            own.error_code,
                            offset,
                            &own.metadata,
                        )
                    })
                });
                self.read_commits($id, $group.error_code, stored)
            }};
        }
        let version = (connection.writer).version(ApiKey::OffsetFetch as i16, 2..=8)?;
        let request =
            OffsetFetchRequest::default().with_require_stable(stable && version >= FETCHES_STABLE);
        if version >= FETCHES_MANY {
            let asked = ids(groups).map(|id| {
                let group = OffsetFetchRequestGroup::default().with_group_id(id);
                group.with_topics(None)
            });
            let request = request.with_groups(asked.collect());
            let (reply, _) = connection.call(&request, version..=version).await?;
            let answers = (reply.groups.iter())
                .map(|own| (own.group_id.as_str(), commits!(&own.group_id, own)));
            return Ok(self.per_item(names(groups), answers));
        }
        let mut answers = Vec::new();
        for id in ids(groups) {
            let request = request.clone().with_group_id(id.clone()).with_topics(None);
            let (reply, _) = connection.call(&request, version..=version).await?;
            answers.push(commits!(&id, reply));
        }
        Ok(answers)
    }

    fn read_commits<'a>(
        &self,
        group: &str,
        code: i16,
        stored: impl Iterator<Item = Stored<'a>>,
    ) -> Result<Commits> {
        let (mut commits, mut topic) = (Commits::new(), Arc::<str>::from(""));
        if code != Code::GroupIdNotFound.code() {
            self.check_for(code, None, &[on_group(Operation::DESCRIBE, group)])?;
        }
        for (name, partition, code, offset, metadata) in stored {
            self.check_for(code, None, &[on_topic(Operation::DESCRIBE, name)])?;
            if *topic != *name {
                topic = name.into();
            }
            if offset >= 0 {
                let (topic, metadata) = (topic.clone(), metadata.as_deref().unwrap_or("").into());
                commits.insert(
                    TopicPartition { topic, partition },
                    Commit { offset, metadata },
                );
            }
        }
        Ok(commits)
    }

    pub(super) async fn have_members(
        &self,
        connection: &mut Connection,
        groups: &[Arc<str>],
    ) -> Result<Vec<Result<bool>>> {
        let request = DescribeGroupsRequest::default().with_groups(ids(groups).collect());
        let (reply, _) = connection.call(&request, 0..=5).await?;
        let answers = reply.groups.iter().map(|own| {
            let is_active = match own.group_state.as_str() {
                // A group of the newer protocol looks like none at all.
                "Dead" => None,
                state => Some(state != "Empty"),
            };
            let takes = [on_group(Operation::DESCRIBE, &own.group_id)];
            let checked = self.check_for(own.error_code, None, &takes);
            (own.group_id.as_str(), checked.map(|()| is_active))
        });
        let classic = self.per_item(names(groups), answers);
        let others = groups.iter().zip(&classic);
        let others = others.filter(|(_, answer)| matches!(answer, Ok(None)));
        let others = Vec::from_iter(others.map(|(group, _)| group.clone()));
        let mut newer = self
            .have_newer_members(connection, &others)
            .await?
            .into_iter();
        let answers = classic.into_iter().map(|answer| match answer? {
            Some(is_active) => Ok(is_active),
            None => newer.next().unwrap_or(Ok(false)),
        });
        Ok(answers.collect())
    }

    /// Gives no answers if the broker has only the classic protocol.
    async fn have_newer_members(
        &self,
        connection: &mut Connection,
        groups: &[Arc<str>],
    ) -> Result<Vec<Result<bool>>> {
        let version = (connection.writer).version(ApiKey::ConsumerGroupDescribe as i16, 0..=1);
        if groups.is_empty() || version.is_err() {
            return Ok(Vec::new());
        }
        let request = ConsumerGroupDescribeRequest::default().with_group_ids(ids(groups).collect());
        let (reply, _) = connection.call(&request, 0..=1).await?;
        let answers = reply.groups.iter().map(|own| {
            let is_active = match Code::try_from_code(own.error_code) {
                None => Ok(!own.members.is_empty()),
                Some(Code::GroupIdNotFound | Code::UnsupportedVersion) => Ok(false),
                // It is about the topics of the group's members.
                Some(Code::TopicAuthorizationFailed) => Ok(true),
                Some(code) => Err(self.answered(code, None)),
            };
            (own.group_id.as_str(), is_active)
        });
        Ok(self.per_item(names(groups), answers))
    }
}

fn names(groups: &[Arc<str>]) -> impl Iterator<Item = &str> {
    groups.iter().map(|group| &**group)
}

fn ids(groups: &[Arc<str>]) -> impl Iterator<Item = GroupId> {
    names(groups).map(|group| GroupId(text(group)))
}
