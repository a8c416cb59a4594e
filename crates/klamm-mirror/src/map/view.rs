//! One partition's chunks put together, and the look-ups in both directions. No I/O.
//!
//! Where the map leaves a doubt, an answer repeats records and skips none.

use std::borrow::Cow;
use std::ops::Range;

use super::chunk::{Chunk, Origin};
use super::part::{Part, Side, Visit, Visits};
use super::segments::{Pair, Segment};
use crate::identity::Identity;

/// Why a map says nothing.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Blank {
    Unmapped,
    OtherSource,
    OtherTarget,
    Strayed,
}

/// Where a source position is on the target.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Forward {
    At {
        offset: i64,
        exact: bool,
    },
    /// It is before every mapped record, so its own records may be anywhere from [`View::floor`] on.
    Before {
        /// The target offset of the first mapped record.
        first: Option<i64>,
        /// The source offset at which the map takes over, unless it accounts for the position itself.
        known_from: Option<i64>,
    },
}

/// Where a target position is on the source.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Backward {
    pub offset: i64,
    pub exact: bool,
    /// How far the position is beyond the last mapped record.
    pub beyond: i64,
}

/// One pass over a stretch of the source. A crash or a moved position starts another.
struct Pass<'a> {
    scanned: Range<i64>,
    /// Whether only some of its records are known.
    is_sparse: bool,
    /// Whether an earlier pass got further. Its records would be skipped if the source were lost now.
    is_behind: bool,
    /// Those that have records.
    chunks: Vec<Part<'a>>,
}

pub(crate) struct View<'a> {
    /// In the order of their records on the target.
    passes: Vec<Pass<'a>>,
    /// A position in one of these may stem from the log as it was before a truncation.
    doubts: Vec<Range<i64>>,
    floor: i64,
    blank: Option<Blank>,
    visits: Visits,
}

impl<'a> View<'a> {
    /// The identities are today's. Java's offset `syncs` fill in where Java has copied and no task has imported them.
    pub(super) fn new(
        stored: impl IntoIterator<Item = Part<'a>>,
        (source, target): (&Identity, &Identity),
        syncs: &[Pair],
    ) -> Self {
        let (mut sum, mut before, mut scanned_to) = (Sum::default(), None, 0);
        for part in stored {
            let sequence = part.sequences.as_ref().map(|own| *own.end());
            if part.origin == Origin::Takeover
                && before != sequence.and_then(|own| own.checked_sub(1))
            {
                sum.add_syncs(syncs, 0);
            }
            before = sequence;
            let is_current = !part.source.is_other(source);
            scanned_to = if is_current { part.scanned.end } else { 0 };
            if part.target.is_other(target) {
                sum = Sum::default();
                sum.dropped = Some(Blank::OtherTarget);
                continue;
            }
            sum.add(part);
            if !is_current {
                sum.drop_source();
            }
        }
        sum.add_syncs(syncs, scanned_to);
        sum.finish()
    }

    /// What was found holds only if none of these is to a sketch.
    pub(super) fn into_visits(self) -> Vec<Visit> {
        self.visits.into_inner()
    }

    pub fn blank(&self) -> Option<Blank> {
        self.blank
    }

    /// The target offsets below this hold the records of a log that was replaced.
    pub fn floor(&self) -> i64 {
        self.floor
    }

    /// The first source offset that no mirror is known to have passed.
    pub fn passed(&self) -> i64 {
        let ends = self.passes.iter().map(|pass| pass.scanned.end);
        ends.max().unwrap_or(0)
    }

    /// Whether a mapped record has its offsets in both ranges.
    pub fn has_record(&self, sources: Range<i64>, targets: Range<i64>) -> bool {
        if sources.is_empty() || targets.is_empty() {
            return false;
        }
        self.passes.iter().any(|pass| {
            let firsts = [
                pass.first_from(sources.start, Side::Source, &self.visits),
                pass.first_from(targets.start, Side::Target, &self.visits),
            ];
            (firsts.iter().flatten())
                .any(|own| sources.contains(&own.source) && targets.contains(&own.target))
        })
    }

    /// Whether it begins with Java's syncs, which do not say where the mirror began.
    pub fn begins_sparse(&self) -> bool {
        self.passes.first().is_some_and(|pass| pass.is_sparse)
    }

