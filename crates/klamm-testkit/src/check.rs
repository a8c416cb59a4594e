//! Compares what a mirror should have copied with what arrived.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::fmt;

use crate::{Header, Record};

/// A partition and an offset.
pub type Position = (i32, i64);

/// How a copy differs from its source. Offsets may differ freely; nothing else may.
#[derive(Debug, Default)]
pub struct Comparison {
    /// Source records that did not arrive.
    pub missing: Vec<Position>,
    /// Target records that are a further copy of a source record.
    pub repeated: Vec<Position>,
    /// Target records that first arrived after a record that follows them in the source.
    pub reordered: Vec<Position>,
    /// Source records, each with the different record that stands in its place.
    pub changed: Vec<(Record, Record)>,
    /// Target records with no counterpart in the source.
    pub unexpected: Vec<Record>,
}

/// Compares two sides partition by partition. Each must be in offset order within a partition.
/// A source record without a timestamp matches a copy with any timestamp.
pub fn compare(source: &[Record], target: &[Record]) -> Comparison {
    let mut partitions = BTreeMap::<i32, [Vec<&Record>; 2]>::new();
    for (side, records) in [source, target].into_iter().enumerate() {
        for record in records {
            partitions.entry(record.partition).or_default()[side].push(record);
        }
    }
    let mut comparison = Comparison::default();
    for [source, target] in partitions.values() {
        comparison.add_partition(source, target);
    }
    comparison
}

/// Asserts that `target` is an exact copy: nothing missing, repeated, reordered, changed or added.
#[track_caller]
pub fn assert_copied(source: &[Record], target: &[Record]) {
    assert!(!source.is_empty(), "an empty source proves nothing");
    let comparison = compare(source, target);
    assert!(comparison.is_exact(), "{comparison}");
}

/// Asserts an at-least-once copy, and returns the number of repeated records.
#[track_caller]
pub fn assert_nothing_lost(source: &[Record], target: &[Record]) -> usize {
    assert!(!source.is_empty(), "an empty source proves nothing");
    let comparison = compare(source, target);
    assert!(comparison.is_complete(), "{comparison}");
    comparison.repeated.len()
}

#[derive(PartialEq, Eq, Hash)]
struct Content<'a> {
    key: Option<&'a [u8]>,
    value: Option<&'a [u8]>,
    headers: &'a [Header],
    timestamp: Option<i64>,
}

impl<'a> Content<'a> {
    fn of(record: &'a Record, timestamp: Option<i64>) -> Self {
        Self {
            key: record.key.as_deref(),
            value: record.value.as_deref(),
            headers: &record.headers,
            timestamp,
        }
    }
}

impl Comparison {
    /// Whether the copy is exact.
    pub fn is_exact(&self) -> bool {
        self.is_complete() && self.repeated.is_empty()
    }

    /// Whether the copy is exact but for repeated records.
    pub fn is_complete(&self) -> bool {
        self.missing.is_empty()
            && self.reordered.is_empty()
            && self.changed.is_empty()
            && self.unexpected.is_empty()
    }

    fn add_partition(&mut self, source: &[&Record], target: &[&Record]) {
        let mut awaited = HashMap::<_, VecDeque<usize>>::new();
        for (index, record) in source.iter().enumerate() {
            let content = Content::of(record, record.timestamp);
            awaited.entry(content).or_default().push_back(index);
        }

        let mut arrived = vec![false; source.len()];
        let mut strangers = Vec::new();
        let mut next = 0;
        for &record in target {
            let mut content = Content::of(record, record.timestamp);
            if !awaited.contains_key(&content) {
                content.timestamp = None;
            }
            match awaited.get_mut(&content).map(VecDeque::pop_front) {
                Some(Some(index)) => {
                    arrived[index] = true;
                    if index < next {
                        self.reordered.push((record.partition, record.offset));
                    }
                    next = next.max(index + 1);
                }
                Some(None) => self.repeated.push((record.partition, record.offset)),
                None => strangers.push((next, record)),
            }
        }

        // An unknown record is a changed one if a source record is absent at the same place.
        let mut index = 0;
        for (place, record) in strangers {
            index = index.max(place);
            if arrived.get(index) == Some(&false) {
                arrived[index] = true;
                self.changed.push((source[index].clone(), record.clone()));
                index += 1;
            } else {
                self.unexpected.push(record.clone());
            }
        }
        let absent = source.iter().zip(arrived).filter(|(_, arrived)| !arrived);
        self.missing
            .extend(absent.map(|(record, _)| (record.partition, record.offset)));
    }
}

