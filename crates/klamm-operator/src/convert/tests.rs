use super::*;
use crate::model::Part;

const STRIMZI: &str = include_str!("strimzi.yaml");

fn convert(text: &str) -> Result<Vec<Converted>, Remark> {
    let own = documents(text)
        .unwrap()
        .into_iter()
        .filter(|own| own.kind.is_some());
    own.map(Document::convert).collect()
}

fn settings(workers: &Workers) -> Vec<&klamm_api::Settings> {
    workers
        .connectors()
        .map(|own| &own.settings)
        .chain([&workers.settings])
        .collect()
}

#[test]
fn the_old_shape_keeps_its_group_topics_and_names() {
    let old = convert(STRIMZI).unwrap().remove(0);
    let workers = old.workers.unwrap();
    let claim = workers.claim();
    assert_eq!(claim.group_id, "mirrormaker2-cluster");
    assert_eq!(
        claim.topics,
        [
            "mirrormaker2-cluster-configs",
            "kept-offsets",
            "mirrormaker2-cluster-status"
        ]
    );
    let copier = &workers.flows[0].connectors[&Part::Source];
    assert_eq!(
        (&*copier.name, copier.state.name()),
        ("north->south.MirrorSourceConnector", "paused")
    );
    assert_eq!(copier.settings.raw("topics.exclude"), Some("scratch-.*"));
    let login = copier
        .settings
        .raw("source.cluster.sasl.jaas.config")
        .unwrap();
    assert!(
        login.contains("oauth.client.secret=\"${klammsecret:north-login:jaas/secret}\""),
        "{login}"
    );
    assert_eq!(workers.pods.replicas, 3);
    assert_eq!(old.resource["metadata"], json!({"name": "old"}));
    let mount = &old.resource["spec"]["template"]["connectContainer"]["volumeMounts"][0];
    assert_eq!(
        mount["mountPath"],
        "/opt/kafka/external-configuration/extra"
    );
    let notes = old.notes.join("\n");
    for words in [
        "dropped the cluster \"spare\"",
        "heartbeatConnector now writes to the source",
        "externalConfiguration",
    ] {
        assert!(notes.contains(words), "{notes}");
    }
}

#[test]
fn both_spellings_are_one_model() {
    let shipped = &yaml::read(STRIMZI).unwrap()[2];
    let direct = Workers::parse(Kind::Mirror, &shipped["spec"]).unwrap();
    let converted = convert(STRIMZI).unwrap().remove(1);
    assert!(converted.resource["spec"]["targetCluster"].is_object());
    assert_eq!(
        settings(&direct),
        settings(converted.workers.as_ref().unwrap())
    );
}

#[test]
fn what_is_printed_converts_to_itself() {
    let all = convert(STRIMZI).unwrap();
    assert_eq!(all[2].resource["spec"]["groupId"], "pipes");
    assert_eq!(
        all[2].resource["spec"]["statusStorageTopic"],
        "connect-cluster-status"
    );
    assert_eq!(all[3].resource["spec"]["state"], "paused");
    let resources = Vec::from_iter(all.iter().map(|own| own.resource.clone()));
    assert_eq!(yaml::read(&print(&all)).unwrap(), resources);
    assert_eq!(print(&convert(&print(&all)).unwrap()), print(&all));
}

#[test]
fn what_cannot_be_kept_is_refused_by_its_field() {
    for (from, to, words) in [
        (
            "sourceCluster: north",
            "sourceCluster: nroth",
            "mirrors[0].sourceCluster: \"nroth\" is an unknown alias",
        ),
        (
            "targetCluster: south",
            "targetCluster: spare",
            "differs from the connectCluster \"state\" in bootstrapServers",
        ),
        (
            "sync.topic.acls.enabled",
            "source.cluster.alias",
            "source.cluster.alias contradicts",
        ),
        (
            "clientId: mirror",
            "refreshToken: {}",
            "Klamm has nothing for refreshToken",
        ),
        (
            "groupsPattern",
            "groupPattern",
            "mirrors[0].groupPattern: unknown field; did you mean groupsPattern?",
        ),
        (
            "operator: Exists",
            "operator: [hunter2]",
            "tolerations[0].operator: expected a string",
        ),
        (
            "    groupId: shipped\n",
            "",
            "spec.target.groupId: this field is required",
        ),
        (
            "heartbeatConnector: {}",
            "heartbeatConnector:",
            "heartbeatConnector: nothing follows",
        ),
        (
            "{group.id: pipes}",
            "{a: \"${strimzisecrets:n/s:k}\"}",
            "write ${klammsecret:SECRET:KEY}",
        ),
        (
            "type: plain",
            "type: kerberos",
            "expected one of tls, plain",
        ),
        (
            "replicas: 2",
            "replicas: -2",
            "spec.replicas: expected at least 0",
        ),
    ] {
        let message = convert(&STRIMZI.replace(from, to)).err().unwrap().message;
        assert!(
            message.contains(words) && !message.contains("hunter2"),
            "{message}"
        );
    }
}

#[test]
fn no_field_of_a_wrong_type_causes_a_panic() {
    fn pointers(value: &Value, at: String, all: &mut Vec<String>) {
        let fields = value
            .as_object()
            .into_iter()
            .flatten()
            .map(|(key, own)| (key.replace('/', "~1"), own));
        for (step, inner) in fields.chain(
            items(value)
                .enumerate()
                .map(|(at, own)| (at.to_string(), own)),
        ) {
            pointers(inner, format!("{at}/{step}"), all);
        }
        all.push(at);
    }
    let mut refused = 0;
    for document in yaml::read(STRIMZI).unwrap() {
        let mut all = Vec::new();
        pointers(&document, String::new(), &mut all);
        for (pointer, wrong) in all
            .iter()
            .flat_map(|at| [json!(null), json!("x"), json!([1])].map(|own| (at, own)))
        {
            let mut broken = document.clone();
            *broken.pointer_mut(pointer).unwrap() = wrong;
            refused += usize::from(convert(&broken.to_string()).is_err());
        }
    }
    assert!(refused > 100);
}
