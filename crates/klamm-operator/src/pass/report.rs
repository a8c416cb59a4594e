//! From what the workers say of a connector to its part of a status. Nothing here does I/O.

use super::conditions::shortened;
use crate::model::{Connector, Remark};
use crate::resource::{ConnectorState, Lag, UnitState};
use crate::rest::{Seen, Unit};

pub const HELD: &str = "PartitionsHeld";
/// These keep a status far below the size that the API server stores.
pub const MOST_TASKS: usize = 1000;
const LONGEST_TRACE: usize = 400;

/// Why a connector does not do what is asked of it.
pub fn trouble(connector: &Connector, seen: &Seen) -> Option<Remark> {
    let units = || [&seen.instance].into_iter().chain(&seen.tasks);
    let about = |unit: &Unit, cause: &str| {
        let task = unit.id.map(|id| format!("task {id}: ")).unwrap_or_default();
        format!("{task}{}", cause.lines().next().unwrap_or_default())
    };
    if let Some(unit) = units().find(|own| own.state == "failed") {
        let reason = if unit.id.is_some() {
            "TaskFailed"
        } else {
            "ConnectorFailed"
        };
        Some(Remark::new(
            reason,
            about(unit, unit.trace.as_deref().unwrap_or("it has failed")),
        ))
    } else if let Some((unit, problem)) = units().find_map(|own| Some((own, own.problems.first()?)))
    {
        Some(Remark::new("ConnectorProblem", about(unit, problem)))
    } else if seen.instance.held_partitions > 0 {
        Some(Remark::new(
            HELD,
            format!("{} partitions are held", seen.instance.held_partitions),
        ))
    } else if let Some(unit) = units().find(|own| own.state != connector.state.name()) {
        Some(Remark::new(
            "Starting",
            about(unit, &format!("it is {}", unit.state)),
        ))
    } else {
        (seen.instance.health == "unknown")
            .then(|| Remark::new("Starting", "one of its workers has not reported yet"))
    }
}

pub fn state(name: &str, seen: &Seen, most_tasks: usize) -> ConnectorState {
    let unit = |own: &Unit| UnitState {
        id: own.id,
        state: own.state.to_uppercase(),
        worker_id: own.node.clone(),
        trace: own
            .trace
            .as_ref()
            .map(|trace| shortened(trace, LONGEST_TRACE)),
    };
    let mut tasks = Vec::from_iter(&seen.tasks);
    tasks.sort_by_key(|own| (own.state == "running", own.id));
    tasks.truncate(most_tasks);
    tasks.sort_by_key(|own| own.id);
    ConnectorState {
        name: name.into(),
        kind: seen.kind.clone(),
        connector: unit(&seen.instance),
        tasks: tasks.into_iter().map(unit).collect(),
        lag: lag([Some(seen)]),
    }
}

/// The lag of some connectors together. It is 0 only if each is known to be caught up.
pub fn lag<'a>(all: impl IntoIterator<Item = Option<&'a Seen>>) -> Option<Lag> {
    let (mut sum, mut is_known) = (
        Lag {
            complete: true,
            ..Lag::default()
        },
        false,
    );
    for seen in all {
        let Some(own) = seen.map(|own| &own.instance) else {
            sum.complete = false;
            continue;
        };
        is_known |= own.lag_records.is_some();
        sum.complete &= own.lag_complete;
        sum.records = sum.records.saturating_add(own.lag_records.unwrap_or(0));
        sum.seconds = sum
            .seconds
            .max(own.lag_seconds.map(|seconds| seconds as i64));
    }
    (is_known && (sum.complete || sum.records > 0)).then_some(sum)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn seen(lag_records: Option<i64>, lag_complete: bool) -> Seen {
        Seen {
            instance: Unit {
                lag_records,
                lag_complete,
                ..Unit::default()
            },
            ..Seen::default()
        }
    }

    #[test]
    fn an_unknown_lag_is_never_shown_as_zero() {
        let (idle, behind, blind) = (seen(Some(0), true), seen(Some(5), true), seen(None, false));
        let sum =
            |all: &[Option<&Seen>]| lag(all.iter().copied()).map(|own| (own.records, own.complete));
        assert_eq!(sum(&[Some(&idle), Some(&behind)]), Some((5, true)));
        assert_eq!(sum(&[Some(&idle), Some(&blind)]), None);
        assert_eq!(sum(&[Some(&behind), None]), Some((5, false)));
    }

    #[test]
    fn a_failed_task_is_listed_however_many_there_are() {
        let task = |id| Unit {
            id: Some(id),
            state: if id == 7 { "failed" } else { "running" }.into(),
            ..Unit::default()
        };
        let seen = Seen {
            tasks: (0..9).map(task).collect(),
            ..Seen::default()
        };
        let ids = Vec::from_iter(state("c", &seen, 2).tasks.iter().map(|own| own.id));
        assert_eq!(ids, [Some(0), Some(7)]);
    }
}
