//! What a check has found: exact totals, and a bounded list of ranges.

use std::io::Result;
use std::ops::Range;
use std::sync::Arc;

use serde::Serialize;

use super::digest::Log;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Missing,
    Extra,
    Repeated,
    Different,
    /// Retention has removed it from the other side.
    Expired,
    /// The mirror was still on its way there when the time was up.
    Pending,
}

/// Offsets, both included.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
pub struct Span {
    pub first: i64,
    pub last: i64,
}

/// Neighbouring records of one kind.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Finding {
    pub kind: Kind,
    pub records: u64,
    pub source: Option<Span>,
    pub target: Option<Span>,
}

/// Counts of records, or of keys where topics are compared by key.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
pub struct Totals {
    pub matched: u64,
    pub missing: u64,
    pub extra: u64,
    pub repeated: u64,
    pub different: u64,
    pub expired: u64,
    pub pending: u64,
}

impl Totals {
    pub fn differences(&self) -> u64 {
        self.missing + self.extra + self.repeated + self.different
    }
}

/// From best to worst.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Outcome {
    Match,
    Undecided,
    Differ,
}

#[derive(Debug, Serialize)]
pub struct PartitionReport {
    pub flow: Arc<str>,
    pub topic: Arc<str>,
    pub target_topic: Arc<str>,
    pub partition: i32,
    pub by_key: bool,
    pub source_end: i64,
    /// `None` if the target has no such partition.
    pub target_end: Option<i64>,
    #[serde(flatten)]
    pub totals: Totals,
    pub ranges: Vec<Finding>,
    pub unlisted_ranges: u64,
}

impl PartitionReport {
    pub fn outcome(&self) -> Outcome {
        if self.totals.differences() > 0 || self.target_end.is_none() {
            Outcome::Differ
        } else if self.totals.pending > 0 {
            Outcome::Undecided
        } else {
            Outcome::Match
        }
    }
}

/// How many more ranges may be listed. Expired ones have their own room, so that they hide no damage.
#[derive(Debug, Clone, Copy, Default)]
pub struct Room {
    damage: usize,
    expired: usize,
}

impl Room {
    pub fn new(ranges: usize) -> Self {
        Self {
            damage: ranges,
            expired: ranges,
        }
    }
}

/// Collects the findings of one partition, and joins neighbours.
#[derive(Default)]
pub(super) struct Findings {
    pub totals: Totals,
    pub listed: Vec<Finding>,
    pub unlisted: u64,
    pub room: Room,
    /// The kind of the latest range, the numbers at which it would go on, and whether it is listed.
    open: Option<(Kind, [Option<u64>; 2], bool)>,
}

impl Findings {
    pub fn new(room: Room) -> Self {
        Self {
            room,
            ..Self::default()
        }
    }

    /// Takes the numbers of records in the source and the target. One range may be empty.
    pub fn add(&mut self, kind: Kind, logs: [&Log; 2], numbers: [Range<u64>; 2]) -> Result<()> {
        let numbers = numbers.map(|range| Some(range).filter(|range| !range.is_empty()));
        let Some(records) = numbers.iter().flatten().map(|r| r.end - r.start).max() else {
            return Ok(());
        };
        *match kind {
            Kind::Missing => &mut self.totals.missing,
            Kind::Extra => &mut self.totals.extra,
            Kind::Repeated => &mut self.totals.repeated,
            Kind::Different => &mut self.totals.different,
            Kind::Expired => &mut self.totals.expired,
            Kind::Pending => &mut self.totals.pending,
        } += records;

        let span = |side: usize| -> Result<_> {
            let Some(range) = &numbers[side] else {
                return Ok(None);
            };
            Ok(Some(Span {
                first: logs[side].get(range.start)?.offset,
                last: logs[side].get(range.end - 1)?.offset,
            }))
        };
        let found = Finding {
            kind,
            records,
            source: span(0)?,
            target: span(1)?,
        };
        let starts = numbers.clone().map(|range| Some(range?.start));
        let listed = match self.open {
            Some((open, next, listed)) if open == kind && next == starts => {
                if let Some(last) = self.listed.last_mut().filter(|_| listed) {
                    last.extend(&found);
                }
                listed
            }
            _ => self.list(found),
        };
        self.open = Some((kind, numbers.map(|range| Some(range?.end)), listed));
        Ok(())
    }

    fn list(&mut self, found: Finding) -> bool {
        let room = match found.kind {
            Kind::Expired => &mut self.room.expired,
            _ => &mut self.room.damage,
        };
        if *room == 0 {
            self.unlisted += 1;
            return false;
        }
        *room -= 1;
        self.listed.push(found);
        true
    }
}

impl Finding {
    fn extend(&mut self, next: &Self) {
        self.records += next.records;
        for (span, next) in [
            (&mut self.source, next.source),
            (&mut self.target, next.target),
        ] {
            if let (Some(span), Some(next)) = (span, next) {
                span.last = next.last;
            }
        }
    }
}
