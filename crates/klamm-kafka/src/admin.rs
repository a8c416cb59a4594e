//! Creating topics, adding partitions and reading topic configs.
//!
//! Each call returns one result for each topic, in the order asked.

use std::collections::BTreeMap;
use std::sync::Arc;

use kafka_protocol::messages::create_partitions_request::CreatePartitionsTopic;
use kafka_protocol::messages::create_topics_request::{CreatableTopic, CreatableTopicConfig};
use kafka_protocol::messages::describe_configs_request::DescribeConfigsResource;
use kafka_protocol::messages::describe_configs_response::DescribeConfigsResourceResult;
use kafka_protocol::messages::{
    ApiKey, CreatePartitionsRequest, CreateTopicsRequest, DescribeConfigsRequest,
};
use kafka_protocol::protocol::StrBytes;

use crate::client::To;
use crate::denial::{on_cluster, on_topic};
use crate::metadata::{in_request_order, topic_name};
use crate::{Client, Code, Operation, Result, retry};

pub(crate) const TOPIC_RESOURCE: i8 = 2;
const BROKER_RESOURCE: i8 = 4;

#[derive(Debug, Clone)]
pub struct NewTopic {
    pub name: Arc<str>,
    /// -1 takes the broker's default, here and in `replication_factor`.
    pub partitions: i32,
    pub replication_factor: i16,
    pub configs: BTreeMap<String, String>,
}

/// Where a topic's value for a config comes from.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ConfigOrigin {
    /// Set on the topic, or on brokers while they run.
    Dynamic,
    BrokerFile,
    BuiltIn,
}

/// A config whose value can be read.
#[derive(Debug, Clone)]
pub struct ConfigEntry {
    pub value: String,
    pub origin: ConfigOrigin,
    /// Whether the topic itself has the value, and does not inherit it.
    pub on_topic: bool,
    pub read_only: bool,
}

impl Client {
    /// With `validate_only`, only says whether the cluster would create them.
    pub async fn create_topics(
        &self,
        topics: &[NewTopic],
        validate_only: bool,
    ) -> Result<Vec<Result<()>>> {
        let controller = self.controller().await?;
        let (default_partitions, default_factor) =
            self.creation_defaults(controller, topics).await?;
        let creatable = topics.iter().map(|topic| {
            let configs = topic.configs.iter().map(|(key, value)| {
                CreatableTopicConfig::default()
                    .with_name(key.clone().into())
                    .with_value(Some(value.clone().into()))
            });
            CreatableTopic::default()
                .with_name(topic_name(&topic.name))
                .with_num_partitions(
                    Some(topic.partitions)
                        .filter(|count| *count > 0)
                        .unwrap_or(default_partitions),
                )
                .with_replication_factor(
                    Some(topic.replication_factor)
                        .filter(|n| *n > 0)
                        .unwrap_or(default_factor),
                )
                .with_configs(configs.collect())
        });
        let request = CreateTopicsRequest::default()
            .with_topics(creatable.collect())
            .with_timeout_ms(self.config().request_timeout_ms())
            .with_validate_only(validate_only);
        let (reply, _) = self.call(To::Node(controller), &request, 2..=7).await?;
        let answers = reply.topics.iter().map(|t| {
            (
                t.name.as_str(),
                self.check_for(
                    t.error_code,
                    t.error_message.as_ref(),
                    &[on_topic(Operation::CREATE, &t.name)],
                ),
            )
        });
        Ok(self.per_item(topics.iter().map(|topic| &*topic.name), answers))
    }

    /// Brokers before Kafka 2.4 do not understand -1, so their defaults are read and sent back.
    async fn creation_defaults(&self, controller: i32, topics: &[NewTopic]) -> Result<(i32, i16)> {
        let version = self
            .version(To::Node(controller), ApiKey::CreateTopics, 2..=7)
            .await?;
        if version >= 4
            || topics
                .iter()
                .all(|topic| topic.partitions > 0 && topic.replication_factor > 0)
        {
            return Ok((-1, -1));
        }
        let configs = self.configs_of(controller).await?;
        let read = |key: &str| {
            configs
                .get(key)
                .map(|entry| entry.value.as_str())
                .unwrap_or_default()
        };
        Ok((
            read("num.partitions").parse().unwrap_or(1),
            read("default.replication.factor").parse().unwrap_or(1),
        ))
    }

    /// The configs of one of the brokers. This takes DESCRIBE_CONFIGS on the cluster.
    pub async fn broker_configs(&self) -> Result<BTreeMap<String, ConfigEntry>> {
        self.configs_of(self.controller().await?).await
    }

