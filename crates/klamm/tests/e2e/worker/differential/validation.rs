//! Validation, on its own route and before a config is written.

use klamm_testkit::{Request, target};
use serde_json::{Value, json};

use super::deliberate::{
    ABSENT_VERSION, DOOMED_SETTING, DOOMED_STANDALONE_SETTING, OTHER_DETAILS, SECRET_IN_VALIDATION,
    UNREADABLE_SECRET, VALIDATING_BAD_VERSION, VALIDATING_NO_PLUGIN,
};
use super::{Input, Pair, delete, get, put};

const FILE_SOURCE: &str = "org.apache.kafka.connect.file.FileStreamSourceConnector";

fn validate(config: &Value) -> Request {
    put("/connector-plugins/FileStreamSource/config/validate").json(config)
}

fn write(config: &Value) -> Request {
    put("/connectors/v/config").json(config)
}

fn named(input: &Input, changes: Value) -> Value {
    let mut config = input.config_with(changes);
    config["name"] = json!("v");
    config
}

/// Both must find fault with the same keys.
#[track_caller]
pub fn same_faults(pair: &Pair, request: Request) {
    let faults = pair.differs(OTHER_DETAILS, request.clone()).map(|reply| {
        let report = reply.json();
        let entries = report["configs"].as_array().into_iter().flatten();
        let findings = entries.map(|entry| &entry["value"]);
        let faulty = findings.filter(|finding| finding["errors"] != json!([]));
        faulty.map(|finding| finding["name"].clone()).collect()
    });
    pair.compare_bodies(&request, faults);
}

pub fn reports(pair: &Pair, input: &Input) {
    let report = |changes| validate(&named(input, changes));
    let router = |regex: &str| {
        json!({
            "transforms": "r",
            "transforms.r.type": "RegexRouter",
            "transforms.r.regex": regex,
            "transforms.r.replacement": "x-$1",
        })
    };
    pair.same(200, report(json!({})));
    pair.same(200, validate(&input.config()));
    pair.same(200, validate(&json!({"connector.class": FILE_SOURCE})));
    pair.same(200, report(router("(.*)")));
    pair.same(200, report(json!({"value.converter": "Json"})));
    same_faults(pair, report(json!({"producer.override.linger.ms": "5"})));
    pair.same(200, report(json!({"undefined": "1", "transforms": ""})));
    let groups = json!({
        "topic.creation.groups": "g",
        "topic.creation.default.partitions": "1",
        "topic.creation.default.replication.factor": "1",
        "topic.creation.g.include": "a.*",
    });
    pair.same(200, report(groups));

    pair.same(200, report(json!({"undefined": null})));
    pair.same(200, report(json!({"tasks.max": "0"})));
    pair.same(200, report(json!({"batch.size": "x"})));
    pair.same(200, report(json!({"errors.tolerance": "some"})));
    pair.same(200, report(json!({"value.converter": "no.Such"})));
    pair.same(200, report(json!({"transforms": "r"})));
    let unknown = json!({"transforms": "r", "transforms.r.type": "no.Such"});
    pair.same(200, report(unknown));
    let bare = json!({"transforms": "h", "transforms.h.type": "InsertHeader"});
    same_faults(pair, report(bare));
    let mut twice = router("a");
    twice["transforms"] = json!("r,r");
    same_faults(pair, report(twice));
    let decimals = json!({"value.converter": "Json", "value.converter.decimal.format": "x"});
    same_faults(pair, report(decimals));
    let absent = json!({"value.converter": "Json", "value.converter.plugin.version": "9"});
    same_faults(pair, report(absent));
    pair.same(200, report(json!({"connector.plugin.version": "4.3.1"})));
    same_faults(pair, report(json!({"connector.plugin.version": "9"})));

    let config = named(input, json!({"connector.class": FILE_SOURCE}));
    for plugin in [FILE_SOURCE, "FileStreamSourceConnector"] {
        let path = format!("/connector-plugins/{plugin}/config/validate");
        pair.same(200, put(&path).json(&config));
    }
    let other = put("/connector-plugins/MirrorSource/config/validate");
    pair.same(400, other.clone().json(&config));
    let mut mirror = json!({"name": "v", "connector.class": "MirrorSourceConnector"});
    mirror["source.cluster.bootstrap.servers"] = json!(target().bootstrap());
    mirror["target.cluster.bootstrap.servers"] = json!(target().bootstrap());
    same_faults(pair, other.clone().json(&mirror));
    mirror["source.cluster.alias"] = json!("A");
    same_faults(pair, other.json(&mirror));
    let checkpoints = put("/connector-plugins/MirrorCheckpoint/config/validate");
    mirror["connector.class"] = json!("MirrorCheckpointConnector");
    same_faults(pair, checkpoints.clone().json(&mirror));
    mirror["emit.checkpoints.enabled"] = json!("false");
    same_faults(pair, checkpoints.json(&mirror));
}

