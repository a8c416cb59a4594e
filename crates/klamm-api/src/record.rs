//! Single records, typed or already serialised.

use std::sync::Arc;

use bytes::Bytes;

use crate::{Boundary, Data, SourceOffset, SourcePartition, Text};

/// A record whose key, value and headers have the type `D`.
#[derive(Debug, Clone)]
pub struct Record<D = Data> {
    topic: Arc<str>,
    partition: Option<i32>,
    timestamp: Option<i64>,
    key: D,
    value: D,
    headers: Vec<(Text, D)>,
    pub(crate) offset: Option<i64>,
    pub(crate) position: Option<(SourcePartition, SourceOffset)>,
    boundary: Option<Boundary>,
}

/// A record in the bytes that Kafka stores. `None` is Kafka's null.
pub type SerializedRecord = Record<Option<Bytes>>;

/// The parts of a record that each have a converter.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Part {
    /// The key.
    Key,
    /// The value.
    Value,
    /// The value of a header.
    Header,
}

impl<D> Record<D> {
    /// A record whose partition follows from its key and whose timestamp is the time of sending.
    pub fn new(topic: impl Into<Arc<str>>, key: D, value: D) -> Self {
        Self {
            topic: topic.into(),
            partition: None,
            timestamp: None,
            key,
            value,
            headers: Vec::new(),
            offset: None,
            position: None,
            boundary: None,
        }
    }

    /// Chooses the partition, or with `None` leaves that to the key.
    #[must_use]
    pub fn with_partition(mut self, partition: impl Into<Option<i32>>) -> Self {
        self.set_partition(partition);
        self
    }

    /// Sets the timestamp, in milliseconds since the epoch.
    #[must_use]
    pub fn with_timestamp(mut self, timestamp: impl Into<Option<i64>>) -> Self {
        self.set_timestamp(timestamp);
        self
    }

    /// Appends a header. Names may repeat.
    #[must_use]
    pub fn with_header(mut self, name: impl Into<Text>, value: D) -> Self {
        self.headers.push((name.into(), value));
        self
    }

    /// Says that the record was read from this offset of a Kafka partition.
    #[must_use]
    pub fn with_offset(mut self, offset: i64) -> Self {
        self.offset = Some(offset);
        self
    }

    /// The offset that a source stores once this record and all before it are acknowledged.
    #[must_use]
    pub fn with_position(mut self, partition: SourcePartition, offset: SourceOffset) -> Self {
        self.position = Some((partition, offset));
        self
    }

    /// Ends a source's transaction after this record, even if a transform drops it.
    ///
    /// Without effect unless the task has [`Transactions`](crate::Transactions).
    #[must_use]
    pub fn with_boundary(mut self, boundary: impl Into<Option<Boundary>>) -> Self {
        self.boundary = boundary.into();
        self
    }

    /// How the transaction ends after this record, if it does.
    pub fn boundary(&self) -> Option<Boundary> {
        self.boundary
    }

    /// The topic.
    pub fn topic(&self) -> &Arc<str> {
        &self.topic
    }

    /// The partition, if one was chosen.
    pub fn partition(&self) -> Option<i32> {
        self.partition
    }

    /// The timestamp, if one was set.
    pub fn timestamp(&self) -> Option<i64> {
        self.timestamp
    }

    /// The key.
    pub fn key(&self) -> &D {
        &self.key
    }

    /// The value.
    pub fn value(&self) -> &D {
        &self.value
    }

    /// The headers, in order.
    pub fn headers(&self) -> &[(Text, D)] {
        &self.headers
    }

    /// The Kafka offset that the record was read from. Sinks and mirrors have one, other sources do not.
    pub fn offset(&self) -> Option<i64> {
        self.offset
    }

    /// Where a source's record came from, if it has a position. Transforms do not see it.
    pub fn position(&self) -> Option<(&SourcePartition, &SourceOffset)> {
        self.position
            .as_ref()
            .map(|(partition, offset)| (partition, offset))
    }

    /// Sends the record to another topic.
    pub fn set_topic(&mut self, topic: impl Into<Arc<str>>) {
        self.topic = topic.into();
    }

    /// Chooses the partition, or with `None` leaves that to the key.
    pub fn set_partition(&mut self, partition: impl Into<Option<i32>>) {
        self.partition = partition.into();
    }

    /// Sets the timestamp, in milliseconds since the epoch.
    pub fn set_timestamp(&mut self, timestamp: impl Into<Option<i64>>) {
        self.timestamp = timestamp.into();
    }

    /// The key, to change it.
    pub fn key_mut(&mut self) -> &mut D {
        &mut self.key
    }

    /// The value, to change it.
    pub fn value_mut(&mut self) -> &mut D {
        &mut self.value
    }

    /// The headers, to change them.
    pub fn headers_mut(&mut self) -> &mut Vec<(Text, D)> {
        &mut self.headers
    }
}
