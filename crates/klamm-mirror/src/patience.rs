//! Retrying for a command, which must end even if a cluster never answers.

use std::time::Duration;

use klamm_kafka::{Backoff, Result};
use tokio::time::{Instant, sleep};

/// Repeats `attempt` until it has failed transiently for `patience`. `doing` completes "while ...".
pub(crate) async fn insist<T>(
    patience: Duration,
    doing: &str,
    mut attempt: impl AsyncFnMut() -> Result<T>,
) -> Result<T> {
    let (mut backoff, mut deadline) = (Backoff::default(), None);
    loop {
        let error = match attempt().await {
            Ok(value) => return Ok(value),
            Err(error) => error,
        };
        let now = Instant::now();
        if !error.is_transient() || now >= *deadline.get_or_insert(now + patience) {
            return Err(error);
        }
        sleep(backoff.failed(doing, error)).await;
    }
}
