//! Where the parts of a running connector write their status. What matters to an operator is logged here too.

mod counts;
mod sink;

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use klamm_api::{Batch, Report, Route};
use klamm_kafka::now_ms;
use tracing::{error, info, warn};

use super::age::{Age, first_time};
use super::{ConnectorStatus, Incident, IncidentKind, RouteStatus, State, TaskStatus, Totals};
use crate::guard::{Calls, Origin};
use crate::lock;

const MAX_INCIDENTS: usize = 100;

#[derive(Clone)]
pub(crate) struct Board(Arc<Shared>);

struct Shared {
    status: Mutex<ConnectorStatus>,
    /// Of the instance, and of each task.
    calls: Mutex<BTreeMap<Option<usize>, Calls>>,
    instances: AtomicU64,
}

impl Board {
    pub fn new(name: &str) -> Self {
        let status = ConnectorStatus {
            name: name.to_owned(),
            ..ConnectorStatus::default()
        };
        Self(Arc::new(Shared {
            status: Mutex::new(status),
            calls: Mutex::default(),
            instances: AtomicU64::new(1),
        }))
    }

    pub fn snapshot(&self) -> ConnectorStatus {
        let mut status = lock(&self.0.status).clone();
        let calls = lock(&self.0.calls);
        status.call = calls.get(&None).and_then(Calls::running);
        for task in &mut status.tasks {
            task.call = calls.get(&Some(task.id)).and_then(Calls::running);
            task.last_record_age_ms = task.last_record.map(|at| at.elapsed().as_millis() as u64);
            let (is_running, now) = (task.state == State::Running, now_ms());
            (task.routes.iter_mut()).for_each(|route| route.measure(is_running, now));
            task.explain_absence();
            task.commit_age_ms = task.commit_began.map(|at| at.elapsed().as_millis() as u64);
            task.last_sync_age_ms = task.last_sync.map(|at| at.elapsed().as_millis() as u64);
        }
        status
    }

    /// Sets the state of the instance, or of a task that has a page.
    pub fn set_state(&self, task: Option<usize>, state: State) {
        let status = &mut *lock(&self.0.status);
        match task {
            None => status.state = state,
            Some(id) => {
                _ = status
                    .tasks
                    .iter_mut()
                    .find(|task| task.id == id)
                    .map(|task| task.state = state)
            }
        }
    }

    /// What shows the calls of a new instance.
    pub fn instance(&self) -> Calls {
        lock(&self.0.calls)
            .entry(None)
            .insert_entry(Calls::default())
            .get()
            .clone()
    }

    /// The records and bytes that were copied.
    pub fn counts(&self) -> (u64, u64) {
        let totals = &lock(&self.0.status).totals;
        (totals.copied_records, totals.bytes())
    }

    pub fn is_in_doubt(&self) -> bool {
        lock(&self.0.status)
            .tasks
            .iter()
            .any(|task| task.in_doubt && task.state == State::Running)
    }

    pub fn set_problems(&self, problems: Vec<String>) {
        let earlier = std::mem::replace(&mut lock(&self.0.status).problems, problems.clone());
        log_new(&problems, earlier);
    }

    pub fn set_not_mirrored(&self, reasons: BTreeMap<String, String>) {
        lock(&self.0.status).not_mirrored = Arc::new(reasons);
    }

    pub fn set_warnings(&self, warnings: Vec<String>) {
        warnings.iter().for_each(|warning| warn!("{warning}"));
        lock(&self.0.status).warnings = warnings;
    }

    /// Starts a blank page for the task. An earlier instance of it can write no more.
    pub fn task(&self, id: usize, calls: Calls) -> TaskBoard {
        let instance = self.0.instances.fetch_add(1, Ordering::Relaxed);
        self.remove(Some(id));
        lock(&self.0.calls).insert(Some(id), calls);
        let ConnectorStatus { tasks, totals, .. } = &mut *lock(&self.0.status);
        totals.task_starts += 1;
        let page = TaskStatus {
            id,
            instance,
            state: State::Starting,
            ..TaskStatus::default()
        };
        tasks.insert(tasks.partition_point(|task| task.id < id), page);
        TaskBoard {
            board: self.clone(),
            id,
            instance,
        }
    }

