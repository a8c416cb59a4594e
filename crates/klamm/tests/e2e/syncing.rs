//! Keeping the target's topic configs and ACLs in step with the source's.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use klamm_testkit::{
    Api, Cluster, Fault, Klamm, PATIENCE, Proxy, Version, records, source, source_of, target,
    wait_for, wait_until,
};
use serde_json::json;

use crate::handover::start_java;
use crate::support::{Flow, connector, klamm, stop};
use crate::worker::rig::{Inspect, Rig};

const QUICK: &str = "sync.topic.configs.interval.seconds=1\nsync.topic.acls.interval.seconds=1";

type Configs<'a> = &'a [(&'a str, &'a str)];

/// A source and a target that enforce ACLs, on all but the test's and the mirrors' own clients.
static GUARDED: LazyLock<[Cluster; 2]> = LazyLock::new(|| {
    let start = || {
        let cluster = Cluster::builder().authorizer();
        cluster.set("super.users", "User:ANONYMOUS").start()
    };
    std::thread::scope(|scope| [scope.spawn(start), scope.spawn(start)].map(|t| t.join().unwrap()))
});

fn guarded() -> Flow<'static> {
    Flow::between(&GUARDED[0], &GUARDED[1])
}

#[track_caller]
fn wait_for_configs(cluster: &Cluster, topic: &str, expected: Configs<'_>) {
    let expected = BTreeMap::from_iter(expected.iter().map(|&(k, v)| (k.into(), v.into())));
    wait_for_equal(topic, &expected, || cluster.topic_configs(topic));
}

#[track_caller]
fn wait_for_equal<T: PartialEq + std::fmt::Debug>(what: &str, expected: &T, read: impl Fn() -> T) {
    wait_for(&format!("{what} to have {expected:?}"), PATIENCE, || {
        let seen = read();
        (seen == *expected).then_some(()).ok_or(format!("{seen:?}"))
    });
}

/// The target's ACLs on the flow's copies, with `{A}` for its alias.
fn copied_acls(flow: &Flow<'_>) -> BTreeSet<String> {
    let all = flow.target.acls().into_iter();
    all.filter(|acl| acl.contains(&flow.source_alias))
        .map(|acl| acl.replace(&flow.source_alias, "{A}"))
        .collect()
}

/// Waits until a whole pass has run, of a job that sends one such request in each.
#[track_caller]
fn wait_for_a_pass(proxy: &Proxy, api: Api) {
    let before = proxy.requests(api);
    wait_until("another pass", || proxy.requests(api) >= before + 2);
}

fn problems(klamm: &Klamm) -> Vec<String> {
    serde_json::from_value(connector(&klamm.status())["problems"].clone()).unwrap()
}

fn lines_with(klamm: &Klamm, text: &str) -> usize {
    let log = klamm.log();
    log.lines().filter(|line| line.contains(text)).count()
}

#[test]
fn configs_and_acls_end_up_as_under_java() {
    let ours = guarded().with(QUICK).with("topics.exclude=.*-private");
    let mut theirs = guarded();
    theirs.topic.clone_from(&ours.topic);
    theirs.remote = theirs.expand("{A}.{topic}");
    let theirs = theirs.with(QUICK).with("topics.exclude=.*-private");

    let original = [
        ("cleanup.policy", "compact,delete"),
        ("retention.ms", "123456789"),
        ("min.cleanable.dirty.ratio", "0.250"),
        ("message.timestamp.type", "LogAppendTime"),
    ];
    ours.create_topic(1, &original);
    let by_hand = [
        ("retention.ms", "-1"),
        ("segment.ms", "7200000"),
        ("unclean.leader.election.enable", "true"),
    ];
    for flow in [&ours, &theirs] {
        flow.target.create_topic(&flow.remote, 1, &by_hand);
    }
    let acls = [
        "ALLOW ALL User:ann * LITERAL TOPIC {topic}",
        "ALLOW READ User:ann * LITERAL TOPIC {topic}",
        "ALLOW ALL User:bob 127.0.0.1 LITERAL TOPIC {topic}",
        "ALLOW WRITE User:cy * LITERAL TOPIC {topic}",
        "ALLOW ALTER_CONFIGS User:cy * LITERAL TOPIC {topic}",
        "DENY WRITE User:di * LITERAL TOPIC {topic}",
        "DENY ALL User:ed * LITERAL TOPIC {topic}-not-yet",
        "ALLOW READ User:fay * LITERAL TOPIC {topic}-private",
        "ALLOW READ User:fay * PREFIXED TOPIC {topic}",
        "ALLOW READ User:fay * LITERAL GROUP {topic}",
    ];
    ours.source.add_acls(&acls.map(|acl| ours.expand(acl)));

    let (_java, klamm) = (start_java(&theirs), ours.start());
    let expected = [
        "ALLOW READ User:ann * LITERAL TOPIC {A}.{topic}",
        "ALLOW READ User:bob 127.0.0.1 LITERAL TOPIC {A}.{topic}",
        "ALLOW ALTER_CONFIGS User:cy * LITERAL TOPIC {A}.{topic}",
        "DENY WRITE User:di * LITERAL TOPIC {A}.{topic}",
        "DENY ALL User:ed * LITERAL TOPIC {A}.{topic}-not-yet",
    ];
    let expected = BTreeSet::from(expected.map(|acl| acl.replace("{topic}", &ours.topic)));
    let synced = [
        ("cleanup.policy", "compact,delete"),
        ("retention.ms", "123456789"),
        ("min.cleanable.dirty.ratio", "0.25"),
        ("unclean.leader.election.enable", "true"),
    ];
    for flow in [&ours, &theirs] {
        wait_for_equal("the target", &expected, || copied_acls(flow));
        wait_for_configs(flow.target, &flow.remote, &synced);
    }
    let shorter = "retention.ms of {A}.{topic} from -1 to 123456789, which may delete records";
    klamm.wait_for_line(&["WARN", &ours.expand(shorter), "klamm.pinned.topic.configs"]);
    klamm.wait_for_line(&["INFO", "segment.ms", "from 7200000 to the target's default"]);
    assert_eq!(problems(&klamm), [""; 0]);
}

