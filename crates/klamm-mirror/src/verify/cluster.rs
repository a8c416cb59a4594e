//! Reading one cluster. Every call retries what is transient, for a limited time.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use klamm_kafka::{
    Bound, Client, Code, Fate, FetchLimits, FetchPosition, FetchedPartition, Fetcher, Isolation,
    Metadata, NodeId, TopicId, TopicPartition, now_ms,
};
use klamm_records::{Decoder, Entry};
use tokio::time::Instant;

use super::digest::{ANY_TIME, Digest, Log};
use super::{Error, Progress};
use crate::java::{Classes, Known};

const FETCH_BYTES: usize = 4 << 20;
/// The most that a batch may decompress to.
const MAX_BATCH_RAW_BYTES: usize = 128 << 20;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    Source,
    Target,
}

/// The configs of a topic that decide how it is compared.
#[derive(Clone, Copy, Default)]
pub(super) struct Cleanup {
    pub compacts: bool,
    /// See [`Log::retains_from`].
    pub retains_from: i64,
}

/// Where a partition ended at some moment.
#[derive(Clone, Copy)]
pub(super) struct End {
    pub offset: i64,
    pub topic_id: Option<TopicId>,
}

/// One side of a partition, as far as it has been read.
pub(super) struct Reading {
    pub partition: TopicPartition,
    /// `None` while the cluster has no such partition.
    pub end: Option<End>,
    pub next: i64,
    pub by_key: bool,
    pub log: Log,
}

pub(super) struct Cluster {
    role: Role,
    admin: Client,
    reader: Client,
    isolation: Isolation,
    patience: Duration,
    fetchers: HashMap<NodeId, Fetcher>,
    decoder: Decoder,
}

impl Cluster {
    pub fn new(role: Role, clients: [Client; 2], isolation: Isolation, patience: Duration) -> Self {
        let [admin, reader] = clients;
        Self {
            role,
            admin,
            reader,
            isolation,
            patience,
            fetchers: HashMap::new(),
            decoder: Decoder::new(MAX_BATCH_RAW_BYTES),
        }
    }

    /// The partitions of the topics that `selects` accepts.
    pub async fn partitions(
        &self,
        classes: &Classes,
        selects: impl Fn(&str) -> Known<bool>,
    ) -> Result<Vec<TopicPartition>, Error> {
        let attempt = async || {
            let (metadata, mut partitions) = (self.admin.all_metadata().await?, Vec::new());
            let selected = classes.filter(metadata.topic_names(), |name| selects(name));
            for topic in selected.await? {
                let described = metadata.topic(topic).map_err(|error| error.about(topic))?;
                let numbers = 0..described.leaders.len() as i32;
                partitions.extend(numbers.map(|partition| TopicPartition {
                    topic: topic.clone(),
                    partition,
                }));
            }
            Ok(partitions)
        };
        insist(self.patience, "listing the topics", attempt).await
    }

    /// Topics that do not exist are left out.
    pub async fn cleanups(&self, topics: &[Arc<str>]) -> Result<HashMap<Arc<str>, Cleanup>, Error> {
        let attempt = async || {
            let mut cleanups = HashMap::new();
            for (topic, configs) in topics.iter().zip(self.admin.topic_configs(topics).await?) {
                let configs = match configs {
                    Err(error) if is_absent(&error) => continue,
                    configs => configs.map_err(|error| error.about(topic))?,
                };
                let value = |key: &str| configs.get(key).map_or("", |entry| &*entry.value);
                let policy = value("cleanup.policy");
                let retention = value("retention.ms").parse::<i64>().ok();
                let retention = retention.filter(|ms| *ms >= 0 && policy.contains("delete"));
                let cleanup = Cleanup {
                    compacts: policy.contains("compact"),
                    retains_from: retention.map_or(0, |ms| now_ms() - ms),
                };
                cleanups.insert(topic.clone(), cleanup);
            }
            Ok(cleanups)
        };
        insist(self.patience, "reading the topics' configs", attempt).await
    }

    /// The end of each partition, or `None` if the target has no such partition.
    pub async fn ends(&self, partitions: &[TopicPartition]) -> Result<Vec<Option<End>>, Error> {
        self.bounds(partitions, Bound::End(self.isolation)).await
    }