    /// Forgets the instance or a task, which no longer runs here.
    pub fn remove(&self, task: Option<usize>) {
        lock(&self.0.calls).remove(&task);
        let status = &mut *lock(&self.0.status);
        match task {
            None => {
                (
                    status.state,
                    status.problems,
                    status.not_mirrored,
                    status.warnings,
                ) = Default::default()
            }
            Some(id) => status.tasks.retain(|task| task.id != id),
        }
    }
}

fn log_new(problems: &[String], earlier: Vec<String>) {
    let earlier = std::collections::HashSet::<_>::from_iter(earlier);
    for problem in problems.iter().filter(|own| !earlier.contains(*own)) {
        warn!("{problem}");
    }
}

#[derive(Clone)]
pub(crate) struct TaskBoard {
    board: Board,
    id: usize,
    instance: u64,
}

impl TaskBoard {
    fn update<T>(&self, change: impl FnOnce(&mut TaskStatus, &mut Totals) -> T) -> Option<T> {
        let ConnectorStatus { tasks, totals, .. } = &mut *lock(&self.board.0.status);
        let place = tasks.binary_search_by_key(&self.id, |task| task.id).ok()?;
        tasks
            .get_mut(place)
            .filter(|task| task.instance == self.instance)
            .map(|task| change(task, totals))
    }

    fn update_route<T>(
        &self,
        route: &Route,
        change: impl FnOnce(&mut RouteStatus, &mut Totals) -> T,
    ) -> Option<T> {
        self.update(|task, totals| {
            task.routes
                .get_mut(route.index())
                .map(|status| change(status, totals))
        })?
    }

    pub fn wrote(&self) {
        self.update(|task, _| task.last_record = Some(tokio::time::Instant::now()));
    }

    pub fn synced(&self) {
        self.update(|task, _| task.last_sync = Some(tokio::time::Instant::now()));
    }

    pub fn set_problems(&self, problems: Vec<String>) {
        let replace =
            |task: &mut TaskStatus| std::mem::replace(&mut task.problems, problems.clone());
        if let Some(earlier) = self.update(|task, _| replace(task)) {
            log_new(&problems, earlier);
        }
    }

    pub fn mark_packed(&self, route: &Route) {
        self.update_route(route, |status, _| status.is_packed = true);
    }

    pub fn set_groups(&self, groups: klamm_api::host::Groups) {
        self.update(|task, _| task.groups = groups);
    }

    pub fn set_waiting(&self, cause: Option<String>) {
        self.update(|task, _| task.waiting_for = cause);
    }

    pub fn set_in_doubt(&self, in_doubt: bool) {
        self.update(|task, _| task.in_doubt = in_doubt);
    }

    pub fn add_route(&self, source: &str, topic: &str, partition: i32) -> usize {
        let status = RouteStatus {
            source: source.into(),
            topic: topic.into(),
            partition,
            ..RouteStatus::default()
        };
        let index = self.update(|task, _| {
            task.routes.push(status);
            task.routes.len() - 1
        });
        index.unwrap_or_default()
    }

    /// Notes how old the batches are that the task has read.
    pub fn read(&self, batches: &[Batch]) {
        self.update(|task, totals| {
            for batch in batches.iter().filter(|batch| !batch.bytes().is_empty()) {
                totals.read_bytes += batch.bytes().len() as u64;
                let route = task.routes.get_mut(batch.route().index());
                if let Some(age) = route.and_then(|route| route.age.as_mut()) {
                    age.read(
                        batch.offsets(),
                        first_time(batch.bytes()).unwrap_or_else(now_ms),
                    );
                }
            }
        });
    }

    pub fn settled(&self, route: &Route, through: i64) {
        self.update_route(route, |status, _| {
            status.next_offset = Some(through);
            status.age.iter_mut().for_each(|age| age.settle(through));
        });
    }

    fn ends_at(&self, route: &Route, end: i64) {
        self.update_route(route, |status, _| {
            let was_caught_up = status.known_lag() == Some(0);
            (status.end_offset, status.is_measured) = (Some(end), true);
            let age = status.age.get_or_insert_default();
            if was_caught_up {
                age.fall_behind(now_ms());
            }
        });
    }

    fn hold_at_source(&self, route: &Route, cause: Option<String>) {
        self.update_route(route, |status, _| {
            status.is_measured = true;
            (status.age.iter_mut()).for_each(|age| age.set_unseen(cause.is_some(), now_ms()))
        });
        self.hold(route, cause, |status| &mut status.held_at_source);
    }

    pub fn hold_at_target(&self, route: &Route, cause: Option<String>) {
        self.hold(route, cause, |status| &mut status.held_at_target);
    }

