//! Fetching the partitions that the feed asks for. Each broker has a loop of its own, so a dead one delays no other.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use klamm_api::{Budget, Permit};
use klamm_records::Entry;
use tokio::sync::{mpsc, watch};
use tokio::time::{Instant, sleep, sleep_until};

use super::ConsumerOptions;
use crate::{
    Backoff, Bound, Client, Code, Error, FetchLimits, FetchPosition, FetchedPartition, Fetcher,
    Leader, NodeId, Result, TopicId, TopicPartition, TransactionFilter, retry,
};

const SMALLEST_FETCH: usize = 64 << 10;
const LOOKUP_PAUSES: (Duration, Duration) = (Duration::from_millis(20), Duration::from_secs(1));

pub(super) type Cursors = watch::Sender<BTreeMap<TopicPartition, Cursor>>;

/// The next part of one reading of a partition.
#[derive(Debug)]
pub struct Chunk {
    pub partition: TopicPartition,
    pub reading: u64,
    pub content: Content,
}

#[derive(Debug)]
pub enum Content {
    Entries {
        /// Whole log entries. The first may hold records that precede the reading's offset.
        bytes: Bytes,
        transactions: TransactionFilter,
        /// The offset after the last that can be read now.
        end: Option<i64>,
        permit: Option<Permit>,
    },
    /// The reading goes on from another offset. `cause` is absent if it had none before.
    Jump {
        to: i64,
        cause: Option<&'static str>,
    },
}

#[derive(Debug, Clone, Default)]
pub(super) struct Cursor {
    /// 0 during a pause.
    reading: u64,
    offset: Option<i64>,
    /// `None` asks for a look-up.
    leader: Option<Leader>,
    topic_id: Option<TopicId>,
    /// The leader epoch of the last batch read.
    epoch: Option<i32>,
    doubt: Option<Doubt>,
}

/// Why an offset must be checked before it is fetched.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Doubt {
    OutOfRange,
    NewLeader,
    NewTopic,
}

impl Cursor {
    /// Without a `reading`, pauses it.
    pub fn restart(&mut self, reading: Option<u64>, offset: Option<i64>) {
        (self.reading, self.offset, self.epoch) = (reading.unwrap_or(0), offset, None);
        self.doubt.take_if(|doubt| *doubt != Doubt::NewTopic);
    }

    fn is_on(&self, node: NodeId) -> bool {
        self.reading > 0 && self.leader.is_some_and(|leader| leader.node == node)
    }
}

pub(super) struct Reader {
    pub client: Client,
    pub options: Arc<ConsumerOptions>,
    pub cursors: Cursors,
    pub deliver: mpsc::Sender<Vec<Chunk>>,
    pub budget: Budget,
    pub sharers: usize,
}

type Work = Vec<(TopicPartition, Cursor)>;

impl Reader {
    pub async fn run(&self) -> Result<Infallible> {
        let (mut nodes, mut loops) = (HashSet::new(), FuturesUnordered::new());
        let mut backoff = Backoff::new(LOOKUP_PAUSES.0, LOOKUP_PAUSES.1);
        let mut earliest = Instant::now();
        loop {
            let look = async {
                let _ = self
                    .cursors
                    .subscribe()
                    .wait_for(|all| all.values().any(|own| own.leader.is_none()))
                    .await;
                if earliest.elapsed() > LOOKUP_PAUSES.1 {
                    backoff.reset();
                }
                sleep_until(earliest).await;
                retry("looking for the leaders of partitions", || {
                    self.find_leaders()
                })
                .await
            };
            let found = tokio::select! {
                found = look => found?,
                Some(ended) = loops.next() => return ended,
            };
            earliest = Instant::now() + backoff.delay();
            loops.extend(
                found
                    .into_iter()
                    .filter(|node| nodes.insert(*node))
                    .map(|node| self.follow(node)),
            );
        }
    }

