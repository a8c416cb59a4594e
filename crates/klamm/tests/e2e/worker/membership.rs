//! Workers that come, go, crash and lose their coordinator.

use std::time::{Duration, Instant};

use klamm_testkit::{
    Api, Fault, Injected, Isolation, PATIENCE, Proxy, Record, Request, Worker, holds_for, wait_for,
    wait_until,
};
use serde_json::{Value, json};

use super::numbers::Numbers;
use super::rig::{Inspect, Rig, WHILE, list, merged, side_by_side, text, wait_spread};
use crate::troubles::assert_mentions;

fn through(proxy: &Proxy) -> String {
    format!("bootstrap.servers={}", proxy.bootstrap())
}

/// Applies a fault to the requests to the coordinator. All else still works.
fn cut_off(proxy: &Proxy, fault: fn(Api) -> Fault) -> [Injected; 3] {
    [Api::FIND_COORDINATOR, Api::JOIN_GROUP, Api::HEARTBEAT].map(|api| proxy.inject(fault(api)))
}

#[test]
fn a_worker_that_is_cut_off_stops_its_tasks_before_another_gets_them() {
    let rig = Rig::new().with("scheduled.rebalance.max.delay.ms=0");
    let proxy = rig.kafka.proxy();
    let (leader, remote) = (rig.start(), rig.command().with(&through(&proxy)).start());
    let numbers = Numbers::run(&rig, &leader, json!({"tasks.max": "2"}));
    let name = &numbers.name;
    wait_spread(&[&leader, &remote], name, 2);
    numbers.wait_for_more();

    let faults = cut_off(&proxy, Fault::hold_request);
    wait_spread(&[&leader], name, 2);
    let stopped = remote.notes("task", name).pop().unwrap();
    let started = leader.notes("task", name).pop().unwrap();
    assert_eq!((&*stopped.what, &*started.what), ("stop", "start"));
    assert_eq!(stopped.task, started.task);
    assert!(stopped.at_ms <= started.at_ms, "{stopped:?}, {started:?}");

    drop(faults);
    wait_spread(&[&leader, &remote], name, 2);
    numbers.wait_for_more();
    numbers.assert_unbroken();
}

#[test]
fn without_a_coordinator_reads_answer_and_writes_and_health_name_the_cause() {
    let rig = Rig::new();
    let proxy = rig.kafka.proxy();
    let rig = rig.with(&through(&proxy));
    let worker = rig.start();
    let numbers = Numbers::run(&rig, &worker, json!({}));

    let faults = cut_off(&proxy, Fault::drop_request);
    let late = rig.command().spawn();
    for (worker, code, status) in [(&worker, 500, "unhealthy"), (&late, 503, "starting")] {
        wait_for(&format!("the status {status}"), PATIENCE, || {
            let reply = Request::new("GET", "/health").try_send(worker.address());
            let reply = reply.map_err(|error| error.to_string())?;
            let explained = reply.status == code
                && reply.json()["status"] == status
                && reply.message().contains("coordinator");
            explained.then_some(()).ok_or(reply.to_string())
        });
    }
    assert_mentions(
        &worker.own_status()["waiting_for"].to_string(),
        &["coordinator"],
    );
    assert_eq!(worker.get("/connectors").json(), json!([numbers.name]));
    for route in ["", "/config", "/status", "/tasks", "/topics", "/offsets"] {
        worker.get(&numbers.path(route)).expect(200);
    }
    let start = Instant::now();
    let reply = worker.call_with("PUT", &numbers.path("/config"), &numbers.config);
    assert_mentions(&reply.expect(503).message(), &["coordinator"]);
    assert!(start.elapsed() < Duration::from_secs(20), "it failed late");

    drop(faults);
    worker.wait_healthy();
    late.wait_healthy();
    numbers.wait_for_more();
}

