//! Cutting one partition's fetched bytes into the stretches that hold data to copy. No I/O.

use std::collections::HashMap;
use std::ops::Range;

use klamm_kafka::{Fate, TransactionFilter};
use klamm_records::{Entry, Marker};

use super::marks::EpochStart;

/// Entries that follow each other in the reply and are all data. It has none if it is only a gap.
#[derive(Debug, PartialEq, Eq)]
pub(super) struct Stretch {
    pub offsets: Range<i64>,
    pub bytes: Range<usize>,
}

#[derive(Debug, Default)]
pub(super) struct Slices<'a> {
    /// Their offsets join up, from the offset that was asked for.
    pub stretches: Vec<Stretch>,
    /// The leader epochs that were entered.
    pub epochs: Vec<EpochStart>,
    pub last_data: Option<Entry<'a>>,
    pub largest_entry: usize,
    /// How many of the records read so far turned out to be aborted, if a transaction was.
    pub aborted: Option<u64>,
    /// Why the entry after the stretches cannot be read.
    pub damage: Option<klamm_records::Error>,
}

/// How many records of each producer's open transaction were passed on.
pub(super) type OpenTransactions = HashMap<i64, u64>;

/// Reads headers only. A partial entry at the end is left for the next fetch.
pub(super) fn slice<'a>(
    records: &'a [u8],
    (mut next, mut epoch): (i64, Option<i32>),
    filter: &mut TransactionFilter,
    open: &mut OpenTransactions,
) -> Slices<'a> {
    let (mut slices, mut at) = (Slices::default(), 0);
    loop {
        let judged = Entry::first(&records[at..]).and_then(|entry| {
            entry
                .map(|entry| Ok((entry, filter.judge(entry)?)))
                .transpose()
        });
        let (entry, fate) = match judged {
            Ok(Some(judged)) => judged,
            Ok(None) => return slices,
            Err(error) => {
                return Slices {
                    damage: Some(error),
                    ..slices
                };
            }
        };
        let bytes = at..at + entry.size();
        at = bytes.end;
        if entry.last_offset() < next {
            continue;
        }
        if let Some(header) = entry.header() {
            if header.leader_epoch() >= 0 && epoch != Some(header.leader_epoch()) {
                epoch = Some(header.leader_epoch());
                slices.epochs.push(EpochStart {
                    epoch: header.leader_epoch(),
                    offset: next,
                });
            }
            match fate {
                Fate::Data if header.is_transactional() => {
                    *open.entry(header.producer_id()).or_default() += header.record_count() as u64;
                }
                Fate::Marker(marker) => {
                    let records = open.remove(&header.producer_id()).unwrap_or(0);
                    if marker == Marker::Abort {
                        *slices.aborted.get_or_insert(0) += records;
                    }
                }
                Fate::Data | Fate::Dropped => {}
            }
        }
        let offsets = next..entry.last_offset() + 1;
        next = offsets.end;
        slices.largest_entry = slices.largest_entry.max(entry.size());
        if fate == Fate::Data {
            slices.last_data = Some(entry);
        }
        match (slices.stretches.last_mut(), fate) {
            (Some(last), Fate::Data) if last.bytes.is_empty() => {
                (last.offsets.end, last.bytes) = (next, bytes)
            }
            (Some(last), Fate::Data) if last.bytes.end == bytes.start => {
                (last.offsets.end, last.bytes.end) = (next, at)
            }
            (_, Fate::Data) => slices.stretches.push(Stretch { offsets, bytes }),
            (Some(last), _) => last.offsets.end = next,
            (None, _) => slices.stretches.push(Stretch {
                offsets,
                bytes: 0..0,
            }),
        }
    }
}
