//! Requests for what does not exist, and requests that make no sense.

use serde_json::json;

use super::deliberate::{
    ESCAPED_CONTROL, ESCAPED_SLASH, LARGE_BODY, LONG_NAME, MALFORMED_BODY,
    UNKNOWN_TO_A_STANDALONE_WORKER,
};
use super::{Input, Pair, delete, get, patch, post, put};

pub fn unknown_connectors(pair: &Pair, input: &Input) {
    let offsets = json!({"offsets": [{"partition": {"filename": input.file}, "offset": null}]});
    for request in [
        get("/connectors/x"),
        delete("/connectors/x"),
        get("/connectors/x/config"),
        patch("/connectors/x/config").json(&json!({"topic": "t"})),
        get("/connectors/x/status"),
        get("/connectors/x/tasks"),
        get("/connectors/x/tasks/0/status"),
        post("/connectors/x/restart?includeTasks=true"),
        put("/connectors/x/pause"),
        put("/connectors/x/resume"),
        get("/connectors/x/offsets"),
        patch("/connectors/x/offsets").json(&offsets),
        delete("/connectors/x/offsets"),
    ] {
        pair.same(404, request);
    }
    for request in [
        post("/connectors/x/restart"),
        post("/connectors/x/tasks/0/restart"),
        put("/connectors/x/stop"),
    ] {
        match pair.is_standalone {
            true => _ = pair.differs(UNKNOWN_TO_A_STANDALONE_WORKER, request),
            false => pair.same(404, request),
        }
    }
    pair.same(200, get("/connectors/x/topics"));
    pair.same(202, put("/connectors/x/topics/reset"));
}

pub fn bad_requests(pair: &Pair, input: &Input) {
    pair.same(404, get("/nothing"));
    pair.same(404, get("/connectors/x/tasks-config"));
    pair.same(404, get("/connectors/x/tasks/first/status"));
    pair.same(404, post("/connectors/x/tasks/first/restart"));
    pair.same(405, delete("/connectors"));
    pair.same(405, get("/connectors/x/pause"));
    pair.same(415, post("/connectors").body("text/plain", "{}"));
    let form = "application/x-www-form-urlencoded";
    pair.same(415, put("/connectors/x/config").body(form, "{}"));
    pair.differs(ESCAPED_SLASH, get("/connectors/a%2Fb"));
    pair.differs(ESCAPED_CONTROL, get("/connectors/a%01b"));

    let (config, create) = (input.config(), post("/connectors"));
    for request in [
        create.clone().body("application/json", "{"),
        create.clone().body("application/json", ""),
        create.clone().json(&json!([])),
        create.clone().json(&json!({"name": "x"})),
        (create.clone()).json(&json!({"name": "x", "config": config, "other": 1})),
        (create.clone()).json(&json!({"name": "x", "config": config, "initial_state": "ASLEEP"})),
        put("/connectors/x/config").json(&json!({"topic": ["t"]})),
        put("/connectors/x/config").body("application/json", ""),
    ] {
        pair.differs(MALFORMED_BODY, request);
    }

    let named = input.config_with(json!({"name": "y"}));
    let with_null = input.config_with(json!({"other": null}));
    pair.same(
        400,
        (create.clone()).json(&json!({"name": "x", "config": named})),
    );
    pair.same(
        400,
        (create.clone()).json(&json!({"name": "x", "config": with_null})),
    );
    pair.same(400, create.json(&json!({"config": config})));
    let control = "String may not contain control sequences";
    pair.alike(400, control, input.creation("a\u{1}b"));
    pair.same(200, get("/connectors"));
}

pub fn limits(pair: &Pair, input: &Input) {
    let large = input.config_with(json!({"padding": "x".repeat(1 << 20)}));
    let validate = put("/connector-plugins/FileStreamSource/config/validate");
    pair.differs(LARGE_BODY, validate.json(&large));

    let stopped = |name: &str, config| {
        post("/connectors")
            .json(&json!({"name": name, "config": config, "initial_state": "STOPPED"}))
    };
    let (longest, long) = ("n".repeat(512), "n".repeat(513));
    pair.same(201, stopped(&longest, input.config()));
    pair.same(204, delete(&format!("/connectors/{longest}")));
    pair.differs(LONG_NAME, stopped(&long, input.config()));
    let removal = delete(&format!("/connectors/{long}"));
    pair.java.send_settled(&removal).expect(204);
}
