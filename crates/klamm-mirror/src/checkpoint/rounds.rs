//! When a job is done, and for which groups.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;

const FIRST_RETRY: Duration = Duration::from_secs(1);

/// A job that is done for all groups at each interval, and sooner again for those that failed.
pub(super) struct Rounds {
    /// `None` ends it after one complete round.
    interval: Option<Duration>,
    next_round: Option<Instant>,
    /// When the failures are tried again, and the pause before that.
    retry: Option<(Instant, Duration)>,
    /// The groups that are still to be done.
    pub open: BTreeSet<Arc<str>>,
}

impl Rounds {
    /// The first round is due at once.
    pub fn new(interval: Option<Duration>) -> Self {
        Self {
            interval,
            next_round: Some(Instant::now()),
            retry: None,
            open: BTreeSet::new(),
        }
    }

    pub fn due_at(&self) -> Option<Instant> {
        self.next_round
            .into_iter()
            .chain(self.retry.map(|(at, _)| at))
            .min()
    }

    /// Starts a turn if one is due, and a round of all `groups` if that is.
    pub fn begin(&mut self, now: Instant, groups: &BTreeSet<Arc<str>>) -> bool {
        let is_due = self.due_at().is_some_and(|at| at <= now);
        if self.next_round.is_some_and(|at| at <= now) {
            self.next_round = self.interval.map(|interval| now + interval);
            self.open.clone_from(groups);
        }
        self.open.retain(|group| groups.contains(group));
        is_due
    }

    /// Ends a turn. The pause after a failure doubles with each further one.
    pub fn end(&mut self, now: Instant, has_failed: bool) {
        let longest = self.interval.unwrap_or(Duration::from_secs(60));
        let pause = (self.retry).map_or(FIRST_RETRY, |(_, pause)| (pause * 2).min(longest));
        self.retry = has_failed.then_some((now + pause, pause));
    }

    pub fn has_failed(&self) -> bool {
        self.retry.is_some()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_failed_groups_are_tried_before_the_next_round() {
        let groups = BTreeSet::from(["a".into(), "b".into()]);
        let mut rounds = Rounds::new(Some(Duration::from_secs(60)));
        let start = Instant::now();
        let at = |seconds| start + Duration::from_secs(seconds);
        assert!(rounds.begin(at(0), &groups));
        rounds.open.remove("a");
        rounds.end(at(0), true);

        assert!(!rounds.begin(at(0), &groups));
        assert!(rounds.begin(at(1), &groups));
        assert_eq!(rounds.open, BTreeSet::from(["b".into()]));
        rounds.end(at(1), true);
        assert_eq!(rounds.due_at(), Some(at(3)));
        rounds.end(at(3), false);
        assert_eq!(rounds.due_at(), Some(at(60)));
        assert!(rounds.begin(at(60), &groups));
        assert_eq!(rounds.open, groups);
    }
}
