//! Resources as the files of `klamm mirror`, `check`, `verify`, `failover` and `convert`.

use klamm_testkit::{
    ConnectCluster, Isolation, ScratchDir, assert_copied, records, source, target, unique,
};
use serde_json::{Value, json};

use super::site::{list, resource};
use super::{PASSWORD, ROOT, Secured, copier, run, storage};
use crate::support::{klamm, stop};
use crate::troubles::assert_mentions;

/// One mirror in the old shape, in Strimzi's v1 and in the documented spelling.
fn shapes(from: &Value, to: &str, config: &Value, topic: &str) -> [Value; 3] {
    let hub = json!({"alias": to, "bootstrapServers": target().bootstrap(), "config": config});
    let mut shipped = hub.clone();
    for (field, key) in [
        ("groupId", "group.id"),
        ("configStorageTopic", "config.storage.topic"),
        ("offsetStorageTopic", "offset.storage.topic"),
        ("statusStorageTopic", "status.storage.topic"),
    ] {
        shipped[field] = shipped["config"]
            .as_object_mut()
            .unwrap()
            .remove(key)
            .unwrap();
    }
    let mirrors = |mut own: Value| {
        (
            own["topicsPattern"],
            own["groupsPattern"],
            own["sourceConnector"],
        ) = (topic.into(), topic.into(), copier());
        own["checkpointConnector"] =
            json!({"config": {"checkpoints.topic.replication.factor": -1}});
        [own]
    };
    let old = mirrors(json!({"sourceCluster": from["alias"], "targetCluster": to}));
    let documented = mirrors(json!({"sourceCluster": from["alias"]}));
    let mut all = [
        json!({"connectCluster": to, "clusters": [from, hub], "mirrors": old}),
        json!({"replicas": 1, "target": shipped, "mirrors": mirrors(json!({"source": from}))}),
        json!({"targetCluster": hub, "sourceClusters": [from], "mirrors": documented}),
    ]
    .map(|spec| resource("KafkaMirrorMaker2", "own", spec));
    all[0]["apiVersion"] = "kafka.strimzi.io/v1beta2".into();
    all[1]["apiVersion"] = "kafka.strimzi.io/v1".into();
    all
}

#[test]
fn each_shape_resumes_where_the_last_stopped() {
    let (east, dir) = (Secured::start(), ScratchDir::new("resources"));
    let [alias, hub, topic] = ["east", "hub", "topic"].map(unique);
    std::fs::create_dir(dir.path().join("login")).unwrap();
    dir.write("login/ca.crt", east.authority.pem());
    dir.write("login/password", format!("{PASSWORD}\n"));
    east.cluster.create_topic(&topic, 2, &[]);
    let secrets = dir.path().to_str().unwrap();
    let mut file = String::new();
    for shape in shapes(&east.described(&alias), &hub, &storage(&hub), &topic) {
        file = dir.write("mirror", shape.to_string()).display().to_string();
        let (code, report, log) = run(&["check", &file, "--secrets", secrets]);
        assert!(code == 0 && !report.contains("hunter"), "{report}{log}");
        assert_mentions(
            &report,
            &[&format!("{alias}->{hub}.MirrorSourceConnector"), &topic],
        );

        east.cluster.produce(&topic, &records(0..20, 2));
        let mirror = klamm().args([&file, "--secrets", secrets]).start();
        let all = east.cluster.read(&topic, Isolation::Committed);
        assert_copied(
            &all,
            &target().wait_for_records(&format!("{alias}.{topic}"), all.len()),
        );
        let cluster: Value = serde_json::from_str(&mirror.get("/klamm/v1/cluster")).unwrap();
        assert_eq!(
            Vec::from_iter(list(&cluster["flows"]).map(|own| &own["name"])),
            [&format!("{alias}->{hub}")]
        );
        stop(&mirror);
        assert!(!mirror.log().contains("hunter"));
    }
    east.cluster.commit_offset(&topic, &topic, 0, 13);
    for command in ["verify", "failover"] {
        let (code, output, log) = run(&[command, &file, "--secrets", secrets]);
        assert_eq!(code, 0, "{output}{log}");
    }
    assert_eq!(
        target().committed(&topic, &format!("{alias}.{topic}"))[0],
        Some(13)
    );

    std::fs::remove_file(dir.path().join("login/password")).unwrap();
    for command in ["mirror", "check"] {
        assert_mentions(
            &run(&[command, &file]).2,
            &["needs the Secret login", "--secrets DIR"],
        );
        let (code, _, log) = run(&[command, &file, "--secrets", secrets]);
        assert_eq!(code, 2);
        assert_mentions(
            &log,
            &[
                "spec.mirrors[0].sourceConnector",
                "the Secret login has no key password",
            ],
        );
    }
}

