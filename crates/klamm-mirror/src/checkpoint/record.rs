//! A checkpoint, in the bytes that Java's `MirrorClient` reads.

use std::sync::Arc;

use klamm_api::{Field, SerializedRecord, SourceOffset, SourcePartition};
use klamm_kafka::TopicPartition;

use crate::wire::{Fields, put_text};

const VERSION: i16 = 0;

/// Both offsets are those of the next record to read.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Checkpoint {
    pub group: Arc<str>,
    /// Under its name on the target.
    pub partition: TopicPartition,
    pub upstream: i64,
    pub downstream: i64,
    pub metadata: String,
}

impl Checkpoint {
    fn key(&self) -> Vec<u8> {
        let mut key = Vec::new();
        put_text(&mut key, &self.group);
        put_text(&mut key, &self.partition.topic);
        key.extend(self.partition.partition.to_be_bytes());
        key
    }

    fn value(&self) -> Vec<u8> {
        let mut value = Vec::from(VERSION.to_be_bytes());
        value.extend(self.upstream.to_be_bytes());
        value.extend(self.downstream.to_be_bytes());
        put_text(&mut value, &self.metadata);
        value
    }

    /// With the position that Java stores for it, which nothing reads.
    pub fn record(&self, topic: &Arc<str>) -> SerializedRecord {
        let source = SourcePartition::new(&[
            ("group", Field::Text(&self.group)),
            ("topic", Field::Text(&self.partition.topic)),
            ("partition", Field::Integer(self.partition.partition.into())),
        ]);
        let [key, value] = [self.key(), self.value()].map(|bytes| Some(bytes.into()));
        SerializedRecord::new(topic.clone(), key, value)
            .with_partition(0)
            .with_position(source, SourceOffset::new(&[("offset", Field::Integer(0))]))
    }

    /// `None` if the bytes are not a checkpoint of the known version.
    pub fn read(key: &[u8], value: &[u8]) -> Option<Self> {
        let (mut key, mut value) = (Fields(key), Fields(value));
        value.i16().filter(|version| *version == VERSION)?;
        Some(Self {
            group: key.text()?.into(),
            partition: TopicPartition {
                topic: key.text()?.into(),
                partition: key.i32()?,
            },
            upstream: value.i64()?,
            downstream: value.i64().filter(|offset| *offset >= 0)?,
            metadata: value.text()?.into(),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_bytes_are_javas() {
        let key = b"\0\x01g\0\x03A.t\0\0\0\x01";
        let value = b"\0\0\0\0\0\0\0\0\x01\x2d\0\0\0\0\0\0\0\x65\0\x01m";
        let checkpoint = Checkpoint::read(key, value).unwrap();
        assert_eq!(
            (
                checkpoint.partition.to_string(),
                checkpoint.upstream,
                checkpoint.downstream
            ),
            ("A.t-1".into(), 301, 101)
        );
        assert_eq!(
            (checkpoint.key(), checkpoint.value()),
            (key.into(), value.into())
        );
        let record = checkpoint.record(&"c".into());
        let (source, offset) = record.position().unwrap();
        assert_eq!(
            source.json(),
            r#"{"partition":1,"topic":"A.t","group":"g"}"#
        );
        assert_eq!(offset.json(), r#"{"offset":0}"#);

        assert!((0..value.len()).all(|cut| Checkpoint::read(key, &value[..cut]).is_none()));
        assert_eq!(
            Checkpoint::read(key, &[b"\0\x01", &value[2..]].concat()),
            None
        );
    }

    #[test]
    fn fuzz_checkpoints() {
        let sample =
            b"\0\x01g\0\x03A.t\0\0\0\x01\t\0\0\0\0\0\0\0\0\x01\x2d\0\0\0\0\0\0\0\x65\0\x01m";
        klamm_fuzz::fuzz(&[sample], |input| {
            let (key, value) = klamm_fuzz::records(input).next()?;
            let found = Checkpoint::read(key, value?)?;
            assert_eq!(Checkpoint::read(&found.key(), &found.value()), Some(found));
            Some(())
        });
    }
}
