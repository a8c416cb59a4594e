//! Translating consumer positions between a flow's clusters, from its offset map and Java's offset syncs.
//!
//! A translation may repeat records where it says so, and never skips one that the other side has.

mod inquiry;
mod rules;

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, Instant};

use klamm_kafka::{Bound, Client, Code, Error, Isolation, Metadata, Result, TopicPartition};

use self::inquiry::Inquiry;
use self::rules::{Direction, Facts};
use crate::follower::Follower;
use crate::identity::Identity;
use crate::map::Shelves;
use crate::map::topic::{self, Stem};
use crate::syncs::Syncs;
use crate::{MirrorConfig, ReplicationPolicy};

const END: Bound = Bound::End(Isolation::ReadUncommitted);
/// A chunk of the map stays in memory for at least this long after its last use. A round of checkpoints makes several calls.
const TIDY_INTERVAL: Duration = Duration::from_secs(120);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Translation {
    pub offset: i64,
    /// Whether reading on from there repeats nothing but what the mirror itself has repeated.
    pub exact: bool,
    /// The offsets before the position that the mirror has not passed yet.
    pub unmirrored: i64,
    /// Whether unread records lie before the start of the other side's log, and are still on this side.
    pub leaves_unread: bool,
}

#[derive(Debug, Clone, thiserror::Error)]
pub enum Untranslatable {
    #[error("neither the offset map nor the offset syncs know the partition yet{}", after(.0))]
    Unmapped(Option<String>),
    #[error("the source topic was created again, and none of the new one is mirrored yet")]
    SourceReplaced,
    #[error("the target topic was created again, and nothing is mirrored into the new one yet")]
    TargetReplaced,
    #[error("transforms send the partition's records to other partitions")]
    Rerouted,
    #[error(
        "its place on the target is offset {offset}, but the target ends at {end} and has lost records"
    )]
    BeyondTarget { offset: i64, end: i64 },
    #[error(
        "its place on the source is offset {offset}, but the source ends at {end} and has lost records"
    )]
    BeyondSource { offset: i64, end: i64 },
    #[error("the position is before every record in the offset map")]
    BeforeMap,
    #[error("the topic {0} has no such partition")]
    Absent(Arc<str>),
    #[error("{0}")]
    Unavailable(Error),
}

fn after(trouble: &Option<String>) -> String {
    trouble
        .as_ref()
        .map(|trouble| format!(": {trouble}"))
        .unwrap_or_default()
}

pub type Answer = Result<Translation, Untranslatable>;

/// Follows one flow's offset map, and Java's offset syncs for the positions that the map leaves open.
pub struct Translator {
    source: Client,
    target: Client,
    policy: ReplicationPolicy,
    patience: Duration,
    map: Follower<Shelves>,
    tidied: Instant,
    syncs: Option<Follower<Syncs>>,
}

impl Translator {
    pub fn new(config: &MirrorConfig, source: Client, target: Client) -> Self {
        let syncs = config.offset_syncs.as_ref().map(|syncs| {
            let (side, topic) = &syncs.read_from;
            Follower::new(side.choose(&source, &target).clone(), topic)
        });
        Self {
            map: Follower::new(target.clone(), &config.map_topic),
            tidied: Instant::now(),
            syncs,
            source,
            target,
            policy: config.policy.clone(),
            patience: config.admin_timeout,
        }
    }

    /// The translator of the flow from `target` to `source`, if that has the same policy and the default topic names.
    pub fn opposite(config: &MirrorConfig, source: Client, target: Client) -> Self {
        let mut config = config.clone();
        std::mem::swap(&mut config.source_alias, &mut config.target_alias);
        config.policy = config.policy.for_source(&config.source_alias);
        config.map_topic = topic::default_name(&config.source_alias);
        if let Some(syncs) = &mut config.offset_syncs {
            let (side, topic) = &mut syncs.read_from;
            *topic = side.topic(&config.policy, (&config.source_alias, &config.target_alias));
        }
        Self::new(&config, target, source)
    }

    /// For each source partition and next offset to read there, the next offset to read in its copy.
    ///
    /// Tries once, within the flow's `admin.timeout.ms` for each step.
    pub async fn forward(&mut self, positions: &[(TopicPartition, i64)]) -> Result<Vec<Answer>> {
        self.translate(positions, Direction::Forward).await
    }

    /// For each source partition and next offset to read in its copy, the next offset to read on the source.
    pub async fn backward(&mut self, positions: &[(TopicPartition, i64)]) -> Result<Vec<Answer>> {
        self.translate(positions, Direction::Backward).await
    }

