//! The replies that describe a connector.

use std::collections::BTreeMap;

use klamm_api::Settings;
use klamm_runtime::PluginKind;
use klamm_runtime::control::{ConnectorInfo, ConnectorReport};
use klamm_runtime::{Phase, Status};
use serde::Serialize;
use utoipa::ToSchema;

pub type Config = BTreeMap<String, String>;

pub fn config(settings: &Settings) -> Config {
    settings
        .iter()
        .map(|(key, value)| (key.into(), value.into()))
        .collect()
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum ConnectorType {
    Source,
    Sink,
    /// This worker lacks the connector's class.
    Unknown,
}

impl ConnectorType {
    fn new(kind: Option<PluginKind>) -> Self {
        match kind {
            Some(PluginKind::Source) => Self::Source,
            Some(PluginKind::Sink) => Self::Sink,
            _ => Self::Unknown,
        }
    }
}

#[derive(Serialize, ToSchema)]
pub struct TaskId {
    pub connector: String,
    pub task: usize,
}

#[derive(Serialize, ToSchema)]
pub struct Info {
    name: String,
    config: BTreeMap<String, String>,
    tasks: Vec<TaskId>,
    #[serde(rename = "type")]
    kind: ConnectorType,
}

impl From<ConnectorInfo> for Info {
    fn from(info: ConnectorInfo) -> Self {
        Self {
            config: config(&info.settings),
            tasks: (0..info.tasks.len())
                .map(|task| TaskId {
                    connector: info.name.clone(),
                    task,
                })
                .collect(),
            kind: ConnectorType::new(info.kind),
            name: info.name,
        }
    }
}

#[derive(Serialize, ToSchema)]
pub struct UnitState {
    /// Only a task has one.
    #[serde(skip_serializing_if = "Option::is_none")]
    id: Option<usize>,
    state: Phase,
    worker_id: String,
    version: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    trace: Option<String>,
}

impl UnitState {
    pub fn new(id: Option<usize>, status: Status) -> Self {
        let Status {
            state,
            worker_id,
            version,
            trace,
            ..
        } = status;
        Self {
            id,
            state,
            worker_id,
            version,
            trace: trace.filter(|trace| !trace.is_empty()),
        }
    }
}

#[derive(Serialize, ToSchema)]
pub struct ConnectorState {
    name: String,
    connector: UnitState,
    tasks: Vec<UnitState>,
    #[serde(rename = "type")]
    kind: ConnectorType,
}

impl From<ConnectorReport> for ConnectorState {
    fn from(report: ConnectorReport) -> Self {
        Self {
            name: report.name,
            connector: UnitState::new(None, report.instance),
            tasks: report
                .tasks
                .into_iter()
                .map(|(id, status)| UnitState::new(Some(id), status))
                .collect(),
            kind: ConnectorType::new(report.kind),
        }
    }
}
