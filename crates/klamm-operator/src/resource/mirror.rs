//! `KafkaMirrorMaker2`, in both spellings.
//!
//! The model checks the rules here again, for the files that no API server sees.

use schemars::{JsonSchema, Schema};
use serde::Deserialize;
use serde_json::json;

use super::{Cluster, Config, ConnectorSpec, PodsSpec, Storage};

/// The keys of a worker that name its three topics.
pub const TOPIC_KEYS: [&str; 3] = [
    "config.storage.topic",
    "offset.storage.topic",
    "status.storage.topic",
];
pub const MIXED: &str = "mixed spellings: write targetCluster, sourceClusters and mirrors[].sourceCluster, \
    or target and mirrors[].source";
pub const OLD_SHAPE: &str = "connectCluster, clusters and mirrors[].targetCluster belong to the old shape: \
    run `klamm convert FILE`, and apply what it prints";

/// Mirrors from one or more source clusters into one target cluster.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [
    {
        "rule": "!has(self.connectCluster) && !has(self.clusters) && self.mirrors.all(m, !has(m.targetCluster))",
        "message": OLD_SHAPE,
    },
    {
        "rule": "has(self.targetCluster) || has(self.target) || has(self.connectCluster)",
        "message": "add targetCluster, the cluster that gets the copies",
    },
    {
        "rule": "!(has(self.targetCluster) || has(self.sourceClusters) || self.mirrors.exists(m, has(m.sourceCluster))) \
            || !(has(self.target) || self.mirrors.exists(m, has(m.source)))",
        "message": MIXED,
    },
    {
        "rule": "has(self.clusters) || has(self.target) || self.mirrors.all(m, !has(m.sourceCluster) \
            || has(self.sourceClusters) && self.sourceClusters.exists(c, c.alias == m.sourceCluster))",
        "message": "a mirror's sourceCluster is an unknown alias: correct it, or add that cluster to sourceClusters",
    },
    {
        "rule": "!has(self.sourceClusters) \
            || self.sourceClusters.all(a, self.sourceClusters.exists_one(b, a.alias == b.alias))",
        "message": "an alias is repeated in sourceClusters: give each cluster its own",
    },
    {
        "rule": "!(has(self.targetCluster) && has(self.sourceClusters) \
                && self.sourceClusters.exists(c, c.alias == self.targetCluster.alias)) \
            && !(has(self.target) && self.mirrors.exists(m, has(m.source) && m.source.alias == self.target.alias))",
        "message": "the target's alias is repeated by a source: give each cluster its own",
    },
    {
        "rule": "self.mirrors.all(a, !has(a.sourceCluster) \
                || self.mirrors.exists_one(b, has(b.sourceCluster) && a.sourceCluster == b.sourceCluster)) \
            && self.mirrors.all(a, !has(a.source) \
                || self.mirrors.exists_one(b, has(b.source) && a.source.alias == b.source.alias))",
        "message": "a source's alias is repeated in mirrors, whose connectors would have the same names: \
            merge those mirrors, or give each source its own alias",
    },
]))]
pub struct KafkaMirrorMaker2Spec {
    /// The cluster that gets the copies, and stores the workers' state.
    #[schemars(transform = require_topics)]
    pub target_cluster: Option<Cluster>,
    #[schemars(length(max = 100))]
    pub source_clusters: Option<Vec<Cluster>>,
    #[schemars(length(max = 100))]
    pub mirrors: Vec<Mirror>,
    /// Strimzi's spelling of targetCluster.
    pub target: Option<Target>,
    #[serde(flatten)]
    pub pods: PodsSpec,
    /// Refused. `klamm convert` rewrites resources that have it.
    pub connect_cluster: Option<String>,
    /// Refused. `klamm convert` rewrites resources that have it.
    pub clusters: Option<Vec<Config>>,
}

/// A rule can see only those keys of `config` that the schema declares.
fn require_topics(cluster: &mut Schema) {
    let keys = TOPIC_KEYS.map(|key| (key.into(), json!({"type": "string", "minLength": 1})));
    if let Some(config) = cluster.pointer_mut("/properties/config") {
        config["properties"] = serde_json::Map::from_iter(keys).into();
    }
    let rules = TOPIC_KEYS.map(|key| {
        json!({
            "rule": format!("has(self.config) && has(self.config.{})", key.replace('.', "__dot__")),
            "message": format!("add {key} to config: a topic that no other mirror or Connect cluster uses"),
        })
    });
    cluster.insert("x-kubernetes-validations".into(), json!(rules));
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Target {
    #[serde(flatten)]
    pub cluster: Cluster,
    #[serde(flatten)]
    pub storage: Storage,
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [{
    "rule": "has(self.sourceCluster) || has(self.source)",
    "message": "add sourceCluster, an alias from sourceClusters",
}]))]
pub struct Mirror {
    /// An alias from sourceClusters.
    #[schemars(length(max = 100))]
    pub source_cluster: Option<String>,
    /// Strimzi's spelling: the source cluster itself.
    pub source: Option<Cluster>,
    /// Copies the topics.
    pub source_connector: Option<ConnectorSpec>,
    /// Translates the offsets of consumer groups.
    pub checkpoint_connector: Option<ConnectorSpec>,
    /// Writes heartbeats to the source cluster, with that cluster's credentials.
    pub heartbeat_connector: Option<ConnectorSpec>,
    /// Java regular expressions, separated by commas.
    pub topics_pattern: Option<String>,
    pub topics_exclude_pattern: Option<String>,
    pub groups_pattern: Option<String>,
    pub groups_exclude_pattern: Option<String>,
    /// Refused. `klamm convert` rewrites resources that have it.
    pub target_cluster: Option<String>,
}
