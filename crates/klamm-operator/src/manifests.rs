//! The Kubernetes objects that run a resource's workers. Nothing here does I/O.

mod pod;

use klamm_config::properties;
use serde_json::{Map, Value, json};
use sha2::{Digest, Sha256};

pub use self::pod::{SecretDigests, file_of, secrets_of_template};
use crate::model::{Workers, declare_providers};
use crate::resource::{API_VERSION, Kind, Metadata, ServiceTemplate};
use crate::yaml::{merged, without_nulls};

pub const REST_PORT: u16 = 8083;
const METRICS_PORT: u16 = 9404;
/// On every object of one resource, with their common name.
pub const WORKERS_LABEL: &str = "klamm.dev/workers";
/// A StatefulSet's name goes into a label with 11 more characters.
const LONGEST_NAME: usize = 52;

/// What the operator's own arguments decide.
#[derive(Debug, Clone)]
pub struct Site {
    pub image: String,
    /// For workers with Java plugins.
    pub java_image: String,
    pub image_pull_policy: Option<String>,
    pub image_pull_secrets: Vec<String>,
    /// Where the operator itself runs.
    pub namespace: String,
}

/// The resource that the objects belong to.
pub struct Owner<'a> {
    pub kind: Kind,
    pub namespace: &'a str,
    pub name: &'a str,
    pub uid: &'a str,
}

pub struct Manifests {
    /// In the order in which they must exist.
    pub surroundings: Vec<Value>,
    /// `None` where users drive the REST API themselves, from wherever they are.
    pub network_policy: Option<Value>,
    pub stateful_set: Value,
}

/// A short fingerprint.
pub fn digest(bytes: impl AsRef<[u8]>) -> String {
    let sum = Sha256::digest(bytes);
    sum[..8].iter().map(|byte| format!("{byte:02x}")).collect()
}

impl Owner<'_> {
    /// What the objects are called. It differs from Strimzi's, so that both resources can exist during a move.
    pub fn stem(&self) -> String {
        let end = match self.kind {
            Kind::Mirror => "klamm-mirror",
            _ => "klamm-connect",
        };
        let plain = format!("{}-{end}", self.name);
        let starts_well = plain.starts_with(|c: char| c.is_ascii_lowercase());
        if starts_well && !plain.contains('.') && plain.len() <= LONGEST_NAME {
            return plain;
        }
        // A Service's name is more restricted than a resource's.
        let start = format!(
            "{}{}",
            if starts_well { "" } else { "k" },
            self.name.replace('.', "-")
        );
        format!("{start:.29}-{:.8}-{end}", digest(self.name))
    }

    pub fn selector(&self) -> String {
        format!("{WORKERS_LABEL}={}", self.stem())
    }

    pub fn url(&self) -> String {
        format!(
            "http://{}-api.{}.svc:{REST_PORT}",
            self.stem(),
            self.namespace
        )
    }

    pub fn reference(&self, is_controller: bool) -> Value {
        json!({
            "apiVersion": API_VERSION,
            "kind": self.kind.name(),
            "name": self.name,
            "uid": self.uid,
            "controller": is_controller,
        })
    }

    /// The user's labels and annotations, and those that select the workers.
    fn marks(&self, own: Option<&Metadata>) -> Value {
        let defaults = json!({"labels": {
            "app.kubernetes.io/name": "klamm",
            "app.kubernetes.io/instance": self.stem(),
            "app.kubernetes.io/managed-by": "klamm-operator",
        }});
        let selected =
            json!({"labels": {WORKERS_LABEL: self.stem(), "klamm.dev/kind": self.kind.name()}});
        merged(merged(defaults, json!(own)), selected)
    }

    fn object(
        &self,
        (version, kind): (&str, &str),
        end: &str,
        own: Option<&Metadata>,
        body: Value,
    ) -> Value {
        let identity = json!({
            "name": format!("{}{end}", self.stem()),
            "namespace": self.namespace,
            "ownerReferences": [self.reference(true)],
        });
        let head = json!({"apiVersion": version, "kind": kind, "metadata": merged(self.marks(own), identity)});
        without_nulls(merged(head, body))
    }

    fn service(&self, end: &str, template: Option<ServiceTemplate>, spec: Value) -> Value {
        let own = template.unwrap_or_default();
        let common = json!({
            "selector": {WORKERS_LABEL: self.stem()},
            "ports": [{"name": "rest-api", "port": REST_PORT, "targetPort": REST_PORT, "protocol": "TCP"}],
            "ipFamilyPolicy": own.ip_family_policy,
            "ipFamilies": own.ip_families,
        });
        self.object(
            ("v1", "Service"),
            end,
            own.metadata.as_ref(),
            json!({"spec": merged(common, spec)}),
        )
    }
}

