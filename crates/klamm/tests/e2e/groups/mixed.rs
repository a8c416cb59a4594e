//! The checkpoint connector on `klamm worker`, alone and in a group with Java.

use klamm_testkit::{Worker, source, target, wait_until};
use serde_json::{Value, json};

use super::{START, checkpoints, fill, wait_for_checkpoint};
use crate::support::{Flow, stop};
use crate::worker::rig::{Rig, list};

const NAME: &str = "checkpoints";

fn config(flow: &Flow<'_>) -> Value {
    let bytes = "org.apache.kafka.connect.converters.ByteArrayConverter";
    json!({
        "connector.class": "org.apache.kafka.connect.mirror.MirrorCheckpointConnector",
        "source.cluster.alias": flow.source_alias,
        "source.cluster.bootstrap.servers": source().bootstrap(),
        "target.cluster.alias": flow.target_alias,
        "target.cluster.bootstrap.servers": target().bootstrap(),
        "topics": flow.topic,
        "tasks.max": "2",
        "groups": flow.expand("{topic}-.*"),
        "checkpoints.topic.replication.factor": "1",
        "refresh.groups.interval.seconds": "1",
        "emit.checkpoints.interval.seconds": "1",
        "key.converter": bytes,
        "value.converter": bytes,
    })
}

#[track_caller]
fn wait_for_lists(worker: &Worker, expected: Value) {
    worker.wait_for_json(
        &format!("/connectors/{NAME}/tasks"),
        "the task lists",
        |tasks| {
            Value::from_iter(list(tasks).map(|task| task["config"]["task.assigned.groups"].clone()))
                == expected
        },
    );
}

#[test]
fn tasks_get_lists_of_groups_for_as_long_as_java_is_in_the_group() {
    let (rig, flow) = (
        Rig::new().with("scheduled.rebalance.max.delay.ms=0"),
        Flow::new(),
    );
    fill(&flow, 100);
    let groups = ["a", "b", "c", "d"].map(|own| format!("{}-{own}", flow.topic));
    let [a, b, c, d] = &groups;
    let commit = |group, offset| source().commit_offset(group, &flow.topic, 0, START + offset);
    let mirror = flow.start();
    flow.assert_mirrored();

    let klamm = rig.start();
    klamm.create(NAME, &config(&flow));
    for group in [a, b] {
        commit(group, 10);
        wait_for_checkpoint(&flow, group, 10);
    }
    wait_for_lists(&klamm, json!([null, null]));
    klamm.wait_for_json(
        &format!("/connectors/{NAME}/offsets"),
        "the offsets",
        |offsets| {
            let partition = json!({"group": a, "topic": flow.remote, "partition": 0});
            list(&offsets["offsets"])
                .any(|own| *own == json!({"partition": partition, "offset": {"offset": 0}}))
        },
    );

    let java = rig.connect.java().start();
    wait_for_lists(&klamm, json!([a, b]));
    let status = klamm.wait_for_status(NAME, "a task on each worker", |status| {
        let runs = |id: String| {
            list(&status["tasks"]).any(|own| own["worker_id"] == id && own["state"] == "RUNNING")
        };
        runs(klamm.id()) && runs(java.id())
    });
    let on_klamm = list(&status["tasks"])
        .position(|own| own["worker_id"] == klamm.id())
        .unwrap();
    commit(c, 100);
    commit(d, 100);
    wait_for_lists(&klamm, json!([format!("{a},{c}"), format!("{b},{d}")]));
    // Java translates from the offset syncs, and may fall short.
    wait_for_checkpoint(&flow, [c, d][on_klamm], 100);
    wait_until("Java's checkpoint", || {
        checkpoints(&flow).contains_key([d, c][on_klamm])
    });
    assert!(checkpoints(&flow)[[d, c][on_klamm]] <= 100);

    java.stop();
    wait_for_lists(&klamm, json!([null, null]));
    for group in &groups {
        commit(group, 50);
        wait_for_checkpoint(&flow, group, 50);
    }
    klamm.stop();
    stop(&mirror);
}
