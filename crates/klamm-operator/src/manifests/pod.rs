//! A worker's Pod. Any change to it replaces the Pods, so it holds nothing of a mirror but its Secrets.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use super::{Inputs, METRICS_PORT, REST_PORT, digest};
use crate::model::{RACK_VARIABLE, Workers};
use crate::yaml::{items, merged, without_nulls};

pub const SECRETS: &str = "/etc/klamm/secrets";
pub const PLUGINS: &str = "/opt/klamm/plugins";
const CONFIG: &str = "/etc/klamm/config";
/// Annotations with the fingerprints of the Secrets, and of all else.
const OF_SECRETS: &str = "klamm.dev/secrets";
const OF_SETTINGS: &str = "klamm.dev/settings";

/// A fingerprint for each Secret, by its name.
pub type SecretDigests = BTreeMap<String, String>;

/// The Secrets that the user's own volumes and variables name.
pub fn secrets_of_template(workers: &Workers) -> BTreeSet<String> {
    let template = workers.pods.template.clone().unwrap_or_default();
    let volumes = template
        .pod
        .and_then(|pod| pod.volumes)
        .into_iter()
        .flatten();
    let env = template
        .connect_container
        .and_then(|own| own.env)
        .into_iter()
        .flatten();
    let mounted = volumes.filter_map(|volume| volume.secret?.secret_name);
    mounted
        .chain(env.filter_map(|own| Some(own.value_from?.secret_key_ref?.name)))
        .collect()
}

/// The worker's file that a Pod, or a template for one, reads.
pub fn file_of(pod: &Value) -> Option<&str> {
    let own = items(&pod["spec"]["containers"]).find(|own| own["name"] == "klamm")?;
    own["args"][1].as_str()?.rsplit('/').next()
}

/// `file` is the name of the worker's file.
pub fn template(inputs: &Inputs<'_>, file: &str) -> Value {
    let mut pod = without_secrets(inputs, file);
    let settings = digest(pod.to_string());
    let mounted = BTreeSet::from_iter(inputs.workers.secrets.iter().map(|own| &own.secret));
    let wanted = inputs
        .secrets
        .iter()
        .map(|(name, digest)| match mounted.contains(name) {
            true => format!("{name}={digest}"),
            false => format!("{name}:{digest}"),
        });
    let wanted = Vec::from_iter(wanted);
    // A Secret that is no longer needed stays until something else replaces the Pods.
    let old = &inputs.running["metadata"]["annotations"];
    let kept = Vec::from_iter(
        old[OF_SECRETS]
            .as_str()
            .unwrap_or_default()
            .split_terminator(',')
            .map(String::from),
    );
    let is_enough = old[OF_SETTINGS] == settings && wanted.iter().all(|own| kept.contains(own));
    let secrets = if is_enough { kept } else { wanted };

    for (name, _) in secrets.iter().filter_map(|own| own.split_once('=')) {
        // A volume's name is shorter than a Secret's, and has no dots. Optional, since one that stays may be deleted.
        let volume = format!("secret-{}", digest(name));
        push(
            &mut pod["spec"]["volumes"],
            json!({"name": volume, "secret": {"secretName": name, "optional": true}}),
        );
        let mount =
            json!({"name": volume, "mountPath": format!("{SECRETS}/{name}"), "readOnly": true});
        push(&mut pod["spec"]["containers"][0]["volumeMounts"], mount);
    }
    merged(
        pod,
        json!({"metadata": {"annotations": {OF_SETTINGS: settings, OF_SECRETS: secrets.join(",")}}}),
    )
}

pub fn has_plugins(workers: &Workers) -> bool {
    workers.pods.plugins.iter().any(|all| !all.is_empty())
}

/// The volumes that only plugins need, and the mounts of all their artifacts.
fn plugin_volumes(workers: &Workers) -> (Value, Value) {
    let (mut volumes, mut mounts) = (Vec::new(), Vec::new());
    for plugin in workers.pods.plugins.iter().flatten() {
        for (at, own) in plugin.artifacts.iter().enumerate() {
            let mut name = own.volume.clone();
            if own.kind == "image" {
                name = Some(format!("klamm-plugin-{}", volumes.len()));
                volumes.push(json!({"name": name, "image": {"reference": own.reference, "pullPolicy": own.pull_policy}}));
            }
            let path = format!("{PLUGINS}/{}/{at}", plugin.name);
            mounts.push(
                json!({"name": name, "mountPath": path, "subPath": own.sub_path, "readOnly": true}),
            );
        }
    }
    (volumes.into(), mounts.into())
}

