//! Patching a batch header for another producer and another log.

use crate::crc;
use crate::layout::{self, HEADER_LEN, get, set};

/// The producer identity that a batch is sent under.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Stamp {
    pub producer_id: i64,
    pub epoch: i16,
    pub base_sequence: i32,
    pub transactional: bool,
}

impl Stamp {
    /// A producer that is neither idempotent nor transactional.
    pub const NONE: Self = Self {
        producer_id: -1,
        epoch: -1,
        base_sequence: -1,
        transactional: false,
    };
}

/// The header to send in place of the first [`HEADER_LEN`] bytes of `batch`, one whole magic 2
/// batch.
///
/// It has base offset 0, no leader epoch and the identity in `stamp`. The LogAppendTime and delete
/// horizon flags are cleared, since they record decisions of the source broker.
///
/// The CRC is adjusted in constant time. Recomputing it would hide damage to the batch from the
/// broker that receives it.
///
/// # Panics
///
/// If `batch` is shorter than a header, which no batch from [`Entry::first`](crate::Entry::first)
/// or [`BatchBuilder`](crate::BatchBuilder) is.
pub fn stamped_header(batch: &[u8], stamp: Stamp) -> [u8; HEADER_LEN] {
    let old: [u8; HEADER_LEN] = get(batch, 0);
    let mut new = old;
    set(&mut new, layout::BASE_OFFSET, 0i64.to_be_bytes());
    set(&mut new, layout::LEADER_EPOCH, (-1i32).to_be_bytes());
    new[layout::FLAGS] &= !(layout::LOG_APPEND_TIME | layout::DELETE_HORIZON);
    write_stamp(&mut new, stamp);

    let difference =
        crc32c::crc32c(&old[layout::ATTRIBUTES..]) ^ crc32c::crc32c(&new[layout::ATTRIBUTES..]);
    let body_len = (batch.len() - HEADER_LEN) as u32;
    let crc = u32::from_be_bytes(get(&old, layout::CRC)) ^ crc::shift(difference, body_len);
    set(&mut new, layout::CRC, crc.to_be_bytes());
    new
}

/// Leaves the CRC to the caller.
pub(crate) fn write_stamp(header: &mut [u8], stamp: Stamp) {
    if stamp.transactional {
        header[layout::FLAGS] |= layout::TRANSACTIONAL;
    } else {
        header[layout::FLAGS] &= !layout::TRANSACTIONAL;
    }
    set(header, layout::PRODUCER_ID, stamp.producer_id.to_be_bytes());
    set(header, layout::PRODUCER_EPOCH, stamp.epoch.to_be_bytes());
    set(
        header,
        layout::BASE_SEQUENCE,
        stamp.base_sequence.to_be_bytes(),
    );
}