#[test]
fn only_differences_are_sent_and_pinned_keys_stay() {
    let (from, to) = (GUARDED[0].proxy(), GUARDED[1].proxy());
    let flow = guarded()
        .source_at(from.bootstrap())
        .target_at(to.bootstrap())
        .with(QUICK)
        .with("klamm.pinned.topic.configs={topic}/retention.ms");
    let (short, long) = (("retention.ms", "100000000"), ("retention.ms", "900000000"));
    let (other, other_copy) = (flow.expand("{topic}-b"), flow.expand("{A}.{topic}-b"));
    flow.create_topic(1, &[short]);
    flow.source.create_topic(&other, 1, &[short]);
    let klamm = flow.start();
    // A pinned key is still copied at creation.
    wait_for_configs(flow.target, &flow.remote, &[short]);
    wait_for_configs(flow.target, &other_copy, &[short]);

    let segment = ("segment.ms", "7200000");
    flow.target.set_topic_configs(&flow.remote, &[long]);
    flow.source.set_topic_configs(&flow.topic, &[segment]);
    flow.source.set_topic_configs(&other, &[long]);
    let acl = flow.expand("ALLOW READ User:ann * LITERAL TOPIC {topic}");
    flow.source.add_acls(&[&acl]);
    wait_for_configs(flow.target, &flow.remote, &[long, segment]);
    wait_for_configs(flow.target, &other_copy, &[long]);
    wait_until("the ACL", || copied_acls(&flow).len() == 1);
    klamm.wait_for_line(&["INFO", "retention.ms", "from 100000000 to 900000000"]);
    klamm.wait_for_line(&["created the ACL ALLOW READ for User:ann", &flow.remote]);

    let passes =
        || [Api::DESCRIBE_CONFIGS, Api::DESCRIBE_ACLS].map(|api| wait_for_a_pass(&from, api));
    let writes = || [Api::INCREMENTAL_ALTER_CONFIGS, Api::CREATE_ACLS].map(|api| to.requests(api));
    passes();
    let before = writes();
    passes();
    assert_eq!(writes(), before);

    flow.source.remove_acl(&acl);
    wait_for_a_pass(&from, Api::DESCRIBE_ACLS);
    assert_eq!(copied_acls(&flow).len(), 1);
}

