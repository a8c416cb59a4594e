//! Status snapshots as Prometheus metrics. `docs/metrics.md` describes each.

mod catalog;
mod lag;
mod text;
mod view;

use klamm_runtime::Control;
use klamm_runtime::control::Health;

pub use self::text::CONTENT_TYPE;
use self::text::Exposition;
use self::view::WorkerView;

pub fn scrape(workers: &[Control]) -> String {
    let view = |worker: &Control| {
        let is_healthy = matches!(worker.health(), Health::Healthy);
        let scrub = |topic: &str| worker.secrets().scrub(topic).into_owned();
        WorkerView::new(worker.status(), is_healthy, &scrub)
    };
    render(&Vec::from_iter(workers.iter().map(view)))
}

fn render(workers: &[WorkerView]) -> String {
    let mut exposition = Exposition::default();
    catalog::write(&mut exposition, workers);
    exposition.finish()
}

#[cfg(test)]
mod tests {
    use klamm_runtime::status::{ConnectorStatus, RouteStatus, State, TaskStatus, WorkerStatus};

    use super::lag::MOST_PARTITIONS;
    use super::*;

    fn route(topic: &str, partition: usize, lag: i64) -> RouteStatus {
        let mut route = RouteStatus::default();
        (route.topic, route.partition) = (topic.into(), partition as i32);
        (route.next_offset, route.end_offset) = (Some(0), Some(lag));
        (route.lag_seconds, route.is_measured) = (Some(lag as f64 / 2.0), true);
        route
    }

    fn rendered(name: &str, routes: Vec<RouteStatus>) -> String {
        let mut task = TaskStatus::default();
        (task.state, task.routes) = (State::Running, routes);
        let connector = ConnectorStatus {
            name: name.into(),
            tasks: vec![task],
            ..ConnectorStatus::default()
        };
        let status = WorkerStatus {
            name: "f".into(),
            departed: vec![connector.clone()],
            connectors: vec![connector],
            ..WorkerStatus::default()
        };
        render(&[WorkerView::new(status, true, &|topic| {
            topic.replace("secret", "${x}")
        })])
    }

    /// What follows the name in each of its samples.
    fn samples<'a>(text: &'a str, name: &str) -> Vec<&'a str> {
        let rests = text.lines().filter_map(|line| line.strip_prefix(name));
        rests.filter(|rest| rest.starts_with('{')).collect()
    }

    #[test]
    fn a_name_stays_inside_its_label() {
        assert_eq!(
            samples(
                &rendered("a\"} 1\n\\", Vec::new()),
                "klamm_records_lost_total"
            ),
            [r#"{flow="f",connector="a\"} 1\n\\"} 0"#]
        );
    }

    #[test]
    fn a_connector_that_has_left_shows_its_counters_and_no_histogram() {
        let status = WorkerStatus {
            departed: vec![ConnectorStatus::default()],
            ..WorkerStatus::default()
        };
        let text = render(&[WorkerView::new(status, true, &str::to_owned)]);
        assert_eq!(samples(&text, "klamm_records_lost_total").len(), 1);
        let mut own = text.lines().filter(|line| line.contains("connector="));
        assert!(own.all(|line| line.contains("_total{")), "{text}");
    }

    #[test]
    fn routes_to_one_partition_make_one_series() {
        let mut packed = RouteStatus::default();
        (packed.topic, packed.held_at_target) = ("secret".into(), Some("refused".into()));
        let text = rendered(
            "c",
            vec![route("secret", 0, 3), packed, route("${x}", 0, 1)],
        );
        let labels = r#"{flow="f",connector="c",topic="${x}",partition="0""#;
        assert_eq!(
            samples(&text, "klamm_partition_lag_records"),
            [format!("{labels}}} 3")]
        );
        assert_eq!(
            samples(&text, "klamm_partition_held"),
            [format!("{labels},side=\"target\"}} 1")]
        );
        assert_eq!(
            samples(&text, "klamm_unknown_lag_partitions"),
            [r#"{flow="f",connector="c"} 0"#]
        );
    }

    #[test]
    fn a_lag_that_nothing_vouches_for_is_not_zero() {
        let mut unseen = route("t", 1, 0);
        unseen.is_stale = true;
        let text = rendered("c", vec![route("t", 0, 0), unseen.clone()]);
        assert_eq!(samples(&text, "klamm_partition_lag_records").len(), 1);
        assert_eq!(
            samples(&text, "klamm_unknown_lag_partitions"),
            [r#"{flow="f",connector="c"} 1"#]
        );
        for name in ["klamm_lag_records", "klamm_lag_seconds"] {
            assert_eq!(samples(&text, name), [""; 0]);
            assert_eq!(samples(&rendered("c", Vec::new()), name), [""; 0]);
        }
        let text = rendered("c", vec![route("t", 0, 3), unseen]);
        assert_eq!(
            samples(&text, "klamm_lag_seconds"),
            [r#"{flow="f",connector="c"} 1.5"#]
        );
    }

    #[test]
    fn a_backlog_of_unknown_age_is_not_zero_seconds() {
        let mut unread = route("t", 1, 500);
        unread.lag_seconds = None;
        let text = rendered("c", vec![route("t", 0, 0), unread]);
        assert_eq!(samples(&text, "klamm_lag_seconds"), [""; 0]);
        assert_eq!(
            samples(&text, "klamm_lag_records"),
            [r#"{flow="f",connector="c"} 500"#]
        );
    }

    #[test]
    fn beyond_the_limit_the_worst_partitions_are_listed_and_all_are_summed() {
        let count = MOST_PARTITIONS + 500;
        let lag = |partition| i64::from(partition >= MOST_PARTITIONS);
        let text = rendered(
            "c",
            Vec::from_iter((0..count).map(|own| route("t", own, lag(own)))),
        );
        let listed = samples(&text, "klamm_partition_lag_records");
        assert_eq!(listed.len(), MOST_PARTITIONS);
        assert_eq!(listed.iter().filter(|own| own.ends_with(" 1")).count(), 500);
        assert_eq!(
            samples(&text, "klamm_lag_records"),
            [r#"{flow="f",connector="c"} 500"#]
        );
        assert!(text.lines().count() < 2 * MOST_PARTITIONS + 300);
    }
}