    /// Finds the first copied record at or after the source offset `position`.
    pub fn forward(&self, position: i64) -> Forward {
        let doubts = self.doubts.iter();
        let doubted = doubts.filter(|doubt| (doubt.start + 1..=doubt.end).contains(&position));
        let fork = doubted.map(|doubt| doubt.start).min();
        let (mut position, mut is_covered) = (fork.unwrap_or(position), false);
        let usable = || self.passes.iter().rev().filter(|pass| !pass.is_behind);
        for pass in usable() {
            if position < pass.scanned.start {
                continue;
            }
            if let Some((offset, exact)) = pass.forward(position, &self.visits) {
                let exact = exact && fork.is_none();
                return Forward::At { offset, exact };
            }
            // It has no records, so its start is as good as any position in it.
            if position <= pass.scanned.end {
                (position, is_covered) = (pass.scanned.start, true);
            }
        }
        let starts = self.passes.iter().map(|pass| pass.scanned.start);
        Forward::Before {
            first: self.passes.iter().find_map(Pass::first_target),
            known_from: (!is_covered).then(|| starts.min().unwrap_or(0)),
        }
    }

    /// Finds the source offset after the last record below the target offset `position`, if the map has one.
    /// Otherwise it has an answer only if it reaches back to `source_start`.
    pub fn backward(&self, position: i64, source_start: i64) -> Option<Backward> {
        let passes = || self.passes.iter().enumerate();
        let read = passes().rev().find_map(|(index, pass)| {
            Some((
                index,
                pass.last_below(position, Side::Target, &self.visits)?,
            ))
        });
        let unread = passes().find_map(|(index, pass)| {
            Some((
                index,
                pass.first_from(position, Side::Target, &self.visits)?,
            ))
        });
        let Some((index, read)) = read else {
            let first = self.passes.first()?;
            let offset = first.scanned.start;
            return (offset <= source_start && !first.is_sparse).then_some(Backward {
                offset,
                exact: unread.map_or(position <= self.floor, |(_, unread)| {
                    offset == 0 || unread.target == position
                }),
                beyond: unread.map_or(position - self.floor, |_| 0).max(0),
            });
        };
        let distance = position - (read.target + 1);
        let is_between = unread.is_some_and(|(next, _)| next == index);
        // A repeat may begin at the position, and the group may have been moved to its start.
        let repeat = unread
            .map(|(_, unread)| unread.source)
            .filter(|source| *source <= read.source);
        Some(Backward {
            offset: repeat.unwrap_or(read.source + 1),
            exact: repeat.is_none()
                && (distance == 0 || (is_between && !self.passes[index].is_sparse)),
            beyond: if unread.is_some() { 0 } else { distance },
        })
    }
}

impl Pass<'_> {
    fn first_target(&self) -> Option<i64> {
        Some(self.chunks.first()?.targets()?.start)
    }

    /// The target offset for a position at or after its start, and whether that is exact. `None` if it has no records.
    fn forward(&self, position: i64, visits: &Visits) -> Option<(i64, bool)> {
        let unread = self.first_from(position, Side::Source, visits);
        if let Some(unread) = unread.filter(|unread| !self.is_sparse || unread.source == position) {
            return Some((unread.target, true));
        }
        let read = self.last_below(position, Side::Source, visits)?;
        let known_to = match self.is_sparse {
            true => read.source + 1,
            false => self.scanned.end,
        };
        Some((read.target + 1, position <= known_to))
    }

    fn first_from(&self, offset: i64, side: Side, visits: &Visits) -> Option<Pair> {
        let is_before = |segment: Segment| side.end(segment) <= offset;
        let index =
            (self.chunks).partition_point(|chunk| chunk.segments.last().is_some_and(is_before));
        let part = self.chunks.get(index)?;
        part.visit(side, offset, visits);
        let segment = part.segments.iter().find(|segment| !is_before(*segment))?;
        Some(segment.record(offset - side.start(segment)))
    }

    fn last_below(&self, offset: i64, side: Side, visits: &Visits) -> Option<Pair> {
        let is_below = |segment: Segment| side.start(segment) < offset;
        let count =
            (self.chunks).partition_point(|chunk| chunk.segments.first().is_some_and(is_below));
        let part = self.chunks[..count].last()?;
        part.visit(side, offset - 1, visits);
        let segments = part.segments.iter();
        let segment = segments.take_while(|segment| is_below(*segment)).last()?;
        Some(segment.record(offset - 1 - side.start(segment)))
    }
}