/// All that the objects are made from.
pub struct Inputs<'a> {
    pub site: &'a Site,
    pub owner: &'a Owner<'a>,
    pub workers: &'a Workers,
    pub secrets: &'a SecretDigests,
    /// Whether the operator drives the REST API.
    pub manages_connectors: bool,
    /// The StatefulSet's Pod template as it is now, or null.
    pub running: &'a Value,
    /// The files of the ConfigMap that Pods still read. A container that restarts must find the one that it had.
    pub files: Map<String, Value>,
    /// 0 while workers of another group or with other topics remain.
    pub replicas: i32,
}

pub fn build(inputs: &Inputs<'_>) -> Manifests {
    let Inputs { owner, workers, .. } = inputs;
    let template = workers.pods.template.clone().unwrap_or_default();
    let selector = json!({"matchLabels": {WORKERS_LABEL: owner.stem()}});
    let (text, mut files) = (worker_file(workers), inputs.files.clone());
    let file = format!("worker-{}.properties", digest(&text));
    files.insert(file.clone(), text.into());
    let budget = template.pod_disruption_budget.unwrap_or_default();
    let account = template.service_account.and_then(|own| own.metadata);
    // A worker must find its leader before it is ready.
    let headless = json!({"clusterIP": "None", "publishNotReadyAddresses": true});
    Manifests {
        surroundings: vec![
            owner.object(
                ("v1", "ServiceAccount"),
                "",
                account.as_ref(),
                json!({"automountServiceAccountToken": false}),
            ),
            owner.object(("v1", "ConfigMap"), "-config", None, json!({"data": files})),
            owner.service("", template.headless_service, headless),
            owner.service("-api", template.api_service, json!({})),
            owner.object(
                ("policy/v1", "PodDisruptionBudget"),
                "",
                budget.metadata.as_ref(),
                json!({"spec": {
                    "selector": selector,
                    "maxUnavailable": budget.max_unavailable.unwrap_or(1),
                    // A worker that cannot reach Kafka must not hold up the drain of a Node.
                    "unhealthyPodEvictionPolicy": "AlwaysAllow",
                }}),
            ),
        ],
        network_policy: inputs
            .manages_connectors
            .then(|| network_policy(inputs, &selector)),
        stateful_set: owner.object(
            ("apps/v1", "StatefulSet"),
            "",
            template.pod_set.and_then(|own| own.metadata).as_ref(),
            json!({"spec": {
                "replicas": inputs.replicas,
                "serviceName": owner.stem(),
                // Otherwise one unready Pod holds back all later ones.
                "podManagementPolicy": "Parallel",
                "selector": selector,
                "template": pod::template(inputs, &file),
            }}),
        ),
    }
}

fn worker_file(workers: &Workers) -> String {
    let mut settings = workers.settings.clone();
    settings.set("listeners", format!("http://[::]:{REST_PORT}"));
    settings.set(
        "klamm.metrics.listeners",
        format!("http://[::]:{METRICS_PORT}"),
    );
    if pod::has_plugins(workers) {
        let own = settings.text("plugin.path").map(|own| format!("{own},"));
        settings.set("plugin.path", own.unwrap_or_default() + pod::PLUGINS);
    }
    declare_providers(&mut settings, Some(pod::SECRETS));
    properties::write(&settings)
}

fn network_policy(
    Inputs {
        site,
        owner,
        workers,
        ..
    }: &Inputs<'_>,
    selector: &Value,
) -> Value {
    let operator = json!({
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": site.namespace}},
        "podSelector": {"matchLabels": {"app.kubernetes.io/name": "klamm-operator"}},
    });
    let port = |port| json!([{"port": port, "protocol": "TCP"}]);
    let mut rules =
        vec![json!({"from": [{"podSelector": selector}, operator], "ports": port(REST_PORT)})];
    rules.extend(
        workers
            .pods
            .metrics_config
            .as_ref()
            .map(|_| json!({"ports": port(METRICS_PORT)})),
    );
    let spec = json!({"podSelector": selector, "policyTypes": ["Ingress"], "ingress": rules});
    owner.object(
        ("networking.k8s.io/v1", "NetworkPolicy"),
        "",
        None,
        json!({"spec": spec}),
    )
}

#[cfg(test)]
mod tests;
