//! `KafkaConnect` and `KafkaConnector`.

use klamm_testkit::{Isolation, Request, ScratchDir, unique, wait_until};
use serde_json::{Value, json};

use super::site::{HOME, Site, list, path, resource};
use super::{file, is_beat};
use crate::support::beating;

const POD: &str = "heartbeats-klamm-connect-0";

#[test]
fn connector_resources_run_on_the_example_for_heartbeats() {
    let (kafka, site) = (&beating()[0], Site::start(""));
    let (east, stem) = (unique("east"), unique("connect"));
    let example = file("examples/kubernetes/heartbeats.yaml")
        .replace("east-kafka-bootstrap:9092", &kafka.bootstrap())
        .replace("alias: east", &format!("alias: {east}"))
        .replace("heartbeats-connect", &stem)
        .replace("metadata:\n", &format!("metadata:\n  namespace: {HOME}\n"));
    let (cluster, beats) = (
        path("kafkaconnects", "heartbeats"),
        path("kafkaconnectors", "east-heartbeats"),
    );
    site.apply(example.split("---\n").nth(1).unwrap()).unwrap();
    site.wait_unready(&beats, "NoCluster", &["no KafkaConnect heartbeats"]);
    site.apply(&example).unwrap();
    site.wait_ready(&beats);
    let has_beat = || {
        kafka
            .read("heartbeats", Isolation::Committed)
            .iter()
            .any(|own| is_beat(own, &east, "hub"))
    };
    wait_until("a heartbeat", has_beat);
    site.wait(&beats, "its topic", |own| {
        own["status"]["topics"] == json!(["heartbeats"])
    });
    let plugins = site.wait_ready(&cluster)["connectorPlugins"].take();
    assert!(list(&plugins).any(|own| own["type"] == "sink"));

    // The sink fails until its directory exists.
    let (dir, topic, own) = (
        ScratchDir::new("sink"),
        unique("lines"),
        path("kafkaconnectors", "lines"),
    );
    let output = dir.path().join("later/out");
    kafka.create_topic(&topic, 1, &[]);
    kafka.produce(&topic, &[klamm_testkit::Record::new("one")]);
    let config = json!({"topics": topic, "file": output, "value.converter": "StringConverter"});
    let mut sink = resource(
        "KafkaConnector",
        "lines",
        json!({"class": "Mistyped", "config": config}),
    );
    sink["metadata"]["labels"] = json!({"strimzi.io/cluster": "heartbeats"});
    site.put(&sink);
    site.wait_unready(&own, "InvalidConnector", &["Mistyped"]);
    let edit = |spec: Value| site.patch(&own, &json!({"spec": spec}));
    edit(json!({"class": "FileStreamSink", "autoRestart": {"maxRestarts": 1}}));
    site.wait(&own, "a restart", |own| {
        own["status"]["autoRestart"]["count"] == 1
    });
    site.await_passes(2);
    let status = site.wait_unready(&own, "TaskFailed", &["task 0", "later/out"]);
    assert_eq!(status["connectorStatus"]["tasks"][0]["state"], "FAILED");
    site.wait_ready(&cluster);
    std::fs::create_dir(output.parent().unwrap()).unwrap();
    site.request(&own, json!({"strimzi.io/restart-task": "0"}));
    let written = || std::fs::read_to_string(&output).unwrap_or_default();
    wait_until("the line", || written() == "one\n");

    site.annotate(&own, json!({"strimzi.io/connector-offsets": "reset"}));
    site.wait_condition(&own, ("Warning", "ResetOffsets"), &["STOPPED"]);
    edit(json!({"state": "stopped"}));
    site.wait(&own, "the reset", |own| {
        own["metadata"]["annotations"]["strimzi.io/connector-offsets"].is_null()
    });
    edit(json!({"state": "running"}));
    wait_until("the line again", || written() == "one\none\n");

    site.annotate(&own, json!({"strimzi.io/pause-reconciliation": "true"}));
    site.wait_condition(&own, ("ReconciliationPaused", "ReconciliationPaused"), &[]);
    edit(json!({"state": "paused"}));
    site.await_passes(3);
    let state =
        || site.get(&own).unwrap()["status"]["connectorStatus"]["connector"]["state"].clone();
    assert_eq!(state(), "RUNNING");
    site.annotate(&own, json!({"strimzi.io/pause-reconciliation": null}));
    wait_until("the pause", || state() == "PAUSED");

    for marked in [
        path("pods", POD),
        path("statefulsets", "heartbeats-klamm-connect"),
    ] {
        site.wait_ready(&cluster);
        let id = || {
            site.get(&path("pods", POD))
                .map(|pod| pod["metadata"]["uid"].clone())
        };
        let old = id();
        site.annotate(&marked, json!({"strimzi.io/manual-rolling-update": "true"}));
        wait_until("a new Pod", || id().is_some_and(|new| Some(new) != old));
    }

    site.delete(&own);
    wait_until("the connector to go", || {
        let reply = Request::new("GET", "/connectors").try_send(site.address(POD, 8083));
        reply.is_ok_and(|own| own.text == r#"["east-heartbeats"]"#)
    });
    site.patch(&cluster, &json!({"spec": {"replicas": 0}}));
    site.wait_unready(&beats, "ClusterNotReady", &["no worker is ready"]);
    assert_eq!(site.wait_ready(&cluster)["storage"], Value::Null);
    site.assert_within_its_rights();
}
