//! What the operator reports. Where Strimzi has a field, it has the same name and shape here.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct WorkersStatus {
    pub observed_generation: Option<i64>,
    pub conditions: Vec<Condition>,
    /// The workers' REST API.
    pub url: Option<String>,
    /// The Pods that exist.
    pub replicas: i32,
    pub ready_replicas: i32,
    pub label_selector: Option<String>,
    /// A mirror's connectors.
    pub connectors: Option<Vec<ConnectorState>>,
    /// Of all of a mirror's source connectors.
    pub lag: Option<Lag>,
    pub auto_restart_statuses: Option<Vec<Restarts>>,
    /// The connector classes that a KafkaConnect has.
    pub connector_plugins: Option<Vec<PluginInfo>>,
    /// Where the workers keep their state. No other resource may use it.
    pub storage: Option<Claim>,
}

#[derive(Debug, Clone, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct ConnectorStatus {
    pub observed_generation: Option<i64>,
    pub conditions: Vec<Condition>,
    pub connector_status: Option<ConnectorState>,
    pub tasks_max: i32,
    /// Those that the connector has used, up to 1,000.
    pub topics: Option<Vec<String>>,
    pub auto_restart: Option<Restarts>,
}

#[derive(Debug, Clone, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Condition {
    /// Ready, NotReady, Warning or ReconciliationPaused.
    #[serde(rename = "type")]
    pub kind: String,
    pub status: String,
    pub reason: String,
    pub message: String,
    pub last_transition_time: String,
    pub observed_generation: Option<i64>,
}

#[derive(Debug, Clone, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct ConnectorState {
    pub name: String,
    #[serde(rename = "type")]
    pub kind: Option<String>,
    pub connector: UnitState,
    /// Of many tasks, those in trouble and as many others as fit.
    pub tasks: Vec<UnitState>,
    pub lag: Option<Lag>,
}

#[derive(Debug, Clone, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default)]
pub struct UnitState {
    pub id: Option<i64>,
    pub state: String,
    pub worker_id: Option<String>,
    /// The start of the trace.
    pub trace: Option<String>,
}

#[derive(Debug, Clone, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Lag {
    /// Offsets that are not yet copied or consumed.
    pub records: i64,
    /// The age of the oldest of those records.
    pub seconds: Option<i64>,
    /// If not, some lag is unknown, and these are lower bounds.
    pub complete: bool,
}

#[derive(Debug, Clone, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Restarts {
    pub connector_name: String,
    pub count: i32,
    pub last_restart_timestamp: String,
}

#[derive(Debug, Clone, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct PluginInfo {
    pub class: String,
    #[serde(rename = "type")]
    pub kind: String,
    pub version: Option<String>,
}

#[derive(Debug, Clone, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Claim {
    pub bootstrap_servers: String,
    pub cluster_id: Option<String>,
    pub group_id: String,
    pub topics: Vec<String>,
    /// When the resource took them up.
    pub since: Option<String>,
}

#[cfg(test)]
mod tests {
    use serde_json::Value;

    use super::*;

    #[test]
    fn what_a_stored_status_holds_for_the_operator_opens_whole() {
        let stored = include_str!("../../../../fixtures/operator-status-1.json");
        let status: WorkersStatus = serde_json::from_str(stored).unwrap();
        let (again, stored) = (
            serde_json::to_value(status).unwrap(),
            stored.parse::<Value>().unwrap(),
        );
        for field in ["storage", "autoRestartStatuses"] {
            assert!(
                !stored[field].is_null() && again[field] == stored[field],
                "{field}"
            );
        }
    }
}
