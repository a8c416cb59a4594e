//! Transactions, fencing and a source's own offsets topic on a worker.

use std::thread;

use klamm_testkit::{Api, Fault, Isolation, Worker, holds_for, source, target, unique, wait_until};
use serde_json::{Value, json};

use super::failed_writes;
use super::numbers::Numbers;
use super::rig::{self, Inspect, Rig, WHILE, entries, list, merged, text};
use crate::troubles::assert_mentions;

const ENABLED: &str = "exactly.once.source.support=enabled";

fn values(rig: &Rig, numbers: &Numbers, isolation: Isolation) -> Vec<usize> {
    let records = rig.kafka.read(&numbers.name, isolation);
    Vec::from_iter(
        records
            .iter()
            .map(|record| text(&record.value).parse::<usize>().unwrap()),
    )
}

fn last(worker: &Worker, numbers: &Numbers) -> Value {
    worker.get(&numbers.path("/offsets")).json()["offsets"][0]["offset"]["last"].clone()
}

fn stop_connector(worker: &Worker, numbers: &Numbers) {
    worker.order("PUT", &numbers.name, "stop");
    worker.wait_for_states(&numbers.name, "STOPPED", &[]);
}

#[test]
fn a_task_commits_and_aborts_after_records_and_polls() {
    let rig = Rig::new().with(ENABLED);
    let worker = rig.start();
    // Each number is written twice, and the last is never committed.
    let mut numbers = Numbers::new(
        &rig,
        json!({"transaction.boundary": "connector", "below": "7", "feedback": ""}),
    );
    numbers.config["topic"] = json!(format!("{0},{0}", numbers.name));
    numbers.config["endings"] = json!("-,commit,abort,abort-first,commit-first,abort,-");
    numbers.create(&worker);
    wait_until("all records", || {
        values(&rig, &numbers, Isolation::Uncommitted).len() == 14
    });
    // The offsets of aborted records are stored.
    assert_eq!(last(&worker, &numbers), 5);

    stop_connector(&worker, &numbers);
    // The stop aborts what is open, which would hide this record.
    rig.kafka
        .produce(&numbers.name, &[klamm_testkit::Record::new("99")]);
    rig.kafka.wait_for_records(&numbers.name, 7);
    assert_eq!(
        values(&rig, &numbers, Isolation::Committed),
        [0, 0, 1, 1, 3, 4, 99]
    );
    assert_eq!(last(&worker, &numbers), 5);
}

#[test]
fn an_interval_keeps_records_back_until_it_ends_or_the_task_pauses() {
    let rig = Rig::new().with(ENABLED);
    let worker = rig.start();
    let every = |ms: &str| json!({"transaction.boundary": "interval", "transaction.boundary.interval.ms": ms});
    let [slow, quick] = ["600000", "500"].map(|ms| Numbers::run(&rig, &worker, every(ms)));
    rig.kafka.wait_for_records(&quick.name, 8);
    slow.wait_for_more();
    holds_for("no commit", WHILE, || {
        values(&rig, &slow, Isolation::Committed).is_empty()
    });
    worker.order("PUT", &slow.name, "pause");
    rig.kafka.wait_for_records(&slow.name, 1);
    worker.stop();
    for numbers in [slow, quick] {
        numbers.assert_unbroken();
        assert_eq!(
            values(&rig, &numbers, Isolation::Committed),
            numbers.written(0)
        );
    }
}

