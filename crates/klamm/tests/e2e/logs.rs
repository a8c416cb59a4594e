//! What Klamm tells its user while it runs.

use klamm_testkit::{
    Klamm, Port, Proxy, Record, assert_copied, records, source, target, wait_until,
};
use serde_json::Value;

use crate::support::{Flow, klamm, stop};

const ESCAPE: char = '\x1b';

fn with_ten_records(flow: Flow<'_>) -> Flow<'_> {
    flow.create_topic(1, &[]);
    flow.produce(&records(0..10, 1));
    flow
}

/// Mirrors a topic with these arguments, and returns the log.
fn log_with(arguments: &[&str]) -> String {
    let flow = with_ten_records(Flow::new().with("task.max=1"));
    let command = klamm().properties(flow.properties());
    let klamm = command.args(arguments).start_bare();
    flow.assert_mirrored();
    stop(&klamm);
    klamm.log()
}

#[test]
fn logs_are_plain_lines_away_from_a_terminal() {
    for arguments in [&[][..], &["--log-format", "plain"]] {
        let log = log_with(arguments);
        assert!(log.contains("INFO") && log.contains("tasks.max"), "{log}");
        assert!(!log.contains([ESCAPE, '\r']), "{log:?}");
        assert!(!log.lines().any(|line| line.starts_with('{')), "{log}");
    }
}

#[test]
fn every_line_of_a_json_log_is_an_event() {
    let log = log_with(&["--log-format", "json"]);
    assert!(log.contains("tasks.max"), "{log}");
    for line in log.lines() {
        let event: Value = serde_json::from_str(line).expect(line);
        for field in ["timestamp", "level", "message"] {
            assert!(event[field].is_string(), "no {field} in {line}");
        }
    }
}

/// A flow whose rate limit makes catching up take some seconds.
fn slow_backlog() -> Flow<'static> {
    let flow = Flow::new()
        .with("klamm.max.bytes.per.second=200000")
        .with("{A}.consumer.max.partition.fetch.bytes=50000");
    flow.create_topic(1, &[]);
    let sent = (0..1_200).map(|id| Record::new(format!("{id}-")).padded(1_000));
    let producer = source().producer().batch(20).open();
    producer.send(&flow.topic, &Vec::from_iter(sent));
    flow
}

fn shows_progress(screen: &str) -> bool {
    let mut frames = screen.split(['\r', '\n']);
    frames.any(|frame| ["B/s", "lag", "left"].iter().all(|p| frame.contains(p)))
}

#[test]
fn a_terminal_shows_rate_lag_and_time_left_while_catching_up() {
    let flow = slow_backlog();
    let klamm = klamm().properties(flow.properties()).start_on_terminal();
    wait_until("a progress bar", || shows_progress(&klamm.log()));
    assert!(klamm.log().contains(ESCAPE));
    flow.assert_mirrored();
    assert!(klamm.interrupt().success());
}

#[test]
fn a_log_format_keeps_the_bar_off_a_terminal() {
    let flow = slow_backlog();
    let command = klamm().properties(flow.properties());
    let klamm = command.args(["--log-format", "json"]).start_on_terminal();
    flow.assert_mirrored();
    stop(&klamm);
    let log = klamm.log();
    assert!(log.lines().all(|line| line.starts_with('{')), "{log:?}");
    assert!(log.contains("INFO") && !log.contains(ESCAPE), "{log:?}");
}

#[track_caller]
fn assert_named_then_restore(klamm: &Klamm, cluster: &str, proxy: &Proxy) {
    klamm.wait_for_line(&["WARN", &format!("cluster {cluster}"), &proxy.bootstrap()]);
    klamm.assert_running();
    proxy.restore();
}

#[test]
fn an_unreachable_source_is_named_and_retried() {
    let proxy = source().proxy();
    proxy.refuse();
    let flow = with_ten_records(Flow::new().source_at(proxy.bootstrap()));
    let klamm = flow.start();
    assert_named_then_restore(&klamm, &flow.source_alias, &proxy);
    flow.assert_mirrored();
}

#[test]
fn an_unreachable_target_is_named_and_retried() {
    let proxy = target().proxy();
    proxy.refuse();
    let flow = with_ten_records(Flow::new().target_at(proxy.bootstrap()));
    let klamm = flow.start();
    assert_named_then_restore(&klamm, &flow.target_alias, &proxy);
    flow.assert_mirrored();
}

#[test]
fn unreachable_clusters_are_named_and_retried_without_a_file() {
    let topic = with_ten_records(Flow::new()).topic;
    let (from, to) = (source().proxy(), target().proxy());
    from.refuse();
    to.refuse();
    let command = klamm().between(&from.bootstrap(), &to.bootstrap(), &topic);
    let klamm = command.start();
    assert_named_then_restore(&klamm, "source", &from);
    assert_named_then_restore(&klamm, "target", &to);
    assert_copied(&records(0..10, 1), &target().wait_for_records(&topic, 10));
}

#[test]
fn waiting_for_clusters_does_not_prevent_a_clean_stop() {
    let ports = [Port::claim(), Port::claim()];
    let [from, to] = ports.each_ref().map(|port| port.address().to_string());
    let flow = Flow::new().source_at(&from).target_at(&to);
    for klamm in [flow.start(), klamm().between(&from, &to, ".*").start()] {
        klamm.wait_for_line(&["WARN", "cannot reach"]);
        stop(&klamm);
    }
}

#[test]
fn secrets_reach_no_log_and_no_status() {
    const SECRET: &str = "hunter2";
    let flow = with_ten_records(Flow::new())
        .with("{A}.ssl.keystore.password=hunter2")
        .with("{B}.sasl.jaas.config=PlainLoginModule required \\\n  password=\"hunter2\";")
        .with("{A}.ssl.key.pasword=hunter2")
        .with("config.providers=env")
        .with("config.providers.env.class=org.apache.kafka.common.config.provider.EnvVarConfigProvider")
        .with("{B}.ssl.key.password=${env:KEY_PASSWORD}");
    let run = |file: String| {
        let command = klamm().properties(file).env("KEY_PASSWORD", SECRET);
        command.args(["--log-level", "trace"])
    };

    let running = run(flow.properties()).start();
    flow.assert_mirrored();
    let served = running.get("/klamm/v1/status") + &running.get("/metrics");
    stop(&running);
    let refused = run(flow.properties() + "tasks.max=${env:KEY_PASSWORD}").start_bare();
    assert_eq!(refused.wait().code(), Some(2));

    assert!(running.log().contains("ssl.keystore.password"));
    assert!(refused.log().contains("tasks.max"));
    for text in [running.log(), served, refused.log()] {
        assert_eq!(text.lines().find(|line| line.contains(SECRET)), None);
    }
}
