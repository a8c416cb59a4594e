//! Records as tests write and read them.

use std::fmt;
use std::ops::Range;
use std::time::{SystemTime, UNIX_EPOCH};

/// A header's name and its value, which may be null.
pub type Header = (String, Option<Vec<u8>>);

/// One Kafka record.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Record {
    /// The partition to write to, or the one it was read from.
    pub partition: i32,
    /// Where it was read. Producers ignore this.
    pub offset: i64,
    /// `None` is a null key.
    pub key: Option<Vec<u8>>,
    /// `None` is a tombstone.
    pub value: Option<Vec<u8>>,
    /// In order, with any duplicates.
    pub headers: Vec<Header>,
    /// Milliseconds since 1970. Producers take `None` as now; magic 0 reads back as `None`.
    pub timestamp: Option<i64>,
}

impl Record {
    /// A record for partition 0 with this value and a null key.
    pub fn new(value: impl Into<Vec<u8>>) -> Self {
        Self {
            value: Some(value.into()),
            ..Self::default()
        }
    }

    /// A record for partition 0 with this key and a null value.
    pub fn tombstone(key: impl Into<Vec<u8>>) -> Self {
        Self::default().key(key)
    }

    /// Sets the partition.
    pub fn partition(mut self, partition: i32) -> Self {
        self.partition = partition;
        self
    }

    /// Sets the key.
    pub fn key(mut self, key: impl Into<Vec<u8>>) -> Self {
        self.key = Some(key.into());
        self
    }

    /// Appends a header.
    pub fn header(mut self, name: &str, value: impl Into<Vec<u8>>) -> Self {
        self.headers.push((name.to_owned(), Some(value.into())));
        self
    }

    /// Appends a header with a null value.
    pub fn null_header(mut self, name: &str) -> Self {
        self.headers.push((name.to_owned(), None));
        self
    }

    /// Sets the timestamp, in milliseconds since 1970.
    pub fn timestamp(mut self, timestamp: i64) -> Self {
        self.timestamp = Some(timestamp);
        self
    }

    /// Extends the value to `length` bytes with noise that no codec can shrink.
    pub fn padded(mut self, length: usize) -> Self {
        let value = self.value.get_or_insert_default();
        let mix = |state: u64, byte: u8| {
            (state.wrapping_mul(6_364_136_223_846_793_005)).wrapping_add(u64::from(byte) * 2 + 1)
        };
        let mut state = value.iter().copied().fold(1, mix);
        value.resize_with(length.max(value.len()), || {
            state = mix(state, 0);
            state.to_be_bytes()[0]
        });
        self
    }
}

impl fmt::Debug for Record {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (key, value) = (preview(&self.key), preview(&self.value));
        write!(f, "{}@{} {key}={value}", self.partition, self.offset)?;
        for (name, value) in &self.headers {
            write!(f, " [{name}: {}]", preview(value))?;
        }
        match self.timestamp {
            Some(timestamp) => write!(f, " at {timestamp}"),
            None => Ok(()),
        }
    }
}

fn preview(bytes: &Option<Vec<u8>>) -> String {
    const SHOWN: usize = 48;
    match bytes {
        None => "null".to_owned(),
        Some(bytes) if bytes.len() <= SHOWN => format!("'{}'", bytes.escape_ascii()),
        Some(bytes) => format!("'{}'…({} B)", bytes[..SHOWN].escape_ascii(), bytes.len()),
    }
}

/// Distinct, compressible records with keys, one for each id, dealt in turn to `partitions`.
pub fn records(ids: Range<usize>, partitions: usize) -> Vec<Record> {
    ids.map(|id| {
        let partition = (id % partitions).try_into().expect("too many partitions");
        Record::new(format!("value-{id}-{}", "abcd".repeat(32)))
            .key(format!("key-{id}"))
            .partition(partition)
    })
    .collect()
}

/// The time as a record timestamp.
pub fn now_ms() -> i64 {
    let since = SystemTime::now().duration_since(UNIX_EPOCH);
    since.expect("the clock is before 1970").as_millis() as i64
}

/// A batch's compression. The discriminant is the codec's number in a batch's attributes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Codec {
    /// Uncompressed.
    None,
    /// gzip.
    Gzip,
    /// Snappy.
    Snappy,
    /// LZ4.
    Lz4,
    /// Zstandard.
    Zstd,
}

impl Codec {
    /// Every codec, in the order of their numbers.
    pub const ALL: [Self; 5] = [Self::None, Self::Gzip, Self::Snappy, Self::Lz4, Self::Zstd];
}

/// Writes the value of `compression.type`.
impl fmt::Display for Codec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(["none", "gzip", "snappy", "lz4", "zstd"][*self as usize])
    }
}
