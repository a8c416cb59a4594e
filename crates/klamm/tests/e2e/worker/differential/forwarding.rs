//! Requests that reach the wrong worker, and the signed routes between workers.

use klamm_testkit::{Isolation, Request, Worker, target};
use serde_json::{Value, json};

use super::{Input, Pair, Sides, delete, get, patch, post, put};

const SIGNATURE: &str = "X-Connect-Authorization";
const ALGORITHM: &str = "X-Connect-Request-Signature-Algorithm";

pub fn to_the_leader(leader: &Pair, follower: &Pair, input: &Input) {
    let (config, change) = (input.config(), json!({"batch.size": "5"}));
    let creation = json!({"name": "c", "config": config});
    let offsets = json!({"offsets": [{"partition": {"filename": input.file}, "offset": null}]});

    follower.same(201, post("/connectors").json(&creation));
    follower.same_status("c", "RUNNING", &["RUNNING"]);
    for request in [
        post("/connectors?forward=false").json(&json!({"name": "d", "config": config})),
        put("/connectors/c/config?forward=false").json(&config),
        patch("/connectors/c/config?forward=false").json(&change),
        post("/connectors/c/restart?includeTasks=true&forward=false"),
        put("/connectors/c/stop?forward=false"),
        patch("/connectors/c/offsets?forward=false").json(&offsets),
        delete("/connectors/c/offsets?forward=false"),
        delete("/connectors/c?forward=false"),
    ] {
        follower.same_at_once(409, request);
    }

    follower.same(409, post("/connectors?forward=true").json(&creation));
    follower.same(404, delete("/connectors/x"));
    follower.same(202, post("/connectors/c/restart?includeTasks=true"));
    follower.same(200, put("/connectors/c/config").json(&config));
    follower.same(200, patch("/connectors/c/config").json(&change));
    let changed = |tasks: &Value| tasks[0]["config"]["batch.size"] == "5";
    follower.same_once("/connectors/c/tasks", changed);
    follower.same(202, put("/connectors/c/pause"));
    leader.same_status("c", "PAUSED", &["PAUSED"]);
    follower.same(204, put("/connectors/c/stop"));
    follower.same_status("c", "STOPPED", &[]);
    follower.same(200, patch("/connectors/c/offsets").json(&offsets));
    follower.same(200, delete("/connectors/c/offsets"));
    follower.same(204, delete("/connectors/c"));
    leader.same(404, get("/connectors/c"));
}

/// Leaves the connectors `a` and `b` running.
pub fn to_the_owner(leader: &Pair, follower: &Pair, input: &Input) {
    for name in ["a", "b"] {
        leader.same(201, input.creation(name));
        leader.same_status(name, "RUNNING", &["RUNNING"]);
    }
    for (instance, route) in [("/connector", "restart"), ("/tasks/0", "tasks/0/restart")] {
        // Each worker has one of the two, but the sides need not have chosen alike.
        let owned_by = |worker: &Worker| {
            let owns = |name: &&str| {
                let status = worker.wait_running(name, 1);
                status.pointer(instance).unwrap()["worker_id"] == worker.id()
            };
            let name = ["a", "b"].into_iter().find(owns).expect("an idle worker");
            format!("/connectors/{name}/{route}")
        };
        for (owner, other) in [(leader, follower), (follower, leader)] {
            let [java, klamm] = owner.each(owned_by);
            let both = |query: &str| [&java, &klamm].map(|path| post(&format!("{path}{query}")));

            let [java, klamm] = both("?forward=false");
            let replies = [
                owner.java.send_settled(&java),
                owner.klamm.send_settled(&klamm),
            ];
            owner.compare(204, &java, replies);
            other.compare(
                409,
                &java,
                [other.java.send(&java), other.klamm.send(&klamm)],
            );
            let [java, klamm] = both("");
            let replies = [
                other.java.send_settled(&java),
                other.klamm.send_settled(&klamm),
            ];
            other.compare(204, &java, replies);
        }
    }
    follower.same(404, post("/connectors/x/restart"));
    follower.same(404, post("/connectors/a/tasks/7/restart"));
}

pub fn signed_routes(sides: &Sides, leader: &Pair, follower: &Pair) {
    let keys = [&sides.java, &sides.klamm].map(|side| side.session_key(target()));
    let signed = |pair: &Pair, request: &Request| {
        let [java, klamm] = keys.each_ref().map(|key| request.clone().signed(key));
        [pair.java.send(&java), pair.klamm.send(&klamm)]
    };
    let tasks =
        |name: &str, configs: &Value| post(&format!("/connectors/{name}/tasks")).json(configs);
    let mut config = leader.java.get("/connectors/a/tasks").json()[0]["config"].take();
    config["marker"] = json!("posted");
    let configs = json!([config]);

    for request in [tasks("a", &configs), put("/connectors/a/fence")] {
        let with = |signature: &str, algorithm: &str| {
            let request = request.clone().header(SIGNATURE, signature);
            request.header(ALGORITHM, algorithm)
        };
        leader.same(400, request.clone());
        leader.same(400, request.clone().header(SIGNATURE, "AAAA"));
        leader.same(400, request.clone().header(ALGORITHM, "HmacSHA256"));
        leader.alike(400, "", with("not Base64", "HmacSHA256"));
        leader.alike(400, "", with("AAAA", "HmacSHA1"));
        leader.same(403, request.clone().signed(b"another key"));
        // The follower passes the request on without its signature.
        follower.compare(400, &request, signed(follower, &request));
    }
    for request in [tasks("x", &configs), put("/connectors/x/fence")] {
        leader.compare(404, &request, signed(leader, &request));
    }

    let request = put("/connectors/a/fence");
    leader.compare(204, &request, signed(leader, &request));

    let sink = json!({"connector.class": "FileStreamSink", "topics": "none"});
    let stopped = json!({"name": "sink", "config": sink, "initial_state": "STOPPED"});
    leader.same(201, post("/connectors").json(&stopped));
    leader.same_status("sink", "STOPPED", &[]);
    let request = put("/connectors/sink/fence");
    leader.liken(400, "", &request, signed(leader, &request));

    let request = tasks("a", &configs);
    leader.compare(204, &request, signed(leader, &request));
    // Klamm's connector instance puts its own task configs back, so only the topic shows these.
    for side in [&sides.java, &sides.klamm] {
        let stored = target().read(&side.config_topic, Isolation::Committed);
        let values = stored.into_iter().filter_map(|record| record.value);
        let mut values = values.filter_map(|value| serde_json::from_slice::<Value>(&value).ok());
        assert!(values.any(|value| value["properties"] == config));
    }

    leader.same(204, put("/connectors/a/stop"));
    leader.same_status("a", "STOPPED", &[]);
    let [java, klamm] = signed(leader, &request);
    assert_eq!((java.status, klamm.status), (400, 400), "{java}; {klamm}");
    let request = tasks("a", &json!([]));
    leader.compare(204, &request, signed(leader, &request));
}
