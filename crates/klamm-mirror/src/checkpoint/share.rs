//! Which groups are a task's own.

use std::collections::BTreeSet;
use std::sync::Arc;

use klamm_api::{SettingError, Settings};

const INDEX: &str = "task.index";
const GROUPS: &str = "task.assigned.groups";
const COUNT: &str = "klamm.task.count";
/// A task asks about its groups in bulk, and each holds the offset map in memory, so more would only cost.
pub const MOST_TASKS: usize = 4;

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Share {
    /// Those that the connector named, as Java's does.
    Listed(BTreeSet<Arc<str>>),
    /// Those that the task finds, and whose names hash to its index.
    Found { index: u32, count: u32 },
}

impl Share {
    pub fn parse(task: &Settings) -> Result<Self, SettingError> {
        if let Some(groups) = task.list(GROUPS) {
            return Ok(Self::Listed(groups.into_iter().map(Arc::from).collect()));
        }
        let count = task.integer(COUNT, 1..=u32::MAX)?.unwrap_or(1);
        let index = task.integer(INDEX, 0..=count - 1)?.unwrap_or(0);
        Ok(Self::Found { index, count })
    }

    pub fn holds(&self, group: &str) -> bool {
        match self {
            Self::Listed(groups) => groups.contains(group),
            Self::Found { index, count } => crc32c::crc32c(group.as_bytes()) % count == *index,
        }
    }
}

/// Tasks that find their groups themselves, so that no change in the groups restarts them.
pub(super) fn finders(connector: &Settings, max_tasks: usize) -> Vec<Settings> {
    let count = max_tasks.min(MOST_TASKS);
    let tasks = (0..count).map(|index| task(connector, index, (COUNT, count.to_string())));
    tasks.collect()
}

/// Whether a list of groups can hold the name.
pub(super) fn is_listable(group: &str) -> bool {
    !group.is_empty() && !group.contains(',') && group.trim() == group
}

/// Tasks that Java's workers can run too.
pub(super) fn lists(
    connector: &Settings,
    groups: &BTreeSet<Arc<str>>,
    max_tasks: usize,
) -> Vec<Settings> {
    let count = max_tasks.min(groups.len());
    let tasks = (0..count).map(|index| {
        let own = groups.iter().skip(index).step_by(count);
        let own = Vec::from_iter(own.map(|group| &**group));
        task(connector, index, (GROUPS, own.join(",")))
    });
    tasks.collect()
}

fn task(connector: &Settings, index: usize, share: (&str, String)) -> Settings {
    let mut settings = connector.clone();
    settings.remove(GROUPS);
    settings.extend([(INDEX, index.to_string()), share]);
    settings
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_group_has_exactly_one_task() {
        let groups = BTreeSet::from_iter((0..100).map(|number| format!("g{number}").into()));
        let connector = Settings::new();
        for tasks in [finders(&connector, 3), lists(&connector, &groups, 3)] {
            let shares = Vec::from_iter(tasks.iter().map(|task| Share::parse(task).unwrap()));
            assert_eq!(shares.len(), 3);
            for group in &groups {
                assert_eq!(shares.iter().filter(|share| share.holds(group)).count(), 1);
            }
            for share in &shares {
                assert!(groups.iter().filter(|group| share.holds(group)).count() > 20);
            }
        }
        assert_eq!(finders(&connector, 99).len(), MOST_TASKS);
        assert!(lists(&connector, &BTreeSet::new(), 3).is_empty());
    }
}
