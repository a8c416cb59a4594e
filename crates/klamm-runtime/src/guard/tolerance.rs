//! What becomes of a record that a plugin has failed on.

use std::fmt::{self, Debug, Write};
use std::sync::Arc;
use std::time::Duration;

use klamm_api::{Record, SourceOffset, SourcePartition};
use klamm_kafka::Backoff;
use tokio::time::Instant;

use super::chain::Failure;
use super::{Fault, TaskLaunch};
use crate::Secrets;
use crate::config::ErrorPolicy;
use crate::status::TaskBoard;

const FIRST_PAUSE: Duration = Duration::from_millis(300);
/// Data should flow again soon after an outage, whatever the pause between other retries.
const LONGEST_OUTAGE_PAUSE: Duration = Duration::from_secs(5);
/// How much of a record the log shows, if it is asked to.
const LOGGED_BYTES: usize = 2048;

/// Where a record was read, in the terms of its source.
#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Origin {
    Kafka { partition: Arc<str>, offset: i64 },
    Position(SourcePartition, SourceOffset),
    Unknown,
}

impl Origin {
    pub fn of(position: Option<(SourcePartition, SourceOffset)>) -> Self {
        position.map_or(Self::Unknown, |(partition, offset)| {
            Self::Position(partition, offset)
        })
    }

    pub fn source(&self) -> String {
        match self {
            Self::Kafka { partition, .. } => partition.to_string(),
            Self::Position(partition, _) => String::from_utf8_lossy(partition.json()).into(),
            Self::Unknown => "the source".into(),
        }
    }

    pub fn kafka_offset(&self) -> Option<i64> {
        match self {
            Self::Kafka { offset, .. } => Some(*offset),
            _ => None,
        }
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Kafka { offset, .. } => write!(f, "offset {offset}"),
            Self::Position(_, offset) => {
                write!(f, "offset {}", String::from_utf8_lossy(offset.json()))
            }
            Self::Unknown => write!(f, "a record with no offset"),
        }?;
        write!(f, " of {}", self.source())
    }
}

pub(super) struct Tolerance {
    policy: ErrorPolicy,
    board: TaskBoard,
    secrets: Secrets,
    /// Since when the current record has failed, and the pauses between its attempts.
    streak: Option<(Instant, Backoff)>,
}

impl Tolerance {
    pub fn new(launch: &TaskLaunch) -> Self {
        Self {
            policy: launch.config.errors,
            board: launch.board.clone(),
            secrets: launch.secrets.clone(),
            streak: None,
        }
    }

    /// The pause before the record is tried again, if it is to be.
    pub fn retry(&mut self, failure: &Failure, origin: &Origin) -> Option<Duration> {
        let error = failure.fault.error().filter(|error| error.is_retriable())?;
        let longest = self.policy.longest_pause.max(Duration::from_millis(10));
        let fresh = || {
            (
                Instant::now(),
                Backoff::new(FIRST_PAUSE.min(longest), longest),
            )
        };
        let (since, backoff) = self.streak.get_or_insert_with(fresh);
        let most = match self.policy.retry_timeout {
            _ if error.is_outage() => {
                *since = Instant::now();
                LONGEST_OUTAGE_PAUSE
            }
            Some(timeout) => timeout
                .checked_sub(since.elapsed())
                .filter(|left| !left.is_zero())?,
            None => longest,
        };
        let pause = backoff.failed(
            format_args!("handling {origin} in {}", failure.class),
            error,
        );
        self.hold(format_args!(
            "{origin} waits for {}: {error}",
            failure.class
        ));
        Some(pause.min(most))
    }

    /// Counts a retry, and shows in the status why the task makes no progress.
    pub fn hold(&self, cause: impl fmt::Display) {
        self.board.retried();
        self.board.set_waiting(Some(self.scrub(cause)));
    }

    /// Call when the record that was retried is done with.
    #[inline]
    pub fn reset(&mut self) {
        if self.streak.is_some() {
            self.streak = None;
            self.board.set_waiting(None);
        }
    }

    /// Logs and counts the record as skipped, or returns the fault that ends the task.
    pub fn give_up<D: Debug>(
        &mut self,
        failure: &Failure,
        origin: &Origin,
        record: &Record<D>,
    ) -> Result<(), Fault> {
        self.reset();
        let Failure {
            stage,
            class,
            fault,
        } = failure;
        if self.policy.logs_contents {
            let mut shown = Cut(String::new());
            let _ = write!(
                shown,
                "key {:?}, value {:?}, headers {:?}",
                record.key(),
                record.value(),
                record.headers()
            );
            tracing::error!("the record at {origin} has failed, with {}", shown.0);
        }
        let cause = format!("{stage} {class}: {fault}");
        match fault.error() {
            None => Err(fault
                .clone()
                .about(format_args!("in {stage} {class}, at {origin}"))),
            Some(_) if !self.policy.tolerates => Err(Fault::Runtime(format!(
                "Tolerance exceeded in error handler, at {origin}: {cause}"
            ))),
            Some(_) => {
                self.board.skipped(origin, &self.scrub(cause));
                Ok(())
            }
        }
    }

    pub fn scrub(&self, text: impl fmt::Display) -> String {
        self.secrets.scrub(&text.to_string()).into_owned()
    }
}

/// Ends the formatting of a huge record early.
struct Cut(String);

impl Write for Cut {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        let room = LOGGED_BYTES.saturating_sub(self.0.len());
        if text.len() <= room {
            return self.0.write_str(text);
        }
        self.0.push_str(&text[..text.floor_char_boundary(room)]);
        self.0.push_str("...");
        Err(fmt::Error)
    }
}
