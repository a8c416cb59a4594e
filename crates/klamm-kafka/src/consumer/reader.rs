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
    Backoff, Bound, Client, Code, Detour, Error, FOLLOWER_BEHIND, FetchLimits, FetchPosition,
    FetchedPartition, Fetcher, Leader, NodeId, Position, Result, TopicId, TopicPartition,
    TransactionFilter, retry, warn_of_follower,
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
    /// The reading goes on from here. Without a cause, it had no offset before or keeps the one it had.
    Jump {
        to: Position,
        cause: Option<&'static str>,
    },
}

#[derive(Debug, Clone, Default)]
pub(super) struct Cursor {
    /// 0 during a pause.
    reading: u64,
    at: Option<Position>,
    /// `None` asks for a look-up, which also finds the topic's id.
    leader: Option<Leader>,
    topic_id: Option<TopicId>,
    /// Whether this leader's log is known to go on from the position.
    is_checked: bool,
    is_out_of_range: bool,
    detour: Detour,
}

/// Why a position must be looked at before it is fetched.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Doubt {
    Absent,
    OutOfRange,
    NewTopic,
    NewLeader,
    /// The feed must learn the topic's id, or a later reading could not tell a new topic.
    Unidentified,
}

impl Cursor {
    /// Without a `reading`, pauses it. Each reading checks its own position, so none depends on a chunk of another.
    pub fn restart(&mut self, reading: Option<u64>, at: Option<Position>) {
        *self = Self {
            reading: reading.unwrap_or(0),
            at,
            is_checked: false,
            is_out_of_range: false,
            ..*self
        };
    }

    /// The broker to ask next. Only the leader can settle a doubt.
    fn node(&self) -> Option<NodeId> {
        let leader = self.leader?.node;
        let follower = self.detour.follower().filter(|_| self.doubt().is_none());
        Some(follower.unwrap_or(leader))
    }

    fn is_on(&self, node: NodeId) -> bool {
        self.reading > 0 && self.node() == Some(node)
    }

    fn doubt(&self) -> Option<Doubt> {
        let (Some(at), Some(leader)) = (self.at, self.leader) else {
            return Some(Doubt::Absent);
        };
        Some(match (at.topic_id, self.topic_id) {
            (Some(old), Some(new)) if old != new => Doubt::NewTopic,
            _ if !self.is_checked && at.epoch.is_some() && at.epoch != leader.epoch => {
                Doubt::NewLeader
            }
            _ if self.is_out_of_range => Doubt::OutOfRange,
            (None, Some(_)) => Doubt::Unidentified,
            _ => return None,
        })
    }

