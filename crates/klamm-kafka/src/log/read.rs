//! Reading a topic from its start: once to its end, or for as long as it grows.

mod again;

use std::collections::{BTreeMap, HashMap};
use std::convert::Infallible;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use bytes::Bytes;
use futures_util::future::try_join_all;
use klamm_records::{Decoder, Entry};
use tokio::sync::watch;

use super::{LogRecord, LogTable};
use crate::{
    Backoff, Bound, Client, Code, Fate, FetchLimits, FetchPosition, FetchedPartition, Fetcher,
    Isolation, NodeId, Result, TopicPartition, retry,
};

const LIMITS: FetchLimits = FetchLimits {
    isolation: Isolation::ReadCommitted,
    max_bytes: 1 << 20,
    min_bytes: 1,
    max_wait: Duration::from_secs(2),
};
const AT_ONCE: FetchLimits = FetchLimits {
    max_wait: Duration::ZERO,
    ..LIMITS
};
const MAX_BATCH_RAW_BYTES: usize = 32 << 20;

type Leaders = BTreeMap<NodeId, Vec<TopicPartition>>;
type Timed = (LogPlace, Option<i64>, LogRecord);

/// Where a record is in its topic.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct LogPlace {
    pub partition: i32,
    pub offset: i64,
}

/// The latest committed value of every key. Waits for transactions that are open when it starts.
pub async fn read_log(client: &Client, topic: &Arc<str>) -> Result<LogTable> {
    let (tail, mut table) = (LogTail::new(client.clone(), topic.clone()), LogTable::new());
    let follow = tail.follow(|records| {
        for (_, record) in records {
            record.apply_to(&mut table);
        }
    });
    tokio::select! {
        read = tail.catch_up() => read?,
        never = follow => match never {},
    }
    Ok(table)
}

/// How far one reader has come in each partition of a topic.
pub struct LogTail {
    client: Client,
    topic: Arc<str>,
    progress: watch::Sender<Progress>,
}

#[derive(Default)]
struct Progress {
    next: HashMap<i32, i64>,
    /// Where the reader fetches, which spares a catch-up the look-up.
    leaders: Option<Leaders>,
    /// The failure that keeps the reader from going on.
    trouble: Option<crate::Error>,
}

impl LogTail {
    pub fn new(client: Client, topic: Arc<str>) -> Self {
        Self {
            client,
            topic,
            progress: watch::Sender::default(),
        }
    }

    pub fn topic(&self) -> &Arc<str> {
        &self.topic
    }

    /// Why the topic cannot be read at the moment.
    pub fn trouble(&self) -> Option<String> {
        self.progress
            .borrow()
            .trouble
            .as_ref()
            .map(ToString::to_string)
    }

    /// Gives `apply` the committed records that have a key, each with its offset, in order within each partition.
    /// Retries every failure. Only one may run.
    pub async fn follow(&self, mut apply: impl FnMut(Vec<(i64, LogRecord)>)) -> Infallible {
        let untimed = |(place, _, record): Timed| (place.offset, record);
        let apply = |records: Vec<Timed>| apply(records.into_iter().map(untimed).collect());
        let (apply, mut backoff) = (Mutex::new(apply), Backoff::default());
        loop {
            let followed = async {
                let leaders = self.leaders().await?;
                self.progress
                    .send_modify(|progress| progress.leaders = Some(leaders.clone()));
                let leaders = leaders.into_iter();
                try_join_all(
                    leaders.map(|(node, partitions)| self.follow_leader(node, partitions, &apply)),
                )
                .await
            };
            if let Err(error) = followed.await {
                if self.trouble().is_none() {
                    backoff.reset();
                }
                let delay =
                    backoff.failed(format_args!("reading the topic {}", self.topic), &error);
                self.progress.send_modify(|progress| {
                    (progress.trouble, progress.leaders) = (Some(error), None)
                });
                tokio::time::sleep(delay).await;
            }
        }
    }

    /// Waits until [`follow`](Self::follow) has applied all that the topic holds now. Retries transient failures.
    pub async fn catch_up(&self) -> Result<()> {
        let known = self.progress.borrow().leaders.clone();
        if let Some(known) = known
            && let Ok(ends) = self.ends(&known).await
        {
            return self.reach(&ends).await;
        }
        let doing = format!("finding the end of the topic {}", self.topic);
        let ends = retry(doing, || async { self.ends(&self.leaders().await?).await });
        self.reach(&ends.await?).await
    }

