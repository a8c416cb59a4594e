//! Asking one leader about the logs that the task is about to read.

use std::time::Duration;

use klamm_kafka::{
    Bound, Client, Code, FetchLimits, FetchPosition, Fetcher, Isolation, Leader, NodeId, Result,
    TopicPartition,
};
use klamm_records::{Decoder, Entry};

use super::course::Log;
use super::marks::Anchor;
use super::start::Start;
use crate::identity::Identity;

/// A batch that decompresses to more than this gives no anchor.
const ANCHOR_RAW_BYTES: usize = 16 << 20;

pub(super) struct Question {
    pub partition: TopicPartition,
    pub identity: Identity,
    pub leader: Leader,
    /// The epoch that was read last.
    pub epoch: Option<i32>,
    pub anchor: Option<Anchor>,
    /// Whether it has yet to choose where it starts.
    pub is_new: bool,
}

/// One answer for each question, in order.
pub(super) async fn survey(
    client: &Client,
    node: NodeId,
    questions: Vec<Question>,
    start: Option<Start>,
) -> Result<Vec<Result<Log>>> {
    let partitions: Vec<_> = questions
        .iter()
        .map(|question| question.partition.clone())
        .collect();
    let epochs = questions
        .iter()
        .filter_map(|question| Some((question.partition.clone(), question.epoch?)));
    let epochs: Vec<_> = epochs.collect();
    let (starts, ends, epoch_ends) = tokio::try_join!(
        client.log_bounds(node, &partitions, Bound::Start),
        client.log_bounds(node, &partitions, Bound::End(Isolation::ReadUncommitted)),
        client.epoch_ends(node, &epochs),
    )?;
    // After the ends, so that an end stands in for a time only if no record below it is that new.
    let new = questions.iter().filter(|question| question.is_new);
    let new = Vec::from_iter(new.map(|question| question.partition.clone()));
    let mut chosen = match start.filter(|_| !new.is_empty()) {
        Some(start) => start.offsets(client, node, &new).await.into_iter(),
        None => Vec::new().into_iter(),
    };

    let (mut epoch_ends, mut fetcher, mut logs) = (epoch_ends.into_iter(), None, Vec::new());
    for ((question, start), end) in questions.into_iter().zip(starts).zip(ends) {
        let epoch_end = question
            .epoch
            .and_then(|_| epoch_ends.next())
            .unwrap_or(Ok(None));
        let chosen = question.is_new.then(|| chosen.next()).flatten();
        let anchor_replaced = match question.anchor {
            Some(anchor) => {
                let fetcher = match &mut fetcher {
                    Some(fetcher) => fetcher,
                    None => fetcher.insert(Fetcher::connect(client, node).await?),
                };
                is_replaced(fetcher, question.partition, anchor).await?
            }
            None => Ok(false),
        };
        logs.push(start.and_then(|start| {
            Ok(Log {
                identity: question.identity,
                leader_epoch: question.leader.epoch,
                offsets: start..end?,
                epoch_end: epoch_end?,
                anchor_replaced: anchor_replaced?,
                chosen: chosen.transpose()?.flatten(),
            })
        }));
    }
    Ok(logs)
}

/// A record that retention or compaction has removed tells nothing.
async fn is_replaced(
    fetcher: &mut Fetcher,
    partition: TopicPartition,
    anchor: Anchor,
) -> Result<Result<bool>> {
    let position = FetchPosition {
        partition,
        topic_id: None,
        leader_epoch: None,
        offset: anchor.offset,
        max_bytes: 1,
    };
    let limits = FetchLimits {
        isolation: Isolation::ReadUncommitted,
        max_bytes: 1,
        min_bytes: 0,
        max_wait: Duration::ZERO,
    };
    loop {
        let fetched = match fetcher
            .fetch(std::slice::from_ref(&position), limits, None)
            .await?
            .partitions
            .remove(0)
        {
            Err(error) if error.code() == Some(Code::OffsetOutOfRange) => return Ok(Ok(false)),
            Err(error) => return Ok(Err(error)),
            Ok(fetched) if fetched.end.is_none() => continue,
            Ok(fetched) => fetched,
        };
        let found = Entry::first(&fetched.records)
            .ok()
            .flatten()
            .and_then(|entry| anchor_in(entry, anchor.offset));
        return Ok(Ok(found.is_some_and(|found| {
            found.offset == anchor.offset && found != anchor
        })));
    }
}

/// The fingerprint of the entry's first record at or after `from`.
pub(super) fn anchor_in(entry: Entry<'_>, from: i64) -> Option<Anchor> {
    let mut decoder = Decoder::new(ANCHOR_RAW_BYTES);
    let mut records = decoder.open(entry).ok()?.map_while(Result::ok);
    records
        .find(|record| record.offset >= from)
        .map(|record| Anchor::of(&record))
}
