//! The fields that shape the workers' Pods and the objects around them.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1 as core;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Config, one};

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PodsSpec {
    /// The number of workers.
    #[serde(default = "one")]
    #[schemars(range(min = 0))]
    pub replicas: i32,
    /// Informational.
    pub version: Option<String>,
    /// The workers' image. By default the one that the operator was given.
    pub klamm_image: Option<String>,
    /// Java plugins. With any, the default image is the one with a JRE.
    #[schemars(length(max = 100))]
    pub plugins: Option<Vec<Plugin>>,
    pub resources: Option<core::ResourceRequirements>,
    pub liveness_probe: Option<Probe>,
    pub readiness_probe: Option<Probe>,
    /// Only the root level of inline loggers has an effect.
    pub logging: Option<Logging>,
    /// Either type opens port 9404, with Klamm's metrics, in the network policy.
    pub metrics_config: Option<MetricsConfig>,
    /// Sets client.rack, for reading from followers.
    pub rack: Option<Rack>,
    pub template: Option<Template>,
    /// Ignored, since it names an image with Java's worker. See klammImage.
    pub image: Option<String>,
    /// Ignored.
    pub jvm_options: Option<Config>,
    /// Ignored.
    pub jmx_options: Option<Config>,
    /// Ignored.
    pub tracing: Option<Config>,
    /// Ignored.
    pub client_rack_init_image: Option<String>,
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
pub struct Plugin {
    #[schemars(length(max = 63), regex(pattern = r"^[a-z0-9][-_a-z0-9]*$"))]
    pub name: String,
    /// Their jars share one class loader.
    #[schemars(length(max = 20))]
    pub artifacts: Vec<Artifact>,
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [{
    "rule": "self.type == 'image' ? has(self.reference) : has(self.volume)",
    "message": "the type image needs reference, and the type volume needs volume",
}]))]
pub struct Artifact {
    #[serde(rename = "type")]
    #[schemars(extend("enum" = ["image", "volume"]))]
    pub kind: String,
    /// An image that holds only the jars. The cluster must have image volumes.
    pub reference: Option<String>,
    pub pull_policy: Option<String>,
    /// The name of one of template.pod.volumes.
    pub volume: Option<String>,
    /// The folder of the image or volume that has the jars.
    pub sub_path: Option<String>,
}

#[derive(Debug, Clone, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Probe {
    pub initial_delay_seconds: Option<i32>,
    pub timeout_seconds: Option<i32>,
    pub period_seconds: Option<i32>,
    pub success_threshold: Option<i32>,
    pub failure_threshold: Option<i32>,
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Logging {
    #[serde(rename = "type")]
    #[schemars(extend("enum" = ["inline", "external"]))]
    pub kind: String,
    pub loggers: Option<BTreeMap<String, String>>,
    /// Ignored.
    pub value_from: Option<Config>,
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct MetricsConfig {
    #[serde(rename = "type")]
    #[schemars(extend("enum" = ["jmxPrometheusExporter", "strimziMetricsReporter"]))]
    pub _kind: String,
    /// Ignored.
    pub value_from: Option<Config>,
    /// Ignored.
    pub values: Option<Config>,
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Rack {
    #[serde(rename = "type")]
    #[schemars(extend("enum" = ["topology-label", "environment-variable"]))]
    pub kind: Option<String>,
    /// A label that Kubernetes copies from a Node to its Pods: topology.kubernetes.io/zone or region, since 1.35.
    pub topology_key: Option<String>,
    pub env_var_name: Option<String>,
}

#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Template {
    /// The StatefulSet.
    pub pod_set: Option<Described>,
    pub pod: Option<PodTemplate>,
    pub connect_container: Option<ContainerTemplate>,
    pub api_service: Option<ServiceTemplate>,
    pub headless_service: Option<ServiceTemplate>,
    pub pod_disruption_budget: Option<BudgetTemplate>,
    pub service_account: Option<Described>,
    /// Ignored.
    pub init_container: Option<Config>,
    /// Ignored.
    pub cluster_role_binding: Option<Config>,
    /// Ignored.
    pub build_pod: Option<Config>,
    /// Ignored.
    pub build_container: Option<Config>,
    /// Ignored.
    pub build_config: Option<Config>,
    /// Ignored.
    pub build_service_account: Option<Config>,
    /// Ignored.
    pub jmx_secret: Option<Config>,
}

#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Described {
    pub metadata: Option<Metadata>,
}

#[derive(Debug, Clone, Default, Deserialize, Serialize, JsonSchema)]
pub struct Metadata {
    pub labels: Option<BTreeMap<String, String>>,
    pub annotations: Option<BTreeMap<String, String>>,
}

#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PodTemplate {
    pub metadata: Option<Metadata>,
    pub volumes: Option<Vec<Volume>>,
    pub tmp_dir_size_limit: Option<String>,
    /// Ignored.
    pub templated_volumes: Option<Vec<Config>>,
    #[serde(flatten)]
    pub spec: PodFields,
}

// These go into a Pod's spec as they are.
#[derive(Debug, Clone, Default, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PodFields {
    pub image_pull_secrets: Option<Vec<core::LocalObjectReference>>,
    pub security_context: Option<core::PodSecurityContext>,
    pub termination_grace_period_seconds: Option<i64>,
    pub affinity: Option<core::Affinity>,
    pub node_selector: Option<BTreeMap<String, String>>,
    pub tolerations: Option<Vec<core::Toleration>>,
    pub topology_spread_constraints: Option<Vec<core::TopologySpreadConstraint>>,
    pub priority_class_name: Option<String>,
    pub scheduler_name: Option<String>,
    pub host_aliases: Option<Vec<core::HostAlias>>,
    pub dns_policy: Option<String>,
    pub dns_config: Option<core::PodDNSConfig>,
    pub enable_service_links: Option<bool>,
    pub host_users: Option<bool>,
}

// As in Strimzi, no kind of volume reaches a Node's own files.
#[derive(Debug, Clone, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Volume {
    pub name: String,
    pub secret: Option<core::SecretVolumeSource>,
    pub config_map: Option<core::ConfigMapVolumeSource>,
    pub empty_dir: Option<core::EmptyDirVolumeSource>,
    pub persistent_volume_claim: Option<core::PersistentVolumeClaimVolumeSource>,
    pub csi: Option<core::CSIVolumeSource>,
    pub image: Option<core::ImageVolumeSource>,
}

#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ContainerTemplate {
    pub env: Option<Vec<core::EnvVar>>,
    pub security_context: Option<core::SecurityContext>,
    pub volume_mounts: Option<Vec<core::VolumeMount>>,
}

#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ServiceTemplate {
    pub metadata: Option<Metadata>,
    pub ip_family_policy: Option<String>,
    pub ip_families: Option<Vec<String>>,
}

#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct BudgetTemplate {
    pub metadata: Option<Metadata>,
    /// By default 1.
    #[schemars(range(min = 0))]
    pub max_unavailable: Option<i32>,
}
