//! Times for what need not be punctual.

use std::sync::LazyLock;
use std::time::Duration;

use tokio::time::Instant;

static ORIGIN: LazyLock<Instant> = LazyLock::new(Instant::now);

/// About `interval` from now, and no later. Equal intervals end together, so that the timers of a thousand idle tasks
/// wake the process ten times an interval, not a thousand times.
pub(crate) fn roughly_after(interval: Duration) -> Instant {
    let (origin, step) = (*ORIGIN, (interval / 10).as_nanos().max(1));
    let exact = Instant::now() + interval;
    exact - Duration::from_nanos(((exact - origin).as_nanos() % step) as u64)
}

/// The pause between two passes over `count` things. With one in proportion, a run of changes shares passes, and its
/// cost stays linear. `None` if it is too short for a timer.
pub(crate) fn pause_for(count: usize, each: Duration) -> Option<Duration> {
    let pause = each.saturating_mul(count.min(1 << 12) as u32);
    (pause >= Duration::from_millis(2)).then_some(pause)
}