impl fmt::Display for Comparison {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.is_exact() {
            return f.write_str("the copy is exact");
        }
        f.write_str("the copy differs from its source:")?;
        section(f, "missing (source partition, offset)", &self.missing)?;
        section(f, "repeated (target partition, offset)", &self.repeated)?;
        section(f, "reordered (target partition, offset)", &self.reordered)?;
        section(f, "changed (source, target)", &self.changed)?;
        section(f, "unexpected", &self.unexpected)
    }
}

fn section<T: fmt::Debug>(f: &mut fmt::Formatter<'_>, title: &str, items: &[T]) -> fmt::Result {
    const SHOWN: usize = 5;
    let Some(last) = items.last() else {
        return Ok(());
    };
    let first = &items[..items.len().min(SHOWN)];
    write!(f, "\n  {} {title}: {first:?}", items.len())?;
    if items.len() > SHOWN {
        write!(f, " … {last:?}")?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::records;

    fn numbered(mut records: Vec<Record>) -> Vec<Record> {
        for (offset, record) in (0..).zip(&mut records) {
            record.offset = offset;
        }
        records
    }

    fn source() -> Vec<Record> {
        let decorate = |record: Record| record.header("h", "1").header("h", "").timestamp(7);
        numbered(records(0..10, 1).into_iter().map(decorate).collect())
    }

    fn after(fault: impl FnOnce(&mut Vec<Record>)) -> Comparison {
        let mut target = source();
        fault(&mut target);
        compare(&source(), &numbered(target))
    }

    #[test]
    fn offsets_may_differ() {
        let mut target = source();
        target.iter_mut().for_each(|record| record.offset += 100);
        assert_copied(&source(), &target);
    }

    #[test]
    fn finds_missing_records() {
        let found = after(|target| target.retain(|r| ![3, 9].contains(&r.offset)));
        assert_eq!(found.missing, [(0, 3), (0, 9)]);
        assert!(!found.is_complete());
    }

    #[test]
    fn a_replay_is_complete_but_not_exact() {
        let found = after(|target| drop(target.splice(5..5, source()[3..5].to_vec())));
        assert_eq!(found.repeated, [(0, 5), (0, 6)]);
        assert!(found.is_complete() && !found.is_exact());
    }

    #[test]
    fn finds_reordered_records() {
        let found = after(|target| target.swap(4, 5));
        assert_eq!(found.reordered, [(0, 5)]);
        assert!(!found.is_complete());
    }

    #[test]
    fn finds_a_change_in_any_field() {
        let changes: [fn(&mut Record); 7] = [
            |record| record.key = None,
            |record| record.value = Some(Vec::new()),
            |record| record.timestamp = Some(8),
            |record| record.timestamp = None,
            |record| record.headers.truncate(1),
            |record| record.headers.reverse(),
            |record| record.headers[1].1 = None,
        ];
        for change in changes {
            let found = after(|target| change(&mut target[4]));
            assert_eq!(found.changed.len(), 1, "{found}");
            assert_eq!(found.changed[0].0.offset, 4);
            assert!(found.missing.is_empty() && !found.is_complete());
        }
    }

    #[test]
    fn finds_a_record_in_the_wrong_partition() {
        let found = after(|target| target[4].partition = 1);
        assert_eq!((found.missing, found.unexpected.len()), (vec![(0, 4)], 1));
    }

    #[test]
    fn counts_identical_records() {
        let same = |count| vec![Record::new("same"); count];
        assert!(compare(&same(3), &same(3)).is_exact());
        assert_eq!(compare(&same(3), &same(2)).missing.len(), 1);
        assert_eq!(compare(&same(3), &same(4)).repeated.len(), 1);
    }

    #[test]
    fn a_record_without_a_timestamp_may_gain_one() {
        assert_copied(&[Record::new("old")], &[Record::new("old").timestamp(7)]);
    }
}
