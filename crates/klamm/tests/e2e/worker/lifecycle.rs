//! Pausing, stopping and restarting, on request and unasked.

use klamm_testkit::{Api, PATIENCE, ScratchDir, Worker, holds_for, records, target, wait_for};
use serde_json::{Value, json};

use super::numbers::Numbers;
use super::rig::{Fault, Inspect, Rig, WHILE, list, side_by_side, starts, wait_spread};
use crate::support::{Flow, connector};
use crate::troubles::assert_mentions;

#[track_caller]
fn assert_starts(workers: &[&Worker], name: &str, expected: (usize, [usize; 2])) {
    wait_for(&format!("{expected:?} starts of {name}"), PATIENCE, || {
        let seen = starts(workers, name);
        (seen == expected).then_some(()).ok_or(format!("{seen:?}"))
    });
    holds_for("no further start", WHILE, || {
        starts(workers, name) == expected
    });
}

/// Waits for the records that were on their way, and asserts that no others follow.
#[track_caller]
fn assert_quiet(worker: &Worker, numbers: &Numbers) {
    wait_for("every record's offset to be stored", PATIENCE, || {
        let stored = worker.order("GET", &numbers.name, "offsets").json();
        let counts = list(&stored["offsets"]).map(|entry| entry["offset"]["last"].as_i64());
        let count: i64 = counts.map(|last| last.unwrap() + 1).sum();
        (count == numbers.end_offset()).then_some(()).ok_or(stored)
    });
    let end = numbers.end_offset();
    holds_for("nothing is written", WHILE, || numbers.end_offset() == end);
}

#[test]
fn pause_stop_and_resume_reach_every_worker_and_outlast_a_restart() {
    let rig = Rig::new();
    let (mut leader, follower) = (rig.start(), rig.start());
    let numbers = Numbers::run(&rig, &leader, json!({"tasks.max": "2"}));
    let name = &numbers.name;
    wait_spread(&[&leader, &follower], name, 2);
    numbers.wait_for_more();

    for (route, code, state, tasks) in [
        ("pause", 202, "PAUSED", &["PAUSED"; 2][..]),
        ("stop", 204, "STOPPED", &[]),
    ] {
        follower.order("PUT", name, route).expect(code);
        leader.wait_for_states(name, state, tasks);
        assert_quiet(&leader, &numbers);
        leader.order("PUT", name, "resume").expect(202);
        follower.wait_running(name, 2);
        numbers.wait_for_more();
    }

    leader.order("PUT", name, "pause");
    leader.wait_for_states(name, "PAUSED", &["PAUSED"; 2]);
    follower.stop();
    leader.stop();
    let end = numbers.end_offset();
    leader.start_again();
    leader.wait_for_status(name, "paused tasks on one worker", |status| {
        let here = |task: &&Value| task["state"] == "PAUSED" && task["worker_id"] == leader.id();
        list(&status["tasks"]).filter(here).count() == 2
    });
    holds_for("it is still paused", WHILE, || numbers.end_offset() == end);
    leader.order("PUT", name, "resume");
    numbers.wait_for_more();
    numbers.assert_unbroken();
}

#[test]
fn a_connector_that_is_created_paused_or_stopped_starts_nothing_until_resumed() {
    let rig = Rig::new();
    let (leader, follower) = (rig.start(), rig.start());
    side_by_side(&["PAUSED", "STOPPED"], |state| {
        let numbers = Numbers::new(&rig, json!({"tasks.max": "2"}));
        let name = &numbers.name;
        let body = json!({"name": name, "config": numbers.config, "initial_state": state});
        follower.ask("POST", "/connectors", &body).expect(201);
        leader.wait_for_states(name, state, &[]);
        assert_starts(&[&leader, &follower], name, (0, [0, 0]));
        follower.order("PUT", name, "resume");
        numbers.wait_for_more();
    });
}

#[test]
fn a_restart_selects_by_its_flags_across_workers() {
    let rig = Rig::new();
    let (leader, follower) = (rig.start(), rig.start());
    let workers = [&leader, &follower];
    let flags = [(false, false), (false, true), (true, false), (true, true)];
    let cases = [false, true].map(|failed| flags.map(|(tasks, only)| (tasks, only, failed)));
    side_by_side(&cases.concat(), |&(include_tasks, only_failed, failed)| {
        let numbers = Numbers::new(&rig, json!({"tasks.max": "2", "below": "0"}));
        let name = &numbers.name;
        let strike = rig.strike(&format!("{name}-0"), "task.start", Fault::Error);
        numbers.create(&leader);
        let mut status = leader.wait_for_states(name, "RUNNING", &["FAILED", "RUNNING"]);
        drop(strike);
        if failed {
            let _strike = rig.strike(name, "connector.start", Fault::Error);
            leader.ask("POST", &numbers.path("/restart"), &Value::Null);
            status = leader.wait_for_states(name, "FAILED", &["FAILED", "RUNNING"]);
            follower.wait_for_states(name, "FAILED", &["FAILED", "RUNNING"]);
        }
        let elsewhere = |worker: &&Worker| status["connector"]["worker_id"] != worker.id();
        let stranger = workers.into_iter().find(elsewhere).unwrap();

        let route = format!("restart?includeTasks={include_tasks}&onlyFailed={only_failed}");
        let reply = stranger.order("POST", name, &route);
        let selected = [
            failed || !only_failed,
            include_tasks,
            include_tasks && !only_failed,
        ];
        if include_tasks || only_failed {
            let plan = reply.expect(202).json();
            let parts = [&plan["connector"], &plan["tasks"][0], &plan["tasks"][1]];
            assert_eq!(parts.map(|part| part["state"] == "RESTARTING"), selected);
        } else {
            reply.expect(204);
        }
        let [connector, first, second] = selected.map(|selected| 1 + usize::from(selected));
        let connector = connector + usize::from(failed);
        assert_starts(&workers, name, (connector, [first, second]));
        let state = if include_tasks { "RUNNING" } else { "FAILED" };
        stranger.wait_for_states(name, "RUNNING", &[state, "RUNNING"]);
    });
}