pub fn refusals(pair: &Pair, input: &Input) {
    let invalid = named(input, json!({"tasks.max": "0", "batch.size": "x"}));
    pair.same(400, write(&invalid));

    let classless = json!({"name": "v"});
    pair.alike(400, "contains no connector type", write(&classless));
    pair.differs(VALIDATING_NO_PLUGIN, validate(&classless));

    let unknown = json!({"name": "v", "connector.class": "no.Such"});
    let not_found = "Failed to find any class that implements Connector and which name matches";
    pair.alike(400, not_found, write(&unknown));
    let validation = put("/connector-plugins/no.Such/config/validate").json(&unknown);
    pair.differs(VALIDATING_NO_PLUGIN, validation);

    let malformed = named(input, json!({"connector.plugin.version": "[1"}));
    pair.alike(400, "[1", write(&malformed));
    pair.differs(VALIDATING_BAD_VERSION, validate(&malformed));
    let absent = named(input, json!({"connector.plugin.version": "9"}));
    pair.differs(ABSENT_VERSION, write(&absent));
    pair.same(404, get("/connectors/v"));

    let doomed = named(input, json!({"topic.creation.default.partitions": "0"}));
    pair.differs(
        if pair.is_standalone {
            DOOMED_STANDALONE_SETTING
        } else {
            DOOMED_SETTING
        },
        write(&doomed),
    );
    pair.java.send_settled(&delete("/connectors/v")).expect(204);
}

pub fn providers(pair: &Pair, input: &Input) {
    let file = (input.dir).write("secrets", format!("file={}\n", input.file));
    let placeholder = format!("${{file:{}:file}}", file.display());
    let config = named(input, json!({"file": placeholder}));

    let [java, klamm] = pair.differs(SECRET_IN_VALIDATION, validate(&config));
    assert!(java.text.contains(&input.file), "{java}");
    assert!(!klamm.text.contains(&input.file), "{klamm}");
    let mut masked = java;
    masked.text = masked.text.replace(&input.file, &placeholder);
    pair.compare(200, &validate(&config), [masked, klamm]);

    pair.same(201, write(&config));
    pair.same_status("v", "RUNNING", &["RUNNING"]);
    pair.same(200, get("/connectors/v/config"));
    pair.same(200, get("/connectors/v/tasks"));
    pair.same(204, delete("/connectors/v"));

    let unresolved = named(input, json!({"file": "${nobody:path:key}"}));
    pair.same(200, validate(&unresolved));
    let absent = format!("${{file:{}.absent:file}}", file.display());
    let unreadable = named(input, json!({"file": absent}));
    pair.differs(UNREADABLE_SECRET, validate(&unreadable));
    pair.differs(UNREADABLE_SECRET, write(&unreadable));
}

/// Needs workers whose override policy is `None`.
pub fn forbidden_override(pair: &Pair, input: &Input) {
    let config = named(input, json!({"producer.override.linger.ms": "5"}));
    same_faults(pair, validate(&config));
    pair.same(400, write(&config));
}
