//! Java's offset syncs: single pairs of offsets, in a compacted topic on the source or the target.
//!
//! Klamm writes them for Java's checkpoint connector, and reads them for the data that Java has copied.

mod cadence;
mod config;

use std::collections::HashMap;

use klamm_kafka::{LogPlace, LogRecord, TopicPartition};

pub(crate) use self::cadence::Cadence;
pub use self::config::{OffsetSyncs, Side};
use crate::follower::Table;
use crate::map::{CHUNK_SEGMENTS, Pair};
use crate::wire::{Fields, put_text};

pub(crate) fn record(source: &TopicPartition, pair: Pair) -> LogRecord {
    let mut key = Vec::new();
    put_text(&mut key, &source.topic);
    key.extend(source.partition.to_be_bytes());
    let value = [pair.source, pair.target].map(i64::to_be_bytes).concat();
    LogRecord {
        key: key.into(),
        value: Some(value.into()),
    }
}

fn parse(record: &LogRecord) -> Option<(TopicPartition, Pair)> {
    let (mut key, mut value) = (Fields(&record.key), Fields(record.value.as_ref()?));
    let partition = TopicPartition {
        topic: key.text()?.into(),
        partition: key.i32()?,
    };
    let mut offset = || value.i64().filter(|offset| (0..i64::MAX).contains(offset));
    let (source, target) = (offset()?, offset()?);
    Some((partition, Pair { source, target }))
}

/// Each source partition's pairs, ascending on both sides. Past a limit, the older ones are thinned out.
#[derive(Default)]
pub(crate) struct Syncs(HashMap<TopicPartition, Vec<Pair>>);

impl Syncs {
    pub fn of(&self, source: &TopicPartition) -> &[Pair] {
        self.0.get(source).map_or(&[], Vec::as_slice)
    }
}

impl Table for Syncs {
    fn apply(&mut self, record: LogRecord, _: LogPlace, _: Option<i64>) {
        let Some((partition, pair)) = parse(&record) else {
            return;
        };
        let pairs = self.0.entry(partition).or_default();
        match pairs.last() {
            Some(last) if *last == pair => return,
            // The target was replaced, so an older pair could point past records that a group has yet to read.
            Some(last) if last.target >= pair.target => pairs.clear(),
            _ => pairs.truncate(pairs.partition_point(|old| old.source < pair.source)),
        }
        if pairs.len() >= CHUNK_SEGMENTS {
            halve(pairs);
        }
        pairs.push(pair);
    }
}

/// Keeps every other item, the first among them.
fn halve<T>(items: &mut Vec<T>) {
    let mut keeps = false;
    items.retain(|_| {
        keeps = !keeps;
        keeps
    });
}

#[cfg(test)]
mod tests {
    use super::*;

    fn partition() -> TopicPartition {
        TopicPartition {
            topic: "t".into(),
            partition: 1,
        }
    }

    fn kept(pairs: impl IntoIterator<Item = (i64, i64)>) -> Vec<(i64, i64)> {
        let mut syncs = Syncs::default();
        for (source, target) in pairs {
            syncs.apply(
                record(&partition(), Pair { source, target }),
                LogPlace::default(),
                None,
            );
        }
        let pairs = syncs.of(&partition()).iter();
        pairs.map(|pair| (pair.source, pair.target)).collect()
    }

    #[test]
    fn a_sync_has_javas_bytes() {
        let (source, target) = (300, 100);
        let LogRecord { key, value } = record(&partition(), Pair { source, target });
        assert_eq!(key, b"\0\x01t\0\0\0\x01"[..]);
        assert_eq!(
            value.unwrap(),
            b"\0\0\0\0\0\0\x01\x2c\0\0\0\0\0\0\0\x64"[..]
        );
    }

    #[test]
    fn a_repeat_replaces_its_range_and_a_new_target_replaces_all() {
        let first = [(0, 0), (100, 100), (200, 200), (200, 200)];
        assert_eq!(kept(first), first[..3]);
        assert_eq!(
            kept(first.into_iter().chain([(100, 250)])),
            [(0, 0), (100, 250)]
        );
        assert_eq!(kept(first.into_iter().chain([(301, 100)])), [(301, 100)]);
        assert_eq!(kept([(5, -1), (i64::MAX, 3)]), []);
    }

    #[test]
    fn a_long_history_keeps_its_ends() {
        let pairs = kept((0..100_000).map(|offset| (offset, offset)));
        assert!(pairs.len() <= CHUNK_SEGMENTS);
        assert_eq!(
            [pairs[0], pairs[pairs.len() - 1]],
            [(0, 0), (99_999, 99_999)]
        );
    }

    #[test]
    fn fuzz_offset_syncs() {
        let lines = [(0, 0), (300, 100), (200, 250)].map(|(source, target)| {
            let LogRecord { key, value } = record(&partition(), Pair { source, target });
            [&key[..], b"\t", &value.unwrap(), b"\n"].concat()
        });
        klamm_fuzz::fuzz(&[lines.concat()], |input| {
            let mut syncs = Syncs::default();
            for (key, value) in klamm_fuzz::records(input) {
                let (key, value) = (key.to_vec().into(), value.map(|own| own.to_vec().into()));
                syncs.apply(LogRecord { key, value }, LogPlace::default(), None);
            }
            let pairs = syncs.of(&partition());
            assert!(pairs.is_sorted_by(|a, b| a.source < b.source && a.target < b.target));
            pairs.first().copied()
        });
    }
}
