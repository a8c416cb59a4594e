//! Batches as a broker stored them, read from its segment files.

use std::fs;
use std::path::Path;

use crate::{Cluster, Codec};

const LENGTH_END: usize = 12;
const MAGIC: usize = 16;
const HEADER_END: usize = 61;

/// One entry of a partition's log. For magic 0 and 1, which have no such fields, the offset delta
/// is 0, the count is 1, and the producer's fields and the maximum timestamp are -1.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct StoredBatch {
    /// The message format: 0, 1 or 2.
    pub magic: u8,
    /// The first offset. For a compressed message of magic 0 or 1, the last.
    pub base_offset: i64,
    /// The last offset less the first, as written. Compaction leaves it alone.
    pub last_offset_delta: i32,
    /// The number of records.
    pub count: i32,
    /// The compression of the body.
    pub codec: Codec,
    /// All attribute bits.
    pub attributes: u16,
    /// The highest timestamp, or the append time.
    pub max_timestamp: i64,
    /// -1 without idempotence.
    pub producer_id: i64,
    /// -1 without idempotence.
    pub producer_epoch: i16,
    /// -1 without idempotence.
    pub base_sequence: i32,
    /// The stored length with the header.
    pub size: usize,
    /// All that follows the header, still compressed.
    pub body: Vec<u8>,
}

impl StoredBatch {
    /// Whether the broker's time stands for every record's.
    pub fn is_log_append_time(&self) -> bool {
        self.attributes & (1 << 3) != 0
    }

    /// Whether it was written in a transaction.
    pub fn is_transactional(&self) -> bool {
        self.attributes & (1 << 4) != 0
    }

    /// Whether it is a commit or abort marker.
    pub fn is_control(&self) -> bool {
        self.attributes & (1 << 5) != 0
    }

    /// Whether the log cleaner has set a deadline for its tombstones.
    pub fn has_delete_horizon(&self) -> bool {
        self.attributes & (1 << 6) != 0
    }

    fn parse(entry: &[u8]) -> Self {
        let old = Self {
            magic: entry[MAGIC],
            base_offset: i64::from_be_bytes(field(entry, 0)),
            last_offset_delta: 0,
            count: 1,
            codec: Codec::None,
            attributes: entry[MAGIC + 1].into(),
            max_timestamp: -1,
            producer_id: -1,
            producer_epoch: -1,
            base_sequence: -1,
            size: entry.len(),
            body: Vec::new(),
        };
        let mut batch = match old.magic {
            0 | 1 => Self {
                body: entry[MAGIC + 2..].to_vec(),
                ..old
            },
            _ => Self {
                attributes: u16::from_be_bytes(field(entry, 21)),
                last_offset_delta: i32::from_be_bytes(field(entry, 23)),
                max_timestamp: i64::from_be_bytes(field(entry, 35)),
                producer_id: i64::from_be_bytes(field(entry, 43)),
                producer_epoch: i16::from_be_bytes(field(entry, 51)),
                base_sequence: i32::from_be_bytes(field(entry, 53)),
                count: i32::from_be_bytes(field(entry, 57)),
                body: entry[HEADER_END..].to_vec(),
                ..old
            },
        };
        batch.codec = Codec::ALL[usize::from(batch.attributes & 7)];
        batch
    }
}

fn field<const N: usize>(entry: &[u8], at: usize) -> [u8; N] {
    *entry[at..].first_chunk().expect("a batch is too short")
}

/// Splits off the first entry, unless the broker is still writing it.
fn split_entry(log: &[u8]) -> Option<(&[u8], &[u8])> {
    let length = u32::from_be_bytes(field(log.get(..LENGTH_END)?, 8));
    log.split_at_checked(LENGTH_END + length as usize)
}

fn read_log(dir: &Path) -> std::io::Result<Vec<StoredBatch>> {
    let mut segments = Vec::new();
    for entry in fs::read_dir(dir)? {
        segments.push(entry?.path());
    }
    segments.retain(|path| path.extension().is_some_and(|end| end == "log"));
    segments.sort();

    let mut batches = Vec::new();
    for segment in segments {
        let content = fs::read(segment)?;
        let mut log = content.as_slice();
        while let Some((entry, rest)) = split_entry(log) {
            batches.push(StoredBatch::parse(entry));
            log = rest;
        }
    }
    Ok(batches)
}

impl Cluster {
    /// The batches in the leader's log of a partition, markers included, in order.
    #[track_caller]
    pub fn stored_batches(&self, topic: &str, partition: i32) -> Vec<StoredBatch> {
        let dir = self.log_dir(topic, partition);
        // The log cleaner may swap a segment between the listing and the read.
        let what = format!("the segments in {}", dir.display());
        crate::wait_for(&what, crate::PATIENCE, || read_log(&dir))
    }
}
