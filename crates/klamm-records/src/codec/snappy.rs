//! Snappy, in the xerial framing of Java clients or as the single raw block of librdkafka.

use super::Codec::Snappy;
use super::Scratch;
use crate::Error;
use crate::wire::Reader;

/// The magic, the format version and the oldest version that can read the stream.
const HEADER: &[u8; 16] = b"\x82SNAPPY\0\0\0\0\x01\0\0\0\x01";
const MAGIC: &[u8] = HEADER.split_at(8).0;
/// The block size of Java producers.
const BLOCK_LEN: usize = 32 << 10;
/// The densest element copies 64 bytes and takes 3.
const MAX_EXPANSION: usize = 22;

pub(super) fn decompress(src: &[u8], out: &mut Scratch) -> Result<(), Error> {
    if !src.starts_with(MAGIC) {
        return decompress_block(src, out);
    }
    let mut src = Reader(src);
    while !src.is_empty() {
        // Streams may be concatenated. The magic would be a negative length, so it is unambiguous.
        if src.0.starts_with(MAGIC) {
            src.take(HEADER.len()).ok_or_else(|| Snappy.truncated())?;
        } else {
            let block = src
                .array()
                .and_then(|len| src.take(u32::from_be_bytes(len) as usize));
            decompress_block(block.ok_or_else(|| Snappy.truncated())?, out)?;
        }
    }
    Ok(())
}

fn decompress_block(block: &[u8], out: &mut Scratch) -> Result<(), Error> {
    let len = snap::raw::decompress_len(block).map_err(|error| Snappy.corrupt(error))?;
    if len > block.len().saturating_mul(MAX_EXPANSION) {
        return Err(Snappy.corrupt("a block declares more data than it can hold"));
    }
    if len > out.allowance() {
        return Err(out.too_large());
    }
    let written = snap::raw::Decoder::new()
        .decompress(block, out.room(len))
        .map_err(|error| Snappy.corrupt(error))?;
    out.advance(written)
}

pub(super) struct Encoder(snap::raw::Encoder);

impl Default for Encoder {
    fn default() -> Self {
        Self(snap::raw::Encoder::new())
    }
}

impl Encoder {
    pub(super) fn run(&mut self, src: &[u8], out: &mut Scratch) -> Result<(), Error> {
        out.append(HEADER)?;
        for block in src.chunks(BLOCK_LEN) {
            let room = out.room(4 + snap::raw::max_compress_len(block.len()));
            let (prefix, room) = room.split_at_mut(4);
            let len = self
                .0
                .compress(block, room)
                .map_err(|error| Snappy.failed(error))?;
            prefix.copy_from_slice(&(len as u32).to_be_bytes());
            out.advance(4 + len)?;
        }
        Ok(())
    }
}
