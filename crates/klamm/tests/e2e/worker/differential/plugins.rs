//! The routes about a worker itself: its plugins and its loggers.

use serde_json::{Map, Value, json};

use super::deliberate::{INSTALLED_PLUGINS, LOGGER_NAMES, MIRROR_DEFAULTS};
use super::{Pair, get, put};

pub fn listings(pair: &Pair) {
    for (path, least) in [
        ("/connector-plugins", 2),
        ("/connector-plugins?connectorsOnly=false", 10),
    ] {
        let replies = pair.differs(INSTALLED_PLUGINS, get(path));
        let [java, mut klamm] = replies.map(|reply| reply.json().as_array().unwrap().clone());
        // Kafka does not ship this one.
        klamm.retain(|plugin| plugin["class"] != "io.confluent.connect.avro.AvroConverter");
        let listed = klamm.iter().filter(|plugin| java.contains(plugin));
        if listed.count() != klamm.len() || klamm.len() < least {
            pair.disagree(&get(path), format!("Klamm lists {klamm:?}"));
        }
    }

    for plugin in [
        "FileStreamSource",
        "FileStreamSourceConnector",
        "org.apache.kafka.connect.file.FileStreamSourceConnector",
        "Json",
        "StringConverter",
        "ByteArrayConverter",
        "SimpleHeaderConverter",
        "RegexRouter",
        "InsertHeader",
    ] {
        pair.same(200, get(&format!("/connector-plugins/{plugin}/config")));
    }
    let mirror = get("/connector-plugins/MirrorSource/config");
    let [java, klamm] = pair
        .differs(INSTALLED_PLUGINS, mirror.clone())
        .map(|reply| {
            let definitions = reply.json().as_array().unwrap().clone();
            let essence =
                |each: &Value| json!({"type": each["type"], "default": each["default_value"]});
            let named = |each: &Value| (each["name"].as_str().unwrap().to_owned(), essence(each));
            definitions.iter().map(named).collect::<Map<_, _>>()
        });
    let shared = |mut own: Map<String, _>, other: &Map<_, _>| {
        own.retain(|name, _| other.contains_key(name) && !MIRROR_DEFAULTS.contains(&name.as_str()));
        Value::Object(own)
    };
    pair.compare_bodies(
        &mirror,
        [shared(java.clone(), &klamm), shared(klamm, &java)],
    );
    pair.same(404, get("/connector-plugins/Absent/config"));
    let version = |version| get(&format!("/connector-plugins/Json/config?version={version}"));
    pair.same(200, version("latest"));
    pair.same(200, version("4.3.1"));
    pair.alike(400, "", version("9"));
    pair.alike(400, "Invalid version specification", version("%5B1"));
}

pub fn loggers(pair: &Pair) {
    let set = |path: &str, level: &str| {
        put(&format!("/admin/loggers/{path}")).json(&json!({"level": level}))
    };
    pair.differs(LOGGER_NAMES, get("/admin/loggers/root"));
    pair.same(404, get("/admin/loggers/own"));
    pair.same(200, set("own.child", "debug"));
    pair.same(200, set("own.child", "DEBUG"));
    pair.same(200, get("/admin/loggers/own.child"));
    pair.same(404, get("/admin/loggers/own"));
    pair.same(200, set("own?scope=worker", "TRACE"));
    pair.same(200, set("own?scope=other", "FATAL"));
    pair.same(204, set("own?scope=cluster", "error"));
    pair.same_once("/admin/loggers/own.child", |l| l["level"] == "ERROR");
    pair.same(404, set("own", "loud"));
    pair.same(400, put("/admin/loggers/own").json(&json!({})));

    pair.differs(LOGGER_NAMES, set("root", "ERROR"));
    let replies = pair.differs(LOGGER_NAMES, get("/admin/loggers"));
    // Whether Java lists the root depends on its logging configuration.
    assert_eq!(replies[1].json()["root"]["level"], "ERROR");
    let shared = |all: Value| json!([all["own"], all["own.child"]]);
    pair.compare_bodies(&get("/admin/loggers"), replies.map(|r| shared(r.json())));
}