    /// Like [`ends`](Self::ends), and warns of the records that an open transaction keeps beyond them.
    pub async fn announced_ends(
        &self,
        partitions: &[TopicPartition],
    ) -> Result<Vec<Option<End>>, Error> {
        if self.isolation == Isolation::ReadUncommitted {
            return self.ends(partitions).await;
        }
        // Asked first, so that records which arrive in between do not look held back.
        let written = self
            .bounds(partitions, Bound::End(Isolation::ReadUncommitted))
            .await?;
        let ends = self.ends(partitions).await?;
        let pairs = partitions.iter().zip(written.iter().zip(&ends));
        let held = pairs.filter_map(|(partition, (written, end))| {
            let (written, end) = ((*written)?.offset, (*end)?.offset);
            (written > end).then_some((written - end, partition, end))
        });
        let held = Vec::from_iter(held);
        if let Some((count, partition, end)) = held.iter().max() {
            tracing::warn!(
                "an open transaction ends the check early in {} partitions on cluster {}; {partition} has {count} offsets from {end} on that are not compared",
                held.len(),
                self.admin.cluster()
            );
        }
        Ok(ends)
    }

    async fn bounds(
        &self,
        partitions: &[TopicPartition],
        bound: Bound,
    ) -> Result<Vec<Option<End>>, Error> {
        let topics = topics(partitions);
        let attempt = async || {
            let metadata = self.reader.metadata(&topics).await?;
            let mut by_leader = BTreeMap::<_, (Vec<_>, Vec<_>)>::new();
            for (index, partition) in partitions.iter().enumerate() {
                let leader = match metadata.leader(partition) {
                    Err(error) if is_absent(&error) && self.role == Role::Target => continue,
                    leader => leader.map_err(|error| error.about(partition))?,
                };
                let (indexes, led) = by_leader.entry(leader.node).or_default();
                indexes.push(index);
                led.push(partition.clone());
            }
            let mut ends = vec![None; partitions.len()];
            for (node, (indexes, led)) in by_leader {
                let offsets = self.reader.log_bounds(node, &led, bound).await?;
                for (index, offset) in indexes.into_iter().zip(offsets) {
                    ends[index] = Some(End {
                        offset: offset.map_err(|error| error.about(&partitions[index]))?,
                        topic_id: topic_id(&metadata, &partitions[index]),
                    });
                }
            }
            Ok(ends)
        };
        insist(self.patience, "finding the ends of the logs", attempt).await
    }

    /// Starts at the log start. `end` is the one from the start of the check.
    pub async fn open(
        &self,
        partition: &TopicPartition,
        end: Option<End>,
        by_key: bool,
    ) -> Result<Reading, Error> {
        let start = match self.lacks_for_good(end) {
            true => None,
            false => {
                self.bounds(std::slice::from_ref(partition), Bound::Start)
                    .await?[0]
            }
        };
        let start = start.map_or(0, |start| start.offset);
        Ok(Reading {
            partition: partition.clone(),
            end,
            next: start,
            by_key,
            log: Log {
                start,
                end: end.map_or(0, |end| end.offset),
                ..Log::default()
            },
        })
    }

    /// A partition that only the target has is compared with an empty log.
    fn lacks_for_good(&self, end: Option<End>) -> bool {
        self.role == Role::Source && end.is_none()
    }

    /// Moves a reading's end to where the log ends now, and says whether that is further on.
    pub async fn extend(&self, reading: &mut Reading) -> Result<bool, Error> {
        let (partition, before) = (&reading.partition, reading.end);
        if self.lacks_for_good(before) {
            return Ok(false);
        }
        let now = self.ends(std::slice::from_ref(partition)).await?[0];
        if before.is_some_and(|before| now.is_none_or(|now| now.topic_id != before.topic_id)) {
            return Err(self.unreadable(reading, "the topic was deleted during the check"));
        }
        let offset = |end: Option<End>| end.map(|end| end.offset);
        let moved = offset(now) > offset(before);
        if moved {
            reading.end = now;
        }
        Ok(moved)
    }

    /// Reads up to the reading's end, or until it has about `most` more records.
    pub async fn read(
        &mut self,
        reading: &mut Reading,
        most: u64,
        progress: &Progress,
    ) -> Result<(), Error> {
        let enough = reading.log.len().saturating_add(most);
        let mut moved_at = Instant::now();
        while let Some(end) = reading.end
            && reading.next < end.offset
            && reading.log.len() < enough
        {
            let from = reading.next;
            let fetched = self.fetch(reading, end).await?;
            let throttled = fetched.end.is_none();
            self.digest(reading, fetched, end.offset)?;
            progress.advance(reading.next.min(reading.log.end) - from);
            if reading.next > from || throttled {
                moved_at = Instant::now();
            } else if moved_at.elapsed() > self.patience {
                return Err(self.unreadable(reading, "the broker returns no records"));
            }
        }
        Ok(())
    }

