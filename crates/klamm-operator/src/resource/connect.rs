//! `KafkaConnect`.

use schemars::JsonSchema;
use serde::Deserialize;

use super::{Config, Connection, PodsSpec, Storage};

/// A Connect cluster.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct KafkaConnectSpec {
    #[serde(flatten)]
    pub connection: Connection,
    #[serde(flatten)]
    pub storage: Storage,
    #[serde(flatten)]
    pub pods: PodsSpec,
    /// Ignored.
    pub build: Option<Config>,
}
