//! How old the oldest record is that a route has yet to copy. No I/O, and times are milliseconds since the epoch.

use std::collections::VecDeque;
use std::ops::Range;

use klamm_records::Entry;

#[derive(Debug, Clone, Default)]
pub(crate) struct Age {
    /// Where each unsettled stretch ends, and the time of its first record. The budget bounds their number.
    stretches: VecDeque<(i64, i64)>,
    /// Stands in for the time of records that are known to exist, but were not read yet.
    estimate: Option<i64>,
    /// Since when the source cannot be read.
    unseen_since: Option<i64>,
}

impl Age {
    /// Notes what was read, perhaps for the second time.
    pub fn read(&mut self, offsets: Range<i64>, time: i64) {
        while (self.stretches.pop_back_if(|(end, _)| *end > offsets.start)).is_some() {}
        self.stretches.push_back((offsets.end, time));
    }

    pub fn settle(&mut self, through: i64) {
        while let Some((_, time)) = self.stretches.pop_front_if(|(end, _)| *end <= through) {
            self.estimate = Some(time);
        }
    }

    /// Reading goes on somewhere else.
    pub fn jump(&mut self) {
        self.stretches.clear();
        self.estimate = None;
    }

    /// A route that had caught up has learnt of more records, which are no older than its last look.
    pub fn fall_behind(&mut self, now: i64) {
        self.estimate = Some(self.unseen_since.unwrap_or(now));
    }

    /// For a sink, which knows no stretches. Without a `time`, an earlier one stands, or else `now`.
    pub fn wait_since(&mut self, time: Option<i64>, now: i64) {
        self.estimate = time.or(self.estimate).or(Some(now));
    }

    pub fn is_unseen(&self) -> bool {
        self.unseen_since.is_some()
    }

    pub fn set_unseen(&mut self, is_unseen: bool, now: i64) {
        self.unseen_since = is_unseen.then(|| self.unseen_since.unwrap_or(now));
    }

    /// `None` if nothing tells. A source that cannot be read may have had new records all the while.
    pub fn millis(&self, is_behind: bool, now: i64) -> Option<u64> {
        let oldest = match is_behind {
            true => (self.stretches.front().map(|(_, time)| *time)).or(self.estimate)?,
            false => self.unseen_since.unwrap_or(now),
        };
        Some(now.saturating_sub(oldest).max(0) as u64)
    }
}

/// The time of the first record in `batches`, if their first header has one.
pub(crate) fn first_time(batches: &[u8]) -> Option<i64> {
    let header = Entry::first(batches).ok()??.header()?;
    // The log cleaner may have replaced the base with a time to come.
    let time = match header.is_log_append_time() {
        true => header.max_timestamp(),
        false => header.base_timestamp().min(header.max_timestamp()),
    };
    (time >= 0).then_some(time)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_backlog_is_as_old_as_its_first_unsettled_stretch() {
        let mut age = Age::default();
        assert_eq!(age.millis(true, 1_000), None);
        age.read(0..10, 100);
        age.read(10..20, 300);
        assert_eq!(age.millis(true, 1_000), Some(900));
        age.settle(14);
        assert_eq!(age.millis(true, 1_000), Some(700));
        // The rest was dropped, and is read again.
        age.read(14..20, 400);
        assert_eq!(age.millis(true, 2_000), Some(1_600));
        age.settle(20);
        assert_eq!(age.millis(true, 2_000), Some(1_600));
        age.read(20..21, i64::MAX);
        assert_eq!(age.millis(true, 2_000), Some(0));
        age.jump();
        assert_eq!(age.millis(true, 2_000), None);
    }

    #[test]
    fn idle_time_counts_only_while_the_source_is_unseen() {
        let mut age = Age::default();
        age.read(0..10, 100);
        age.settle(10);
        assert_eq!(age.millis(false, 5_000), Some(0));
        age.fall_behind(5_000);
        assert_eq!(age.millis(true, 5_010), Some(10));

        age.set_unseen(true, 6_000);
        age.set_unseen(true, 7_000);
        assert_eq!(age.millis(false, 8_000), Some(2_000));
        age.fall_behind(9_000);
        age.set_unseen(false, 9_000);
        assert_eq!(age.millis(true, 9_000), Some(3_000));
        assert_eq!(age.millis(false, 9_000), Some(0));
    }
}
