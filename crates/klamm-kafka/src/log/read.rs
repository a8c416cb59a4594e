//! Reading a topic from start to end.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures_util::future::try_join_all;
use klamm_records::{Decoder, Entry};

use crate::{
    Bound, Client, Code, Fate, FetchLimits, FetchPosition, FetchedPartition, Fetcher, Isolation,
    NodeId, Result, TopicPartition, retry,
};

const FETCH_BYTES: usize = 1 << 20;
const MAX_BATCH_RAW_BYTES: usize = 32 << 20;

type Table = HashMap<Bytes, Bytes>;

/// The latest committed value of every key. Waits for transactions that are open when it starts.
pub async fn read_log(client: &Client, topic: &Arc<str>) -> Result<Table> {
    retry(format!("reading the topic {topic}"), || async {
        let metadata = client.metadata(std::slice::from_ref(topic)).await?;
        let mut by_leader: BTreeMap<NodeId, Vec<TopicPartition>> = BTreeMap::new();
        for partition in 0..metadata.topic(topic)?.leaders.len() as i32 {
            let partition = TopicPartition {
                topic: topic.clone(),
                partition,
            };
            by_leader
                .entry(metadata.leader(&partition)?.node)
                .or_default()
                .push(partition);
        }
        let tables = by_leader
            .iter()
            .map(|(leader, partitions)| read_from(client, *leader, partitions));
        Ok(try_join_all(tables).await?.into_iter().flatten().collect())
    })
    .await
}

async fn read_from(
    client: &Client,
    leader: NodeId,
    partitions: &[TopicPartition],
) -> Result<Table> {
    let starts = client.log_bounds(leader, partitions, Bound::Start).await?;
    let ends = client
        .log_bounds(leader, partitions, Bound::End(Isolation::ReadUncommitted))
        .await?;
    let mut unread = Vec::new();
    for ((partition, start), end) in partitions.iter().cloned().zip(starts).zip(ends) {
        let position = FetchPosition {
            partition,
            topic_id: None,
            leader_epoch: None,
            offset: start?,
            max_bytes: FETCH_BYTES,
        };
        unread.push((position, end?));
    }
    let limits = FetchLimits {
        isolation: Isolation::ReadCommitted,
        max_bytes: FETCH_BYTES,
        min_bytes: 1,
        max_wait: Duration::from_millis(500),
    };
    let (mut table, mut decoder, mut connected) =
        (Table::new(), Decoder::new(MAX_BATCH_RAW_BYTES), None);
    loop {
        unread.retain(|(position, end)| position.offset < *end);
        if unread.is_empty() {
            return Ok(table);
        }
        let fetcher = match &mut connected {
            Some(fetcher) => fetcher,
            None => connected.insert(Fetcher::connect(client, leader).await?),
        };
        let positions: Vec<_> = unread
            .iter()
            .map(|(position, _)| position.clone())
            .collect();
        for ((position, _), fetched) in unread
            .iter_mut()
            .zip(fetcher.fetch(&positions, limits, None).await?.partitions)
        {
            let fetched = fetched.map_err(|error| match error.code() {
                // The log's bounds moved under the read, which therefore starts over.
                Some(Code::OffsetOutOfRange) => client.answered(Code::OffsetNotAvailable, None),
                _ => error,
            })?;
            apply(fetched, &mut position.offset, &mut decoder, &mut table).map_err(|error| {
                client.invalid(format!(
                    "cannot read {} at offset {}: {error}",
                    position.partition, position.offset
                ))
            })?;
        }
    }
}

fn apply(
    mut fetched: FetchedPartition,
    offset: &mut i64,
    decoder: &mut Decoder,
    table: &mut Table,
) -> Result<(), klamm_records::Error> {
    let mut rest = &fetched.records[..];
    while let Some(entry) = Entry::first(rest)? {
        if fetched.transactions.judge(entry)? == Fate::Data {
            for record in decoder.open(entry)? {
                let record = record?;
                match (record.key, record.value) {
                    _ if record.offset < *offset => None,
                    (Some(key), Some(value)) => {
                        table.insert(Bytes::copy_from_slice(key), Bytes::copy_from_slice(value))
                    }
                    (Some(key), None) => table.remove(key),
                    (None, _) => None,
                };
            }
        }
        *offset = (*offset).max(entry.last_offset() + 1);
        rest = &rest[entry.size()..];
    }
    Ok(())
}