#[test]
fn a_converted_resource_resumes_where_javas_workers_stopped() {
    let [alias, hub, topic] = ["east", "hub", "topic"].map(unique);
    let copy = format!("{alias}.{topic}");
    source().create_topic(&topic, 2, &[]);
    source().produce(&topic, &records(0..20, 2));
    let mut config = storage(&hub);
    config["offset.storage.partitions"] = 3.into();
    let lines = config
        .as_object()
        .unwrap()
        .iter()
        .map(|(key, value)| format!("{key}={value}\n").replace('"', ""));
    let java = ConnectCluster::on(target())
        .with(&String::from_iter(lines))
        .java()
        .start();
    let mut settings = copier()["config"].take();
    let bytes = "org.apache.kafka.connect.converters.ByteArrayConverter";
    for (key, value) in [
        (
            "connector.class",
            "org.apache.kafka.connect.mirror.MirrorSourceConnector",
        ),
        ("source.cluster.alias", &alias),
        ("target.cluster.alias", &hub),
        ("source.cluster.bootstrap.servers", &source().bootstrap()),
        ("target.cluster.bootstrap.servers", &target().bootstrap()),
        ("topics", &topic),
        ("key.converter", bytes),
        ("value.converter", bytes),
        ("header.converter", bytes),
    ] {
        settings[key] = value.into();
    }
    java.create(&format!("{alias}->{hub}.MirrorSourceConnector"), &settings);
    target().wait_for_records(&copy, 20);
    java.stop();

    let (dir, from) = (
        ScratchDir::new("resources"),
        json!({"alias": alias, "bootstrapServers": source().bootstrap()}),
    );
    let [old, ..] = shapes(&from, &hub, &config, &topic);
    let (_, converted, _) = run(&[
        "convert",
        dir.write("old.json", old.to_string()).to_str().unwrap(),
    ]);
    source().produce(&topic, &records(20..40, 2));
    let mirror = klamm().args([dir.write("new.yaml", converted)]).start();
    let all = source().read(&topic, Isolation::Committed);
    assert_copied(&all, &target().wait_for_all(&copy, &all));
    stop(&mirror);
}

#[test]
fn convert_prints_all_or_nothing_and_explains_apart() {
    let path = format!("{ROOT}/crates/klamm-operator/src/convert/strimzi.yaml");
    let (code, output, notes) = run(&["convert", &path]);
    assert_eq!(
        (code, output.matches("apiVersion: klamm.dev/v1\n").count()),
        (0, 4)
    );
    assert_mentions(
        &notes,
        &[
            "ConfigMap rules: left out",
            "KafkaMirrorMaker2 old: dropped the cluster",
            "spec.jvmOptions",
        ],
    );

    let (dir, text) = (
        ScratchDir::new("resources"),
        std::fs::read_to_string(&path).unwrap(),
    );
    for (text, words) in [
        (
            text.replace("connectCluster: state", "connectCluster: gone"),
            "KafkaMirrorMaker2 old: spec.connectCluster",
        ),
        (
            text.replace("  clusters:", "\tclusters:"),
            "found a tab at line",
        ),
        (String::new(), "there is no KafkaMirrorMaker2"),
    ] {
        let (code, output, notes) = run(&["convert", dir.write("in.yaml", text).to_str().unwrap()]);
        assert_eq!((code, &*output), (2, ""));
        assert_mentions(&notes, &[words]);
    }
    assert_mentions(
        &run(&["mirror", &path]).2,
        &["expected one KafkaMirrorMaker2, found 2"],
    );
}
