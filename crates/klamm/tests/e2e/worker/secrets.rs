//! Secrets that change, and secrets that must not be seen.

use std::fs;

use klamm_testkit::{Worker, holds_for, wait_until};
use serde_json::{Value, json};

use super::numbers::{Numbers, marking};
use super::rig::{Fault, Inspect, Rig, WHILE, entries, merged, side_by_side, starts, wait_spread};
use crate::troubles::assert_mentions;

fn rig(parameters: &[&str]) -> Rig {
    let rig = Rig::new().with("config.providers=file");
    rig.with_provider("file", "File", parameters)
}

/// Writes a secret to a file of its own, and returns its placeholder.
fn store(rig: &Rig, file: &str, secret: &str) -> String {
    let path = rig.write(file, &format!("secret={secret}\n"));
    format!("${{file:{}:secret}}", path.display())
}

#[test]
fn a_restart_of_the_connector_takes_a_rotated_secret_to_exactly_the_tasks_that_use_it() {
    let rig = rig(&[]);
    let (leader, follower) = (rig.start(), rig.start());
    let workers = [&leader, &follower];
    let config = json!({
        "tasks.max": "2",
        "share": "own",
        "word.0": store(&rig, "0", "first-of-0"),
        "word.1": store(&rig, "1", "first-of-1"),
    });
    let numbers = Numbers::run(&rig, &leader, config);
    let name = &numbers.name;
    wait_spread(&workers, name, 2);
    numbers.wait_for_more();

    // One task runs beside the connector, and the other does not.
    let rounds = [
        (0, "second-of-0", (2, [2, 1])),
        (1, "second-of-1", (3, [2, 2])),
        (0, "third-of-0", (4, [3, 2])),
        (0, "third-of-0", (5, [3, 2])),
    ];
    for (task, secret, expected) in rounds {
        store(&rig, &task.to_string(), secret);
        follower.order("POST", name, "restart").expect(204);
        numbers.wait_for_header(task, "word", secret);
        wait_until("the restarts", || starts(&workers, name) == expected);
        holds_for("no other restart", WHILE, || {
            starts(&workers, name) == expected
        });
    }
    assert_eq!(rig.commits(name), 1);
    numbers.assert_unbroken();
}

#[test]
fn a_rotated_secret_of_a_transform_reaches_a_task_with_a_constant_config() {
    let rig = rig(&[]);
    let worker = rig.start();
    let config = merged(
        &marking(&store(&rig, "mark", "first-secret")),
        &json!({"share": "own", "transforms": "mark"}),
    );
    let numbers = Numbers::run(&rig, &worker, config);
    numbers.wait_for_header(0, "mark", "first-secret");
    store(&rig, "mark", "second-secret");
    worker.order("POST", &numbers.name, "restart");
    numbers.wait_for_header(0, "mark", "second-secret");
}

#[test]
fn a_secret_with_a_lifetime_is_read_again_unless_reloading_is_off() {
    let rig = rig(&["klamm.ttl.ms=300"]);
    let worker = rig.start();
    let rotating = store(&rig, "rotating", "first-secret");
    let [reloading, fixed, steady] = [
        json!({"word": rotating}),
        json!({"word": rotating, "config.action.reload": "none"}),
        json!({"word": store(&rig, "steady", "steady-secret")}),
    ]
    .map(|config| Numbers::run(&rig, &worker, config));

    for secret in ["second-secret", "third-secret"] {
        store(&rig, "rotating", secret);
        reloading.wait_for_header(0, "word", secret);
    }
    fixed.wait_for_more();
    fixed.wait_for_header(0, "word", "first-secret");
    holds_for("no other restart", WHILE, || {
        let all = [&reloading, &fixed, &steady].map(|numbers| starts(&[&worker], &numbers.name));
        all == [(3, [3]), (1, [1]), (1, [1])]
    });
}

#[test]
fn a_vanished_secret_fails_only_its_connector_until_it_is_back() {
    let rig = rig(&[]);
    let mut worker = rig.start();
    let needy = Numbers::run(&rig, &worker, json!({"word": store(&rig, "gone", "first")}));
    let healthy = Numbers::run(&rig, &worker, json!({}));
    fs::remove_file(rig.write("gone", "")).unwrap();

    let update = worker.ask("PUT", &needy.path("/config"), &needy.config);
    assert!(update.status >= 400, "{update}");
    assert_mentions(&update.message(), &["gone"]);
    worker.stop();
    worker.start_again();
    let status = worker.wait_for_states(&needy.name, "FAILED", &["FAILED"]);
    assert_mentions(status["connector"]["trace"].as_str().unwrap(), &["gone"]);
    healthy.wait_for_more();

    store(&rig, "gone", "second");
    worker.order("POST", &needy.name, "restart?includeTasks=true");
    needy.wait_for_header(0, "word", "second");
}

