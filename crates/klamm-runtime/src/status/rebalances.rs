//! How often a worker has joined its group, and how long that took.

use std::time::Duration;

use tokio::time::Instant;

use super::Histogram;

#[derive(Debug, Clone, Default)]
pub struct Rebalances {
    pub completed: Histogram,
    began: Option<Instant>,
}

impl Rebalances {
    /// A join that is tried again belongs to the same rebalance.
    pub(crate) fn begin(&mut self) {
        self.began.get_or_insert_with(Instant::now);
    }

    pub(crate) fn end(&mut self) {
        if let Some(began) = self.began.take() {
            self.completed
                .observe(began.elapsed().as_millis() as u64, 1);
        }
    }

    /// How long the one that is under way has taken.
    pub fn age(&self) -> Option<Duration> {
        self.began.map(|at| at.elapsed())
    }
}
