//! What becomes of each group, and why.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Display;
use std::sync::Arc;

use klamm_kafka::{Commits, Result, TopicPartition};
use serde::Serialize;

use crate::checkpoint::crossing::{Obstacle, Position};

#[derive(Debug, Serialize)]
pub struct Report {
    pub from: String,
    pub to: String,
    pub groups: Vec<Group>,
    /// Why groups may be missing.
    pub problems: Vec<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Moved,
    /// Nothing speaks against it, and nothing was committed.
    Ready,
    /// It has members on one of the clusters.
    Active,
    /// It committed while the command ran.
    Changed,
    /// The mirror has not passed all its positions.
    Lagging,
    Untranslatable,
    /// It has yet to read records that only the cluster that it leaves has.
    Behind,
    /// A cluster did not answer, or refused.
    Failed,
}

#[derive(Debug, Serialize)]
pub struct Group {
    pub name: Arc<str>,
    pub outcome: Outcome,
    /// Why it was not moved.
    pub reason: Option<String>,
    pub partitions: Vec<Partition>,
    /// The topics in which it has offsets that no flow carries over.
    pub other_topics: BTreeSet<Arc<str>>,
    /// When it is moved from checkpoints, the partitions of its topics that have none.
    pub without_checkpoint: Vec<String>,
    #[serde(skip)]
    pub(super) commits: Commits,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    /// The translated offset was committed, or would be.
    Commit,
    /// The group is already at it or further.
    Keep,
    None,
}

#[derive(Debug, Serialize)]
pub struct Partition {
    /// Its name on the cluster that the group leaves, and the group's offset there.
    pub topic: Arc<str>,
    pub partition: i32,
    pub offset: i64,
    /// Its name on the other cluster, and the offset that the group had there.
    pub to_topic: Arc<str>,
    pub found: Option<i64>,
    pub translated: Option<i64>,
    /// Otherwise the group may read records again, or the other side lacks some that it has not read.
    pub exact: bool,
    /// How many offsets before the position the mirror has yet to pass.
    pub unmirrored: i64,
    /// Whether the group has yet to read records that the other side lacks at its start.
    pub leaves_unread: bool,
    pub action: Action,
    pub problem: Option<String>,
    pub checkpoint_age_ms: Option<i64>,
    #[serde(skip)]
    pub(super) metadata: String,
    #[serde(skip)]
    pub(super) obstacle: Option<Obstacle>,
}

impl Partition {
    pub(super) fn new(topic: Arc<str>, to: TopicPartition, offset: i64, metadata: String) -> Self {
        Self {
            topic,
            partition: to.partition,
            offset,
            to_topic: to.topic,
            found: None,
            translated: None,
            exact: false,
            unmirrored: 0,
            leaves_unread: false,
            action: Action::None,
            problem: None,
            checkpoint_age_ms: None,
            metadata,
            obstacle: None,
        }
    }

    /// Whether the move would take the group past records. Not if it has already gone further by itself.
    pub fn loses_records(&self) -> bool {
        self.leaves_unread && self.found <= self.translated
    }

    pub(super) fn to(&self) -> TopicPartition {
        let (topic, partition) = (self.to_topic.clone(), self.partition);
        TopicPartition { topic, partition }
    }
}

impl From<Position> for Partition {
    fn from(
        Position {
            from,
            commit,
            to,
            translation,
        }: Position,
    ) -> Self {
        let bare = Self::new(from.topic, to, commit.offset, commit.metadata);
        match translation {
            Ok(translation) => Self {
                translated: Some(translation.offset),
                exact: translation.exact,
                unmirrored: translation.unmirrored,
                leaves_unread: translation.leaves_unread,
                ..bare
            },
            Err(obstacle) => Self {
                problem: Some(obstacle.to_string()),
                obstacle: Some(obstacle),
                ..bare
            },
        }
    }
}

impl Group {
    pub(super) fn new(name: Arc<str>) -> Self {
        Self {
            name,
            outcome: Outcome::Ready,
            reason: None,
            partitions: Vec::new(),
            other_topics: BTreeSet::new(),
            without_checkpoint: Vec::new(),
            commits: Commits::new(),
        }
    }

    pub(super) fn is_ready(&self) -> bool {
        self.outcome == Outcome::Ready
    }

    /// Whether it was moved, or would be.
    pub fn moves(&self) -> bool {
        matches!(self.outcome, Outcome::Moved | Outcome::Ready)
    }

    pub fn unmirrored(&self) -> i64 {
        self.partitions.iter().map(|own| own.unmirrored).sum()
    }

    fn obstacles(&self) -> impl Iterator<Item = &Obstacle> {
        self.partitions.iter().flat_map(|own| &own.obstacle)
    }

    fn failures(&self) -> impl Iterator<Item = &klamm_kafka::Error> {
        self.obstacles().filter_map(Obstacle::failure)
    }

    /// Whether a translation is worth trying again, since a cluster failed in a way that may pass.
    pub(super) fn awaits_cluster(&self) -> bool {
        self.is_ready() && self.failures().any(klamm_kafka::Error::is_transient)
    }

