//! What the records of the config topic add up to. No I/O.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use klamm_api::Settings;
use klamm_kafka::LogRecord;
use serde_json::Value;

use crate::Work;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum TargetState {
    #[default]
    Started,
    Paused,
    Stopped,
}

/// Which parts of a connector a restart is for.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Restart {
    pub include_tasks: bool,
    pub only_failed: bool,
}

impl Restart {
    pub(crate) fn selects(self, work: &Work, failed: bool) -> bool {
        (work.task.is_none() || self.include_tasks) && (failed || !self.only_failed)
    }
}

/// All settings here are raw, with their placeholders. Each `version` is the offset after the record that set it.
#[derive(Debug, Clone)]
pub(crate) struct Connector {
    pub settings: Arc<Settings>,
    pub version: i64,
    pub target: TargetState,
    /// `None` until the first commit, and after one whose task records are missing.
    pub tasks: Option<Arc<TaskSet>>,
    /// The version of the latest request of each kind.
    pub restarts: BTreeMap<Restart, i64>,
    /// Whether the producers of tasks before the latest commit may still write.
    pub needs_fencing: bool,
}

#[derive(Debug)]
pub(crate) struct TaskSet {
    pub settings: Vec<Settings>,
    /// The connector's settings at the commit.
    pub applied: Arc<Settings>,
    pub version: i64,
}

impl Connector {
    pub fn task_version(&self) -> Option<i64> {
        self.tasks.as_ref().map(|tasks| tasks.version)
    }

    pub fn task_settings(&self) -> &[Settings] {
        self.tasks.as_ref().map_or(&[], |tasks| &tasks.settings)
    }
}

/// It has no `Debug`, because it is a secret.
#[derive(Clone)]
pub(crate) struct SessionKey {
    pub bytes: Vec<u8>,
    pub algorithm: String,
    pub created_ms: i64,
}

#[derive(Clone)]
pub(crate) struct Snapshot {
    /// What members compare: the offset after the last record that was JSON or a tombstone, or -1.
    pub offset: i64,
    /// The version of the last record that changed which work exists, and of the last that made tasks stale.
    pub work_version: i64,
    pub commit_version: i64,
    pub connectors: BTreeMap<Arc<str>, Connector>,
    /// How many tasks each connector had at its latest round of fencing. It outlives the connector.
    pub task_counts: BTreeMap<Arc<str>, usize>,
    pub session_key: Option<SessionKey>,
    /// The version and level of each logger that was set for the whole cluster.
    pub loggers: BTreeMap<String, (i64, String)>,
}

impl Default for Snapshot {
    fn default() -> Self {
        Self {
            offset: -1,
            work_version: -1,
            commit_version: -1,
            connectors: BTreeMap::new(),
            task_counts: BTreeMap::new(),
            session_key: None,
            loggers: BTreeMap::new(),
        }
    }
}

impl Snapshot {
    pub fn has(&self, work: &Work) -> bool {
        let connector = self.connectors.get(&work.connector);
        connector.is_some_and(|connector| {
            work.task
                .is_none_or(|id| id < connector.task_settings().len())
        })
    }

    /// The connector's instance, then its tasks.
    pub fn work_of(&self, name: &Arc<str>) -> impl Iterator<Item = Work> {
        let connector = self.connectors.get(name).into_iter();
        let ids = connector.flat_map(|connector| {
            [None]
                .into_iter()
                .chain((0..connector.task_settings().len()).map(Some))
        });
        ids.map(|task| Work {
            connector: name.clone(),
            task,
        })
    }
}

/// Holds the records that have not taken effect yet.
#[derive(Default)]
pub(super) struct Replay {
    tasks: HashMap<Arc<str>, BTreeMap<usize, Settings>>,
    /// Target states that came before their connector.
    targets: HashMap<String, TargetState>,
}

