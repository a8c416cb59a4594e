//! Comparing compacted logs by the latest value of each key.
//!
//! A key may be written again during the check, and its earlier value then compacted away on either side. So a copy
//! is right if it has the value from the start of the check, or ends at one that the source got since.

use std::io::Result;
use std::ops::Range;

use super::digest::{Digest, Log};
use super::report::{Findings, Kind, Room};
use super::spool::Spool;

/// Stands for a side that has no record of a key.
const NONE: u64 = u64::MAX;

/// The result of one pass over both logs.
pub(super) struct Keyed {
    matched: u64,
    /// For each key that differs, its offsets in the source and the target, and its last offset in the source.
    unsettled: Spool<3>,
    /// The offsets in each log from which the other is known to hold records too.
    overlap: [u64; 2],
    /// The source offset after the last that is known to be copied.
    reached: u64,
    /// The source offset that the mirror must reach before all differences are final.
    needed: u64,
}

/// The records of one key in one log.
struct Versions<'a> {
    rows: &'a Spool<6>,
    all: Range<u64>,
    /// The latest at the start of the check.
    due: Option<Digest>,
    last: Option<Digest>,
}

impl<'a> Versions<'a> {
    fn take(rows: &'a Spool<6>, next: &mut u64, key: [u64; 2], end: i64) -> Result<Self> {
        let (first, mut due, mut last) = (*next, None, None);
        while *next < rows.len() {
            let digest = Digest::from(rows.get(*next)?);
            if digest.key != key {
                break;
            }
            last = Some(digest);
            due = last.filter(|_| digest.offset < end).or(due);
            *next += 1;
        }
        Ok(Self {
            rows,
            all: first..*next,
            due,
            last,
        })
    }

    fn first(&self) -> Result<Option<Digest>> {
        let first = self.all.clone().next();
        Ok(first
            .map(|at| self.rows.get(at))
            .transpose()?
            .map(Into::into))
    }

    /// The offset of the first that matches `wanted` and is not before `from`.
    fn find(&self, wanted: Option<Digest>, from: Option<Digest>) -> Result<Option<u64>> {
        let Some(wanted) = wanted else {
            return Ok(None);
        };
        for at in self.all.clone() {
            let digest = Digest::from(self.rows.get(at)?);
            if digest.matches(&wanted) && from.is_none_or(|from| digest.offset >= from.offset) {
                return Ok(Some(digest.offset as u64));
            }
        }
        Ok(None)
    }
}

impl Keyed {
    /// The source must have been read after the target.
    pub fn compare([source, target]: [&Log; 2]) -> Result<Self> {
        let sorted = [source.rows.sorted()?, target.rows.sorted()?];
        let mut keyed = Self {
            matched: 0,
            unsettled: Spool::default(),
            overlap: [NONE; 2],
            reached: 0,
            needed: 0,
        };
        let mut next = [0, 0];
        loop {
            let mut keys = [None; 2];
            for side in [0, 1] {
                if next[side] < sorted[side].len() {
                    keys[side] = Some(Digest::from(sorted[side].get(next[side])?).key);
                }
            }
            let Some(key) = keys.into_iter().flatten().min() else {
                return Ok(keyed);
            };
            let originals = Versions::take(&sorted[0], &mut next[0], key, source.end)?;
            let copies = Versions::take(&sorted[1], &mut next[1], key, target.end)?;
            keyed.locate(&originals, &copies)?;
            keyed.judge(&originals, &copies)?;
        }
    }

    /// Notes what a key shows of where the logs overlap.
    fn locate(&mut self, originals: &Versions<'_>, copies: &Versions<'_>) -> Result<()> {
        for record in [originals.first()?, copies.first()?, copies.last] {
            if let (Some(s), Some(t)) = (originals.find(record, None)?, copies.find(record, None)?)
            {
                self.overlap = [self.overlap[0].min(s), self.overlap[1].min(t)];
                self.reached = self.reached.max(s + 1);
            }
        }
        Ok(())
    }

    fn judge(&mut self, originals: &Versions<'_>, copies: &Versions<'_>) -> Result<()> {
        let deleted = |record: Option<Digest>| record.is_none_or(|record| record.is_tombstone());
        // Each side removes tombstones in its own time.
        let alike = |a: Option<Digest>, b: Option<Digest>| {
            (deleted(a) && b.is_none()) || (deleted(b) && a.is_none())
        };
        let agree = alike(originals.due, copies.due)
            || alike(originals.last, copies.last)
            || copies.find(originals.due, copies.due)?.is_some()
            || originals.find(copies.last, originals.due)?.is_some();
        if agree {
            self.matched += u64::from(originals.due.is_some());
            return Ok(());
        }
        let offset = |record: Option<Digest>| record.map_or(NONE, |record| record.offset as u64);
        let last = originals.last.map_or(0, |last| last.offset as u64 + 1);
        self.needed = self.needed.max(last);
        let original = originals.due.or(originals.last);
        self.unsettled
            .push([offset(original), offset(copies.last), last])
    }

    /// Whether the mirror may yet settle a key.
    pub fn is_behind(&self) -> bool {
        self.needed > self.reached
    }

    /// `moving` says that the mirror is still at work.
    pub fn finish(self, logs: [&Log; 2], moving: bool, room: Room) -> Result<Findings> {
        let [source, target] = logs;
        let (mut findings, rows) = (Findings::new(room), self.unsettled.sorted()?);
        findings.totals.matched = self.matched;
        // No side has lost more records than its start offset says.
        let mut may_expire = [target.start, source.start];
        for row in 0..rows.len() {
            let [s, t, last] = rows.get(row)?;
            let number = |log: &Log, offset| match offset {
                NONE => Ok(0..0),
                _ => log.number_at(offset as i64).map(|at| at..at + 1),
            };
            let numbers = [number(source, s)?, number(target, t)?];
            let (side, kind, old) = match (s, t) {
                (NONE, _) => (1, Kind::Extra, t < self.overlap[1]),
                (_, NONE) if self.overlap[0] == NONE => {
                    let original = source.get(numbers[0].start)?;
                    (
                        0,
                        Kind::Missing,
                        target.due == 0 && target.outlived(&original),
                    )
                }
                (_, NONE) => (0, Kind::Missing, s < self.overlap[0]),
                _ => (0, Kind::Different, false),
            };
            let kind = if old && may_expire[side] > 0 {
                may_expire[side] -= 1;
                Kind::Expired
            } else if moving && last > self.reached {
                Kind::Pending
            } else {
                kind
            };
            findings.add(kind, logs, numbers)?;
        }
        Ok(findings)
    }
}
