//! The offsets topic, in Java's format.

use klamm_api::{SourceOffset, SourcePartition};
use klamm_kafka::{Client, LogRecord, LogWriter, NewTopic, Result, ensure_compacted, read_log};
use tokio::sync::OnceCell;

/// Its calls wait for as long as the cluster is unreachable, and can be cancelled.
pub(crate) struct OffsetStore {
    client: Client,
    topic: NewTopic,
    exists: OnceCell<()>,
}

impl OffsetStore {
    pub fn new(client: Client, topic: NewTopic) -> Self {
        Self {
            client,
            topic,
            exists: OnceCell::new(),
        }
    }

    /// Creates the topic if it is missing.
    pub async fn prepare(&self) -> Result<()> {
        let create = || async {
            ensure_compacted(&self.client, self.topic.clone())
                .await
                .map(drop)
        };
        self.exists.get_or_try_init(create).await.copied()
    }

    pub fn topic(&self) -> &str {
        &self.topic.name
    }

    /// Reads the topic to its end, so that the answer includes every acknowledged write.
    pub async fn read(
        &self,
        connector: &str,
        partitions: &[SourcePartition],
    ) -> Result<Vec<Option<SourceOffset>>> {
        self.prepare().await?;
        let table = read_log(&self.client, &self.topic.name).await?;
        let stored =
            |partition: &SourcePartition| table.get(&partition.storage_key(connector)).cloned();
        Ok(partitions
            .iter()
            .map(|partition| stored(partition).map(SourceOffset::from_json))
            .collect())
    }

    pub fn writer(&self) -> LogWriter {
        LogWriter::new(self.client.clone(), self.topic.name.clone())
    }

    pub fn record(
        connector: &str,
        partition: &SourcePartition,
        offset: &SourceOffset,
    ) -> LogRecord {
        LogRecord {
            key: partition.storage_key(connector),
            value: Some(offset.json().clone()),
        }
    }
}
