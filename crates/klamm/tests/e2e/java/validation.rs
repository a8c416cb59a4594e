//! A real connector's definitions and findings, beside those from a Java worker.

use std::collections::BTreeMap;

use klamm_testkit::{ConnectCluster, ScratchDir, Worker, debezium_postgres, target};
use serde_json::{Value, json};

use super::java_lines;
use crate::worker::rig::{Inspect, list};

const PATH: &str = "/connector-plugins/io.debezium.connector.postgresql.PostgresConnector/config";

/// By key. The settings that all connectors have are Klamm's own work, and are compared elsewhere.
fn own_entries(all: &Value, name: &str, common: &Value) -> BTreeMap<String, Value> {
    let named = list(all).filter_map(|entry| Some((entry.pointer(name)?.as_str()?, entry)));
    let own = named.filter(|(key, _)| list(common).all(|other| other["name"] != *key));
    own.map(|(key, entry)| (key.into(), entry.clone()))
        .collect()
}

#[test]
fn debezium_is_described_and_validated_as_by_a_java_worker() {
    let dir = ScratchDir::new("offsets");
    let cluster = |file| {
        let own = ConnectCluster::on(target()).standalone(&dir.path().join(file));
        own.with(&java_lines(&[&debezium_postgres()]))
    };
    let java = cluster("java").java().spawn();
    let klamm = cluster("klamm").klamm(env!("CARGO_BIN_EXE_klamm")).start();
    java.wait_healthy();
    let common = klamm
        .get("/connector-plugins/FileStreamSource/config")
        .json();
    // With these mistakes, Debezium does not try to connect.
    let config = json!({"name": "n", "connector.class": "io.debezium.connector.postgresql.PostgresConnector",
        "database.port": "many", "database.password": "hunter2", "snapshot.mode": "sometimes", "topic.prefix": "a b",
        "table.include.list": "a,b", "table.exclude.list": "c"});
    let answers = |worker: &Worker| {
        let validated = worker
            .ask("PUT", &format!("{PATH}/validate"), &config)
            .expect(200)
            .json();
        [
            own_entries(&worker.get(PATH).expect(200).json(), "/name", &common),
            own_entries(&validated["configs"], "/value/name", &common),
        ]
    };
    for (expected, actual) in answers(&java).into_iter().zip(answers(&klamm)) {
        assert!(expected.len() > 100, "{expected:?}");
        assert_eq!(
            Vec::from_iter(actual.keys()),
            Vec::from_iter(expected.keys())
        );
        for (key, mut entry) in expected {
            // Debezium repeats a message, which Klamm shows once.
            if let Some(Value::Array(errors)) = entry.pointer_mut("/value/errors") {
                errors.dedup();
            }
            assert_eq!(actual[&key], entry);
        }
    }
}
