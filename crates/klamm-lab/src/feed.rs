//! Fills a topic with batches of an exact shape.

use anyhow::{Result, ensure};
use klamm_testkit::{Cluster, Codec, now_ms};

use crate::batch::BatchBuilder;
use crate::digest::Digest;
use crate::json::Events;
use crate::wire::Wire;

#[derive(Clone, Copy)]
pub struct Shape {
    pub partitions: usize,
    pub value_bytes: usize,
    pub batch_records: usize,
    pub codec: Codec,
}

impl Shape {
    pub const USUAL: Self = Self {
        partitions: 12,
        value_bytes: 1024,
        batch_records: 64,
        codec: Codec::Lz4,
    };
}

/// A topic, and an account of what was written to it.
pub struct Feed {
    pub topic: String,
    pub shape: Shape,
    pub digest: Digest,
    /// The size of the batches as stored and sent.
    pub wire_bytes: u64,
    events: Events,
    builder: BatchBuilder,
}

impl Feed {
    pub fn create(
        cluster: &Cluster,
        topic: &str,
        shape: Shape,
        configs: &[(&str, &str)],
    ) -> Result<Self> {
        cluster.create_topic(topic, shape.partitions, configs);
        Ok(Self {
            topic: topic.to_owned(),
            shape,
            digest: Digest::new(shape.partitions),
            wire_bytes: 0,
            events: Events::new(shape.value_bytes),
            builder: BatchBuilder::new(shape.codec)?,
        })
    }

    /// Writes at least `value_bytes` of values, in the same number of batches to each partition.
    pub fn write(&mut self, cluster: &Cluster, value_bytes: u64) -> Result<()> {
        let mut wire = Wire::connect(cluster, &self.topic)?;
        let goal = self.value_bytes() + value_bytes;
        while self.value_bytes() < goal {
            self.write_round(&mut wire)?;
        }
        wire.flush()
    }

    /// Sends one batch to each partition.
    pub fn write_round(&mut self, wire: &mut Wire) -> Result<()> {
        let batches = (0..self.shape.partitions).map(|partition| self.next_batch(partition));
        wire.produce(&batches.collect::<Result<Vec<_>>>()?)
    }

    fn next_batch(&mut self, partition: usize) -> Result<Vec<u8>> {
        let timestamp = now_ms();
        for _ in 0..self.shape.batch_records {
            let value = self.events.next_value();
            self.digest.add(partition, timestamp, None, value);
            self.builder.push(value);
        }
        let batch = self.builder.finish(timestamp)?;
        self.wire_bytes += batch.len() as u64;
        Ok(batch)
    }

    pub fn records(&self) -> u64 {
        self.digest.records()
    }

    pub fn value_bytes(&self) -> u64 {
        self.records() * self.shape.value_bytes as u64
    }

    /// Fails unless the broker's segment files show the promised shape.
    pub fn verify_shape(&self, cluster: &Cluster) -> Result<()> {
        let mut records = 0;
        for partition in 0..self.shape.partitions as i32 {
            for batch in cluster.stored_batches(&self.topic, partition) {
                let (count, codec) = (batch.count as usize, batch.codec);
                ensure!(
                    (count, codec) == (self.shape.batch_records, self.shape.codec),
                    "{} stores a batch of {count} records with codec {codec}",
                    self.topic
                );
                records += count as u64;
            }
        }
        ensure!(records == self.records(), "{} lacks records", self.topic);
        Ok(())
    }
}
