//! What the producer must learn from the target before it can send: leaders, topic limits and its own id.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use klamm_kafka::{
    Bound, Client, ConfigEntry, Isolation, Metadata, NodeId, Result, TopicPartition,
};
use tokio::time::Instant;

use super::LaneId;

/// Kafka's default for `max.message.bytes`.
const DEFAULT_BATCH_BYTES: usize = 1_048_588;
/// Refusals lower the limit no further than this, since one compressible record may be their cause.
const LEAST_LEARNED_BYTES: usize = 16 << 10;
const LIMITS_LIFETIME: Duration = Duration::from_secs(60);
/// The end of a log only sharpens the detection of repeats, so a dead leader must not hold up the rest.
const LOG_END_PATIENCE: Duration = Duration::from_secs(1);

/// What a target topic accepts.
#[derive(Debug, Clone, Copy)]
pub(super) struct Limits {
    pub max_batch_bytes: usize,
    pub log_append_time: bool,
    expires: Option<Instant>,
}

/// Assumed for a topic whose configs the client may not read.
impl Default for Limits {
    fn default() -> Self {
        Self {
            max_batch_bytes: DEFAULT_BATCH_BYTES,
            log_append_time: false,
            expires: None,
        }
    }
}

impl Limits {
    fn read(configs: &BTreeMap<String, ConfigEntry>) -> Self {
        let value = |key| configs.get(key).map(|entry| entry.value.as_str());
        let size = |key| value(key).and_then(|text| text.parse::<usize>().ok());
        Self {
            max_batch_bytes: size("max.message.bytes")
                .unwrap_or(DEFAULT_BATCH_BYTES)
                .min(size("segment.bytes").unwrap_or(usize::MAX)),
            log_append_time: value("message.timestamp.type") == Some("LogAppendTime"),
            expires: Some(Instant::now() + LIMITS_LIFETIME),
        }
    }

    /// The broker refused this size, perhaps after compressing the batch anew.
    pub fn learn(&mut self, refused_bytes: usize) {
        self.max_batch_bytes = self
            .max_batch_bytes
            .min((refused_bytes / 4 * 3).max(LEAST_LEARNED_BYTES));
    }

    /// Says whether it is time to read the limits again, and if so starts a new term.
    pub fn renew(&mut self, now: Instant) -> bool {
        let expired = self.expires.is_none_or(|expires| expires <= now);
        if expired {
            self.expires = Some(now + LIMITS_LIFETIME);
        }
        expired
    }
}

pub(super) struct Wanted {
    producer_id: Option<i64>,
    topics: BTreeSet<Arc<str>>,
    /// Each lane's partition, and whether it has yet to send anything.
    lanes: Vec<(LaneId, TopicPartition, bool)>,
}

impl Wanted {
    pub fn new(producer_id: Option<i64>) -> Self {
        Self {
            producer_id,
            topics: BTreeSet::new(),
            lanes: Vec::new(),
        }
    }

    pub fn add_topic(&mut self, topic: &Arc<str>) {
        self.topics.insert(topic.clone());
    }

    pub fn add_lane(&mut self, id: LaneId, partition: TopicPartition, is_new: bool) {
        self.add_topic(&partition.topic);
        self.lanes.push((id, partition, is_new));
    }

    pub fn is_empty(&self) -> bool {
        self.topics.is_empty()
    }
}

#[derive(Debug, Clone, Copy)]
pub(super) struct Placement {
    pub producer_id: i64,
    pub leader: NodeId,
    pub log_end: Option<i64>,
}

pub(super) struct Found {
    pub producer_id: Option<i64>,
    pub broker_count: Option<usize>,
    pub limits: Vec<(Arc<str>, Limits)>,
    /// Why a topic's limits may not be read.
    pub denial: Option<String>,
    pub lanes: Vec<(LaneId, Result<Placement, String>)>,
}

/// Makes one attempt. A lane that cannot be placed gets the cause.
pub(super) async fn run(client: Client, wanted: Wanted) -> Found {
    let topics: Vec<_> = wanted.topics.into_iter().collect();
    let producer_id = async {
        match wanted.producer_id {
            Some(id) => Ok(id),
            None => client.new_producer_id().await,
        }
    };
    let described = tokio::try_join!(
        client.metadata(&topics),
        producer_id,
        client.topic_configs(&topics)
    );
    let (metadata, producer_id, configs) = match described {
        Ok(described) => described,
        Err(error) => {
            let lanes = wanted
                .lanes
                .iter()
                .map(|(id, ..)| (*id, Err(error.to_string())))
                .collect();
            return Found {
                producer_id: None,
                broker_count: None,
                limits: Vec::new(),
                denial: None,
                lanes,
            };
        }
    };
    let new = wanted
        .lanes
        .iter()
        .filter(|(.., is_new)| *is_new)
        .map(|(_, partition, _)| partition);
    let ends = log_ends(&client, &metadata, new.collect()).await;
    let configs: HashMap<_, _> = topics.into_iter().zip(configs).collect();
    let place = |partition: &TopicPartition| {
        let leader = metadata.leader(partition)?.node;
        match configs.get(&partition.topic) {
            Some(Err(error)) if error.is_transient() => Err(error.clone()),
            _ => Ok(Placement {
                producer_id,
                leader,
                log_end: ends.get(partition).copied(),
            }),
        }
    };
    let lanes = wanted.lanes.iter().map(|(id, partition, _)| {
        (
            *id,
            place(partition).map_err(|error| format!("{error} for {partition}")),
        )
    });
    Found {
        producer_id: Some(producer_id),
        broker_count: Some(metadata.broker_count),
        lanes: lanes.collect(),
        denial: (configs
            .values()
            .filter_map(|configs| configs.as_ref().err()))
        .find(|error| error.is_denied())
        .map(ToString::to_string),
        limits: configs
            .iter()
            .filter_map(|(topic, configs)| {
                Some((topic.clone(), Limits::read(configs.as_ref().ok()?)))
            })
            .collect(),
    }
}

async fn log_ends(
    client: &Client,
    metadata: &Metadata,
    partitions: Vec<&TopicPartition>,
) -> HashMap<TopicPartition, i64> {
    let mut by_leader: BTreeMap<NodeId, Vec<TopicPartition>> = BTreeMap::new();
    for partition in partitions {
        if let Ok(leader) = metadata.leader(partition) {
            by_leader
                .entry(leader.node)
                .or_default()
                .push(partition.clone());
        }
    }
    let asked = by_leader
        .into_iter()
        .map(|(leader, partitions)| async move {
            let ends =
                client.log_bounds(leader, &partitions, Bound::End(Isolation::ReadUncommitted));
            let ends = tokio::time::timeout(LOG_END_PATIENCE, ends)
                .await
                .ok()
                .and_then(Result::ok)
                .unwrap_or_default();
            partitions
                .into_iter()
                .zip(ends)
                .filter_map(|(partition, end)| Some((partition, end.ok()?)))
        });
    join_all(asked).await.into_iter().flatten().collect()
}
