//! Reading single records of a topic once more: a few in little memory, and many in few round trips.

use std::collections::BTreeSet;
use std::sync::{Mutex, PoisonError};

use futures_util::{StreamExt, stream};

use super::{AT_ONCE, LogPlace, LogRecord, LogTail, Opened, position};
use crate::{Code, FetchPosition, FetchedPartition, Fetcher, NodeId, Result, TopicPartition};

/// Records that lie far apart take a fetch each, so several connections share them.
const MAX_CONNECTIONS: usize = 16;
const MIN_SHARE: usize = 16;
/// A fetch is at most so large for each record of its connection's share.
const BYTES_PER_RECORD: usize = 4 << 10;
const MAX_FETCH_BYTES: usize = 256 << 10;
/// A broker gives the first batch whole, whatever the limit.
const ONE_BATCH: usize = 1;

impl LogTail {
    /// Gives `apply` the records at these places, in any order, as far as the topic still has them.
    /// Tries once, but waits for as long as a quota says.
    pub async fn read_at(
        &self,
        places: &BTreeSet<LogPlace>,
        apply: impl FnMut(LogPlace, LogRecord),
    ) -> Result<()> {
        let share = places.len().div_ceil(MAX_CONNECTIONS).max(MIN_SHARE);
        let (apply, mut reads) = (Mutex::new(apply), Vec::new());
        for (node, partitions) in self.leaders().await? {
            for partition in partitions {
                let own = (places.iter()).filter(|own| own.partition == partition.partition);
                for offsets in Vec::from_iter(own.map(|own| own.offset)).chunks(share) {
                    reads.push(self.read_share(node, partition.clone(), offsets.to_vec(), &apply));
                }
            }
        }
        let reads = stream::iter(reads).buffer_unordered(MAX_CONNECTIONS);
        // A broker may refuse some of the connections. The others go on, so that each attempt gains something.
        reads.collect::<Vec<_>>().await.into_iter().collect()
    }

    /// The offsets ascend.
    async fn read_share(
        &self,
        node: NodeId,
        partition: TopicPartition,
        offsets: Vec<i64>,
        apply: &Mutex<impl FnMut(LogPlace, LogRecord)>,
    ) -> Result<()> {
        let mut fetcher = Fetcher::connect(&self.client, node).await?;
        let most_bytes = (offsets.len() * BYTES_PER_RECORD).min(MAX_FETCH_BYTES);
        // How many offsets a fetch of that size would span, judged by the last reply.
        let mut reach = 0;
        let mut wanted = offsets.iter().copied().peekable();
        while let Some(offset) = wanted.next() {
            let serves_next = wanted.peek().is_some_and(|next| next - offset < reach);
            let mut position = FetchPosition {
                max_bytes: if serves_next { most_bytes } else { ONE_BATCH },
                ..position(partition.clone(), offset)
            };
            let Some(fetched) = fetch_now(&mut fetcher, &position).await? else {
                continue;
            };
            let (bytes, mut opened) = (fetched.records.len(), Opened::new(Some(&offsets)));
            self.open(fetched, &mut position, &mut opened)?;
            reach = (position.offset - offset).saturating_mul(most_bytes as i64);
            reach /= bytes.max(1) as i64;
            let mut apply = apply.lock().unwrap_or_else(PoisonError::into_inner);
            for (place, _, record) in opened.records {
                apply(place, record);
            }
            while wanted.next_if(|next| *next < position.offset).is_some() {}
        }
        Ok(())
    }
}

/// `None` if the offset is outside the log. Outlasts a quota, whose replies are empty and say nothing of the log.
async fn fetch_now(
    fetcher: &mut Fetcher,
    position: &FetchPosition,
) -> Result<Option<FetchedPartition>> {
    loop {
        let fetched = fetcher
            .fetch(std::slice::from_ref(position), AT_ONCE, None)
            .await?;
        match fetched.partitions.into_iter().next().transpose() {
            Err(error) if error.code() == Some(Code::OffsetOutOfRange) => return Ok(None),
            Ok(Some(throttled)) if throttled.end.is_none() => {}
            fetched => return fetched,
        }
    }
}