    async fn configs_of(&self, broker: i32) -> Result<BTreeMap<String, ConfigEntry>> {
        let name = [broker.to_string().into()];
        let described = self.describe_configs(To::Node(broker), BROKER_RESOURCE, &name);
        described.await?.remove(0)
    }

    /// Raises each topic's partition count to the given total.
    pub async fn grow_topics(&self, topics: &[(Arc<str>, i32)]) -> Result<Vec<Result<()>>> {
        let controller = self.controller().await?;
        let growing = topics.iter().map(|(name, count)| {
            CreatePartitionsTopic::default()
                .with_name(topic_name(name))
                .with_count(*count)
                .with_assignments(None)
        });
        let request = CreatePartitionsRequest::default()
            .with_topics(growing.collect())
            .with_timeout_ms(self.config().request_timeout_ms());
        let (reply, _) = self.call(To::Node(controller), &request, 0..=3).await?;
        let answers = reply.results.iter().map(|t| {
            (
                t.name.as_str(),
                self.check_for(
                    t.error_code,
                    t.error_message.as_ref(),
                    &[on_topic(Operation::ALTER, &t.name)],
                ),
            )
        });
        Ok(self.per_item(topics.iter().map(|(name, _)| &**name), answers))
    }

    /// Sensitive configs are left out.
    pub async fn topic_configs(
        &self,
        topics: &[Arc<str>],
    ) -> Result<Vec<Result<BTreeMap<String, ConfigEntry>>>> {
        let mut all = Vec::with_capacity(topics.len());
        // A topic has dozens of configs, so this keeps a reply to a few hundred kilobytes.
        for chunk in topics.chunks(200) {
            all.extend(
                self.describe_configs(To::Any, TOPIC_RESOURCE, chunk)
                    .await?,
            );
        }
        Ok(all)
    }

    async fn describe_configs(
        &self,
        to: To,
        kind: i8,
        names: &[Arc<str>],
    ) -> Result<Vec<Result<BTreeMap<String, ConfigEntry>>>> {
        let resources = names.iter().map(|name| {
            DescribeConfigsResource::default()
                .with_resource_type(kind)
                .with_resource_name(StrBytes::from_string(name.to_string()))
                .with_configuration_keys(None)
        });
        let request = DescribeConfigsRequest::default().with_resources(resources.collect());
        let (reply, _) = self.call(to, &request, 1..=4).await?;
        let answers = reply.results.iter().map(|result| {
            let takes = [
                on_topic(Operation::DESCRIBE_CONFIGS, &result.resource_name),
                on_cluster(Operation::DESCRIBE_CONFIGS),
            ];
            let checked = self.check_for(result.error_code, result.error_message.as_ref(), &takes);
            (
                result.resource_name.as_str(),
                checked.map(|()| result.configs.iter().filter_map(entry).collect()),
            )
        });
        Ok(self.per_item(names.iter().map(|name| &**name), answers))
    }

    /// Matches a reply's answers to what was asked.
    pub(crate) fn per_item<K: Eq + std::hash::Hash, A>(
        &self,
        asked: impl Iterator<Item = K>,
        answers: impl Iterator<Item = (K, Result<A>)>,
    ) -> Vec<Result<A>> {
        let missing = || Err(self.invalid("a reply leaves out something that was asked for"));
        in_request_order(asked, answers)
            .map(|answer| answer.unwrap_or_else(missing))
            .collect()
    }
}

/// Creates the topic unless it exists, and says whether it did. Retries transient failures.
pub async fn ensure_topic(client: &Client, topic: &NewTopic) -> Result<bool> {
    let attempt = || async {
        match client
            .metadata(std::slice::from_ref(&topic.name))
            .await?
            .topic(&topic.name)
        {
            Err(error) if error.code() == Some(Code::UnknownTopicOrPartition) => {}
            found => return found.map(|_| false),
        }
        match client
            .create_topics(std::slice::from_ref(topic), false)
            .await?
            .remove(0)
        {
            Err(error) if error.code() == Some(Code::TopicAlreadyExists) => Ok(false),
            created => created.map(|()| true),
        }
    };
    retry(format!("preparing the topic {}", topic.name), attempt).await
}

fn entry(config: &DescribeConfigsResourceResult) -> Option<(String, ConfigEntry)> {
    let value = config
        .value
        .as_ref()
        .filter(|_| !config.is_sensitive)?
        .to_string();
    let origin = match config.config_source {
        4 => ConfigOrigin::BrokerFile,
        5 => ConfigOrigin::BuiltIn,
        _ => ConfigOrigin::Dynamic,
    };
    Some((
        config.name.to_string(),
        ConfigEntry {
            value,
            origin,
            on_topic: config.config_source == 1,
            read_only: config.read_only,
        },
    ))
}