    async fn translate(
        &mut self,
        positions: &[(TopicPartition, i64)],
        direction: Direction,
    ) -> Result<Vec<Answer>> {
        if positions.is_empty() {
            return Ok(Vec::new());
        }
        let mut indexes = BTreeMap::<&TopicPartition, Vec<usize>>::new();
        for (index, (partition, _)) in positions.iter().enumerate() {
            indexes.entry(partition).or_default().push(index);
        }
        // Java may be the mirror, and its users may have no right to Klamm's topic.
        let mut trouble = match self.map.catch_up_within(self.patience).await {
            Err(error) if error.is_denied() => Some(error.to_string()),
            read => read.map(|()| None)?,
        };
        if self.tidied.elapsed() >= TIDY_INTERVAL {
            self.map.table.tidy();
            self.tidied = Instant::now();
        }
        let names = Vec::from_iter(indexes.keys().map(|name| (*name).clone()));
        let remotes = self.remotes(&names).await?;
        let copies = self.target.metadata(&topics(&remotes)).await?;
        let facts = self.facts(&names, &remotes, &copies).await?;
        let cases = facts.into_iter().zip(indexes);
        let mut inquiry = Inquiry::new(positions, direction, cases);
        inquiry
            .answer(&mut self.map, &Syncs::default(), self.patience)
            .await;
        if inquiry.open.is_empty() {
            return Ok(inquiry.answers);
        }

        if let Some(syncs) = &mut self.syncs
            && let Err(error) = syncs.catch_up_within(self.patience).await
        {
            trouble.get_or_insert_with(|| error.to_string());
        }
        // The syncs may be newer than the ends that are known.
        let names = Vec::from_iter(inquiry.open.iter().map(|case| case.name.clone()));
        let remotes = self.remotes(&names).await?;
        let ends = self.target.bounds_at_leaders(&copies, &remotes, END).await;
        for (case, end) in inquiry.open.iter_mut().zip(ends) {
            case.facts.copies.end = end.unwrap_or(0).max(case.facts.copies.end);
        }
        let none = Syncs::default();
        let syncs = self.syncs.as_ref().map_or(&none, |syncs| &syncs.table);
        inquiry.answer(&mut self.map, syncs, self.patience).await;
        for answer in &mut inquiry.answers {
            if let Err(Untranslatable::Unmapped(cause)) = answer {
                cause.clone_from(&trouble);
            }
        }
        Ok(inquiry.answers)
    }

    async fn remotes(&self, names: &[TopicPartition]) -> Result<Vec<TopicPartition>> {
        let remote = |name: &TopicPartition| {
            Ok(TopicPartition {
                topic: self.policy.remote_topic(&name.topic)?.into(),
                partition: name.partition,
            })
        };
        self.policy.classes.each(names, remote).await
    }

    /// Asked after the map was read, so that no record in it is beyond the end of either side.
    async fn facts(
        &self,
        names: &[TopicPartition],
        remotes: &[TopicPartition],
        copies: &Metadata,
    ) -> Result<Vec<Result<Facts, Untranslatable>>> {
        let originals = self.source.metadata(&topics(names)).await?;
        let (on_source, on_target) = tokio::join!(
            extents(&self.source, &originals, names),
            extents(&self.target, copies, remotes),
        );
        let partitions = (names.iter().zip(remotes)).zip(on_source.into_iter().zip(on_target));
        let facts = partitions.map(|((name, remote), (on_source, on_target))| {
            Ok(Facts {
                stem: Stem::new(name, &remote.topic),
                source: Identity::of(&originals, &name.topic),
                target: Identity::of(copies, &remote.topic),
                originals: on_source,
                copies: on_target?,
            })
        });
        Ok(facts.collect())
    }
}

/// The offsets that each partition holds.
pub(crate) async fn extents(
    client: &Client,
    metadata: &Metadata,
    names: &[TopicPartition],
) -> Vec<Result<Range<i64>, Untranslatable>> {
    let (starts, ends) = tokio::join!(
        client.bounds_at_leaders(metadata, names, Bound::Start),
        client.bounds_at_leaders(metadata, names, END),
    );
    let bounds = names.iter().zip(starts.into_iter().zip(ends));
    let extents = bounds.map(|(name, (start, end))| {
        let cause = |error: Error| match error.code() {
            Some(Code::UnknownTopicOrPartition) => Untranslatable::Absent(name.topic.clone()),
            _ => Untranslatable::Unavailable(error.about(name)),
        };
        let start = start.map_err(cause)?;
        // The two are not asked at the same moment.
        Ok(start..end.map_err(cause)?.max(start))
    });
    extents.collect()
}

pub(crate) fn topics(partitions: &[TopicPartition]) -> Vec<Arc<str>> {
    let topics = partitions.iter().map(|partition| partition.topic.clone());
    Vec::from_iter(BTreeSet::from_iter(topics))
}
