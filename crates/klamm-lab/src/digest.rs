//! Checks a copy that is too large to hold in memory.

use anyhow::{Result, ensure};
use crc32c::crc32c_append;
use klamm_testkit::{Cluster, Isolation};

/// For each partition, the number of records and a checksum that depends on their order.
pub struct Digest(Vec<(u64, u32)>);

impl Digest {
    pub fn new(partitions: usize) -> Self {
        Self(vec![(0, 0); partitions])
    }

    pub fn add(&mut self, partition: usize, timestamp: i64, key: Option<&[u8]>, value: &[u8]) {
        let key_length = key.map_or(-1, |key| key.len() as i32);
        let mut framing = [0; 16];
        framing[..8].copy_from_slice(&timestamp.to_le_bytes());
        framing[8..12].copy_from_slice(&key_length.to_le_bytes());
        framing[12..].copy_from_slice(&(value.len() as i32).to_le_bytes());
        let (count, checksum) = &mut self.0[partition];
        *count += 1;
        let parts = [Some(&framing[..]), key, Some(value)].into_iter().flatten();
        *checksum = parts.fold(*checksum, crc32c_append);
    }

    pub fn records(&self) -> u64 {
        self.0.iter().map(|(count, _)| count).sum()
    }

    /// Reads `topic` with librdkafka and fails unless it holds just these records.
    pub fn verify(&self, cluster: &Cluster, topic: &str) -> Result<()> {
        let (found, expected) = (cluster.partition_count(topic), self.0.len());
        ensure!(
            found == expected,
            "{topic} has {found} partitions, not {expected}"
        );
        let mut copy = Self::new(found);
        cluster.scan(topic, Isolation::Committed, |record| {
            let (timestamp, value) = (record.timestamp(), record.value());
            let (timestamp, value) = (timestamp.unwrap_or(-1), value.unwrap_or_default());
            copy.add(record.partition() as usize, timestamp, record.key(), value);
        });
        for (partition, (sent, found)) in self.0.iter().zip(&copy.0).enumerate() {
            ensure!(
                sent.0 == found.0,
                "{topic}-{partition} holds {} records, not {}",
                found.0,
                sent.0
            );
            ensure!(
                sent.1 == found.1,
                "{topic}-{partition} holds changed or reordered records"
            );
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::Digest;

    #[test]
    fn order_boundaries_and_timestamps_all_count() {
        let digest = |records: [(i64, &str); 2]| {
            let mut digest = Digest::new(1);
            for (timestamp, value) in records {
                digest.add(0, timestamp, None, value.as_bytes());
            }
            digest.0
        };
        let original = digest([(1, "ab"), (1, "c")]);
        assert_ne!(original, digest([(1, "c"), (1, "ab")]));
        assert_ne!(original, digest([(1, "a"), (1, "bc")]));
        assert_ne!(original, digest([(1, "ab"), (2, "c")]));
    }
}
