//! The LZ4 frame format, on top of the block API so that a frame needs no context or buffer.

use lz4::block;
use twox_hash::XxHash32;

use super::Codec::Lz4;
use super::Scratch;
use crate::Error;
use crate::wire::Reader;

const MAGIC: u32 = 0x184d_2204;
const VERSION_MASK: u8 = 0b11 << 6;
const VERSION: u8 = 1 << 6;
const INDEPENDENT_BLOCKS: u8 = 1 << 5;
const BLOCK_CHECKSUMS: u8 = 1 << 4;
const CONTENT_SIZE: u8 = 1 << 3;
const CONTENT_CHECKSUM: u8 = 1 << 2;
const DICTIONARY: u8 = 1;
/// Set in the length of a block that is not compressed.
const STORED: u32 = 1 << 31;
const END_MARK: u32 = 0;

/// The magic, independent blocks of 64 KiB with no optional fields, and the descriptor checksum.
const HEADER: [u8; 7] = [0x04, 0x22, 0x4d, 0x18, 0x60, 0x40, 0x82];
const BLOCK_LEN: usize = 64 << 10;
/// Each further byte of a match length adds at most 255 bytes of output.
const MAX_EXPANSION: usize = 255;

/// Reads one frame. Java ignores whatever follows it, so brokers store such bytes.
pub(super) fn decompress(src: &[u8], entry_magic: u8, out: &mut Scratch) -> Result<(), Error> {
    let mut src = Reader(src);
    let (flags, max_block_len) = read_header(&mut src, entry_magic)?;
    loop {
        let prefix = word(&mut src)?;
        if prefix == END_MARK {
            break;
        }
        let len = (prefix & !STORED) as usize;
        if len > max_block_len {
            return Err(Lz4.corrupt("a block is larger than its frame allows"));
        }
        let data = src.take(len).ok_or_else(|| Lz4.truncated())?;
        if flags & BLOCK_CHECKSUMS != 0 && word(&mut src)? != hash(data) {
            return Err(Lz4.corrupt("block checksum mismatch"));
        }
        if prefix & STORED != 0 {
            out.append(data)?;
        } else {
            // Some producers declare 4 MiB blocks for a single small record.
            let max_len = max_block_len.min(len * MAX_EXPANSION);
            let written =
                block::decompress_to_buffer(data, Some(max_len as i32), out.room(max_len))
                    .map_err(|_| Lz4.corrupt("a block is corrupt"))?;
            out.advance(written)?;
        }
    }
    if flags & CONTENT_CHECKSUM != 0 && word(&mut src)? != hash(out.filled()) {
        return Err(Lz4.corrupt("content checksum mismatch"));
    }
    Ok(())
}

/// Returns the frame's flags and the most that one of its blocks may hold.
fn read_header(src: &mut Reader<'_>, entry_magic: u8) -> Result<(u8, usize), Error> {
    if word(src)? != MAGIC {
        return Err(Lz4.corrupt("the data is not an LZ4 frame"));
    }
    let &[flags, block_descriptor, ..] = src.0 else {
        return Err(Lz4.truncated());
    };
    if flags & VERSION_MASK != VERSION {
        return Err(Lz4.corrupt("unknown frame version"));
    }
    if flags & (INDEPENDENT_BLOCKS | DICTIONARY) != INDEPENDENT_BLOCKS {
        return Err(Lz4.corrupt("Kafka allows neither linked blocks nor a dictionary"));
    }
    let size_code @ 4..=7 = block_descriptor >> 4 else {
        return Err(Lz4.corrupt("unknown block size"));
    };
    // The content size is skipped: Java never checks it, and it is no basis for an allocation.
    let len = if flags & CONTENT_SIZE != 0 { 10 } else { 2 };
    let (Some(descriptor), Some([checksum])) = (src.take(len), src.array()) else {
        return Err(Lz4.truncated());
    };
    // Clients of the magic 0 era hashed the wrong bytes, and Kafka accepts any value there.
    if entry_magic != 0 && checksum != (hash(descriptor) >> 8) as u8 {
        return Err(Lz4.corrupt("frame descriptor checksum mismatch"));
    }
    Ok((flags, 1 << (8 + 2 * size_code)))
}

fn word(src: &mut Reader<'_>) -> Result<u32, Error> {
    src.array()
        .map(u32::from_le_bytes)
        .ok_or_else(|| Lz4.truncated())
}

fn hash(bytes: &[u8]) -> u32 {
    XxHash32::oneshot(0, bytes)
}

pub(super) fn compress(src: &[u8], out: &mut Scratch) -> Result<(), Error> {
    out.append(&HEADER)?;
    for data in src.chunks(BLOCK_LEN) {
        let bound = block::compress_bound(data.len()).map_err(|error| Lz4.failed(error))?;
        let (prefix, room) = out.room(4 + bound).split_at_mut(4);
        let len = block::compress_to_buffer(data, None, false, &mut room[..bound])
            .map_err(|error| Lz4.failed(error))?;
        if len < data.len() {
            prefix.copy_from_slice(&(len as u32).to_le_bytes());
            out.advance(4 + len)?;
        } else {
            out.append(&(data.len() as u32 | STORED).to_le_bytes())?;
            out.append(data)?;
        }
    }
    out.append(&END_MARK.to_le_bytes())
}
