//! Group offset sync: moves the target's groups forward to their translated offsets.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use klamm_kafka::{Advance, Commits, GroupAdmin, TopicPartition};

use super::troubles::Troubles;

const ACTION: &str = "sync the offsets of";

pub(super) struct GroupSync {
    target: GroupAdmin,
    reached: Reached,
    pub troubles: Troubles,
}

/// For each group, the translated offsets that the target has been seen to have reached.
///
/// Each is applied once. Otherwise an old position on one cluster would undo every rewind on the other.
#[derive(Default)]
struct Reached(BTreeMap<Arc<str>, BTreeMap<TopicPartition, i64>>);

impl Reached {
    /// Those of `wanted` that are to be committed.
    fn due(&mut self, group: &Arc<str>, mut wanted: Commits, stored: &Commits) -> Commits {
        let reached = self.0.entry(group.clone()).or_default();
        reached.retain(|partition, offset| {
            stored.contains_key(partition)
                && wanted
                    .get(partition)
                    .is_none_or(|own| own.offset == *offset)
        });
        wanted.retain(|partition, own| {
            if stored
                .get(partition)
                .is_some_and(|stored| stored.offset >= own.offset)
            {
                reached.insert(partition.clone(), own.offset);
            }
            !reached.contains_key(partition)
        });
        wanted
    }

    fn note(&mut self, group: &Arc<str>, partition: TopicPartition, offset: i64) {
        self.0
            .entry(group.clone())
            .or_default()
            .insert(partition, offset);
    }
}

impl GroupSync {
    pub fn new(target: GroupAdmin) -> Self {
        Self {
            target,
            reached: Reached::default(),
            troubles: Troubles::default(),
        }
    }

    pub fn keep_only(&mut self, groups: &BTreeSet<Arc<str>>) {
        self.reached.0.retain(|group, _| groups.contains(group));
        self.troubles.keep_only(groups);
    }

    /// Returns the groups that failed. One that is active on the target has not.
    pub async fn apply(&mut self, mut wanted: BTreeMap<Arc<str>, Commits>) -> BTreeSet<Arc<str>> {
        wanted.keys().for_each(|group| self.troubles.clear(group));
        wanted.retain(|_, commits| !commits.is_empty());
        let (mut due, mut failed) = (BTreeMap::new(), BTreeSet::new());
        let mut fail = |group: &Arc<str>, partition: Option<&TopicPartition>, error| {
            self.troubles.add(ACTION, group, partition, error);
            failed.insert(group.clone());
        };
        // This look in bulk only saves work. Each commit has a comparison of its own.
        let stored = self.target.commits(wanted.keys(), false).await;
        for ((group, wanted), stored) in wanted.into_iter().zip(stored.into_values()) {
            match stored.map(|stored| self.reached.due(&group, wanted, &stored)) {
                Ok(commits) if commits.is_empty() => {}
                Ok(commits) => _ = due.insert(group, commits),
                Err(error) => fail(&group, None, error),
            }
        }
        for (group, advance) in self.target.advance(&due).await {
            match advance {
                Ok(Advance::Active) => {}
                Ok(Advance::Done(partitions)) => {
                    for (partition, outcome) in partitions {
                        let offset = due[&group][&partition].offset;
                        match outcome {
                            Ok(_) => self.reached.note(&group, partition, offset),
                            Err(error) => fail(&group, Some(&partition), error),
                        }
                    }
                }
                Err(error) => fail(&group, None, error),
            }
        }
        failed
    }
}

#[cfg(test)]
mod tests {
    use klamm_kafka::Commit;

    use super::*;

    #[test]
    fn an_offset_is_due_until_the_target_has_reached_it_once() {
        let at = |offset: Option<i64>| {
            let (topic, metadata) = ("t".into(), String::new());
            let partition = TopicPartition {
                topic,
                partition: 0,
            };
            Commits::from_iter(offset.map(|offset| (partition, Commit { offset, metadata })))
        };
        let (mut reached, group) = (Reached::default(), "g".into());
        let mut is_due = |wanted, stored| {
            !reached
                .due(&group, at(Some(wanted)), &at(stored))
                .is_empty()
        };
        assert!(is_due(50, None));
        assert!(is_due(50, Some(49)));
        assert!(!is_due(50, Some(70)));
        assert!(!is_due(50, Some(0)), "a rewind on the target stays");
        assert!(is_due(51, Some(0)), "until the source moves");
        assert!(!is_due(51, Some(51)));
        assert!(is_due(51, None), "an expired offset comes back");
    }
}
