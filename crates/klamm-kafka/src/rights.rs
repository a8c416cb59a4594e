//! Asking a cluster what this client may do, without doing it.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use kafka_protocol::messages::fetch_request::{FetchPartition, FetchTopic};
use kafka_protocol::messages::metadata_request::MetadataRequestTopic;
use kafka_protocol::messages::{
    ApiKey, EndTxnRequest, FetchRequest, GroupId, HeartbeatRequest, MetadataRequest,
    TransactionalId,
};

use crate::client::To;
use crate::metadata::topic_name;
use crate::{Client, Code, Operation, ResourceType, Result};

/// Metadata lists the allowed operations from this version on, which came with Kafka 2.3.
const LISTS_OPERATIONS: i16 = 8;
/// The Metadata version of Kafka 2.8.
const IDEMPOTENCE_IS_FREE: i16 = 11;
const NOT_LISTED: i32 = i32::MIN;
/// Being allowed any of these allows DESCRIBE too.
const IMPLY_DESCRIBE: [Operation; 5] = [
    Operation::DESCRIBE,
    Operation::READ,
    Operation::WRITE,
    Operation::DELETE,
    Operation::ALTER,
];

/// An operation on one resource, which need not exist.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Right {
    pub resource: ResourceType,
    pub name: Arc<str>,
    pub operation: Operation,
}

impl Right {
    /// What Kafka calls the resource of type CLUSTER.
    pub const CLUSTER: &str = "kafka-cluster";
}

/// What a Metadata reply says about one resource.
#[derive(Clone, Copy)]
enum Listed {
    Operations(i32),
    Visible,
    Hidden,
}

impl Listed {
    fn allows(self, operation: Operation) -> Option<bool> {
        match self {
            Self::Operations(bits) => Some(bits.checked_shr(operation.0 as u32)? & 1 == 1),
            Self::Visible => (operation == Operation::DESCRIBE).then_some(true),
            Self::Hidden => IMPLY_DESCRIBE.contains(&operation).then_some(false),
        }
    }
}

impl Client {
    /// Whether the client has each right, in order. `None` where the cluster does not tell.
    ///
    /// CREATE on the cluster allows creating a topic too, so ask [`create_topics`](Self::create_topics) about that.
    pub async fn permits(&self, rights: &[Right]) -> Result<Vec<Option<bool>>> {
        let topics = open_topics(rights, &vec![None; rights.len()], None);
        let topics = self.listed_for_topics(&topics).await?;
        let (mut cluster, mut answers) = (None, Vec::with_capacity(rights.len()));
        for right in rights {
            answers.push(match (right.resource, right.operation) {
                (ResourceType::TOPIC, operation) => {
                    (topics.get(&*right.name)).and_then(|listed| listed.allows(operation))
                }
                (ResourceType::GROUP, Operation::READ) => Some(self.may_join(&right.name).await?),
                (ResourceType::GROUP, Operation::DESCRIBE) => match self
                    .group_state(&right.name)
                    .await
                {
                    Ok(_) => Some(true),
                    Err(error) => (error.code()).map(|code| code != Code::GroupAuthorizationFailed),
                },
                (ResourceType::TRANSACTIONAL_ID, Operation::WRITE) => {
                    Some(self.may_transact(&right.name).await?)
                }
                (ResourceType::CLUSTER, operation) => {
                    if cluster.is_none() {
                        cluster = self.listed_for_cluster().await?;
                    }
                    cluster.and_then(|listed| listed.allows(operation))
                }
                _ => None,
            });
        }

        let is_open = async || {
            let acls = self.acls(Some(ResourceType::CLUSTER)).await;
            matches!(acls, Ok(None))
        };
        if answers.contains(&None) && is_open().await {
            return Ok(vec![Some(true); rights.len()]);
        }
        for operation in [Operation::READ, Operation::DESCRIBE_CONFIGS] {
            let names = open_topics(rights, &answers, Some(operation));
            let tried = match operation {
                Operation::READ => self.may_read(&names).await?,
                _ => self.may_read_configs(&names).await?,
            };
            for (right, answer) in rights.iter().zip(&mut answers) {
                if right.resource == ResourceType::TOPIC && right.operation == operation {
                    *answer = answer.or(tried.get(&*right.name).copied());
                }
            }
        }
        Ok(answers)
    }

    /// Before Kafka 2.8, an idempotent producer needs IDEMPOTENT_WRITE on the cluster.
    pub async fn guards_idempotence(&self) -> Result<bool> {
        Ok(self.metadata_version().await? < IDEMPOTENCE_IS_FREE)
    }

    async fn metadata_version(&self) -> Result<i16> {
        self.version(To::Any, ApiKey::Metadata, 4..=12).await
    }

