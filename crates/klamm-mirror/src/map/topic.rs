//! The map's topic on the target, and its keys.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use klamm_api::{Bytes, SerializedRecord};
use klamm_kafka::{LogPlace, LogRecord, TopicPartition};
use tracing::warn;

use super::chunk::{Chunk, Sequence};
use crate::follower::Table;
use crate::identity::Identity;
use crate::wire::put_text;

pub(crate) const KEY: &str = "klamm.offset.map.topic";

pub(crate) fn default_name(source_alias: &str) -> String {
    format!("mm2-offset-map.{source_alias}.internal")
}

/// How the keys of one partition's chunks begin. A chunk's number follows.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(crate) struct Stem(Vec<u8>);

impl Stem {
    pub fn new(source: &TopicPartition, remote_topic: &str) -> Self {
        let mut bytes = Vec::new();
        put_text(&mut bytes, &source.topic);
        bytes.extend(source.partition.to_be_bytes());
        put_text(&mut bytes, remote_topic);
        Self(bytes)
    }

    /// The record that stores a chunk, or deletes it.
    pub fn record(
        &self,
        topic: &Arc<str>,
        (sequence, chunk): (Sequence, Option<Chunk>),
    ) -> SerializedRecord {
        let key = Bytes::from([&self.0[..], &sequence.to_be_bytes()].concat());
        let value = chunk.map(|chunk| chunk.encode().into());
        SerializedRecord::new(topic.clone(), Some(key), value)
    }
}

/// Reads the topic's records, and warns once of those that it cannot.
#[derive(Default)]
pub(super) struct Decoder {
    has_warned: bool,
}

impl Decoder {
    /// A deletion has no chunk.
    pub fn read(&mut self, record: &LogRecord) -> Option<(Stem, Sequence, Option<Chunk>)> {
        let (stem, sequence) = record.key.split_last_chunk()?;
        let chunk = record.value.as_ref().map(|value| {
            Chunk::decode(value).unwrap_or_else(|| {
                if !std::mem::replace(&mut self.has_warned, true) {
                    warn!("part of the offset map has an unknown format, so groups that stand in it will repeat records");
                }
                // It says nothing, and keeps its number from being used again.
                Chunk::of_syncs(std::iter::empty(), Identity::default())
            })
        });
        Some((Stem(stem.into()), Sequence::from_be_bytes(*sequence), chunk))
    }
}

/// As much of each chunk as `T` keeps.
pub(crate) struct Chunks<T> {
    pub by_partition: HashMap<Stem, BTreeMap<Sequence, T>>,
    decoder: Decoder,
}

impl<T> Default for Chunks<T> {
    fn default() -> Self {
        Self {
            by_partition: HashMap::new(),
            decoder: Decoder::default(),
        }
    }
}

impl<T: From<Chunk>> Table for Chunks<T> {
    fn apply(&mut self, record: LogRecord, _: LogPlace, _: Option<i64>) {
        if let Some((stem, sequence, chunk)) = self.decoder.read(&record) {
            let chunks = self.by_partition.entry(stem).or_default();
            match chunk {
                Some(chunk) => chunks.insert(sequence, chunk.into()),
                None => chunks.remove(&sequence),
            };
        }
    }
}
