//! The topics that a task writes to: finding or creating them, and recording their use.

use std::collections::HashSet;
use std::sync::Arc;

use klamm_api::Receipt;
use klamm_kafka::{Client, Code, retry};

use super::Launch;
use crate::Work;
use crate::config::ConnectorConfig;
use crate::worker::Services;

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
    pub async fn count(self, topic: Arc<str>) -> Result<(Arc<str>, usize), String> {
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
            let found = metadata.topic(&topic).map(|topic| topic.leaders.len());
            if let (Err(error), Some(creation)) = (&found, &self.config.creation)
                && error.code() == Some(Code::UnknownTopicOrPartition)
            {
                let created = self
                    .admin
                    .create_topics(&[creation.topic(&topic)], false)
                    .await?
                    .remove(0);
                created.or_else(|error| {
                    if error.code() == Some(Code::TopicAlreadyExists) {
                        Ok(())
                    } else {
                        Err(error)
                    }
                })?;
            }
            found
        };
        match retry(format!("looking up the topic {topic}"), attempt).await {
            Ok(count) => Ok((topic, count)),
            Err(error) => Err(format!("cannot use the topic {topic}: {error}")),
        }
    }
}

/// Tells the status topic which topics a task has written to.
pub(super) struct TopicTracker {
    services: Arc<Services>,
    task: Work,
    noted: HashSet<Arc<str>>,
}

impl TopicTracker {
    pub fn new(launch: &Launch) -> Self {
        let task = Work::task(launch.config.name.as_str(), launch.id);
        Self {
            services: launch.services.clone(),
            task,
            noted: HashSet::new(),
        }
    }

    /// Says whether any record was written.
    pub fn note(&mut self, receipts: &[Receipt]) -> bool {
        let mut wrote = false;
        for topic in receipts
            .iter()
            .filter(|receipt| receipt.last_copied().is_some())
            .map(|receipt| receipt.route().topic())
        {
            wrote = true;
            if self.services.config.tracks_topics && self.noted.insert(topic.clone()) {
                self.services.statuses.note_topic(&self.task, topic);
            }
        }
        wrote
    }

    /// Call now and then, so that topics are recorded again after a reset.
    pub fn forget(&mut self) {
        self.noted.clear();
    }
}
