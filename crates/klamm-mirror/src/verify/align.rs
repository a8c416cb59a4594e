//! Aligning two logs by content, record by record.
//!
//! The logs are walked in step. Where they part, the aligner looks for the place at which they join again, and
//! reports all that it skipped on the way. That search is a heuristic, but the verdict does not depend on it: a record
//! is either compared with its copy or reported.

use std::cmp::Reverse;
use std::io::Result;

use super::digest::{Digest, Log};
use super::index::{Index, PHRASE};
use super::report::{Findings, Kind, Room};

/// Runs of this many records are equally good evidence.
const LONG_RUN: u64 = 8 * PHRASE;

/// The number of a record in the source, and of one in the target.
type Place = (u64, u64);

/// The source and the target. Both may grow between calls.
type Logs<'a> = [&'a Log; 2];

#[derive(Default)]
pub(super) struct Aligner {
    /// All before this is matched or reported.
    at: Place,
    /// Whether the logs have met, after which nothing counts as expired.
    met: bool,
    indexes: [Index; 2],
    findings: Findings,
}

impl Aligner {
    pub fn new(room: Room) -> Self {
        Self {
            findings: Findings::new(room),
            ..Self::default()
        }
    }

    /// How many source records still wait for their copy.
    pub fn outstanding(&self, source: &Log) -> u64 {
        source.due.saturating_sub(self.at.0)
    }

    /// Walks while the logs agree. Returns whether it stopped at a target record that needs explaining.
    pub fn follow(&mut self, logs: Logs<'_>) -> Result<bool> {
        let [source, target] = logs;
        if self.met || (source.start, target.start) == (0, 0) {
            let (s, t) = self.at;
            let steps = run(logs, self.at, self.outstanding(source))?;
            self.at = (s + steps, t + steps);
            self.met |= steps > 0;
            self.findings.totals.matched += steps;
        }
        Ok(self.outstanding(source) > 0 && self.at.1 < target.len())
    }

    /// Goes as far as it can. The source must have been read after the target.
    pub fn advance(&mut self, logs: Logs<'_>) -> Result<()> {
        while self.follow(logs)? {
            let place = match self.met {
                true => self.rejoin(logs)?,
                false => self.meet(logs)?,
            };
            let Some((s, t)) = place else { break };
            if !std::mem::replace(&mut self.met, true) {
                // Only the side that reaches further back can hold what the other has lost.
                self.expire(logs, (s.saturating_sub(t), t.saturating_sub(s)))?;
            }
            self.skip(logs, (s.min(logs[0].due), t), Kind::Missing)?;
        }
        Ok(())
    }

    /// Reports what is left. Source records without a copy are of the kind `rest`.
    pub fn finish(mut self, logs: Logs<'_>, rest: Kind) -> Result<Findings> {
        let [source, target] = logs;
        if !self.met {
            // With no record in common, only its age shows that a copy would be gone. And none is gone while
            // the target still has a record from before it.
            let mut old = 0;
            while target.due == 0 && old < source.due && target.outlived(&source.get(old)?) {
                old += 1;
            }
            self.expire(logs, (old, target.due))?;
        }
        self.skip(logs, (source.due, target.due.max(self.at.1)), rest)?;
        Ok(self.findings)
    }

    /// Reports each log's first records as expired, but no more than the other log can have lost.
    fn expire(&mut self, logs: Logs<'_>, (s, t): Place) -> Result<()> {
        let [source, target] = logs;
        let s = s.min(target.start as u64).min(source.due);
        let t = t.min(source.start as u64);
        self.at = (s, t);
        self.findings.add(Kind::Expired, logs, [0..s, 0..0])?;
        self.findings.add(Kind::Expired, logs, [0..0, 0..t])
    }

    /// The first place at which the logs agree.
    fn meet(&mut self, logs: Logs<'_>) -> Result<Option<Place>> {
        let [source, target] = logs;
        let firsts = [
            scan(source, &target.get(0)?, 0)?.map(|s| (s, 0)),
            scan(target, &source.get(0)?, 0)?.map(|t| (0, t)),
        ];
        // A repeat agrees for longer than the first copy, which must not pass for records that the source has lost.
        for (s, t) in firsts.into_iter().flatten().filter(|_| source.start > 0) {
            if run(logs, (s, t), 2)? == 2 && scan(source, &target.get(t)?, s + 1)?.is_none() {
                return Ok(Some((s, t)));
            }
        }
        // An undamaged copy needs no index. Many have the offsets of their originals.
        let offset = source.get(0)?.offset.max(target.get(0)?.offset);
        let level = (source.number_at(offset)?, target.number_at(offset)?);
        if runs_out(logs, level)? {
            return Ok(Some(level));
        }
        if let Some(first) = longest(logs, firsts.into_iter().flatten(), u64::MAX)?
            && runs_out(logs, first)?
        {
            return Ok(Some(first));
        }
        let Some((s, t)) = self.rejoin(logs)? else {
            return Ok(None);
        };
        // Retention may have cut into identical records. The first record after them shows how far.
        let length = run(logs, (s, t), u64::MAX)?;
        let in_source = self.indexes[0].next(target, t + length, 1, s + length)?;
        let in_target = self.indexes[1].next(source, s + length, 1, t + length)?;
        let shifted = [
            in_source.map(|found| (found - length, t)),
            in_target.map(|found| (s, found - length)),
        ];
        let places = shifted.into_iter().flatten().chain([(s, t)]);
        longest(logs, places, u64::MAX)
    }

