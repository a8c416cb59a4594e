//! Source connectors and their tasks.
//!
//! Every connector and every task is built, called and dropped on a thread of its own, inside a
//! single-threaded Tokio runtime. None of them needs to be `Send`, and blocking stalls only the plugin itself.

use async_trait::async_trait;

use crate::{
    Batch, ConnectorContext, Definition, Receipt, Result, Route, SerializedRecord, SettingError,
    Settings, SourceOffset, SourcePartition, TaskContext, TypedRecord,
};

/// Divides the work of copying a source into tasks.
#[async_trait(?Send)]
pub trait SourceConnector {
    /// The connector's own settings. Called on an instance that is never started, as are the next two methods.
    fn definitions(&self) -> Vec<Definition> {
        Vec::new()
    }

    /// Finds the mistakes that the definitions do not. Any error refuses the configuration.
    async fn validate(&mut self, _settings: &Settings) -> Result<Vec<SettingError>> {
        Ok(Vec::new())
    }

    /// Called before a user's change to the offsets is stored, which an error prevents. `None` removes an offset.
    ///
    /// Returns whether the connector keeps no other offsets, or has changed those too.
    async fn alter_offsets(
        &mut self,
        _settings: &Settings,
        _offsets: &[(SourcePartition, Option<SourceOffset>)],
    ) -> Result<bool> {
        Ok(false)
    }

    /// Called once, first. It may take as long as it needs, and is cancelled on stop.
    async fn start(&mut self, settings: &Settings, context: ConnectorContext) -> Result<()>;

    /// The settings of at most `max_tasks` tasks. A task restarts only when its settings change.
    async fn task_settings(&mut self, max_tasks: usize) -> Result<Vec<Settings>>;

    /// Called last, also after a failed start.
    async fn stop(&mut self) -> Result<()> {
        Ok(())
    }
}

/// What one [`poll`](SourceTask::poll) yields.
#[derive(Debug)]
#[non_exhaustive]
pub enum Output {
    /// Records for the task's converters.
    Typed(Vec<TypedRecord>),
    /// Records that need no conversion.
    Serialized(Vec<SerializedRecord>),
    /// Whole Kafka batches, in order within each route.
    Batches(Vec<Batch>),
}

/// Reads one part of a source.
#[async_trait(?Send)]
pub trait SourceTask {
    /// Called once, first. It may take as long as it needs, and is cancelled on stop.
    async fn start(&mut self, settings: &Settings, context: TaskContext) -> Result<()>;

    /// Called once after a successful start, for the half of the task that hears back from the runtime.
    fn feedback(&mut self) -> Option<Box<dyn Feedback>> {
        None
    }

    /// Waits for data. It is suspended while the task is paused, and cancelled only when the task stops.
    async fn poll(&mut self) -> Result<Output>;

    /// Called last, after the final commit or a failure.
    async fn stop(&mut self) -> Result<()> {
        Ok(())
    }
}

/// Hears what became of a task's output. Its methods run on the task's thread while `poll` waits.
#[async_trait(?Send)]
pub trait Feedback {
    /// The target has settled more of a route. Receipts of one route arrive in order.
    fn acknowledged(&mut self, _receipt: &Receipt) {}

    /// The runtime dropped all of the route's data from source offset `rewind_to` on.
    ///
    /// Yield nothing more for the route until [`resume`](Self::resume), and then go on from that offset.
    fn pause(&mut self, route: &Route, rewind_to: i64);

    /// Ends a pause.
    fn resume(&mut self, route: &Route);

    /// Returns records that join the next commit, whose positions are those of the receipts so far.
    ///
    /// They are stored before the positions, and each commit is complete before the next begins.
    async fn before_commit(&mut self) -> Result<Vec<SerializedRecord>> {
        Ok(Vec::new())
    }

    /// The commit is stored.
    async fn committed(&mut self) -> Result<()> {
        Ok(())
    }
}
