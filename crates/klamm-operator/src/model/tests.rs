use serde_json::json;

use super::*;
use crate::yaml::merged;

/// The secured example, with `changes` on top.
pub fn spec(changes: Value) -> Value {
    let example = include_str!("../../../../examples/kubernetes/mirror-secured.yaml");
    merged(
        crate::yaml::read(example).unwrap()[0]["spec"].clone(),
        changes,
    )
}

pub fn mirror(changes: Value) -> Workers {
    Workers::parse(Kind::Mirror, &spec(changes)).unwrap()
}

fn refusal(changes: Value) -> String {
    Workers::parse(Kind::Mirror, &spec(changes))
        .unwrap_err()
        .message
}

#[test]
fn each_connector_has_both_clusters_and_no_secret() {
    let workers = mirror(json!({}));
    let names = Vec::from_iter(workers.connectors().map(|own| own.name.as_str()));
    assert_eq!(
        names,
        ["Source", "Checkpoint", "Heartbeat"]
            .map(|own| format!("main->standby.Mirror{own}Connector"))
    );
    let heartbeats = &workers.flows[0].connectors[&Part::Heartbeat].settings;
    for (key, value) in [
        ("source.cluster.alias", "main"),
        ("target.cluster.alias", "standby"),
        ("klamm.heartbeats.topic.location", "source"),
        ("source.cluster.security.protocol", "SASL_SSL"),
        (
            "target.cluster.ssl.keystore.key",
            "${klammsecret:standby-user:user.key}",
        ),
    ] {
        assert_eq!(heartbeats.raw(key), Some(value), "{key}");
    }
    assert_eq!(heartbeats.raw("target.cluster.group.id"), None);
    assert_eq!(
        workers.settings.raw("producer.security.protocol"),
        Some("SSL")
    );
    assert_eq!(workers.secrets.len(), 5);
    assert_eq!(workers.warnings, []);
}

#[test]
fn a_connectors_config_beats_the_cluster_and_a_pattern_beats_both() {
    let config =
        json!({"topics": "x", "source.cluster.sasl.mechanism": "PLAIN", "Tasks.Max": 9, "n": 1.5});
    let own = json!({"sourceCluster": "main", "topicsPattern": "y", "sourceConnector": {"config": config}});
    let workers = mirror(json!({"mirrors": [own]}));
    let settings = &workers.connectors().next().unwrap().settings;
    let values =
        ["topics", "source.cluster.sasl.mechanism", "Tasks.Max", "n"].map(|key| settings.raw(key));
    assert_eq!(values, [Some("y"), Some("PLAIN"), None, Some("1.5")]);
    assert!(
        workers.warnings[0]
            .message
            .contains("sourceConnector.config: ignored Tasks.Max")
    );
}

#[test]
fn the_workers_keep_their_listeners_and_fit_their_container() {
    let config = json!({"listeners": "http://:1", "ssl.protocol": "TLSv1.3", "group.id": null});
    let workers = mirror(json!({
        "targetCluster": {"config": config},
        "resources": {"limits": {"memory": "128Mi"}},
        "logging": {"type": "inline", "loggers": {"rootLogger.level": "DEBUG", "logger.x.level": "INFO"}},
        "jvmOptions": {"-Xmx": "2g"},
    }));
    let values = ["listeners", "consumer.ssl.protocol", "klamm.memory.bytes"]
        .map(|key| workers.settings.raw(key));
    assert_eq!(values, [None, Some("TLSv1.3"), Some("67108864")]);
    assert_eq!(workers.log_level, "debug");
    let warnings = format!("{:?}", workers.warnings);
    for word in ["ignored listeners", "spec.jvmOptions", "logger.x.level"] {
        assert!(warnings.contains(word), "{warnings}");
    }
}

#[test]
fn a_file_is_held_to_the_rules_of_the_api_server() {
    let source = |alias| json!({"alias": alias, "bootstrapServers": "a:1"});
    for (changes, words) in [
        (
            json!({"targetCluster": {"config": {"status.storage.topic": ""}}}),
            "add status.storage.topic",
        ),
        (
            json!({"mirrors": [{"sourceCluster": "mian"}]}),
            "mirrors[0].sourceCluster: mian is an unknown alias",
        ),
        (
            json!({"sourceClusters": [source("main"), source("main")]}),
            "sourceClusters[1]: the alias main is repeated",
        ),
        (
            json!({"sourceClusters": [source("standby")]}),
            "the alias standby is repeated",
        ),
        (
            json!({"mirrors": [{"sourceCluster": "main"}, {"sourceCluster": "main"}]}),
            "mirrors[1]: the alias main",
        ),
        (
            json!({"mirrors": [{"source": source("main")}]}),
            "mixed spellings",
        ),
        (
            json!({"targetCluster": {"config": {"x": [1]}}}),
            "the value of x must be a string",
        ),
    ] {
        let message = refusal(changes);
        assert!(message.contains(words), "{message}");
    }
}