#[test]
fn validation_holds_a_connector_to_what_it_declares() {
    let errors = |worker: &Worker, class: &str, more: Value| {
        let config = merged(
            &json!({"name": "c", "connector.class": class, "topic": "t"}),
            &more,
        );
        let reply = worker.ask(
            "PUT",
            &format!("/connector-plugins/{class}/config/validate"),
            &config,
        );
        let reply = reply.expect(200).json();
        let errors = list(&reply["configs"]).flat_map(|entry| list(&entry["value"]["errors"]));
        Vec::from_iter(errors.map(Value::to_string)).join("\n")
    };
    let required = json!({"exactly.once.support": "required"});
    let file = merged(&required, &json!({"file": "lines.txt"}));
    let rigs = [ENABLED, "exactly.once.source.support=preparing"].map(|line| Rig::new().with(line));
    let [enabled, preparing] = rigs.each_ref().map(Rig::start);

    assert_eq!(errors(&enabled, "FileStreamSource", file.clone()), "");
    assert_mentions(
        &errors(&preparing, "FileStreamSource", file),
        &["This worker does not have exactly-once"],
    );
    for (class, more, words) in [
        (
            "FileStreamSource",
            required.clone(),
            "does not support exactly-once",
        ),
        ("test.connector0", required, "does not implement the API"),
        (
            "FileStreamSource",
            json!({"transaction.boundary": "connector"}),
            "connector-defined",
        ),
        (
            "FileStreamSource",
            json!({"transaction.boundary": "interval", "producer.override.transaction.timeout.ms": "100"}),
            "would abort every transaction",
        ),
    ] {
        assert_mentions(&errors(&enabled, class, more), &[words]);
    }
}