/// The delay for lost work is at its default of five minutes, which no wait here would outlast.
#[test]
fn a_drain_hands_work_over_at_once_and_a_crashed_worker_gets_its_own_back() {
    let rig = Rig::new();
    let (mut first, mut second) = (rig.start(), rig.start());
    let numbers = Numbers::run(&rig, &first, json!({"tasks.max": "4"}));
    let name = &numbers.name;
    wait_spread(&[&first, &second], name, 4);

    second.stop();
    wait_spread(&[&first], name, 4);
    second.start_again();
    wait_spread(&[&first, &second], name, 4);
    first.stop();
    wait_spread(&[&second], name, 4);
    first.start_again();
    let spread = wait_spread(&[&second, &first], name, 4);
    numbers.wait_for_more();
    numbers.assert_unbroken();

    let generation = || second.own_status()["generation"].as_i64();
    let (before, undisturbed) = (generation(), second.notes("task", name).len());
    first.kill();
    wait_until("the group to notice", || generation() > before);
    holds_for("the lost tasks wait", WHILE, || {
        second.notes("task", name).len() == undisturbed
    });
    first.start_again();
    numbers.wait_for_more();
    assert_eq!(wait_spread(&[&second, &first], name, 4), spread);
    assert_eq!(second.notes("task", name).len(), undisturbed);
}

#[test]
fn each_connector_is_balanced_with_the_fewest_moves_and_nothing_else_stops() {
    let rig = Rig::new();
    let mut workers = vec![rig.start()];
    let quiet = json!({"tasks.max": "12", "below": "0"});
    let both = [(); 2].map(|()| Numbers::run(&rig, &workers[0], quiet.clone()));
    let total = |workers: &[Worker], name: &str, what| -> usize {
        let counts = workers
            .iter()
            .map(|worker| worker.count("task", name, what));
        counts.sum()
    };
    let assert_moves = |workers: &[Worker], moves| {
        for Numbers { name, .. } in &both {
            wait_spread(&Vec::from_iter(workers), name, 12);
            assert_eq!(total(workers, name, "stop"), moves);
            assert_eq!(total(workers, name, "start"), 12 + moves);
        }
    };
    for moves in [6, 6 + 4, 6 + 4 + 3] {
        workers.push(rig.start());
        assert_moves(&workers, moves);
    }

    let (worker, other) = (&workers[1], json!({"tasks.max": "3"}));
    let other = Numbers::run(&rig, worker, other);
    let fewer = json!({"tasks.max": "1"});
    worker
        .ask("PATCH", &other.path("/config"), &fewer)
        .expect(200);
    worker.wait_running(&other.name, 1);
    worker
        .ask("DELETE", &other.path(""), &Value::Null)
        .expect(204);
    wait_until("its tasks to stop", || {
        total(&workers, &other.name, "stop") == total(&workers, &other.name, "start")
    });
    assert_moves(&workers, 13);
}

#[test]
fn a_late_status_of_an_earlier_owner_is_ignored() {
    let rig = Rig::new();
    let worker = rig.start();
    let numbers = Numbers::run(&rig, &worker, json!({"below": "0"}));
    let (name, topic) = (&numbers.name, &rig.connect.status_topic);
    let current = worker.wait_running(name, 1);
    let stored = rig.kafka.read(topic, Isolation::Committed);

    for key in [
        format!("status-task-{name}-0"),
        format!("status-connector-{name}"),
    ] {
        let latest = stored.iter().rfind(|record| text(&record.key) == key);
        let latest = latest.expect("a status is stored");
        let value: Value = serde_json::from_str(&text(&latest.value)).unwrap();
        let earlier = value["generation"].as_i64().unwrap() - 1;
        for state in ["UNASSIGNED", "FAILED", "PAUSED", "RUNNING"] {
            let late = json!({"state": state, "worker_id": "former:1", "generation": earlier});
            // Once the worker shows the record that follows, it has read the status.
            let mark = format!("{key}-{state}");
            let used = json!({"name": mark, "connector": name, "task": 0, "discoverTimestamp": 1});
            let records = [
                Record::new(merged(&value, &late).to_string()).key(&*key),
                Record::new(json!({"topic": used}).to_string())
                    .key(format!("status-topic-{mark}:connector-{name}")),
            ];
            rig.kafka.produce(
                topic,
                &records.map(|record| record.partition(latest.partition)),
            );
            worker.wait_for_json(&numbers.path("/topics"), "the mark", |topics| {
                list(&topics[name]["topics"]).any(|topic| *topic == mark)
            });
            assert_eq!(
                worker.get(&numbers.path("/status")).json(),
                current,
                "{mark}"
            );
        }
    }
}

