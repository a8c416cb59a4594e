//! Which topics are mirrored, under which names, and how they are created.

use std::collections::{BTreeMap, BTreeSet};

use klamm_testkit::{
    Cluster, Isolation, Klamm, Version, assert_copied, records, source, source_of, target,
};

use crate::support::{Flow, connector, routes, stop};

const IDENTITY: &str =
    "replication.policy.class=org.apache.kafka.connect.mirror.IdentityReplicationPolicy";
const QUICK_REFRESH: &str = "refresh.topics.interval.seconds=1";

/// Creates topics with ten records each. See [`Flow::expand`] for their names.
fn fill(flow: &Flow<'_>, cluster: &Cluster, topics: &[&str]) {
    for topic in topics {
        cluster.create_topic(&flow.expand(topic), 1, &[]);
        cluster.produce(&flow.expand(topic), &records(0..10, 1));
    }
}

/// Waits for the records of [`fill`] in each of `topics`, and asserts that the cluster has no other
/// topic of this flow. A flow creates all that it finds at once, so none can be on its way.
#[track_caller]
fn assert_holds_only(flow: &Flow<'_>, cluster: &Cluster, topics: &[&str]) {
    let expected = BTreeSet::from_iter(topics.iter().map(|topic| flow.expand(topic)));
    for topic in &expected {
        assert_copied(&records(0..10, 1), &cluster.wait_for_records(topic, 10));
    }
    let all = cluster.topics().into_iter();
    let found = all.filter(|topic| topic.contains(&flow.topic));
    assert_eq!(BTreeSet::from_iter(found), expected);
}

fn problems(klamm: &Klamm) -> String {
    connector(&klamm.status())["problems"].to_string()
}

#[test]
fn a_topic_is_created_with_the_partitions_and_configs_of_its_source() {
    let flow = Flow::new();
    let copied = [
        ("cleanup.policy", "compact"),
        ("max.message.bytes", "5000000"),
        ("retention.ms", "123456789"),
    ];
    let excluded = [
        ("min.insync.replicas", "1"),
        ("unclean.leader.election.enable", "true"),
    ];
    flow.create_topic(7, &[&copied[..], &excluded].concat());
    flow.produce(&records(0..70, 7));

    let _klamm = flow.start();
    flow.assert_mirrored();
    assert_eq!(target().partition_count(&flow.remote), 7);
    let expected = copied.map(|(key, value)| (key.to_owned(), value.to_owned()));
    assert_eq!(
        target().topic_configs(&flow.remote),
        BTreeMap::from(expected)
    );
}

#[test]
fn an_exclude_list_of_configs_replaces_the_default_one() {
    let flow = Flow::new().with("config.properties.exclude=retention\\\\..*, min.insync.replicas");
    let configs = [
        ("retention.ms", "123456789"),
        ("message.timestamp.type", "LogAppendTime"),
    ];
    flow.create_topic(1, &configs);

    let _klamm = flow.start();
    target().wait_for_topic(&flow.remote);
    let keys = target().topic_configs(&flow.remote).into_keys();
    assert_eq!(Vec::from_iter(keys), ["message.timestamp.type"]);
}

#[test]
fn an_existing_topic_gains_the_partitions_that_it_lacks() {
    let flow = Flow::new();
    flow.create_topic(3, &[]);
    flow.produce(&records(0..30, 3));
    target().create_topic(&flow.remote, 1, &[]);

    let _klamm = flow.start();
    flow.assert_mirrored();
    assert_eq!(target().partition_count(&flow.remote), 3);
}

#[test]
fn new_topics_and_partitions_are_picked_up_while_running() {
    let flow = Flow::new().with(QUICK_REFRESH);
    let klamm = flow.start();
    klamm.wait_for_status("a flow without topics to run", |status| {
        connector(status)["state"] == "running"
    });

    flow.create_topic(1, &[]);
    flow.produce(&records(0..10, 1));
    flow.assert_mirrored();

    source().add_partitions(&flow.topic, 3);
    flow.produce(&records(10..40, 3));
    flow.assert_mirrored();

    fill(&flow, source(), &["{topic}-later"]);
    let later = target().wait_for_records(&flow.expand("{A}.{topic}-later"), 10);
    assert_copied(&records(0..10, 1), &later);
    flow.produce(&records(40..70, 3));
    flow.assert_mirrored();
    stop(&klamm);
    flow.assert_mirrored();
}

#[test]
fn filters_follow_the_rules_of_java() {
    let flow = Flow::new()
        .with(r"topics=^{topic}-(?!tmp).*(?<!-old)$, {topic}\\d+")
        .with("topics.exclude=.*-private");
    let names = ["-eu", "-tmp1", "-eu-old", "-eu-private", "7", "7x"];
    for name in names {
        fill(&flow, source(), &[&format!("{{topic}}{name}")]);
    }

    let _klamm = flow.start();
    assert_holds_only(&flow, target(), &["{A}.{topic}-eu", "{A}.{topic}7"]);
}

