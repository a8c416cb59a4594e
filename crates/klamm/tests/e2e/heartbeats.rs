//! Heartbeats in `klamm mirror` and on workers, judged by Java's client library.

use klamm_testkit::{
    Cluster, Isolation, Klamm, MirrorClient, MirrorMaker, PATIENCE, Record, now_ms, records,
    wait_for,
};
use serde_json::{Value, json};

use crate::checking::{assert_line, lines, report};
use crate::handover::stop_java;
use crate::support::{Flow, beating, klamm, stop};
use crate::worker::rig::{Inspect, Rig, entries, list, merged};

const HEARTBEATS: &str = "heartbeats";
const CONNECTOR: &str = "MirrorHeartbeatConnector";

/// A flow with Java's defaults for heartbeats, and ten records.
pub fn flow_between<'a>(source: &'a Cluster, target: &'a Cluster) -> Flow<'a> {
    let flow = Flow::between(source, target)
        .with("emit.heartbeats.enabled=true\nheartbeats.replication.enabled=true")
        .with("status.storage.partitions=1\nrefresh.topics.interval.seconds=1");
    flow.create_topic(1, &[]);
    flow.produce(&records(0..10, 1));
    flow
}

fn flow() -> Flow<'static> {
    flow_between(&beating()[0], &beating()[1])
}

/// The heartbeats of one pair of aliases, such as `["{A}", "{B}"]`, that a topic holds now.
fn beats(flow: &Flow<'_>, cluster: &Cluster, topic: &str, pair: [&str; 2]) -> Vec<Record> {
    let text = |alias| {
        [
            &[0, flow.expand(alias).len() as u8],
            flow.expand(alias).as_bytes(),
        ]
        .concat()
    };
    let (key, topic) = (pair.map(text).concat(), flow.expand(topic));
    if !cluster.has_topic(&topic) {
        return Vec::new();
    }
    let mut all = cluster.read(&topic, Isolation::Committed);
    all.retain(|record| record.key.as_ref() == Some(&key));
    all
}

/// Waits for a heartbeat that was made after this call, and has Java read it.
#[track_caller]
pub fn wait_for_beat(flow: &Flow<'_>, cluster: &Cluster, topic: &str, pair: [&str; 2]) -> Record {
    let since = now_ms();
    let beat = wait_for(
        &format!("a heartbeat {pair:?} in {topic}"),
        PATIENCE,
        || {
            let latest = beats(flow, cluster, topic, pair).pop();
            (latest.filter(|beat| beat.timestamp >= Some(since))).ok_or("there is no new one")
        },
    );
    let (source, target, time) = MirrorClient::of(cluster).heartbeat(&beat);
    assert_eq!([source, target], pair.map(|alias| flow.expand(alias)));
    assert_eq!(Some(time), beat.timestamp);
    beat
}

/// The topics of a cluster that a worker of the reverse pair would have created.
fn reverse_state(flow: &Flow<'_>) -> Vec<String> {
    let mut topics = flow.source.topics();
    topics.retain(|name| name.contains(&flow.target_alias) && !name.contains("offset-syncs"));
    topics
}

