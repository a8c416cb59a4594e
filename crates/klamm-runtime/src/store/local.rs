//! A log that only this process writes. It keeps no history: at most a file with each key's latest value.

use std::convert::Infallible;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use klamm_kafka::{LogRecord, LogTable};
use tokio::sync::{Mutex, mpsc, oneshot};
use tokio::task::spawn_blocking;
use tokio::time::timeout;
use tracing::{info, warn};

use super::file::TableFile;

/// How many writes may wait. Those that do are stored together.
const QUEUE: usize = 256;

struct Write {
    records: Vec<LogRecord>,
    done: oneshot::Sender<Result<(), String>>,
}

pub(crate) struct LocalLog {
    path: Option<PathBuf>,
    writer: LocalWriter,
    inbox: Mutex<Inbox>,
}

struct Inbox {
    queue: mpsc::Receiver<Write>,
    kept: Option<Kept>,
}

/// A file, and what has been acknowledged as stored in it.
struct Kept {
    file: Arc<TableFile>,
    table: Arc<LogTable>,
    is_failing: bool,
}

impl LocalLog {
    pub fn new(path: Option<PathBuf>) -> Self {
        let (writes, queue) = mpsc::channel(QUEUE);
        let name = path.as_ref().map_or("memory".into(), |path| {
            format!("the file {}", path.display()).into()
        });
        Self {
            path,
            writer: LocalWriter { name, writes },
            inbox: Mutex::new(Inbox { queue, kept: None }),
        }
    }

    pub fn name(&self) -> &str {
        &self.writer.name
    }

    pub fn writer(&self) -> LocalWriter {
        self.writer.clone()
    }

    pub async fn open(&self) -> Result<(), String> {
        if let Some(path) = self.path.clone() {
            let (file, table) = off_the_runtime(move || TableFile::open(&path))
                .await
                .map_err(|cause| format!("cannot use {}: {cause}", self.name()))?;
            self.inbox.lock().await.kept = Some(Kept {
                file: Arc::new(file),
                table: Arc::new(table),
                is_failing: false,
            });
        }
        Ok(())
    }

    /// A write is stored, then applied, then acknowledged. One that cannot be stored is not applied.
    pub async fn follow(&self, mut apply: impl FnMut(Vec<(i64, LogRecord)>)) -> Infallible {
        let Inbox { queue, kept } = &mut *self.inbox.lock().await;
        let mut offsets = 0..;
        let mut apply = |records: Vec<LogRecord>| {
            if !records.is_empty() {
                let numbered = records.into_iter().zip(&mut offsets);
                apply(numbered.map(|(record, offset)| (offset, record)).collect());
            }
        };
        let stored = kept.iter().flat_map(|kept| kept.table.iter());
        apply(Vec::from_iter(stored.map(|(key, value)| LogRecord {
            key: key.clone(),
            value: Some(value.clone()),
        })));

        let mut writes = Vec::new();
        loop {
            // The queue stays open, since this log has a writer.
            queue.recv_many(&mut writes, QUEUE).await;
            let records = writes
                .iter()
                .flat_map(|write| write.records.iter().cloned());
            let records = Vec::from_iter(records);
            let outcome = match kept {
                Some(kept) if !records.is_empty() => kept.store(self.name(), records.clone()).await,
                _ => Ok(()),
            };
            if outcome.is_ok() {
                apply(records);
            }
            for Write { records, done } in writes.drain(..) {
                // A write of nothing is a reader's, which waits only for its turn.
                let _ = done.send(if records.is_empty() {
                    Ok(())
                } else {
                    outcome.clone()
                });
            }
        }
    }
}

impl Kept {
    async fn store(&mut self, name: &str, records: Vec<LogRecord>) -> Result<(), String> {
        let (file, old) = (self.file.clone(), self.table.clone());
        let stored = off_the_runtime(move || {
            let mut table = LogTable::clone(&old);
            records
                .into_iter()
                .for_each(|record| record.apply_to(&mut table));
            Ok(file.replace(&table).map(|()| table))
        });
        let stored = stored.await?.map_err(|failure| match failure.is_replaced {
            true => format!(
                "a write to {name} may not survive a crash, so its outcome is unknown: {failure}"
            ),
            false => format!("nothing was written to {name}: {failure}"),
        });
        match (
            &stored,
            std::mem::replace(&mut self.is_failing, stored.is_err()),
        ) {
            (Err(cause), false) => warn!("{cause}"),
            (Ok(_), true) => info!("{name} can be written again"),
            _ => {}
        }
        self.table = Arc::new(stored?);
        Ok(())
    }
}

async fn off_the_runtime<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, String> + Send + 'static,
) -> Result<T, String> {
    spawn_blocking(work)
        .await
        .map_err(|panic| panic.to_string())?
}

#[derive(Clone)]
pub(crate) struct LocalWriter {
    name: Arc<str>,
    writes: mpsc::Sender<Write>,
}

impl LocalWriter {
    /// The records are stored whole or not at all.
    pub async fn write(&self, records: &[LogRecord]) -> Result<(), String> {
        let (records, (done, outcome)) = (records.to_vec(), oneshot::channel());
        // A write that is not taken drops `done`.
        let _ = self.writes.send(Write { records, done }).await;
        let ended = |_| format!("the worker has stopped using {}", self.name);
        outcome.await.map_err(ended)?
    }

    pub async fn write_within(&self, records: &[LogRecord], limit: Duration) -> Result<(), String> {
        timeout(limit, self.write(records)).await.map_err(|_| {
            format!(
                "a write to {} has not ended within {} ms, so its outcome is unknown and it may yet take effect",
                self.name,
                limit.as_millis()
            )
        })?
    }
}
