//! Compacted topics that serve as key-value stores: creating, reading and writing them.
//!
//! Everything here retries transient failures for as long as its future is polled.

mod read;
mod write;

use std::collections::BTreeMap;
use std::slice;
use std::sync::Arc;

use bytes::Bytes;
use klamm_api::SerializedRecord;

pub use self::read::{LogPlace, LogTail, read_log};
pub use self::write::{LogWriter, WriteFailure};
use crate::{Client, Code, NewTopic, Result, ensure_topic, retry};

/// One write. A value of `None` deletes the key.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct LogRecord {
    pub key: Bytes,
    pub value: Option<Bytes>,
}

/// The latest value of every key of a topic.
pub type LogTable = BTreeMap<Bytes, Bytes>;

impl LogRecord {
    pub fn for_topic(&self, topic: &Arc<str>) -> SerializedRecord {
        SerializedRecord::new(topic.clone(), Some(self.key.clone()), self.value.clone())
    }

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
pub async fn ensure_compacted(client: &Client, topic: NewTopic) -> Result<bool> {
    let topic = compacted(topic);
    if ensure_topic(client, &topic).await? {
        return Ok(true);
    }
    let doing = format!("preparing the topic {}", topic.name);
    retry(doing, || require_compacted(client, &topic.name)).await?;
    Ok(false)
}

/// Fails where [`ensure_compacted`] would, but creates nothing and tries once. Returns an existing topic's number of partitions.
pub async fn rehearse_compacted(client: &Client, topic: NewTopic) -> Result<Option<usize>> {
    let name = topic.name.clone();
    match client.metadata(slice::from_ref(&name)).await?.topic(&name) {
        Err(error) if error.code() == Some(Code::UnknownTopicOrPartition) => {
            let mut answers = client.create_topics(&[compacted(topic)], true).await?;
            answers.remove(0).map(|()| None)
        }
        found => {
            let partitions = found?.leaders.len();
            require_compacted(client, &name).await?;
            Ok(Some(partitions))
        }
    }
}

fn compacted(mut topic: NewTopic) -> NewTopic {
    topic
        .configs
        .insert("cleanup.policy".into(), "compact".into());
    topic
}

async fn require_compacted(client: &Client, name: &Arc<str>) -> Result<()> {
    let configs = match client.topic_configs(slice::from_ref(name)).await?.remove(0) {
        Err(error) if error.is_denied() => return Ok(()),
        configs => configs?,
    };
    match configs.get("cleanup.policy") {
        Some(policy) if policy.value.trim() != "compact" => Err(client.invalid(format!(
            "the topic {name} has cleanup.policy={}, and must have cleanup.policy=compact",
            policy.value
        ))),
        _ => Ok(()),
    }
}
