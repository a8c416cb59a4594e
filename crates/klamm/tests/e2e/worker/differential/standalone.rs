//! What only a standalone worker promises, or refuses.

use klamm_testkit::{target, unique};
use serde_json::json;

use super::deliberate::REQUEST_TO_A_STANDALONE_WORKER;
use super::{Input, Pair, delete, get, patch, post, put};

/// No request here waits for the one before it to take effect.
pub fn changes_show_at_once(pair: &Pair, input: &Input) {
    let states = |name: &str| {
        let request = get(&format!("/connectors/{name}/status"));
        let states = pair.each(|worker| worker.send(&request).json()["connector"].take());
        pair.compare_bodies(&request, states);
    };
    pair.same_at_once(201, input.creation("s"));
    states("s");
    pair.same_at_once(200, get("/connectors/s/tasks"));
    pair.same_at_once(204, post("/connectors/s/tasks/0/restart?forward=false"));

    let changed = input.config_with(json!({"batch.size": "7"}));
    pair.same_at_once(200, put("/connectors/s/config").json(&changed));
    pair.same_at_once(200, get("/connectors/s/tasks"));
    pair.same_at_once(204, put("/connectors/s/stop"));
    pair.same_at_once(200, get("/connectors/s/tasks"));
    pair.same_at_once(200, delete("/connectors/s/offsets"));
    pair.same_at_once(204, delete("/connectors/s"));
    pair.same_at_once(404, get("/connectors/s"));
}

pub fn routes_between_workers(pair: &Pair, input: &Input) {
    pair.same(201, input.creation("s"));
    for request in [
        post("/connectors/s/tasks").json(&json!([])),
        put("/connectors/s/fence"),
    ] {
        pair.differs(REQUEST_TO_A_STANDALONE_WORKER, request);
    }
    pair.same(200, get("/connectors/s/tasks"));
}

pub fn sink(pair: &Pair, input: &Input) {
    let topic = unique("sunk");
    target().create_topic(&topic, 1, &[]);
    let file = input.dir.path().join("sunk.txt");
    // Both sides' tasks are in one consumer group, so they get no records to share.
    let config = json!({"connector.class": "FileStreamSink", "file": file, "topics": topic});
    let path = |route: &str| format!("/connectors/{topic}{route}");
    pair.same_at_once(201, put(&path("/config")).json(&config));
    pair.same_at_once(200, get(&path("/tasks")));
    pair.same_status(&topic, "RUNNING", &["RUNNING"]);
    pair.same_at_once(204, put(&path("/stop")));
    let partition = json!({"kafka_topic": topic, "kafka_partition": 0});
    let change = json!({"offsets": [{"partition": partition, "offset": {"kafka_offset": 5}}]});
    pair.same_at_once(200, patch(&path("/offsets")).json(&change));
    pair.same(200, get(&path("/offsets")));
    pair.same(200, delete(&path("/offsets")));
    pair.same(200, get(&path("/offsets")));
    pair.same(204, delete(&path("")));
}