#[test]
fn a_refused_key_is_named_once_and_stops_no_other() {
    let old = source_of(Version::V2_1);
    let from = old.proxy();
    let flow = Flow::between(old, target())
        .source_at(from.bootstrap())
        .with(QUICK);
    let (unknown, too_small) = (
        ("message.format.version", "2.1-IV2"),
        ("segment.bytes", "50000"),
    );
    let fine = [
        ("min.compaction.lag.ms", "500"),
        ("retention.bytes", "123456789"),
    ];
    let topics = Vec::from_iter((0..6).map(|n| format!("{}-{n}", flow.topic)));
    let copy = |topic: &str| format!("{}.{topic}", flow.source_alias);
    for topic in &topics {
        old.create_topic(topic, 1, &[&fine[..], &[unknown, too_small]].concat());
        target().create_topic(&copy(topic), 1, &[]);
    }

    let klamm = flow.start();
    for topic in &topics {
        wait_for_configs(target(), &copy(topic), &fine);
    }
    wait_for_a_pass(&from, Api::DESCRIBE_CONFIGS);
    let found = problems(&klamm);
    assert_eq!(found.len(), 2, "{found:?}");
    for (problem, (key, _)) in found.iter().zip([unknown, too_small]) {
        let start = format!("cannot sync {key} of {}, and 5 more", copy(&topics[0]));
        assert!(problem.starts_with(&start), "{problem}");
        assert_eq!(lines_with(&klamm, key), 1);
    }
    // Neither cluster has an authorizer.
    wait_for_a_pass(&from, Api::DESCRIBE_ACLS);
    assert_eq!(lines_with(&klamm, "ACL"), 0);
}

#[test]
fn topics_share_their_requests() {
    let to = GUARDED[1].proxy();
    let flow = guarded().target_at(to.bootstrap());
    let wanted = [("retention.ms", "900000000"), ("segment.ms", "7200000")];
    let copies = Vec::from_iter((0..10).map(|n| format!("{}-{n}", flow.remote)));
    for (n, copy) in copies.iter().enumerate() {
        let topic = format!("{}-{n}", flow.topic);
        flow.source.create_topic(&topic, 1, &wanted);
        flow.target.create_topic(copy, 1, &[]);
    }

    let _klamm = flow.start();
    for copy in &copies {
        wait_for_configs(flow.target, copy, &wanted);
    }
    assert_eq!(to.requests(Api::INCREMENTAL_ALTER_CONFIGS), 1);
}

#[test]
fn a_hung_job_shows_as_a_problem_and_delays_nothing_else() {
    let to = GUARDED[1].proxy();
    let flow = guarded()
        .target_at(to.bootstrap())
        .with(QUICK)
        .with("admin.timeout.ms=2000");
    flow.create_topic(1, &[]);
    let acl = flow.expand("ALLOW READ User:ann * LITERAL TOPIC {topic}");
    flow.source.add_acls(&[acl]);
    let hung = to.inject(Fault::hold_request(Api::CREATE_ACLS));
    let klamm = flow.start();
    hung.wait_for_hits(1);
    wait_until("the problem", || {
        let found = problems(&klamm);
        found.iter().any(|one| one.starts_with("cannot sync ACLs"))
    });

    let retention = [("retention.ms", "900000000")];
    flow.source.set_topic_configs(&flow.topic, &retention);
    wait_for_configs(flow.target, &flow.remote, &retention);
    flow.produce(&records(0..10, 1));
    flow.assert_mirrored();
    assert_eq!(connector(&klamm.status())["state"], "running");

    drop(hung);
    wait_until("the ACL", || copied_acls(&flow).len() == 1);
    wait_until("the problem to go", || problems(&klamm).is_empty());
}

#[test]
fn a_target_before_kafka_2_3_is_named_once() {
    let from = source().proxy();
    let flow = Flow::between(source(), source_of(Version::V2_1))
        .source_at(from.bootstrap())
        .with(QUICK);
    flow.create_topic(1, &[("retention.ms", "900000000")]);
    flow.target.create_topic(&flow.remote, 1, &[]);
    flow.produce(&records(0..10, 1));

    let klamm = flow.start();
    let cluster = flow.expand("cluster {B}");
    klamm.wait_for_line(&["WARN", &cluster, "IncrementalAlterConfigs", "Kafka 2.3"]);
    flow.assert_mirrored();
    wait_for_a_pass(&from, Api::DESCRIBE_CONFIGS);
    assert_eq!(lines_with(&klamm, "IncrementalAlterConfigs"), 1);
    assert_eq!(problems(&klamm).len(), 1);
}

