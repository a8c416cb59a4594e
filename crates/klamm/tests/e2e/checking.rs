//! `klamm check`, on real clusters with real ACLs.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::fs;
use std::process::Command;

use klamm_testkit::{
    Api, Cluster, ConnectCluster, Port, Process, ScratchDir, Version, source_of, target,
};
use serde_json::Value;

use crate::support::Flow;
use crate::troubles::assert_mentions;

/// The exit code and all output.
fn run(file: &str, args: &[&OsStr]) -> (i32, String) {
    let dir = ScratchDir::new("check");
    let mut command = Command::new(env!("CARGO_BIN_EXE_klamm"));
    command
        .args(["check", "--log-level", "error"])
        .env("CHECK_NAME", "s3cr3t-name");
    command.arg(dir.write("file.properties", file)).args(args);
    let process = Process::spawn("klamm check", &mut command);
    (process.wait().code().unwrap(), process.log())
}

#[track_caller]
pub fn report(code: i32, file: &str, args: &[&OsStr]) -> Value {
    let (exit, text) = run(file, &[args, &["--json".as_ref()]].concat());
    assert_eq!(exit, code, "{text}");
    let mut values = serde_json::Deserializer::from_str(&text).into_iter();
    values.next().unwrap().expect(&text)
}

/// Each item of a list as one line of the given fields.
pub fn lines(list: &Value, fields: &str) -> BTreeSet<String> {
    let line = |item: &Value| {
        let cell = |field| {
            item[field]
                .as_str()
                .map_or(item[field].to_string(), str::to_owned)
        };
        Vec::from_iter(fields.split(' ').map(cell)).join(" ")
    };
    list.as_array().unwrap().iter().map(line).collect()
}

pub fn findings(part: &Value) -> BTreeSet<String> {
    lines(&part["findings"], "severity subject message")
}

#[track_caller]
pub fn assert_line(lines: &BTreeSet<String>, parts: &[&str]) {
    let has_all = |line: &String| parts.iter().all(|part| line.contains(part));
    assert!(lines.iter().any(has_all), "no {parts:?} in {lines:#?}");
}

/// The rights that a part lacks.
fn denied(part: &Value) -> BTreeSet<String> {
    let rights = lines(&part["rights"], "granted operation name");
    rights
        .iter()
        .filter_map(|line| Some(line.strip_prefix("false ")?.into()))
        .collect()
}

#[test]
fn a_sound_file_is_explained_without_its_secrets() {
    let flow = Flow::new()
        .with("topics.exclude={topic}-private\ntask.max=2\n{A}.consumer.fetch.min.bytes=7")
        .with("config.providers=env\nconfig.providers.env.class=EnvVarConfigProvider")
        .with("{B}.producer.client.id=${env:CHECK_NAME}\nvalue.converter.api.password=hunter2");
    flow.create_topic(2, &[]);
    flow.source
        .create_topic(&flow.expand("{topic}-private"), 1, &[]);

    let report = report(0, &flow.properties(), &[]);
    let part = &report["parts"][0];
    let topics = lines(&part["topics"], "name mirrored copy reason");
    assert_line(
        &topics,
        &[&flow.expand("{topic} true {A}.{topic} its copy will be created")],
    );
    assert_line(
        &topics,
        &[&flow.expand("{topic}-private false"), "topics.exclude"],
    );
    let settings = lines(&part["settings"], "scope key value origin");
    assert_line(
        &settings,
        &[
            "consumer fetch.min.bytes 7",
            &flow.source_alias,
            "\"line\":",
        ],
    );
    assert_line(&settings, &["producer client.id ${env:CHECK_NAME}"]);
    assert_line(&settings, &["connector admin.timeout.ms 15000 null"]);
    assert_line(&findings(&report), &["warning", "task.max", "tasks.max"]);
    assert_eq!(findings(part), BTreeSet::new());

    let (_, tables) = run(&flow.properties(), &[]);
    assert_mentions(
        &tables,
        &[&flow.remote, "NOT MIRRORED", "<hidden>", "errors: 0"],
    );
    for text in [tables, report.to_string()] {
        assert!(
            !text.contains("hunter2") && !text.contains("s3cr3t"),
            "{text}"
        );
    }
    assert!(!flow.target.has_topic(&flow.remote) && !flow.target.has_topic(&flow.offsets_topic()));

    let (code, said) = run(&flow.with("replication.factor=two").properties(), &[]);
    assert_eq!(code, 2, "{said}");
}

