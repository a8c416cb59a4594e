//! Views of log entries that read nothing but their headers.

use std::fmt;

use crate::layout::{self, HEADER_LEN, PREFIX_LEN, get};
use crate::{Codec, Error, crc, legacy};

/// One whole log entry: a magic 2 batch, or a magic 0 or 1 message, plain or a compressed wrapper.
#[derive(Clone, Copy)]
pub struct Entry<'a> {
    /// Never shorter than the fixed fields of its format.
    bytes: &'a [u8],
    codec: Codec,
    last_offset: i64,
}

impl<'a> Entry<'a> {
    /// The entry at the start of `buf`, or `None` if `buf` is empty or holds only part of one.
    ///
    /// Checks the size, magic, codec and record count, and that the entry's offsets and the one
    /// after them are non-negative `i64`s. It does not check the checksum.
    #[inline]
    pub fn first(buf: &'a [u8]) -> Result<Option<Self>, Error> {
        if buf.len() < PREFIX_LEN {
            return Ok(None);
        }
        let size = usize::try_from(i32::from_be_bytes(get(buf, layout::LENGTH)))
            .map_err(|_| Error::Malformed("an entry has a negative length"))?
            + PREFIX_LEN;
        // A partial entry is judged as far as it goes, or garbage would be fetched again forever.
        let (min_size, flags_at) = match buf.get(layout::MAGIC) {
            None | Some(0) => (legacy::MIN_SIZE_V0, legacy::ATTRIBUTES),
            Some(1) => (legacy::MIN_SIZE_V1, legacy::ATTRIBUTES),
            Some(2) => (HEADER_LEN, layout::FLAGS),
            Some(&magic) => return Err(Error::UnknownMagic(magic)),
        };
        if size < min_size {
            return Err(Error::Malformed("an entry is shorter than its header"));
        }
        let Some(bytes) = buf.get(..size) else {
            return Ok(None);
        };

        let magic = bytes[layout::MAGIC];
        let codec = Codec::from_id(bytes[flags_at] & layout::CODEC_MASK, magic)?;
        let mut last_delta = 0;
        if magic == 2 {
            last_delta = i32::from_be_bytes(get(bytes, layout::LAST_OFFSET_DELTA));
            if last_delta < 0 {
                return Err(Error::Malformed("the last offset delta is negative"));
            }
            if i32::from_be_bytes(get(bytes, layout::RECORD_COUNT)) < 0 {
                return Err(Error::Malformed("the record count is negative"));
            }
        }
        let offset = i64::from_be_bytes(get(bytes, layout::BASE_OFFSET));
        let last_offset = offset.saturating_add(last_delta.into());
        if offset < 0 || last_offset == i64::MAX {
            return Err(Error::Malformed(
                "an entry's offsets are negative or overflow",
            ));
        }
        Ok(Some(Self {
            bytes,
            codec,
            last_offset,
        }))
    }

    #[inline]
    pub fn bytes(&self) -> &'a [u8] {
        self.bytes
    }

    #[inline]
    pub fn size(&self) -> usize {
        self.bytes.len()
    }

    #[inline]
    pub fn magic(&self) -> u8 {
        self.bytes[layout::MAGIC]
    }

    #[inline]
    pub fn codec(&self) -> Codec {
        self.codec
    }

    /// The last offset that the entry covers. Compaction may have removed that record.
    #[inline]
    pub fn last_offset(&self) -> i64 {
        self.last_offset
    }

    /// The epoch of the leader that wrote it. Old formats and old brokers have none.
    pub fn leader_epoch(&self) -> Option<i32> {
        self.header()
            .map(|header| header.leader_epoch())
            .filter(|epoch| *epoch >= 0)
    }

    /// Whether the broker has set the timestamps. `None` for format 0, which has none.
    pub fn is_log_append_time(&self) -> Option<bool> {
        let flags_at = match self.magic() {
            0 => return None,
            1 => legacy::ATTRIBUTES,
            _ => layout::FLAGS,
        };
        Some(self.bytes[flags_at] & layout::LOG_APPEND_TIME != 0)
    }

    /// Checks the CRC32C, or the CRC32 of an old format.
    pub fn verify(&self) -> Result<(), Error> {
        let (stored_at, computed) = match self.magic() {
            2 => (
                layout::CRC,
                crc32c::crc32c(&self.bytes[layout::ATTRIBUTES..]),
            ),
            _ => (legacy::CRC, crc::crc32(&self.bytes[layout::MAGIC..])),
        };
        crc::check(u32::from_be_bytes(get(self.bytes, stored_at)), computed)
    }

    /// `None` for magic 0 and 1.
    #[inline]
    pub fn header(&self) -> Option<BatchHeader<'a>> {
        (self.magic() == 2).then_some(BatchHeader { entry: *self })
    }
}

impl fmt::Debug for Entry<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Entry")
            .field("magic", &self.magic())
            .field("codec", &self.codec)
            .field("last_offset", &self.last_offset)
            .field("size", &self.size())
            .finish()
    }
}

/// The header fields of a magic 2 batch.
#[derive(Debug, Clone, Copy)]
pub struct BatchHeader<'a> {
    pub(crate) entry: Entry<'a>,
}

impl BatchHeader<'_> {
    #[inline]
    pub fn base_offset(&self) -> i64 {
        i64::from_be_bytes(self.field(layout::BASE_OFFSET))
    }

    #[inline]
    pub fn leader_epoch(&self) -> i32 {
        i32::from_be_bytes(self.field(layout::LEADER_EPOCH))
    }

    #[inline]
    pub fn record_count(&self) -> i32 {
        i32::from_be_bytes(self.field(layout::RECORD_COUNT))
    }

    /// Whether the batch has a record at each of its offsets, as a broker demands of a producer.
    #[inline]
    pub fn is_dense(&self) -> bool {
        i64::from(self.record_count()) == self.entry.last_offset - self.base_offset() + 1
    }

    #[inline]
    pub fn is_control(&self) -> bool {
        self.flag(layout::CONTROL)
    }

    #[inline]
    pub fn is_transactional(&self) -> bool {
        self.flag(layout::TRANSACTIONAL)
    }

    #[inline]
    pub fn is_log_append_time(&self) -> bool {
        self.flag(layout::LOG_APPEND_TIME)
    }

    /// What the records' timestamp deltas count from. The log cleaner stores its delete horizon
    /// here, so this need not be any record's timestamp.
    #[inline]
    pub fn base_timestamp(&self) -> i64 {
        i64::from_be_bytes(self.field(layout::BASE_TIMESTAMP))
    }

    #[inline]
    pub fn max_timestamp(&self) -> i64 {
        i64::from_be_bytes(self.field(layout::MAX_TIMESTAMP))
    }

    #[inline]
    pub fn producer_id(&self) -> i64 {
        i64::from_be_bytes(self.field(layout::PRODUCER_ID))
    }

    #[inline]
    pub fn producer_epoch(&self) -> i16 {
        i16::from_be_bytes(self.field(layout::PRODUCER_EPOCH))
    }

    #[inline]
    pub fn base_sequence(&self) -> i32 {
        i32::from_be_bytes(self.field(layout::BASE_SEQUENCE))
    }

    #[inline]
    fn field<const N: usize>(&self, at: usize) -> [u8; N] {
        get(self.entry.bytes, at)
    }

    #[inline]
    fn flag(&self, mask: u8) -> bool {
        self.entry.bytes[layout::FLAGS] & mask != 0
    }
}
