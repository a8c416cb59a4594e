//! Taking positions from the last checkpoints of a cluster that is gone.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use klamm_kafka::{Bound, Client, Isolation, LogTail, Result, TopicPartition, now_ms};

use super::{Error, Failover, Group, Groups, Partition, Progress};
use crate::checkpoint::GroupFilter;
use crate::checkpoint::record::Checkpoint;

/// The last checkpoint of each group and partition, with the time of its writing.
type Latest = BTreeMap<(Arc<str>, TopicPartition), (Checkpoint, Option<i64>)>;

impl Failover {
    pub(super) async fn read_checkpoints(&self, progress: &Progress) -> Result<Groups, Error> {
        let missing = || Error::NoCheckpoints(format!("{}->{}", self.from, self.to));
        let link = self.along.as_ref().ok_or_else(missing)?;
        let (topic, mirror) = (&link.config.topic.name, &link.config.mirror);
        progress.send_replace(format!("reading the checkpoints in {topic}"));
        let fail = |error| Error::Checkpoints(topic.clone(), error);
        let latest = read(&link.target, topic, &self.filter)
            .await
            .map_err(fail)?;
        let ends = ends(&link.target, &latest).await.map_err(fail)?;

        let (mut groups, now) = (Groups::new(), now_ms());
        for ((name, to), (checkpoint, written)) in latest {
            let problem = match &ends[&to] {
                Ok(end) if checkpoint.downstream <= *end => None,
                Ok(end) => Some(format!(
                    "its checkpoint is at {}, past the end of {to} at {end}",
                    checkpoint.downstream
                )),
                Err(error) => Some(error.to_string()),
            };
            let from = match mirror.policy.original_topic(&to.topic) {
                Some(original) => original.into(),
                None => mirror
                    .policy
                    .name_from(&mirror.target_alias, &to.topic)
                    .into(),
            };
            let group = groups.entry(name.clone()).or_insert(Group::new(name));
            group.partitions.push(Partition {
                translated: problem.is_none().then_some(checkpoint.downstream),
                problem,
                checkpoint_age_ms: written.map(|written| (now - written).max(0)),
                ..Partition::new(from, to, checkpoint.upstream, checkpoint.metadata)
            });
        }
        Ok(groups)
    }
}

async fn read(client: &Client, topic: &Arc<str>, filter: &GroupFilter) -> Result<Latest> {
    let (tail, mut latest) = (LogTail::new(client.clone(), topic.clone()), Latest::new());
    let mut selected = HashMap::new();
    let read = tail.read_on(|records| {
        for (_, written, record) in records {
            let Some(own) = (record.value).and_then(|value| Checkpoint::read(&record.key, &value))
            else {
                continue;
            };
            if *(selected.entry(own.group.clone())).or_insert_with(|| filter.selects(&own.group)) {
                latest.insert((own.group.clone(), own.partition.clone()), (own, written));
            }
        }
    });
    read.await?;
    Ok(latest)
}

/// A checkpoint outlives its topic, and one past the end of a new topic would have a consumer skip its records.
async fn ends(client: &Client, latest: &Latest) -> Result<BTreeMap<TopicPartition, Result<i64>>> {
    let partitions = BTreeSet::from_iter(latest.keys().map(|(_, partition)| partition.clone()));
    let topics = BTreeSet::from_iter(partitions.iter().map(|own| own.topic.clone()));
    let metadata = client.metadata(&Vec::from_iter(topics)).await?;
    let (partitions, end) = (
        Vec::from_iter(partitions),
        Bound::End(Isolation::ReadUncommitted),
    );
    let ends = client.bounds_at_leaders(&metadata, &partitions, end).await;
    Ok(partitions.into_iter().zip(ends).collect())
}
