//! Taking positions from the last checkpoints of a cluster that is gone.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use klamm_kafka::{Client, LogTail, Metadata, Result, TopicPartition, now_ms};

use super::{Error, Failover, Group, Groups, Partition, Progress};
use crate::checkpoint::GroupFilter;
use crate::checkpoint::record::Checkpoint;
use crate::translate;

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
        let partitions = BTreeSet::from_iter(latest.keys().map(|(_, partition)| partition.clone()));
        let partitions = Vec::from_iter(partitions);
        let topics = translate::topics(&partitions);
        let metadata = link.target.metadata(&topics).await.map_err(fail)?;
        // A checkpoint outlives its records and its topic, and one outside the log would have a consumer skip records.
        let extents = translate::extents(&link.target, &metadata, &partitions).await;
        let extents = BTreeMap::from_iter(partitions.into_iter().zip(extents));

        let (mut groups, now) = (Groups::new(), now_ms());
        for ((name, to), (checkpoint, written)) in latest {
            let place = match &extents[&to] {
                Ok(held) if checkpoint.downstream <= held.end => {
                    Ok(checkpoint.downstream.max(held.start))
                }
                Ok(held) => Err(format!(
                    "its checkpoint is at {}, past the end of {to} at {}",
                    checkpoint.downstream, held.end
                )),
                Err(error) => Err(error.to_string()),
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
                translated: place.as_ref().ok().copied(),
                problem: place.err(),
                checkpoint_age_ms: written.map(|written| (now - written).max(0)),
                ..Partition::new(from, to, checkpoint.upstream, checkpoint.metadata)
            });
        }
        for group in groups.values_mut() {
            group.without_checkpoint = uncovered(&group.partitions, &metadata);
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

/// The other partitions of the topics that a group has checkpoints in.
fn uncovered(covered: &[Partition], metadata: &Metadata) -> Vec<String> {
    let covered = Vec::from_iter(covered.iter().map(Partition::to));
    let all = translate::topics(&covered).into_iter().flat_map(|topic| {
        let count = metadata.topic(&topic).map_or(0, |own| own.leaders.len());
        (0..count as i32).map(move |partition| TopicPartition {
            topic: topic.clone(),
            partition,
        })
    });
    let others = &BTreeSet::from_iter(all) - &BTreeSet::from_iter(covered);
    others.iter().map(ToString::to_string).collect()
}