#[test]
fn one_task_restarts_through_any_worker() {
    let rig = Rig::new();
    let all = [rig.start(), rig.start(), rig.start()];
    let numbers = Numbers::run(&rig, &all[0], json!({"tasks.max": "2"}));
    for worker in &all {
        worker.wait_running(&numbers.name, 2);
        worker
            .order("POST", &numbers.name, "tasks/1/restart")
            .expect(204);
        numbers.wait_for_more();
    }
    assert_starts(&all.each_ref(), &numbers.name, (1, [1, 4]));
    numbers.assert_unbroken();
}

#[test]
fn what_fails_restarts_by_itself_only_if_asked_and_with_a_capped_back_off() {
    let rig = Rig::new().with("klamm.auto.restart.max.backoff.ms=600");
    let worker = rig.start();
    side_by_side(&["connector", "task"], |plugin| {
        let [eager, plain] = [json!({"klamm.auto.restart": "true"}), json!({})]
            .map(|config| Numbers::new(&rig, config));
        let outage = [&eager, &plain].map(|numbers| {
            let strike = rig.strike(&numbers.name, &format!("{plugin}.start"), Fault::Error);
            numbers.create(&worker);
            strike
        });
        // Without a cap, nine pauses that double would outlast this wait.
        worker.wait_for_notes(plugin, &eager.name, "struck in start", 10);
        let mut attempts = worker.notes(plugin, &eager.name);
        attempts.retain(|note| note.what == "start");
        let pauses = attempts.windows(2).map(|two| two[1].at_ms - two[0].at_ms);
        assert!(pauses.min() >= Some(250), "{attempts:?}");

        drop(outage);
        eager.wait_for_more();
        worker.wait_running(&eager.name, 1);
        assert_eq!(worker.count(plugin, &plain.name, "start"), 1);
        assert_mentions(&worker.get(&plain.path("/status")).text, &["FAILED"]);
    });
}

#[test]
fn in_the_mirror_what_fails_restarts_by_default() {
    let (proxy, dir) = (target().proxy(), ScratchDir::new("secret"));
    let store = || dir.write("secret", "seconds=5");
    let file = store();
    let flow = Flow::new()
        .target_at(proxy.bootstrap())
        .with("config.providers=file")
        .with("config.providers.file.class=org.apache.kafka.common.config.provider.FileConfigProvider")
        .with(&format!("refresh.topics.interval.seconds=${{file:{}:seconds}}", file.display()));
    flow.create_topic(1, &[]);
    flow.produce(&records(0..10, 1));

    // The file goes after the node has read its settings, and before it runs the connector.
    let held = proxy.inject(klamm_testkit::Fault::hold_request(Api::SYNC_GROUP));
    let node = flow.start();
    held.wait_for_hits(1);
    std::fs::remove_file(file).unwrap();
    drop(held);
    node.wait_for_status("a failure", |status| connector(status)["state"] == "failed");
    store();
    flow.assert_mirrored();
}

#[test]
fn a_task_that_waits_for_ever_shows_its_ages_or_fails_at_a_deadline() {
    let rig = Rig::new().with("task.shutdown.graceful.timeout.ms=2000");
    let worker = rig.start();
    let waiting = Numbers::run(&rig, &worker, json!({"below": "1"}));
    side_by_side(&[None, Some("start"), Some("poll")], |blocked| {
        let below = if blocked.is_some() { "1000000" } else { "1" };
        let config = json!({"below": below, "klamm.task.call.timeout.ms": "2000"});
        let numbers = Numbers::new(&rig, config);
        let block = |call| rig.strike(&numbers.name, &format!("task.{call}"), Fault::Block);
        let _strike = blocked.map(block);
        numbers.create(&worker);
        let status = worker.wait_for_states(&numbers.name, "RUNNING", &["FAILED"]);
        let expected = format!("{} did not return within", blocked.unwrap_or("poll"));
        assert_mentions(status["tasks"][0]["trace"].as_str().unwrap(), &[&expected]);
    });

    wait_for("an old call and an old record", PATIENCE, || {
        let task = worker.local(&waiting.name)["tasks"][0].take();
        let ages = [&task["call"]["age_ms"], &task["last_record_age_ms"]];
        let old =
            task["call"]["name"] == "poll" && ages.iter().all(|age| age.as_u64() > Some(2000));
        old.then_some(()).ok_or(task)
    });
    worker.wait_running(&waiting.name, 1);
}
