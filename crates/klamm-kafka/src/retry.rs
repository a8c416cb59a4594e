//! Waiting between attempts, without flooding the log.

use std::fmt::Display;
use std::time::Duration;

use tokio::time::Instant;

use crate::Result;

/// A failure that lasts this long is worth a warning, and then another at each [`REMINDER`].
const QUIET: Duration = Duration::from_secs(2);
const REMINDER: Duration = Duration::from_secs(30);

/// Delays that double up to a limit.
#[derive(Debug, Clone)]
pub struct Backoff {
    first: Duration,
    limit: Duration,
    next: Duration,
    warn_at: Option<Instant>,
}

impl Default for Backoff {
    fn default() -> Self {
        Self::new(Duration::from_millis(20), Duration::from_secs(1))
    }
}

impl Backoff {
    pub fn new(first: Duration, limit: Duration) -> Self {
        Self {
            first,
            limit,
            next: first,
            warn_at: None,
        }
    }

    /// Call after a success.
    pub fn reset(&mut self) {
        *self = Self::new(self.first, self.limit);
    }

    /// How long to wait before the next attempt.
    pub fn delay(&mut self) -> Duration {
        let doubled = (self.next * 2).min(self.limit);
        std::mem::replace(&mut self.next, doubled)
    }

    /// Like [`delay`](Self::delay), and warns of a failure that lasts. `doing` completes "while ...".
    pub fn failed(&mut self, doing: impl Display, error: impl Display) -> Duration {
        let now = Instant::now();
        if now >= *self.warn_at.get_or_insert(now + QUIET) {
            tracing::warn!("{error} (while {doing}); retrying");
            self.warn_at = Some(now + REMINDER);
        } else {
            tracing::debug!("{error} (while {doing}); retrying");
        }
        self.delay()
    }
}

/// Repeats `attempt` for as long as it fails transiently. Drop the future to give up.
pub async fn retry<T, F>(doing: impl Display, mut attempt: impl FnMut() -> F) -> Result<T>
where
    F: Future<Output = Result<T>>,
{
    let mut backoff = Backoff::default();
    loop {
        match attempt().await {
            Err(error) if error.is_transient() => {
                let delay = backoff.failed(&doing, error);
                tokio::time::sleep(delay).await;
            }
            outcome => return outcome,
        }
    }
}
