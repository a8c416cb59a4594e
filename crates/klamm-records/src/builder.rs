//! Building magic 2 batches from records.

use std::ops::Range;

use crate::codec::Compressor;
use crate::layout::{self, HEADER_LEN, MAX_BODY_LEN, NO_TIMESTAMP, PREFIX_LEN, set};
use crate::stamp::write_stamp;
use crate::wire::{nullable_size, put_nullable, put_varint, varint_size};
use crate::{Codec, Error, Record, Stamp};

/// Collects records and builds batches from runs of them. Buffers and codec contexts are reused.
#[derive(Default)]
pub struct BatchBuilder {
    /// The records encoded as one batch body, so that every prefix is a body too.
    raw: Vec<u8>,
    slots: Vec<Slot>,
    /// The body of a range that starts later, whose deltas differ.
    renumbered: Vec<u8>,
    compressor: Compressor,
}

struct Slot {
    timestamp: i64,
    /// Where the key, value and headers lie in `raw`. They do not depend on the record's position.
    payload: Range<usize>,
}

impl BatchBuilder {
    pub fn clear(&mut self) {
        self.truncate(0);
    }

    /// Ignores `record.offset`, since offsets are dense from 0. A missing timestamp becomes -1.
    pub fn push(&mut self, record: &Record<'_>) {
        let timestamp = record.timestamp.unwrap_or(NO_TIMESTAMP);
        let base_timestamp = self.slots.first().map_or(timestamp, |slot| slot.timestamp);
        let payload_len =
            nullable_size(record.key) + nullable_size(record.value) + record.headers.encoded_size();
        let raw = &mut self.raw;
        put_record_start(
            raw,
            timestamp.wrapping_sub(base_timestamp),
            self.slots.len(),
            payload_len,
        );
        let start = raw.len();
        put_nullable(raw, record.key);
        put_nullable(raw, record.value);
        record.headers.write(raw);
        self.slots.push(Slot {
            timestamp,
            payload: start..raw.len(),
        });
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.slots.len()
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.slots.is_empty()
    }

    /// The size of the encoded records before compression, without the batch header.
    #[inline]
    pub fn raw_size(&self) -> usize {
        self.raw.len()
    }

    /// Keeps the first `len` records.
    pub fn truncate(&mut self, len: usize) {
        self.slots.truncate(len);
        self.raw
            .truncate(self.slots.last().map_or(0, |slot| slot.payload.end));
    }

    /// One whole CreateTime batch of the records in `range`, renumbered from 0, with no producer id.
    ///
    /// The records stay in the builder, so a batch that turns out too large can be built again in
    /// parts. The result has no spare capacity, so its length is the memory it holds.
    pub fn build(&mut self, range: Range<usize>, codec: Codec) -> Result<Vec<u8>, Error> {
        let Some(slots @ [first, ..]) = self.slots.get(range.clone()) else {
            return Err(Error::Range {
                start: range.start,
                end: range.end,
                len: self.len(),
            });
        };
        let raw = if range.start == 0 {
            &self.raw[..slots[slots.len() - 1].payload.end]
        } else {
            self.renumbered.clear();
            for (index, slot) in slots.iter().enumerate() {
                let delta = slot.timestamp.wrapping_sub(first.timestamp);
                put_record_start(&mut self.renumbered, delta, index, slot.payload.len());
                self.renumbered
                    .extend_from_slice(&self.raw[slot.payload.clone()]);
            }
            &self.renumbered
        };
        if raw.len() > MAX_BODY_LEN {
            return Err(Error::TooLarge {
                limit: MAX_BODY_LEN,
            });
        }
        Ok(assemble(slots, codec, self.compressor.run(codec, raw)?))
    }

    /// Gives back what each buffer holds above `bytes`, and keeps the pushed records. The codec
    /// contexts have a bounded size, and are dropped only for 0.
    pub fn shrink_to(&mut self, bytes: usize) {
        self.raw.shrink_to(bytes);
        self.slots.shrink_to(bytes / size_of::<Slot>());
        self.renumbered.clear();
        self.renumbered.shrink_to(bytes);
        self.compressor.shrink_to(bytes);
    }
}

/// Writes the fields that come before a record's key.
#[inline]
fn put_record_start(out: &mut Vec<u8>, timestamp_delta: i64, index: usize, payload_len: usize) {
    const ATTRIBUTES: u8 = 0;
    let len = 1 + varint_size(timestamp_delta) + varint_size(index as i64) + payload_len;
    put_varint(out, len as i64);
    out.push(ATTRIBUTES);
    put_varint(out, timestamp_delta);
    put_varint(out, index as i64);
}

/// Puts a header before `body`, which holds the records of the non-empty `slots`.
fn assemble(slots: &[Slot], codec: Codec, body: &[u8]) -> Vec<u8> {
    let size = HEADER_LEN + body.len();
    let count = slots.len() as i32;
    let base_timestamp = slots[0].timestamp;
    let max_timestamp = slots
        .iter()
        .fold(base_timestamp, |max, slot| max.max(slot.timestamp));

    let mut batch = Vec::with_capacity(size);
    batch.resize(HEADER_LEN, 0);
    batch.extend_from_slice(body);
    let out = batch.as_mut_slice();
    set(
        out,
        layout::LENGTH,
        ((size - PREFIX_LEN) as i32).to_be_bytes(),
    );
    set(out, layout::LEADER_EPOCH, (-1i32).to_be_bytes());
    out[layout::MAGIC] = 2;
    out[layout::FLAGS] = codec.id();
    set(out, layout::LAST_OFFSET_DELTA, (count - 1).to_be_bytes());
    set(out, layout::BASE_TIMESTAMP, base_timestamp.to_be_bytes());
    set(out, layout::MAX_TIMESTAMP, max_timestamp.to_be_bytes());
    write_stamp(out, Stamp::NONE);
    set(out, layout::RECORD_COUNT, count.to_be_bytes());
    let crc = crc32c::crc32c(&out[layout::ATTRIBUTES..]);
    set(out, layout::CRC, crc.to_be_bytes());
    batch
}
