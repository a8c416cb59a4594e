//! What a view is made of, and the trace that it leaves there. No I/O.

use std::borrow::Cow;
use std::cell::RefCell;
use std::ops::{Deref, RangeInclusive};

use super::chunk::{Chunk, Sequence};
use super::segments::Segment;

#[derive(Clone, Copy)]
pub(super) enum Side {
    Source,
    Target,
}

impl Side {
    pub fn start(self, segment: Segment) -> i64 {
        match self {
            Self::Source => segment.source,
            Self::Target => segment.target,
        }
    }

    pub fn end(self, segment: Segment) -> i64 {
        self.start(segment) + segment.count
    }
}

/// A chunk, or the sketch of several that continue each other: a chunk with only their first and last record.
pub(super) struct Part<'a> {
    /// Java's syncs have none, unless a task has stored them.
    pub sequences: Option<RangeInclusive<Sequence>>,
    pub chunk: Cow<'a, Chunk>,
}

/// A look between the first and the last record of a part. In a sketch, it finds nothing true.
pub(super) struct Visit {
    pub sequences: RangeInclusive<Sequence>,
    pub side: Side,
    pub offset: i64,
}

pub(super) type Visits = RefCell<Vec<Visit>>;

impl<'a> Part<'a> {
    pub fn whole(sequence: Sequence, chunk: &'a Chunk) -> Self {
        Self {
            sequences: Some(sequence..=sequence),
            chunk: Cow::Borrowed(chunk),
        }
    }

    pub fn sketch(sequences: RangeInclusive<Sequence>, chunk: Chunk) -> Self {
        Self {
            sequences: Some(sequences),
            chunk: Cow::Owned(chunk),
        }
    }

    /// Comes before any use of more than the part's ends.
    pub fn visit(&self, side: Side, offset: i64, visits: &Visits) {
        let visit = (self.sequences.clone()).map(|sequences| Visit {
            sequences,
            side,
            offset,
        });
        visits.borrow_mut().extend(visit);
    }
}

impl Deref for Part<'_> {
    type Target = Chunk;

    fn deref(&self) -> &Chunk {
        &self.chunk
    }
}
