//! The worker's side of the contexts. Plugins have no use for it, and it is not part of the stable API.

use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;

pub use crate::budget::{MemoryPool, Reserve};
use crate::{
    Boundary, Budget, ConnectorContext, Error, Record, Report, Result, Route, SerializedRecord,
    SinkContext, SinkRecord, SourceContext, SourceOffset, SourcePartition, TopicPartition,
    Transactions,
};

/// Serves a [`ConnectorContext`].
pub trait ConnectorHost: Send + Sync {
    fn reconfigure_tasks(&self);
    fn fail(&self, error: Error);
    fn set_problems(&self, problems: Vec<String>);
    fn set_not_mirrored(&self, _reasons: BTreeMap<String, String>) {}
    fn has_java_workers(&self) -> bool {
        false
    }
}

/// Serves a [`SourceContext`].
#[async_trait]
pub trait SourceHost: Send + Sync {
    async fn offsets(&self, partitions: &[SourcePartition]) -> Result<Vec<Option<SourceOffset>>>;
    fn budget(&self) -> &Budget;
    /// Returns the new route's index.
    fn add_route(&self, name: &str, topic: &str, partition: i32) -> usize;
    fn report(&self, route: &Route, report: Report);
    fn set_problems(&self, _problems: Vec<String>) {}
    fn set_groups(&self, _groups: Groups) {}
    fn mark_synced(&self) {}
    fn transactions(&self) -> Option<Transactions> {
        None
    }
}

/// Where a consumer group stands in one partition of a mirror's source.
#[derive(Debug)]
pub struct GroupPosition {
    pub group: Arc<str>,
    pub topic: Arc<str>,
    pub partition: i32,
    pub offset: i64,
    pub target_topic: Arc<str>,
    /// The same place on the target, or why there is none.
    pub translation: Result<i64, String>,
    pub is_exact: bool,
}

/// The positions of each group.
pub type Groups = Arc<[Arc<[GroupPosition]>]>;

/// Replaces the consumer groups that the dashboard lists for a checkpoint task.
pub fn set_groups(context: &SourceContext, groups: Groups) {
    context.0.set_groups(groups);
}

pub fn transactions() -> Transactions {
    Transactions::new()
}

/// What the task has asked for since the last call.
pub fn take_boundary(transactions: &Transactions) -> Result<Option<Boundary>> {
    transactions.take()
}

pub fn connector_context(host: Arc<dyn ConnectorHost>) -> ConnectorContext {
    ConnectorContext(host)
}

pub fn source_context(host: Arc<dyn SourceHost>) -> SourceContext {
    SourceContext(host)
}

/// Serves a [`SinkContext`].
pub trait SinkHost {
    fn assignment(&self) -> Vec<TopicPartition>;
    fn rewind(&self, partition: &TopicPartition, offset: i64) -> Result<()>;
    fn set_paused(&self, partition: &TopicPartition, paused: bool) -> Result<()>;
    fn call_again_within(&self, delay: Duration);
    fn request_commit(&self);
    fn takes_reports(&self) -> bool;
    fn report(&self, record: &SinkRecord, error: Error) -> Result<()>;
}

pub fn sink_context(host: Rc<dyn SinkHost>) -> SinkContext {
    SinkContext(host)
}

pub fn take_position<D>(record: &mut Record<D>) -> Option<(SourcePartition, SourceOffset)> {
    record.position.take()
}

/// Keeps the bytes that `record` was made from, for a dead-letter topic.
pub fn keep_stored(record: &mut SinkRecord, stored: SerializedRecord) {
    record.stored = Some(Box::new(stored));
}

pub fn stored(record: &SinkRecord) -> Option<&SerializedRecord> {
    record.stored.as_deref()
}

pub fn set_offset<D>(record: &mut Record<D>, offset: Option<i64>) {
    record.offset = offset;
}
