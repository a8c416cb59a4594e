use super::*;
use crate::model::tests::mirror;
use crate::yaml::items;

const OWNER: Owner = Owner {
    kind: Kind::Mirror,
    namespace: "ns",
    name: "m",
    uid: "u",
};

/// The Pod template for the secured example with `changes`, where every Secret has this content.
fn template(changes: Value, content: &str, running: &Value) -> Value {
    let workers = mirror(changes);
    let secrets = workers
        .secrets
        .iter()
        .map(|own| (own.secret.clone(), content.into()));
    let site = Site {
        image: "i".into(),
        java_image: "j".into(),
        image_pull_policy: None,
        image_pull_secrets: Vec::new(),
        namespace: "op".into(),
    };
    let secrets = &secrets.collect();
    let inputs = Inputs {
        site: &site,
        owner: &OWNER,
        workers: &workers,
        secrets,
        manages_connectors: true,
        files: Map::new(),
        replicas: workers.pods.replicas,
        running,
    };
    build(&inputs).stateful_set["spec"]["template"].clone()
}

fn mounted(template: &Value) -> Vec<&str> {
    items(&template["spec"]["volumes"])
        .filter_map(|own| own["secret"]["secretName"].as_str())
        .collect()
}

#[test]
fn only_a_workers_setting_or_a_secret_changes_the_pods() {
    let first = template(json!({}), "1", &Value::Null);
    assert_eq!(mounted(&first), ["main-user", "standby-ca", "standby-user"]);
    let other = json!({"mirrors": [{"sourceCluster": "main", "topicsPattern": "t", "sourceConnector": {}}]});
    for same in [
        json!({"replicas": 7, "version": "9"}),
        other,
        json!({"mirrors": []}),
    ] {
        assert_eq!(template(same, "1", &first), first);
    }
    assert_ne!(template(json!({}), "2", &first), first);

    let setting =
        json!({"mirrors": [], "targetCluster": {"config": {"offset.flush.interval.ms": 5}}});
    let fewer = template(setting.clone(), "1", &first);
    assert_eq!(mounted(&fewer), ["standby-ca", "standby-user"]);
    let more = template(
        json!({"targetCluster": setting["targetCluster"]}),
        "1",
        &fewer,
    );
    assert_eq!(mounted(&more), mounted(&first));
}

#[test]
fn a_template_adds_to_the_confinement() {
    let own = json!({"template": {
        "pod": {"securityContext": {"fsGroup": 5}, "metadata": {"labels": {WORKERS_LABEL: "x", "team": "t"}}},
        "connectContainer": {"securityContext": {"runAsUser": 5}},
    }});
    let pod = template(own, "1", &Value::Null);
    assert_eq!(pod["spec"]["securityContext"]["fsGroup"], 5);
    assert_eq!(pod["spec"]["securityContext"]["runAsNonRoot"], true);
    assert_eq!(
        pod["spec"]["containers"][0]["securityContext"]["readOnlyRootFilesystem"],
        true
    );
    assert_eq!(pod["metadata"]["labels"][WORKERS_LABEL], "m-klamm-mirror");
    assert_eq!(pod["metadata"]["labels"]["team"], "t");
}

#[test]
fn any_resource_name_gives_a_name_for_a_service() {
    let long = "a".repeat(253);
    let stems = ["1.b", "1-b", &long, &long[1..]].map(|name| {
        Owner {
            name,
            kind: Kind::Connect,
            ..OWNER
        }
        .stem()
    });
    assert!(stems[0] != stems[1] && stems[2] != stems[3]);
    for stem in stems {
        assert!(
            stem.len() <= LONGEST_NAME && stem.starts_with(['a', 'k']) && !stem.contains('.'),
            "{stem}"
        );
    }
}

#[test]
fn plugins_bring_their_volumes_and_the_image_with_java() {
    let artifacts = json!([{"type": "image", "reference": "r"}, {"type": "volume", "volume": "v", "subPath": "p"}]);
    let volumes = json!([{"name": "v", "persistentVolumeClaim": {"claimName": "c"}}]);
    let own = json!({"plugins": [{"name": "a", "artifacts": artifacts}], "template": {"pod": {"volumes": volumes}}});
    let pod = &template(own, "1", &Value::Null)["spec"];
    assert_eq!(pod["containers"][0]["image"], "j");
    let mount = |path| {
        items(&pod["containers"][0]["volumeMounts"])
            .find(|own| own["mountPath"] == path)
            .unwrap()
    };
    let volume =
        items(&pod["volumes"]).find(|own| own["name"] == mount("/opt/klamm/plugins/a/0")["name"]);
    assert_eq!(volume.unwrap()["image"], json!({"reference": "r"}));
    assert_eq!(mount("/opt/klamm/plugins/a/1")["subPath"], "p");
}
