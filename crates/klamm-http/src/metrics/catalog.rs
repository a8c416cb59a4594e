//! Every metric: its name, its help text and where its values come from.

use klamm_runtime::status::{Call, IncidentKind, Reason, State, TaskStatus, Totals, Volume};

use super::text::{Exposition, Labels};
use super::view::{ConnectorView, WorkerView};

type Connectors<'a> = &'a [&'a ConnectorView];
/// A name, a help text and a reading.
type Table<Reading> = &'static [(&'static str, &'static str, Reading)];

const WORKER_GAUGES: Table<fn(&WorkerView) -> Option<f64>> = &[
    (
        "worker_healthy",
        "Whether the worker is in its group and reads its configuration",
        |w| Some(flag(w.is_healthy)),
    ),
    ("worker_leader", "Whether the worker leads its group", |w| {
        Some(flag(w.status.leader))
    }),
    (
        "worker_generation",
        "The generation of the worker's group",
        |w| w.status.generation.map(f64::from),
    ),
    (
        "rebalance_age_seconds",
        "Age of the rebalance that is under way, or 0",
        |w| Some(w.status.rebalances.age().unwrap_or_default().as_secs_f64()),
    ),
];

const COUNTERS: Table<fn(&Totals) -> u64> = &[
    (
        "records_copied",
        "Records that the target acknowledged, or a sink has taken",
        |t| t.copied_records,
    ),
    ("read_bytes", "Bytes of batches fetched from Kafka", |t| {
        t.read_bytes
    }),
    (
        "records_lost",
        "Source offsets deleted before they were copied",
        |t| t.lost_records,
    ),
    (
        "records_skipped",
        "Records that errors.tolerance left out",
        |t| t.skipped_records,
    ),
    (
        "records_repeated",
        "Target offsets that a retry filled a second time",
        |t| t.repeated_records,
    ),
    (
        "records_truncated",
        "Acknowledged offsets that the target lost",
        |t| t.truncated_records,
    ),
    (
        "records_copied_aborted",
        "Copied records of aborted transactions",
        |t| t.copied_aborted_records,
    ),
    (
        "divergences",
        "Times that a partition's log was found replaced or truncated",
        |t| t.divergences,
    ),
    (
        "dead_letters",
        "Records stored in a dead-letter topic",
        |t| t.dead_letters,
    ),
    (
        "retries",
        "Retries after a plugin's retriable error on records",
        |t| t.retries,
    ),
    (
        "commit_failures",
        "Failed attempts to store positions",
        |t| t.commit_failures,
    ),
    (
        "connector_failures",
        "Failures of the connector's instance",
        |t| t.connector_failures,
    ),
    ("task_starts", "Attempts to start a task", |t| t.task_starts),
    ("task_failures", "Failures of tasks", |t| t.task_failures),
];

const CONNECTOR_GAUGES: Table<fn(&ConnectorView) -> Option<f64>> = &[
    ("lag_records", "Source offsets not yet copied", |c| {
        c.lag.records.map(|records| records as f64)
    }),
    (
        "lag_seconds",
        "Age of the oldest record not yet copied",
        |c| c.lag.seconds,
    ),
    ("partitions", "Partitions that the tasks work on", |c| {
        Some(c.lag.count as f64)
    }),
    (
        "held_partitions",
        "Partitions that trouble keeps from flowing",
        |c| Some(c.lag.held as f64),
    ),
    (
        "unknown_lag_partitions",
        "Partitions whose lag may be higher than shown",
        |c| Some(c.lag.unknown as f64),
    ),
    ("problems", "Lasting troubles that the status lists", |c| {
        let of_tasks = c.status.tasks.iter().map(|task| task.problems.len());
        Some((c.status.problems.len() + of_tasks.sum::<usize>()) as f64)
    }),
    (
        "memory_bytes",
        "Bytes held against the memory budget",
        |c| Some(c.status.memory_bytes as f64),
    ),
    (
        "memory_limit_bytes",
        "The connector's share of the memory budget",
        |c| Some(c.status.memory_limit_bytes as f64),
    ),
];

const TASK_GAUGES: Table<fn(&TaskStatus) -> Option<f64>> = &[
    (
        "task_waiting",
        "Whether the task is waiting out an error",
        |t| Some(flag(t.waiting_for.is_some())),
    ),
    (
        "last_record_age_seconds",
        "Time since a record of the task was last acknowledged or taken",
        |t| t.last_record_age_ms.map(seconds),
    ),
    (
        "last_sync_age_seconds",
        "Time since a task that works in rounds last completed one",
        |t| t.last_sync_age_ms.map(seconds),
    ),
    (
        "commit_age_seconds",
        "Age of the commit that is under way, or 0",
        |t| {
            let has_failed = matches!(t.state, State::Failed { .. });
            (!has_failed).then(|| seconds(t.commit_age_ms.unwrap_or(0)))
        },
    ),
];

pub fn write(out: &mut Exposition, workers: &[WorkerView]) {
    let all = Vec::from_iter(workers.iter().flat_map(|worker| &worker.connectors));
    let here = Vec::from_iter(all.iter().copied().filter(|own| own.is_here));
    write_workers(out, workers);
    write_totals(out, &all);
    write_histograms(out, &here);
    write_connectors(out, &here);
    write_partitions(out, &here);
}

fn write_workers(out: &mut Exposition, workers: &[WorkerView]) {
    let version = Labels::default().with("version", env!("CARGO_PKG_VERSION"));
    out.gauge("build_info", "Klamm's version", [(version, 1.0)]);
    let abandoned = workers
        .first()
        .map(|w| (Labels::default(), w.status.abandoned_threads as f64));
    out.gauge(
        "abandoned_threads",
        "Threads of plugins that did not stop",
        abandoned,
    );
    for (name, help, read) in WORKER_GAUGES {
        let series = workers
            .iter()
            .filter_map(|w| Some((w.labels.clone(), read(w)?)));
        out.gauge(name, help, series);
    }
    let rebalances = || {
        workers
            .iter()
            .map(|w| (w.labels.clone(), &w.status.rebalances.completed))
    };
    let counts = rebalances().map(|(labels, all)| (labels, all.count()));
    out.counter(
        "rebalances",
        "Rebalances that the worker has completed",
        counts,
    );
    out.histogram(
        "rebalance_duration_seconds",
        "Time that a rebalance took",
        rebalances(),
    );
}

fn write_totals(out: &mut Exposition, connectors: Connectors<'_>) {
    let totals = || {
        connectors
            .iter()
            .map(|c| (c.labels.clone(), &c.status.totals))
    };
    for (name, help, read) in COUNTERS {
        out.counter(name, help, totals().map(|(labels, t)| (labels, read(t))));
    }
    let volumes = || totals().flat_map(|(labels, t)| by_action(&labels, t));
    let batches = volumes().map(|(labels, volume)| (labels, volume.batches));
    out.counter(
        "batches",
        "Acknowledged batches, passed or rebuilt",
        batches,
    );
    let bytes = volumes().map(|(labels, volume)| (labels, volume.bytes));
    out.counter("batch_bytes", "Bytes of acknowledged batches", bytes);

    let incidents = totals().flat_map(|(labels, t)| {
        let times = t.last_incidents.iter();
        times.map(move |(kind, at)| (labels.with("kind", name_of(*kind)), *at as f64 / 1e3))
    });
    out.gauge(
        "last_incident_timestamp_seconds",
        "When the latest incident of a kind happened",
        incidents,
    );
}

fn write_histograms(out: &mut Exposition, connectors: Connectors<'_>) {
    let latencies = (connectors.iter()).map(|c| (c.labels.clone(), &c.status.totals.latency));
    out.histogram(
        "record_latency_seconds",
        "Time from a record's timestamp until it was acknowledged or taken",
        latencies,
    );
    let commits = (connectors.iter()).map(|c| (c.labels.clone(), &c.status.totals.commits));
    out.histogram(
        "commit_duration_seconds",
        "Time that storing positions took",
        commits,
    );
}

fn write_connectors(out: &mut Exposition, connectors: Connectors<'_>) {
    for (name, help, read) in CONNECTOR_GAUGES {
        let series = connectors
            .iter()
            .filter_map(|c| Some((c.labels.clone(), read(c)?)));
        out.gauge(name, help, series);
    }
    let tasks =
        Vec::from_iter(connectors.iter().flat_map(|c| {
            (c.status.tasks.iter()).map(|task| (c.labels.with("task", task.id), task))
        }));
    for (name, help, read) in TASK_GAUGES {
        let series = tasks
            .iter()
            .filter_map(|(labels, task)| Some((labels.clone(), read(task)?)));
        out.gauge(name, help, series);
    }
    let states = connectors
        .iter()
        .flat_map(|c| by_state(&c.labels, &c.status.state));
    out.gauge(
        "connector_state",
        "1 for the state of the connector's instance",
        states,
    );
    let states = tasks
        .iter()
        .flat_map(|(labels, task)| by_state(labels, &task.state));
    out.gauge("task_state", "1 for the state of the task", states);

    let age = |labels: &Labels, call: &Option<Call>| {
        (call.as_ref()).map(|call| (labels.with("call", call.name), seconds(call.age_ms)))
    };
    let of_instances = connectors
        .iter()
        .filter_map(|c| age(&c.labels, &c.status.call));
    let of_tasks = tasks
        .iter()
        .filter_map(|(labels, task)| age(labels, &task.call));
    out.gauge(
        "plugin_call_age_seconds",
        "Age of the running call into a plugin",
        of_instances.chain(of_tasks),
    );
}

fn write_partitions(out: &mut Exposition, connectors: Connectors<'_>) {
    let topics = || connectors.iter().flat_map(|c| &c.topics);
    let records = topics().map(|(labels, own)| (labels.clone(), own.records));
    out.counter(
        "topic_records",
        "Acknowledged records, by target topic",
        records,
    );
    let bytes = topics().map(|(labels, own)| (labels.clone(), own.bytes));
    out.counter(
        "topic_bytes",
        "Bytes of acknowledged batches, by target topic",
        bytes,
    );
    let latest =
        topics().filter_map(|(labels, own)| Some((labels.clone(), seconds(own.latency_ms?))));
    out.gauge(
        "topic_latency_seconds",
        "Latency of the topic's latest batch",
        latest,
    );

    let partitions = || connectors.iter().flat_map(|c| &c.lag.listed);
    let records =
        partitions().filter_map(|(labels, own)| Some((labels.clone(), own.records? as f64)));
    out.gauge(
        "partition_lag_records",
        "Source offsets not yet copied, by partition",
        records,
    );
    let ages = partitions().filter_map(|(labels, own)| Some((labels.clone(), own.seconds?)));
    out.gauge(
        "partition_lag_seconds",
        "Age of the oldest record not yet copied, by partition",
        ages,
    );
    let holds = partitions().flat_map(|(labels, own)| {
        let sides = [
            ("source", own.is_held_at_source),
            ("target", own.is_held_at_target),
        ];
        let held = sides.into_iter().filter(|(_, is_held)| *is_held);
        held.map(|(side, _)| (labels.with("side", side), 1.0))
    });
    out.gauge(
        "partition_held",
        "1 for each side that holds a partition",
        holds,
    );
}

/// Every reason appears with the first batch, so that a rate sees its first increase. A sink has none.
fn by_action(labels: &Labels, totals: &Totals) -> Vec<(Labels, Volume)> {
    let rebuilt = Reason::ALL.map(|reason| {
        let labels = labels
            .with("action", "rebuilt")
            .with("reason", <&str>::from(reason));
        (
            labels,
            totals.rebuilt.get(&reason).copied().unwrap_or_default(),
        )
    });
    let all = [(labels.with("action", "passed"), totals.passed)]
        .into_iter()
        .chain(rebuilt);
    all.filter(|_| totals.bytes() > 0).collect()
}

fn by_state(labels: &Labels, state: &State) -> Vec<(Labels, f64)> {
    let own = match state {
        State::Elsewhere => return Vec::new(),
        State::Starting => "starting",
        State::Running => "running",
        State::Paused => "paused",
        State::Failed { .. } => "failed",
        State::Stopped => "stopped",
    };
    let all = ["starting", "running", "paused", "failed", "stopped"];
    all.map(|name| (labels.with("state", name), flag(name == own)))
        .into()
}

fn name_of(kind: IncidentKind) -> &'static str {
    match kind {
        IncidentKind::Lost => "lost",
        IncidentKind::Skipped => "skipped",
        IncidentKind::Repeated => "repeated",
        IncidentKind::TargetTruncated => "target_truncated",
        IncidentKind::Diverged => "diverged",
    }
}

fn flag(is_set: bool) -> f64 {
    u8::from(is_set).into()
}

fn seconds(millis: u64) -> f64 {
    millis as f64 / 1e3
}
