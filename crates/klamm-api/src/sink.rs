//! The tasks of sink connectors.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::Deref;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;

use crate::host::{Provenance, SinkHost};
use crate::{Error, Record, Result, SerializedRecord, Settings};

/// One partition of a Kafka topic.
#[derive(Debug, Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct TopicPartition {
    topic: Arc<str>,
    partition: i32,
}

impl TopicPartition {
    /// Names a partition.
    pub fn new(topic: impl Into<Arc<str>>, partition: i32) -> Self {
        let topic = topic.into();
        Self { topic, partition }
    }

    /// The topic.
    pub fn topic(&self) -> &Arc<str> {
        &self.topic
    }

    /// The partition's number.
    pub fn partition(&self) -> i32 {
        self.partition
    }
}

impl fmt::Display for TopicPartition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-{}", self.topic, self.partition)
    }
}

/// For each partition, the offset of the first record that is still to be written.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Offsets(BTreeMap<TopicPartition, i64>);

impl Offsets {
    /// The offset of one partition.
    pub fn get(&self, partition: &TopicPartition) -> Option<i64> {
        self.0.get(partition).copied()
    }

    /// Sets the offset of one partition.
    pub fn set(&mut self, partition: TopicPartition, offset: i64) {
        self.0.insert(partition, offset);
    }

    /// Whether no partition has one.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Each partition with its offset, in order.
    pub fn iter(&self) -> impl Iterator<Item = (&TopicPartition, i64)> {
        self.0
            .iter()
            .map(|(partition, offset)| (partition, *offset))
    }
}

impl FromIterator<(TopicPartition, i64)> for Offsets {
    fn from_iter<I: IntoIterator<Item = (TopicPartition, i64)>>(offsets: I) -> Self {
        Self(offsets.into_iter().collect())
    }
}

/// A [`Record`] as the transforms left it, and where it was read.
#[derive(Debug, Clone)]
pub struct SinkRecord {
    record: Record,
    origin: TopicPartition,
    offset: i64,
    /// What a report sends to the dead-letter topic. Kept only if there is one.
    pub(crate) stored: Option<Box<SerializedRecord>>,
    pub(crate) provenance: Provenance,
}

impl SinkRecord {
    /// Says that `record` was read from `offset` of `origin`.
    pub fn new(origin: TopicPartition, offset: i64, record: Record) -> Self {
        Self {
            record: record.with_offset(offset),
            origin,
            offset,
            stored: None,
            provenance: Provenance::default(),
        }
    }

    /// The partition that it was read from. Offsets belong to this, whatever a transform made of the topic.
    pub fn origin(&self) -> &TopicPartition {
        &self.origin
    }

    /// Its offset there.
    pub fn offset(&self) -> i64 {
        self.offset
    }
}

impl Deref for SinkRecord {
    type Target = Record;

    fn deref(&self) -> &Record {
        &self.record
    }
}

/// Writes the records of some partitions to another system. Its methods are called one at a time.
///
/// ```
/// use std::io::{Write, stdout};
///
/// use klamm_api::{Result, Settings, SinkContext, SinkRecord, SinkTask, async_trait};
///
/// #[derive(Default)]
/// struct Print;
///
/// #[async_trait(?Send)]
/// impl SinkTask for Print {
///     async fn start(&mut self, _: &Settings, _: SinkContext) -> Result<()> {
///         Ok(())
///     }
///
///     async fn put(&mut self, records: &[SinkRecord]) -> Result<()> {
///         for record in records {
///             writeln!(stdout(), "{}: {:?}", record.origin(), record.value().value())?;
///         }
///         Ok(())
///     }
///
///     async fn flush(&mut self) -> Result<()> {
///         Ok(stdout().flush()?)
///     }
/// }
/// ```
#[async_trait(?Send)]
pub trait SinkTask {
    /// Called once, first. It may take as long as it needs, and is cancelled on stop.
    async fn start(&mut self, settings: &Settings, context: SinkContext) -> Result<()>;

    /// The task has gained these partitions. A [`rewind`](SinkContext::rewind) from here precedes their first record.
    async fn open(&mut self, _partitions: &[TopicPartition]) -> Result<()> {
        Ok(())
    }

    /// Takes records, in order within each partition. It may buffer them until [`flush`](Self::flush).
    ///
    /// After a retriable error it gets the same records again. While no records arrive, it is called now and
    /// then with none.
    async fn put(&mut self, records: &[SinkRecord]) -> Result<()>;

    /// Makes all records so far durable.
    async fn flush(&mut self) -> Result<()> {
        Ok(())
    }

    /// Returns the offsets to commit, given those that follow the records so far. By default it flushes, and returns all.
    ///
    /// An offset beyond the given one is ignored. After an error, the task gets every record since the last commit again.
    async fn pre_commit(&mut self, offsets: Offsets) -> Result<Offsets> {
        self.flush().await.map(|()| offsets)
    }

    /// The task has lost these partitions. A last `pre_commit` came first, unless another task may have them already.
    async fn close(&mut self, _partitions: &[TopicPartition]) -> Result<()> {
        Ok(())
    }

    /// Called last, also after a failure.
    async fn stop(&mut self) -> Result<()> {
        Ok(())
    }
}

/// A sink task's link to its worker. Requests take effect before the next `put`.
#[derive(Clone)]
pub struct SinkContext(pub(crate) Rc<dyn SinkHost>);

impl SinkContext {
    /// The partitions that the task has now.
    pub fn assignment(&self) -> Vec<TopicPartition> {
        self.0.assignment()
    }

    /// Reads a partition from `offset` on. For a task that keeps its offsets with its data.
    pub fn rewind(&self, partition: &TopicPartition, offset: i64) -> Result<()> {
        self.0.rewind(partition, offset)
    }

    /// Holds back a partition's records. Like the two methods beside it, it fails for a partition that the task lacks.
    pub fn pause(&self, partition: &TopicPartition) -> Result<()> {
        self.0.set_paused(partition, true)
    }

    /// Ends a [`pause`](Self::pause).
    pub fn resume(&self, partition: &TopicPartition) -> Result<()> {
        self.0.set_paused(partition, false)
    }

    /// Sets how soon `put` is called again: after a retriable error, or if no record arrives. Holds for one call.
    pub fn call_again_within(&self, delay: Duration) {
        self.0.call_again_within(delay);
    }

    /// Asks for a commit before the usual interval has passed.
    pub fn request_commit(&self) {
        self.0.request_commit();
    }

    /// Whether the connector has a dead-letter topic or an error log to [`report`](Self::report) to.
    pub fn takes_reports(&self) -> bool {
        self.0.takes_reports()
    }

    /// Gives up on one record. No commit passes it until the dead-letter topic, if there is one, has stored it.
    ///
    /// Return its error from `put`: it fails unless `errors.tolerance` is `all`.
    /// An [outage](Error::outage) is handed back, since it is no fault of the record.
    pub fn report(&self, record: &SinkRecord, error: Error) -> Result<()> {
        self.0.report(record, error)
    }
}

impl fmt::Debug for SinkContext {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SinkContext").finish_non_exhaustive()
    }
}
