//! `/metrics` on a mirror and on a worker's sources, and the files that use them.

pub mod scrape;
mod shipped;

use klamm_testkit::{Api, Fault, Record, Worker, now_ms, records, source, target, unique};
use serde_json::{Value, json};

use self::scrape::Scrape;
use crate::groups::following;
use crate::heartbeats::flow_between;
use crate::support::{Flow, beating, stop};
use crate::worker::numbers::Numbers;
use crate::worker::rig::{self, Inspect, Rig, merged};

const COPIER: (&str, &str) = ("connector", "MirrorSourceConnector");

pub fn aged(seconds: i64, bytes: usize) -> Record {
    let record = Record::new(vec![b'x'; bytes]).partition(0);
    record.timestamp(now_ms() - seconds * 1000)
}

#[track_caller]
pub fn scrape(worker: &Worker, what: &str, accept: impl Fn(&Scrape) -> bool) -> Scrape {
    Scrape::when(what, || worker.get("/metrics").expect(200).text, accept)
}

#[test]
fn a_mirror_serves_what_the_dashboard_the_rules_and_the_manual_use() {
    let flow = following(flow_between(&beating()[0], &beating()[1])).without_config_sync();
    (flow.target).create_topic(&flow.remote, 1, &[("max.message.bytes", "20000")]);
    let first = flow.start();
    flow.wait_for_position(0, 9);
    stop(&first);
    flow.produce(&records(10..20, 1));
    flow.source.delete_records(&flow.topic, 0, 15);
    flow.source.commit_offset(&flow.topic, &flow.topic, 0, 17);

    let began = now_ms() as f64 / 1e3;
    let klamm = flow.start();
    flow.wait_for_position(0, 19);
    flow.produce(&[aged(0, 50_000)]);
    let partition = [COPIER, ("topic", flow.remote.as_str()), ("partition", "0")];
    let checkpoints = [("connector", "MirrorCheckpointConnector")];
    let heartbeats = [("connector", "MirrorHeartbeatConnector")];
    let get = || klamm.get("/metrics");
    let held = Scrape::when("a hold, checkpoints and heartbeats", get, |now| {
        now.sum("klamm_partition_held", &partition) == Some(1.0)
            && now.sum("klamm_record_latency_seconds_count", &checkpoints) > Some(0.0)
            && now
                .sum("klamm_last_sync_age_seconds", &checkpoints)
                .is_some()
            && now
                .sum("klamm_last_record_age_seconds", &heartbeats)
                .is_some()
            && now
                .sum("klamm_plugin_call_age_seconds", &[("call", "poll")])
                .is_some()
    });
    held.assert_well_formed();
    shipped::assert_matches(&held);

    assert_eq!(held.sum("klamm_records_lost_total", &[COPIER]), Some(5.0));
    let lost_at = held.sum("klamm_last_incident_timestamp_seconds", &[("kind", "lost")]);
    assert!((began..=now_ms() as f64 / 1e3).contains(&lost_at.unwrap()));
    assert_eq!(
        held.sum("klamm_topic_records_total", &partition[..2]),
        Some(5.0)
    );
    assert_eq!(
        held.sum("klamm_partition_held", &[("side", "target")]),
        Some(1.0)
    );

    flow.produce(&records(20..23, 1));
    let seconds = |scrape: &Scrape| scrape.sum("klamm_partition_lag_seconds", &partition);
    Scrape::when("the lag to rise", get, |now| {
        now.sum("klamm_partition_lag_records", &partition) == Some(4.0)
            && now.sum("klamm_lag_records", &[COPIER]) >= Some(4.0)
            && seconds(now) > seconds(&held)
            && now.sum("klamm_lag_seconds", &[COPIER]) >= seconds(now)
    });
}

#[test]
fn latency_runs_from_the_timestamp_and_an_unreachable_source_has_no_lag_of_zero() {
    let (from, to) = (source().proxy(), target().proxy());
    let flow = Flow::new()
        .source_at(from.bootstrap())
        .target_at(to.bootstrap());
    flow.create_topic(1, &[]);
    flow.produce(&vec![aged(1_000, 10); 3]);
    let klamm = flow.start();
    let get = || klamm.get("/metrics");
    flow.wait_for_position(0, 2);
    flow.produce(&[aged(7_200, 10)]);
    let settled = Scrape::when("the copy", get, |now| {
        now.sum("klamm_records_copied_total", &[]) == Some(4.0)
            && now.sum("klamm_lag_records", &[]) == Some(0.0)
    });
    let within = |bound| settled.sum("klamm_record_latency_seconds_bucket", &[("le", bound)]);
    assert_eq!(
        ["300", "3600", "+Inf"].map(within),
        [0.0, 3.0, 4.0].map(Some)
    );
    let value = |name| settled.sum(name, &[]).unwrap();
    assert!((10_200.0..12_000.0).contains(&value("klamm_record_latency_seconds_sum")));
    assert!((7_200.0..7_600.0).contains(&value("klamm_topic_latency_seconds")));
    for name in ["klamm_batch_bytes_total", "klamm_topic_bytes_total"] {
        assert!(value(name) > 0.0 && value(name) <= value("klamm_read_bytes_total"));
    }

    let stall = Fault::hold_request(Api::PRODUCE).containing(flow.position_key(0));
    let stall = to.inject(stall.times(usize::MAX).until_released());
    flow.produce(&[aged(0, 10)]);
    let stuck = Scrape::when("a commit that lasts", get, |now| {
        now.sum("klamm_commit_age_seconds", &[]) > Some(1.0)
    });
    stall.release();
    let time = |scrape: &Scrape| {
        scrape
            .sum("klamm_commit_duration_seconds_sum", &[])
            .unwrap()
    };
    Scrape::when("its end", get, |now| time(now) > time(&stuck) + 1.0);

    from.refuse();
    let blind = Scrape::when("the lag to be unknown", get, |now| {
        now.sum("klamm_unknown_lag_partitions", &[]) == Some(1.0)
            && now.sum("klamm_lag_seconds", &[]) > Some(0.0)
    });
    for name in ["klamm_lag_records", "klamm_partition_lag_records"] {
        assert_eq!(blind.sum(name, &[]), None);
    }
    from.restore();
    Scrape::when("the lag to be known", get, |now| {
        ["klamm_lag_records", "klamm_lag_seconds"].map(|name| now.sum(name, &[])) == [Some(0.0); 2]
    });
}

