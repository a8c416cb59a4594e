//! What the mirror stores beside each of Java's positions, in a compacted topic of its own on the target.

use std::sync::Arc;

use klamm_api::{Bytes, SerializedRecord};
use klamm_kafka::{Client, LogTable, Result, read_log};
use klamm_records::Record;
use serde::{Deserialize, Serialize};
use tracing::warn;

use super::own_topics;
use crate::MirrorConfig;
use crate::identity::Identity;

const VERSION: u32 = 1;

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

/// The topic of one flow's marks.
pub(super) struct MarkTopic(Arc<str>);

impl MarkTopic {
    /// Creates the topic if it is missing, and reads it. `None` if the client may not use it.
    pub async fn open(config: &MirrorConfig, target: &Client) -> Result<Option<(Self, LogTable)>> {
        let name: Arc<str> = config.state_topic.as_str().into();
        let loss = "a source that changes between runs may go unnoticed";
        let table = own_topics::open(config, target, &name, loss, read_log(target, &name)).await?;
        Ok(table.map(|table| (Self(name), table)))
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
    const FORMAT_1: &str = include_str!("../../../../fixtures/mirror-state-1.json");

    fn scanned(position: Option<i64>, stored: &'static str) -> Option<i64> {
        resume("t-0", position, Some(&Bytes::from(stored))).map(|mark| mark.scanned)
    }

    #[test]
    fn format_1_opens_whole_and_is_what_is_written() {
        let stored: Stored = serde_json::from_str(FORMAT_1).unwrap();
        let record = MarkTopic("t".into()).record(Bytes::new(), stored.current, stored.previous);
        assert_eq!(record.value().as_ref().unwrap(), FORMAT_1.trim_end());
    }

    #[test]
    fn fuzz_marks() {
        klamm_fuzz::fuzz(&[FORMAT_1], |input| {
            let mark = resume("t-0", Some(19), Some(&input.to_vec().into()));
            mark.filter(|own| own.anchor.is_some())
        });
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
