//! Topics and offsets, through librdkafka. Each change returns once it shows in a read.

use std::collections::BTreeMap;
use std::pin::pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use rdkafka::admin::{
    AdminClient, AdminOptions, AlterConfig, ConfigEntry, ConfigSource, NewPartitions, NewTopic,
    ResourceSpecifier, TopicReplication,
};
use rdkafka::client::DefaultClientContext;
use rdkafka::error::{KafkaResult, RDKafkaErrorCode};
use rdkafka::{Offset, TopicPartitionList};

use super::Cluster;
use crate::wait::{PATIENCE, lock, wait_for, wait_until};

pub(super) type Client = AdminClient<DefaultClientContext>;

/// The deadline of one attempt at a read that is retried.
const ATTEMPT: Duration = Duration::from_secs(5);

#[derive(Debug)]
pub(super) struct Placement {
    pub(super) leader: i32,
    pub(super) replicas: Vec<i32>,
    pub(super) in_sync: usize,
}

impl Cluster {
    /// Creates a topic with a replica on every broker, and waits until its partitions serve.
    #[track_caller]
    pub fn create_topic(&self, topic: &str, partitions: usize, configs: &[(&str, &str)]) {
        let replicas = TopicReplication::Fixed(self.brokers.len() as i32);
        let mut new = NewTopic::new(topic, partitions as i32, replicas);
        new.config = configs.to_vec();
        // On ZooKeeper, a deleted topic keeps its name for a while after it has left the metadata.
        let results = wait_for(&format!("the name {topic} to be free"), PATIENCE, || {
            let results = finish(self.admin().create_topics([&new], &options()));
            let taken = matches!(
                results.as_deref(),
                Ok([Err((_, RDKafkaErrorCode::TopicAlreadyExists))])
            );
            if taken && !self.has_topic(topic) {
                return Err("it is still being deleted");
            }
            Ok(results)
        });
        succeed(&format!("create {topic}"), results);
        self.await_partitions(topic, partitions);
    }

    /// Deletes a topic.
    #[track_caller]
    pub fn delete_topic(&self, topic: &str) {
        let results = finish(self.admin().delete_topics(&[topic], &options()));
        succeed(&format!("delete {topic}"), results);
        wait_until(&format!("{topic} to vanish"), || !self.has_topic(topic));
    }

    /// Raises a topic's number of partitions to `total`.
    #[track_caller]
    pub fn add_partitions(&self, topic: &str, total: usize) {
        let new = NewPartitions::new(topic, total);
        let results = finish(self.admin().create_partitions([&new], &options()));
        succeed(&format!("add partitions to {topic}"), results);
        self.await_partitions(topic, total);
    }

    /// The names of all topics, internal ones included, sorted.
    #[track_caller]
    pub fn topics(&self) -> Vec<String> {
        let metadata = wait_for("the list of topics", PATIENCE, || {
            self.admin().inner().fetch_metadata(None, ATTEMPT)
        });
        let mut names: Vec<_> = metadata.topics().iter().map(|t| t.name().into()).collect();
        names.sort();
        names
    }

    /// Whether a topic exists.
    #[track_caller]
    pub fn has_topic(&self, topic: &str) -> bool {
        self.topics().iter().any(|name| name == topic)
    }

    /// Waits for someone else to create a topic.
    #[track_caller]
    pub fn wait_for_topic(&self, topic: &str) {
        wait_until(&format!("{topic} to appear"), || self.has_topic(topic));
    }

    /// The number of a topic's partitions, or 0 if there is no such topic.
    #[track_caller]
    pub fn partition_count(&self, topic: &str) -> usize {
        self.placements(topic).len()
    }

    /// The broker that leads a partition. It waits out an election.
    #[track_caller]
    pub fn leader(&self, topic: &str, partition: i32) -> i32 {
        self.placement(topic, partition).leader
    }

    /// The brokers that hold a partition.
    #[track_caller]
    pub fn replicas(&self, topic: &str, partition: i32) -> Vec<i32> {
        self.placement(topic, partition).replicas
    }

    /// Waits until all replicas of a topic are in sync, as between two restarts.
    #[track_caller]
    pub fn wait_in_sync(&self, topic: &str) {
        wait_for(&format!("{topic} to be in sync"), PATIENCE, || {
            let all = self.placements(topic);
            let ready = !all.is_empty() && all.iter().all(|p| p.in_sync == p.replicas.len());
            ready.then_some(()).ok_or_else(|| format!("{all:?}"))
        });
    }

    /// The configs that are set on the topic itself.
    #[track_caller]
    pub fn topic_configs(&self, topic: &str) -> BTreeMap<String, String> {
        let entries = self.describe(topic).into_iter();
        entries
            .filter(|entry| entry.source == ConfigSource::DynamicTopic)
            .filter_map(|entry| Some((entry.name, entry.value?)))
            .collect()
    }

    /// Sets some of a topic's configs and keeps the others.
    #[track_caller]
    pub fn set_topic_configs(&self, topic: &str, changes: &[(&str, &str)]) {
        // The request replaces all configs, and old brokers have no other.
        let current = self.topic_configs(topic);
        let mut request = AlterConfig::new(ResourceSpecifier::Topic(topic));
        let kept = current.iter().map(|(k, v)| (k.as_str(), v.as_str()));
        request.entries = kept.chain(changes.iter().copied()).collect();
        let results = finish(self.admin().alter_configs([&request], &options()));
        succeed(&format!("configure {topic}"), results);

        // Brokers respell numbers, as in 0.010 and 0.01.
        let same = |a: &str, b: &str| a == b || a.parse::<f64>().is_ok_and(|a| b.parse() == Ok(a));
        wait_for(&format!("the new configs of {topic}"), PATIENCE, || {
            let seen = self.topic_configs(topic);
            let shown = |&(k, v): &(&str, &str)| seen.get(k).is_some_and(|seen| same(seen, v));
            let done = changes.iter().all(shown);
            done.then_some(()).ok_or_else(|| format!("{seen:?}"))
        });
    }

