//! The forms that data takes in a lane.

use std::ops::Range;

use bytes::Bytes;
use klamm_api::Permit;
use klamm_records::Entry;

use crate::status::Reason;

/// Source entries as they were fetched, or a gap if there are none.
#[derive(Debug, Clone)]
pub(super) struct Chunk {
    pub bytes: Bytes,
    pub offsets: Range<i64>,
    pub permit: Option<Permit>,
}

impl Chunk {
    /// The entries up to the first that cannot be read.
    pub fn entries(&self) -> impl Iterator<Item = Entry<'_>> {
        let mut rest = &self.bytes[..];
        std::iter::from_fn(move || {
            let entry = Entry::first(rest).ok()??;
            rest = &rest[entry.size()..];
            Some(entry)
        })
    }

    /// Splits off the first `size` bytes, whose last record is at `last_offset`.
    pub fn split_to(&mut self, size: usize, last_offset: i64) -> Self {
        let bytes = self.bytes.split_to(size);
        let end = if self.bytes.is_empty() {
            self.offsets.end
        } else {
            (last_offset + 1).max(self.offsets.start)
        };
        let offsets = std::mem::replace(&mut self.offsets.start, end)..end;
        Self {
            bytes,
            offsets,
            permit: self.permit.clone(),
        }
    }

    pub fn is_spent(&self) -> bool {
        self.bytes.is_empty() && self.offsets.is_empty()
    }
}

/// One batch that the target can take.
#[derive(Debug, Clone)]
pub(super) struct Parcel {
    pub batch: Bytes,
    /// The source offsets that its acknowledgement settles, gaps included.
    pub offsets: Range<i64>,
    /// The source offsets of its records.
    pub records: Vec<Range<i64>>,
    /// `None` if it passes as it was fetched.
    pub reason: Option<Reason>,
    pub permit: Option<Permit>,
}

impl Parcel {
    pub fn count(&self) -> usize {
        self.records
            .iter()
            .map(|span| (span.end - span.start) as usize)
            .sum()
    }

    /// Whether its latest timestamp is from the last minute, or later.
    pub fn is_recent(&self) -> bool {
        let header = Entry::first(&self.batch)
            .ok()
            .flatten()
            .and_then(|own| own.header());
        header.is_some_and(|own| own.max_timestamp() > klamm_kafka::now_ms() - 60_000)
    }

    pub fn first_record(&self) -> i64 {
        self.records
            .first()
            .map_or(self.offsets.start, |span| span.start)
    }
}

/// How to take apart a batch that the target refused.
#[derive(Debug, Clone)]
pub(super) enum Cut {
    /// The broker named no record, so halving finds the one at fault.
    Halves,
    /// The record at this place goes alone, after those before it.
    Isolate(usize),
    /// The records at these places are left out, for this cause.
    Skip(Vec<usize>, String),
}

/// Anything in a lane that has no sequence yet.
#[derive(Debug, Clone)]
pub(super) enum Piece {
    Source(Chunk),
    Ready(Parcel),
    Refused(Parcel, Cut),
    /// The record at `record` is left out. It is reported when its turn comes, so that it is reported once.
    Skip {
        offsets: Range<i64>,
        record: i64,
        cause: String,
    },
}

impl Piece {
    pub fn start(&self) -> i64 {
        match self {
            Self::Source(Chunk { offsets, .. })
            | Self::Ready(Parcel { offsets, .. })
            | Self::Refused(Parcel { offsets, .. }, _)
            | Self::Skip { offsets, .. } => offsets.start,
        }
    }

    pub fn as_source(&self) -> Option<&Chunk> {
        match self {
            Self::Source(chunk) => Some(chunk),
            _ => None,
        }
    }
}