#[test]
fn topics_that_the_target_would_refuse_are_errors() {
    let flow = Flow::new().with("replication.factor=3\nsync.topic.configs.enabled=false");
    flow.create_topic(1, &[]);
    let cases = [
        ("max.message.bytes", "1000"),
        ("cleanup.policy", "compact"),
        ("message.timestamp.before.max.ms", "1000"),
    ];
    for (key, value) in cases {
        flow.source
            .create_topic(&format!("{}-{key}", flow.topic), 1, &[]);
        flow.target
            .create_topic(&format!("{}-{key}", flow.remote), 1, &[(key, value)]);
    }
    let found = findings(&report(1, &flow.properties(), &[])["parts"][0]);
    assert_line(
        &found,
        &[&flow.expand("error {topic} "), "INVALID_REPLICATION_FACTOR"],
    );
    for (key, value) in cases {
        assert_line(
            &found,
            &["error", &format!("-{key} the copy has {key}={value}")],
        );
    }
    assert_eq!(found.len(), 4, "{found:#?}");

    let synced = flow.with("replication.factor=1\nsync.topic.configs.enabled=true");
    assert_eq!(report(0, &synced.properties(), &[])["errors"], 0);
}

#[test]
fn many_topics_of_an_old_source_take_few_requests_and_rows() {
    let proxy = target().proxy();
    let flow = Flow::between(source_of(Version::V2_1), target()).target_at(proxy.bootstrap());
    for index in 0..24 {
        let retention = (1_000_000 + index).to_string();
        let configs = [
            ("message.format.version", "2.0"),
            ("retention.ms", &*retention),
        ];
        flow.source
            .create_topic(&format!("{}-{index}", flow.topic), 1, &configs);
    }
    let (code, tables) = run(&flow.properties(), &[]);
    assert_eq!(code, 0, "{tables}");
    assert_mentions(
        &tables,
        &[
            "and 22 more",
            "target refuses: message.format.version",
            "errors: 0",
        ],
    );
    assert!(proxy.requests(Api::CREATE_TOPICS) < 12);
}

#[test]
fn an_unreachable_cluster_leaves_the_other_checked() {
    let port = Port::claim();
    let flow = Flow::new().target_at(port.address().to_string());
    flow.create_topic(1, &[]);
    let part = &report(1, &flow.properties(), &[])["parts"][0];
    assert_line(
        &findings(part),
        &["error", "cannot reach", &port.address().to_string()],
    );
    assert_line(
        &lines(&part["rights"], "operation name granted"),
        &[&flow.expand("READ {topic} true")],
    );

    let flow = Flow::new().source_at(port.address().to_string());
    let part = &report(1, &flow.properties(), &[])["parts"][0];
    assert_line(
        &lines(&part["state"], "name state"),
        &[&flow.offsets_topic(), "will be created"],
    );
}

