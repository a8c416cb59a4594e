//! What a cluster says about its topics and their leaders.

use std::collections::{BTreeMap, HashMap};
use std::fmt;
use std::sync::Arc;

use kafka_protocol::messages::metadata_request::MetadataRequestTopic;
use kafka_protocol::messages::metadata_response::MetadataResponseTopic;
use kafka_protocol::messages::{MetadataRequest, TopicName};
use kafka_protocol::protocol::StrBytes;

use crate::client::To;
use crate::denial::on_topic;
use crate::{Client, Code, Operation, Result, config};

/// The longest name that Kafka allows a topic.
pub const MAX_TOPIC_BYTES: usize = 249;

pub fn is_topic_name(name: &str) -> bool {
    let is_legal = |byte: u8| byte.is_ascii_alphanumeric() || b"._-".contains(&byte);
    name.len() <= MAX_TOPIC_BYTES && !["", ".", ".."].contains(&name) && name.bytes().all(is_legal)
}

pub type NodeId = i32;
/// Tells a topic from an earlier one of the same name. Brokers have them from Kafka 2.8.
pub type TopicId = uuid::Uuid;

#[derive(Debug, Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct TopicPartition {
    pub topic: Arc<str>,
    pub partition: i32,
}

impl fmt::Display for TopicPartition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-{}", self.topic, self.partition)
    }
}

impl From<&klamm_api::TopicPartition> for TopicPartition {
    fn from(public: &klamm_api::TopicPartition) -> Self {
        Self {
            topic: public.topic().clone(),
            partition: public.partition(),
        }
    }
}

