//! Moving a group forward from outside, and never back.
//!
//! Kafka has no conditional commit. It refuses one from outside while the group has members, which leaves the
//! member that commits and leaves between the comparison and the commit. So the group is first seen to be empty,
//! then its offsets are read, and the commit follows at once or not at all. To be set back, a consumer would have to
//! join, commit and leave within those requests.

use std::collections::BTreeMap;
use std::slice;
use std::sync::Arc;
use std::time::Duration;

use kafka_protocol::messages::offset_commit_request::{
    OffsetCommitRequestPartition, OffsetCommitRequestTopic,
};
use kafka_protocol::messages::{GroupId, OffsetCommitRequest};
use tokio::time::Instant;

use super::batches::{Commit, Commits};
use super::text;
use crate::connection::Connection;
use crate::metadata::{by_topic, topic_name};
use crate::{Client, Code, Result, TopicPartition};

/// How long after asking for a group's offsets the answer may still lead to a commit.
const FRESH: Duration = Duration::from_secs(1);

#[derive(Debug)]
pub enum Advance {
    /// The group has members, and was left alone.
    Active,
    /// Where the group now stands in each of the partitions.
    Done(BTreeMap<TopicPartition, Result<i64>>),
}

impl Client {
    /// The outer error is the connection's.
    pub(super) async fn advance(
        &self,
        connection: &mut Connection,
        group: &Arc<str>,
        wanted: &Commits,
    ) -> Result<Result<Advance>> {
        let groups = slice::from_ref(group);
        match self.have_members(connection, groups).await?.remove(0) {
            Ok(false) => {}
            other => return Ok(other.map(|_| Advance::Active)),
        }
        let asked = Instant::now();
        let stored = match self
            .fetch_commits(connection, groups, true)
            .await?
            .remove(0)
        {
            Ok(stored) => stored,
            Err(error) => return Ok(Err(error)),
        };
        let (mut standing, mut behind) = (BTreeMap::new(), Vec::new());
        for (partition, commit) in wanted {
            match stored.get(partition) {
                Some(own) if own.offset >= commit.offset => {
                    standing.insert(partition.clone(), Ok(own.offset));
                }
                _ => behind.push((partition, commit)),
            }
        }
        if behind.is_empty() {
            return Ok(Ok(Advance::Done(standing)));
        }
        if asked.elapsed() > FRESH {
            let cause = "the group's offsets took too long to read, and may have changed since";
            return Ok(Err(self.answered(Code::RequestTimedOut, Some(cause.into()))));
        }
        let answers = self.commit_from_outside(connection, group, &behind).await?;
        for ((partition, commit), answer) in behind.into_iter().zip(answers) {
            if let Err(error) = &answer {
                match error.code() {
                    Some(
                        Code::UnknownMemberId | Code::IllegalGeneration | Code::RebalanceInProgress,
                    ) => return Ok(Ok(Advance::Active)),
                    Some(Code::UnknownTopicOrPartition) => {}
                    _ if error.is_transient() => return Ok(Err(error.clone())),
                    _ => {}
                }
            }
            standing.insert(partition.clone(), answer.map(|()| commit.offset));
        }
        Ok(Ok(Advance::Done(standing)))
    }

    async fn commit_from_outside(
        &self,
        connection: &mut Connection,
        group: &str,
        commits: &[(&TopicPartition, &Commit)],
    ) -> Result<Vec<Result<()>>> {
        let topics = by_topic(commits, |(partition, _)| partition).into_iter();
        let topics = topics.map(|(topic, commits)| {
            let partitions = commits.iter().map(|(partition, commit)| {
                OffsetCommitRequestPartition::default()
                    .with_partition_index(partition.partition)
                    .with_committed_offset(commit.offset)
                    .with_committed_metadata(Some(text(&commit.metadata)))
            });
            OffsetCommitRequestTopic::default()
                .with_name(topic_name(topic))
                .with_partitions(partitions.collect())
        });
        let request = OffsetCommitRequest::default()
            .with_group_id(GroupId(text(group)))
            .with_topics(topics.collect());
        let (reply, _) = connection.call(&request, 6..=8).await?;
        Ok(self.commit_results(
            group,
            commits.iter().map(|(partition, _)| *partition),
            &reply,
        ))
    }
}
