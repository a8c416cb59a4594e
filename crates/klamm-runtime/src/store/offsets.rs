//! The sources' offsets.

use std::convert::Infallible;
use std::sync::Mutex;

use bytes::Bytes;
use klamm_api::{SourceOffset, SourcePartition};
use klamm_kafka::{LogRecord, LogTable};

use super::{Log, Writer};
use crate::lock;

/// Its reads include every acknowledged write. They wait for as long as the cluster is unreachable.
pub(crate) struct OffsetStore {
    log: Log,
    table: Mutex<LogTable>,
}

impl OffsetStore {
    pub fn new(log: Log) -> Self {
        Self {
            log,
            table: Mutex::default(),
        }
    }

    pub fn log(&self) -> &Log {
        &self.log
    }

    pub async fn follow(&self) -> Infallible {
        let apply = |records: Vec<(i64, LogRecord)>| {
            let mut table = lock(&self.table);
            for (_, record) in records {
                record.apply_to(&mut table);
            }
        };
        self.log.follow(apply).await
    }

    pub async fn read(
        &self,
        connector: &str,
        partitions: &[SourcePartition],
    ) -> Result<Vec<Option<SourceOffset>>, String> {
        self.log.catch_up().await?;
        let table = lock(&self.table);
        let stored = partitions
            .iter()
            .map(|partition| table.get(&partition.storage_key(connector)).cloned());
        Ok(stored
            .map(|value| value.map(SourceOffset::from_json))
            .collect())
    }

    pub async fn read_all(
        &self,
        connector: &str,
    ) -> Result<Vec<(SourcePartition, SourceOffset)>, String> {
        self.log.catch_up().await?;
        let empty = SourcePartition::from_json(Bytes::new()).storage_key(connector);
        let (prefix, table) = (empty.slice(..empty.len() - 1), lock(&self.table));
        let own = table
            .range(prefix.clone()..)
            .take_while(|(key, _)| key.starts_with(&prefix));
        let entries = own
            .filter(|(key, _)| key.ends_with(b"]"))
            .map(|(key, value)| {
                (
                    SourcePartition::from_json(key.slice(prefix.len()..key.len() - 1)),
                    SourceOffset::from_json(value.clone()),
                )
            });
        Ok(entries.collect())
    }

    pub fn writer(&self) -> Writer {
        self.log.writer()
    }

    pub fn record(
        connector: &str,
        partition: &SourcePartition,
        offset: Option<&SourceOffset>,
    ) -> LogRecord {
        LogRecord {
            key: partition.storage_key(connector),
            value: offset.map(|offset| offset.json().clone()),
        }
    }
}
