//! Fetching raw batches from one broker.

mod session;
#[cfg(test)]
mod tests;

use std::time::Duration;

use bytes::Bytes;
use kafka_protocol::messages::fetch_request::{FetchPartition, FetchTopic, ForgottenTopic};
use kafka_protocol::messages::fetch_response::PartitionData;
use kafka_protocol::messages::{ApiKey, FetchRequest, FetchResponse};
use kafka_protocol::protocol::StrBytes;
use klamm_api::{Budget, Permit};
use tokio::time::Instant;

use self::session::{Changes, Session};
use crate::connection::Connection;
use crate::denial::on_topic;
use crate::metadata::{in_request_order, topic_name};
use crate::{
    Client, Code, Isolation, NodeId, Operation, Rack, Result, TopicId, TopicPartition,
    TransactionFilter,
};

/// Topics are named by id from this version on, so a re-created topic cannot be read by mistake.
const FIRST_WITH_IDS: i16 = 13;
const FIRST_WITH_RACK: i16 = 11;

#[derive(Debug, Clone, PartialEq)]
pub struct FetchPosition {
    pub partition: TopicPartition,
    pub topic_id: Option<TopicId>,
    /// With this, a change of leader fails the fetch, which is the cue to check for truncation.
    pub leader_epoch: Option<i32>,
    pub offset: i64,
    pub max_bytes: usize,
}

#[derive(Debug, Clone, Copy)]
pub struct FetchLimits {
    pub isolation: Isolation,
    /// The first partition with data returns one whole batch even if that is larger.
    pub max_bytes: usize,
    pub min_bytes: i32,
    pub max_wait: Duration,
}

#[derive(Debug)]
pub struct FetchedPartition {
    /// Whole log entries, the first of which holds the offset asked for, and perhaps part of one more.
    pub records: Bytes,
    /// The offset after the last that can be read now. Absent if the broker throttled the fetch.
    pub end: Option<i64>,
    /// The follower that the leader wants asked in its place. There are no records then.
    pub read_from: Option<NodeId>,
    pub transactions: TransactionFilter,
}

#[derive(Debug)]
pub struct Fetched {
    /// In the order asked. All share one allocation, which any slice of it keeps alive.
    pub partitions: Vec<Result<FetchedPartition>>,
    /// Covers that allocation, if the fetch had a budget.
    pub permit: Option<Permit>,
    /// The size of the reply.
    pub bytes: usize,
}

/// A connection that serves one fetch at a time. Drop it after an error or a cancelled fetch.
pub struct Fetcher {
    client: Client,
    connection: Connection,
    throttled_until: Instant,
    rack: StrBytes,
    session: Session,
    uses_session: bool,
}

impl Fetcher {
    pub async fn connect(client: &Client, node: NodeId) -> Result<Self> {
        let mut connection = client.connect(node).await?;
        connection.measure().await?;
        Ok(Self {
            client: client.clone(),
            connection,
            throttled_until: Instant::now(),
            rack: StrBytes::default(),
            session: Session::default(),
            uses_session: false,
        })
    }

    /// Has the next fetches say where the client runs, so that a leader may name a follower near it.
    pub fn name_rack(&mut self, rack: Option<&Rack>) {
        let id = rack.map_or("", |rack| &rack.id);
        if self.rack.as_str() != id {
            self.rack = id.to_owned().into();
        }
    }

    /// Says whether the next fetches use a session, which leaves the quiet partitions out of both request and reply.
    /// The broker then fills replies in an order of its own, so there should be no backlog to share out.
    pub fn use_session(&mut self, uses_session: bool) {
        self.uses_session = uses_session;
    }

    /// The shortest time that the broker has taken to answer.
    pub fn round_trip(&self) -> Duration {
        self.connection.round_trip
    }

    /// The broker fills the reply in the order of `positions`.
    ///
    /// The budget is asked for the reply's exact size once that is known, so a fetch that waits for data holds
    /// no memory, and a reply that waits for memory stays in the sockets.
    pub async fn fetch(
        &mut self,
        positions: &[FetchPosition],
        limits: FetchLimits,
        budget: Option<&Budget>,
    ) -> Result<Fetched> {
        let newest = if positions.iter().all(|position| position.topic_id.is_some()) {
            16
        } else {
            FIRST_WITH_IDS - 1
        };
        let version = (self.connection.writer).version(ApiKey::Fetch as i16, 10..=newest)?;
        let by_id = version >= FIRST_WITH_IDS;
        let mut in_session = self.uses_session;
        let (reply, permit, bytes) = loop {
            let request = match in_session {
                true => session_request(self.session.at(version).update(positions), limits, by_id),
                false => request(positions, limits, by_id),
            };
            let answer = self
                .exchange(request, version, limits.max_wait, budget)
                .await?;
            let is_lost = matches!(
                Code::try_from_code(answer.0.error_code),
                Some(
                    Code::FetchSessionIdNotFound
                        | Code::InvalidFetchSessionEpoch
                        | Code::FetchSessionTopicIdError
                )
            );
            if !(in_session && is_lost) {
                break answer;
            }
            (self.session, in_session) = (Session::default(), false);
        };
        self.client.check(reply.error_code, None)?;

        let asked = positions.iter().map(|position| match position.topic_id {
            Some(id) if by_id => (id, "", position.partition.partition),
            _ => (
                TopicId::nil(),
                &*position.partition.topic,
                position.partition.partition,
            ),
        });
        let answers = reply.responses.iter().flat_map(|topic| {
            topic.partitions.iter().map(|data| {
                (
                    (topic.topic_id, topic.topic.as_str(), data.partition_index),
                    data,
                )
            })
        });
        let mut partitions: Vec<_> = in_request_order(asked, answers)
            .zip(positions)
            .map(|(data, asked)| self.read(data, &asked.partition.topic, limits.isolation))
            .collect();
        if in_session {
            self.fill_in(&reply, &mut partitions);
        }
        Ok(Fetched {
            partitions,
            permit,
            bytes,
        })
    }

