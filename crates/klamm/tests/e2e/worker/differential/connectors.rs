//! Connectors from their creation to their deletion.

use serde_json::{Value, json};

use super::{Input, Pair, delete, get, patch, post, put};

pub fn life_cycle(pair: &Pair, input: &Input) {
    pair.same(200, get("/"));
    pair.same(200, get("/health"));
    pair.same(200, get("/connectors"));
    pair.same(200, get("/connectors?expand=status"));

    pair.same(201, input.creation("  c "));
    pair.same_status("c", "RUNNING", &["RUNNING"]);
    pair.same(409, input.creation("c"));
    for path in [
        "/connectors",
        "/connectors/",
        "/connectors?expand=status",
        "/connectors?expand=info",
        "/connectors?expand=status&expand=info",
        "/connectors?expand=other",
        "/connectors/c",
        "/connectors/c/",
        "/connectors/c/config",
        "/connectors/c/tasks",
        "/connectors/c/tasks/0/status",
    ] {
        pair.same(200, get(path));
    }
    pair.same_once("/connectors/c/topics", |t| t["c"]["topics"] != json!([]));
    pair.same(202, put("/connectors/c/topics/reset"));
    pair.same_once("/connectors/c/topics", |t| t["c"]["topics"] == json!([]));

    restarts(pair);
    target_states(pair);
    updates(pair, input);

    // Last, since Java's standalone worker then shows a failed task of that number.
    pair.same(404, post("/connectors/c/tasks/7/restart"));
    pair.same(204, delete("/connectors/c"));
    pair.same(404, get("/connectors/c"));
    pair.same(200, get("/connectors"));
}

fn restarts(pair: &Pair) {
    pair.same(202, post("/connectors/c/restart?onlyFailed=true"));
    pair.same(
        202,
        post("/connectors/c/restart?includeTasks=True&onlyFailed=TRUE"),
    );
    pair.same(204, post("/connectors/c/restart"));
    pair.same(204, post("/connectors/c/restart?includeTasks=perhaps"));
    pair.same(204, post("/connectors/c/tasks/0/restart"));
    pair.same(404, get("/connectors/c/tasks/7/status"));
    pair.same(202, post("/connectors/c/restart?includeTasks=true"));
    pair.same_status("c", "RUNNING", &["RUNNING"]);
}

fn target_states(pair: &Pair) {
    pair.same(202, put("/connectors/c/pause"));
    pair.same_status("c", "PAUSED", &["PAUSED"]);
    pair.same(204, put("/connectors/c/stop"));
    pair.same_status("c", "STOPPED", &[]);
    pair.same(200, get("/connectors/c"));
    pair.same(200, get("/connectors/c/tasks"));
    pair.same(202, put("/connectors/c/resume"));
    pair.same_status("c", "RUNNING", &["RUNNING"]);
}

fn updates(pair: &Pair, input: &Input) {
    let tasks_have = |key: &str, value: Value| {
        let applied = |tasks: &Value| tasks[0].is_object() && tasks[0]["config"][key] == value;
        pair.same_once("/connectors/c/tasks", applied);
    };
    let config = "/connectors/c/config";
    pair.same(200, put(config).json(&input.config()));
    let typed = json!({"batch.size": 10, "ratio": 1.5, "flag": true, "password": "literal"});
    pair.same(200, put(config).json(&input.config_with(typed)));
    tasks_have("flag", json!("true"));
    pair.same(200, patch(config).json(&json!({"flag": null, "more": 1})));
    tasks_have("flag", Value::Null);
    pair.same(200, get(config));
    pair.same(400, patch(config).json(&json!({"topic": null})));
    let renamed = input.config_with(json!({"name": "other"}));
    pair.same(400, put(config).json(&renamed));

    let spaced = "/connectors/a%20b%C3%A9";
    pair.same(201, put(&format!("{spaced}/config")).json(&input.config()));
    pair.same_status("a%20b%C3%A9", "RUNNING", &["RUNNING"]);
    pair.same(204, delete(spaced));
}

pub fn initial_states(pair: &Pair, input: &Input) {
    for (state, tasks) in [
        ("paused", &[][..]),
        ("Stopped", &[]),
        ("RUNNING", &["RUNNING"]),
    ] {
        let body = json!({"name": state, "config": input.config(), "initial_state": state});
        pair.same(201, post("/connectors").json(&body));
        pair.same_status(state, &state.to_uppercase(), tasks);
        pair.same(200, get(&format!("/connectors/{state}")));
        pair.same(204, delete(&format!("/connectors/{state}")));
    }
}

pub fn failed_task(pair: &Pair, input: &Input) {
    // The file's lines are strings, which this converter refuses.
    let config = input.config_with(json!({"value.converter": "ByteArrayConverter"}));
    pair.same(201, put("/connectors/failing/config").json(&config));
    pair.same_status("failing", "RUNNING", &["FAILED"]);
    pair.same(200, get("/connectors/failing/tasks/0/status"));
    let restart = "/connectors/failing/restart?onlyFailed=true";
    pair.same(202, post(restart));
    pair.same(202, post(&format!("{restart}&includeTasks=true")));
    pair.same(204, delete("/connectors/failing"));
}
