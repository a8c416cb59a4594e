//! Which of one partition's records get an offset sync, and when. No I/O.

use std::time::Duration;

use tokio::time::Instant;

use super::halve;
use crate::map::{Pair, Segment};

/// How long a partition's newest record waits for its sync at most.
const LONGEST_WAIT: Duration = Duration::from_secs(5);
/// Bounds each of the lists.
const LIMIT: usize = 64;

/// A sync is sent only once its record is committed, so it never points at data that is then aborted.
#[derive(Debug, Default)]
pub(crate) struct Cadence {
    /// Some of the runs since the last commit began, the first and the last among them.
    fresh: Vec<Segment>,
    committing: Vec<Pair>,
    unsent: Vec<Pair>,
    sent: Option<(Pair, Instant)>,
}

impl Cadence {
    pub fn note(&mut self, run: Segment) {
        match self.fresh.last_mut() {
            Some(last) if (last.source_end(), last.target_end()) == (run.source, run.target) => {
                last.count += run.count;
                return;
            }
            Some(last) if last.target_end() > run.target => self.fresh.clear(),
            _ => {}
        }
        if self.fresh.len() >= LIMIT {
            halve(&mut self.fresh);
        }
        self.fresh.push(run);
    }

    /// Chooses the newest record, and older ones at doubling distances, which is what Java's reader keeps of them.
    pub fn begin_commit(&mut self, lag_max: i64) {
        let runs = std::mem::take(&mut self.fresh);
        let (Some(first), Some(last)) = (runs.first(), runs.last()) else {
            return;
        };
        let newest = last.record(i64::MAX);
        let distances = std::iter::successors(lag_max.checked_add(1), |step| step.checked_mul(2));
        let targets = distances.map(|distance| newest.target - distance);
        let older = targets.map_while(|target| {
            let run = runs.iter().rfind(|run| run.target <= target)?;
            Some(run.record(target - run.target))
        });
        let is_first = self.sent.is_none() && self.unsent.is_empty() && self.committing.is_empty();
        let mut pairs = Vec::from_iter([newest].into_iter().chain(older));
        pairs.extend(is_first.then(|| first.record(0)));
        pairs.dedup();
        self.committing.extend(pairs.into_iter().rev());
    }

    pub fn committed(&mut self, lag_max: i64) {
        for pair in self.committing.drain(..) {
            let before = self
                .unsent
                .iter()
                .nth_back(1)
                .or(self.sent.as_ref().map(|sent| &sent.0));
            if self
                .unsent
                .last()
                .zip(before)
                .is_some_and(|(last, before)| is_near(*before, *last, lag_max))
            {
                self.unsent.pop();
            }
            if self.unsent.len() >= LIMIT {
                halve(&mut self.unsent);
            }
            self.unsent.push(pair);
        }
    }

    /// Takes the syncs that are due at `now`, or all of them for `None`.
    pub fn take_due(&mut self, lag_max: i64, now: Option<Instant>) -> Vec<Pair> {
        let Some(&newest) = self.unsent.last() else {
            return Vec::new();
        };
        let can_wait = self.sent.zip(now).is_some_and(|((sent, at), now)| {
            is_near(sent, newest, lag_max) && now < at + LONGEST_WAIT
        });
        if can_wait {
            return Vec::new();
        }
        self.sent = Some((newest, now.unwrap_or_else(Instant::now)));
        std::mem::take(&mut self.unsent)
    }
}

fn is_near(earlier: Pair, later: Pair, lag_max: i64) -> bool {
    (0..=lag_max).contains(&(later.target - earlier.target))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn commit(cadence: &mut Cadence, source: i64, count: i64) {
        let target = source + 1_000;
        cadence.note(Segment {
            source,
            target,
            count,
        });
        cadence.begin_commit(100);
        cadence.committed(100);
    }

    fn due(cadence: &mut Cadence, now: Option<Instant>) -> Vec<i64> {
        let pairs = cadence.take_due(100, now);
        assert!(pairs.iter().all(|pair| pair.target == pair.source + 1_000));
        pairs.iter().map(|pair| pair.source).collect()
    }

    #[test]
    fn a_backlog_gets_a_ladder_and_a_trickle_waits() {
        let (mut cadence, now) = (Cadence::default(), Instant::now());
        commit(&mut cadence, 0, 1_000);
        assert_eq!(due(&mut cadence, Some(now)), [0, 191, 595, 797, 898, 999]);
        commit(&mut cadence, 1_000, 10);
        commit(&mut cadence, 1_010, 10);
        assert!(due(&mut cadence, Some(now)).is_empty());
        assert_eq!(due(&mut cadence, Some(now + LONGEST_WAIT)), [1_019]);
        commit(&mut cadence, 1_020, 1);
        assert_eq!(due(&mut cadence, None), [1_020]);
    }

    #[test]
    fn nothing_is_sent_before_its_commit_and_a_blocked_sender_keeps_little() {
        let mut cadence = Cadence::default();
        cadence.note(Segment {
            source: 0,
            target: 1_000,
            count: 5,
        });
        cadence.begin_commit(100);
        assert!(due(&mut cadence, None).is_empty());
        (1..1_000).for_each(|step| commit(&mut cadence, step * 500, 500));
        let sent = due(&mut cadence, None);
        assert!(sent.len() <= LIMIT && sent.is_sorted() && sent.ends_with(&[499_999]));
    }
}
