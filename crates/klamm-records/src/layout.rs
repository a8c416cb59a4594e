//! Byte positions and flags of the magic 2 batch header.
//!
//! The offset, length and magic sit at the same positions in the older formats.

/// The size of a magic 2 batch without its records.
pub const HEADER_LEN: usize = 61;

pub(crate) const BASE_OFFSET: usize = 0;
pub(crate) const LENGTH: usize = 8;
pub(crate) const LEADER_EPOCH: usize = 12;
pub(crate) const MAGIC: usize = 16;
pub(crate) const CRC: usize = 17;
/// The CRC covers everything from here to the end of the batch.
pub(crate) const ATTRIBUTES: usize = 21;
pub(crate) const LAST_OFFSET_DELTA: usize = 23;
pub(crate) const BASE_TIMESTAMP: usize = 27;
pub(crate) const MAX_TIMESTAMP: usize = 35;
pub(crate) const PRODUCER_ID: usize = 43;
pub(crate) const PRODUCER_EPOCH: usize = 51;
pub(crate) const BASE_SEQUENCE: usize = 53;
pub(crate) const RECORD_COUNT: usize = 57;

/// The offset and length fields, which the length does not count.
pub(crate) const PREFIX_LEN: usize = 12;
/// Kafka holds the size of a whole batch in an `i32`.
pub(crate) const MAX_BODY_LEN: usize = i32::MAX as usize - HEADER_LEN;

/// The low byte of the attributes, which holds every flag defined so far.
pub(crate) const FLAGS: usize = ATTRIBUTES + 1;
pub(crate) const CODEC_MASK: u8 = 0b111;
pub(crate) const LOG_APPEND_TIME: u8 = 1 << 3;
pub(crate) const TRANSACTIONAL: u8 = 1 << 4;
pub(crate) const CONTROL: u8 = 1 << 5;
pub(crate) const DELETE_HORIZON: u8 = 1 << 6;

pub(crate) const NO_TIMESTAMP: i64 = -1;

/// Reads a field that the caller knows to lie within `bytes`.
#[inline]
pub(crate) fn get<const N: usize>(bytes: &[u8], at: usize) -> [u8; N] {
    let mut field = [0; N];
    field.copy_from_slice(&bytes[at..at + N]);
    field
}

#[inline]
pub(crate) fn set<const N: usize>(bytes: &mut [u8], at: usize, field: [u8; N]) {
    bytes[at..at + N].copy_from_slice(&field);
}
