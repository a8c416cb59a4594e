//! What is kept of each record, and of one side of a partition.

use std::io::Result;

use klamm_records::Record;
use sha2::{Digest as _, Sha256};

use super::spool::Spool;

/// In place of a timestamp that a mirror does not keep.
pub(super) const ANY_TIME: i64 = i64::MIN;

#[derive(Debug, Clone, Copy)]
pub(super) struct Digest {
    /// Of the key, where logs are compared by key.
    pub key: [u64; 2],
    pub offset: i64,
    /// Of the key, value and headers. The lowest bit marks a tombstone.
    pub content: [u64; 2],
    pub timestamp: i64,
}

impl Digest {
    pub fn of(record: &Record<'_>, timestamp: i64, by_key: bool) -> Self {
        let headers = record.headers.iter();
        let headers = headers.flat_map(|(name, value)| [Some(name), value]);
        let [high, low] = hash([record.key, record.value].into_iter().chain(headers));
        let content = [high, low & !1 | u64::from(record.value.is_none())];
        Self {
            key: match record.key {
                Some(key) if by_key => hash([Some(key)]),
                _ => content,
            },
            offset: record.offset,
            content,
            timestamp,
        }
    }

    pub fn is_tombstone(&self) -> bool {
        self.content[1] & 1 == 1
    }

    /// Whether one can be a copy of the other.
    pub fn matches(&self, other: &Self) -> bool {
        let times = [self.timestamp, other.timestamp];
        self.content == other.content && (times[0] == times[1] || times.contains(&ANY_TIME))
    }

    /// Rows sort by key, and then by offset.
    fn row(self) -> [u64; 6] {
        let ([a, b], [c, d]) = (self.key, self.content);
        [a, b, self.offset as u64, c, d, self.timestamp as u64]
    }
}

impl From<[u64; 6]> for Digest {
    fn from([a, b, offset, c, d, timestamp]: [u64; 6]) -> Self {
        Self {
            key: [a, b],
            offset: offset as i64,
            content: [c, d],
            timestamp: timestamp as i64,
        }
    }
}

/// The first 128 bits of a SHA-256. Lengths keep the fields apart, and null from empty.
fn hash<'a>(fields: impl IntoIterator<Item = Option<&'a [u8]>>) -> [u64; 2] {
    let mut hasher = Sha256::new();
    for field in fields {
        hasher.update(field.map_or(-1, |bytes| bytes.len() as i64).to_be_bytes());
        hasher.update(field.unwrap_or_default());
    }
    let sum = hasher.finalize();
    let (words, _) = sum.as_chunks();
    [words[0], words[1]].map(u64::from_be_bytes)
}

/// The records that were read of one side, numbered from 0.
#[derive(Default)]
pub(super) struct Log {
    pub rows: Spool<6>,
    /// The log start offset, which is also the most records that retention can have removed.
    pub start: i64,
    /// The end offset when the check began.
    pub end: i64,
    /// How many records lie below `end`.
    pub due: u64,
    /// Records with an earlier timestamp are past this side's retention.
    pub retains_from: i64,
    /// Whether any record has [`ANY_TIME`].
    pub untimed: bool,
}

impl Log {
    pub fn push(&mut self, digest: Digest) -> Result<()> {
        self.due += u64::from(digest.offset < self.end);
        self.untimed |= digest.timestamp == ANY_TIME;
        self.rows.push(digest.row())
    }

    pub fn len(&self) -> u64 {
        self.rows.len()
    }

    pub fn get(&self, number: u64) -> Result<Digest> {
        self.rows.get(number).map(Digest::from)
    }

    /// The number of the first record at or after an offset.
    pub fn number_at(&self, offset: i64) -> Result<u64> {
        self.rows
            .partition_point(|row| Digest::from(row).offset < offset)
    }

    /// Whether this side would have deleted its copy of a record by now.
    pub fn outlived(&self, original: &Digest) -> bool {
        (0..self.retains_from).contains(&original.timestamp)
    }
}
