//! Writes to the config topic that the broker refuses or never answers.

use std::sync::LazyLock;
use std::time::{Duration, Instant};

use klamm_testkit::{Api, Cluster, Worker, wait_until};
use serde_json::{Value, json};

use super::numbers::Numbers;
use super::rig::{Fault, Inspect, Rig, merged, starts};
use crate::troubles::assert_mentions;

const CAUSE: &str = "TOPIC_AUTHORIZATION_FAILED";

/// Half the deadline of a config write, which a request that waited for retries would use up.
const PROMPT: Duration = Duration::from_secs(15);

pub fn rig() -> Rig {
    static GUARDED: LazyLock<Cluster> = LazyLock::new(|| Cluster::builder().authorizer().start());
    Rig::on(&GUARDED)
}

#[track_caller]
pub fn assert_denied(rig: &Rig, worker: &Worker, method: &str, path: &str, body: &Value) {
    let start = Instant::now();
    let reply = worker.ask(method, path, body);
    let (topic, message) = (&rig.connect.config_topic, &reply.text);
    assert!(
        reply.status == 500 && message.contains(topic) && message.contains(CAUSE),
        "{method} {path}: {reply}"
    );
    assert!(!message.contains("unknown"), "{method} {path}: {reply}");
    assert!(start.elapsed() < PROMPT, "{method} {path} was held up");
}

#[test]
fn every_writing_route_names_the_topic_and_the_cause_and_recovers() {
    // Without sessions, the internal route for task configs needs no signature.
    let rig = rig().with("connect.protocol=compatible");
    let (leader, follower) = (rig.start(), rig.start());
    assert_eq!(follower.own_status()["leader"], false);
    let [running, paused] = [(); 2].map(|()| Numbers::run(&rig, &leader, json!({})));
    leader.order("PUT", &paused.name, "pause");
    for worker in [&leader, &follower] {
        worker.wait_running(&running.name, 1);
        worker.wait_for_states(&paused.name, "PAUSED", &["PAUSED"]);
    }

    let fresh = json!({"connector.class": "test.connector0", "below": "0"});
    let changed = merged(&running.config, &json!({"word": "changed"}));
    let task = merged(&running.config, &json!({"task.class": "test.task0"}));
    let stopped = json!({"name": "stopped", "config": fresh, "initial_state": "STOPPED"});
    let logger = "/admin/loggers/denied";
    let routes = [
        (
            "POST",
            "/connectors".into(),
            json!({"name": "posted", "config": fresh}),
        ),
        ("POST", "/connectors".into(), stopped),
        ("PUT", "/connectors/put/config".into(), fresh),
        ("PUT", running.path("/config"), changed),
        ("PATCH", running.path("/config"), json!({"word": "patched"})),
        ("POST", running.path("/tasks"), json!([task])),
        (
            "POST",
            running.path("/restart?includeTasks=true"),
            Value::Null,
        ),
        ("PUT", running.path("/pause"), Value::Null),
        ("PUT", paused.path("/resume"), Value::Null),
        ("PUT", running.path("/stop"), Value::Null),
        ("DELETE", running.path(""), Value::Null),
        (
            "PUT",
            format!("{logger}?scope=cluster"),
            json!({"level": "DEBUG"}),
        ),
    ];
    let view = || {
        let listing = "/connectors?expand=info&expand=status";
        let views = [&leader, &follower].map(|worker| {
            let tasks = worker.order("GET", &running.name, "tasks").json();
            (worker.get(listing).json(), tasks, worker.get(logger).status)
        });
        let started = starts::<1>(&[&leader, &follower], &running.name);
        (views, started, rig.config_log())
    };

    rig.kafka.deny_writes(&rig.connect.config_topic);
    let before = view();
    for worker in [&leader, &follower] {
        for (method, path, body) in &routes {
            assert_denied(&rig, worker, method, path, body);
        }
    }
    running.wait_for_more();
    assert_eq!(view(), before);

    rig.kafka.allow_writes(&rig.connect.config_topic);
    for (method, path, body) in &routes {
        let reply = follower.ask(method, path, body);
        assert!(reply.status < 300, "{method} {path}: {reply}");
    }
    follower.wait_running("posted", 1);
    follower.wait_for_states("stopped", "STOPPED", &[]);
    paused.wait_for_more();
    leader.get(&running.path("")).expect(404);
    leader.wait_for_json(logger, "the level", |logger| logger["level"] == "DEBUG");
}