    fn offset(&self) -> i64 {
        self.at.map_or(0, |at| at.offset)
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
            let unserved = async {
                let mut cursors = self.cursors.subscribe();
                let lacks_loop =
                    |own: &Cursor| own.node().is_some_and(|node| !nodes.contains(&node));
                let _ = cursors.wait_for(|all| all.values().any(lacks_loop)).await;
            };
            tokio::select! {
                found = look => {
                    found?;
                    earliest = Instant::now() + backoff.delay();
                }
                () = unserved => {}
                Some(ended) = loops.next() => return ended,
            }
            let wanted = Vec::from_iter(self.cursors.borrow().values().filter_map(Cursor::node));
            let new = wanted.into_iter().filter(|node| nodes.insert(*node));
            loops.extend(new.map(|node| self.follow(node)));
        }
    }

    async fn find_leaders(&self) -> Result<()> {
        let lacking = |(partition, cursor): (&TopicPartition, &Cursor)| {
            cursor.leader.is_none().then(|| partition.topic.clone())
        };
        let topics = BTreeSet::from_iter(self.cursors.borrow().iter().filter_map(lacking));
        let metadata = self
            .client
            .metadata(&Vec::from_iter(topics.iter().cloned()))
            .await?;
        let mut found = Ok(());
        self.cursors.send_modify(|all| {
            for (partition, cursor) in all
                .iter_mut()
                .filter(|(own, cursor)| cursor.leader.is_none() && topics.contains(&own.topic))
            {
                match (metadata.leader(partition), metadata.topic(&partition.topic)) {
                    (Ok(leader), Ok(topic)) => {
                        (cursor.leader, cursor.topic_id, cursor.is_checked) =
                            (Some(leader), topic.id, false);
                        cursor.detour.end();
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
                let brokers = HashSet::<NodeId>::from_iter(all.values().filter_map(Cursor::node));
                (
                    Work::from_iter(own.map(|(name, cursor)| (name.clone(), cursor.clone()))),
                    brokers.len(),
                )
            };
            // Only the first partition with data is sure to be served.
            turn = turn.wrapping_add(1);
            let first = turn % work.len().max(1);
            work.rotate_left(first);
            let in_doubt = |(_, cursor): &(TopicPartition, Cursor)| cursor.doubt().is_some();
            let done = match work.iter().any(in_doubt) {
                true => {
                    work.retain(in_doubt);
                    work.iter_mut().for_each(|(_, cursor)| cursor.detour.end());
                    self.settle(node, &mut work).await
                }
                false => self.fetch(node, &mut fetcher, &mut work, brokers).await,
            };
            let chunks = match done {
                Ok(chunks) => {
                    backoff.reset();
                    chunks
                }
                Err(error) if !error.is_transient() => return Err(error),
                Err(error) => {
                    let (now, mut away) = (Instant::now(), 0);
                    for (_, cursor) in &mut work {
                        away += usize::from(cursor.detour.failed(&error, now));
                        cursor.leader = None;
                    }
                    if away > 0 {
                        warn_of_follower(self.client.cluster(), node, away, &error);
                    }

                    sleep(backoff.failed("reading partitions", error)).await;
                    Vec::new()
                }
            };
            // The cursors move only afterwards, or another broker's loop could overtake these chunks.
            if !chunks.is_empty() && self.deliver.send(chunks).await.is_err() {
                return std::future::pending().await;
            }
            self.cursors.send_if_modified(|all| {
                let has_moved = work.iter().any(|(_, cursor)| cursor.node() != Some(node));
                for (partition, cursor) in work {
                    if let Some(known) = all
                        .get_mut(&partition)
                        .filter(|known| known.reading == cursor.reading)
                    {
                        *known = cursor;
                    }
                }
                has_moved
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
            offset: cursor.offset(),
            max_bytes: self.options.partition_bytes,
        });
        let limits = FetchLimits {
            max_bytes,
            ..self.options.limits
        };
        let (rack, now) = (&self.options.rack, Instant::now());
        let rests = work.iter().any(|(_, cursor)| cursor.detour.is_resting(now));
        fetcher.name_rack((!rests).then_some(rack));
        let fetched = fetcher
            .fetch(&Vec::from_iter(positions), limits, Some(&self.budget))
            .await?;
        *idle = Some(fetcher);
        let (mut chunks, mut causes, now) = (Vec::new(), Vec::new(), Instant::now());
        for ((partition, cursor), answer) in work.iter_mut().zip(fetched.partitions) {
            match answer {
                Err(error) if cursor.detour.failed(&error, now) => {
                    cursor.leader = None;
                    causes.extend(cursor.detour.is_resting(now).then(|| error.to_string()));
                }
                Ok(answer) => {
                    if cursor.detour.answered(&answer, rack, now) {
                        causes.push(FOLLOWER_BEHIND.into());
                    }
                    let content = self.advance(partition, cursor, answer, &fetched.permit)?;
                    chunks.extend(content.map(|content| Chunk {
                        partition: partition.clone(),
                        reading: cursor.reading,
                        content,
                    }));
                }
                Err(error) if error.code() == Some(Code::OffsetOutOfRange) => {
                    cursor.is_out_of_range = true
                }
                Err(error) => stumble(partition, cursor, error)?,
            }
        }
        if let Some(cause) = causes.first() {
            warn_of_follower(self.client.cluster(), node, causes.len(), cause);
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
                    cursor.at = Some(Position {
                        offset: cursor.offset().max(entry.last_offset() + 1),
                        epoch: entry.leader_epoch(),
                        topic_id: cursor.topic_id,
                    });
                    cursor.is_checked = true;
                }
                // The entries before a damaged one are delivered first.
                Err(error) if whole == 0 => {
                    let offset = cursor.offset();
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
        let having =
            |doubts: &[Doubt]| {
                Vec::from_iter(work.iter().filter(|(_, cursor)| {
                    cursor.doubt().is_some_and(|doubt| doubts.contains(&doubt))
                }))
            };
        let epochs = having(&[Doubt::NewLeader])
            .into_iter()
            .filter_map(|(partition, cursor)| Some((partition.clone(), cursor.at?.epoch?)));
        let epochs = Vec::from_iter(epochs);
        let ends = self.client.epoch_ends(node, &epochs).await?;
        let mut ends =
            BTreeMap::from_iter(epochs.into_iter().map(|(partition, _)| partition).zip(ends));
        let mut bounds = BTreeMap::new();
        for (doubts, bound) in [
            (&[Doubt::NewTopic][..], Some(Bound::Start)),
            (&[Doubt::Absent, Doubt::OutOfRange], self.options.reset),
        ] {
            let partitions = Vec::from_iter(
                having(doubts)
                    .into_iter()
                    .map(|(partition, _)| partition.clone()),
            );
            if let Some(bound) = bound.filter(|_| !partitions.is_empty()) {
                let offsets = self.client.log_bounds(node, &partitions, bound).await?;
                bounds.extend(partitions.into_iter().zip(offsets));
            }
        }
        let mut chunks = Vec::new();
        for (partition, cursor) in work {
            let (doubt, here) = (cursor.doubt(), cursor.at.unwrap_or(0.into()));
            let to = match (doubt, ends.remove(partition), bounds.remove(partition)) {
                (_, Some(end), _) => {
                    end.map(|end| match end.filter(|end| end.offset < here.offset) {
                        Some(end) => Position {
                            epoch: Some(end.epoch),
                            ..end.offset.into()
                        },
                        None => here,
                    })
                }
                (_, _, Some(bound)) => bound.map(Position::from),
                (Some(Doubt::Unidentified), ..) => Ok(here),
                _ => {
                    let lack = cursor.at.map_or("no committed offset".into(), |at| {
                        format!("no offset {}", at.offset)
                    });
                    return Err(self.client.invalid(format!(
                        "{partition} has {lack}, and auto.offset.reset is none"
                    )));
                }
            };
            let to = match to {
                Ok(to) => Position {
                    topic_id: cursor.topic_id,
                    ..to
                },
                Err(error) => {
                    stumble(partition, cursor, error)?;
                    continue;
                }
            };
            let cause = match doubt {
                Some(Doubt::NewTopic) => Some("the topic was deleted and created again"),
                _ if to.offset == here.offset => None,
                Some(Doubt::NewLeader) => {
                    Some("a new leader lacks records that were read from the old one")
                }
                Some(Doubt::OutOfRange) => {
                    Some("the partition does not have the offset that was to be read")
                }
                _ => None,
            };
            if cursor.at.replace(to) != Some(to) {
                chunks.push(Chunk {
                    partition: partition.clone(),
                    reading: cursor.reading,
                    content: Content::Jump { to, cause },
                });
            }
            (cursor.is_checked, cursor.is_out_of_range) = (true, false);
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
