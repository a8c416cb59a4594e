//! When task configs are published, and so when tasks restart.

use klamm_testkit::{Codec, Record, Worker, holds_for, wait_until};
use serde_json::{Value, json};

use super::numbers::{Numbers, marking};
use super::rig::{Inspect, Rig, WHILE, merged, side_by_side, starts, text, wait_spread};

const ECHO: &str = "config.providers=echo
config.providers.echo.class=test.provider0
config.providers.echo.param.name=echo";

#[test]
fn runtime_settings_take_effect_although_task_configs_are_constant_or_empty() {
    let rig = Rig::new();
    let (_leader, follower) = (rig.start(), rig.start());
    side_by_side(&["own", "nothing"], |share| {
        let numbers = Numbers::new(&rig, json!({"share": share}));
        // A task without settings does not know its topic.
        let routing = json!({
            "transforms": "route",
            "transforms.route.type": "org.apache.kafka.connect.transforms.RegexRouter",
            "transforms.route.regex": ".+",
            "transforms.route.replacement": numbers.name,
        });
        follower.create(&numbers.name, &merged(&numbers.config, &routing));
        numbers.wait_for_more();
        follower.wait_running(&numbers.name, 1);
        let task_configs = || follower.order("GET", &numbers.name, "tasks").json();
        let before = task_configs();
        let change = |changes: Value| {
            let reply = follower.ask("PATCH", &numbers.path("/config"), &changes);
            reply.expect(200);
        };
        let wait_for_suffix = |suffix| {
            numbers.wait_for_record(0, suffix, |record| text(&record.value).ends_with(suffix));
        };

        change(json!({"value.converter": "test.converter0", "value.converter.suffix": "!"}));
        wait_for_suffix("!");
        change(json!({"value.converter.suffix": "?"}));
        wait_for_suffix("?");
        change(merged(
            &marking("seen"),
            &json!({"transforms": "route,mark"}),
        ));
        numbers.wait_for_header(0, "mark", "seen");
        change(json!({"producer.override.compression.type": "gzip"}));
        numbers.wait_for_codec(Codec::Gzip);

        assert_eq!(task_configs(), before);
        assert_eq!(rig.commits(&numbers.name), 5, "one for each change");
    });
}

#[test]
fn the_same_config_a_move_and_a_restart_publish_nothing() {
    let rig = Rig::new().with(ECHO);
    let mut first = rig.start();
    let config = json!({"tasks.max": "2", "word": "${echo:path:hello}"});
    let numbers = Numbers::run(&rig, &first, config);
    let name = &numbers.name;
    let assert_unpublished = |owner: &Worker, generated: usize| {
        owner.wait_for_notes("connector", name, "task_settings", generated);
        holds_for("one commit", WHILE, || rig.commits(name) == 1);
    };

    let generated = first.count("connector", name, "task_settings");
    let again = first.ask("PUT", &numbers.path("/config"), &numbers.config);
    again.expect(200);
    assert_unpublished(&first, generated + 1);
    assert_eq!(starts(&[&first], name), (2, [1, 1]));

    let second = rig.start();
    first.stop();
    wait_spread(&[&second], name, 2);
    assert_unpublished(&second, 1);

    second.stop();
    first.start_again();
    assert_unpublished(&first, 1);
    numbers.wait_for_more();
    numbers.assert_unbroken();
}

