//! Single records, typed or already serialised.

use std::sync::Arc;

use bytes::Bytes;

use crate::{Data, Result, SourceOffset, SourcePartition};

/// A record for the target, whose key, value and headers have the type `D`.
#[derive(Debug, Clone)]
pub struct Record<D> {
    topic: Arc<str>,
    partition: Option<i32>,
    timestamp: Option<i64>,
    key: D,
    value: D,
    headers: Vec<(String, D)>,
    position: Option<(SourcePartition, SourceOffset)>,
}

/// A record that the task's converters will serialise.
pub type TypedRecord = Record<Data>;

/// A record that is ready for Kafka.
pub type SerializedRecord = Record<Option<Bytes>>;

/// The parts of a record that each have a converter.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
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
            position: None,
        }
    }

    /// Sends the record to another topic.
    #[must_use]
    pub fn with_topic(self, topic: impl Into<Arc<str>>) -> Self {
        Self {
            topic: topic.into(),
            ..self
        }
    }

    /// Chooses the target partition.
    #[must_use]
    pub fn with_partition(self, partition: i32) -> Self {
        Self {
            partition: Some(partition),
            ..self
        }
    }

    /// Sets the timestamp, in milliseconds since the epoch.
    #[must_use]
    pub fn with_timestamp(self, timestamp: i64) -> Self {
        Self {
            timestamp: Some(timestamp),
            ..self
        }
    }

    /// Appends a header. Names may repeat.
    #[must_use]
    pub fn with_header(mut self, name: impl Into<String>, value: D) -> Self {
        self.headers.push((name.into(), value));
        self
    }

    /// The offset to store once this record and all before it are acknowledged.
    #[must_use]
    pub fn with_position(self, partition: SourcePartition, offset: SourceOffset) -> Self {
        Self {
            position: Some((partition, offset)),
            ..self
        }
    }

    /// The target topic.
    pub fn topic(&self) -> &Arc<str> {
        &self.topic
    }

    /// The target partition, if one was chosen.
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
    pub fn headers(&self) -> &[(String, D)] {
        &self.headers
    }

    /// Where the record came from, if it has a position.
    pub fn position(&self) -> Option<(&SourcePartition, &SourceOffset)> {
        self.position
            .as_ref()
            .map(|(partition, offset)| (partition, offset))
    }

    /// Converts the headers, then the key, then the value, which is the order Connect uses.
    pub fn convert<T>(
        self,
        mut convert: impl FnMut(Part, &str, D) -> Result<T>,
    ) -> Result<Record<T>> {
        let Self {
            topic,
            partition,
            timestamp,
            key,
            value,
            headers,
            position,
        } = self;
        let headers = headers
            .into_iter()
            .map(|(name, value)| Ok((name, convert(Part::Header, &topic, value)?)))
            .collect::<Result<_>>()?;
        let key = convert(Part::Key, &topic, key)?;
        let value = convert(Part::Value, &topic, value)?;
        Ok(Record {
            topic,
            partition,
            timestamp,
            key,
            value,
            headers,
            position,
        })
    }
}
