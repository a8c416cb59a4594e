//! A Java plugin that comes in a volume.

use base64::prelude::{BASE64_STANDARD, Engine};
use klamm_testkit::{Kubernetes, ScratchDir, Version, kafka_libs, target, unique};
use serde_json::json;

use super::site::{HOME, Site, path, resource};
use super::storage;

#[test]
fn a_java_connector_runs_from_a_volume() {
    const CLASS: &str = "org.apache.kafka.connect.file.FileStreamSourceConnector";
    let site = Site::start(&format!("javaImage={}", Kubernetes::IMAGE));
    let (libs, stem, dir) = (kafka_libs(), unique("connect"), ScratchDir::new("lines"));
    let jar = std::fs::read(libs.join(format!("connect-file-{}.jar", Version::CURRENT))).unwrap();
    let (metadata, data) = (
        json!({"name": "jars", "namespace": HOME}),
        json!({"file.jar": BASE64_STANDARD.encode(jar)}),
    );
    site.put(
        &json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "binaryData": data}),
    );

    // The image with a JRE would have Java, Kafka's jars and the host.
    let image = ["PATH", "JAVA_HOME", "KLAMM_CACHE"]
        .map(|name| json!({"name": name, "value": std::env::var(name).ok()}));
    let mut config = storage(&stem);
    config["klamm.java.kafka.libs"] = json!(libs);
    config["klamm.java.prefer"] = CLASS.into();
    let mut cluster = resource(
        "KafkaConnect",
        "pipes",
        json!({
            "bootstrapServers": target().bootstrap(),
            "groupId": stem,
            "configStorageTopic": config["config.storage.topic"],
            "offsetStorageTopic": config["offset.storage.topic"],
            "statusStorageTopic": config["status.storage.topic"],
            "config": config,
            "plugins": [{"name": "file", "artifacts": [{"type": "volume", "volume": "jars"}]}],
            "template": {
                "pod": {"volumes": [{"name": "jars", "configMap": {"name": "jars"}}]},
                "connectContainer": {"env": image},
            },
        }),
    );
    cluster["metadata"]["annotations"] = json!({"klamm.dev/use-connector-resources": "true"});
    site.put(&cluster);

    target().create_topic(&stem, 1, &[]);
    let config = json!({"file": dir.write("in", "one\n"), "topic": stem, "value.converter": "StringConverter"});
    let mut connector = resource(
        "KafkaConnector",
        "lines",
        json!({"class": CLASS, "config": config}),
    );
    connector["metadata"]["labels"] = json!({"klamm.dev/cluster": "pipes"});
    site.put(&connector);
    site.wait_ready(&path("kafkaconnectors", "lines"));
    assert_eq!(
        target().wait_for_records(&stem, 1)[0].value.as_deref(),
        Some(&b"one"[..])
    );
    let log = site.kubelet().log(HOME, "pipes-klamm-connect-0");
    assert!(
        log.lines()
            .any(|line| line.contains("started a JVM") && line.contains("\"lines\"")),
        "{log}"
    );

    let image = json!([{"name": "file", "artifacts": [{"type": "image", "reference": "jars:1"}]}]);
    cluster["spec"]["plugins"] = image;
    site.dry_run(&cluster.to_string()).unwrap();
}
