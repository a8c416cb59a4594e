//! Translating consumer positions between a flow's clusters, from its offset map and Java's offset syncs.
//!
//! A translation may repeat records where it says so, and never skips one that the other side has.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use klamm_kafka::{Bound, Client, Code, Error, Isolation, Metadata, Result, TopicPartition};

use crate::follower::Follower;
use crate::identity::Identity;
use crate::map::topic::{self, Stem};
use crate::map::{Backward, Blank, Forward, Shelves, View};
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
    syncs: Option<Follower<Syncs>>,
}

/// What the clusters say about one partition today.
struct Facts {
    stem: Stem,
    source: Identity,
    target: Identity,
    /// The offsets that each side holds. The way forward can do without the source's.
    originals: Result<Range<i64>, Untranslatable>,
    copies: Range<i64>,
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
        self.map.table.tidy();
        let names = Vec::from_iter(places.keys().map(|name| (*name).clone()));
        let remotes = self.remotes(&names).await?;
        let copies = self.target.metadata(&topics(&remotes)).await?;
        let facts = self.facts(&names, &remotes, &copies).await?;
        let mut open = Vec::new();
        for (facts, (name, places)) in facts.into_iter().zip(places) {
            match facts {
                Ok(facts) => open.push(Case {
                    name,
                    facts,
                    places,
                }),
                Err(cause) => (places.iter()).for_each(|own| answers[*own] = Err(cause.clone())),
            }
        }
        let mut inquiry = Inquiry {
            positions,
            direction,
            patience: self.patience,
            answers,
        };
        inquiry
            .answer(&open, &mut self.map, &Syncs::default())
            .await?;
        let is_exact = |place: &usize| inquiry.answers[*place].as_ref().is_ok_and(|own| own.exact);
        open.retain(|case| !case.places.iter().all(is_exact));
        if open.is_empty() {
            return Ok(inquiry.answers);
        }

        if let Some(syncs) = &mut self.syncs
            && let Err(error) = syncs.catch_up_within(self.patience).await
        {
            trouble.get_or_insert_with(|| error.to_string());
        }
        // The syncs may be newer than the ends that are known.
        let names = Vec::from_iter(open.iter().map(|case| case.name.clone()));
        let remotes = self.remotes(&names).await?;
        let ends = self.target.bounds_at_leaders(&copies, &remotes, END).await;
        for (case, end) in open.iter_mut().zip(ends) {
            case.facts.copies.end = end.unwrap_or(0).max(case.facts.copies.end);
        }
        let none = Syncs::default();
        let syncs = self.syncs.as_ref().map_or(&none, |syncs| &syncs.table);
        inquiry.answer(&open, &mut self.map, syncs).await?;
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

/// The positions of one call that are in one partition.
struct Case<'a> {
    name: &'a TopicPartition,
    facts: Facts,
    /// Among the call's positions.
    places: Vec<usize>,
}

/// One call's positions, and their answers so far.
struct Inquiry<'a> {
    positions: &'a [(TopicPartition, i64)],
    direction: Direction,
    patience: Duration,
    answers: Vec<Answer>,
}

