//! Finding or creating the topics that a task writes to.

use std::sync::Arc;

use klamm_kafka::{Client, ensure_topic, retry};

use crate::config::ConnectorConfig;

#[derive(Clone)]
pub(super) struct Topics {
    producer: Client,
    admin: Client,
    config: Arc<ConnectorConfig>,
}

impl Topics {
    pub fn new(producer: Client, admin: Client, config: Arc<ConnectorConfig>) -> Self {
        Self {
            producer,
            admin,
            config,
        }
    }

    /// The topic's number of partitions. A missing topic is created by the connector's rules, or else by the
    /// broker's, or else waited for.
    pub async fn count(self, topic: Arc<str>) -> Result<usize, String> {
        if topic.len() > 249 {
            return Err(format!(
                "a topic's name has {} bytes, and may have 249",
                topic.len()
            ));
        }
        let names = std::slice::from_ref(&topic);
        let attempt = || async {
            let metadata = match &self.config.creation {
                Some(_) => self.producer.metadata(names).await?,
                None => self.producer.metadata_for_writing(names).await?,
            };
            match (metadata.topic(&topic), &self.config.creation) {
                (Err(error), Some(creation)) if error.is_transient() => {
                    ensure_topic(&self.admin, &creation.topic(&topic)).await?;
                    Err(error)
                }
                (found, _) => found.map(|topic| topic.leaders.len()),
            }
        };
        match retry(format!("looking up the topic {topic}"), attempt).await {
            Ok(count) => Ok(count),
            Err(error) => Err(format!("cannot use the topic {topic}: {error}")),
        }
    }
}
