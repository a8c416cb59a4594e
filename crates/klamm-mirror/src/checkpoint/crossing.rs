//! From where groups stand on one cluster to the same places on another.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use klamm_api::host::GroupPosition;
use klamm_kafka::{Client, Commit, Commits, GroupAdmin, TopicPartition};

use crate::java::TOPIC_FILTER;
use crate::translate::{self, Translation, Translator, Untranslatable};
use crate::{Known, MirrorConfig, Verdict};

/// Which topics of a flow a crossing covers.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Way {
    /// From the originals on its source to their copies.
    Forward,
    /// From the copies on its target to their originals.
    Backward,
    /// From the copies that the opposite flow keeps on its source to their originals.
    Home,
}

impl Way {
    /// The name of `topic` on the other side, if it has one there.
    fn counterpart(self, flow: &MirrorConfig, topic: &str) -> Known<Option<Arc<str>>> {
        let is_selected = |topic: &str| {
            flow.topics
                .verdict(topic)
                .map(|own| own == Verdict::Mirrored)
        };
        let name = match self {
            Self::Forward if flow.mirrors(topic)? => Some(flow.policy.remote_topic(topic)?),
            Self::Forward => None,
            Self::Backward => match flow.policy.original_topic(topic)? {
                Some(original) if flow.mirrors(&original)? => Some(original),
                _ => None,
            },
            Self::Home => match flow.policy.copied_from(topic, &flow.target_alias)? {
                Some(original) if is_selected(&original)? || is_selected(topic)? => Some(original),
                _ => None,
            },
        };
        Ok(name.map(Arc::from))
    }
}

/// The ways on which a flow's checkpoints follow the groups of its source.
pub(super) const FOLLOWED: [Way; 2] = [Way::Forward, Way::Home];

/// Those of `topics` in which they do.
pub(super) async fn followed(
    flow: &MirrorConfig,
    topics: BTreeSet<Arc<str>>,
) -> klamm_kafka::Result<BTreeSet<Arc<str>>> {
    let is_followed = |topic: &Arc<str>| {
        FOLLOWED.iter().try_fold(false, |found, way| {
            Ok(found || way.counterpart(flow, topic)?.is_some())
        })
    };
    flow.classes().forget(TOPIC_FILTER);
    let followed = flow.classes().filter(topics, is_followed).await?;
    Ok(BTreeSet::from_iter(followed))
}

/// Where a group stands in one partition.
#[derive(Debug)]
pub(crate) struct Position {
    pub from: TopicPartition,
    pub commit: Commit,
    pub to: TopicPartition,
    pub translation: Result<Translation, Obstacle>,
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum Obstacle {
    #[error("{0}")]
    Untranslatable(Untranslatable),
    #[error("{0}")]
    Failed(klamm_kafka::Error),
}

impl Obstacle {
    /// Why a cluster did not give what the translation needs.
    pub fn failure(&self) -> Option<&klamm_kafka::Error> {
        match self {
            Self::Failed(error) | Self::Untranslatable(Untranslatable::Unavailable(error)) => {
                Some(error)
            }
            Self::Untranslatable(_) => None,
        }
    }

    /// Whether the mirror will remove it, if it runs.
    pub fn is_lag(&self) -> bool {
        use Untranslatable::{Absent, BeyondSource, SourceReplaced, TargetReplaced, Unmapped};
        matches!(
            self,
            Self::Untranslatable(
                Unmapped(_) | Absent(_) | BeyondSource { .. } | SourceReplaced | TargetReplaced
            )
        )
    }
}

impl Position {
    pub fn shown(&self, group: &Arc<str>) -> GroupPosition {
        let translation = self.translation.as_ref();
        GroupPosition {
            group: group.clone(),
            topic: self.from.topic.clone(),
            partition: self.from.partition,
            offset: self.commit.offset,
            target_topic: self.to.topic.clone(),
            translation: translation
                .map(|own| own.offset)
                .map_err(Obstacle::to_string),
            is_exact: translation.is_ok_and(|own| own.exact),
        }
    }