/// The chunks so far, as the later ones have corrected them.
#[derive(Default)]
struct Sum<'a> {
    chunks: Vec<Part<'a>>,
    doubts: Vec<Range<i64>>,
    floor: i64,
    target_end: i64,
    dropped: Option<Blank>,
    visits: Visits,
}

impl<'a> Sum<'a> {
    fn add(&mut self, chunk: Part<'a>) {
        let start = chunk.scanned.start;
        match chunk.origin {
            Origin::NewLog => self.drop_source(),
            Origin::Truncated(read) => {
                self.chunks.retain(|earlier| earlier.scanned.start <= start);
                let beyond = self
                    .chunks
                    .iter_mut()
                    .filter(|earlier| earlier.scanned.end > start);
                for earlier in beyond {
                    earlier.visit(Side::Source, start, &self.visits);
                    earlier.chunk.to_mut().cut_source(start);
                }
                self.doubts.push(start..read);
            }
            Origin::Same | Origin::Takeover | Origin::Syncs => {}
        }
        if let Some(targets) = chunk.targets() {
            if targets.start < self.target_end {
                self.cut_target(targets.start);
            }
            self.target_end = targets.end;
        }
        self.chunks.push(chunk);
    }

    /// The target has given out the offsets from `end` on again.
    fn cut_target(&mut self, end: i64) {
        let reaches = |chunk: &Part<'_>| chunk.targets().is_some_and(|own| own.end > end);
        if let Some(index) = self.chunks.iter().position(reaches) {
            self.chunks.truncate(index + 1);
            self.chunks[index].visit(Side::Target, end, &self.visits);
            self.chunks[index].chunk.to_mut().cut_target(end);
        }
        self.floor = self.floor.min(end);
    }

    /// Adds the pairs that are news: beyond the map on the target, and from `source_start` on.
    fn add_syncs(&mut self, pairs: &[Pair], source_start: i64) {
        let is_new = |pair: &&Pair| pair.target >= self.target_end && pair.source >= source_start;
        let new = pairs.iter().filter(is_new).copied();
        self.add(Part {
            sequences: None,
            chunk: Cow::Owned(Chunk::of_syncs(new, Identity::default())),
        });
    }

    fn drop_source(&mut self) {
        self.chunks.clear();
        self.doubts.clear();
        (self.floor, self.dropped) = (self.target_end, Some(Blank::OtherSource));
    }

    fn finish(self) -> View<'a> {
        let (mut passes, mut strayed) = (Vec::<Pass<'a>>::new(), false);
        for chunk in self.chunks {
            let (is_sparse, has_records) =
                (chunk.origin == Origin::Syncs, chunk.targets().is_some());
            strayed |= chunk.strayed;
            match passes.last_mut() {
                _ if is_sparse && !has_records => continue,
                Some(pass)
                    if !pass.is_sparse && !is_sparse && pass.scanned.end == chunk.scanned.start =>
                {
                    pass.scanned.end = chunk.scanned.end;
                }
                _ => passes.push(Pass {
                    scanned: chunk.scanned.clone(),
                    is_sparse,
                    is_behind: false,
                    chunks: Vec::new(),
                }),
            }
            if let Some(pass) = passes.last_mut().filter(|_| has_records) {
                pass.chunks.push(chunk);
            }
        }
        let mut furthest = 0;
        for pass in &mut passes {
            pass.is_behind = pass.scanned.end < furthest;
            let last = pass.chunks.last().and_then(|chunk| chunk.segments.last());
            furthest = furthest.max(last.map_or(0, Segment::source_end));
        }
        let nothing = passes
            .is_empty()
            .then(|| self.dropped.unwrap_or(Blank::Unmapped));
        View {
            passes,
            doubts: self.doubts,
            floor: self.floor,
            blank: strayed.then_some(Blank::Strayed).or(nothing),
            visits: self.visits,
        }
    }
}
