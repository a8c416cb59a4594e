//! Builds record batches, with the compression settings of Kafka's own producer.

use std::io::Write;

use anyhow::{Result, bail};
use klamm_testkit::Codec;
use lz4::liblz4::BlockChecksum;
use lz4::{BlockMode, BlockSize, ContentChecksum};

const ZSTD_LEVEL: i32 = 3;

pub struct BatchBuilder {
    codec: Codec,
    zstd: zstd::bulk::Compressor<'static>,
    records: Vec<u8>,
    record: Vec<u8>,
    count: i32,
}

impl BatchBuilder {
    pub fn new(codec: Codec) -> Result<Self> {
        Ok(Self {
            codec,
            zstd: zstd::bulk::Compressor::new(ZSTD_LEVEL)?,
            records: Vec::new(),
            record: Vec::new(),
            count: 0,
        })
    }

    /// Adds a record with no key and no headers.
    pub fn push(&mut self, value: &[u8]) {
        self.add(value.len() as i32, value);
    }

    /// Adds one that has no value either.
    pub fn push_tombstone(&mut self) {
        self.add(-1, &[]);
    }

    fn add(&mut self, length: i32, value: &[u8]) {
        let (attributes, timestamp_delta, null_key, headers) = (0, 0, -1, 0);
        self.record.clear();
        for number in [attributes, timestamp_delta, self.count, null_key, length] {
            put_varint(&mut self.record, number);
        }
        self.record.extend(value);
        put_varint(&mut self.record, headers);
        put_varint(&mut self.records, self.record.len() as i32);
        self.records.extend(&self.record);
        self.count += 1;
    }

    /// Makes a batch of the records added since the last one.
    pub fn finish(&mut self, timestamp: i64) -> Result<Vec<u8>> {
        let no_producer = [0xff; 8 + 2 + 4];
        let checked = [
            &(self.codec as i16).to_be_bytes()[..],
            &(self.count - 1).to_be_bytes(),
            &timestamp.to_be_bytes(),
            &timestamp.to_be_bytes(),
            &no_producer,
            &self.count.to_be_bytes(),
            &self.compress()?,
        ]
        .concat();
        self.records.clear();
        self.count = 0;

        let (base_offset, leader_epoch, magic) = (0_i64, -1_i32, 2);
        let length = (4 + 1 + 4 + checked.len()) as i32;
        Ok([
            &base_offset.to_be_bytes()[..],
            &length.to_be_bytes(),
            &leader_epoch.to_be_bytes(),
            &[magic],
            &crc32c::crc32c(&checked).to_be_bytes(),
            &checked,
        ]
        .concat())
    }

    fn compress(&mut self) -> Result<Vec<u8>> {
        match self.codec {
            Codec::None => Ok(self.records.clone()),
            Codec::Zstd => Ok(self.zstd.compress(&self.records)?),
            Codec::Lz4 => {
                let mut encoder = lz4::EncoderBuilder::new()
                    .block_size(BlockSize::Max64KB)
                    .block_mode(BlockMode::Independent)
                    .block_checksum(BlockChecksum::NoBlockChecksum)
                    .checksum(ContentChecksum::NoChecksum)
                    .build(Vec::new())?;
                encoder.write_all(&self.records)?;
                let (frame, outcome) = encoder.finish();
                Ok(outcome.map(|()| frame)?)
            }
            other => bail!("no workload uses {other}"),
        }
    }
}

fn put_varint(bytes: &mut Vec<u8>, number: i32) {
    let mut zigzag = ((number << 1) ^ (number >> 31)).cast_unsigned();
    while zigzag >= 0x80 {
        bytes.push(zigzag as u8 | 0x80);
        zigzag >>= 7;
    }
    bytes.push(zigzag as u8);
}