#[test]
fn missing_rights_and_coordinators_are_named_and_nothing_changes() {
    let old = Cluster::builder().version(Version::V2_1).authorizer();
    let old = old.set(
        "authorizer.class.name",
        "kafka.security.auth.SimpleAclAuthorizer",
    );
    let old = old.set("transaction.state.log.replication.factor", 3);
    let new = Cluster::builder()
        .authorizer()
        .set("auto.create.topics.enable", true)
        .set("offsets.topic.replication.factor", 2)
        .set("transaction.state.log.replication.factor", 3)
        .set("transaction.max.timeout.ms", 59_000);
    let (target, source) = std::thread::scope(|scope| {
        let source = scope.spawn(|| old.start());
        (new.start(), source.join().unwrap())
    });
    let flow = Flow::between(&source, &target)
        .with("klamm.start.group=billing")
        .with("transforms=by-day\ntransforms.by-day.type=org.apache.kafka.connect.transforms.TimestampRouter")
        .with("{B}.exactly.once.source.support=enabled\ntasks.max=2");
    let expand = |lines: &[&str]| BTreeSet::from_iter(lines.iter().map(|line| flow.expand(line)));
    for name in expand(&["{topic}", "{topic}-closed"]) {
        source.create_topic(&name, 1, &[]);
    }
    source.add_acls(&Vec::from_iter(expand(&[
        "ALLOW ALL User:ANONYMOUS * PREFIXED TOPIC {topic}",
        "DENY READ User:ANONYMOUS * LITERAL TOPIC {topic}-closed",
        "ALLOW ALL User:ann * LITERAL TOPIC {topic}",
        "ALLOW WRITE User:ann * LITERAL TOPIC unmirrored",
        "ALLOW READ User:bob * PREFIXED TOPIC {topic}",
        "ALLOW READ User:bob * LITERAL GROUP billing",
        "ALLOW READ User:bob * LITERAL GROUP provided",
        "ALLOW WRITE User:ann * PREFIXED TRANSACTIONAL_ID tx-",
    ])));
    target.add_acls(&Vec::from_iter(expand(&[
        "ALLOW ALL User:ANONYMOUS * PREFIXED TOPIC {A}.",
        "DENY WRITE User:ANONYMOUS * LITERAL TOPIC {A}.{topic}",
        "ALLOW ALL User:ANONYMOUS * LITERAL TOPIC mm2-summaries.{A}.internal",
        "DENY WRITE User:ANONYMOUS * LITERAL TOPIC mm2-summaries.{A}.internal",
        "DENY CREATE User:ANONYMOUS * LITERAL TOPIC {A}.{topic}-closed",
        "ALLOW DESCRIBE User:ANONYMOUS * LITERAL GROUP {A}-mm2",
        "ALLOW ALL User:bob * PREFIXED GROUP prov",
        "ALLOW DESCRIBE User:ANONYMOUS * LITERAL TRANSACTIONAL_ID connect-cluster-{A}-mm2",
        "ALLOW WRITE User:ANONYMOUS * PREFIXED TRANSACTIONAL_ID {A}-mm2-",
        "DENY WRITE User:ANONYMOUS * LITERAL TRANSACTIONAL_ID {A}-mm2-MirrorSourceConnector-1",
    ])));
    // In this order, since the broker and the kit need the cluster too.
    target.add_acls(&[
        "ALLOW ALL User:ANONYMOUS * LITERAL CLUSTER kafka-cluster",
        "DENY CREATE User:ANONYMOUS * LITERAL CLUSTER kafka-cluster",
        "DENY ALTER User:ANONYMOUS * LITERAL CLUSTER kafka-cluster",
    ]);
    let state = || [&source, &target].map(|cluster| (cluster.topics(), cluster.acls()));
    let before = state();

    let part = &report(1, &flow.properties(), &[])["parts"][0];
    let expected = [
        "READ {topic}-closed",
        "WRITE {A}.{topic}",
        "CREATE {A}.{topic}-closed",
        "WRITE mm2-summaries.{A}.internal",
        "READ {A}-mm2",
        "WRITE connect-cluster-{A}-mm2",
        "WRITE {A}-mm2-MirrorSourceConnector-1",
        "DESCRIBE billing",
        "ALTER kafka-cluster",
    ];
    assert_eq!(denied(part), expand(&expected));
    for words in [
        ["error __consumer_offsets", "factor=2", "no group"],
        ["error __transaction_state", "factor=3", "no transaction"],
        ["error", "transaction.timeout.ms of 60000", "59000"],
        ["warning transforms", "route", "not checked"],
        ["warning mm2-summaries", "WRITE", "lag of the others"],
    ] {
        assert_line(&findings(part), &words);
    }
    let expected = [
        "User:ann WRITE LITERAL TOPIC {A}.{topic}",
        "User:ann WRITE PREFIXED TRANSACTIONAL_ID tx-",
        "User:bob READ PREFIXED TOPIC {A}.{topic}",
        "User:bob READ LITERAL GROUP billing",
    ];
    let lacking = lines(
        &part["failover"],
        "principal operation pattern resource name",
    );
    assert_eq!(lacking, expand(&expected));

    // An old broker creates a coordinator's topic as soon as a request names it.
    assert!(!before[0].0.iter().any(|name| name == "__consumer_offsets"));
    let worker = ConnectCluster::on(&source).with("exactly.once.source.support=enabled");
    let checked = report(1, &worker.properties(Port::claim().address()), &[]);
    assert_line(
        &findings(&checked["parts"][0]),
        &["error __transaction_state", "factor=3", "no transaction"],
    );
    assert_eq!(state(), before);
}

#[test]
fn a_distributed_worker_s_topics_group_and_plugins_are_shown() {
    let connect = ConnectCluster::on(target());
    let file = connect
        .clone()
        .with("rest.port=8083")
        .properties(Port::claim().address());
    let fresh = report(0, &file, &[]);
    assert_line(&findings(&fresh), &["rest.port", "no effect"]);
    assert_line(
        &lines(&fresh["plugins"], "kind class"),
        &["sink", "FileStreamSinkConnector"],
    );
    assert!(!target().has_topic(&connect.config_topic));

    target().create_topic(&connect.config_topic, 2, &[("cleanup.policy", "compact")]);
    target().create_topic(&connect.offset_topic, 1, &[]);
    let found = findings(&report(1, &file, &[])["parts"][0]);
    assert_line(&found, &[&connect.config_topic, "exactly one"]);
    assert_line(&found, &[&connect.offset_topic, "cleanup.policy=delete"]);
}

#[test]
fn a_standalone_worker_s_files_are_left_alone() {
    let dir = ScratchDir::new("standalone");
    let (offsets, out) = (dir.path().join("offsets"), dir.path().join("out"));
    let file = ConnectCluster::on(target())
        .standalone(&offsets)
        .properties(Port::claim().address());
    let sink = format!(
        "name=out\nconnector.class=FileStreamSink\ntopics=unwritten\nfile={}",
        out.display()
    );
    let sink = dir.write("sink.properties", sink);
    let sound = report(0, &file, &[sink.as_ref()]);
    let rights = lines(&sound["parts"][1]["rights"], "resource name granted");
    assert_eq!(
        Vec::from_iter(rights),
        ["GROUP connect-out true", "TOPIC unwritten true"]
    );
    assert_eq!(fs::read_dir(dir.path()).unwrap().count(), 1);

    fs::write(&offsets, "damaged").unwrap();
    assert_line(
        &findings(&report(1, &file, &[])["parts"][0]),
        &["error", "Restore it"],
    );
    let bad = dir.write("bad.properties", "name=bad\nconnector.class=Nothing");
    assert_eq!(run(&file, &[bad.as_ref()]).0, 2);
}