#[test]
fn a_worker_syncs_the_source_defaults_on_request_and_skips_a_target_without_an_authorizer() {
    let (rig, flow) = (Rig::new(), Flow::between(&GUARDED[0], target()));
    let from = flow.source.proxy();
    flow.create_topic(1, &[]);
    target().create_topic(&flow.remote, 1, &[("segment.ms", "7200000")]);
    let acl = flow.expand("ALLOW READ User:ann * LITERAL TOPIC {topic}");
    flow.source.add_acls(&[acl]);

    let worker = rig.start();
    let config = json!({
        "connector.class": "MirrorSourceConnector",
        "source.cluster.alias": flow.source_alias,
        "source.cluster.bootstrap.servers": from.bootstrap(),
        "target.cluster.bootstrap.servers": target().bootstrap(),
        "topics": flow.topic,
        "heartbeats.replication.enabled": "false",
        "use.defaults.from": "source",
        "offset-syncs.topic.replication.factor": "1",
        "sync.topic.acls.interval.seconds": "1",
    });
    worker.create("mirror", &config);
    wait_until("the source's default", || {
        let configs = target().topic_configs(&flow.remote);
        configs
            .get("segment.ms")
            .is_some_and(|ms| ms == "604800000")
    });
    wait_for_a_pass(&from, Api::DESCRIBE_ACLS);
    assert_eq!(worker.local("mirror")["problems"], json!([]));
}

#[test]
fn without_a_file_the_topics_and_acls_of_the_target_stay_as_they_are() {
    let (flow, from) = (guarded(), GUARDED[0].proxy());
    let own = [("retention.ms", "-1")];
    flow.create_topic(1, &[("retention.ms", "900000000")]);
    flow.target.create_topic(&flow.topic, 1, &own);
    let acl = flow.expand("ALLOW READ User:ann * LITERAL TOPIC {topic}");
    flow.source.add_acls(&[&acl]);
    flow.produce(&records(0..10, 1));

    let klamm = klamm()
        .between(&from.bootstrap(), &flow.target.bootstrap(), &flow.topic)
        .start();
    flow.target.wait_for_records(&flow.topic, 10);
    stop(&klamm);
    wait_for_configs(flow.target, &flow.topic, &own);
    assert!(!flow.target.acls().contains(&acl));
    assert_eq!(from.requests(Api::DESCRIBE_ACLS), 0);
}

#[test]
fn within_one_cluster_no_acl_is_copied_without_end() {
    let detour = GUARDED[0].proxy();
    let flow = Flow::between(&GUARDED[0], &GUARDED[0])
        .source_at(detour.bootstrap())
        .with(QUICK)
        .with("topics=.*{topic}-endless, {topic}");
    let acls = ["{topic}", "{topic}-endless"]
        .map(|topic| flow.expand(&format!("ALLOW READ User:ann * LITERAL TOPIC {topic}")));
    flow.source.add_acls(&acls);

    let _klamm = flow.start();
    let expected = format!("ALLOW READ User:ann * LITERAL TOPIC {{A}}.{}", flow.topic);
    wait_for_equal("the cluster", &[expected].into(), || copied_acls(&flow));
    wait_for_a_pass(&detour, Api::DESCRIBE_ACLS);
    assert_eq!(copied_acls(&flow).len(), 1);
}

#[test]
fn missing_rights_are_named_and_stop_neither_data_nor_other_topics() {
    let strict = Cluster::builder().authorizer().start();
    let flow = Flow::between(&GUARDED[0], &strict);
    let wanted = [("retention.ms", "900000000")];
    for topic in ["{topic}", "{topic}-open"].map(|topic| flow.expand(topic)) {
        flow.source.create_topic(&topic, 1, &wanted);
        strict.create_topic(&format!("{}.{topic}", flow.source_alias), 1, &[]);
    }
    flow.produce(&records(0..10, 1));
    let acl = flow.expand("ALLOW READ User:ann * LITERAL TOPIC {topic}");
    flow.source.add_acls(&[acl]);
    let rights = [
        "ALLOW ALL User:* * LITERAL TOPIC {A}.{topic}",
        "DENY ALTER_CONFIGS User:* * LITERAL TOPIC {A}.{topic}",
        "ALLOW ALL User:* * LITERAL CLUSTER kafka-cluster",
        "DENY ALTER User:* * LITERAL CLUSTER kafka-cluster",
    ];
    strict.add_acls(&rights.map(|acl| flow.expand(acl)));

    let klamm = flow.start();
    for (what, cause) in [
        (
            "cannot sync the configs of",
            "lacks ALTER_CONFIGS on TOPIC {A}.{topic}, which the setting sync.topic.configs.enabled",
        ),
        (
            "cannot create the ACL",
            "lacks ALTER on CLUSTER kafka-cluster, which the setting sync.topic.acls.enabled",
        ),
    ] {
        klamm.wait_for_line(&[
            "WARN",
            what,
            &flow.remote,
            &flow.target_alias,
            &flow.expand(cause),
        ]);
    }
    wait_for_configs(&strict, &format!("{}-open", flow.remote), &wanted);
    flow.assert_mirrored();
    assert_eq!(problems(&klamm).len(), 2);
    assert_eq!(connector(&klamm.status())["state"], "running");
}
