//! What a running mirror or worker says about each missing ACL, and that it goes on once that is granted.

use std::sync::LazyLock;

use klamm_testkit::{Cluster, Isolation, PATIENCE, assert_copied, records, unique, wait_for};
use serde_json::json;

use crate::groups::following;
use crate::support::{Flow, stop};
use crate::worker::rig::{Inspect, Rig};
use crate::worker::sinks::recorder::Recorder;

/// Allows all but the creation of topics by a right on the cluster, which would override a topic's own ACLs.
static GUARDED: LazyLock<Cluster> = LazyLock::new(|| {
    let cluster = Cluster::builder().authorizer().start();
    cluster.add_acls(&[
        "ALLOW ALL User:* * LITERAL TOPIC *",
        "ALLOW ALL User:* * LITERAL GROUP *",
        "ALLOW ALL User:* * LITERAL TRANSACTIONAL_ID *",
        "ALLOW ALL User:* * LITERAL CLUSTER kafka-cluster",
        "DENY CREATE User:* * LITERAL CLUSTER kafka-cluster",
    ]);
    cluster
});

/// A right that is denied, and what Klamm must say about it.
struct Denied {
    acl: String,
    message: String,
}

/// Takes lines of the cluster's name, the operation, the type of resource, its name and the setting.
fn deny(lines: &str) -> Vec<Denied> {
    let denied = lines.lines().map(|line| {
        let [cluster, operation, kind, name, setting] = Vec::from_iter(line.split_whitespace())[..] else {
            panic!("a malformed line: {line}");
        };
        let acl = format!("DENY {operation} User:* * LITERAL {kind} {name}");
        GUARDED.add_acls(&[&acl]);
        let message = format!(
            "cluster {cluster} answered {kind}_AUTHORIZATION_FAILED (Klamm lacks {operation} on {kind} {name}, \
             which the setting {setting} calls for)"
        );
        Denied { acl, message }
    });
    denied.collect()
}

/// Grants each right once `said` has its message, as an operator would.
#[track_caller]
fn grant_as_asked(mut denied: Vec<Denied>, mut said: impl FnMut() -> String) {
    while !denied.is_empty() {
        let named = wait_for("a missing right to be named", PATIENCE, || {
            let said = said();
            let missing = || Vec::from_iter(denied.iter().map(|own| &own.message));
            (denied.iter().position(|own| said.contains(&own.message)))
                .ok_or_else(|| format!("none of {:#?} is in: {said}", missing()))
        });
        GUARDED.remove_acl(&denied.remove(named).acl);
    }
}

#[test]
fn a_mirror_names_each_missing_right_and_loses_nothing() {
    let flow = following(Flow::between(&GUARDED, &GUARDED))
        .with("topics={topic}\nrefresh.topics.interval.seconds=1\nklamm.auto.restart.max.backoff.ms=500")
        .with("sync.topic.acls.enabled=false").with("{B}.exactly.once.source.support=enabled\n{A}->{B}.emit.heartbeats.enabled=true");
    flow.create_topic(1, &[]);
    flow.produce(&records(0..20, 1));
    GUARDED.commit_offset(&flow.expand("{topic}-group"), &flow.topic, 0, 5);
    let denied = deny(&flow.expand(
        "{B} CREATE TOPIC mm2-offsets.{A}.internal offset.storage.topic
        {B} READ TOPIC mm2-offsets.{A}.internal offset.storage.topic
        {B} WRITE TOPIC mm2-offsets.{A}.internal offset.storage.topic
        {B} WRITE TOPIC mm2-configs.{A}.internal config.storage.topic
        {B} WRITE TOPIC mm2-status.{A}.internal status.storage.topic
        {B} READ GROUP {A}-mm2 group.id
        {B} WRITE TRANSACTIONAL_ID {A}-mm2-MirrorSourceConnector-0 exactly.once.source.support
        {A} DESCRIBE_CONFIGS TOPIC {topic} topics
        {A} READ TOPIC {topic} topics
        {B} CREATE TOPIC {A}.{topic} topics
        {B} DESCRIBE_CONFIGS TOPIC {A}.{topic} topics
        {B} WRITE TOPIC {A}.{topic} topics
        {B} WRITE TOPIC mm2-klamm.{A}.internal klamm.state.topic
        {B} WRITE TOPIC mm2-offset-map.{A}.internal klamm.offset.map.topic
        {A} WRITE TOPIC mm2-offset-syncs.{B}.internal emit.offset-syncs.enabled
        {B} WRITE TOPIC {A}.checkpoints.internal emit.checkpoints.enabled
        {B} WRITE TOPIC heartbeats emit.heartbeats.enabled",
    ));
    let klamm = flow.start();
    grant_as_asked(denied, || klamm.log());
    let assert_copied_once = |count| {
        let copy = GUARDED.wait_for_records(&flow.remote, count);
        assert_copied(&GUARDED.read(&flow.topic, Isolation::Committed), &copy);
    };
    assert_copied_once(20);
    GUARDED.wait_for_records(&flow.expand("{A}.checkpoints.internal"), 1);

    // Rights that are taken from a running flow show in its status.
    let denied =
        deny(&flow.expand("{A} READ TOPIC {topic} topics\n{B} WRITE TOPIC {A}.{topic} topics"));
    flow.produce(&records(20..40, 1));
    grant_as_asked(denied, || klamm.status().to_string());
    assert_copied_once(40);

    // The cluster no longer lists a topic on which nothing is allowed.
    let hidden = deny(&flow.expand("{A} DESCRIBE TOPIC {topic} topics"));
    grant_as_asked(hidden, || klamm.status().to_string());
    flow.produce(&records(40..60, 1));
    assert_copied_once(60);
    stop(&klamm);
}

#[test]
fn a_failed_task_names_the_missing_right_in_its_trace() {
    let (rig, letters) = (Rig::on(&GUARDED), unique("letters"));
    let more = json!({"errors.tolerance": "all", "errors.deadletterqueue.topic.name": letters});
    let (worker, sink) = (rig.start(), Recorder::new(&rig, 1, more));
    let (topic, lines) = (
        &sink.name,
        Vec::from_iter((0..10).map(|number| format!("{number}\n"))),
    );
    let denied = deny(&format!(
        "Kafka WRITE TOPIC {topic} topic
        Kafka READ TOPIC {topic} topics
        Kafka READ GROUP connect-{topic} name
        Kafka CREATE TOPIC {letters} errors.deadletterqueue.topic.name"
    ));
    let file = rig.write("lines", &lines.concat());
    worker.create(
        "lines",
        &json!({"connector.class": "FileStreamSource", "file": file, "topic": topic}),
    );
    sink.create(&worker);
    let revive = |name: &str| {
        let status = worker
            .ask("GET", &format!("/connectors/{name}/status"), &json!(null))
            .json();
        let trace = status["tasks"][0]["trace"].as_str().map(str::to_owned);
        trace.inspect(|_| {
            _ = worker.order("POST", name, "restart?includeTasks=true&onlyFailed=true")
        })
    };
    let traces = || ["lines", topic].map(revive).into_iter().flatten().collect();
    grant_as_asked(denied, traces);
    wait_for("the lines to reach the sink", PATIENCE, || {
        let traces: String = traces();
        (sink.lines().len() >= 10).then_some(()).ok_or(traces)
    });
    sink.assert_exactly(0..10);
}