fn push(list: &mut Value, item: Value) {
    list.as_array_mut()
        .expect("the template has this list")
        .push(item);
}

fn joined(own: Value, more: Value) -> Value {
    items(&own).chain(items(&more)).cloned().collect()
}

fn without_secrets(inputs: &Inputs<'_>, file: &str) -> Value {
    let Inputs {
        site,
        owner,
        workers,
        ..
    } = inputs;
    let own = workers
        .pods
        .template
        .as_ref()
        .and_then(|all| all.pod.clone())
        .unwrap_or_default();
    let volumes = json!([
        {"name": "klamm-config", "configMap": {"name": format!("{}-config", owner.stem())}},
        {"name": "klamm-tmp", "emptyDir": {"sizeLimit": own.tmp_dir_size_limit}},
    ]);
    let pull_secrets = Vec::from_iter(
        site.image_pull_secrets
            .iter()
            .map(|name| json!({"name": name})),
    );
    let spec = json!({
        "serviceAccountName": owner.stem(),
        "automountServiceAccountToken": false,
        "imagePullSecrets": Some(pull_secrets).filter(|all| !all.is_empty()),
        // The image has a user. OpenShift assigns another, and refuses a Pod that asks for one.
        "securityContext": {"runAsNonRoot": true, "seccompProfile": {"type": "RuntimeDefault"}},
        "containers": [container(inputs, file)],
        "volumes": joined(joined(volumes, plugin_volumes(workers).0), json!(own.volumes)),
    });
    without_nulls(
        json!({"metadata": owner.marks(own.metadata.as_ref()), "spec": merged(spec, json!(own.spec))}),
    )
}

fn container(
    Inputs {
        site,
        owner,
        workers,
        ..
    }: &Inputs<'_>,
    file: &str,
) -> Value {
    let pods = &workers.pods;
    let own = pods
        .template
        .as_ref()
        .and_then(|all| all.connect_container.clone())
        .unwrap_or_default();
    let field =
        |name, path: String| json!({"name": name, "valueFrom": {"fieldRef": {"fieldPath": path}}});
    let mut env = vec![field("KLAMM_POD", "metadata.name".into())];
    let topology = pods
        .rack
        .as_ref()
        .and_then(|rack| rack.topology_key.as_ref());
    env.extend(topology.map(|key| field(RACK_VARIABLE, format!("metadata.labels['{key}']"))));
    let probe = |path, port, period, failures, own| {
        let usual = json!({
            "httpGet": {"path": path, "port": port},
            "periodSeconds": period,
            "timeoutSeconds": 5,
            "failureThreshold": failures,
        });
        merged(usual, json!(own))
    };
    let confined = json!({
        "readOnlyRootFilesystem": true,
        "allowPrivilegeEscalation": false,
        "capabilities": {"drop": ["ALL"]},
    });
    let mounts = json!([
        {"name": "klamm-config", "mountPath": CONFIG, "readOnly": true},
        {"name": "klamm-tmp", "mountPath": "/tmp"},
    ]);
    json!({
        "name": "klamm",
        "image": pods.klamm_image.as_ref().unwrap_or(if has_plugins(workers) { &site.java_image } else { &site.image }),
        "imagePullPolicy": site.image_pull_policy,
        "args": [
            "worker", format!("{CONFIG}/{file}"),
            "--advertise", format!("$(KLAMM_POD).{}.{}.svc", owner.stem(), owner.namespace),
            "--log-format", "json",
            "--log-level", workers.log_level,
        ],
        "env": joined(json!(env), json!(own.env)),
        // Strimzi's names, which its users' monitors select.
        "ports": [
            {"name": "rest-api", "containerPort": REST_PORT, "protocol": "TCP"},
            {"name": "tcp-prometheus", "containerPort": METRICS_PORT, "protocol": "TCP"},
        ],
        "resources": pods.resources,
        "readinessProbe": probe("/health", "rest-api", 3, 3, &pods.readiness_probe),
        // `/health` fails while Kafka is away, and a restart would only add its back-off to the outage.
        "livenessProbe": probe("/alive", "tcp-prometheus", 10, 6, &pods.liveness_probe),
        "securityContext": merged(confined, json!(own.security_context)),
        "terminationMessagePolicy": "FallbackToLogsOnError",
        "volumeMounts": joined(joined(mounts, plugin_volumes(workers).1), json!(own.volume_mounts)),
    })
}
