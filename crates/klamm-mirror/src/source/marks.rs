//! What the mirror stores beside each of Java's positions, in a compacted topic of its own on the target.

use std::sync::Arc;

use klamm_api::{Bytes, SerializedRecord};
use klamm_kafka::{
    Client, Code, LogTable, Metadata, NewTopic, Result, ensure_compacted, read_log, retry,
};
use klamm_records::Record;
use serde::{Deserialize, Serialize};
use tracing::warn;

use crate::MirrorConfig;

const VERSION: u32 = 1;
/// Marks are written often, so small segments keep the part that compaction has not reached quick to read.
const SEGMENT_BYTES: usize = 16 << 20;

/// Tells a topic from another of the same name. An id is absent where the broker has none.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Identity {
    pub cluster: Option<Arc<str>>,
    pub topic: Option<Arc<str>>,
}

impl Identity {
    pub fn of(metadata: &Metadata, topic: &str) -> Self {
        let id = metadata.topic(topic).ok().and_then(|topic| topic.id);
        Self {
            cluster: metadata.cluster_id.as_deref().map(Arc::from),
            topic: id.map(|id| id.to_string().into()),
        }
    }

    pub fn is_other_cluster(&self, other: &Self) -> bool {
        self.cluster.is_some() && other.cluster.is_some() && self.cluster != other.cluster
    }

    pub fn is_other_topic(&self, other: &Self) -> bool {
        self.topic.is_some() && other.topic.is_some() && self.topic != other.topic
    }

    /// Takes the ids that `seen` has, and keeps the others.
    pub fn update(&mut self, seen: &Self) {
        self.cluster = seen.cluster.clone().or(self.cluster.take());
        self.topic = seen.topic.clone().or(self.topic.take());
    }
}

/// The first offset that was read from a leader epoch.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct EpochStart {
    pub epoch: i32,
    pub offset: i64,
}

/// A record's fingerprint, which stands in for a topic id on brokers that have none.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Anchor {
    pub offset: i64,
    pub hash: u32,
}

impl Anchor {
    pub fn of(record: &Record<'_>) -> Self {
        let timestamp = record.timestamp.unwrap_or(-1).to_be_bytes();
        let parts = [
            &timestamp,
            record.key.unwrap_or_default(),
            record.value.unwrap_or_default(),
        ];
        Self {
            offset: record.offset,
            hash: parts.into_iter().fold(0, crc32c::crc32c_append),
        }
    }
}

/// How far one partition is copied, and from which log to which.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Mark {
    /// The position in Java's topic that the other fields belong to.
    pub position: Option<i64>,
    /// The first offset that is not settled. Markers and gaps put it beyond the position.
    pub scanned: i64,
    /// The latest few, oldest first.
    pub epochs: Vec<EpochStart>,
    pub anchor: Option<Anchor>,
    pub source: Identity,
    pub target: Identity,
}

/// A mark is stored before its position, so after a crash in between, the one before it is the one that fits.
#[derive(Debug, Serialize, Deserialize)]
struct Stored {
    version: u32,
    current: Mark,
    previous: Option<Mark>,
}

/// The mark that fits the stored `position`. If something else has moved the position, the position wins.
pub(super) fn resume(name: &str, position: Option<i64>, stored: Option<&Bytes>) -> Option<Mark> {
    let stored = stored.and_then(|value| {
        let stored = serde_json::from_slice::<Stored>(value)
            .ok()
            .filter(|stored| stored.version == VERSION);
        if stored.is_none() {
            warn!(
                partition = name,
                "the stored state of {name} has an unknown format, so its position alone is used"
            );
        }
        stored
    });
    let mut marks = stored
        .into_iter()
        .flat_map(|stored| [Some(stored.current), stored.previous])
        .flatten();
    let alone = position.map(|last| Mark {
        position,
        scanned: last.saturating_add(1),
        ..Mark::default()
    });
    marks.find(|mark| mark.position == position).or(alone)
}

/// The topic of a flow's marks, as it is created on a target with this many brokers.
pub fn state_topic(config: &MirrorConfig, brokers: usize) -> NewTopic {
    NewTopic {
        name: config.state_topic.as_str().into(),
        partitions: 1,
        // No position is stored while this topic is down, so it has the offsets topic's usual replicas.
        replication_factor: config
            .replication_factor
            .max(3)
            .min(brokers.try_into().unwrap_or(i16::MAX)),
        configs: [("segment.bytes".into(), SEGMENT_BYTES.to_string())].into(),
    }
}

/// The topic of one flow's marks.
pub(super) struct MarkTopic(Arc<str>);

impl MarkTopic {
    /// Creates the topic if it is missing, and reads it. `None` if the client may not use it.
    pub async fn open(config: &MirrorConfig, target: &Client) -> Result<Option<(Self, LogTable)>> {
        let name: Arc<str> = config.state_topic.as_str().into();
        let read = async {
            let brokers = retry("looking up the target", || target.metadata(&[]))
                .await?
                .broker_count;
            match ensure_compacted(target, state_topic(config, brokers)).await? {
                true => Ok(LogTable::new()),
                false => read_log(target, &name).await,
            }
        };
        match read.await {
            Ok(table) => Ok(Some((Self(name), table))),
            Err(error) if error.is_denied() || error.code() == Some(Code::PolicyViolation) => {
                warn!(
                    "cannot use the topic {name}, so a source that changes between runs may go unnoticed: {error}"
                );
                Ok(None)
            }
            Err(error) => Err(error),
        }
    }

    pub fn record(&self, key: Bytes, current: Mark, previous: Option<Mark>) -> SerializedRecord {
        let value = serde_json::to_vec(&Stored {
            version: VERSION,
            current,
            previous,
        });
        SerializedRecord::new(
            self.0.clone(),
            Some(key),
            Some(value.expect("a mark is plain data").into()),
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// What users have stored must open in every later release.
    const FORMAT_1: &str = r#"{"version":1,
        "current":{"position":19,"scanned":21,"epochs":[{"epoch":2,"offset":5}],"anchor":{"offset":19,"hash":7},
            "source":{"cluster":"a","topic":null},"target":{"cluster":"b","topic":"t"}},
        "previous":{"position":9,"scanned":12,"epochs":[],"anchor":null,
            "source":{"cluster":"a","topic":null},"target":{"cluster":"b","topic":"t"}}}"#;

    fn scanned(position: Option<i64>, stored: &'static str) -> Option<i64> {
        resume("t-0", position, Some(&Bytes::from(stored))).map(|mark| mark.scanned)
    }

    #[test]
    fn the_mark_that_belongs_to_the_position_is_used() {
        assert_eq!(scanned(Some(19), FORMAT_1), Some(21));
        assert_eq!(scanned(Some(9), FORMAT_1), Some(12));
    }

    #[test]
    fn a_moved_or_deleted_position_wins() {
        assert_eq!(scanned(Some(14), FORMAT_1), Some(15));
        assert_eq!(scanned(None, FORMAT_1), None);
        assert_eq!(scanned(Some(19), r#"{"version":2}"#), Some(20));
    }
}
