//! Waiting with deadlines.

use std::fmt::Display;
use std::thread;
use std::time::{Duration, Instant};

/// The default deadline. It is long because several JVMs may be starting on few cores.
pub const PATIENCE: Duration = Duration::from_secs(120);

const FIRST_PAUSE: Duration = Duration::from_millis(5);
const LONGEST_PAUSE: Duration = Duration::from_millis(100);

/// Polls `probe` until it succeeds, and returns its value. The panic at the deadline quotes the
/// last error, so let that describe what was seen instead.
#[track_caller]
pub fn wait_for<T, E: Display>(
    what: &str,
    limit: Duration,
    mut probe: impl FnMut() -> Result<T, E>,
) -> T {
    let deadline = Instant::now() + limit;
    let mut pause = FIRST_PAUSE;
    loop {
        match probe() {
            Ok(value) => return value,
            Err(seen) if Instant::now() >= deadline => {
                panic!("waited {limit:?} for {what}: {seen}")
            }
            Err(_) => thread::sleep(pause),
        }
        pause = (pause * 2).min(LONGEST_PAUSE);
    }
}

/// Polls `condition` until it holds, for at most [`PATIENCE`].
#[track_caller]
pub fn wait_until(what: &str, mut condition: impl FnMut() -> bool) {
    wait_for(what, PATIENCE, || {
        condition().then_some(()).ok_or("it never happened")
    });
}

/// Asserts that `condition` holds throughout `period`, to show that something does not happen.
#[track_caller]
pub fn holds_for(what: &str, period: Duration, mut condition: impl FnMut() -> bool) {
    let start = Instant::now();
    loop {
        let elapsed = start.elapsed();
        assert!(condition(), "no longer true after {elapsed:?}: {what}");
        if elapsed >= period {
            return;
        }
        thread::sleep(LONGEST_PAUSE);
    }
}

/// Locks a mutex that a failed test may have poisoned, so that one failure causes no others.
pub fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex
        .lock()
        .unwrap_or_else(std::sync::PoisonError::into_inner)
}