    async fn listed_for_topics(&self, names: &[Arc<str>]) -> Result<HashMap<String, Listed>> {
        if names.is_empty() {
            return Ok(HashMap::new());
        }
        let topic =
            |name: &Arc<str>| MetadataRequestTopic::default().with_name(Some(topic_name(name)));
        let request = MetadataRequest::default()
            .with_topics(Some(names.iter().map(topic).collect()))
            .with_allow_auto_topic_creation(false)
            .with_include_topic_authorized_operations(
                self.metadata_version().await? >= LISTS_OPERATIONS,
            );
        let (reply, _) = self.call(To::Any, &request, 4..=12).await?;
        let listed = reply.topics.iter().filter_map(|topic| {
            let listed = match topic.topic_authorized_operations {
                _ if topic.error_code == Code::TopicAuthorizationFailed.code() => Listed::Hidden,
                NOT_LISTED => Listed::Visible,
                bits => Listed::Operations(bits),
            };
            Some((topic.name.as_ref()?.to_string(), listed))
        });
        Ok(listed.collect())
    }

    async fn listed_for_cluster(&self) -> Result<Option<Listed>> {
        if self.metadata_version().await? < LISTS_OPERATIONS {
            return Ok(None);
        }
        let request = MetadataRequest::default()
            .with_topics(Some(Vec::new()))
            .with_allow_auto_topic_creation(false)
            .with_include_cluster_authorized_operations(true);
        let (reply, _) = self.call(To::Any, &request, LISTS_OPERATIONS..=10).await?;
        Ok(match reply.cluster_authorized_operations {
            NOT_LISTED => None,
            // Whoever may not describe the cluster is told nothing else.
            0 => Some(Listed::Hidden),
            bits => Some(Listed::Operations(bits)),
        })
    }

    /// Sends the heartbeat of no member to any broker, which checks the right before all else.
    /// Looking for the coordinator would create `__consumer_offsets` on a new cluster.
    async fn may_join(&self, group: &str) -> Result<bool> {
        let request = HeartbeatRequest::default()
            .with_group_id(GroupId(group.to_owned().into()))
            .with_generation_id(-1);
        let (reply, _) = self.call(To::Any, &request, 1..=3).await?;
        Ok(reply.error_code != Code::GroupAuthorizationFailed.code())
    }

    /// Aborts the transaction of no producer, which fences nothing. Any broker checks the right before all else.
    async fn may_transact(&self, id: &str) -> Result<bool> {
        let request = EndTxnRequest::default()
            .with_transactional_id(TransactionalId(id.to_owned().into()))
            .with_producer_id((-1).into())
            .with_producer_epoch(-1);
        let (reply, _) = self.call(To::Any, &request, 0..=3).await?;
        Ok(reply.error_code != Code::TransactionalIdAuthorizationFailed.code())
    }

    /// Fetches a partition that no topic has. A broker checks the right before it looks for that.
    async fn may_read(&self, names: &[Arc<str>]) -> Result<HashMap<String, bool>> {
        if names.is_empty() {
            return Ok(HashMap::new());
        }
        let topics = names.iter().map(|name| {
            FetchTopic::default()
                .with_topic(topic_name(name))
                .with_partitions(vec![FetchPartition::default().with_partition(i32::MAX)])
        });
        let request = FetchRequest::default()
            .with_replica_id((-1).into())
            .with_topics(topics.collect());
        let (reply, _) = self.call(To::Any, &request, 4..=10).await?;
        let answers = reply.responses.iter().filter_map(|topic| {
            let code = topic.partitions.first()?.error_code;
            let is_allowed = code != Code::TopicAuthorizationFailed.code();
            Some((topic.topic.to_string(), is_allowed))
        });
        Ok(answers.collect())
    }

    async fn may_read_configs(&self, names: &[Arc<str>]) -> Result<HashMap<String, bool>> {
        let described = names.iter().zip(self.topic_configs(names).await?);
        let answers = described
            .map(|(name, configs)| (name.to_string(), !configs.is_err_and(|e| e.is_denied())));
        Ok(answers.collect())
    }
}

/// The topics of the rights that have no answer yet, each once.
fn open_topics(
    rights: &[Right],
    answers: &[Option<bool>],
    operation: Option<Operation>,
) -> Vec<Arc<str>> {
    let open = rights.iter().zip(answers).filter(|(right, answer)| {
        right.resource == ResourceType::TOPIC
            && answer.is_none()
            && operation.is_none_or(|operation| operation == right.operation)
    });
    Vec::from_iter(BTreeSet::from_iter(
        open.map(|(right, _)| right.name.clone()),
    ))
}
