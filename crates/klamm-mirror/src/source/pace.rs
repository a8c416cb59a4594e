//! The limit on a task's byte rate.

use std::time::Duration;

use tokio::time::Instant;

/// A fetch is sized to this much of the rate, and this much unused rate may be made up for.
const STEP: Duration = Duration::from_millis(100);

pub(super) struct Pace {
    bytes_per_second: Option<usize>,
    /// When the bytes fetched so far are paid for.
    paid_at: Instant,
}

impl Pace {
    pub fn new(bytes_per_second: Option<usize>) -> Self {
        Self {
            bytes_per_second,
            paid_at: Instant::now(),
        }
    }

    /// The time to wait for, if no fetch may start now.
    pub fn delays(&self, now: Instant) -> Option<Instant> {
        Some(self.paid_at).filter(|paid_at| *paid_at > now)
    }

    pub fn step_bytes(&self) -> usize {
        self.bytes_per_second.map_or(usize::MAX, |rate| {
            (rate as f64 * STEP.as_secs_f64()) as usize
        })
    }

    pub fn charge(&mut self, bytes: usize, now: Instant) {
        if let Some(rate) = self.bytes_per_second {
            let from = self.paid_at.max(now.checked_sub(STEP).unwrap_or(now));
            self.paid_at = from + Duration::from_secs_f64(bytes as f64 / rate as f64);
        }
    }
}
