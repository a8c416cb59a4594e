//! The tasks of source connectors.

use async_trait::async_trait;

use crate::host::{Chained, Landed};
use crate::{Batch, Receipt, Record, Result, Route, SerializedRecord, Settings, SourceContext};

/// What one [`poll`](SourceTask::poll) yields.
#[derive(Debug)]
#[non_exhaustive]
pub enum Output {
    /// Records for the task's converters.
    Typed(Vec<Record>),
    /// Records that need no conversion. They fail a task whose connector has transforms.
    Serialized(Vec<SerializedRecord>),
    /// Whole Kafka batches, in order within each route.
    Batches(Vec<Batch>),
    /// The source offsets at which routes start that have yielded nothing yet. A commit follows at once, which
    /// stores the offset before each as its route's position. A start at 0 has no such offset.
    Starts(Vec<(Route, i64)>),
    #[doc(hidden)]
    Chained(Chained),
}

/// Reads one part of a source.
///
/// ```
/// use klamm_api::*;
///
/// /// Counts the seconds that it runs, across restarts.
/// #[derive(Default)]
/// struct Clock(i64);
///
/// fn partition() -> SourcePartition {
///     SourcePartition::new(&[("clock", Field::Text("main"))])
/// }
///
/// #[async_trait(?Send)]
/// impl SourceTask for Clock {
///     async fn start(&mut self, _: &Settings, context: SourceContext) -> Result<()> {
///         let stored = context.offset(&partition()).await?;
///         self.0 = stored.and_then(|offset| offset.integer("tick")).unwrap_or(0);
///         Ok(())
///     }
///
///     async fn poll(&mut self) -> Result<Output> {
///         tokio::time::sleep(std::time::Duration::from_secs(1)).await;
///         self.0 += 1;
///         let record = Record::new("ticks", Data::default(), Data::new(Schema::INT64, self.0));
///         let offset = SourceOffset::new(&[("tick", Field::Integer(self.0))]);
///         Ok(Output::Typed(vec![record.with_position(partition(), offset)]))
///     }
/// }
/// ```
#[async_trait(?Send)]
pub trait SourceTask {
    /// Called once, first. It may take as long as it needs, and is cancelled on stop.
    async fn start(&mut self, settings: &Settings, context: SourceContext) -> Result<()>;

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

    /// Called first, if the worker can run foreign classes.
    #[doc(hidden)]
    fn lend(&mut self, _foreign: std::sync::Arc<dyn crate::host::Foreign>) {}
}

/// Hears what became of a task's output. Its methods run on the task's thread while `poll` waits.
#[async_trait(?Send)]
pub trait Feedback {
    /// The target has settled more of a route. Receipts of one route arrive in order.
    ///
    /// With exactly-once delivery the data is not committed yet. If its transaction fails, so does the task.
    fn acknowledged(&mut self, _receipt: &Receipt) {}

    /// The runtime dropped all of the route's data from source offset `rewind_to` on.
    ///
    /// Yield nothing more for the route until [`resume`](Self::resume), and then go on from that offset.
    fn pause(&mut self, route: &Route, rewind_to: i64);

    /// Ends a pause.
    fn resume(&mut self, route: &Route);

    /// Returns records that join the next commit, whose positions are those of the receipts so far.
    ///
    /// They are stored before the positions, and each commit is complete before the next begins. With
    /// exactly-once delivery, one transaction holds them, the positions, and just the data of those receipts.
    /// They need keys, and topics that the task's data does not go to.
    async fn before_commit(&mut self) -> Result<Vec<SerializedRecord>> {
        Ok(Vec::new())
    }

    /// The commit is stored. [`SourceContext::offsets`] now shows how far, for a source that acknowledges upstream.
    async fn committed(&mut self) -> Result<()> {
        Ok(())
    }

    /// Whether the task yields [`Output::Chained`], and hears the two calls below.
    #[doc(hidden)]
    fn is_chained(&self) -> bool {
        false
    }

    /// The target has settled more records, in the order of the polls.
    #[doc(hidden)]
    async fn landed(&mut self, _landed: &[Landed]) {}

    /// The task is about to stop. Its `poll` is not cancelled: it yields what was read ahead, and then its last.
    #[doc(hidden)]
    async fn wind_down(&mut self) {}
}
