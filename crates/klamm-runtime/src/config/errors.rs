//! What a connector wants done about a record that fails.

use std::time::Duration;

use klamm_api::{SettingError, Settings};

use super::millis_or;

#[derive(Debug, Clone, Copy)]
pub(crate) struct ErrorPolicy {
    /// Whether the record is skipped. Otherwise it fails the task.
    pub tolerates: bool,
    /// How long a retriable error is retried. `None` is for ever.
    pub retry_timeout: Option<Duration>,
    pub longest_pause: Duration,
    /// Whether the user has asked for an error log, to which a sink task may then report.
    pub has_log: bool,
    pub logs_contents: bool,
}

impl ErrorPolicy {
    pub fn parse(settings: &Settings) -> Result<Self, SettingError> {
        let timeout = settings.integer("errors.retry.timeout", i64::MIN..=i64::MAX)?;
        let has_log = settings.boolean("errors.log.enable")? == Some(true);
        Ok(Self {
            tolerates: settings.choice("errors.tolerance", &[("none", false), ("all", true)])?
                == Some(true),
            retry_timeout: u64::try_from(timeout.unwrap_or(0))
                .ok()
                .map(Duration::from_millis),
            longest_pause: millis_or(settings, "errors.retry.delay.max.ms", 60_000)?,
            has_log,
            logs_contents: settings.boolean("errors.log.include.messages")? == Some(true)
                && has_log,
        })
    }
}