    /// Deletes a partition's records below the offset `before`.
    #[track_caller]
    pub fn delete_records(&self, topic: &str, partition: i32, before: i64) {
        let mut list = TopicPartitionList::new();
        list.add_partition_offset(topic, partition, Offset::Offset(before))
            .expect("a negative offset");
        finish(self.admin().delete_records(&list, &options()))
            .and_then(|list| list.elements().iter().try_for_each(|entry| entry.error()))
            .unwrap_or_else(|error| panic!("cannot delete records of {topic}: {error}"));
    }

    /// A partition's log start offset.
    #[track_caller]
    pub fn start_offset(&self, topic: &str, partition: i32) -> i64 {
        self.watermarks(topic, partition).0
    }

    /// A partition's high watermark.
    #[track_caller]
    pub fn end_offset(&self, topic: &str, partition: i32) -> i64 {
        self.watermarks(topic, partition).1
    }

    /// The high watermark of each partition, or nothing if there is no such topic.
    #[track_caller]
    pub fn end_offsets(&self, topic: &str) -> Vec<i64> {
        (0..self.partition_count(topic) as i32)
            .map(|partition| self.end_offset(topic, partition))
            .collect()
    }

    #[track_caller]
    fn watermarks(&self, topic: &str, partition: i32) -> (i64, i64) {
        let what = format!("the offsets of {topic}-{partition}");
        wait_for(&what, PATIENCE, || {
            let admin = self.admin();
            let offsets = admin.inner().fetch_watermarks(topic, partition, ATTEMPT);
            // The client may have cached an old leader, or that the topic does not exist.
            offsets.inspect_err(|_| drop(admin.inner().fetch_metadata(Some(topic), ATTEMPT)))
        })
    }

    #[track_caller]
    fn await_partitions(&self, topic: &str, count: usize) {
        wait_until(&format!("{topic} to have {count} partitions"), || {
            self.partition_count(topic) == count
        });
        // Metadata names a leader before that broker has opened the log.
        self.end_offsets(topic);
    }

    #[track_caller]
    fn placement(&self, topic: &str, partition: i32) -> Placement {
        wait_for(&format!("{topic}-{partition}"), PATIENCE, || {
            let found = self.placements(topic).into_iter().nth(partition as usize);
            found.filter(|p| p.leader >= 0).ok_or("it has no leader")
        })
    }

    #[track_caller]
    fn placements(&self, topic: &str) -> Vec<Placement> {
        let metadata = wait_for(&format!("the metadata of {topic}"), PATIENCE, || {
            self.admin().inner().fetch_metadata(Some(topic), ATTEMPT)
        });
        let topics = metadata.topics().iter();
        let mut partitions: Vec<_> = topics.flat_map(|topic| topic.partitions()).collect();
        partitions.sort_by_key(|partition| partition.id());
        let placements = partitions.into_iter().map(|partition| Placement {
            leader: partition.leader(),
            replicas: partition.replicas().to_vec(),
            in_sync: partition.isr().len(),
        });
        placements.collect()
    }

    #[track_caller]
    fn describe(&self, topic: &str) -> Vec<ConfigEntry> {
        let resource = ResourceSpecifier::Topic(topic);
        wait_for(&format!("the configs of {topic}"), PATIENCE, || {
            let results = finish(self.admin().describe_configs([&resource], &options()));
            let results = results.map_err(|error| error.to_string())?;
            // An unknown topic comes back as a resource without entries.
            match results.into_iter().next() {
                Some(Ok(found)) if !found.entries.is_empty() => Ok(found.entries),
                other => Err(format!("{other:?}")),
            }
        })
    }

    fn admin(&self) -> Arc<Client> {
        Arc::clone(lock(&self.admin).get_or_insert_with(|| {
            let mut config = self.client_config();
            config.set("allow.auto.create.topics", "false");
            Arc::new(config.create().expect("cannot create an admin client"))
        }))
    }
}

fn options() -> AdminOptions {
    AdminOptions::new()
        .request_timeout(Some(PATIENCE / 2))
        .operation_timeout(Some(PATIENCE / 4))
}

/// The client's own thread does the work, so polling its future needs no executor.
#[track_caller]
fn finish<T>(future: impl Future<Output = T>) -> T {
    let mut future = pin!(future);
    wait_for("an admin request", PATIENCE, || {
        match (future.as_mut()).poll(&mut Context::from_waker(Waker::noop())) {
            Poll::Ready(value) => Ok(value),
            Poll::Pending => Err("no reply"),
        }
    })
}

#[track_caller]
fn succeed<T>(action: &str, results: KafkaResult<Vec<Result<T, (T, RDKafkaErrorCode)>>>) {
    match results.map(|results| results.into_iter().find_map(Result::err)) {
        Ok(None) => {}
        Ok(Some((_, error))) => panic!("cannot {action}: {error}"),
        Err(error) => panic!("cannot {action}: {error}"),
    }
}
