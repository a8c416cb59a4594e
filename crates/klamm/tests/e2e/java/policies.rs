//! Mirrors whose replication policy and filters are Java classes.

use std::os::unix::fs::symlink;
use std::path::PathBuf;
use std::process::Command;

use klamm_testkit::{
    ConnectCluster, Isolation, Process, ScratchDir, java_plugin, kafka_libs, records, source,
    target, unique,
};
use serde_json::json;

use super::java_lines;
use crate::groups::command::translated;
use crate::groups::{synced, wait_for_commit};
use crate::support::{Flow, stop};
use crate::troubles::assert_mentions;
use crate::worker::rig::{Inspect, merged};

/// The patterns select nothing, so all that is copied was chosen in Java.
const CLASSES: &str = "{B}->{A}.enabled=true
topics=none
groups=none
emit.heartbeats.enabled=true
refresh.topics.interval.seconds=1
replication.policy.class=policies.Suffixes
replication.policy.stem={topic}
topic.filter.class=policies.Choosy
group.filter.class=policies.Choosy
config.property.filter.class=policies.Choosy";

fn plugin() -> PathBuf {
    let files = [
        ("Choosy.java", include_str!("plugins/policies/Choosy.java")),
        (
            "Suffixes.java",
            include_str!("plugins/policies/Suffixes.java"),
        ),
    ];
    java_plugin("policies", &files)
}

/// Asserts the exit code of a command, and returns its output.
#[track_caller]
fn run(command: &str, properties: &str, args: &[&str], code: i32) -> String {
    let dir = ScratchDir::new(command);
    let mut klamm = Command::new(env!("CARGO_BIN_EXE_klamm"));
    klamm
        .arg(command)
        .arg(dir.write("mm2.properties", properties));
    let process = Process::spawn("klamm", klamm.args(args));
    assert_eq!(process.wait().code(), Some(code), "{}", process.log());
    process.log()
}

#[test]
fn the_mirror_its_checkpoints_and_the_commands_all_follow_a_java_policy_and_filters() {
    let java = java_lines(&[&plugin()]);
    let mut flow = synced(Flow::new()).with(&java).with(CLASSES);
    flow.remote = flow.expand("{topic}-from-{A}");
    let (source, target, name) = (flow.source, flow.target, |text: &str| flow.expand(text));
    let configs = [
        ("retention.ms", "987654321"),
        ("unclean.leader.election.enable", "true"),
        ("segment.ms", "123456789"),
    ];
    flow.create_topic(1, &configs);
    source.create_topic(&name("{topic}-secret"), 1, &[]);
    flow.produce(&records(0..130, 1));
    source.delete_records(&flow.topic, 0, 100);
    let [group, secret_group] = ["{topic}-group", "{topic}-secret-group"].map(name);
    source.commit_offset(&secret_group, &flow.topic, 0, 110);
    source.commit_offset(&group, &flow.topic, 0, 110);

    let klamm = flow.start();
    flow.assert_mirrored();
    let copied = target.topic_configs(&flow.remote);
    let is_copied = configs.map(|(key, value)| copied.get(key).is_some_and(|own| own == value));
    assert_eq!(is_copied, [true, true, false]);
    wait_for_commit(target, &group, &flow.remote, &[10]);
    assert_eq!(target.committed(&secret_group, &flow.remote), [None]);
    target.wait_for_records(&name("{topic}-own-points-{A}"), 1);
    target.wait_for_records(&name("pulse-{topic}"), 1);
    source.wait_for_records(&name("{topic}-own-syncs-{B}"), 1);

    // The flow back has seen the copy by the time that it mirrors a later topic.
    target.create_topic(&name("{topic}-later"), 1, &[]);
    source.wait_for_topic(&name("{topic}-later-from-{B}"));
    assert!(!source.has_topic(&name("{topic}-from-{A}-from-{B}")));
    assert!(!target.has_topic(&name("{topic}-secret-from-{A}")));

    let properties = flow.properties();
    let verified = run("verify", &properties, &["--idle", "600"], 0);
    assert_mentions(&verified, &["The copy matches in 2 of 2 partitions"]);
    assert_eq!(
        translated(&flow, &group, &["--to", &flow.target_alias]),
        [(10, true)]
    );
    let checked = run("check", &properties, &["--json"], 0);
    let reason = "`topic.filter.class` does not select it";
    assert_mentions(
        &checked,
        &[&flow.remote, &name("{topic}-own-points-{A}"), reason],
    );
    let absent = properties + "topic.filter.class=policies.Absent\n";
    assert_mentions(
        &run("verify", &absent, &[], 2),
        &["topic.filter.class", "policies.Absent"],
    );

    // A policy that throws holds its flow's search for topics, and nothing else.
    source.create_topic(&name("{topic}-boom"), 1, &[]);
    klamm.wait_for_status("the policy's failure", |status| {
        status
            .to_string()
            .contains("threw java.lang.IllegalStateException: no name for that")
    });
    flow.produce(&records(130..140, 1));
    flow.assert_arrives(&source.read(&flow.topic, Isolation::Uncommitted));
    stop(&klamm);
}

#[test]
fn a_worker_finds_a_policy_among_kafkas_jars_and_one_that_hangs_holds_only_its_connector() {
    let libs = ScratchDir::new("libs");
    for dir in [kafka_libs(), plugin().join("policies")] {
        for jar in dir.read_dir().unwrap().map(Result::unwrap) {
            symlink(jar.path(), libs.path().join(jar.file_name())).unwrap();
        }
    }
    let lines = format!(
        "klamm.java.kafka.libs={}\nklamm.java.kill.timeout.ms=2000",
        libs.path().display()
    );
    let worker = ConnectCluster::on(target()).with(&lines);
    let worker = worker.klamm(env!("CARGO_BIN_EXE_klamm")).start();
    let mirror = |topic: &str, more| {
        source().create_topic(topic, 1, &[]);
        let base = json!({
            "name": topic,
            "connector.class": "MirrorSourceConnector",
            "source.cluster.alias": format!("of-{topic}"),
            "source.cluster.bootstrap.servers": source().bootstrap(),
            "target.cluster.bootstrap.servers": target().bootstrap(),
            "topics": format!("{topic}.*"),
            "refresh.topics.interval.seconds": "1",
            "heartbeats.replication.enabled": "false",
            "emit.offset-syncs.enabled": "false",
            "replication.factor": "1",
            "key.converter": "ByteArrayConverter",
            "value.converter": "ByteArrayConverter",
        });
        merged(&base, &more)
    };
    let [native, sound, stuck, absent] = ["native", "sound", "stuck", "absent"].map(unique);
    worker.create(&native, &mirror(&native, json!({})));
    target().wait_for_topic(&format!("of-{native}.{native}"));
    assert!(!worker.log().contains("started a JVM"), "{}", worker.log());

    let policy = |class: &str| json!({"replication.policy.class": class});
    let path = format!("/connectors/{absent}/config");
    let refusal = worker.ask("PUT", &path, &mirror(&absent, policy("policies.Absent")));
    assert_eq!(refusal.status, 400, "{refusal}");
    assert_mentions(&refusal.to_string(), &["policies.Absent"]);

    let stuck = format!("{stuck}-hang");
    for name in [&sound, &stuck] {
        worker.create(name, &mirror(name, policy("policies.Suffixes")));
    }
    worker.wait_for_log(&format!("hanging on {stuck}"));
    let later = format!("{sound}-later");
    source().create_topic(&later, 1, &[]);
    source().produce(&later, &records(0..3, 1));
    target().wait_for_records(&format!("{later}-from-of-{sound}"), 3);
    worker.stop();
}
