//! Two Kafka requests, for one-broker clusters.
//!
//! librdkafka sends one partition per produce request, so it takes minutes to write a million small
//! batches, and its metadata cache would blur the time at which a new topic gets its first record.

use std::collections::VecDeque;
use std::io::{Read, Write};
use std::net::TcpStream;

use anyhow::{Context, Result, ensure};
use klamm_testkit::{Api, Cluster, PATIENCE};

const PRODUCE_VERSION: i16 = 7;
const LIST_OFFSETS_VERSION: i16 = 1;
const LATEST: i64 = -1;
const PRODUCE_WINDOW: usize = 4;

/// A connection that is about one topic.
pub struct Wire {
    stream: TcpStream,
    topic: String,
    /// The number of batches in each produce request that has had no reply.
    unanswered: VecDeque<usize>,
}

impl Wire {
    pub fn connect(cluster: &Cluster, topic: &str) -> Result<Self> {
        let stream = TcpStream::connect(cluster.bootstrap())?;
        stream.set_nodelay(true)?;
        stream.set_read_timeout(Some(PATIENCE))?;
        stream.set_write_timeout(Some(PATIENCE))?;
        Ok(Self {
            stream,
            topic: topic.to_owned(),
            unanswered: VecDeque::new(),
        })
    }

    /// Sends one batch to each partition from 0 on, without waiting for the reply.
    pub fn produce(&mut self, batches: &[Vec<u8>]) -> Result<()> {
        if self.unanswered.len() == PRODUCE_WINDOW {
            self.confirm_oldest()?;
        }
        let (no_transaction, acks, timeout_ms) = (-1_i16, 1_i16, 60_000_i32);
        let mut request = start_request(Api::PRODUCE, PRODUCE_VERSION);
        request.extend(no_transaction.to_be_bytes());
        request.extend(acks.to_be_bytes());
        request.extend(timeout_ms.to_be_bytes());
        self.put_topic(&mut request, batches.len());
        for (partition, batch) in (0_i32..).zip(batches) {
            request.extend(partition.to_be_bytes());
            request.extend((batch.len() as i32).to_be_bytes());
            request.extend(batch);
        }
        self.unanswered.push_back(batches.len());
        self.send(request)
    }

    /// Waits until the broker has accepted every batch.
    pub fn flush(&mut self) -> Result<()> {
        while !self.unanswered.is_empty() {
            self.confirm_oldest()?;
        }
        Ok(())
    }

    /// The sum of the partitions' end offsets. A partition that does not exist yet counts as 0.
    pub fn count_records(&mut self, partitions: usize) -> Result<u64> {
        let consumer = -1_i32;
        let mut request = start_request(Api::LIST_OFFSETS, LIST_OFFSETS_VERSION);
        request.extend(consumer.to_be_bytes());
        self.put_topic(&mut request, partitions);
        for partition in 0..partitions as i32 {
            request.extend(partition.to_be_bytes());
            request.extend(LATEST.to_be_bytes());
        }
        self.send(request)?;
        // Partition, error, timestamp, offset.
        let entries = self.receive::<{ 4 + 2 + 8 + 8 }>(partitions)?;
        let offsets = entries.iter().filter_map(|entry| entry.last_chunk());
        Ok(offsets.map(|&o| i64::from_be_bytes(o).max(0) as u64).sum())
    }

    fn confirm_oldest(&mut self) -> Result<()> {
        let batches = self.unanswered.pop_front().context("nothing was sent")?;
        // Partition, error, base offset, append time, log start offset.
        for entry in self.receive::<{ 4 + 2 + 8 + 8 + 8 }>(batches)? {
            let error = i16::from_be_bytes([entry[4], entry[5]]);
            ensure!(error == 0, "{} refused a batch: error {error}", self.topic);
        }
        Ok(())
    }

    fn put_topic(&self, request: &mut Vec<u8>, partitions: usize) {
        request.extend(1_i32.to_be_bytes());
        request.extend((self.topic.len() as i16).to_be_bytes());
        request.extend(self.topic.as_bytes());
        request.extend((partitions as i32).to_be_bytes());
    }

    fn send(&mut self, mut request: Vec<u8>) -> Result<()> {
        let size = request.len() as i32 - 4;
        request[..4].copy_from_slice(&size.to_be_bytes());
        Ok(self.stream.write_all(&request)?)
    }

    /// The partition entries, of `N` bytes each, of the next reply.
    fn receive<const N: usize>(&mut self, partitions: usize) -> Result<Vec<[u8; N]>> {
        let mut size = [0; 4];
        (self.stream.read_exact(&mut size)).context("the broker did not reply")?;
        let mut reply = vec![0; u32::from_be_bytes(size) as usize];
        self.stream.read_exact(&mut reply)?;
        // Correlation id, topic count, topic, partition count.
        let start = 4 + 4 + (2 + self.topic.len()) + 4;
        let entries = reply.get(start..start + partitions * N);
        let entries = entries.context("a reply lacks partitions")?.as_chunks().0;
        Ok(entries.to_vec())
    }
}

/// A request header behind room for the size. Replies come in order, so all ids are 0.
fn start_request(api: Api, version: i16) -> Vec<u8> {
    let client_id = b"klamm-lab";
    let mut request = vec![0; 4];
    request.extend(api.0.to_be_bytes());
    request.extend(version.to_be_bytes());
    request.extend(0_i32.to_be_bytes());
    request.extend((client_id.len() as i16).to_be_bytes());
    request.extend(client_id);
    request
}