#[test]
fn an_offsets_topic_of_its_own_takes_over_from_the_workers() {
    for mode in ["exactly.once.source.support=disabled", ENABLED] {
        let rig = Rig::new().with(mode);
        let (worker, own) = (rig.start(), unique("own-offsets"));
        let numbers = Numbers::run(&rig, &worker, json!({"below": "3"}));
        wait_until("the first offsets", || last(&worker, &numbers) == 2);
        let change = json!({"offsets.storage.topic": own, "below": "6"});
        worker
            .ask("PATCH", &numbers.path("/config"), &change)
            .expect(200);
        let latest = |topic: &str| entries(rig.kafka, topic).pop().map(|(_, value)| value);
        for topic in [&own, &rig.connect.offset_topic] {
            wait_until("the offset and its copy", || {
                latest(topic).as_deref() == Some(r#"{"last":5}"#)
            });
        }
        numbers.assert_unbroken();

        stop_connector(&worker, &numbers);
        let back = json!({"offsets": [{"partition": {"task": 0}, "offset": {"last": 3}}]});
        worker
            .ask("PATCH", &numbers.path("/offsets"), &back)
            .expect(200);
        assert_eq!(
            (last(&worker, &numbers), latest(&own)),
            (json!(3), Some(r#"{"last":3}"#.into()))
        );
        worker.order("DELETE", &numbers.name, "offsets");
        assert_eq!(last(&worker, &numbers), Value::Null);
        worker.order("PUT", &numbers.name, "resume");
        rig.kafka.wait_for_records(&numbers.name, 12);
        assert_eq!(numbers.written(0)[5..8], [5, 0, 1]);
    }
}

#[test]
fn a_source_that_writes_to_another_cluster_commits_its_offsets_there() {
    let (rig, other) = (Rig::new().with(ENABLED), source());
    let (worker, offsets) = (rig.start(), &rig.connect.offset_topic);
    let config = json!({"producer.override.bootstrap.servers": other.bootstrap(), "below": "3"});
    let numbers = Numbers::new(&rig, config);
    other.create_topic(&numbers.name, 1, &[]);
    numbers.create(&worker);
    other.wait_for_records(&numbers.name, 3);
    let change = json!({"below": "6"});
    worker
        .ask("PATCH", &numbers.path("/config"), &change)
        .expect(200);
    for cluster in [other, rig.kafka] {
        wait_until("the offset and its copy", || {
            (entries(cluster, offsets).pop()).is_some_and(|(_, value)| value == r#"{"last":5}"#)
        });
    }

    stop_connector(&worker, &numbers);
    let back = json!({"offsets": [{"partition": {"task": 0}, "offset": {"last": 3}}]});
    worker
        .ask("PATCH", &numbers.path("/offsets"), &back)
        .expect(200);
    worker.order("PUT", &numbers.name, "resume");
    let written = other.wait_for_records(&numbers.name, 8);
    let written = String::from_iter(written.iter().map(|record| text(&record.value)));
    assert_eq!((written.as_str(), numbers.end_offset()), ("01234545", 0));
}

#[test]
fn offsets_are_changed_only_after_a_lost_workers_tasks_are_fenced() {
    let lines = "producer.transaction.timeout.ms=900000\nscheduled.rebalance.max.delay.ms=0";
    let (rig, proxy) = (Rig::new().with(ENABLED).with(lines), target().proxy());
    let through_proxy = format!("producer.bootstrap.servers={}", proxy.bootstrap());
    let lost = rig.command().with(&through_proxy).start();
    let numbers = Numbers::run(&rig, &lost, json!({"tasks.max": "2"}));
    rig.kafka.wait_for_records(&numbers.name, 2);
    let ids = format!("{}-{}-", rig.connect.group, numbers.name);
    let commits = proxy.inject(Fault::hold_request(Api::END_TXN).containing(ids));
    commits.wait_for_hits(2);
    lost.order("PUT", &numbers.name, "stop");
    lost.kill();

    // Their open transactions hold offsets, so these cannot even be read until then.
    let worker = rig.start();
    worker.order("DELETE", &numbers.name, "offsets");
    commits.release();
    holds_for("no offsets", WHILE, || last(&worker, &numbers).is_null());
    let round = (
        format!("tasks-fencing-{}", numbers.name),
        r#"{"task-count":0}"#.to_owned(),
    );
    assert!(rig.config_log().contains(&round));
}

#[test]
fn a_refused_transaction_names_its_cause() {
    let rig = failed_writes::rig().with(ENABLED);
    let (worker, group) = (rig.start(), &rig.connect.group);
    let numbers = Numbers::run(&rig, &worker, json!({}));
    let deny = |resource: String| {
        let acls = ["ALLOW ALL", "DENY WRITE"]
            .map(|rule| format!("{rule} User:ANONYMOUS * LITERAL {resource}"));
        rig.kafka.add_acls(&acls);
        acls[1].clone()
    };
    let change = json!({"word": "changed"});

    let denial = deny(format!("TOPIC {}", rig.connect.config_topic));
    failed_writes::assert_denied(&rig, &worker, "PATCH", &numbers.path("/config"), &change);
    rig.kafka.remove_acl(&denial);

    let leaders = format!("connect-cluster-{group}");
    let denial = deny(format!("TRANSACTIONAL_ID {leaders}"));
    let reply = worker
        .ask("PATCH", &numbers.path("/config"), &change)
        .expect(500);
    assert_mentions(
        &reply.text,
        &[
            &leaders,
            "TRANSACTIONAL_ID_AUTHORIZATION_FAILED",
            "nothing was written",
        ],
    );
    rig.kafka.remove_acl(&denial);
    worker
        .ask("PATCH", &numbers.path("/config"), &change)
        .expect(200);
    numbers.wait_for_header(0, "word", "changed");

    let _denial = deny(format!("TRANSACTIONAL_ID {group}-{}-0", numbers.name));
    let status = worker.wait_for_states(&numbers.name, "RUNNING", &["FAILED"]);
    assert_mentions(
        &status.to_string(),
        &["TRANSACTIONAL_ID_AUTHORIZATION_FAILED"],
    );
}

#[test]
fn a_failing_task_commits_its_whole_polls_unless_its_own_records_are_missing() {
    let rig = Rig::new().with(ENABLED);
    let worker = rig.start();
    let config = json!({"transaction.boundary": "interval", "transaction.boundary.interval.ms": "600000", "feedback": ""});
    for (calls, commits) in [
        (&["task.poll"][..], true),
        (&["task.before_commit", "task.poll"], false),
    ] {
        let numbers = Numbers::run(&rig, &worker, config.clone());
        wait_until("a record", || !numbers.written(0).is_empty());
        let _strikes = Vec::from_iter(
            calls
                .iter()
                .map(|call| rig.strike(&numbers.name, call, rig::Fault::Error)),
        );
        worker.wait_for_states(&numbers.name, "RUNNING", &["FAILED"]);
        wait_until("the transaction to end", || numbers.end_offset() > 0);
        let expected = if commits {
            numbers.written(0)
        } else {
            Vec::new()
        };
        assert_eq!(values(&rig, &numbers, Isolation::Committed), expected);
        assert_eq!(last(&worker, &numbers), json!(expected.last()));
    }
}

#[test]
fn a_new_leader_aborts_the_change_that_the_old_one_could_not_commit() {
    let (rig, proxy) = (
        Rig::new().with("exactly.once.source.support=preparing"),
        target().proxy(),
    );
    let lines = format!(
        "bootstrap.servers={}\nrequest.timeout.ms=5000",
        proxy.bootstrap()
    );
    let (old, new) = (rig.command().with(&lines).start(), rig.start());
    let [lost, kept] = [(); 2].map(|()| Numbers::new(&rig, json!({})));
    rig.connect.session_key(rig.kafka);

    let commit = proxy.inject(Fault::hold_request(Api::END_TXN));
    let reply = old
        .ask("PUT", &lost.path("/config"), &lost.config)
        .expect(500);
    assert_mentions(
        &reply.text,
        &[&rig.connect.config_topic, "outcome is unknown"],
    );
    old.kill();
    wait_until("a new leader", || new.own_status()["leader"] == true);
    kept.create(&new);
    commit.release();
    holds_for("only the second connector", WHILE, || {
        new.get("/connectors").json() == json!([kept.name])
    });
    let key = format!("connector-{}", lost.name);
    assert!(rig.config_log().iter().any(|(own, _)| *own == key));
}

#[test]
fn a_former_leader_whose_claim_lands_late_writes_nothing() {
    let rig = Rig::new().with("exactly.once.source.support=preparing");
    let proxy = target().proxy();
    let lines = format!(
        "bootstrap.servers={}\nrequest.timeout.ms=90000\nklamm.plugin.call.timeout.ms=90000",
        proxy.bootstrap()
    );
    let old = rig.command().with(&lines).start();
    let numbers = Numbers::run(&rig, &old, json!({}));
    rig.connect.session_key(rig.kafka);

    thread::scope(|scope| {
        let validation = rig.strike(&numbers.name, "connector.validate", rig::Fault::Block);
        let change = json!({"word": "stale"});
        let (old, path) = (&old, numbers.path("/config"));
        let patch = scope.spawn(move || old.call_with("PATCH", &path, &change));
        old.wait_for_notes("connector", &numbers.name, "struck in validate", 1);

        // The new generation makes the leader claim its id again, and the change queues behind that.
        let claim =
            proxy.inject(Fault::hold_request(Api::INIT_PRODUCER_ID).containing("connect-cluster-"));
        let new = rig.start();
        claim.wait_for_hits(1);
        drop(validation);
        old.wait_for_notes("connector", &numbers.name, "released from validate", 1);
        let _cut_off =
            [Api::HEARTBEAT, Api::JOIN_GROUP].map(|api| proxy.inject(Fault::hold_request(api)));
        wait_until("a new leader", || new.own_status()["leader"] == true);
        new.ask("DELETE", &numbers.path(""), &Value::Null)
            .expect(204);

        claim.release();
        let reply = patch.join().unwrap();
        assert!(reply.status >= 500, "{reply}");
        let log = rig.config_log();
        assert!(
            !log.iter().any(|(_, value)| value.contains("stale")),
            "{log:?}"
        );
    });
}