impl Replay {
    /// Unknown keys and malformed values are skipped, as Java skips them.
    pub fn apply(
        &mut self,
        snapshot: &mut Snapshot,
        offset: i64,
        record: &LogRecord,
    ) -> Option<()> {
        let value: Value = record
            .value
            .as_deref()
            .map_or(Ok(Value::Null), serde_json::from_slice)
            .ok()?;
        let (key, version) = (String::from_utf8_lossy(&record.key), offset + 1);
        snapshot.offset = version;
        if let Some(name) = key.strip_prefix("connector-") {
            self.connector(snapshot, name, &value, version)?;
        } else if let Some(task) = key.strip_prefix("task-") {
            let (task, settings) = (Work::parse_task(task)?, properties(&value)?);
            self.tasks
                .entry(task.connector)
                .or_default()
                .insert(task.task?, settings);
        } else if let Some(name) = key.strip_prefix("commit-") {
            self.commit(snapshot, name, value["tasks"].as_u64()? as usize, version)?;
        } else if let Some(name) = key.strip_prefix("tasks-fencing-") {
            let count = u32::try_from(value["task-count"].as_u64()?).ok()?;
            snapshot.task_counts.insert(name.into(), count as usize);
            snapshot.connectors.get_mut(name)?.needs_fencing = false;
        } else if let Some(name) = key.strip_prefix("target-state-") {
            let target = match value.is_null() {
                true => TargetState::Started,
                false => target_state(&value["state.v2"]).or(target_state(&value["state"]))?,
            };
            match snapshot.connectors.get_mut(name) {
                Some(connector) => connector.target = target,
                None if value.is_null() => _ = self.targets.remove(name),
                None => _ = self.targets.insert(name.into(), target),
            }
        } else if let Some(name) = key.strip_prefix("restart-connector-") {
            let flags = value.as_object()?;
            let flag = |name| flags.get(name) == Some(&Value::Bool(true));
            let restart = Restart {
                include_tasks: flag("include-tasks"),
                only_failed: flag("only-failed"),
            };
            snapshot
                .connectors
                .get_mut(name)?
                .restarts
                .insert(restart, version);
        } else if let Some(namespace) = key.strip_prefix("logger-cluster-") {
            snapshot
                .loggers
                .insert(namespace.into(), (version, value["level"].as_str()?.into()));
        } else if key == "session-key" {
            snapshot.session_key = Some(SessionKey {
                bytes: BASE64_STANDARD.decode(value["key"].as_str()?).ok()?,
                algorithm: value["algorithm"].as_str()?.into(),
                created_ms: value["creation-timestamp"].as_i64()?,
            });
        }
        Some(())
    }

    fn connector(
        &mut self,
        snapshot: &mut Snapshot,
        name: &str,
        value: &Value,
        version: i64,
    ) -> Option<()> {
        if value.is_null() {
            self.tasks.remove(name);
            let deleted = snapshot.connectors.remove(name)?;
            self.targets.insert(name.into(), deleted.target);
            (snapshot.work_version, snapshot.commit_version) = (version, version);
            return Some(());
        }
        let settings = Arc::new(properties(value)?);
        if let Some(connector) = snapshot.connectors.get_mut(name) {
            (connector.settings, connector.version) = (settings, version);
        } else {
            let target = self.targets.remove(name).unwrap_or_default();
            let connector = Connector {
                settings,
                version,
                target,
                tasks: None,
                restarts: BTreeMap::new(),
                needs_fencing: false,
            };
            snapshot.connectors.insert(name.into(), connector);
            snapshot.work_version = version;
        }
        Some(())
    }

    fn commit(
        &mut self,
        snapshot: &mut Snapshot,
        name: &str,
        count: usize,
        version: i64,
    ) -> Option<()> {
        let mut buffer = self.tasks.remove(name).unwrap_or_default();
        let connector = snapshot.connectors.get_mut(name)?;
        let settings: Option<Vec<_>> = (0..count).map(|id| buffer.remove(&id)).collect();
        let applied = connector.settings.clone();
        connector.needs_fencing = true;
        connector.tasks = settings.map(|settings| {
            Arc::new(TaskSet {
                settings,
                applied,
                version,
            })
        });
        (snapshot.work_version, snapshot.commit_version) = (version, version);
        Some(())
    }
}

