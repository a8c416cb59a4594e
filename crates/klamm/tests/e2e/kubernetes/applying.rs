//! What the API server refuses, and what the operator reports of resources that cannot run. No Kafka is needed.

use klamm_testkit::{Port, wait_until};
use serde_json::{Value, json};

use super::site::{HOME, Site, path, resource};
use super::{ROOT, file, run, storage};
use crate::troubles::assert_mentions;

/// A directory with more of Strimzi's files, whose resources must apply once they are converted.
const MORE: &str = "KLAMM_STRIMZI_FILES";

fn check_schemas(site: &Site) {
    let example = file("examples/kubernetes/mirror.yaml");
    for name in ["mirror", "mirror-secured", "heartbeats"] {
        site.dry_run(&file(&format!("examples/kubernetes/{name}.yaml")))
            .unwrap();
    }
    let strimzi = "crates/klamm-operator/src/convert/strimzi.yaml";
    let more = std::env::var_os(MORE)
        .into_iter()
        .flat_map(|dir| std::fs::read_dir(dir).unwrap());
    for path in more
        .map(|entry| entry.unwrap().path().display().to_string())
        .chain([format!("{ROOT}/{strimzi}")])
    {
        let (code, converted, notes) = run(&["convert", &path]);
        assert_eq!(code, 0, "{notes}");
        site.dry_run(&converted).expect(&path);
    }
    let strimzi = file(strimzi)
        .replace("kafka.strimzi.io/v1beta2", "klamm.dev/v1")
        .replace("kafka.strimzi.io", "klamm.dev");
    let shipped = strimzi.split("---\n").nth(2).unwrap();
    site.dry_run(shipped).unwrap();

    let source = "{alias: west, bootstrapServers: \"w:1\"}";
    let old = "targetCluster: hub\n    sourceCluster: west";
    for (text, from, to, words) in [
        (
            &*example,
            "      offset.storage.topic: regions-offset\n",
            "",
            "add offset.storage.topic to config",
        ),
        (
            &example,
            "sourceCluster: west",
            "sourceCluster: wets",
            "unknown alias: correct it",
        ),
        (
            &example,
            "sourceCluster: west",
            "sourceCluster: east",
            "alias is repeated in mirrors",
        ),
        (
            &example,
            "alias: west",
            "alias: east",
            "alias is repeated in sourceClusters",
        ),
        (
            &example,
            "alias: hub",
            "alias: west",
            "the target's alias is repeated",
        ),
        (
            &example,
            "sourceCluster: west",
            &format!("source: {source}"),
            "mixed spellings",
        ),
        (
            &example,
            "sourceCluster: west",
            old,
            "run `klamm convert FILE`",
        ),
        (&example, "alias: hub", "alias: a->b", "should match"),
        (
            shipped,
            "  mirrors:",
            &format!("  sourceClusters: [{source}]\n  mirrors:"),
            "mixed spellings",
        ),
        (
            shipped,
            "    groupId: shipped\n",
            "",
            "spec.target.groupId: Required",
        ),
        (
            shipped,
            "username: u, ",
            "",
            "needs username and passwordSecret",
        ),
    ] {
        assert!(text.contains(from), "{from}");
        assert_mentions(
            &site.dry_run(&text.replace(from, to)).unwrap_err(),
            &[words],
        );
    }
}

#[test]
fn mistakes_are_refused_or_reported_in_every_namespace() {
    let site = Site::start("watchAllNamespaces=true");
    check_schemas(&site);

    let nowhere = Port::claim();
    let target = json!({"alias": "b", "bootstrapServers": nowhere.address().to_string(), "config": storage("s")});
    let first = resource(
        "KafkaMirrorMaker2",
        "first",
        json!({"targetCluster": target, "mirrors": []}),
    );
    let own = path("kafkamirrormaker2s", "first");
    let edit = |spec: Value| site.patch(&own, &json!({"spec": spec}));
    site.put(&first);
    site.wait(&own, "the target's address", |own| {
        own["status"]["conditions"][0]["message"]
            .to_string()
            .contains(&nowhere.address().to_string())
    });

    // Only a topic is shared, with a resource of another kind in another namespace.
    let mut second = resource(
        "KafkaConnect",
        "second",
        json!({
            "bootstrapServers": target["bootstrapServers"],
            "groupId": "other",
            "configStorageTopic": "other-config",
            "offsetStorageTopic": "s-offset",
            "statusStorageTopic": "other-status",
        }),
    );
    second["metadata"]["namespace"] = "default".into();
    site.put(&second);
    let rival = path("kafkaconnects", "second").replace(&format!("/{HOME}/"), "/default/");
    let set = "/apis/apps/v1/namespaces/default/statefulsets/second-klamm-connect";
    site.wait_unready(
        &rival,
        "Conflict",
        &["KafkaMirrorMaker2 kafka/first has the topic s-offset"],
    );
    assert_eq!(site.get(set), None);

    edit(json!({"jvmOptions": {"-Xmx": "2g"}, "image": "strimzi", "klammImage": "mistyped"}));
    site.wait_unready(&own, "PodFailed", &["ErrImagePull"]);
    site.wait_condition(&own, ("Warning", "IgnoredFields"), &["spec.jvmOptions"]);
    site.wait_condition(
        &own,
        ("Warning", "IgnoredFields"),
        &["spec.image", "klammImage"],
    );
    wait_until("an event", || site.has_event("IgnoredFields"));

    let security = |own: Value| json!({"connectContainer": {"securityContext": own}});
    edit(
        json!({"klammImage": null, "template": security(json!({"allowPrivilegeEscalation": true}))}),
    );
    site.wait_unready(&own, "PodRejected", &["violates PodSecurity"]);
    edit(json!({"template": security(json!({"allowPrivilegeEscalation": null, "runAsUser": -1}))}));
    site.wait_unready(&own, "Rejected", &["StatefulSet", "runAsUser"]);
    edit(json!({"template": null, "targetCluster": {"config": {"session.timeout.ms": "soon"}}}));
    site.wait_unready(&own, "PodFailed", &["exited with 2", "session.timeout.ms"]);
    edit(
        json!({"targetCluster": {"tls": {"trustedCertificates": [{"secretName": "ca", "certificate": "ca.crt"}]}}}),
    );
    site.wait_unready(&own, "MissingSecret", &["no Secret ca"]);
    site.put_secret("ca", json!({"ca.pem": ""}));
    site.wait_unready(&own, "MissingSecret", &["has no key ca.crt"]);

    site.delete(&own);
    site.wait(set, "the refused resource to start", Value::is_object);
    site.assert_within_its_rights();
}
