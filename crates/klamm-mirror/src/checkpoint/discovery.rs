//! Finding the source's groups.

use std::collections::BTreeSet;
use std::sync::Arc;

use klamm_kafka::{GroupAdmin, GroupListing};
use tokio::time::Instant;

use super::rounds::Rounds;
use super::share::Share;
use super::{CheckpointConfig, GroupFilter};

pub(super) struct Discovery {
    filter: GroupFilter,
    share: Share,
    /// `None` for a share that is listed.
    rounds: Option<Rounds>,
    groups: BTreeSet<Arc<str>>,
    problems: Vec<String>,
}

impl Discovery {
    pub fn new(config: &CheckpointConfig, share: Share) -> Self {
        let (groups, rounds) = match &share {
            Share::Listed(groups) => (groups.clone(), None),
            Share::Found { .. } => (BTreeSet::new(), Some(Rounds::new(config.refresh_interval))),
        };
        Self {
            filter: config.groups.clone(),
            share,
            rounds,
            groups,
            problems: Vec::new(),
        }
    }

    pub fn groups(&self) -> &BTreeSet<Arc<str>> {
        &self.groups
    }

    /// Why groups may be missing.
    pub fn problems(&self) -> &[String] {
        &self.problems
    }

    pub fn due_at(&self) -> Option<Instant> {
        self.rounds.as_ref()?.due_at()
    }

    /// Lists the groups if that is due, and returns the new ones.
    pub async fn refresh(&mut self, source: &mut GroupAdmin) -> BTreeSet<Arc<str>> {
        let none = BTreeSet::new();
        let Some(rounds) = &mut self.rounds else {
            return none;
        };
        if !rounds.begin(Instant::now(), &none) {
            return none;
        }
        let GroupListing {
            mut groups,
            mut failures,
        } = source.list().await.unwrap_or_else(|error| GroupListing {
            groups: none,
            failures: vec![error],
        });
        groups.retain(|group| self.share.holds(group));
        let mut groups = self.filter.select(groups).await.unwrap_or_else(|error| {
            failures.push(error);
            BTreeSet::new()
        });
        rounds.end(Instant::now(), !failures.is_empty());
        let new = &groups - &self.groups;
        // A group whose coordinator is down is not listed, and has not gone.
        for (group, commits) in source.commits(&(&self.groups - &groups), false).await {
            match commits {
                Ok(commits) if commits.is_empty() => {}
                Err(error) if !error.is_transient() => {
                    tracing::warn!("the group {group} is no longer followed: {error}")
                }
                _ => _ = groups.insert(group),
            }
        }
        self.groups = groups;
        let problems =
            (failures.iter()).map(|error| format!("cannot list all groups: {error}; retrying"));
        self.problems = problems.collect();
        new
    }
}