    /// Gives `apply` what the topic has gained since the last call, where no [`follow`](Self::follow) runs.
    /// Tries once. After a failure or a cancellation, the next call goes on from what was applied.
    pub async fn read_on(&self, apply: impl FnMut(Vec<Timed>)) -> Result<()> {
        let (leaders, apply) = (self.leaders().await?, Mutex::new(apply));
        let ends = self.ends(&leaders).await?;
        self.progress.send_modify(|progress| {
            // A log that has shrunk is read again.
            progress.next.retain(|own, next| {
                !ends
                    .iter()
                    .any(|(partition, end)| partition == own && end < next)
            });
        });
        let reading = leaders.into_iter();
        let reading =
            reading.map(|(node, partitions)| self.follow_leader(node, partitions, &apply));
        tokio::select! {
            biased;
            reached = self.reach(&ends) => reached,
            failed = try_join_all(reading) => failed.map(drop),
        }
    }

    async fn ends(&self, leaders: &Leaders) -> Result<Vec<(i32, i64)>> {
        let asked = leaders.iter().map(async |(node, partitions)| {
            let end = Bound::End(Isolation::ReadUncommitted);
            let ends = self.client.log_bounds(*node, partitions, end).await?;
            let ends = partitions
                .iter()
                .zip(ends)
                .map(|(name, end)| Ok((name.partition, end?)));
            ends.collect::<Result<Vec<_>>>()
        });
        Ok(try_join_all(asked).await?.concat())
    }

    /// Waits until everything below each partition's given offset is applied.
    pub async fn reach(&self, ends: &[(i32, i64)]) -> Result<()> {
        let mut progress = self.progress.subscribe();
        loop {
            {
                let now = progress.borrow_and_update();
                if ends
                    .iter()
                    .all(|(partition, end)| now.next.get(partition).unwrap_or(&0) >= end)
                {
                    return Ok(());
                }
                if let Some(error) = now.trouble.as_ref().filter(|error| !error.is_transient()) {
                    return Err(error.clone());
                }
            }
            // The sender lives as long as `self`.
            let _ = progress.changed().await;
        }
    }

    async fn leaders(&self) -> Result<Leaders> {
        let metadata = self
            .client
            .metadata(std::slice::from_ref(&self.topic))
            .await?;
        let mut by_leader = Leaders::new();
        for partition in 0..metadata.topic(&self.topic)?.leaders.len() as i32 {
            let partition = TopicPartition {
                topic: self.topic.clone(),
                partition,
            };
            by_leader
                .entry(metadata.leader(&partition)?.node)
                .or_default()
                .push(partition);
        }
        Ok(by_leader)
    }

    async fn follow_leader(
        &self,
        node: NodeId,
        partitions: Vec<TopicPartition>,
        apply: &Mutex<impl FnMut(Vec<Timed>)>,
    ) -> Result<Infallible> {
        let mut fetcher = Fetcher::connect(&self.client, node).await?;
        let next = |partition: TopicPartition| {
            let offset = self
                .progress
                .borrow()
                .next
                .get(&partition.partition)
                .copied();
            position(partition, offset.unwrap_or(0))
        };
        let mut positions: Vec<_> = partitions.into_iter().map(next).collect();
        // The first fetch does not wait, so that the end of a trouble shows at once.
        let mut limits = AT_ONCE;
        loop {
            let fetched = fetcher
                .fetch(&positions, std::mem::replace(&mut limits, LIMITS), None)
                .await?;
            let mut opened = Opened::new(None);
            for (position, fetched) in positions.iter_mut().zip(fetched.partitions) {
                match fetched {
                    Err(error) if error.code() == Some(Code::OffsetOutOfRange) => {
                        let partition = std::slice::from_ref(&position.partition);
                        position.offset = self
                            .client
                            .log_bounds(node, partition, Bound::Start)
                            .await?
                            .remove(0)?;
                    }
                    fetched => self.open(fetched?, position, &mut opened)?,
                }
            }
            if !opened.records.is_empty() {
                apply.lock().unwrap_or_else(PoisonError::into_inner)(opened.records);
            }
            self.progress.send_modify(|progress| {
                progress.trouble = None;
                progress.next.extend(
                    positions
                        .iter()
                        .map(|at| (at.partition.partition, at.offset)),
                );
            });
            // Only the first partition with data is sure to be served.
            positions.rotate_left(1);
        }
    }