#[test]
fn a_thousand_old_configs_call_no_provider() {
    let rig = Rig::new().with(ECHO);
    let numbers = Numbers::new(&rig, json!({}));
    let version = |path: &str| {
        let config = merged(
            &numbers.config,
            &json!({"word": format!("${{echo:{path}:hello}}")}),
        );
        let task = merged(&config, &json!({"task": "0", "task.class": "test.task0"}));
        let [task, commit] = tasks(&numbers, &task);
        [connector(&numbers, &config), task, commit]
    };
    let old = (0..1000).flat_map(|number| version(&format!("old{number}")));
    store(&rig, &Vec::from_iter(old.chain(version("latest"))));

    let worker = rig.start();
    numbers.wait_for_header(0, "word", "HELLO");
    worker.wait_for_notes("connector", &numbers.name, "task_settings", 1);
    holds_for("no new commit", WHILE, || {
        rig.commits(&numbers.name) == 1001
    });
    let calls = worker.notes("provider", "echo");
    assert!(!calls.is_empty());
    assert!(
        calls.iter().all(|call| call.what == "get latest"),
        "{calls:?}"
    );
}

#[test]
fn a_stored_config_that_was_never_applied_is_published() {
    let rig = Rig::new();
    let [compacted, changed, applied] =
        [(); 3].map(|()| Numbers::new(&rig, json!({"share": "own"})));
    let constant = |numbers: &Numbers| {
        let name = &numbers.name;
        let task = json!({"name": name, "topic": name, "task": "0", "task.class": "test.task0"});
        tasks(numbers, &task)
    };
    let own = |numbers: &Numbers| connector(numbers, &numbers.config);
    let change = merged(&marking("seen"), &json!({"transforms": "mark"}));
    let log = [
        // Compaction has removed the config that this commit followed.
        &constant(&compacted)[..],
        &[own(&compacted), own(&changed)],
        &constant(&changed),
        // Its worker stopped before it could act on this.
        &[connector(&changed, &merged(&changed.config, &change))],
        &[own(&applied)],
        &constant(&applied),
    ];
    store(&rig, &log.concat());

    let worker = rig.start();
    compacted.wait_for_more();
    changed.wait_for_header(0, "mark", "seen");
    worker.wait_for_notes("connector", &applied.name, "task_settings", 1);
    let commits = || [&compacted, &changed, &applied].map(|numbers| rig.commits(&numbers.name));
    wait_until("both to be published", || commits() == [2, 2, 1]);
    holds_for("nothing else is", WHILE, || commits() == [2, 2, 1]);
}

fn connector(numbers: &Numbers, config: &Value) -> Record {
    let value = json!({"properties": config});
    Record::new(value.to_string()).key(format!("connector-{}", numbers.name))
}

/// The config of a connector's only task, and its commit.
fn tasks(numbers: &Numbers, config: &Value) -> [Record; 2] {
    let (name, value) = (&numbers.name, json!({"properties": config}));
    [
        Record::new(value.to_string()).key(format!("task-{name}-0")),
        Record::new(r#"{"tasks":1}"#).key(format!("commit-{name}")),
    ]
}

fn store(rig: &Rig, records: &[Record]) {
    let topic = &rig.connect.config_topic;
    rig.kafka
        .create_topic(topic, 1, &[("cleanup.policy", "compact")]);
    rig.kafka.produce(topic, records);
}

#[test]
fn a_change_that_is_taken_back_during_a_pause_never_reaches_a_task() {
    let rig = Rig::new();
    let worker = rig.start();
    let numbers = Numbers::run(&rig, &worker, json!({"share": "own"}));
    let name = &numbers.name;
    worker.order("PUT", name, "pause");
    worker.wait_for_states(name, "PAUSED", &["PAUSED"]);

    let mut wrong = merged(&numbers.config, &marking("wrong"));
    wrong["transforms"] = "mark".into();
    worker
        .ask("PUT", &numbers.path("/config"), &wrong)
        .expect(200);
    worker.order("POST", name, "tasks/0/restart");
    worker.wait_for_states(name, "PAUSED", &["PAUSED"]);
    worker
        .ask("PUT", &numbers.path("/config"), &numbers.config)
        .expect(200);
    worker.order("PUT", name, "resume");

    numbers.wait_for_more();
    numbers.wait_for_record(0, "a record without the mark", |record| {
        record.headers.iter().all(|(name, _)| name != "mark")
    });
}