impl From<&TopicPartition> for klamm_api::TopicPartition {
    fn from(own: &TopicPartition) -> Self {
        Self::new(own.topic.clone(), own.partition)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Leader {
    pub node: NodeId,
    /// Absent before Kafka 2.4, whose brokers can report a stale epoch during a reassignment.
    pub epoch: Option<i32>,
}

#[derive(Debug, Clone)]
pub struct Topic {
    pub id: Option<TopicId>,
    /// By partition number. `None` while a partition has no leader.
    pub leaders: Vec<Option<Leader>>,
}

/// One broker's view at one moment.
#[derive(Clone)]
pub struct Metadata {
    client: Client,
    pub cluster_id: Option<String>,
    pub(crate) controller: NodeId,
    pub broker_count: usize,
    topics: BTreeMap<Arc<str>, Result<Topic>>,
}

impl Metadata {
    pub fn topic(&self, name: &str) -> Result<&Topic> {
        match self.topics.get(name) {
            Some(topic) => topic.as_ref().map_err(Clone::clone),
            None => Err(self.client.answered(Code::UnknownTopicOrPartition, None)),
        }
    }

    /// The names in the reply, those with errors included.
    pub fn topic_names(&self) -> impl Iterator<Item = &Arc<str>> {
        self.topics.keys()
    }

    pub fn leader(&self, partition: &TopicPartition) -> Result<Leader> {
        let leaders = &self.topic(&partition.topic)?.leaders;
        match usize::try_from(partition.partition)
            .ok()
            .and_then(|index| leaders.get(index))
        {
            Some(Some(leader)) => Ok(*leader),
            Some(None) => Err(self.client.answered(Code::LeaderNotAvailable, None)),
            None => Err(self.client.answered(Code::UnknownTopicOrPartition, None)),
        }
    }
}

impl Client {
    /// Describes the named topics, without ever creating one.
    pub async fn metadata(&self, topics: &[Arc<str>]) -> Result<Metadata> {
        self.describe(Some(topics), false).await
    }

    /// Describes the named topics, and has the broker create those that are missing if it is set to.
    pub async fn metadata_for_writing(&self, topics: &[Arc<str>]) -> Result<Metadata> {
        let mut metadata = self.describe(Some(topics), true).await?;
        let is_denied =
            |topic: &Result<Topic>| topic.as_ref().is_err_and(|error| error.is_denied());
        if metadata.topics.values().any(is_denied) {
            // The code is the same for a topic that may not be seen and one that may not be created.
            let visible = self.describe(Some(topics), false).await?;
            for (name, topic) in metadata
                .topics
                .iter_mut()
                .filter(|(_, topic)| is_denied(topic))
            {
                let takes = [on_topic(Operation::CREATE, name)];
                *topic = visible.topic(name).cloned().map_err(|error| {
                    let denial = self.config().denial(Code::TopicAuthorizationFailed, &takes);
                    denial
                        .filter(|_| error.code() == Some(Code::UnknownTopicOrPartition))
                        .unwrap_or(error)
                });
            }
        }
        Ok(metadata)
    }

    /// Describes every topic that the client may see.
    pub async fn all_metadata(&self) -> Result<Metadata> {
        self.describe(None, false).await
    }

    async fn describe(&self, topics: Option<&[Arc<str>]>, create: bool) -> Result<Metadata> {
        let topic =
            |name: &Arc<str>| MetadataRequestTopic::default().with_name(Some(topic_name(name)));
        let request = MetadataRequest::default()
            .with_topics(topics.map(|names| names.iter().map(topic).collect()))
            .with_allow_auto_topic_creation(create);
        let (reply, version) = self.call(To::Any, &request, 4..=12).await?;
        let brokers: HashMap<_, _> = reply
            .brokers
            .iter()
            .map(|broker| (broker.node_id.0, config::join(&broker.host, broker.port)))
            .collect();
        if brokers.is_empty() {
            return Err(self.answered(
                Code::LeaderNotAvailable,
                Some("it lists no brokers yet".into()),
            ));
        }
        let topics = reply
            .topics
            .iter()
            .filter_map(|topic| {
                Some((
                    topic.name.as_ref()?.as_str().into(),
                    self.read_topic(topic, version),
                ))
            })
            .collect();
        let broker_count = brokers.len();
        self.set_brokers(brokers, reply.controller_id.0);
        Ok(Metadata {
            client: self.clone(),
            cluster_id: reply.cluster_id.map(|id| id.to_string()),
            controller: reply.controller_id.0,
            broker_count,
            topics,
        })
    }

    fn read_topic(&self, topic: &MetadataResponseTopic, version: i16) -> Result<Topic> {
        let name = topic.name.as_ref().map_or("", |name| name.as_str());
        self.check_for(
            topic.error_code,
            None,
            &[on_topic(Operation::DESCRIBE, name)],
        )?;
        if topic.partitions.is_empty() {
            return Err(self.answered(Code::LeaderNotAvailable, None));
        }
        let mut leaders = vec![None; topic.partitions.len()];
        for partition in topic
            .partitions
            .iter()
            .filter(|partition| partition.leader_id.0 >= 0)
        {
            let slot = usize::try_from(partition.partition_index)
                .ok()
                .and_then(|index| leaders.get_mut(index));
            if let Some(slot) = slot {
                let epoch =
                    (version >= 9 && partition.leader_epoch >= 0).then_some(partition.leader_epoch);
                *slot = Some(Leader {
                    node: partition.leader_id.0,
                    epoch,
                });
            }
        }
        Ok(Topic {
            id: Some(topic.topic_id).filter(|id| !id.is_nil()),
            leaders,
        })
    }
}

pub(crate) fn topic_name(name: &str) -> TopicName {
    TopicName(StrBytes::from_string(name.to_owned()))
}

/// Groups `items` by topic, as requests list them, in order of first appearance.
pub(crate) fn by_topic<'a, T>(
    items: &'a [T],
    partition: impl Fn(&'a T) -> &'a TopicPartition,
) -> Vec<(&'a str, Vec<&'a T>)> {
    let mut groups: Vec<(&str, Vec<&T>)> = Vec::new();
    let mut places = HashMap::new();
    for item in items {
        let topic = &*partition(item).topic;
        let place = match groups.last() {
            Some((last, _)) if *last == topic => groups.len() - 1,
            _ => *places.entry(topic).or_insert(groups.len()),
        };
        if place == groups.len() {
            groups.push((topic, Vec::new()));
        }
        groups[place].1.push(item);
    }
    groups
}

/// Puts the answers in a reply into the order of the request. An answer that is missing comes out as `None`.
pub(crate) fn in_request_order<K: Eq + std::hash::Hash, A>(
    asked: impl Iterator<Item = K>,
    answers: impl Iterator<Item = (K, A)>,
) -> impl Iterator<Item = Option<A>> {
    let mut answers: HashMap<K, A> = answers.collect();
    // A session's reply has few answers, which spares most look-ups.
    asked.map(move |key| (!answers.is_empty()).then(|| answers.remove(&key))?)
}

impl TopicPartition {
    pub(crate) fn key(&self) -> (&str, i32) {
        (&self.topic, self.partition)
    }
}