#[track_caller]
fn assert_healthy(klamm: &Klamm) {
    assert!(klamm.get("/health").contains(r#""healthy""#));
}

#[test]
fn a_one_way_file_writes_heartbeats_to_both_clusters_and_mirrors_those_of_the_source() {
    let flow = flow();
    let klamm = flow.start();
    flow.assert_mirrored();
    wait_for_beat(&flow, flow.target, HEARTBEATS, ["{A}", "{B}"]);
    wait_for_beat(&flow, flow.target, "{A}.heartbeats", ["{B}", "{A}"]);
    assert_healthy(&klamm);
    let status = klamm.status();
    let roles = list(&status["workers"]).map(|own| json!([own["name"], own["essential"]]));
    assert_eq!(
        Vec::from_iter(roles),
        [("{A}->{B}", true), ("{B}->{A}", false)].map(|(name, is)| json!([flow.expand(name), is]))
    );
    stop(&klamm);

    let java = MirrorClient::of(flow.target);
    assert!(java.upstream_clusters().contains(&flow.source_alias));
    assert_eq!(java.replication_hops(&flow.source_alias), 1);
    assert_eq!(flow.source.partition_count(HEARTBEATS), 1);
    assert_eq!(
        flow.source.topic_configs(HEARTBEATS)["cleanup.policy"],
        "compact"
    );
    let key =
        r#"["MirrorHeartbeatConnector",{"sourceClusterAlias":"{B}","targetClusterAlias":"{A}"}]"#;
    let mut stored = entries(flow.source, &flow.expand("mm2-offsets.{B}.internal"));
    stored.dedup();
    assert_eq!(stored, [(flow.expand(key), r#"{"offset":0}"#.into())]);
}

#[test]
fn a_node_for_each_cluster_writes_only_to_its_own() {
    let flow = flow();
    let run = |alias: &str| {
        let command = klamm().properties(flow.properties());
        command.args(["--clusters", alias]).start()
    };
    let near_target = run(&flow.target_alias);
    flow.assert_mirrored();
    wait_for_beat(&flow, flow.target, HEARTBEATS, ["{A}", "{B}"]);
    assert_eq!(reverse_state(&flow), [""; 0]);

    let near_source = run(&flow.source_alias);
    near_source.wait_for_line(&["WARN", "only writes heartbeats"]);
    wait_for_beat(&flow, flow.target, "{A}.heartbeats", ["{B}", "{A}"]);
    assert_healthy(&near_source);
    stop(&near_source);
    stop(&near_target);
}

#[test]
fn a_flow_can_write_its_own_heartbeats_to_the_source_and_keep_no_state_there() {
    let proxy = beating()[0].proxy();
    let flow = flow()
        .with("klamm.heartbeats.topic.location=source")
        .with(&format!(
            "{{A}}.producer.bootstrap.servers={}",
            proxy.bootstrap()
        ))
        .with("{A}.producer.request.timeout.ms=2000");
    let klamm = flow.start();
    wait_for_beat(&flow, flow.target, "{A}.heartbeats", ["{A}", "{B}"]);

    proxy.refuse();
    let switch = flow.expand("{A}->{B}.emit.heartbeats.enabled=false");
    klamm.wait_for_line(&["WARN", CONNECTOR, "cannot reach", &switch]);
    flow.produce(&records(10..20, 1));
    flow.assert_mirrored();
    proxy.restore();
    wait_for_beat(&flow, flow.target, "{A}.heartbeats", ["{A}", "{B}"]);
    stop(&klamm);
    assert_eq!(reverse_state(&flow), [""; 0]);
    assert_eq!(beats(&flow, flow.target, HEARTBEATS, ["{A}", "{B}"]), []);
}

#[test]
fn a_reverse_worker_that_cannot_start_stops_nothing() {
    let flow = flow().with("{A}.status.storage.min.insync.replicas=none");
    let klamm = flow.start();
    let switch = flow.expand("{B}->{A}.emit.heartbeats.enabled=false");
    klamm.wait_for_line(&["WARN", CONNECTOR, "min.insync.replicas", &switch]);
    flow.assert_mirrored();
    assert_healthy(&klamm);
    stop(&klamm);
}

#[test]
fn a_source_that_dies_under_the_reverse_worker_leaves_the_node_healthy_and_its_exit_clean() {
    let proxy = beating()[0].proxy();
    let flow = flow().source_at(proxy.bootstrap());
    let klamm = flow.start();
    flow.assert_mirrored();
    wait_for_beat(&flow, flow.target, "{A}.heartbeats", ["{B}", "{A}"]);

    proxy.refuse();
    klamm.wait_for_line(&[
        "WARN",
        &flow.expand("{B}->{A}.emit.heartbeats.enabled=false"),
    ]);
    assert_healthy(&klamm);
    wait_for_beat(&flow, flow.target, HEARTBEATS, ["{A}", "{B}"]);
    stop(&klamm);
}

#[test]
fn mirrormaker_and_klamm_take_over_each_others_heartbeats() {
    let flow = flow()
        .with("{A}.scheduled.rebalance.max.delay.ms=0\n{B}.scheduled.rebalance.max.delay.ms=0");
    let both_ways = || {
        wait_for_beat(&flow, flow.target, HEARTBEATS, ["{A}", "{B}"]);
        wait_for_beat(&flow, flow.target, "{A}.heartbeats", ["{B}", "{A}"]);
    };
    let klamm = flow.start();
    both_ways();
    stop(&klamm);

    let java = MirrorMaker::start(&flow.properties());
    both_ways();
    let klamm = flow.start();
    stop_java(&java);
    both_ways();
    flow.assert_mirrored();
    stop(&klamm);
}

#[test]
fn a_check_shows_both_pairs_and_what_their_heartbeats_need() {
    let flow = flow();
    let checked = report(0, &flow.properties(), &[]);
    let expected = [
        ("flow", "{A}->{B}", "{B}"),
        ("heartbeats", "{B}->{A}", "{A}"),
    ];
    assert_eq!(list(&checked["parts"]).count(), expected.len());
    for (part, (kind, name, cluster)) in list(&checked["parts"]).zip(expected) {
        assert_eq!(
            json!([part["kind"], part["name"]]),
            json!([kind, flow.expand(name)])
        );
        let write = flow.expand(&format!("{cluster} WRITE heartbeats true"));
        assert_line(
            &lines(&part["rights"], "cluster operation name granted"),
            &[&write],
        );
        assert_line(
            &lines(&part["state"], "kind name"),
            &["connector", CONNECTOR],
        );
    }
    assert_line(
        &lines(&checked["parts"][1]["state"], "name state"),
        &["mm2-offsets", "will be created"],
    );
    assert_eq!(reverse_state(&flow), [""; 0]);
}

/// The heartbeat connector's configuration on a worker.
fn config(flow: &Flow<'_>, more: Value) -> Value {
    let bytes = "org.apache.kafka.connect.converters.ByteArrayConverter";
    let config = json!({
        "connector.class": "org.apache.kafka.connect.mirror.MirrorHeartbeatConnector",
        "source.cluster.alias": flow.source_alias,
        "target.cluster.alias": flow.target_alias,
        "target.cluster.bootstrap.servers": flow.target.bootstrap(),
        "heartbeats.topic.replication.factor": "1",
        "key.converter": bytes,
        "value.converter": bytes,
        "tasks.max": "3",
    });
    merged(&config, &more)
}

#[test]
fn a_worker_on_the_target_reaches_the_source_by_its_own_key_or_by_an_override() {
    let rig = Rig::on(&beating()[1]);
    let worker = rig.start();
    let source = beating()[0].bootstrap();
    for (key, value) in [
        ("klamm.heartbeats.topic.location", "source"),
        ("producer.override.bootstrap.servers", &source),
    ] {
        let flow = Flow::between(&beating()[0], &beating()[1]);
        let own = config(
            &flow,
            json!({key: value, "source.cluster.bootstrap.servers": source}),
        );
        let forbidden = merged(&own, &json!({"klamm.source.read.only": "true"}));
        let refusal = worker.ask("PUT", "/connectors/beats/config", &forbidden);
        assert!(
            refusal
                .expect(400)
                .message()
                .contains("klamm.source.read.only")
        );

        worker.create(&flow.source_alias, &own);
        wait_for_beat(&flow, flow.source, HEARTBEATS, ["{A}", "{B}"]);
        assert_eq!(beats(&flow, flow.target, HEARTBEATS, ["{A}", "{B}"]), []);
    }
}

#[test]
fn heartbeats_reach_either_cluster_under_exactly_once() {
    let exact = "{A}.exactly.once.source.support=enabled\n{B}.exactly.once.source.support=enabled\n\
        {A}.consumer.isolation.level=read_committed\n{A}->{B}.exactly.once.support=required";
    let usual = flow().with(exact);
    let own = flow()
        .with(exact)
        .with("klamm.heartbeats.topic.location=source");
    let nodes = [usual.start(), own.start()];
    wait_for_beat(&usual, usual.target, HEARTBEATS, ["{A}", "{B}"]);
    wait_for_beat(&usual, usual.target, "{A}.heartbeats", ["{B}", "{A}"]);
    wait_for_beat(&own, own.target, "{A}.heartbeats", ["{A}", "{B}"]);
    nodes.iter().for_each(stop);
    assert_eq!(reverse_state(&own), [""; 0]);
}

#[test]
fn java_and_klamm_run_each_others_task_and_store_the_same() {
    let flow = Flow::between(&beating()[0], &beating()[1]);
    let rig = Rig::on(flow.target).with("scheduled.rebalance.max.delay.ms=0");
    let beat = || wait_for_beat(&flow, flow.target, HEARTBEATS, ["{A}", "{B}"]);
    let mut java = rig.connect.java().start();
    java.create("beats", &config(&flow, json!({})));
    let first = beat();
    let tasks = java.get("/connectors/beats/tasks").json();
    let definitions = java.get("/connector-plugins/MirrorHeartbeat/config").json();
    java.stop();

    let klamm = rig.start();
    let second = beat();
    assert_eq!(klamm.get("/connectors/beats/tasks").json(), tasks);
    assert_eq!(
        (&second.headers, second.partition),
        (&first.headers, first.partition)
    );
    let own = klamm
        .get("/connector-plugins/MirrorHeartbeat/config")
        .json();
    for name in [
        "emit.heartbeats.enabled",
        "emit.heartbeats.interval.seconds",
        "heartbeats.topic.replication.factor",
    ] {
        let [own, javas] = [&own, &definitions].map(|all| {
            let found = list(all).find(|each| each["name"] == name).unwrap();
            [&found["type"], &found["default_value"]]
        });
        assert_eq!(own, javas, "{name}");
    }
    klamm.stop();

    java.start_again();
    beat();
    java.stop();
    assert_eq!(
        rig.commits("beats"),
        1,
        "each found the other's task settings current"
    );
    let mut stored = entries(flow.target, &rig.connect.offset_topic);
    assert!(stored.len() >= 3, "each turn stores its offset: {stored:?}");
    stored.dedup();
    assert_eq!(stored.len(), 1, "{stored:?}");
}

#[test]
fn a_worker_checks_altered_offsets_and_runs_no_task_while_heartbeats_are_off() {
    let flow = Flow::between(&beating()[0], &beating()[1]);
    let rig = Rig::on(flow.target);
    let worker = rig.start();
    worker.create(
        "beats",
        &config(&flow, json!({"emit.heartbeats.enabled": "false"})),
    );
    worker.wait_for_states("beats", "RUNNING", &[]);
    assert!(flow.target.has_topic(HEARTBEATS));
    worker.order("PUT", "beats", "stop");
    worker.wait_for_states("beats", "STOPPED", &[]);

    let path = "/connectors/beats/offsets";
    let at = |offset: i64| {
        let partition = json!({"sourceClusterAlias": "A", "targetClusterAlias": "B"});
        json!({"offsets": [{"partition": partition, "offset": {"offset": offset}}]})
    };
    worker.ask("PATCH", path, &at(1)).expect(400);
    worker.ask("PATCH", path, &at(0)).expect(200);
    assert_eq!(worker.get(path).json(), at(0));
    worker.order("DELETE", "beats", "offsets");
    assert_eq!(worker.get(path).json(), json!({"offsets": []}));
    assert_eq!(beats(&flow, flow.target, HEARTBEATS, ["{A}", "{B}"]), []);
}