impl Inquiry<'_> {
    /// Each further turn has more chunks, and so comes closer to the end.
    async fn answer(
        &mut self,
        cases: &[Case<'_>],
        map: &mut Follower<Shelves>,
        syncs: &Syncs,
    ) -> Result<()> {
        let mut open = Vec::from_iter(cases);
        loop {
            let mut missing = BTreeSet::new();
            open.retain(
                |Case {
                     name,
                     facts,
                     places,
                 }| {
                    let translate = |view: &View<'_>, place: usize| {
                        let position = self.positions[place].1.max(0);
                        match self.direction {
                            Direction::Forward => forward(view, facts, position),
                            Direction::Backward => backward(view, facts, position),
                        }
                    };
                    let identities = (&facts.source, &facts.target);
                    let found =
                        map.table
                            .consult(&facts.stem, identities, syncs.of(name), |view| {
                                Vec::from_iter(places.iter().map(|place| translate(view, *place)))
                            });
                    let is_open = found.is_err();
                    match found {
                        Ok(found) => (places.iter().zip(found))
                            .for_each(|(place, answer)| self.answers[*place] = answer),
                        Err(records) => missing.extend(records),
                    }
                    is_open
                },
            );
            if open.is_empty() {
                return Ok(());
            }
            map.read_again(&missing, self.patience, Shelves::restore)
                .await?;
        }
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

fn forward(view: &View<'_>, facts: &Facts, position: i64) -> Answer {
    // A group that has read nothing needs no map.
    if let Some(blank) = view
        .blank()
        .filter(|blank| position > 0 || *blank == Blank::Strayed)
    {
        return Err(blank.into());
    }
    let Range { start, end } = facts.copies;
    let source_start = facts.originals.as_ref().map_or(0, |held| held.start);
    let unread = position.max(source_start);
    let has_expired = |from| view.has_record(unread..i64::MAX, from..start);
    let (offset, exact, leaves_unread) = match view.forward(position) {
        Forward::At { offset, exact } => (
            offset.max(start),
            exact && offset >= start,
            has_expired(offset),
        ),
        Forward::Before { first, known_from } => {
            let (offset, first) = (view.floor().max(start), first.unwrap_or(end));
            let misses_none = known_from.is_none_or(|from| from <= source_start);
            // What the map does not know may be on the target, but only before the first record that it does know.
            let is_uncopied = known_from.is_some_and(|from| from > unread)
                && first <= offset
                && !view.begins_sparse();
            let leaves_unread = is_uncopied || has_expired(view.floor());
            (offset, misses_none && first == offset, leaves_unread)
        }
    };
    if offset > end {
        return Err(Untranslatable::BeyondTarget { offset, end });
    }
    let unmirrored = (position - view.passed()).max(0);
    Ok(Translation {
        offset,
        exact: exact && unmirrored == 0,
        unmirrored,
        leaves_unread,
    })
}

fn backward(view: &View<'_>, facts: &Facts, position: i64) -> Answer {
    if let Some(blank) = view.blank() {
        return Err(blank.into());
    }
    let Range { start, end } = facts.originals.clone()?;
    let Backward {
        offset,
        exact,
        beyond,
    } = (view.backward(position, start)).ok_or(Untranslatable::BeforeMap)?;
    if offset > end {
        return Err(Untranslatable::BeyondSource { offset, end });
    }
    // With all of the source in the map, what follows its last record on the target is no copy of a new one.
    let is_complete = beyond > 0 && end <= view.passed();
    Ok(Translation {
        // A consumer whose offset is out of range starts at the end, unless it is told otherwise.
        offset: offset.max(start),
        exact: (exact || is_complete) && offset >= start,
        unmirrored: if is_complete { 0 } else { beyond },
        leaves_unread: view.has_record(offset..start, position.max(facts.copies.start)..i64::MAX),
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

pub(crate) fn topics(partitions: &[TopicPartition]) -> Vec<Arc<str>> {
    let topics = partitions.iter().map(|partition| partition.topic.clone());
    Vec::from_iter(BTreeSet::from_iter(topics))
}

#[cfg(test)]
mod tests {
    use klamm_kafka::{LogPlace, LogRecord};

    use super::*;
    use crate::follower::Table;
    use crate::map::{Journal, Origin, Segment};

    /// Translates after the records from source offset 1000 on were copied to an empty target.
    fn translate(
        direction: fn(&View<'_>, &Facts, i64) -> Answer,
        (originals, copies): (Range<i64>, Range<i64>),
        position: i64,
    ) -> Answer {
        let count = copies.end;
        let (source, target) = (1000, 0);
        let mut journal = Journal::new(BTreeMap::new(), Identity::default());
        journal.begin(Origin::Same, source);
        let run = (count > 0).then_some(Segment {
            source,
            target,
            count,
        });
        journal.record(run.into_iter(), source + count, false);
        let name = TopicPartition {
            topic: "t".into(),
            partition: 0,
        };
        let facts = Facts {
            stem: Stem::new(&name, "A.t"),
            source: Identity::default(),
            target: Identity::default(),
            originals: Ok(originals),
            copies,
        };
        let mut shelves = Shelves::default();
        for write in journal.commit() {
            let record = facts.stem.record(&"map".into(), write);
            let (key, value) = (record.key().clone().unwrap(), record.value().clone());
            shelves.apply(LogRecord { key, value }, LogPlace::default(), None);
        }
        let identities = (&facts.source, &facts.target);
        let ask = |view: &View<'_>| direction(view, &facts, position);
        shelves.consult(&facts.stem, identities, &[], ask).unwrap()
    }

    fn back(count: i64, originals: Range<i64>, position: i64) -> Result<(i64, bool), String> {
        translate(backward, (originals, 0..count), position)
            .map(|found| (found.offset, found.exact))
            .map_err(|cause| cause.to_string())
    }

    #[test]
    fn records_are_left_unread_only_if_one_side_still_has_them() {
        let there = |logs, position| translate(forward, logs, position).unwrap().leaves_unread;
        assert!(
            there((1000..1100, 50..100), 1049),
            "they expired on the target"
        );
        assert!(!there((1000..1100, 50..100), 1050));
        assert!(!there((1050..1100, 50..100), 1010), "and on the source");
        assert!(there((500..1100, 0..100), 999), "the mirror started later");
        assert!(there((500..1000, 0..0), 999));
        assert!(!there((1000..1100, 0..100), 600));
        assert!(there((1000..1100, 1..100), 600));

        let back = |logs, position| translate(backward, logs, position).unwrap().leaves_unread;
        assert!(back((1050..1100, 0..100), 49));
        assert!(!back((1050..1100, 0..100), 50));
        assert!(!back((1050..1100, 50..100), 10));
    }

    #[test]
    fn the_way_back_never_leads_outside_the_sources_log() {
        assert_eq!(back(100, 1000..1100, 30), Ok((1030, true)));
        assert_eq!(back(100, 1050..1100, 30), Ok((1050, false)));
        let (offset, end) = (1090, 1080);
        assert_eq!(
            back(100, 1000..end, 90),
            Err(Untranslatable::BeyondSource { offset, end }.to_string())
        );
    }

    #[test]
    fn a_group_that_has_read_nothing_goes_back_if_the_map_covers_all_of_the_source() {
        assert_eq!(back(0, 1000..1000, 0), Ok((1000, true)));
        assert_eq!(back(100, 1000..1100, 0), Ok((1000, true)));
        assert_eq!(back(100, 1050..1100, 0), Ok((1050, false)));
        assert_eq!(
            back(100, 500..1100, 0),
            Err(Untranslatable::BeforeMap.to_string())
        );
    }
}