    /// The next place at which the logs agree, if they have one yet.
    fn rejoin(&mut self, logs: Logs<'_>) -> Result<Option<Place>> {
        let [source, target] = logs;
        let (from, (mut s, mut t)) = (self.at, self.at);
        self.index(logs, 0)?;
        let ahead = loop {
            if t == target.len() {
                return Ok(None);
            }
            if let Some(ahead) = self.indexes[0].next(target, t, 1, s)? {
                break ahead;
            }
            // A repeat is passed as a whole.
            t += match self.indexes[0].previous(target, t, 1, s)? {
                Some(first) => run(logs, (first, t), s - first)?.max(1),
                None => 1,
            };
        };
        // A long run from a record that the source has only once leaves no doubt.
        let once = self.indexes[0].next(target, t, 1, 0)? == Some(ahead)
            && self.indexes[0].next(target, t, 1, ahead + 1)?.is_none();
        if once && run(logs, (ahead, t), LONG_RUN)? == LONG_RUN {
            return Ok(Some((ahead, t)));
        }
        self.index(logs, 1)?;
        while s < source.len() && self.indexes[1].next(source, s, 1, t)?.is_none() {
            s += 1;
        }

        let agree = run(logs, (s, t), 1)? == 1;
        if agree && self.indexes[0].next(source, s, 1, s + 1)?.is_none() {
            return Ok(Some((s, t)));
        }
        // Records look alike or are out of order, so several places compete.
        let replaced = (s - from.0).max(t - from.1);
        let mut places = vec![(s, t), (from.0 + replaced, from.1 + replaced)];
        if !agree {
            places.extend((1..=PHRASE).map(|steps| (s + steps, t + steps)));
        }
        for length in [1, PHRASE] {
            let in_source = self.indexes[0].next(target, t, length, s)?;
            let in_target = self.indexes[1].next(source, s, length, t)?;
            places.extend(in_source.map(|s| (s, t)));
            places.extend(in_target.map(|t| (s, t)));
        }
        longest(logs, places, LONG_RUN)
    }

    /// Reports all up to `to`.
    fn skip(&mut self, logs: Logs<'_>, to: Place, rest: Kind) -> Result<()> {
        let (copied, length) = (self.at.0, to.1 - self.at.1);
        let (mut s, mut t) = self.at;
        // As many on both sides were changed in place, even if they resemble earlier ones.
        let in_place = to.0 - s == length
            && (length < 2 || length > s || run(logs, (s - length, t), length)? < length);
        while t < to.1 {
            let original = match in_place {
                true => None,
                false => self.original(logs, (copied, t), to.1 - t)?,
            };
            let (kind, originals, steps) = match original {
                Some((first, steps)) => (Kind::Repeated, first..first + steps, steps),
                None if s < to.0 && rest == Kind::Missing => {
                    s += 1;
                    (Kind::Different, s - 1..s, 1)
                }
                None => (Kind::Extra, 0..0, 1),
            };
            self.findings.add(kind, logs, [originals, t..t + steps])?;
            t += steps;
        }
        self.at = to;
        self.findings.add(rest, logs, [s..to.0, 0..0])
    }

    /// The first and the count of the source records below `copied` that the target repeats from `t` on.
    fn original(
        &mut self,
        logs: Logs<'_>,
        (copied, t): Place,
        most: u64,
    ) -> Result<Option<(u64, u64)>> {
        if copied == 0 {
            return Ok(None);
        }
        self.index(logs, 0)?;
        // After a crash, the repeat ends where the copy goes on.
        let firsts = [
            copied.checked_sub(most),
            self.indexes[0].previous(logs[1], t, PHRASE, copied)?,
            self.indexes[0].previous(logs[1], t, 1, copied)?,
        ];
        let mut best = (0, 0);
        for first in firsts.into_iter().flatten() {
            best = best.max((run(logs, (first, t), most.min(copied - first))?, first));
        }
        Ok((best.0 > 0).then_some((best.1, best.0)))
    }

    fn index(&mut self, logs: Logs<'_>, side: usize) -> Result<()> {
        let timed = !logs.iter().any(|log| log.untimed);
        self.indexes[side].update(logs[side], timed)
    }
}

/// For how many records the logs agree from a place on, up to `most`.
fn run([source, target]: Logs<'_>, (s, t): Place, most: u64) -> Result<u64> {
    let most = most
        .min(source.len().saturating_sub(s))
        .min(target.len().saturating_sub(t));
    let mut steps = 0;
    while steps < most && source.get(s + steps)?.matches(&target.get(t + steps)?) {
        steps += 1;
    }
    Ok(steps)
}

/// Whether the logs agree from a place on, until one of them ends.
fn runs_out(logs: Logs<'_>, (s, t): Place) -> Result<bool> {
    let length = run(logs, (s, t), u64::MAX)?;
    Ok(length > 0 && (s + length == logs[0].len() || t + length == logs[1].len()))
}

/// The number of the first record from `from` on that matches.
fn scan(log: &Log, wanted: &Digest, from: u64) -> Result<Option<u64>> {
    for number in from..log.len() {
        if log.get(number)?.matches(wanted) {
            return Ok(Some(number));
        }
    }
    Ok(None)
}

/// The place with the longest run, and the nearest among equals.
fn longest(
    logs: Logs<'_>,
    places: impl IntoIterator<Item = Place>,
    most: u64,
) -> Result<Option<Place>> {
    let mut best = None;
    for (s, t) in places {
        let length = run(logs, (s, t), most)?;
        if length > 0 {
            best = best.max(Some((length, Reverse(s + t), (s, t))));
        }
    }
    Ok(best.map(|(.., place)| place))
}
