//! One record of the map's topic, and its format. No I/O.

use std::ops::Range;
use std::sync::Arc;

use super::segments::{Pair, Segment, Segments};
use crate::identity::Identity;
use crate::wire::{Fields, put_text};

const VERSION: i16 = 1;
const STRAYED: i16 = 1;

/// Numbers the chunks of one partition in the order of their records on the target.
pub(crate) type Sequence = i64;

/// How a chunk relates to those before it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Origin {
    /// It was read from the same log.
    Same,
    /// Something else has copied up to its start. The number before its own is kept for [`Syncs`](Self::Syncs).
    Takeover,
    /// It holds Java's offset syncs. Any number of records may lie between two of its segments.
    Syncs,
    /// The source's log was replaced.
    NewLog,
    /// The source's log was truncated to the chunk's start, after it was read up to this offset.
    Truncated(i64),
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Chunk {
    pub origin: Origin,
    pub source: Identity,
    pub target: Identity,
    /// The source offsets that it accounts for. One that is in no segment was not copied.
    pub scanned: Range<i64>,
    /// Whether transforms sent some of its records to other partitions.
    pub strayed: bool,
    pub segments: Segments,
}

impl Chunk {
    /// The pairs must ascend on both sides.
    pub fn of_syncs(pairs: impl Iterator<Item = Pair>, target: Identity) -> Self {
        let segments: Segments = pairs.map(Segment::from).collect();
        Self {
            origin: Origin::Syncs,
            source: Identity::default(),
            target,
            scanned: segments.first().unwrap_or_default().source
                ..segments.last().unwrap_or_default().source_end(),
            strayed: false,
            segments,
        }
    }

    /// The target offsets from its first record to its last.
    pub fn targets(&self) -> Option<Range<i64>> {
        Some(self.segments.first()?.target..self.segments.last()?.target_end())
    }

    /// Forgets the source offsets from `end` on.
    pub fn cut_source(&mut self, end: i64) {
        self.keep(|segment| end - segment.source);
        self.scanned = self.scanned.start.min(end)..self.scanned.end.min(end);
    }

    /// Forgets the records at target offsets from `end` on, and all that was scanned after the last one left.
    pub fn cut_target(&mut self, end: i64) {
        self.keep(|segment| end - segment.target);
        let last = self.segments.last();
        self.scanned.end = last.map_or(self.scanned.start, Segment::source_end);
    }

    fn keep(&mut self, most: impl Fn(Segment) -> i64) {
        let shorten = |segment: Segment| Segment {
            count: segment.count.min(most(segment)),
            ..segment
        };
        let kept = self.segments.iter().map(shorten);
        self.segments = kept.take_while(|segment| segment.count > 0).collect();
    }

    pub fn encode(&self) -> Vec<u8> {
        let (origin, detail) = match self.origin {
            Origin::Same => (0, 0),
            Origin::Takeover => (1, 0),
            Origin::Syncs => (2, 0),
            Origin::NewLog => (3, 0),
            Origin::Truncated(read) => (4, read),
        };
        let flags = if self.strayed { STRAYED } else { 0 };
        let mut bytes = Vec::with_capacity(160 + self.segments.bytes().len());
        bytes.extend(
            [VERSION, origin, flags]
                .map(i16::to_be_bytes)
                .as_flattened(),
        );
        let offsets = [detail, self.scanned.start, self.scanned.end];
        bytes.extend(offsets.map(i64::to_be_bytes).as_flattened());
        for side in [&self.source, &self.target] {
            for id in [&side.cluster, &side.topic] {
                put_text(&mut bytes, id.as_deref().unwrap_or_default());
            }
        }
        bytes.extend(self.segments.bytes());
        bytes
    }

    /// `None` if it is damaged, or has a later version.
    pub fn decode(bytes: &[u8]) -> Option<Self> {
        let mut fields = Fields(bytes);
        fields.i16().filter(|version| *version == VERSION)?;
        let (origin, flags, detail) = (fields.i16()?, fields.i16()?, fields.i64()?);
        let origin = match origin {
            0 => Origin::Same,
            1 => Origin::Takeover,
            2 => Origin::Syncs,
            3 => Origin::NewLog,
            4 => Origin::Truncated(detail),
            _ => return None,
        };
        let scanned = fields.i64()?..fields.i64()?;
        let mut id =
            || Some(Some(Arc::from(fields.text()?)).filter(|id: &Arc<str>| !id.is_empty()));
        let mut identity = || {
            Some(Identity {
                cluster: id()?,
                topic: id()?,
            })
        };
        let (source, target) = (identity()?, identity()?);
        let segments = Segments::parse(fields.0)?;
        let (first, last) = (segments.first(), segments.last());
        let is_sound = (0..=scanned.end).contains(&scanned.start)
            && first.is_none_or(|first| first.source >= scanned.start)
            && last.is_none_or(|last| last.source_end() <= scanned.end);
        is_sound.then_some(Self {
            origin,
            source,
            target,
            scanned,
            strayed: flags & STRAYED != 0,
            segments,
        })
    }
}