    async fn find_leaders(&self) -> Result<Vec<NodeId>> {
        let lacking = |(partition, cursor): (&TopicPartition, &Cursor)| {
            cursor.leader.is_none().then(|| partition.topic.clone())
        };
        let topics = BTreeSet::from_iter(self.cursors.borrow().iter().filter_map(lacking));
        let metadata = self
            .client
            .metadata(&Vec::from_iter(topics.iter().cloned()))
            .await?;
        let mut found = Ok(Vec::new());
        self.cursors.send_modify(|all| {
            for (partition, cursor) in all
                .iter_mut()
                .filter(|(own, cursor)| cursor.leader.is_none() && topics.contains(&own.topic))
            {
                match (metadata.leader(partition), metadata.topic(&partition.topic)) {
                    (Ok(leader), Ok(topic)) => {
                        if cursor
                            .topic_id
                            .zip(topic.id)
                            .is_some_and(|(old, new)| old != new)
                        {
                            cursor.doubt = Some(Doubt::NewTopic);
                        } else if cursor.epoch.is_some() && cursor.epoch != leader.epoch {
                            cursor.doubt.get_or_insert(Doubt::NewLeader);
                        }
                        (cursor.leader, cursor.topic_id) =
                            (Some(leader), topic.id.or(cursor.topic_id));
                        found.iter_mut().for_each(|nodes| nodes.push(leader.node));
                    }
                    (Err(error), _) if !error.is_transient() => found = Err(error.about(partition)),
                    _ => {}
                }
            }
        });
        found
    }

    async fn follow(&self, node: NodeId) -> Result<Infallible> {
        let (mut fetcher, mut backoff, mut turn) = (None, Backoff::default(), 0_usize);
        let mut cursors = self.cursors.subscribe();
        loop {
            let _ = cursors
                .wait_for(|all| all.values().any(|own| own.is_on(node)))
                .await;
            let (mut work, brokers) = {
                let all = cursors.borrow();
                let own = all.iter().filter(|(_, cursor)| cursor.is_on(node));
                let brokers = HashSet::<NodeId>::from_iter(
                    all.values().filter_map(|own| Some(own.leader?.node)),
                );
                (
                    Work::from_iter(own.map(|(name, cursor)| (name.clone(), cursor.clone()))),
                    brokers.len(),
                )
            };
            // Only the first partition with data is sure to be served.
            turn = turn.wrapping_add(1);
            let first = turn % work.len().max(1);
            work.rotate_left(first);
            let in_doubt = |(_, cursor): &(TopicPartition, Cursor)| {
                cursor.offset.is_none() || cursor.doubt.is_some()
            };
            let done = match work.iter().any(in_doubt) {
                true => {
                    work.retain(in_doubt);
                    self.settle(node, &mut work).await
                }
                false => self.fetch(node, &mut fetcher, &mut work, brokers).await,
            };
            let chunks = match done {
                Ok(chunks) => {
                    backoff.reset();
                    chunks
                }
                Err(error) if error.is_transient() => {
                    work.iter_mut().for_each(|(_, cursor)| cursor.leader = None);
                    sleep(backoff.failed("reading partitions", error)).await;
                    Vec::new()
                }
                Err(error) => return Err(error),
            };
            // The cursors move only afterwards, or another broker's loop could overtake these chunks.
            if !chunks.is_empty() && self.deliver.send(chunks).await.is_err() {
                return std::future::pending().await;
            }
            self.cursors.send_if_modified(|all| {
                let needs_lookup = work.iter().any(|(_, cursor)| cursor.leader.is_none());
                for (partition, cursor) in work {
                    if let Some(known) = all
                        .get_mut(&partition)
                        .filter(|known| known.reading == cursor.reading)
                    {
                        *known = cursor;
                    }
                }
                needs_lookup
            });
        }
    }

    /// Moves the cursors of `work` only if it succeeds.
    async fn fetch(
        &self,
        node: NodeId,
        idle: &mut Option<Fetcher>,
        work: &mut Work,
        brokers: usize,
    ) -> Result<Vec<Chunk>> {
        let mut fetcher = match idle.take() {
            Some(fetcher) => fetcher,
            None => Fetcher::connect(&self.client, node).await?,
        };
        // A task that stalls holds a reply of each broker, one in its queue and one in its hands.
        let share = self.budget.capacity() / self.sharers.max(1) / (brokers + 2);
        let max_bytes = self.options.limits.max_bytes.min(share.max(SMALLEST_FETCH));
        let positions = work.iter().map(|(partition, cursor)| FetchPosition {
            partition: partition.clone(),
            topic_id: cursor.topic_id,
            leader_epoch: cursor.leader.and_then(|leader| leader.epoch),
            offset: cursor.offset.unwrap_or_default(),
            max_bytes: self.options.partition_bytes,
        });
        let limits = FetchLimits {
            max_bytes,
            ..self.options.limits
        };
        let fetched = fetcher
            .fetch(&Vec::from_iter(positions), limits, Some(&self.budget))
            .await?;
        *idle = Some(fetcher);
        let mut chunks = Vec::new();
        for ((partition, cursor), answer) in work.iter_mut().zip(fetched.partitions) {
            match answer {
                Ok(answer) => {
                    let content = self.advance(partition, cursor, answer, &fetched.permit)?;
                    chunks.extend(content.map(|content| Chunk {
                        partition: partition.clone(),
                        reading: cursor.reading,
                        content,
                    }));
                }
                Err(error) if error.code() == Some(Code::OffsetOutOfRange) => {
                    cursor.doubt = Some(Doubt::OutOfRange)
                }
                Err(error) => stumble(partition, cursor, error)?,
            }
        }
        Ok(chunks)
    }