#[test]
fn a_follower_reads_what_it_has_just_written() {
    let rig = Rig::new();
    let proxy = rig.kafka.proxy();
    let (_leader, follower) = (rig.start(), rig.command().with(&through(&proxy)).start());
    let numbers = Numbers::new(&rig, json!({"below": "0"}));
    let config = numbers.path("/config");
    // The leader's reply reaches the follower long before the record does.
    proxy.set_delays(Duration::ZERO, Duration::from_millis(200));

    for _ in 0..2 {
        follower.ask("PUT", &config, &numbers.config).expect(201);
        assert_eq!(follower.get(&config).json(), numbers.config);
        let change = json!({"word": "changed"});
        follower.ask("PATCH", &config, &change).expect(200);
        assert_eq!(
            follower.get(&config).json(),
            merged(&numbers.config, &change)
        );
        follower.order("PUT", &numbers.name, "stop");
        assert_eq!(follower.get(&numbers.path("/tasks")).json(), json!([]));
        follower
            .ask("DELETE", &numbers.path(""), &Value::Null)
            .expect(204);
        assert_eq!(follower.get("/connectors").json(), json!([]));
    }
}

#[test]
fn a_worker_that_cannot_read_the_config_topic_leaves_until_it_can() {
    // New task settings cause a rebalance. A change that the connector's own worker misses causes none.
    side_by_side(&[false, true], |owns_connector| {
        let rig = Rig::new();
        let (leader, proxy) = (rig.start(), rig.kafka.proxy());
        let blind = rig.command().with(&through(&proxy)).start();
        let both = [(); 2].map(|()| Numbers::run(&rig, &leader, json!({"tasks.max": "2"})));
        let spread = |numbers: &Numbers| wait_spread(&[&leader, &blind], &numbers.name, 2);
        let is_owned = |numbers: &Numbers| spread(numbers)["connector"]["worker_id"] == blind.id();
        let numbers = both
            .iter()
            .find(|numbers| is_owned(numbers) == *owns_connector);
        let numbers = numbers.expect("each worker has one connector");

        let held = proxy.inject(Fault::hold_reply(Api::FETCH));
        held.wait_for_hits(3);
        let change = json!({"word": "changed"});
        leader
            .ask("PATCH", &numbers.path("/config"), &change)
            .expect(200);
        (0..2).for_each(|task| numbers.wait_for_header(task, "word", "changed"));
        assert_mentions(
            &blind.get("/health").to_string(),
            &["behind", &rig.connect.config_topic],
        );

        drop(held);
        spread(numbers);
        numbers.wait_for_more();
    });
}

#[test]
fn a_leader_that_returns_gets_its_own_tasks() {
    side_by_side(&[false, true], |crashes| {
        let rig = Rig::new();
        let mut leader = rig.start();
        let numbers = Numbers::run(&rig, &leader, json!({"tasks.max": "12", "below": "0"}));
        let (second, third) = (rig.start(), rig.start());
        let own = |leader: &Worker| {
            let status = wait_spread(&[&second, &third, leader], &numbers.name, 12);
            let own = list(&status["tasks"]).filter(|task| task["worker_id"] == leader.id());
            Vec::from_iter(own.map(|task| task["id"].clone()))
        };
        let before = own(&leader);

        if *crashes {
            leader.kill();
        } else {
            leader.stop();
        }
        wait_spread(&[&second, &third], &numbers.name, 12);
        leader.start_again();
        assert_eq!(own(&leader), before);
    });
}

#[test]
fn followers_publish_tasks_while_the_session_key_rotates() {
    let rig = Rig::new().with("inter.worker.key.ttl.ms=1000\ninter.worker.key.size=512");
    let (leader, follower) = (rig.start(), rig.start());
    let keys = || {
        rig.config_log()
            .iter()
            .filter(|(key, _)| key == "session-key")
            .count()
    };
    wait_until("three keys", || keys() >= 3);
    assert_eq!(rig.connect.session_key(rig.kafka).len(), 64);

    let both = [(); 2].map(|()| Numbers::run(&rig, &leader, json!({})));
    assert!(
        both.iter()
            .any(|numbers| follower.count("connector", &numbers.name, "start") > 0)
    );
}