    async fn exchange(
        &mut self,
        mut request: FetchRequest,
        version: i16,
        max_wait: Duration,
        budget: Option<&Budget>,
    ) -> Result<(FetchResponse, Option<Permit>, usize)> {
        if self.throttled_until > Instant::now() {
            tokio::time::sleep_until(self.throttled_until).await;
        }
        self.connection.renew().await?;
        let Connection {
            reader,
            writer,
            round_trip,
            ..
        } = &mut self.connection;
        if version >= FIRST_WITH_RACK {
            request.rack_id = self.rack.clone();
        }
        let started = Instant::now();
        let ticket = writer.send(&request, version).await?;
        let bytes = reader.next_size(reader.patience() + max_wait).await?;
        *round_trip = (*round_trip).min(started.elapsed());
        let permit = match budget {
            Some(budget) => Some(budget.acquire(bytes).await),
            None => None,
        };
        let reply = reader.reply::<FetchRequest>(bytes, ticket).await?;
        self.throttled_until =
            Instant::now() + Duration::from_millis(reply.throttle_time_ms.max(0) as u64);
        Ok((reply, permit, bytes))
    }

    /// A partition that a session's reply leaves out ends where it did, unless the reply was throttled.
    fn fill_in(&mut self, reply: &FetchResponse, partitions: &mut [Result<FetchedPartition>]) {
        let is_throttled = reply.throttle_time_ms > 0;
        for (index, partition) in partitions.iter_mut().enumerate().filter(|_| !is_throttled) {
            if let Ok(partition) = partition {
                partition.end = self.session.end(index, partition.end);
            }
        }
        self.session.answered(reply.session_id);
        if is_throttled || partitions.iter().any(Result::is_err) {
            self.session.restart();
        }
    }

    fn read(
        &self,
        data: Option<&PartitionData>,
        topic: &str,
        isolation: Isolation,
    ) -> Result<FetchedPartition> {
        // A throttled fetch is answered at once, with no partitions, and a session leaves out those without news.
        let Some(data) = data else {
            return Ok(FetchedPartition {
                records: Bytes::new(),
                end: None,
                read_from: None,
                transactions: TransactionFilter::default(),
            });
        };
        self.client
            .check_for(data.error_code, None, &[on_topic(Operation::READ, topic)])?;
        let aborted = data.aborted_transactions.iter().flatten();
        Ok(FetchedPartition {
            records: data.records.clone().unwrap_or_default(),
            end: match isolation {
                Isolation::ReadCommitted if data.last_stable_offset >= 0 => {
                    Some(data.last_stable_offset)
                }
                _ => Some(data.high_watermark),
            },
            read_from: Some(data.preferred_read_replica.0).filter(|node| *node >= 0),
            transactions: TransactionFilter::new(
                aborted
                    .map(|txn| (txn.first_offset, txn.producer_id.0))
                    .collect(),
            ),
        })
    }
}

/// A topic is listed again wherever its partitions are apart, since the order decides who gets data.
fn request(positions: &[FetchPosition], limits: FetchLimits, by_id: bool) -> FetchRequest {
    let clamp = |bytes: usize| i32::try_from(bytes).unwrap_or(i32::MAX);
    let topics = positions
        .chunk_by(|a, b| a.partition.topic == b.partition.topic)
        .map(|run| {
            let partitions = run.iter().map(|position| {
                FetchPartition::default()
                    .with_partition(position.partition.partition)
                    .with_current_leader_epoch(position.leader_epoch.unwrap_or(-1))
                    .with_fetch_offset(position.offset)
                    .with_partition_max_bytes(clamp(position.max_bytes))
            });
            let topic = FetchTopic::default().with_partitions(partitions.collect());
            match run[0].topic_id {
                Some(id) if by_id => topic.with_topic_id(id),
                _ => topic.with_topic(topic_name(&run[0].partition.topic)),
            }
        });
    FetchRequest::default()
        .with_max_wait_ms(limits.max_wait.as_millis().try_into().unwrap_or(i32::MAX))
        .with_min_bytes(limits.min_bytes)
        .with_max_bytes(clamp(limits.max_bytes))
        .with_isolation_level(limits.isolation as i8)
        .with_topics(topics.collect())
}

fn session_request(changes: Changes, limits: FetchLimits, by_id: bool) -> FetchRequest {
    let forget = |position: &FetchPosition| {
        let topic = ForgottenTopic::default().with_partitions(vec![position.partition.partition]);
        match position.topic_id {
            Some(id) if by_id => topic.with_topic_id(id),
            _ => topic.with_topic(topic_name(&position.partition.topic)),
        }
    };
    request(&changes.changed, limits, by_id)
        .with_session_id(changes.id)
        .with_session_epoch(changes.epoch)
        .with_forgotten_topics_data(changes.forgotten.iter().map(forget).collect())
}