    fn advance(
        &self,
        partition: &TopicPartition,
        cursor: &mut Cursor,
        answer: FetchedPartition,
        permit: &Option<Permit>,
    ) -> Result<Option<Content>> {
        let mut whole = 0;
        loop {
            match Entry::first(&answer.records[whole..]) {
                Ok(Some(entry)) => {
                    whole += entry.size();
                    cursor.offset = cursor.offset.max(Some(entry.last_offset() + 1));
                    cursor.epoch = entry
                        .header()
                        .map(|header| header.leader_epoch())
                        .filter(|epoch| *epoch >= 0);
                }
                // The entries before a damaged one are delivered first.
                Err(error) if whole == 0 => {
                    let offset = cursor.offset.unwrap_or_default();
                    return Err(self.client.invalid(format!(
                        "cannot read {partition} at offset {offset}: {error}"
                    )));
                }
                _ => break,
            }
        }
        Ok((whole > 0).then(|| Content::Entries {
            bytes: answer.records.slice(..whole),
            transactions: answer.transactions,
            end: answer.end,
            permit: permit.clone(),
        }))
    }

    /// Finds usable offsets. Moves the cursors of `work` only if it succeeds.
    async fn settle(&self, node: NodeId, work: &mut Work) -> Result<Vec<Chunk>> {
        let new_leaders = work
            .iter()
            .filter(|(_, cursor)| cursor.doubt == Some(Doubt::NewLeader));
        let epochs = Vec::from_iter(
            new_leaders.filter_map(|(partition, cursor)| Some((partition.clone(), cursor.epoch?))),
        );
        let ends = self.client.epoch_ends(node, &epochs).await?;
        let mut ends =
            BTreeMap::from_iter(epochs.into_iter().map(|(partition, _)| partition).zip(ends));
        let partitions = Vec::from_iter(work.iter().map(|(partition, _)| partition.clone()));
        let starts = self
            .client
            .log_bounds(node, &partitions, Bound::Start)
            .await?;
        let resets = match self.options.reset {
            Some(bound @ Bound::End(_)) => self.client.log_bounds(node, &partitions, bound).await?,
            _ => starts.clone(),
        };
        let mut chunks = Vec::new();
        for (((partition, cursor), start), reset) in work.iter_mut().zip(starts).zip(resets) {
            let (to, cause) = match (cursor.doubt, ends.remove(partition)) {
                (Some(Doubt::NewLeader), end) => {
                    let at = cursor.offset.unwrap_or_default();
                    let end = end
                        .transpose()
                        .map(|end| end.flatten().map_or(at, |end| end.offset.min(at)));
                    (
                        end,
                        Some("a new leader lacks records that were read from the old one"),
                    )
                }
                (Some(Doubt::NewTopic), _) => {
                    (start, Some("the topic was deleted and created again"))
                }
                _ if self.options.reset.is_none() => {
                    let lack = cursor
                        .offset
                        .map_or("no committed offset".into(), |offset| {
                            format!("no offset {offset}")
                        });
                    return Err(self.client.invalid(format!(
                        "{partition} has {lack}, and auto.offset.reset is none"
                    )));
                }
                (doubt, _) => (
                    reset,
                    doubt.map(|_| "the partition does not have the offset that was to be read"),
                ),
            };
            match to {
                Ok(to) => {
                    if cursor.offset != Some(to) {
                        let content = Content::Jump { to, cause };
                        chunks.push(Chunk {
                            partition: partition.clone(),
                            reading: cursor.reading,
                            content,
                        });
                    }
                    (cursor.offset, cursor.doubt, cursor.epoch) = (
                        Some(to),
                        None,
                        cursor.leader.and_then(|leader| leader.epoch),
                    );
                }
                Err(error) => stumble(partition, cursor, error)?,
            }
        }
        Ok(chunks)
    }
}

fn stumble(partition: &TopicPartition, cursor: &mut Cursor, error: Error) -> Result<()> {
    cursor.leader = None;
    if error.is_transient() {
        Ok(())
    } else {
        Err(error.about(partition))
    }
}
