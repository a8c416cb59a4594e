//! The worker's side of the contexts. Plugins have no use for it, and it is not part of the stable API.

use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;

pub use crate::budget::{MemoryPool, Reserve};
pub use crate::chained::{Boundaries, Chained, Fate, Landed, boundaries, set_waiting};
pub use crate::examined::{Examined, Judged, Subject};
pub use crate::foreign::{Batching, Foreign, MirrorClasses, Question, Scope, Thrown};
use crate::{
    Boundary, Budget, ConnectorContext, Error, Record, Report, Result, Route, SerializedRecord,
    SinkContext, SinkRecord, SourceContext, SourceOffset, SourcePartition, TopicPartition,
    Transactions,
};

/// Serves a [`ConnectorContext`].
#[async_trait]
pub trait ConnectorHost: Send + Sync {
    fn reconfigure_tasks(&self);
    fn fail(&self, error: Error);
    fn set_problems(&self, problems: Vec<String>);
    fn set_not_mirrored(&self, _reasons: BTreeMap<String, String>) {}
    fn has_java_workers(&self) -> bool {
        false
    }
    async fn offsets(&self, partitions: &[SourcePartition]) -> Result<Vec<Option<SourceOffset>>> {
        Ok(vec![None; partitions.len()])
    }
}

/// The stored offsets of a source, for its connector.
pub async fn connector_offsets(
    context: &ConnectorContext,
    partitions: &[SourcePartition],
) -> Result<Vec<Option<SourceOffset>>> {
    context.0.offsets(partitions).await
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
    fn set_waiting(&self, _cause: Option<&str>) {}
    fn boundaries(&self) -> Option<Boundaries> {
        None
    }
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
    fn foreign(self: Rc<Self>) -> Option<Rc<dyn ForeignSinkHost>> {
        None
    }
}

/// Serves a sink task that takes plain bytes and runs its own chain. `at` is where a record was read.
#[async_trait(?Send)]
pub trait ForeignSinkHost: SinkHost {
    /// Gives up on a record of the running `put` that the chain has failed on, and says whether that is tolerated.
    /// If not, `put` must take exactly the records before it. The task then fails.
    fn skip(&self, at: (&TopicPartition, i64), record: &SerializedRecord, error: Error) -> bool;
    /// Like [`SinkHost::report`], for a task that has kept the bytes itself.
    fn report_bytes(
        &self,
        at: (&TopicPartition, i64),
        record: &SerializedRecord,
        error: Error,
    ) -> Result<()>;
    /// Waits until the broker has the dead letters so far. It works during any call of the task.
    async fn store_reports(&self) -> Result<()>;
    /// Shows why the chain waits, or that it does so no more.
    fn set_waiting(&self, cause: Option<&str>);
    /// Fails the task, also between its calls.
    fn fail(&self, error: Error);
    /// Completes when the task is to stop.
    async fn halted(&self);
    fn membership(&self) -> Membership;
    /// The offsets that the consumer group has stored.
    async fn committed(&self, partitions: &[TopicPartition]) -> Result<crate::Offsets>;
}

/// A sink task's place in its consumer group.
#[derive(Debug)]
pub struct Membership {
    pub group: String,
    pub member: String,
    pub generation: i32,
}

/// What a record takes from the batch that it was read in.
#[derive(Debug, Clone, Copy, Default)]
pub struct Provenance {
    pub leader_epoch: Option<i32>,
    /// `None` for a format without timestamps.
    pub is_append_time: Option<bool>,
}

pub fn provenance(record: &SinkRecord) -> Provenance {
    record.provenance
}

#[inline]
pub fn set_provenance(record: &mut SinkRecord, provenance: Provenance) {
    record.provenance = provenance;
}

pub fn foreign_sink_host(context: &SinkContext) -> Option<Rc<dyn ForeignSinkHost>> {
    context.0.clone().foreign()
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

pub fn thrown(error: &Error) -> Option<&Thrown> {
    error.thrown.as_deref()
}

pub fn with_thrown(mut error: Error, thrown: Thrown) -> Error {
    error.thrown = Some(Box::new(thrown));
    error
}
