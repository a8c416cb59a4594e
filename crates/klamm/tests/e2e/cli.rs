//! The command line and `mm2.properties`, as people write them.

use klamm_testkit::{Port, assert_copied, mm2_properties, records, source, target};

use crate::support::{Flow, klamm, stop};

/// Runs a file whose clusters are down, with `lines` from line 12 on. Asserts that it is refused,
/// and returns what Klamm said, without line breaks.
#[track_caller]
fn refusal(lines: &str) -> String {
    let ports = [Port::claim(), Port::claim()];
    let [a, b] = ports.each_ref().map(|port| port.address().to_string());
    let file = mm2_properties(("A", &a), ("B", &b)) + lines;
    let klamm = klamm().properties(file).start_bare();
    assert_eq!(klamm.wait().code(), Some(2), "{lines}");
    let log = klamm.log();
    Vec::from_iter(log.split_whitespace().filter(|word| *word != "│")).join(" ")
}

#[track_caller]
fn assert_says(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "no {part:?} in: {text}");
    }
}

#[test]
fn a_file_runs_as_an_editor_saved_it() {
    let flow = Flow::new();
    flow.create_topic(1, &[]);
    flow.produce(&records(0..10, 1));
    let (from, to) = (source().bootstrap(), target().bootstrap());
    let lines = [
        "\u{feff}clusters = {A} , {B} ",
        "# Zürich to Genève",
        "",
        &format!("  {{A}}.bootstrap.servers : {from}  "),
        &format!("{{B}}.bootstrap.servers {to}\t"),
        "! one way only",
        "{A}->{B}.enabled = true ",
        "{A}->{B}.topics = no-such-topic, \\",
        "                  {topic} ",
        "heartbeats.replication.enabled = FALSE",
        "emit.heartbeats.enabled = False",
        "offset.storage.partitions = 1 ",
        "offset.storage.replication.factor = 1",
        "replication.factor = 1",
    ];

    let klamm = klamm().properties(flow.expand(&lines.join("\r\n"))).start();
    flow.assert_mirrored();
    stop(&klamm);
    let log = klamm.log();
    assert!(!log.contains("mm2.properties:"), "{log}");
}

#[test]
fn an_error_shows_the_file_the_line_and_the_cause() {
    let said = refusal("# a comment\r\nA->B.replication.factor = two\r\n");
    assert_says(
        &said,
        &["mm2.properties:13", "replication.factor", "two", "expected"],
    );
    let said = refusal("topics = a, \\\n  b\ntopics.exclude = *\n");
    assert_says(&said, &["mm2.properties:14", "topics.exclude"]);
}

#[test]
fn a_missing_file_is_named() {
    let klamm = klamm().args(["no-such.properties"]).start_bare();
    assert_eq!(klamm.wait().code(), Some(2));
    assert_says(&klamm.log(), &["no-such.properties"]);
}

#[test]
fn a_security_setting_is_refused_under_any_spelling() {
    let said = refusal("A->B.security.protocol = SASL_SSL\n");
    assert_says(
        &said,
        &["mm2.properties:12", "A->B.security.protocol", "PLAINTEXT"],
    );
    let kerberos = "A.sasl.jaas.config = com.sun.security.auth.module.Krb5LoginModule required keyTab=hunter2;";
    for (lines, key, name) in [
        ("A.sasl.mechanism = GSSAPI", "A.sasl.mechanism", "GSSAPI"),
        (
            "sasl.mechanism = AWS_MSK_IAM",
            "sasl.mechanism",
            "AWS_MSK_IAM",
        ),
        (
            &format!("{kerberos}\nsasl.mechanism = PLAIN"),
            "A.sasl.jaas.config",
            "Krb5LoginModule",
        ),
    ] {
        let said = refusal(&format!("{lines}\nA.security.protocol = SASL_SSL\n"));
        assert_says(&said, &["mm2.properties:12", key, name, "not supported"]);
        assert!(!said.contains("hunter2"), "{said}");
    }
}

#[test]
fn an_unknown_provider_class_is_refused() {
    let said = refusal("config.providers.v.class = com.example.Vault\nconfig.providers = v\n");
    assert_says(
        &said,
        &[
            "mm2.properties:12",
            "config.providers.v.class",
            "no config provider is called com.example.Vault",
        ],
    );
}

