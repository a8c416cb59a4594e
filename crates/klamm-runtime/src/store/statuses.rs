//! What the records of the status topic add up to. No I/O.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use klamm_kafka::LogRecord;
use serde::{Deserialize, Serialize};

use crate::Work;

/// Connect's states.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(rename_all = "UPPERCASE")]
pub enum Phase {
    Unassigned,
    Running,
    Paused,
    Failed,
    Restarting,
    Stopped,
}

/// One record of the status topic.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Status {
    pub state: Phase,
    pub trace: Option<String>,
    pub worker_id: String,
    pub generation: i32,
    pub version: Option<String>,
}

#[derive(Default)]
pub(super) struct Statuses {
    pub work: BTreeMap<Work, Status>,
    /// The topics that each connector has written to.
    pub topics: BTreeMap<Arc<str>, BTreeSet<Arc<str>>>,
}

pub(super) fn work_key(work: &Work) -> String {
    match work.task {
        None => format!("status-connector-{}", work.connector),
        Some(id) => format!("status-task-{}-{id}", work.connector),
    }
}

pub(super) fn topic_key(connector: &str, topic: &str) -> String {
    format!("status-topic-{topic}:connector-{connector}")
}

impl Statuses {
    /// Returns the work that the record is about, and the status that it gave even if that was ignored.
    ///
    /// `generation` is the group's. A higher one is from before the group expired and began again at 1.
    pub fn apply(&mut self, record: &LogRecord, generation: i32) -> Option<(Work, Option<Status>)> {
        let key = std::str::from_utf8(&record.key).ok()?;
        if let Some(names) = key.strip_prefix("status-topic-") {
            let (topic, connector) = names.split_once(":connector-")?;
            let topics = self.topics.entry(connector.into()).or_default();
            match record.value {
                Some(_) => _ = topics.insert(topic.into()),
                None => _ = topics.remove(topic),
            }
            if topics.is_empty() {
                self.topics.remove(connector);
            }
            return None;
        }
        let work = match key.strip_prefix("status-connector-") {
            Some(name) => Work::instance(name),
            None => Work::parse_task(key.strip_prefix("status-task-")?)?,
        };
        let Some(value) = &record.value else {
            self.work.remove(&work);
            return Some((work, None));
        };
        let status: Status = serde_json::from_slice(value).ok()?;
        let is_late = |known: &Status| {
            let is_older = status.generation < known.generation
                || (status.generation == known.generation && status.state == Phase::Unassigned);
            is_older
                && known.worker_id != status.worker_id
                && known.state != Phase::Unassigned
                && known.generation <= generation
        };
        if !self.work.get(&work).is_some_and(is_late) {
            self.work.insert(work.clone(), status.clone());
        }
        Some((work, Some(status)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn owner_after(group_generation: i32, records: &[(&str, &str, i32)]) -> String {
        let mut statuses = Statuses::default();
        for (worker, state, generation) in records {
            let value = format!(
                r#"{{"state":"{state}","trace":null,"worker_id":"{worker}","generation":{generation}}}"#
            );
            statuses.apply(
                &LogRecord {
                    key: "status-task-a-b-0".into(),
                    value: Some(value.into()),
                },
                group_generation,
            );
        }
        statuses.work[&Work::task("a-b", 0)].worker_id.clone()
    }

    #[test]
    fn an_old_owners_late_status_is_ignored() {
        assert_eq!(
            owner_after(7, &[("new", "RUNNING", 7), ("old", "FAILED", 6)]),
            "new"
        );
        assert_eq!(
            owner_after(7, &[("new", "RUNNING", 7), ("old", "UNASSIGNED", 7)]),
            "new"
        );
        assert_eq!(
            owner_after(7, &[("old", "RUNNING", 6), ("new", "RUNNING", 7)]),
            "new"
        );
    }

    #[test]
    fn a_group_that_began_again_overrides_its_earlier_life() {
        assert_eq!(
            owner_after(1, &[("old", "RUNNING", 50), ("new", "RUNNING", 1)]),
            "new"
        );
    }
}