    fn hold(
        &self,
        route: &Route,
        cause: Option<String>,
        side: fn(&mut RouteStatus) -> &mut Option<String>,
    ) {
        let earlier = self.update_route(route, |status, _| {
            std::mem::replace(side(status), cause.clone())
        });
        match cause {
            _ if earlier.as_ref().is_none_or(|earlier| *earlier == cause) => {}
            Some(cause) => warn!(
                partition = route.name(),
                "{} is held: {cause}",
                route.name()
            ),
            None => info!(partition = route.name(), "{} flows again", route.name()),
        }
    }

    pub fn report(&self, route: &Route, report: Report) {
        match report {
            Report::StartsAt(offset) => {
                self.update_route(route, |status, _| {
                    (status.next_offset, status.is_measured) = (Some(offset), true);
                    status.age.iter_mut().for_each(Age::jump);
                });
            }
            Report::EndsAt(offset) => self.ends_at(route, offset),
            Report::Lost(offsets, cause) => {
                self.incident(route, IncidentKind::Lost, Some(offsets), &cause)
            }
            Report::Diverged(cause) => self.incident(route, IncidentKind::Diverged, None, &cause),
            Report::Held(cause) => self.hold_at_source(route, Some(cause)),
            Report::Released => self.hold_at_source(route, None),
            Report::CopiedAborted(records) => {
                _ = self.update(|_, totals| totals.copied_aborted_records += records)
            }
            other => warn!("a task made a report that this worker does not know: {other:?}"),
        }
    }

    /// Logs, counts and lists something that was not copied exactly once.
    pub fn incident(
        &self,
        route: &Route,
        kind: IncidentKind,
        offsets: Option<Range<i64>>,
        cause: &str,
    ) {
        let target = format!("{}-{}", route.topic(), route.partition());
        self.record((route.name(), &target), kind, offsets, None, cause);
    }

    /// The same for a sink's partition.
    pub fn source_incident(
        &self,
        source: &str,
        kind: IncidentKind,
        offsets: Option<Range<i64>>,
        cause: &str,
    ) {
        self.record((source, ""), kind, offsets, None, cause);
    }

    pub fn skipped(&self, origin: &Origin, cause: &str) {
        let offsets = origin.kafka_offset().map(|offset| offset..offset + 1);
        self.record(
            (&origin.source(), ""),
            IncidentKind::Skipped,
            offsets,
            Some(origin),
            cause,
        );
    }

    fn record(
        &self,
        (source, target): (&str, &str),
        kind: IncidentKind,
        offsets: Option<Range<i64>>,
        origin: Option<&Origin>,
        cause: &str,
    ) {
        let (count, span) = offsets.as_ref().map_or((1, String::new()), |offsets| {
            match offsets.end - offsets.start {
                1 => (1, format!("offset {}", offsets.start)),
                count => (
                    count.max(0) as u64,
                    format!("offsets {}-{}", offsets.start, offsets.end - 1),
                ),
            }
        });
        let counted = self.update(|_, totals| {
            totals.last_incidents.insert(kind, now_ms());
            let (total, message) = match kind {
                IncidentKind::Lost => {
                    (&mut totals.lost_records, format!("lost {span} of {source}"))
                }
                IncidentKind::Skipped => (
                    &mut totals.skipped_records,
                    format!("skipped {}", origin.unwrap_or(&Origin::Unknown)),
                ),
                IncidentKind::Repeated => (
                    &mut totals.repeated_records,
                    format!("repeated records at {span} of {target}"),
                ),
                IncidentKind::TargetTruncated => (
                    &mut totals.truncated_records,
                    format!("the target lost {span} of {target}"),
                ),
                IncidentKind::Diverged => {
                    (&mut totals.divergences, format!("{source} has diverged"))
                }
            };
            *total += count;
            format!("{message}: {cause}")
        });
        let Some(message) = counted else { return };
        match kind {
            IncidentKind::Lost | IncidentKind::TargetTruncated => {
                error!(partition = source, "{message}")
            }
            _ => warn!(partition = source, "{message}"),
        }
        let incidents = &mut lock(&self.board.0.status).incidents;
        if incidents.len() == MAX_INCIDENTS {
            incidents.pop_front();
        }
        incidents.push_back(Incident {
            kind,
            source: source.to_owned(),
            offsets,
            message,
        });
    }
}
