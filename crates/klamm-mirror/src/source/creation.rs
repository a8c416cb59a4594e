//! Creating a topic's copy with the source's configs, less those that the target refuses.

use std::collections::{BTreeMap, HashSet};
use std::slice;
use std::sync::Arc;

use klamm_kafka::{Client, Code, ConfigEntry, ConfigOrigin, NewTopic, Result};
use tracing::warn;

use crate::MirrorConfig;

/// A controller refuses a request that makes 10,000 metadata records, one for each partition and config.
const RECORDS_PER_REQUEST: usize = 2_000;

pub(crate) struct Missing {
    pub topic: Arc<str>,
    pub remote: Arc<str>,
    pub partitions: i32,
}

pub(crate) struct Creator {
    source: Client,
    target: Client,
}

impl Creator {
    pub fn new(source: Client, target: Client) -> Self {
        Self { source, target }
    }

    /// One result for each topic, in order.
    pub async fn create(
        &self,
        config: &MirrorConfig,
        missing: &[Missing],
    ) -> Result<Vec<Result<()>>> {
        let names: Vec<_> = missing
            .iter()
            .map(|missing| missing.topic.clone())
            .collect();
        let described = config.source_configs(&self.source, &names).await?;
        let described = missing.iter().zip(described);
        let topics: Vec<Result<NewTopic>> = described
            .map(|(missing, configs)| Ok(new_topic(config, missing, configs?)))
            .collect();

        let creatable: Vec<_> = topics.iter().flatten().cloned().collect();
        let mut answers = Vec::new();
        for request in requests(&creatable) {
            answers.extend(self.target.create_topics(request, false).await?);
        }
        let (mut answers, mut refused, mut results) =
            (answers.into_iter(), HashSet::new(), Vec::new());
        for topic in topics {
            results.push(match topic.map(|topic| (topic, answers.next())) {
                Ok((topic, Some(Err(error)))) if error.code() == Some(Code::InvalidConfig) => {
                    self.create_without_refused(topic, &mut refused).await?
                }
                Ok((_, answer)) => answer.expect("the client answers for every topic"),
                Err(error) => Err(error),
            });
        }
        Ok(results)
    }

    async fn create_without_refused(
        &self,
        mut topic: NewTopic,
        refused: &mut HashSet<(String, String)>,
    ) -> Result<Result<()>> {
        let wanted = topic.configs.clone();
        self.drop_refused(&mut topic, refused).await?;
        let created = self
            .target
            .create_topics(slice::from_ref(&topic), false)
            .await?
            .remove(0);
        if created.is_ok() {
            let left_out = wanted
                .into_keys()
                .filter(|key| !topic.configs.contains_key(key));
            let (name, cluster, keys) = (
                &topic.name,
                self.target.cluster(),
                Vec::from_iter(left_out).join(", "),
            );
            warn!(topic = %name, "created {name} without the configs that cluster {cluster} refuses: {keys}");
        }
        Ok(created)
    }

    /// A refusal names one key at most, in words that differ between versions, so the configs are tried one by one.
    /// `refused` spares later topics that search.
    pub async fn drop_refused(
        &self,
        topic: &mut NewTopic,
        refused: &mut HashSet<(String, String)>,
    ) -> Result<()> {
        topic
            .configs
            .retain(|key, value| !refused.contains(&(key.clone(), value.clone())));
        if !self.accepts_configs(topic).await? {
            for (key, value) in std::mem::take(&mut topic.configs) {
                topic.configs.insert(key.clone(), value.clone());
                if !self.accepts_configs(topic).await? {
                    topic.configs.remove(&key);
                    refused.insert((key, value));
                }
            }
        }
        Ok(())
    }

    async fn accepts_configs(&self, topic: &NewTopic) -> Result<bool> {
        match self
            .target
            .create_topics(slice::from_ref(topic), true)
            .await?
            .remove(0)
        {
            Err(error) if error.is_transient() => Err(error),
            Err(error) => Ok(error.code() != Some(Code::InvalidConfig)),
            Ok(()) => Ok(true),
        }
    }
}

fn copied_configs(
    config: &MirrorConfig,
    source: BTreeMap<String, ConfigEntry>,
) -> BTreeMap<String, String> {
    let copied = source.into_iter().filter(|(key, entry)| {
        let chosen = match entry.origin {
            ConfigOrigin::Dynamic => true,
            ConfigOrigin::BuiltIn => config.copy_source_defaults,
            ConfigOrigin::BrokerFile => false,
        };
        chosen && !entry.read_only && config.copies_topic_config(key)
    });
    copied.map(|(key, entry)| (key, entry.value)).collect()
}

pub(crate) fn new_topic(
    config: &MirrorConfig,
    missing: &Missing,
    source: BTreeMap<String, ConfigEntry>,
) -> NewTopic {
    NewTopic {
        name: missing.remote.clone(),
        partitions: missing.partitions,
        replication_factor: config.replication_factor,
        configs: copied_configs(config, source),
    }
}

pub(crate) fn requests(topics: &[NewTopic]) -> impl Iterator<Item = &[NewTopic]> {
    let records = |topic: &NewTopic| 1 + topic.partitions as usize + topic.configs.len();
    let mut rest = topics;
    std::iter::from_fn(move || {
        let mut total = 0;
        let fitting = rest.iter().take_while(|topic| {
            total += records(topic);
            total <= RECORDS_PER_REQUEST
        });
        rest.split_off(..fitting.count().max(1))
    })
}