#[test]
fn a_placeholder_that_resolves_to_nothing_gets_a_warning() {
    let ports = [Port::claim(), Port::claim()];
    let [a, b] = ports.each_ref().map(|port| port.address().to_string());
    let file = mm2_properties(("A", &a), ("B", &b))
        + "A.consumer.client.id = ${undeclared:ID}
A.admin.client.id = ${env:ABSENT_ID}
B.producer.client.id = ${env:PRESENT_ID}
config.providers = env
config.providers.env.class = org.apache.kafka.common.config.provider.EnvVarConfigProvider
";
    let klamm = klamm().properties(file).env("PRESENT_ID", "me").start();
    for line in ["mm2.properties:12", "mm2.properties:13"] {
        klamm.wait_for_line(&["WARN", line, "resolves to nothing"]);
    }
    klamm.terminate();
    let log = klamm.log();
    assert!(!log.contains("mm2.properties:14"), "{log}");
}

#[test]
fn the_identity_policy_in_both_directions_is_refused_with_the_loop_explained() {
    let said = refusal(
        "replication.policy.class = org.apache.kafka.connect.mirror.IdentityReplicationPolicy
B->A.enabled = true
A->B.topics = eu-.*
B->A.topics = .*-logs
",
    );
    assert_says(
        &said,
        &["mm2.properties:", "loop", "A->B", "B->A", "eu-logs"],
    );
}

#[test]
fn keys_without_effect_get_the_spelling_that_works_and_a_blacklist_is_honoured() {
    let flow = Flow::new()
        .with("{A}->{B}.producer.compression.type=lz4")
        .with("task.max=4")
        .with("topics.blacklist={topic}-private");
    flow.create_topic(1, &[]);
    flow.produce(&records(0..10, 1));
    source().create_topic(&flow.expand("{topic}-private"), 1, &[]);

    let klamm = flow.start();
    for (key, better) in [
        (
            "producer.compression.type",
            "{A}->{B}.producer.override.compression.type",
        ),
        ("task.max", "tasks.max"),
        ("topics.blacklist", "topics.exclude"),
    ] {
        klamm.wait_for_line(&["WARN", key, &flow.expand(better)]);
    }
    flow.assert_mirrored();
    flow.assert_all_passed(0);
    assert!(!target().has_topic(&flow.expand("{A}.{topic}-private")));
}

#[test]
fn clusters_runs_only_the_flows_into_those_named() {
    let flow = Flow::new().with("{B}->{A}.enabled=true");
    for cluster in [source(), target()] {
        cluster.create_topic(&flow.topic, 1, &[]);
        cluster.produce(&flow.topic, &records(0..10, 1));
    }
    let run = |aliases: &[&str]| {
        let command = klamm().properties(flow.properties());
        command.args(["--clusters"]).args(aliases).start()
    };
    let returned = flow.expand("{B}.{topic}");

    let one_way = run(&[&flow.target_alias]);
    flow.assert_mirrored();
    assert_eq!(one_way.status()["workers"].as_array().unwrap().len(), 1);
    stop(&one_way);
    let mut on_source = source().topics().into_iter();
    let is_own =
        |name: &String| name.contains(&flow.target_alias) && !name.contains("offset-syncs");
    assert_eq!(on_source.find(is_own), None);

    let _both_ways = run(&[&flow.source_alias, &flow.target_alias]);
    assert_copied(
        &records(0..10, 1),
        &source().wait_for_records(&returned, 10),
    );

    let unlisted = run(&["nowhere"]);
    assert_eq!(unlisted.wait().code(), Some(2));
    assert_says(&unlisted.log(), &["--clusters", "nowhere"]);
}

#[test]
fn an_interrupt_stores_positions_and_exits_with_0() {
    let flow = Flow::new().with("{B}.offset.flush.interval.ms=3600000");
    flow.create_topic(1, &[]);
    flow.produce(&records(0..10, 1));

    let klamm = flow.start();
    flow.assert_mirrored();
    assert!(klamm.interrupt().success());
    assert_eq!(flow.positions()[&0], 9);
}

#[test]
fn half_a_command_is_refused_with_what_it_lacks() {
    let port = Port::claim();
    let address = port.address().to_string();
    for (given, lacking) in [("--from", "--to"), ("--to", "--from")] {
        let klamm = klamm().args([given, &address]).start_bare();
        assert_eq!(klamm.wait().code(), Some(2));
        assert_says(&klamm.log(), &[lacking]);
    }
}
