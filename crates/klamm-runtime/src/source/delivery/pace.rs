//! When a task's transactions end. No I/O.

use std::time::Duration;

use tokio::time::Instant;

use crate::config::{Boundaries, TransactionConfig};

/// No data flows while a transaction ends and the next one opens. It then gets this many times as long.
const FLOW_FACTOR: u32 = 10;
const SHORTEST_FLOW: Duration = Duration::from_millis(100);
const LONGEST_FLOW: Duration = Duration::from_secs(2);

pub(super) struct Pace {
    config: TransactionConfig,
    /// How often a task with no output is asked for its own records.
    idle_interval: Duration,
    /// When the latest commit ended.
    ended: Instant,
    /// When the latest commit with output ended, and how long it took.
    paid: Option<(Instant, Duration)>,
}

impl Pace {
    pub fn new(config: TransactionConfig, idle_interval: Duration, now: Instant) -> Self {
        Self {
            config,
            idle_interval: idle_interval.min(config.lifetime / 2),
            ended: now,
            paid: None,
        }
    }

    pub fn note_commit(&mut self, began: Instant, now: Instant, had_output: bool) {
        self.ended = now;
        if had_output {
            self.paid = Some((now, now - began));
        }
    }

    /// `opening` is how long the transaction took to open.
    pub fn due(&self, has_output: bool, opening: Duration) -> Option<Instant> {
        match self.config.boundaries {
            Boundaries::Connector => None,
            Boundaries::Interval(interval) if has_output => Some(self.ended + interval),
            Boundaries::Interval(interval) => Some(self.ended + interval.max(SHORTEST_FLOW)),
            Boundaries::Poll if !has_output => Some(self.ended + self.idle_interval),
            Boundaries::Poll => Some(self.paid.map_or(self.ended, |(ended, took)| {
                let flow = ((took + opening) * FLOW_FACTOR).clamp(SHORTEST_FLOW, LONGEST_FLOW);
                ended + flow.min(self.config.lifetime / 4)
            })),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MS: Duration = Duration::from_millis(1);

    fn pace(boundaries: Boundaries, now: Instant) -> Pace {
        let lifetime = MS * 60_000;
        Pace::new(
            TransactionConfig {
                boundaries,
                lifetime,
            },
            MS * 1000,
            now,
        )
    }

    #[test]
    fn polls_share_a_transaction_only_soon_after_a_commit_and_for_a_bounded_time() {
        let start = Instant::now();
        let mut pace = pace(Boundaries::Poll, start);
        assert_eq!(pace.due(true, MS), Some(start));
        for (took, flow) in [(1, 100), (25, 300), (5000, 2000)] {
            pace.note_commit(start, start + MS * took, true);
            assert_eq!(pace.due(true, MS * 5), Some(start + MS * (took + flow)));
        }
        // A commit of nothing delays no record.
        let later = start + MS * 9000;
        pace.note_commit(later, later, false);
        assert!(pace.due(true, MS).unwrap() < later);
        assert_eq!(pace.due(false, MS), Some(later + MS * 1000));
    }

    #[test]
    fn an_interval_of_zero_does_not_spin_and_a_connector_sets_its_own_pace() {
        let start = Instant::now();
        let zero = pace(Boundaries::Interval(Duration::ZERO), start);
        assert_eq!(zero.due(true, MS), Some(start));
        assert!(zero.due(false, MS) > Some(start));
        assert_eq!(pace(Boundaries::Connector, start).due(true, MS), None);
    }
}