#[test]
fn a_refused_session_key_is_logged_holds_up_nothing_and_is_written_later() {
    let rig = rig();
    let topic = &rig.connect.config_topic;
    rig.kafka.deny_writes(topic);
    let (leader, follower) = (rig.start(), rig.start());
    leader.wait_for_line(&["session key", topic, CAUSE]);
    let numbers = Numbers::new(&rig, json!({}));
    for worker in [&leader, &follower] {
        worker.get("/health").expect(200);
        assert_eq!(worker.get("/connectors").expect(200).json(), json!([]));
        assert_denied(
            &rig,
            worker,
            "PUT",
            &numbers.path("/config"),
            &numbers.config,
        );
    }

    rig.kafka.allow_writes(topic);
    wait_until("a session key", || {
        rig.config_log().iter().any(|(key, _)| key == "session-key")
    });
    // One of these runs on the follower, which signs its task configs.
    for _ in 0..2 {
        Numbers::run(&rig, &follower, json!({}));
    }
}

#[test]
fn refused_task_configs_are_logged_hold_up_nothing_and_are_written_later() {
    let rig = rig();
    let topic = &rig.connect.config_topic;
    let workers = [rig.start(), rig.start()];
    let both = [(); 2].map(|()| Numbers::new(&rig, json!({})));
    // Each worker gets one of the connectors, and holds it before it has task configs.
    let held = both.each_ref().map(|numbers| {
        let strike = rig.strike(&numbers.name, "connector.start", Fault::Block);
        numbers.create(&workers[0]);
        strike
    });
    let runs = |worker: &Worker, name: &str| worker.count("connector", name, "start") > 0;
    wait_until("a connector on each worker", || {
        let busy = |worker| both.iter().any(|numbers| runs(worker, &numbers.name));
        workers.iter().all(busy)
    });
    rig.kafka.deny_writes(topic);
    drop(held);

    for numbers in &both {
        let name = &numbers.name;
        let owner = workers.iter().find(|worker| runs(worker, name)).unwrap();
        owner.wait_for_line(&[name, topic, CAUSE]);
        owner.get("/health").expect(200);
        assert_eq!(owner.order("GET", name, "tasks").json(), json!([]));
        assert_denied(
            &rig,
            owner,
            "PUT",
            &numbers.path("/config"),
            &numbers.config,
        );
    }
    rig.kafka.allow_writes(topic);
    both.iter().for_each(Numbers::wait_for_more);
}

#[test]
fn a_write_that_gets_no_answer_says_that_its_outcome_is_unknown() {
    use klamm_testkit::Fault;

    let rig = Rig::new().with("request.timeout.ms=4000");
    let proxy = rig.kafka.proxy();
    let proxied = format!("bootstrap.servers={}", proxy.bootstrap());
    let (leader, follower) = (rig.command().with(&proxied).start(), rig.start());
    let cases = [
        (&leader, Fault::drop_request(Api::PRODUCE), false),
        (&follower, Fault::hold_reply(Api::PRODUCE), true),
    ];
    for (worker, fault, lands) in cases {
        let numbers = Numbers::new(&rig, json!({}));
        let injected = proxy.inject(fault.containing(format!("connector-{}", numbers.name)));
        let reply = worker.ask("PUT", &numbers.path("/config"), &numbers.config);
        assert_mentions(
            &reply.expect(500).message(),
            &[&rig.connect.config_topic, "outcome is unknown"],
        );
        drop(injected);

        // Whichever way it went, later writes work, and the workers show what the topic holds.
        Numbers::run(&rig, worker, json!({}));
        let key = format!("connector-{}", numbers.name);
        let stored = rig.config_log().iter().any(|(own, _)| *own == key);
        assert!(stored || !lands, "the broker has served the request");
        let expected = if stored { 200 } else { 404 };
        worker.get(&numbers.path("")).expect(expected);
    }
}