#[test]
fn a_worker_shows_states_calls_and_rebalances_under_any_name_and_its_counters_never_go_back() {
    let group = unique("group");
    let rig = Rig::new().with(&format!(r#"group.id={group}"}} 1\n\\"#));
    let worker = rig.start();
    let numbers = Numbers::run(&rig, &worker, json!({}));
    let (name, own) = (&numbers.name, [("connector", numbers.name.as_str())]);
    let state =
        |scrape: &Scrape, state| scrape.sum("klamm_task_state", &[own[0], ("state", state)]);
    let copied = |scrape: &Scrape| scrape.sum("klamm_records_copied_total", &own);

    let odd = r#"a "b", c="\d"#;
    let config = merged(&numbers.config, &json!({"name": odd, "below": "0"}));
    worker.create(odd, &config);
    let labels = [
        ("flow", &*format!("{group}\"}} 1\n\\")),
        ("connector", odd),
        ("state", "running"),
    ];
    let running = scrape(&worker, "records and both tasks", |now| {
        copied(now) > Some(0.0) && now.sum("klamm_task_state", &labels) == Some(1.0)
    });
    running.assert_well_formed();
    assert_eq!(
        running.sum("klamm_record_latency_seconds_count", &own),
        copied(&running)
    );
    assert_eq!(running.sum("klamm_lag_records", &[]), None);
    assert_eq!(running.sum("klamm_unknown_lag_partitions", &[]), Some(0.0));
    assert_eq!(running.sum("klamm_worker_leader", &[]), Some(1.0));

    let age = |scrape: &Scrape| {
        scrape.sum(
            "klamm_plugin_call_age_seconds",
            &[own[0], ("task", "0"), ("call", "poll")],
        )
    };
    let strike = rig.strike(name, "task.poll", rig::Fault::Block);
    worker.wait_for_notes("task", name, "struck in poll", 1);
    let blocked = scrape(&worker, "an old call", |now| age(now) > Some(1.0));
    scrape(&worker, "an older call", |now| age(now) > age(&blocked));
    drop(strike);
    scrape(&worker, "a new call", |now| {
        age(now).is_some_and(|age| age < 1.0)
    });

    let strike = rig.strike(name, "task.poll", rig::Fault::Error);
    let failed = scrape(&worker, "a failure", |now| {
        state(now, "failed") == Some(1.0) && now.sum("klamm_task_failures_total", &own) == Some(1.0)
    });
    assert_eq!(state(&failed, "running"), Some(0.0));
    drop(strike);
    worker.order("POST", name, "tasks/0/restart");
    let starts = |scrape: &Scrape| scrape.sum("klamm_task_starts_total", &own);
    let restarted = scrape(&worker, "a restart", |now| {
        assert!(copied(now) >= copied(&failed));
        state(now, "running") == Some(1.0) && starts(now) > starts(&failed)
    });

    worker
        .ask("DELETE", &numbers.path(""), &Value::Null)
        .expect(204);
    let gone = scrape(&worker, "the connector to go", |now| {
        now.sum("klamm_memory_bytes", &own).is_none()
    });
    assert!(copied(&gone) >= copied(&restarted) && state(&gone, "running").is_none());
    numbers.create(&worker);
    let back = scrape(&worker, "its return", |now| {
        assert!(copied(now) >= copied(&gone));
        state(now, "running") == Some(1.0)
    });
    assert_eq!(back.sum("klamm_task_failures_total", &own), Some(1.0));

    let second = rig.start();
    let rebalances = |scrape: &Scrape| scrape.sum("klamm_rebalances_total", &[]);
    let joined = scrape(&second, "a join", |now| rebalances(now) >= Some(1.0));
    assert_eq!(joined.sum("klamm_worker_leader", &[]), Some(0.0));
    assert!(joined.sum("klamm_rebalance_duration_seconds_sum", &[]) > Some(0.0));
    let generation = |scrape: &Scrape| scrape.sum("klamm_worker_generation", &[]);
    scrape(&worker, "a rebalance", |now| {
        rebalances(now) > rebalances(&back)
            && rebalances(now) <= generation(now)
            && now.sum("klamm_rebalance_age_seconds", &[]) == Some(0.0)
    });
}
