//! When `autoRestart` restarts a connector. Nothing here does I/O.

use k8s_openapi::jiff::Timestamp;

use crate::resource::Restarts;

#[derive(Debug, PartialEq, Eq)]
pub enum Step {
    Wait,
    /// With the number of this restart.
    Restart(i32),
    /// The count starts again.
    Forget,
}

/// After n restarts the wait is n² + n minutes, and at most an hour.
pub fn step(most: i32, past: Option<&Restarts>, has_failed: bool, now: Timestamp) -> Step {
    let count = past.map_or(0, |own| own.count);
    let last = past.and_then(|own| own.last_restart_timestamp.parse::<Timestamp>().ok());
    let n = i64::from(count);
    let is_due =
        last.is_none_or(|last| now.as_second() - last.as_second() >= 60 * (n * n + n).min(60));
    match has_failed {
        true if is_due && count < most => Step::Restart(count + 1),
        false if is_due => Step::Forget,
        _ => Step::Wait,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn after(minutes: i64, count: i32, most: i32, has_failed: bool) -> Step {
        let past = Restarts {
            count,
            last_restart_timestamp: Timestamp::UNIX_EPOCH.to_string(),
            ..Restarts::default()
        };
        step(
            most,
            Some(&past),
            has_failed,
            Timestamp::from_second(minutes * 60).unwrap(),
        )
    }

    #[test]
    fn waits_grow_to_an_hour_and_end_at_the_limit() {
        assert_eq!(step(1, None, true, Timestamp::UNIX_EPOCH), Step::Restart(1));
        assert_eq!(step(0, None, true, Timestamp::UNIX_EPOCH), Step::Wait);
        for (count, minutes) in (1..).zip([2, 6, 12, 20, 30, 42, 56, 60, 60]) {
            assert_eq!(after(minutes - 1, count, i32::MAX, true), Step::Wait);
            assert_eq!(
                after(minutes, count, i32::MAX, true),
                Step::Restart(count + 1)
            );
        }
        assert_eq!(after(600, 3, 3, true), Step::Wait);
        assert_eq!(
            [after(5, 2, 9, false), after(6, 2, 9, false)],
            [Step::Wait, Step::Forget]
        );
    }
}