    /// The same, or since the mirror is behind.
    pub(super) fn awaits_mirror(&self) -> bool {
        let lags = self.unmirrored() > 0 || self.obstacles().any(Obstacle::is_lag);
        self.awaits_cluster() || self.is_ready() && lags
    }

    /// Takes the translations of its commits, which are in the same order each time.
    pub(super) fn place(&mut self, positions: Vec<Position>) {
        let covered = BTreeSet::from_iter(positions.iter().map(|own| &own.from.topic));
        let others = self.commits.keys().map(|own| &own.topic);
        self.other_topics = others
            .filter(|topic| !covered.contains(topic))
            .cloned()
            .collect();
        let mut earlier = std::mem::take(&mut self.partitions).into_iter();
        self.partitions
            .extend(positions.into_iter().map(|position| Partition {
                found: earlier.next().and_then(|own| own.found),
                ..position.into()
            }));
    }

    /// The first reason counts.
    pub(super) fn refuse(&mut self, outcome: Outcome, reason: impl Display) {
        if self.is_ready() {
            (self.outcome, self.reason) = (outcome, Some(reason.to_string()));
        }
    }

    pub(super) fn require_idle(&mut self, is_active: Result<bool>, cluster: &str) {
        match is_active {
            Ok(false) => {}
            Ok(true) => self.refuse(Outcome::Active, format!("it has members on {cluster}")),
            Err(error) => self.refuse(Outcome::Failed, error),
        }
    }

    /// Refuses it if its translations are not good enough.
    pub(super) fn judge(&mut self, partial: bool) {
        let tolerates = partial && self.partitions.iter().any(|own| own.translated.is_some());
        let problem = self.partitions.iter().find_map(|own| {
            Some(format!(
                "{}-{}: {}",
                own.topic,
                own.partition,
                own.problem.as_ref()?
            ))
        });
        let has_failed = self.failures().next().is_some();
        match (problem, self.unmirrored()) {
            _ if tolerates => {}
            (Some(problem), _) if has_failed => self.refuse(Outcome::Failed, problem),
            (Some(problem), _) => self.refuse(Outcome::Untranslatable, problem),
            (None, 0) => {
                if let Some(own) = self.partitions.iter().find(|own| own.loses_records()) {
                    let reason = format!(
                        "{} starts after offsets that it has yet to read in {}-{}; let it read on, or give them up with --partial",
                        own.to(),
                        own.topic,
                        own.partition
                    );
                    self.refuse(Outcome::Behind, reason)
                }
            }
            (None, lag) => {
                let reason = format!("the mirror has yet to pass {lag} offsets that it has read");
                self.refuse(Outcome::Lagging, reason)
            }
        }
    }

    /// Takes where the commit has left it.
    pub(super) fn settle(&mut self, mut standing: BTreeMap<TopicPartition, Result<i64>>) {
        let mut failure = None;
        for own in &mut self.partitions {
            match standing.remove(&own.to()) {
                None => {}
                Some(Ok(offset))
                    if Some(offset) == own.translated && own.found != own.translated =>
                {
                    own.action = Action::Commit
                }
                Some(Ok(offset)) => (own.action, own.found) = (Action::Keep, Some(offset)),
                Some(Err(error)) => {
                    failure.get_or_insert_with(|| format!("cannot commit {}: {error}", own.to()));
                    own.problem = Some(error.to_string());
                }
            }
        }
        match failure {
            Some(failure) => self.refuse(Outcome::Failed, failure),
            None => self.outcome = Outcome::Moved,
        }
    }

    /// Says what a commit would do, if there was none for no fault of the group.
    pub(super) fn finish(&mut self) {
        if self.is_ready() {
            for own in self
                .partitions
                .iter_mut()
                .filter(|own| own.translated.is_some())
            {
                own.action = match own.found < own.translated {
                    true => Action::Commit,
                    false => Action::Keep,
                };
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each partition has its translation and the offsets that are not mirrored.
    fn judged(partitions: &[(Option<i64>, i64)], partial: bool) -> Outcome {
        let mut group = Group::new("g".into());
        for (partition, (translated, unmirrored)) in (0..).zip(partitions.iter().copied()) {
            let to = TopicPartition {
                topic: "A.t".into(),
                partition,
            };
            group.partitions.push(Partition {
                translated,
                unmirrored,
                problem: translated.is_none().then(|| "unknown".into()),
                ..Partition::new("t".into(), to, 9, String::new())
            });
        }
        group.judge(partial);
        group.outcome
    }

    #[test]
    fn one_partition_holds_back_the_group_unless_a_partial_move_is_allowed() {
        let (good, lagging, unknown) = ((Some(5), 0), (Some(5), 4), (None, 0));
        assert_eq!(judged(&[good, good], false), Outcome::Ready);
        assert_eq!(judged(&[good, lagging], false), Outcome::Lagging);
        assert_eq!(judged(&[lagging, unknown], false), Outcome::Untranslatable);
        assert_eq!(judged(&[lagging, unknown], true), Outcome::Ready);
        assert_eq!(judged(&[unknown], true), Outcome::Untranslatable);
    }
}
