//! Clusters that refuse what a flow writes beside its copies.

use klamm_testkit::{Api, Cluster, wait_until};
use serde_json::Value;

use crate::checking::{assert_line, findings, lines, report};
use crate::heartbeats::{flow_between, wait_for_beat};
use crate::support::{Flow, beating, klamm, stop};
use crate::worker::rig::list;

const REVERSE_SWITCH: &str = "{B}->{A}.emit.heartbeats.enabled=false";

/// One broker, and of all replication factors only those that copying needs.
fn mirrors_although_no_topic_of_a_companion_can_be_created(small: &Cluster) {
    let flow = flow_between(&beating()[0], small).with("emit.checkpoints.enabled=true");
    let flow = flow.with("heartbeats.replication.enabled=false");
    let properties = flow.properties();
    let kept = properties
        .lines()
        .filter(|line| !line.contains(".topic.replication.factor"));
    let file = Vec::from_iter(kept).join("\n");
    let switch = flow.expand("{A}->{B}.emit.heartbeats.enabled=false");

    let found = findings(&report(0, &file, &[])["parts"][0]);
    assert_line(
        &found,
        &["warning heartbeats", "INVALID_REPLICATION_FACTOR", &switch],
    );
    let klamm = klamm().properties(file).start();
    flow.assert_mirrored();
    klamm.wait_for_line(&["WARN", "INVALID_REPLICATION_FACTOR", &switch]);
    assert!(klamm.get("/health").contains(r#""healthy""#));
    stop(&klamm);
}

fn mirrors_although_the_reverse_worker_is_denied(flow: &Flow<'_>) {
    let switch = flow.expand(REVERSE_SWITCH);
    let reverse = &report(0, &flow.properties(), &[])["parts"][1];
    assert_eq!(reverse["kind"], "heartbeats");
    assert_line(
        &findings(reverse),
        &["warning heartbeats lacks WRITE", &switch],
    );

    let klamm = flow.start();
    flow.assert_mirrored();
    klamm.wait_for_line(&["WARN", "AUTHORIZATION_FAILED", &switch]);
    assert!(klamm.get("/health").contains(r#""healthy""#));
    stop(&klamm);
}

fn the_switch_leaves_the_source_alone(flow: Flow<'_>) {
    let proxy = flow.source.proxy();
    let flow = flow.source_at(proxy.bootstrap());
    let flow = flow.with("klamm.source.read.only=true\nemit.checkpoints.enabled=true");

    let checked = report(0, &flow.properties(), &[]);
    let [part] = &checked["parts"].as_array().unwrap()[..] else {
        panic!("{checked}")
    };
    let mut rights = lines(&part["rights"], "cluster operation granted");
    rights.retain(|right| right.starts_with(&flow.source_alias));
    let only_reads = |right: &String| right.contains(" READ ") || right.contains(" DESCRIBE");
    assert!(
        rights
            .iter()
            .all(|right| only_reads(right) && !right.ends_with("false")),
        "{rights:?}"
    );

    let klamm = flow.start();
    flow.assert_mirrored();
    wait_for_beat(&flow, flow.target, "heartbeats", ["{A}", "{B}"]);
    let syncs = flow.expand("mm2-offset-syncs.{A}.internal");
    flow.target.wait_for_records(&syncs, 1);
    wait_until("all connectors to run without a problem", || {
        let status = klamm.status();
        let connectors = list(&status["workers"]).flat_map(|own| list(&own["connectors"]));
        let is_well = |own: &Value| own["state"] == "running" && own["problems"][0].is_null();
        connectors.into_iter().all(is_well)
    });
    stop(&klamm);
    let log = klamm.log();
    assert!(!log.contains("AUTHORIZATION_FAILED"), "{log}");
    for api in [
        Api::PRODUCE,
        Api::CREATE_TOPICS,
        Api::INIT_PRODUCER_ID,
        Api::JOIN_GROUP,
    ] {
        assert_eq!(proxy.requests(api), 0, "{api:?}");
    }
}

/// The cases take turns on one cluster, which ends up with nothing but rights to read.
#[test]
fn a_cluster_that_is_small_or_read_only_stops_no_copy() {
    let guarded = Cluster::builder().authorizer().start();
    mirrors_although_no_topic_of_a_companion_can_be_created(&guarded);

    let [denied, spared] = [(); 2]
        .map(|()| flow_between(&guarded, &beating()[1]).with("sync.topic.acls.enabled=false"));
    guarded.add_acls(&[
        "ALLOW READ User:* * LITERAL TOPIC *",
        "ALLOW DESCRIBE_CONFIGS User:* * LITERAL TOPIC *",
        "ALLOW DESCRIBE User:* * LITERAL GROUP *",
        // The broker is as anonymous as its clients, and needs the other rights on the cluster.
        "ALLOW ALL User:* * LITERAL CLUSTER kafka-cluster",
        "DENY CREATE User:* * LITERAL CLUSTER kafka-cluster",
    ]);
    mirrors_although_the_reverse_worker_is_denied(&denied);
    the_switch_leaves_the_source_alone(spared);
}
