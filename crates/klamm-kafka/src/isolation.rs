//! Telling committed data from aborted data and markers, which brokers leave to the reader.

use std::collections::HashSet;

use klamm_records::{Entry, Marker};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Isolation {
    ReadUncommitted = 0,
    ReadCommitted = 1,
}

/// What a reader does with one log entry.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Fate {
    Data,
    /// Aborted, emptied by compaction, or a control batch that ends no transaction.
    Dropped,
    /// Ends the transaction of the batch's producer.
    Marker(Marker),
}

/// Judges the entries of one partition in one fetch reply, which must be shown to it in order.
#[derive(Debug, Default)]
pub struct TransactionFilter {
    /// First offset and producer id of aborted transactions not yet reached, the nearest last.
    upcoming: Vec<(i64, i64)>,
    aborting: HashSet<i64>,
}

impl TransactionFilter {
    /// Under `read_uncommitted` the broker lists no aborted transactions, so they pass as data.
    pub(crate) fn new(mut aborted: Vec<(i64, i64)>) -> Self {
        aborted.sort_unstable_by(|a, b| b.cmp(a));
        Self {
            upcoming: aborted,
            aborting: HashSet::new(),
        }
    }

    /// Whatever is not data has its checksum verified, since no broker will see it again.
    pub fn judge(&mut self, entry: Entry<'_>) -> Result<Fate, klamm_records::Error> {
        let Some(header) = entry.header() else {
            return Ok(Fate::Data);
        };
        while let Some((_, producer)) = self
            .upcoming
            .pop_if(|(first, _)| *first <= entry.last_offset())
        {
            self.aborting.insert(producer);
        }
        let aborted = header.is_transactional() && self.aborting.contains(&header.producer_id());
        if !header.is_control() && !aborted && header.record_count() > 0 {
            return Ok(Fate::Data);
        }
        entry.verify()?;
        let marker = if header.is_control() {
            header.marker()?
        } else {
            None
        };
        if marker == Some(Marker::Abort) {
            self.aborting.remove(&header.producer_id());
        }
        Ok(marker.map_or(Fate::Dropped, Fate::Marker))
    }
}
