//! What a plugin can ask of the worker, and tell it.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use crate::host::{ConnectorHost, SourceHost};
use crate::{Budget, Error, Result, Route, SourceOffset, SourcePartition, Transactions};

/// A connector's link to its worker.
#[derive(Clone)]
pub struct ConnectorContext(pub(crate) Arc<dyn ConnectorHost>);

impl ConnectorContext {
    /// Has [`task_settings`](crate::Connector::task_settings) called again.
    pub fn reconfigure_tasks(&self) {
        self.0.reconfigure_tasks();
    }

    /// Fails the connector, from work that it runs in the background.
    pub fn fail(&self, error: Error) {
        self.0.fail(error);
    }

    /// Replaces the troubles that the status lists for the connector. The new ones are logged.
    pub fn set_problems(&self, problems: Vec<String>) {
        self.0.set_problems(problems);
    }

    /// Replaces the source's topics that the status lists as left out, each with the reason. None is logged.
    pub fn set_not_mirrored(&self, reasons: BTreeMap<String, String>) {
        self.0.set_not_mirrored(reasons);
    }

    /// Whether Java's workers are in the group at the moment, so that a task may run as the Java class of its name.
    pub fn has_java_workers(&self) -> bool {
        self.0.has_java_workers()
    }
}

/// Something that an operator must be able to see about a route.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Report {
    /// Copying starts, or starts again, at this source offset.
    StartsAt(i64),
    /// The source has data up to this offset.
    EndsAt(i64),
    /// These source offsets were gone before they could be copied, for the given cause.
    Lost(Range<i64>, String),
    /// The source no longer continues what was copied, for the given cause.
    Diverged(String),
    /// The task cannot read the route, for the given cause.
    Held(String),
    /// The task reads the route again.
    Released,
    /// This many records were copied although their transaction was aborted.
    CopiedAborted(u64),
}

/// A source task's link to its worker.
#[derive(Clone)]
pub struct SourceContext(pub(crate) Arc<dyn SourceHost>);

impl SourceContext {
    /// The stored offset of one partition. For many, [`offsets`](Self::offsets) is faster.
    pub async fn offset(&self, partition: &SourcePartition) -> Result<Option<SourceOffset>> {
        let mut stored = self.offsets(std::slice::from_ref(partition)).await?;
        Ok(stored.pop().flatten())
    }

    /// The stored offset of each partition. Offsets that are not yet durable are never returned.
    pub async fn offsets(
        &self,
        partitions: &[SourcePartition],
    ) -> Result<Vec<Option<SourceOffset>>> {
        self.0.offsets(partitions).await
    }

    /// Present if the task must end its own transactions: the worker delivers exactly once, and the connector has
    /// `transaction.boundary=connector`. Such a task cannot yield whole batches.
    pub fn transactions(&self) -> Option<Transactions> {
        self.0.transactions()
    }

    /// The memory that this connector's batches may hold.
    pub fn budget(&self) -> &Budget {
        self.0.budget()
    }

    /// Opens a route from `source`, which logs and the status will call `name`.
    ///
    /// A task fails if its batches reach one partition by two routes, or a partition that its single records go to.
    pub fn route(
        &self,
        name: String,
        source: SourcePartition,
        topic: &str,
        partition: i32,
    ) -> Route {
        let index = self.0.add_route(&name, topic, partition);
        Route::new(index, name, source, topic, partition)
    }

    /// Passes `report` to the log, the status and the metrics.
    pub fn report(&self, route: &Route, report: Report) {
        self.0.report(route, report);
    }

    /// Replaces the troubles that the status lists for the task. The new ones are logged.
    pub fn set_problems(&self, problems: Vec<String>) {
        self.0.set_problems(problems);
    }

    /// For a task that works in rounds: one has succeeded. The status and the metrics show how long ago.
    pub fn mark_synced(&self) {
        self.0.mark_synced();
    }
}

impl fmt::Debug for ConnectorContext {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ConnectorContext").finish_non_exhaustive()
    }
}

impl fmt::Debug for SourceContext {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SourceContext").finish_non_exhaustive()
    }
}
