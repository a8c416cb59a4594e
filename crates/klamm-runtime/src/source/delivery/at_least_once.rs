//! Stores data first, then the task's records, then positions. A crash in between repeats data and loses none.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
use klamm_kafka::{Backoff, Client, LogRecord};
use tokio::sync::Mutex;
use tokio::time::Instant;

use super::copies::Copies;
use super::{Commit, Delivery, keyless, position_records};
use crate::clock::roughly_after;
use crate::guard::Fault;
use crate::launch::Launch;
use crate::producer::Producer;
use crate::status::TaskBoard;
use crate::store::{SourceOffsets, Writer};

pub(super) struct AtLeastOnce {
    interval: Duration,
    commit_at: Instant,
    writers: Arc<Mutex<Writers>>,
    copies: Copies,
}

struct Writers {
    connector: String,
    offsets: Writer,
    client: Client,
    topics: HashMap<Arc<str>, Writer>,
    board: TaskBoard,
}

impl AtLeastOnce {
    /// `client` is the one that writes the task's data.
    pub fn new(launch: &Launch, offsets: &SourceOffsets, client: Client) -> Self {
        let interval = launch.services.config.flush_interval;
        Self {
            interval,
            commit_at: Instant::now() + interval,
            writers: Arc::new(Mutex::new(Writers {
                connector: launch.config.name.clone(),
                offsets: offsets.primary().writer(),
                client,
                topics: HashMap::new(),
                board: launch.board.clone(),
            })),
            copies: Copies::new(offsets),
        }
    }
}

impl Delivery for AtLeastOnce {
    fn due(&self, _: &Producer, _: bool) -> Option<Instant> {
        Some(self.commit_at)
    }

    fn seal(&mut self, _: &mut Producer) {
        self.commit_at = roughly_after(self.interval);
    }

    fn commit(&mut self, commit: Commit, _: &Producer) -> BoxFuture<'static, Result<(), Fault>> {
        let (writers, copies) = (self.writers.clone(), self.copies.clone());
        Box::pin(async move {
            copies.add(writers.lock().await.write(commit).await?);
            Ok(())
        })
    }

    fn close<'a>(&'a mut self, _: &'a mut Producer) -> BoxFuture<'a, ()> {
        Box::pin(self.copies.flush())
    }
}

impl Writers {
    /// Returns the records of the positions.
    async fn write(&mut self, commit: Commit) -> Result<Vec<LogRecord>, Fault> {
        let mut by_topic: BTreeMap<Arc<str>, Vec<LogRecord>> = BTreeMap::new();
        for record in commit.records {
            let key = record.key().clone().ok_or_else(keyless)?;
            by_topic
                .entry(record.topic().clone())
                .or_default()
                .push(LogRecord {
                    key,
                    value: record.value().clone(),
                });
        }
        for (topic, records) in by_topic {
            let writer = self
                .topics
                .entry(topic.clone())
                .or_insert_with(|| Writer::topic(self.client.clone(), topic));
            insist(writer, &records, || self.board.commit_stumbled()).await;
        }
        let positions = position_records(&self.connector, &commit.positions);
        if !positions.is_empty() {
            insist(&mut self.offsets, &positions, || {
                self.board.commit_stumbled()
            })
            .await;
        }
        Ok(positions)
    }
}

/// Even a refusal is retried: failing the task would only copy the same data again on each restart.
pub(super) async fn insist(writer: &mut Writer, records: &[LogRecord], on_failure: impl Fn()) {
    let mut backoff = Backoff::default();
    while let Err(error) = writer.write(records).await {
        on_failure();
        tokio::time::sleep(backoff.failed("storing positions", error)).await;
    }
}
