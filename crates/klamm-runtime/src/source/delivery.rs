//! How a task's positions become durable.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use klamm_api::{SerializedRecord, SourceOffset, SourcePartition, async_trait};
use klamm_kafka::{Backoff, Client, LogRecord};

use crate::guard::Fault;
use crate::store::{OffsetStore, Writer};

/// Positions whose data the target has acknowledged, and the task's own records that go with them.
pub(super) struct Commit {
    pub records: Vec<SerializedRecord>,
    pub positions: HashMap<SourcePartition, SourceOffset>,
}

/// The strategy that the source loop is given.
#[async_trait]
pub(super) trait Delivery: Send {
    /// Returns once the whole commit is stored, however long that takes.
    async fn commit(&mut self, commit: Commit) -> Result<(), Fault>;
}

/// Stores data first, then the task's records, then positions. A crash in between repeats data and loses none.
pub(super) struct AtLeastOnce {
    connector: String,
    offsets: Writer,
    client: Client,
    writers: HashMap<Arc<str>, Writer>,
}

impl AtLeastOnce {
    /// `client` is the one that writes the task's data.
    pub fn new(connector: &str, offsets: Writer, client: Client) -> Self {
        Self {
            connector: connector.to_owned(),
            offsets,
            client,
            writers: HashMap::new(),
        }
    }
}

#[async_trait]
impl Delivery for AtLeastOnce {
    async fn commit(&mut self, commit: Commit) -> Result<(), Fault> {
        let mut by_topic: BTreeMap<Arc<str>, Vec<LogRecord>> = BTreeMap::new();
        for record in commit.records {
            let key = record
                .key()
                .clone()
                .ok_or_else(|| Fault::Runtime("before_commit gave a record with no key".into()))?;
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
                .writers
                .entry(topic.clone())
                .or_insert_with(|| Writer::topic(self.client.clone(), topic));
            insist(writer, &records).await;
        }
        let positions = commit.positions.iter().map(|(partition, offset)| {
            OffsetStore::record(&self.connector, partition, Some(offset))
        });
        let positions: Vec<_> = positions.collect();
        if !positions.is_empty() {
            insist(&mut self.offsets, &positions).await;
        }
        Ok(())
    }
}

/// Even a refusal is retried: failing the task would only copy the same data again on each restart.
async fn insist(writer: &mut Writer, records: &[LogRecord]) {
    let mut backoff = Backoff::default();
    while let Err(error) = writer.write(records).await {
        tokio::time::sleep(backoff.failed("storing positions", error)).await;
    }
}
