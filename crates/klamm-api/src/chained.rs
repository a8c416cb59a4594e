//! Sources that run their own transforms and converters, as those in a JVM do.

use std::time::Duration;

use crate::{Boundary, Error, Receipt, SerializedRecord, SourceContext};

/// One poll, after the task's own chain.
#[derive(Debug, Default)]
pub struct Chained {
    /// Every record of the poll, with its position and boundary. An empty offset removes the stored one.
    pub records: Vec<(SerializedRecord, Fate)>,
    /// How the transaction ends after the poll, if it does.
    pub boundary: Option<Boundary>,
    /// Whether the task has wound down, and is not to be polled again.
    pub is_last: bool,
}

/// What the chain made of a record.
#[derive(Debug)]
pub enum Fate {
    Passed,
    Filtered,
    /// The retries are over. The record's key and value are for the log.
    Failed(Box<Error>),
}

/// The next records that the target has settled, which are all of one poll.
#[derive(Debug)]
pub struct Landed {
    /// How many they are, whatever their fate.
    pub count: usize,
    /// Where those that were stored are. The source offsets of the runs count these records from 0.
    pub receipts: Vec<Receipt>,
}

/// When a task's transactions end.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Boundaries {
    Poll,
    Interval(Duration),
    Connector,
}

/// `None` unless the task is delivered exactly once.
pub fn boundaries(context: &SourceContext) -> Option<Boundaries> {
    context.0.boundaries()
}

/// Counts a retry and shows its cause in the status, or with `None` ends that.
pub fn set_waiting(context: &SourceContext, cause: Option<&str>) {
    context.0.set_waiting(cause);
}