#[test]
fn internal_topics_are_not_mirrored_whatever_the_filters_say() {
    let flow = Flow::new()
        .with("topics=.*{topic}.*")
        .with("topics.exclude=");
    let names = [
        "__{topic}",
        "mm2-offsets.{topic}.internal",
        "{topic}.checkpoints.internal",
        "{topic}.internal",
    ];
    fill(&flow, source(), &names);

    let _klamm = flow.start();
    assert_holds_only(&flow, target(), &["{A}.{topic}.internal"]);
}

#[test]
fn the_identity_policy_keeps_names_except_for_heartbeats() {
    let flow = Flow::new().with(IDENTITY);
    fill(&flow, source(), &["{topic}", "{topic}-heartbeats"]);

    let _klamm = flow.start();
    assert_holds_only(&flow, target(), &["{topic}", "{A}.{topic}-heartbeats"]);
}

#[test]
fn a_separator_names_copies_and_reveals_cycles() {
    let flow = Flow::new()
        .with("replication.policy.separator=--")
        .with("topics=.*{topic}");
    fill(&flow, source(), &["{topic}", "{B}--{topic}", "{B}.{topic}"]);

    let klamm = flow.start();
    assert_holds_only(&flow, target(), &["{A}--{topic}", "{A}--{B}.{topic}"]);
    stop(&klamm);
    assert_eq!(flow.positions()[&0], 9);
}

#[test]
fn a_two_way_flow_sends_no_topic_back() {
    let flow = Flow::new()
        .with("{B}->{A}.enabled=true")
        .with("topics=.*{topic}.*")
        .with(QUICK_REFRESH);
    fill(&flow, source(), &["{topic}", "C.{B}.{topic}"]);
    fill(&flow, target(), &["{topic}"]);

    let _klamm = flow.start();
    target().wait_for_records(&flow.remote, 10);
    source().wait_for_records(&flow.expand("{B}.{topic}"), 10);
    // A refresh that finds these has seen the copies too.
    fill(&flow, source(), &["{topic}-a"]);
    fill(&flow, target(), &["{topic}-b"]);

    let copies = ["{A}.{topic}", "{A}.{topic}-a"];
    let on_target = [&["{topic}", "{topic}-b"], &copies[..]].concat();
    assert_holds_only(&flow, target(), &on_target);
    let copies = ["{B}.{topic}", "{B}.{topic}-b"];
    let on_source = [&["{topic}", "{topic}-a", "C.{B}.{topic}"], &copies[..]].concat();
    assert_holds_only(&flow, source(), &on_source);
}

#[test]
fn configs_that_the_target_refuses_are_left_out_and_named() {
    let flow = Flow::between(source_of(Version::V2_1), target());
    let configs = [
        ("message.format.version", "2.1-IV2"),
        ("message.downconversion.enable", "false"),
        ("segment.bytes", "50000"),
        ("retention.bytes", "123456789"),
    ];
    flow.create_topic(2, &configs);
    flow.produce(&records(0..20, 2));

    let klamm = flow.start();
    flow.assert_mirrored();
    let keys = target().topic_configs(&flow.remote).into_keys();
    assert_eq!(Vec::from_iter(keys), ["retention.bytes"]);
    for (refused, _) in &configs[..3] {
        klamm.wait_for_line(&["WARN", &flow.topic, refused]);
    }
}

#[test]
fn a_topic_that_cannot_be_created_stops_no_other() {
    let flow = Flow::new().with(QUICK_REFRESH);
    fill(&flow, source(), &["{topic}", "{topic}.x"]);
    // Kafka refuses a name that differs from an existing one only in dots and underscores.
    let (rival, blocked) = (flow.expand("{A}.{topic}_x"), flow.expand("{A}.{topic}.x"));
    target().create_topic(&rival, 1, &[]);

    let klamm = flow.start();
    flow.assert_mirrored();
    klamm.wait_for_line(&["WARN", &blocked, "collides"]);
    assert!(problems(&klamm).contains(&blocked));

    target().delete_topic(&rival);
    assert_copied(&records(0..10, 1), &target().wait_for_records(&blocked, 10));
    klamm.wait_for_status("the problem to go", |status| {
        !connector(status)["problems"].to_string().contains(&blocked)
    });
}

#[test]
fn several_tasks_share_the_partitions() {
    let flow = Flow::new().with("tasks.max=3").with(QUICK_REFRESH);
    flow.create_topic(5, &[]);
    flow.produce(&records(0..500, 5));

    let klamm = flow.start();
    flow.assert_mirrored();
    source().add_partitions(&flow.topic, 7);
    flow.produce(&records(500..1_200, 7));
    flow.assert_mirrored();

    let status = klamm.status();
    let tasks = connector(&status)["tasks"].as_array().unwrap();
    let busy = tasks.iter().filter(|task| task["routes"][0].is_object());
    assert_eq!((busy.count(), routes(&status).len()), (3, 7), "{status}");

    stop(&klamm);
    let last = source()
        .end_offsets(&flow.topic)
        .into_iter()
        .map(|end| end - 1);
    assert_eq!(flow.positions(), BTreeMap::from_iter((0..).zip(last)));
    let copy = target().read(&flow.remote, Isolation::Committed);
    assert_eq!(copy.len(), 1_200);
}
