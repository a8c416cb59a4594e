//! A connector, as a resource of its own or as part of a mirror.

use schemars::JsonSchema;
use serde::Deserialize;

use super::{Config, Named};

/// A connector on the KafkaConnect that the label strimzi.io/cluster or klamm.dev/cluster names.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct KafkaConnectorSpec {
    /// The connector's class.
    pub class: String,
    #[serde(flatten)]
    pub connector: ConnectorSpec,
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ConnectorSpec {
    #[schemars(range(min = 1))]
    pub tasks_max: Option<i32>,
    /// The connector's settings, as strings, numbers or booleans.
    pub config: Option<Config>,
    /// By default running.
    pub state: Option<State>,
    /// Restarts what has failed, after 0, 2, 6, 12 and up to 60 minutes.
    pub auto_restart: Option<AutoRestart>,
    /// Where the annotation connector-offsets=list puts the offsets.
    pub list_offsets: Option<ListOffsets>,
    /// Where the annotation connector-offsets=alter finds them.
    pub alter_offsets: Option<AlterOffsets>,
    /// The version of a Java connector, or a range of them.
    pub version: Option<String>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum State {
    #[default]
    Running,
    Paused,
    Stopped,
}

impl State {
    pub fn name(self) -> &'static str {
        match self {
            Self::Running => "running",
            Self::Paused => "paused",
            Self::Stopped => "stopped",
        }
    }
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct AutoRestart {
    /// By default true.
    pub enabled: Option<bool>,
    /// By default there is no limit.
    #[schemars(range(min = 0))]
    pub max_restarts: Option<i32>,
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ListOffsets {
    pub to_config_map: Named,
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct AlterOffsets {
    pub from_config_map: Named,
}