    async fn fetch(&mut self, reading: &Reading, end: End) -> Result<FetchedPartition, Error> {
        let partition = &reading.partition;
        let position = [FetchPosition {
            partition: partition.clone(),
            topic_id: end.topic_id,
            leader_epoch: None,
            offset: reading.next,
            max_bytes: FETCH_BYTES,
        }];
        let limits = FetchLimits {
            isolation: self.isolation,
            max_bytes: FETCH_BYTES,
            min_bytes: 1,
            max_wait: Duration::from_millis(500),
        };
        let (reader, fetchers) = (&self.reader, &mut self.fetchers);
        let attempt = async || {
            let topic = std::slice::from_ref(&partition.topic);
            let node = reader.metadata(topic).await?.leader(partition)?.node;
            let mut fetcher = match fetchers.remove(&node) {
                Some(fetcher) => fetcher,
                None => Fetcher::connect(reader, node).await?,
            };
            let mut fetched = fetcher.fetch(&position, limits, None).await?;
            fetchers.insert(node, fetcher);
            fetched.partitions.remove(0)
        };
        let doing = format!("reading {partition} at offset {}", reading.next);
        insist(self.patience, &doing, attempt).await
    }

    fn digest(
        &mut self,
        reading: &mut Reading,
        mut fetched: FetchedPartition,
        end: i64,
    ) -> Result<(), Error> {
        let (cluster, partition) = (self.admin.cluster(), reading.partition.clone());
        let mut rest = &fetched.records[..];
        while reading.next < end {
            let from = reading.next;
            let bad = |cause| unreadable(cluster, &partition, from, cause);
            let Some(entry) = Entry::first(rest).map_err(bad)? else {
                break;
            };
            if fetched.transactions.judge(entry).map_err(bad)? == Fate::Data {
                let appended = entry.header().is_some_and(|it| it.is_log_append_time());
                for record in self.decoder.open(entry).map_err(bad)? {
                    let record = record.map_err(bad)?;
                    // A mirror may stamp a record that has no time, and a target may stamp any.
                    let timestamp = match self.role {
                        Role::Source => record.timestamp.filter(|time| *time >= 0),
                        Role::Target => record.timestamp.filter(|_| !appended),
                    };
                    if (from..end).contains(&record.offset) {
                        let timestamp = timestamp.unwrap_or(ANY_TIME);
                        let digest = Digest::of(&record, timestamp, reading.by_key);
                        reading.log.push(digest)?;
                    }
                }
            }
            reading.next = (entry.last_offset() + 1).clamp(from, end);
            rest = &rest[entry.size()..];
        }
        Ok(())
    }

    fn unreadable(&self, reading: &Reading, cause: &str) -> Error {
        unreadable(
            self.admin.cluster(),
            &reading.partition,
            reading.next,
            cause,
        )
    }
}

fn unreadable(cluster: &str, name: &TopicPartition, offset: i64, cause: impl ToString) -> Error {
    Error::Unusable(format!(
        "cannot read {name} at offset {offset} on cluster {cluster}: {}",
        cause.to_string()
    ))
}

/// The topics of partitions that are in order.
pub(super) fn topics(partitions: &[TopicPartition]) -> Vec<Arc<str>> {
    let runs = partitions.chunk_by(|a, b| a.topic == b.topic);
    runs.map(|run| run[0].topic.clone()).collect()
}

fn topic_id(metadata: &Metadata, partition: &TopicPartition) -> Option<TopicId> {
    metadata.topic(&partition.topic).ok()?.id
}

fn is_absent(error: &klamm_kafka::Error) -> bool {
    error.code() == Some(Code::UnknownTopicOrPartition)
}

async fn insist<T>(
    patience: Duration,
    doing: &str,
    attempt: impl AsyncFnMut() -> klamm_kafka::Result<T>,
) -> Result<T, Error> {
    let outcome = crate::patience::insist(patience, doing, attempt).await;
    outcome.map_err(|error| Error::Kafka {
        error,
        doing: doing.into(),
    })
}
