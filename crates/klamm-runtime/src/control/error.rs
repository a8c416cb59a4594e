//! Why a request was not served.

use crate::WorkerConfig;
use crate::guard::Fault;

#[derive(Debug, Clone, thiserror::Error)]
pub enum ControlError {
    #[error("{0}")]
    BadRequest(String),
    #[error("{0}")]
    Forbidden(String),
    #[error("{0}")]
    NotFound(String),
    #[error("{0}")]
    Conflict(String),
    /// The worker at this URL must serve it.
    #[error("Cannot complete request because of a conflicting operation (e.g. worker rebalance)")]
    Elsewhere(String),
    /// Nothing was done, and the same request may work later.
    #[error("{0}")]
    Unavailable(String),
    #[error("{0}")]
    Failed(String),
}

impl ControlError {
    /// An error that a plugin returns is its verdict on the request. Anything else is the plugin's own fault.
    pub(crate) fn from_plugin(doing: &str, fault: Fault) -> Self {
        match fault {
            Fault::Error { .. } | Fault::Provider { refused: true, .. } => {
                Self::BadRequest(format!("{doing}: {fault}"))
            }
            _ => Self::Failed(format!("{doing}: {fault}")),
        }
    }

    pub(super) fn not_found(connector: &str) -> Self {
        Self::NotFound(format!("Connector {connector} not found"))
    }

    /// Connect has other words for this in each mode.
    pub(super) fn nothing_to_restart(
        worker: &WorkerConfig,
        connector: &str,
        task: Option<usize>,
    ) -> Self {
        Self::NotFound(match (task, worker.is_standalone()) {
            (Some(id), false) => format!("Unknown task: {connector}-{id}"),
            (Some(id), true) => format!("Task {connector}-{id} not found"),
            (None, false) => format!("Unknown connector: {connector}"),
            (None, true) => return Self::not_found(connector),
        })
    }

    /// In Connect's words, which speak of the leader whichever worker is missing.
    pub(super) fn no_owner() -> Self {
        Self::Conflict("Cannot complete request momentarily due to no known leader URL, likely because a rebalance was underway.".into())
    }

    pub(super) fn rebalancing() -> Self {
        Self::Conflict("Cannot complete request momentarily due to stale configuration (typically caused by a concurrent config change)".into())
    }
}
