//! Magic 0 and 1 messages, which brokers still serve as they were stored.
//!
//! A message is an offset, a length, a CRC32, the magic, attributes, a timestamp (magic 1 only), a
//! key and a value. A compressed message is a wrapper whose value holds further messages.

use crate::layout::{LOG_APPEND_TIME, NO_TIMESTAMP};
use crate::wire::Reader;
use crate::{Codec, Entry, Error, Headers, Record};

pub(crate) const CRC: usize = 12;
pub(crate) const ATTRIBUTES: usize = 17;
pub(crate) const MIN_SIZE_V0: usize = 26;
pub(crate) const MIN_SIZE_V1: usize = 34;

pub(crate) struct Message<'a> {
    magic: u8,
    offset: i64,
    attributes: u8,
    timestamp: i64,
    key: Option<&'a [u8]>,
    pub(crate) value: Option<&'a [u8]>,
}

impl<'a> Message<'a> {
    pub(crate) fn parse(entry: Entry<'a>) -> Result<Self, Error> {
        Self::fields(entry).ok_or(Error::Malformed(
            "a message's fields do not match its length",
        ))
    }

    fn fields(entry: Entry<'a>) -> Option<Self> {
        let mut fields = Reader(&entry.bytes()[ATTRIBUTES..]);
        let [attributes] = fields.array()?;
        let timestamp = match entry.magic() {
            0 => NO_TIMESTAMP,
            _ => i64::from_be_bytes(fields.array()?),
        };
        let mut nullable = || {
            let len = i32::from_be_bytes(fields.array()?);
            fields.take_nullable(len)
        };
        let (key, value) = (nullable()?, nullable()?);
        fields.is_empty().then_some(Self {
            magic: entry.magic(),
            offset: entry.last_offset(),
            attributes,
            timestamp,
            key,
            value,
        })
    }
}

/// What a run of uncompressed messages takes from its wrapper.
#[derive(Clone)]
pub(crate) struct MessageSet {
    offset_shift: i64,
    append_time: Option<i64>,
    /// A message outside any wrapper had its checksum verified as an entry.
    wrapped: bool,
}

impl MessageSet {
    pub(crate) const UNWRAPPED: Self = Self {
        offset_shift: 0,
        append_time: None,
        wrapped: false,
    };

    /// `inner` is the decompressed value of `wrapper`.
    pub(crate) fn wrapped(wrapper: &Message<'_>, inner: &[u8]) -> Result<Self, Error> {
        if inner.is_empty() {
            return Err(Error::Malformed("a compressed message holds no messages"));
        }
        if wrapper.magic == 0 {
            return Ok(Self {
                wrapped: true,
                ..Self::UNWRAPPED
            });
        }
        // Compaction leaves gaps in the relative offsets, so the anchor has to be the offset of the
        // last inner message rather than their number.
        let mut rest = Reader(inner);
        let mut last_relative = 0;
        while !rest.is_empty() {
            last_relative = next_entry(&mut rest)?.last_offset();
        }
        if last_relative > wrapper.offset {
            return Err(Error::Malformed(
                "a wrapper's offset is below that of its last message",
            ));
        }
        Ok(Self {
            offset_shift: wrapper.offset - last_relative,
            append_time: (wrapper.attributes & LOG_APPEND_TIME != 0).then_some(wrapper.timestamp),
            wrapped: true,
        })
    }

    pub(crate) fn read<'a>(&self, body: &mut Reader<'a>) -> Result<Option<Record<'a>>, Error> {
        if body.is_empty() {
            return Ok(None);
        }
        let entry = next_entry(body)?;
        if self.wrapped {
            entry.verify()?;
        }
        let message = Message::parse(entry)?;
        let timestamp = self.append_time.unwrap_or(message.timestamp);
        Ok(Some(Record {
            offset: message.offset.saturating_add(self.offset_shift),
            timestamp: (timestamp != NO_TIMESTAMP).then_some(timestamp),
            key: message.key,
            value: message.value,
            headers: Headers::EMPTY,
        }))
    }
}

fn next_entry<'a>(body: &mut Reader<'a>) -> Result<Entry<'a>, Error> {
    let entry = Entry::first(body.0)?.ok_or(Error::Malformed(
        "a compressed message ends inside an inner message",
    ))?;
    if entry.header().is_some() {
        return Err(Error::Malformed(
            "a compressed message holds a magic 2 batch",
        ));
    }
    if entry.codec() != Codec::None {
        return Err(Error::Malformed(
            "a compressed message holds another compressed message",
        ));
    }
    body.0 = &body.0[entry.size()..];
    Ok(entry)
}
