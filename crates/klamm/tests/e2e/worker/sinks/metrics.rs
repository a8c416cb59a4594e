//! What `/metrics` says of a sink.

use klamm_testkit::{Api, Fault as Network, Record, unique};
use serde_json::json;

use super::Recorder;
use crate::metrics::scrape::Scrape;
use crate::metrics::{aged, scrape};
use crate::worker::rig::{Fault, Inspect, Rig};

#[test]
fn a_sink_shows_its_lag_while_it_stalls_and_counts_its_troubles() {
    let rig = Rig::new();
    let (worker, proxy) = (rig.start(), rig.kafka.proxy());
    let sink = Recorder::new(
        &rig,
        1,
        json!({
            "errant": "bad",
            "errors.tolerance": "all",
            "errors.deadletterqueue.topic.name": unique("letters"),
            "consumer.override.bootstrap.servers": proxy.bootstrap(),
        }),
    );
    let value = |scrape: &Scrape, name: &str| scrape.sum(&format!("klamm_{name}"), &[]);
    let is_caught_up = |now: &Scrape| {
        ["lag_records", "lag_seconds"].map(|name| value(now, name)) == [Some(0.0); 2]
    };

    // Records that `put` has refused for now are not taken.
    let strike = rig.strike(&sink.name, "task.put", Fault::Retriable);
    rig.kafka.produce(&sink.name, &vec![aged(1_000, 10); 3]);
    sink.create(&worker);
    scrape(&worker, "retries", |now| {
        value(now, "retries_total") > Some(1.0)
            && value(now, "task_waiting") == Some(1.0)
            && value(now, "lag_records") == Some(3.0)
            && value(now, "lag_seconds") >= Some(1_000.0)
    });
    drop(strike);
    let taken = scrape(&worker, "the records to be taken", is_caught_up);
    taken.assert_well_formed();
    let within = |bound| taken.sum("klamm_record_latency_seconds_bucket", &[("le", bound)]);
    assert_eq!(["300", "3600"].map(within), [Some(0.0), Some(3.0)]);
    assert!(value(&taken, "read_bytes_total") > Some(30.0));
    sink.wait_committed(&[3]);

    let struck = worker.count("task", &sink.name, "struck in put");
    let strike = rig.strike(&sink.name, "task.put", Fault::Block);
    rig.kafka.produce(&sink.name, &[Record::new("bad")]);
    worker.wait_for_notes("task", &sink.name, "struck in put", struck + 1);
    sink.produce(0..4);
    let partition = [("topic", sink.name.as_str()), ("partition", "0")];
    scrape(&worker, "the lag to rise behind a blocked call", |now| {
        now.sum("klamm_partition_lag_records", &partition) == Some(5.0)
            && now.sum("klamm_partition_lag_seconds", &partition) > Some(0.0)
            && now.sum("klamm_plugin_call_age_seconds", &[("call", "put")]) > Some(0.0)
    });
    let _dropped = proxy.inject(Network::drop_request(Api::OFFSET_COMMIT).times(1));
    drop(strike);
    sink.wait_committed(&[8]);
    let done = scrape(&worker, "the commit", |now| {
        is_caught_up(now)
            && value(now, "commit_duration_seconds_count") >= Some(2.0)
            && value(now, "commit_age_seconds") == Some(0.0)
    });
    for name in ["dead_letters_total", "records_skipped_total"] {
        assert_eq!(value(&done, name), Some(1.0), "{name}");
    }
    assert!(value(&done, "commit_failures_total") >= Some(1.0));

    proxy.refuse();
    scrape(&worker, "the lag to be unknown", |now| {
        value(now, "unknown_lag_partitions") == Some(1.0) && value(now, "lag_records").is_none()
    });
    proxy.restore();
    scrape(&worker, "the lag to be known", is_caught_up);
}

#[test]
fn a_sink_outside_its_group_waits_and_has_no_lag_of_zero() {
    let rig = Rig::new();
    let (worker, proxy) = (rig.start(), rig.kafka.proxy());
    let more = json!({"consumer.override.bootstrap.servers": proxy.bootstrap(), "consumer.override.session.timeout.ms": "6000"});
    let sink = Recorder::new(&rig, 1, more);
    sink.produce(0..4);
    sink.create(&worker);
    let shows = |now: &Scrape, expected: [Option<f64>; 3]| {
        let names = [
            "klamm_partitions",
            "klamm_task_waiting",
            "klamm_lag_records",
        ];
        names.map(|name| now.sum(name, &[])) == expected
    };
    let is_caught_up = |now: &Scrape| shows(now, [Some(1.0), Some(0.0), Some(0.0)]);
    scrape(&worker, "the records to be taken", is_caught_up);

    proxy.refuse();
    scrape(&worker, "the task to wait for its group", |now| {
        shows(now, [Some(0.0), Some(1.0), None])
    });
    let cluster = worker.get("/klamm/v1/cluster").json();
    let figures = ["health", "lag_records", "lag_complete"].map(|key| &cluster[key]);
    assert_eq!(json!(figures), json!(["degraded", null, false]));
    assert_eq!(worker.get("/klamm/v1/topics").json()["complete"], false);
    proxy.restore();
    scrape(&worker, "the task to be back", is_caught_up);
}