    fn open(
        &self,
        fetched: FetchedPartition,
        position: &mut FetchPosition,
        opened: &mut Opened<'_>,
    ) -> Result<()> {
        let FetchPosition {
            partition, offset, ..
        } = position;
        opened
            .add(fetched, partition.partition, offset)
            .map_err(|error| {
                (self.client).invalid(format!(
                    "cannot read {partition} at offset {offset}: {error}"
                ))
            })
    }
}

fn position(partition: TopicPartition, offset: i64) -> FetchPosition {
    FetchPosition {
        partition,
        offset,
        topic_id: None,
        leader_epoch: None,
        max_bytes: LIMITS.max_bytes,
    }
}

/// The records of one reply.
struct Opened<'a> {
    /// If given, only the records at these ascending offsets are copied.
    only: Option<&'a [i64]>,
    decoder: Decoder,
    records: Vec<Timed>,
    bytes: usize,
}

impl<'a> Opened<'a> {
    fn new(only: Option<&'a [i64]>) -> Self {
        Self {
            only,
            decoder: Decoder::new(MAX_BATCH_RAW_BYTES),
            records: Vec::new(),
            bytes: 0,
        }
    }

    /// Moves `offset` past what it takes. A small reply can decompress to any size, so it may leave some for the next.
    fn add(
        &mut self,
        mut fetched: FetchedPartition,
        partition: i32,
        offset: &mut i64,
    ) -> Result<(), klamm_records::Error> {
        let mut rest = &fetched.records[..];
        while self.bytes < MAX_BATCH_RAW_BYTES
            && let Some(entry) = Entry::first(rest)?
        {
            if fetched.transactions.judge(entry)? == Fate::Data {
                for record in self.decoder.open(entry)? {
                    let record = record?;
                    if let Some(key) = record.key.filter(|_| record.offset >= *offset) {
                        self.bytes +=
                            size_of::<Timed>() + key.len() + record.value.map_or(0, <[u8]>::len);
                        let place = LogPlace {
                            partition,
                            offset: record.offset,
                        };
                        if self
                            .only
                            .is_some_and(|only| only.binary_search(&place.offset).is_err())
                        {
                            continue;
                        }
                        let (key, value) = (
                            Bytes::copy_from_slice(key),
                            record.value.map(Bytes::copy_from_slice),
                        );
                        let timed = (place, record.timestamp, LogRecord { key, value });
                        self.records.push(timed);
                    }
                }
            }
            *offset = (*offset).max(entry.last_offset() + 1);
            rest = &rest[entry.size()..];
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use klamm_records::{BatchBuilder, Codec, Headers, Record};

    use super::*;
    use crate::TransactionFilter;

    #[test]
    fn a_reply_of_many_compression_bombs_is_taken_in_parts() {
        let (mut builder, value) = (BatchBuilder::default(), vec![0; MAX_BATCH_RAW_BYTES / 2]);
        builder.push(&Record {
            offset: 0,
            timestamp: Some(1),
            key: Some(b"key"),
            value: Some(&value),
            headers: Headers::EMPTY,
        });
        let batch = builder.build(0..1, Codec::Zstd).unwrap();
        let reply_from = |first: i64| {
            let placed = (first..5).flat_map(|at| [&at.to_be_bytes()[..], &batch[8..]].concat());
            FetchedPartition {
                records: placed.collect(),
                end: Some(5),
                read_from: None,
                transactions: TransactionFilter::default(),
            }
        };
        let mut offset = 0;
        for part in [&[0, 1][..], &[2, 3], &[4]] {
            let mut opened = Opened::new(None);
            opened.add(reply_from(offset), 0, &mut offset).unwrap();
            assert_eq!(
                Vec::from_iter(opened.records.iter().map(|own| own.0.offset)),
                part
            );
        }
    }
}
