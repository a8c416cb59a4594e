//! Translating consumer positions between a flow's clusters, from its offset map and Java's offset syncs.
//!
//! A translation may repeat records where it says so, and never skips one.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use klamm_kafka::{Bound, Client, Code, Error, Isolation, Metadata, Result, TopicPartition};

use crate::follower::Follower;
use crate::identity::Identity;
use crate::map::topic::{self, Chunks, Stem};
use crate::map::{Backward, Blank, Chunk, Forward, View};
use crate::syncs::Syncs;
use crate::{MirrorConfig, ReplicationPolicy};

const END: Bound = Bound::End(Isolation::ReadUncommitted);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Translation {
    pub offset: i64,
    /// Whether reading on from there repeats nothing but what the mirror itself has repeated.
    pub exact: bool,
    /// The offsets before the position that the mirror has not passed yet.
    pub unmirrored: i64,
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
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
    #[error("the position is before every record in the offset map")]
    BeforeMap,
    #[error("the topic {0} has no such partition")]
    Absent(Arc<str>),
    #[error("{0}")]
    Unavailable(String),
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
    map: Follower<Chunks<Chunk>>,
    syncs: Option<Follower<Syncs>>,
}

/// What the clusters say about one partition today.
struct Facts {
    stem: Stem,
    source: Identity,
    target: Identity,
    /// Of the target's partition.
    start: i64,
    end: i64,
    /// The source's start for a position on the source, and otherwise its end. Asked only where it matters.
    source_bound: Option<i64>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Direction {
    Forward,
    Backward,
}

impl Translator {
    pub fn new(config: &MirrorConfig, source: Client, target: Client) -> Self {
        let syncs = config.offset_syncs.as_ref().map(|syncs| {
            let (side, topic) = &syncs.read_from;
            Follower::new(side.choose(&source, &target).clone(), topic)
        });
        Self {
            map: Follower::new(target.clone(), &config.map_topic),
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
        let mut answers = vec![Err(Untranslatable::Unmapped(None)); positions.len()];
        if positions.is_empty() {
            return Ok(answers);
        }
        let mut places = BTreeMap::<&TopicPartition, Vec<usize>>::new();
        for (place, (partition, _)) in positions.iter().enumerate() {
            places.entry(partition).or_default().push(place);
        }
        // Java may be the mirror, and its users may have no right to Klamm's topic.
        let mut trouble = match self.map.catch_up_within(self.patience).await {
            Err(error) if error.is_denied() => Some(error.to_string()),
            read => read.map(|()| None)?,
        };
        let names = Vec::from_iter(places.keys().map(|name| (*name).clone()));
        let originals = self.source.metadata(&topics(&names)).await?;
        let mut open = Vec::new();
        for (facts, (name, places)) in self
            .facts(&names, &originals)
            .await?
            .into_iter()
            .zip(places)
        {
            let asked = places.iter().map(|place| positions[*place].1);
            let found = match &facts {
                Ok(facts) => self.answer(facts, &Syncs::default(), name, asked, direction),
                Err(cause) => vec![Err(cause.clone()); places.len()],
            };
            let is_exact = found
                .iter()
                .all(|answer| answer.as_ref().is_ok_and(|found| found.exact));
            (places.iter().zip(found)).for_each(|(place, answer)| answers[*place] = answer);
            if let Some(facts) = facts.ok().filter(|_| !is_exact) {
                open.push((name, facts, places));
            }
        }
        if open.is_empty() {
            return Ok(answers);
        }

        let names = Vec::from_iter(open.iter().map(|(name, ..)| (*name).clone()));
        let bound = if direction == Direction::Forward {
            Bound::Start
        } else {
            END
        };
        let bounds = self.source.bounds_at_leaders(&originals, &names, bound);
        let syncs = async {
            let syncs = self.syncs.as_mut()?;
            syncs.catch_up_within(self.patience).await.err()
        };
        let (bounds, failure) = tokio::join!(bounds, syncs);
        trouble = trouble.or(failure.map(|error| error.to_string()));
        let none = Syncs::default();
        let syncs = self.syncs.as_ref().map_or(&none, |syncs| &syncs.table);
        for ((name, mut facts, places), bound) in open.into_iter().zip(bounds) {
            facts.source_bound = bound.ok();
            let asked = places.iter().map(|place| positions[*place].1);
            for (place, answer) in places
                .iter()
                .zip(self.answer(&facts, syncs, name, asked, direction))
            {
                answers[*place] = answer.map_err(|cause| match cause {
                    Untranslatable::Unmapped(_) => Untranslatable::Unmapped(trouble.clone()),
                    cause => cause,
                });
            }
        }
        Ok(answers)
    }

    /// Asked after the map was read, so that no record in it is beyond the target's end.
    async fn facts(
        &self,
        names: &[TopicPartition],
        originals: &Metadata,
    ) -> Result<Vec<Result<Facts, Untranslatable>>> {
        let remote = |name: &TopicPartition| TopicPartition {
            topic: self.policy.remote_topic(&name.topic).into(),
            partition: name.partition,
        };
        let remotes = Vec::from_iter(names.iter().map(remote));
        let copies = self.target.metadata(&topics(&remotes)).await?;
        let (starts, ends) = tokio::join!(
            self.target
                .bounds_at_leaders(&copies, &remotes, Bound::Start),
            self.target.bounds_at_leaders(&copies, &remotes, END),
        );
        let partitions = names.iter().zip(&remotes).zip(starts.into_iter().zip(ends));
        let facts = partitions.map(|((name, remote), (start, end))| {
            let cause = |error: Error| match error.code() {
                Some(Code::UnknownTopicOrPartition) => Untranslatable::Absent(remote.topic.clone()),
                _ => Untranslatable::Unavailable(error.about(remote).to_string()),
            };
            Ok(Facts {
                stem: Stem::new(name, &remote.topic),
                source: Identity::of(originals, &name.topic),
                target: Identity::of(&copies, &remote.topic),
                start: start.map_err(cause)?,
                end: end.map_err(cause)?,
                source_bound: None,
            })
        });
        Ok(facts.collect())
    }

    fn answer(
        &self,
        facts: &Facts,
        syncs: &Syncs,
        name: &TopicPartition,
        positions: impl Iterator<Item = i64>,
        direction: Direction,
    ) -> Vec<Answer> {
        let none = BTreeMap::new();
        let chunks = self
            .map
            .table
            .by_partition
            .get(&facts.stem)
            .unwrap_or(&none);
        let view = View::new(chunks, (&facts.source, &facts.target), syncs.of(name));
        let translate = |position: i64| match direction {
            Direction::Forward => forward(&view, facts, position.max(0)),
            Direction::Backward => backward(&view, facts, position.max(0)),
        };
        positions.map(translate).collect()
    }
}

fn forward(view: &View<'_>, facts: &Facts, position: i64) -> Answer {
    // A group that has read nothing needs no map.
    if let Some(blank) = view
        .blank()
        .filter(|blank| position > 0 || *blank == Blank::Strayed)
    {
        return Err(blank.into());
    }
    let (offset, exact) = match view.forward(position) {
        Forward::At { offset, exact } => (offset.max(facts.start), exact && offset >= facts.start),
        Forward::Before { first, known_from } => {
            let offset = view.floor().max(facts.start);
            let misses_none = known_from.is_none_or(|from| from <= facts.source_bound.unwrap_or(0));
            (offset, misses_none && first.unwrap_or(facts.end) == offset)
        }
    };
    if offset > facts.end {
        return Err(Untranslatable::BeyondTarget {
            offset,
            end: facts.end,
        });
    }
    let unmirrored = (position - view.passed()).max(0);
    Ok(Translation {
        offset,
        exact: exact && unmirrored == 0,
        unmirrored,
    })
}

fn backward(view: &View<'_>, facts: &Facts, position: i64) -> Answer {
    if let Some(blank) = view.blank() {
        return Err(blank.into());
    }
    let Backward {
        offset,
        exact,
        beyond,
    } = view.backward(position).ok_or(Untranslatable::BeforeMap)?;
    // With all of the source in the map, what follows its last record on the target is no copy of a new one.
    let is_complete = beyond > 0 && facts.source_bound.is_some_and(|end| end <= view.passed());
    Ok(Translation {
        offset,
        exact: exact || is_complete,
        unmirrored: if is_complete { 0 } else { beyond },
    })
}

impl From<Blank> for Untranslatable {
    fn from(blank: Blank) -> Self {
        match blank {
            Blank::Unmapped => Self::Unmapped(None),
            Blank::OtherSource => Self::SourceReplaced,
            Blank::OtherTarget => Self::TargetReplaced,
            Blank::Strayed => Self::Rerouted,
        }
    }
}

fn topics(partitions: &[TopicPartition]) -> Vec<Arc<str>> {
    let topics = partitions.iter().map(|partition| partition.topic.clone());
    Vec::from_iter(BTreeSet::from_iter(topics))
}
