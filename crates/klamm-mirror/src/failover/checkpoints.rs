//! Taking positions from the last checkpoints of a cluster that is gone.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use klamm_kafka::{LogPlace, LogRecord, Metadata, TopicPartition, now_ms};

use super::{Error, Failover, Group, Groups, Partition, Progress};
use crate::checkpoint::crossing::Obstacle;
use crate::checkpoint::record::Checkpoint;
use crate::follower::{Follower, Table};
use crate::patience::insist;
use crate::translate::{self, Untranslatable};

/// The last checkpoint of each group and partition, with the time of its writing.
#[derive(Default)]
struct Latest(BTreeMap<(Arc<str>, TopicPartition), (Checkpoint, Option<i64>)>);

impl Table for Latest {
    fn apply(&mut self, LogRecord { key, value }: LogRecord, _: LogPlace, written: Option<i64>) {
        if let Some(own) = value.and_then(|value| Checkpoint::read(&key, &value)) {
            (self.0).insert((own.group.clone(), own.partition.clone()), (own, written));
        }
    }
}

impl Failover {
    pub(super) async fn read_checkpoints(&self, progress: &Progress) -> Result<Groups, Error> {
        let missing = || Error::NoCheckpoints(format!("{}->{}", self.from, self.to));
        let link = self.along.as_ref().ok_or_else(missing)?;
        let (topic, mirror) = (&link.config.topic.name, &link.config.mirror);
        let doing = format!("reading the checkpoints in {topic}");
        progress.send_replace(doing.clone());
        let fail = |error| Error::Checkpoints(topic.clone(), error);
        // A mirror that was lost with its source may have left a transaction open, until the broker aborts it.
        let mut follower = Follower::<Latest>::new(link.target.clone(), topic);
        let read = async || follower.catch_up_within(self.patience).await;
        insist(self.patience, &doing, read).await.map_err(fail)?;
        if !follower.has_topic() {
            return Err(Error::NoTopic(topic.clone(), self.to.clone()));
        }
        let mut latest = follower.table.0;
        let groups = latest.keys().map(|(group, _)| group.clone()).collect();
        let selected = self.filter.select(groups).await.map_err(Error::Filter)?;
        latest.retain(|(group, _), _| selected.contains(group));
        let partitions = BTreeSet::from_iter(latest.keys().map(|(_, partition)| partition.clone()));
        let partitions = Vec::from_iter(partitions);
        let topics = translate::topics(&partitions);
        let original = |copy: &Arc<str>| match mirror.policy.original_topic(copy)? {
            Some(original) => Ok(original),
            None => mirror.policy.name_from(&mirror.target_alias, copy),
        };
        let originals = mirror.classes().each(&topics, original).await;
        let originals = BTreeMap::from_iter(topics.iter().zip(originals.map_err(fail)?));
        // A checkpoint outlives its records and its topic, and one outside the log would have a consumer skip records.
        let mut found = None;
        let look = async || {
            let metadata = link.target.metadata(&topics).await?;
            let extents = translate::extents(&link.target, &metadata, &partitions).await;
            let passing = extents.iter().find_map(|extent| match extent {
                Err(Untranslatable::Unavailable(error)) if error.is_transient() => {
                    Some(error.clone())
                }
                _ => None,
            });
            found = Some((metadata, extents));
            passing.map_or(Ok(()), Err)
        };
        let looked = insist(self.patience, "finding the ends of the logs", look).await;
        // A partition that stays unavailable holds back only its own groups.
        let (metadata, extents) = match (found, looked) {
            (Some(found), _) => found,
            (None, looked) => {
                return Err(fail(looked.expect_err("a look that succeeds has found")));
            }
        };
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
            let obstacle = extents[&to].clone().err().map(Obstacle::Untranslatable);
            let from = originals[&to.topic].as_str().into();
            let group = groups.entry(name.clone()).or_insert(Group::new(name));
            group.partitions.push(Partition {
                translated: place.as_ref().ok().copied(),
                problem: place.err(),
                obstacle,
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
