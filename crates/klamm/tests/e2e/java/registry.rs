//! Apicurio's own converter, while its registry is in trouble.

use klamm_testkit::{
    Answer, ConnectCluster, Gate, ScratchDir, apicurio_converter, schema_registry, target, unique,
    wait_until,
};
use serde_json::json;

use super::java_lines;
use crate::worker::rig::Inspect;

#[test]
fn a_registry_s_outage_is_never_tolerated() {
    let dir = ScratchDir::new("registry");
    let paths = format!("plugins={}", apicurio_converter().display());
    // The path itself comes from a provider.
    let path = format!("${{file:{}:plugins}}", dir.write("paths", paths).display());
    let worker = ConnectCluster::on(target())
        .with(&java_lines(&[path.as_ref()]))
        .with("config.providers=file")
        .with("config.providers.file.class=org.apache.kafka.common.config.provider.FileConfigProvider")
        .klamm(env!("CARGO_BIN_EXE_klamm"))
        .start();
    let gate = Gate::new(|_| Answer::Reply(503, "<html>No healthy upstream</html>".into()));
    let name = unique("lines");
    target().create_topic(&name, 1, &[]);
    let config = json!({
        "connector.class": "FileStreamSource",
        "file": dir.write("in", "one\ntwo\n"),
        "topic": name,
        "errors.tolerance": "all",
        "value.converter": "io.apicurio.registry.utils.converter.AvroConverter",
        "value.converter.apicurio.registry.url": format!("http://{}/apis/registry/v2", gate.address()),
        "value.converter.apicurio.registry.auto-register": "true",
    });
    worker.create(&name, &config);

    // There are more requests than records, so these are retries.
    let wait_for_retries = || {
        let before = gate.visits().len();
        wait_until("more requests", || gate.visits().len() > before + 2);
    };
    wait_for_retries();
    gate.set(|_| Answer::Reply(500, r#"{"error_code":500,"message":"no storage"}"#.into()));
    wait_for_retries();
    let registry = schema_registry().address();
    gate.set(move |_| Answer::Pass(registry));
    let records = target().wait_for_records(&name, 2);
    for (record, text) in records.iter().zip(["one", "two"]) {
        assert!(record.value.as_ref().unwrap().ends_with(text.as_bytes()));
    }
    assert_eq!(worker.local(&name)["totals"]["skipped_records"], 0);
}