/// A null value, which old Java workers could store, counts as an absent key.
fn properties(value: &Value) -> Option<Settings> {
    let entries = value["properties"].as_object()?.iter();
    Some(
        entries
            .filter_map(|(key, value)| Some((key, value.as_str()?)))
            .collect(),
    )
}

fn target_state(value: &Value) -> Option<TargetState> {
    match value.as_str()? {
        "STARTED" => Some(TargetState::Started),
        "PAUSED" => Some(TargetState::Paused),
        "STOPPED" => Some(TargetState::Stopped),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const A: &str = r#"{"properties":{"k":"a"}}"#;
    const B: &str = r#"{"properties":{"k":"b"}}"#;

    fn replay(records: &[(&'static str, &'static str)]) -> Snapshot {
        let (mut replay, mut snapshot) = (Replay::default(), Snapshot::default());
        for (offset, (key, value)) in (0..).zip(records) {
            let value = (!value.is_empty()).then(|| (*value).into());
            replay.apply(
                &mut snapshot,
                offset,
                &LogRecord {
                    key: (*key).into(),
                    value,
                },
            );
        }
        snapshot
    }

    #[test]
    fn tasks_take_effect_at_their_commit_with_the_config_of_that_moment() {
        let log = [
            ("connector-c-1", A),
            ("task-c-1-0", A),
            ("commit-c-1", r#"{"tasks":1}"#),
            ("connector-c-1", B),
            ("task-c-1-0", B),
        ];
        let snapshot = replay(&log);
        let connector = &snapshot.connectors["c-1"];
        let tasks = connector.tasks.as_ref().unwrap();
        assert_eq!(
            (connector.settings.raw("k"), tasks.applied.raw("k")),
            (Some("b"), Some("a"))
        );
        assert_eq!((tasks.settings[0].raw("k"), tasks.version), (Some("a"), 3));
        assert_eq!((snapshot.offset, snapshot.work_version), (5, 3));
    }

    #[test]
    fn what_compaction_has_torn_leaves_a_connector_without_tasks() {
        let incomplete = replay(&[
            ("connector-c", A),
            ("task-c-1", A),
            ("commit-c", r#"{"tasks":2000000000}"#),
        ]);
        let orphaned = replay(&[
            ("task-c-0", A),
            ("commit-c", r#"{"tasks":1}"#),
            ("connector-c", A),
        ]);
        assert!(
            incomplete.connectors["c"].tasks.is_none() && orphaned.connectors["c"].tasks.is_none()
        );
    }

    #[test]
    fn a_target_state_may_come_first_and_ends_with_its_tombstone() {
        let stopped = (
            "target-state-c",
            r#"{"state":"PAUSED","state.v2":"STOPPED"}"#,
        );
        assert_eq!(
            replay(&[stopped, ("connector-c", A)]).connectors["c"].target,
            TargetState::Stopped
        );
        let again = [
            stopped,
            ("connector-c", A),
            ("connector-c", ""),
            ("target-state-c", ""),
            ("connector-c", A),
        ];
        assert_eq!(replay(&again).connectors["c"].target, TargetState::Started);
    }

    #[test]
    fn each_commit_needs_fencing_and_a_task_count_outlives_its_connector() {
        let log = [
            ("connector-c", A),
            ("commit-c", r#"{"tasks":0}"#),
            ("tasks-fencing-c", r#"{"task-count":3}"#),
            ("commit-c", r#"{"tasks":0}"#),
            ("connector-c", ""),
        ];
        let needs = [1, 2, 3, 4].map(|end| replay(&log[..end]).connectors["c"].needs_fencing);
        assert_eq!(needs, [false, true, false, true]);
        assert_eq!(replay(&log).task_counts["c"], 3);
    }

    #[test]
    fn only_json_moves_the_offset() {
        assert_eq!(replay(&[]).offset, -1);
        assert_eq!(replay(&[("other", "1"), ("connector-c", "{")]).offset, 1);
    }
}
