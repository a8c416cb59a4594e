//! Status snapshots as Prometheus metrics.

use std::fmt;

use klamm_runtime::status::{ConnectorStatus, RouteStatus, Volume, WorkerStatus};
use prometheus_client::collector::Collector;
use prometheus_client::encoding::{DescriptorEncoder, text};
use prometheus_client::metrics::MetricType::{self, Counter, Gauge};
use prometheus_client::registry::Registry;

pub const CONTENT_TYPE: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

type Labels = Vec<(&'static str, String)>;

/// One metric: its name after `klamm_`, its help text, and its series for one connector.
struct Metric(
    &'static str,
    MetricType,
    &'static str,
    fn(&ConnectorStatus) -> Vec<(Labels, u64)>,
);

const METRICS: &[Metric] = &[
    Metric(
        "records_copied",
        Counter,
        "Records that the target acknowledged",
        |c| one(c.totals.copied_records),
    ),
    Metric(
        "batches",
        Counter,
        "Acknowledged batches, passed or rebuilt",
        |c| by_action(c, |volume| volume.batches),
    ),
    Metric(
        "batch_bytes",
        Counter,
        "Bytes of acknowledged batches",
        |c| by_action(c, |volume| volume.bytes),
    ),
    Metric(
        "records_lost",
        Counter,
        "Source offsets deleted before they were copied",
        |c| one(c.totals.lost_records),
    ),
    Metric(
        "records_skipped",
        Counter,
        "Refused records that errors.tolerance left out",
        |c| one(c.totals.skipped_records),
    ),
    Metric(
        "records_repeated",
        Counter,
        "Target offsets that a retry filled a second time",
        |c| one(c.totals.repeated_records),
    ),
    Metric(
        "records_truncated",
        Counter,
        "Acknowledged offsets that the target lost",
        |c| one(c.totals.truncated_records),
    ),
    Metric(
        "records_copied_aborted",
        Counter,
        "Copied records of aborted transactions",
        |c| one(c.totals.copied_aborted_records),
    ),
    Metric(
        "divergences",
        Counter,
        "Times that a partition's log was found replaced or truncated",
        |c| one(c.totals.divergences),
    ),
    Metric(
        "lag_records",
        Gauge,
        "Source offsets not yet copied, by target partition",
        |c| by_route(c, |route| Some(route.lag())),
    ),
    Metric(
        "lag_seconds",
        Gauge,
        "Age of the oldest record not yet copied, by target partition",
        |c| by_route(c, |route| route.lag_seconds.map(|seconds| seconds as u64)),
    ),
    Metric(
        "held_partitions",
        Gauge,
        "Partitions that trouble keeps from flowing",
        held,
    ),
    Metric(
        "last_sync_age_seconds",
        Gauge,
        "Time since a checkpoint task last completed a round for all its groups",
        sync_age,
    ),
    Metric(
        "memory_bytes",
        Gauge,
        "Bytes held against the memory budget",
        |c| one(c.memory_bytes as u64),
    ),
];

fn one(value: u64) -> Vec<(Labels, u64)> {
    vec![(Labels::new(), value)]
}

fn by_action(connector: &ConnectorStatus, value: fn(&Volume) -> u64) -> Vec<(Labels, u64)> {
    let passed = (
        vec![("action", "passed".into())],
        value(&connector.totals.passed),
    );
    let rebuilt = connector.totals.rebuilt.iter().map(|(reason, volume)| {
        (
            vec![
                ("action", "rebuilt".into()),
                ("reason", <&str>::from(*reason).into()),
            ],
            value(volume),
        )
    });
    std::iter::once(passed).chain(rebuilt).collect()
}

fn by_route(
    connector: &ConnectorStatus,
    value: fn(&RouteStatus) -> Option<u64>,
) -> Vec<(Labels, u64)> {
    let series = connector.routes().filter_map(|route| {
        let labels = vec![
            ("topic", route.topic.clone()),
            ("partition", route.partition.to_string()),
        ];
        Some((labels, value(route)?))
    });
    series.collect()
}

fn sync_age(connector: &ConnectorStatus) -> Vec<(Labels, u64)> {
    let series = connector.tasks.iter().filter_map(|task| {
        let labels = vec![("task", task.id.to_string())];
        Some((labels, task.last_sync_age_ms? / 1000))
    });
    series.collect()
}

fn held(connector: &ConnectorStatus) -> Vec<(Labels, u64)> {
    one(connector.routes().filter(|route| route.is_held()).count() as u64)
}

#[derive(Debug)]
struct Snapshot(Vec<WorkerStatus>);

impl Collector for Snapshot {
    fn encode(&self, mut encoder: DescriptorEncoder) -> fmt::Result {
        for Metric(name, kind, help, series) in METRICS {
            let name = format!("klamm_{name}");
            let mut family = encoder.encode_descriptor(&name, help, None, *kind)?;
            for (worker, connector) in self
                .0
                .iter()
                .flat_map(|worker| worker.connectors.iter().map(move |c| (worker, c)))
            {
                for (own, value) in series(connector) {
                    let common = [
                        ("flow", worker.name.clone()),
                        ("connector", connector.name.clone()),
                    ];
                    let labels: Labels = common
                        .into_iter()
                        .chain(own)
                        .map(|(key, text)| (key, escape(&text)))
                        .collect();
                    let mut sample = family.encode_family(&labels)?;
                    match kind {
                        Counter => sample.encode_counter::<Labels, _, u64>(&value, None)?,
                        _ => sample.encode_gauge(&(value as i64))?,
                    }
                }
            }
        }
        Ok(())
    }
}

/// The encoder writes label values as it gets them.
fn escape(text: &str) -> String {
    text.replace('\\', r"\\")
        .replace('"', "\\\"")
        .replace('\n', r"\n")
}

pub fn render(workers: Vec<WorkerStatus>) -> String {
    let (mut registry, mut exposition) = (Registry::default(), String::new());
    registry.register_collector(Box::new(Snapshot(workers)));
    text::encode(&mut exposition, &registry).expect("writing to a string cannot fail");
    exposition
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_stays_inside_its_label() {
        let mut connector = ConnectorStatus {
            name: "a\"} 1\n\\".into(),
            ..ConnectorStatus::default()
        };
        connector.totals.lost_records = 7;
        let exposition = render(vec![WorkerStatus {
            name: "A->B".into(),
            connectors: vec![connector],
            ..WorkerStatus::default()
        }]);
        let expected = r#"klamm_records_lost_total{flow="A->B",connector="a\"} 1\n\\"} 7"#;
        assert!(
            exposition.lines().any(|line| line == expected),
            "{exposition}"
        );
    }
}