    /// What the group would commit on the other side.
    pub fn translated(&self) -> Option<(TopicPartition, Commit)> {
        let commit = Commit {
            offset: self.translation.as_ref().ok()?.offset,
            metadata: self.commit.metadata.clone(),
        };
        Some((self.to.clone(), commit))
    }
}

pub(crate) struct Crossing {
    legs: Vec<(Way, MirrorConfig, Translator)>,
    /// The cluster that the positions are translated for.
    destination: GroupAdmin,
}

/// A group, where it stands, and the partition's name on the other side.
type Question<'a> = (&'a Arc<str>, &'a TopicPartition, &'a Commit, TopicPartition);
type Answer = Result<Translation, Obstacle>;

impl Crossing {
    pub fn to(destination: GroupAdmin) -> Self {
        Self {
            legs: Vec::new(),
            destination,
        }
    }

    /// Covers more topics. The clients are those of the flow's own source and target.
    pub fn add(&mut self, way: Way, flow: &MirrorConfig, source: Client, target: Client) {
        let translator = match way {
            Way::Forward | Way::Backward => Translator::new(flow, source, target),
            Way::Home => Translator::opposite(flow, source, target),
        };
        self.legs.push((way, flow.clone(), translator));
    }

    /// The positions of each group in the topics that are covered, in the order of their partitions.
    pub async fn translate<'a>(
        &mut self,
        groups: impl IntoIterator<Item = (&'a Arc<str>, &'a Commits)>,
    ) -> BTreeMap<Arc<str>, Vec<Position>> {
        let mut asked = Vec::from_iter(self.legs.iter().map(|_| Vec::<Question<'_>>::new()));
        let groups = Vec::from_iter(groups);
        let partitions = groups.iter().flat_map(|(_, commits)| commits.keys());
        let names = self
            .counterparts(partitions.map(|own| &own.topic).collect())
            .await;
        let mut positions = BTreeMap::new();
        for (group, commits) in groups {
            let own: &mut Vec<_> = positions.entry(group.clone()).or_default();
            for (from, commit) in commits {
                let partition = from.partition;
                let to = |topic| TopicPartition { topic, partition };
                match names.as_ref().map(|names| names.get(&from.topic)) {
                    Ok(Some((leg, topic))) => {
                        asked[*leg].push((group, from, commit, to(topic.clone())))
                    }
                    Ok(None) => {}
                    Err(error) => own.push(Position {
                        from: from.clone(),
                        commit: commit.clone(),
                        to: to("(unknown)".into()),
                        translation: Err(Obstacle::Failed(error.clone())),
                    }),
                }
            }
        }
        for ((way, _, translator), asked) in self.legs.iter_mut().zip(asked) {
            let answers = if *way == Way::Forward {
                let own = asked
                    .iter()
                    .map(|(_, from, commit, _)| ((*from).clone(), commit.offset));
                each(translator.forward(&Vec::from_iter(own)).await, asked.len())
            } else {
                backward(translator, &mut self.destination, &asked).await
            };
            for ((group, from, commit, to), translation) in asked.into_iter().zip(answers) {
                positions.entry(group.clone()).or_default().push(Position {
                    from: from.clone(),
                    commit: commit.clone(),
                    to,
                    translation,
                });
            }
        }
        for own in positions.values_mut() {
            own.sort_by(|a, b| a.from.cmp(&b.from));
        }
        positions
    }

    /// For each topic that is covered, the first leg that does so and the name on the other side.
    async fn counterparts(
        &self,
        mut open: BTreeSet<&Arc<str>>,
    ) -> klamm_kafka::Result<HashMap<Arc<str>, (usize, Arc<str>)>> {
        let mut names = HashMap::new();
        for (leg, (way, flow, _)) in self.legs.iter().enumerate() {
            let (topics, classes) = (Vec::from_iter(open.iter().copied()), flow.classes());
            classes.forget(TOPIC_FILTER);
            let found = classes.each(&topics, |topic| way.counterpart(flow, topic));
            for (topic, name) in topics.iter().zip(found.await?) {
                names.extend(name.map(|name| ((*topic).clone(), (leg, name))));
            }
            open.retain(|topic| !names.contains_key(*topic));
        }
        Ok(names)
    }
}

/// A position in a copy may be the mere translation of the group's offset in the original. Then that offset stands.
/// The way there and back can lead further, past records that the copy lacks and that the group has yet to read.
async fn backward(
    translator: &mut Translator,
    originals: &mut GroupAdmin,
    asked: &[Question<'_>],
) -> Vec<Answer> {
    let own = asked
        .iter()
        .map(|(.., commit, to)| (to.clone(), commit.offset));
    let mut answers = each(translator.backward(&Vec::from_iter(own)).await, asked.len());
    let groups = BTreeSet::from_iter(asked.iter().map(|(group, ..)| *group));
    let stored = originals.commits(groups, false).await;
    let (mut doubts, mut standing) = (Vec::new(), Vec::new());
    for ((group, _, commit, to), answer) in asked.iter().zip(&mut answers) {
        match (stored[*group].as_ref().map(|own| own.get(to)), &*answer) {
            (Err(error), _) => *answer = Err(Obstacle::Failed(error.clone())),
            (Ok(Some(own)), Ok(found)) if found.offset <= own.offset => {}
            (Ok(Some(own)), Ok(_) | Err(Obstacle::Untranslatable(Untranslatable::BeforeMap))) => {
                doubts.push((answer, commit.offset, own.offset));
                standing.push((to.clone(), own.offset));
            }
            _ => {}
        }
    }
    let copied = each(translator.forward(&standing).await, standing.len());
    for ((answer, position, offset), copied) in doubts.into_iter().zip(copied) {
        match copied {
            Ok(copied) if copied.offset < position => {}
            Ok(_) => {
                *answer = Ok(Translation {
                    offset,
                    exact: true,
                    unmirrored: 0,
                    leaves_unread: false,
                })
            }
            Err(obstacle) => *answer = Err(obstacle),
        }
    }
    answers
}

/// The failure of a call is that of each of its `count` positions.
fn each(answers: klamm_kafka::Result<Vec<translate::Answer>>, count: usize) -> Vec<Answer> {
    match answers {
        Ok(answers) => (answers.into_iter())
            .map(|answer| answer.map_err(Obstacle::Untranslatable))
            .collect(),
        Err(error) => (0..count)
            .map(|_| Err(Obstacle::Failed(error.clone())))
            .collect(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::checkpoint::config::tests::settings;

    fn names(own: &[(&str, &str)], topic: &str) -> [String; 3] {
        let flow = MirrorConfig::parse(&settings(own)).unwrap();
        [Way::Forward, Way::Backward, Way::Home].map(|way| {
            way.counterpart(&flow, topic)
                .unwrap()
                .as_deref()
                .unwrap_or("-")
                .into()
        })
    }

    #[test]
    fn a_prefix_says_which_way_a_topic_crosses() {
        let filter = [("topics", "t, .*u")];
        assert_eq!(names(&filter, "t"), ["A.t", "-", "-"]);
        assert_eq!(names(&filter, "A.t"), ["-", "t", "-"]);
        assert_eq!(names(&filter, "B.t"), ["-", "-", "t"]);
        assert_eq!(names(&filter, "B.C.u"), ["-", "-", "C.u"]);
        for neither in ["v", "A.v", "B.v", "C.B.u"] {
            assert_eq!(names(&filter, neither), ["-", "-", "-"], "{neither}");
        }
    }

    #[test]
    fn a_topic_that_keeps_its_name_is_never_taken_for_a_copy_of_the_opposite_flow() {
        let identity = [("replication.policy.class", "IdentityReplicationPolicy")];
        assert_eq!(names(&identity, "t"), ["t", "t", "-"]);
        assert_eq!(names(&identity, "B.t"), ["B.t", "B.t", "-"]);
        assert_eq!(names(&identity, "A.t"), ["A.t", "A.t", "-"]);
    }
}
