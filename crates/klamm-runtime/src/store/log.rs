//! What a store keeps its records in: a topic, or this process.

use std::convert::Infallible;
use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use klamm_kafka::{Client, LogRecord, LogTail, LogWriter};

use super::local::{LocalLog, LocalWriter};

/// The offset after a write's last record, in each of its partitions.
type Ends = Vec<(i32, i64)>;

/// It shows as `the topic NAME`, `the file PATH` or `memory`. Errors are causes.
pub(crate) enum Log {
    Topic(Client, LogTail),
    Local(LocalLog),
}

impl Log {
    pub fn topic(client: Client, name: Arc<str>) -> Self {
        Self::Topic(client.clone(), LogTail::new(client, name))
    }

    pub fn memory() -> Self {
        Self::Local(LocalLog::new(None))
    }

    pub fn file(path: PathBuf) -> Self {
        Self::Local(LocalLog::new(Some(path)))
    }

    /// Takes hold of the log's file, if it has one. Must come before [`follow`](Self::follow).
    pub async fn open(&self) -> Result<(), String> {
        match self {
            Self::Topic(..) => Ok(()),
            Self::Local(local) => local.open().await,
        }
    }

    /// Gives `apply` all records, each with its offset. Only one may run, and all other calls wait for it.
    pub async fn follow(&self, apply: impl FnMut(Vec<(i64, LogRecord)>)) -> Infallible {
        match self {
            Self::Topic(_, tail) => tail.follow(apply).await,
            Self::Local(local) => local.follow(apply).await,
        }
    }

    /// Waits until all that the log holds now is applied.
    pub async fn catch_up(&self) -> Result<(), String> {
        match self {
            Self::Topic(_, tail) => tail.catch_up().await.map_err(|error| error.to_string()),
            Self::Local(local) => local.writer().write(&[]).await,
        }
    }

    /// Waits until an acknowledged write is applied.
    pub async fn reach(&self, ends: &Ends) -> Result<(), String> {
        match self {
            Self::Topic(_, tail) => tail.reach(ends).await.map_err(|error| error.to_string()),
            // It applies a write before it acknowledges it.
            Self::Local(_) => Ok(()),
        }
    }

    /// Why the log cannot be read at the moment.
    pub fn trouble(&self) -> Option<String> {
        match self {
            Self::Topic(_, tail) => tail.trouble(),
            Self::Local(_) => None,
        }
    }

    pub fn writer(&self) -> Writer {
        match self {
            Self::Topic(client, tail) => Writer::topic(client.clone(), tail.topic().clone()),
            Self::Local(local) => Writer::Local(local.writer()),
        }
    }
}

impl fmt::Display for Log {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Topic(_, tail) => write!(f, "the topic {}", tail.topic()),
            Self::Local(local) => f.write_str(local.name()),
        }
    }
}

pub(crate) enum Writer {
    Topic(Box<LogWriter>),
    Local(LocalWriter),
}

impl Writer {
    pub fn topic(client: Client, name: Arc<str>) -> Self {
        Self::Topic(Box::new(LogWriter::new(client, name)))
    }

    /// Returns once every record is stored. After an error or a cancellation, any of them may be.
    pub async fn write(&mut self, records: &[LogRecord]) -> Result<Ends, String> {
        match self {
            Self::Topic(writer) => writer
                .write(records)
                .await
                .map_err(|error| error.to_string()),
            Self::Local(writer) => writer.write(records).await.map(|()| Ends::new()),
        }
    }

    /// Gives up after `limit`. An error names the log, and says whether anything may be stored.
    pub async fn write_within(
        &mut self,
        records: &[LogRecord],
        limit: Duration,
    ) -> Result<Ends, String> {
        match self {
            Self::Topic(writer) => {
                let written = writer.write_within(records, limit).await;
                written.map_err(|failure| failure.to_string())
            }
            Self::Local(writer) => writer
                .write_within(records, limit)
                .await
                .map(|()| Ends::new()),
        }
    }
}
