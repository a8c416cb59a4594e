//! What became of each batch, by the target's segments and by Klamm's own count.

use std::collections::BTreeMap;

use klamm_testkit::{Klamm, StoredBatch};

use crate::support::Flow;

const REASONS: [&str; 8] = [
    "old_format",
    "codec",
    "mid_batch",
    "gaps",
    "append_time",
    "oversized",
    "merged",
    "refused",
];

/// Where a batch in the target's log came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    /// Its body is, byte for byte, that of the source batch at this base offset.
    Passed(i64),
    /// It equals no source batch, and holds this many records.
    Rebuilt(i32),
}

impl Flow<'_> {
    pub fn source_batches(&self, partition: i32) -> Vec<StoredBatch> {
        self.source.stored_batches(&self.topic, partition)
    }

    pub fn target_batches(&self, partition: i32) -> Vec<StoredBatch> {
        self.target.stored_batches(&self.remote, partition)
    }

    /// The origin of each batch in a partition of the target.
    pub fn origins(&self, partition: i32) -> Vec<Origin> {
        let originals = self.source_batches(partition);
        let origin = |copy: &StoredBatch| {
            // A batch that lost only its last records is rebuilt to the same body, over fewer offsets.
            let same = |original: &&StoredBatch| {
                (original.codec, original.last_offset_delta, &original.body)
                    == (copy.codec, copy.last_offset_delta, &copy.body)
            };
            match originals.iter().find(same) {
                Some(original) => Origin::Passed(original.base_offset),
                None => Origin::Rebuilt(copy.count),
            }
        };
        self.target_batches(partition).iter().map(origin).collect()
    }

    /// Asserts that a partition of the target holds the source's batches, and returns their number.
    #[track_caller]
    pub fn assert_all_passed(&self, partition: i32) -> usize {
        let originals = self.source_batches(partition);
        let passed = originals.iter().map(|b| Origin::Passed(b.base_offset));
        assert_eq!(self.origins(partition), Vec::from_iter(passed));
        originals.len()
    }
}

/// Once Klamm has counted `records`, asserts how many batches it counted as `passed` and under each
/// reason for a rebuild.
#[track_caller]
pub fn assert_counted(klamm: &Klamm, records: usize, expected: &[(&str, usize)]) {
    let copied = klamm.wait_for_metric("klamm_records_copied_total", &[], records as f64);
    assert_eq!(copied, records as f64, "records counted as copied");

    let count = |labels: &[_]| klamm.metric("klamm_batches_total", labels) as usize;
    let rebuilt = REASONS.map(|why| (why, count(&[("action", "rebuilt"), ("reason", why)])));
    let mut counted = BTreeMap::from(rebuilt);
    counted.insert("passed", count(&[("action", "passed")]));
    counted.retain(|_, batches| *batches > 0);
    let expected = expected.iter().copied().filter(|&(_, batches)| batches > 0);
    assert_eq!(counted, BTreeMap::from_iter(expected));
}
