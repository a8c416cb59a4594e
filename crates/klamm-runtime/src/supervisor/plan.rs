//! What a unit of work should be doing on this worker. No I/O.

use crate::Work;
use crate::group::Standing;
use crate::store::{Snapshot, TargetState};

/// A unit restarts when this changes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct Spec {
    pub version: i64,
    /// An instance runs only while its connector is started. A task is paused where it stands.
    target: Option<TargetState>,
}

#[derive(Debug, PartialEq, Eq)]
pub(super) struct Wish {
    pub spec: Spec,
    pub paused: bool,
    /// If not, it may go on running but must wait to start.
    pub may_start: bool,
}

pub(super) fn task_version(work: &Work, snapshot: &Snapshot) -> Option<i64> {
    Some(
        snapshot
            .connectors
            .get(&work.connector)?
            .tasks
            .as_ref()?
            .version,
    )
}

/// `None` if the unit must not run here.
pub(super) fn wish(
    work: &Work,
    snapshot: &Snapshot,
    standing: &Standing,
    is_mirror: bool,
) -> Option<Wish> {
    if !standing.work.contains(work) || !snapshot.has(work) {
        return None;
    }
    let (connector, term) = (
        &snapshot.connectors[&work.connector],
        standing.term.as_ref()?,
    );
    let is_current = snapshot.offset >= term.config_offset;
    let paused = connector.target != TargetState::Started;
    let Some(tasks) = connector.tasks.as_ref().filter(|_| work.task.is_some()) else {
        let spec = Spec {
            version: connector.version,
            target: Some(connector.target),
        };
        return Some(Wish {
            spec,
            paused,
            may_start: is_current && term.barrier >= 0,
        });
    };
    // A mirror's tasks carry their filters and addresses, which an edited file has made wrong.
    let is_outdated = is_mirror && tasks.applied != connector.settings;
    let may_start = is_current && tasks.version <= term.barrier && !is_outdated;
    Some(Wish {
        spec: Spec {
            version: tasks.version,
            target: None,
        },
        paused,
        may_start,
    })
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use klamm_api::Settings;

    use super::*;
    use crate::group::{Leader, Term};
    use crate::store::{Connector, TaskSet};

    fn may_start(barrier: i64, applied: &str, is_mirror: bool) -> bool {
        let (settings, work) = (
            |value| Arc::new(Settings::from_iter([("k", value)])),
            Work::task("c", 0),
        );
        let tasks = Some(Arc::new(TaskSet {
            settings: vec![Settings::new()],
            applied: settings(applied),
            version: 5,
        }));
        let connector = Connector {
            settings: settings("new"),
            version: 1,
            target: TargetState::Started,
            tasks,
            restarts: [].into(),
            needs_fencing: false,
        };
        let snapshot = Snapshot {
            connectors: [("c".into(), connector)].into(),
            ..Snapshot::default()
        };
        let term = Term {
            generation: 1,
            leader: Leader::At(String::new()),
            barrier,
            config_offset: -1,
            signed: false,
            has_java: false,
            peers: Vec::new(),
        };
        let standing = Standing {
            term: Some(term),
            work: [work.clone()].into(),
            ..Standing::default()
        };
        assert_eq!(
            wish(&Work::task("c", 1), &snapshot, &standing, is_mirror),
            None
        );
        wish(&work, &snapshot, &standing, is_mirror)
            .unwrap()
            .may_start
    }

    #[test]
    fn a_task_waits_until_every_member_has_stopped_its_predecessors() {
        assert!(!may_start(4, "new", false) && may_start(5, "new", false));
    }

    #[test]
    fn a_mirror_starts_no_task_of_an_earlier_file() {
        assert!(!may_start(5, "old", true) && may_start(5, "old", false));
    }
}
