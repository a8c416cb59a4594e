//! Compacted topics that serve as key-value stores: creating, reading and writing them.
//!
//! Everything here retries transient failures for as long as its future is polled.

mod read;
mod write;

use std::collections::BTreeMap;

use bytes::Bytes;

pub use self::read::{LogTail, read_log};
pub use self::write::{LogWriter, WriteFailure};
use crate::{Client, NewTopic, Result, ensure_topic, retry};

/// One write. A value of `None` deletes the key.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct LogRecord {
    pub key: Bytes,
    pub value: Option<Bytes>,
}

/// The latest value of every key of a topic.
pub type LogTable = BTreeMap<Bytes, Bytes>;

impl LogRecord {
    pub fn apply_to(self, table: &mut LogTable) {
        match self.value {
            Some(value) => table.insert(self.key, value),
            None => table.remove(&self.key),
        };
    }
}

/// Creates the topic compacted unless it exists, and says whether it did.
///
/// An existing topic that deletes by age is an error, because it would forget what is stored in it.
pub async fn ensure_compacted(client: &Client, mut topic: NewTopic) -> Result<bool> {
    topic
        .configs
        .insert("cleanup.policy".into(), "compact".into());
    if ensure_topic(client, &topic).await? {
        return Ok(true);
    }
    let names = [topic.name];
    retry(format!("preparing the topic {}", names[0]), || async {
        let configs = match client.topic_configs(&names).await?.remove(0) {
            Err(error) if error.is_denied() => return Ok(false),
            configs => configs?,
        };
        match configs.get("cleanup.policy") {
            Some(policy) if policy.value.trim() != "compact" => Err(client.invalid(format!(
                "the topic {} has cleanup.policy={}, and must have cleanup.policy=compact",
                names[0], policy.value
            ))),
            _ => Ok(false),
        }
    })
    .await
}