#[test]
fn no_reply_trace_log_or_internal_topic_shows_a_secret() {
    const SECRET: &str = "open-sesame";
    let rig = rig(&[]);
    let verbose = rig.command().args(["--log-level", "debug"]);
    let (leader, follower) = (verbose.start(), rig.start());
    let word = store(&rig, "word", SECRET);
    let hidden = |place: &str, text: &str| assert!(!text.contains(SECRET), "{place}: {text}");
    let ask = |worker: &Worker, method, path: &str, body: &Value| {
        let reply = worker.ask(method, path, body);
        hidden(path, &reply.text);
        reply
    };

    // These errors and panics quote the secret.
    let cases = [
        ("all", "task.poll", Fault::Error),
        ("all", "task.poll", Fault::Panic),
        ("renamed", "connector.start", Fault::Error),
        ("renamed", "connector.start", Fault::Panic),
    ];
    side_by_side(&cases, |&(share, call, fault)| {
        let numbers = Numbers::run(&rig, &follower, json!({"word": word, "share": share}));
        let name = &numbers.name;
        numbers.wait_for_header(0, "word", SECRET);
        let _strike = rig.strike(name, call, fault);
        follower.order("POST", name, "restart?includeTasks=true");
        follower.wait_for_status(name, "a trace", |status| {
            status.to_string().contains("a scripted")
        });
        for route in ["", "/config", "/tasks", "/status", "/tasks/0/status"] {
            ask(&follower, "GET", &numbers.path(route), &Value::Null).expect(200);
        }

        let validate = "/connector-plugins/test.connector0/config/validate";
        let shown = ask(&follower, "PUT", validate, &numbers.config).expect(200);
        assert_mentions(&shown.text, &[&word]);
        let invalid = merged(&numbers.config, &json!({"below": word}));
        ask(&follower, "PUT", validate, &invalid).expect(200);
        ask(&follower, "PUT", &numbers.path("/config"), &invalid).expect(400);
        let _strike = rig.strike(name, "connector.validate", fault);
        let refused = ask(&follower, "PUT", &numbers.path("/config"), &numbers.config);
        assert_mentions(&refused.text, &["a scripted"]);
    });

    for worker in [&leader, &follower] {
        let listing = "/connectors?expand=status&expand=info";
        for path in [listing, "/klamm/v1/status", "/metrics"] {
            ask(worker, "GET", path, &Value::Null).expect(200);
        }
        worker.log().lines().for_each(|line| hidden("a log", line));
    }
    for topic in [&rig.connect.config_topic, &rig.connect.status_topic] {
        for (key, value) in entries(rig.kafka, topic) {
            hidden(&key, &value);
        }
    }
}

#[test]
fn a_secret_cannot_be_read_through_an_alias_or_a_topic_name() {
    let rig = rig(&[]);
    let worker = rig.start();
    let topic = klamm_testkit::unique("hidden");
    rig.kafka.create_topic(&topic, 1, &[]);
    let placeholder = store(&rig, "topic", &topic);
    let numbers = Numbers::run(&rig, &worker, json!({"topic": placeholder}));
    wait_until("the topic to be listed", || {
        worker.order("GET", &numbers.name, "topics").json()[&numbers.name]["topics"]
            == json!([placeholder])
    });

    let aliased = merged(&numbers.config, &json!({"transforms": placeholder}));
    let reply = worker.ask(
        "PUT",
        "/connector-plugins/connector0/config/validate",
        &aliased,
    );
    assert_eq!(reply.json()["error_count"], 1);
    assert!(!reply.json().to_string().contains(&topic));
}

#[test]
fn a_path_that_hangs_holds_up_no_other_path_of_its_provider() {
    let rig = rig(&[]).with("klamm.plugin.call.timeout.ms=3000");
    let worker = rig.start();
    let pipe = rig.write("pipe", "").with_extension("fifo");
    assert!(
        std::process::Command::new("mkfifo")
            .arg(&pipe)
            .status()
            .unwrap()
            .success()
    );
    let hanging = Numbers::new(
        &rig,
        json!({"word": format!("${{file:{}:secret}}", pipe.display())}),
    );
    side_by_side(&[(); 40], |()| {
        worker
            .ask("PUT", &hanging.path("/config"), &hanging.config)
            .expect(500);
    });

    let healthy = Numbers::run(
        &rig,
        &worker,
        json!({"word": store(&rig, "good", "readable")}),
    );
    healthy.wait_for_header(0, "word", "readable");
}
