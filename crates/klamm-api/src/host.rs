//! The worker's side of the contexts. Plugins have no use for it, and it is not part of the stable API.

use std::sync::Arc;

use async_trait::async_trait;

pub use crate::budget::{MemoryPool, Reserve};
use crate::{
    Budget, ConnectorContext, Error, Report, Result, Route, SourceOffset, SourcePartition,
    TaskContext,
};

/// Serves a [`ConnectorContext`].
pub trait ConnectorHost: Send + Sync {
    fn reconfigure_tasks(&self);
    fn fail(&self, error: Error);
    fn set_problems(&self, problems: Vec<String>);
}

/// Serves a [`TaskContext`].
#[async_trait]
pub trait TaskHost: Send + Sync {
    async fn offsets(&self, partitions: &[SourcePartition]) -> Result<Vec<Option<SourceOffset>>>;
    fn budget(&self) -> &Budget;
    /// Returns the new route's index.
    fn add_route(&self, name: &str, topic: &str, partition: i32) -> usize;
    fn report(&self, route: &Route, report: Report);
}

pub fn connector_context(host: Arc<dyn ConnectorHost>) -> ConnectorContext {
    ConnectorContext(host)
}

pub fn task_context(host: Arc<dyn TaskHost>) -> TaskContext {
    TaskContext(host)
}
