//! Iteration over the decompressed records of one entry.

use std::iter::FusedIterator;

use bytes::Bytes;

use crate::wire::Reader;
use crate::{BatchHeader, Entry, Error, Headers, legacy};

/// One record, borrowed from its entry or from the decoder that decompressed it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Record<'a> {
    pub offset: i64,
    /// What a consumer would see, so the append time under LogAppendTime.
    ///
    /// `None` only for an old format without a timestamp: magic 0, or -1 in magic 1. A magic 2
    /// record with -1 gives `Some(-1)`.
    pub timestamp: Option<i64>,
    pub key: Option<&'a [u8]>,
    pub value: Option<&'a [u8]>,
    pub headers: Headers<'a>,
}

/// The records of one entry, with absolute offsets. It ends after its first error.
///
/// A count that disagrees with the body shows only at the end, so an entry is known to be sound
/// once this has returned `None`.
#[derive(Clone)]
pub struct Records<'a> {
    body: Reader<'a>,
    format: Format,
    /// The lowest offset that the next record may have.
    min_offset: i64,
    last_offset: i64,
}

/// [`Records`] that own their bytes, so that they can be read over time and share them with what is read.
pub struct SharedRecords {
    body: Bytes,
    unread: usize,
    format: Format,
    min_offset: i64,
    last_offset: i64,
}

impl SharedRecords {
    /// Shares `fetched` if the records lie in it, and copies them out of a decoder's buffer.
    pub fn new(records: Records<'_>, fetched: &Bytes) -> Self {
        let body = records.body.0;
        Self {
            body: match fetched.as_ptr_range().contains(&body.as_ptr()) {
                true => fetched.slice_ref(body),
                false => Bytes::copy_from_slice(body),
            },
            unread: body.len(),
            format: records.format,
            min_offset: records.min_offset,
            last_offset: records.last_offset,
        }
    }

    /// The next record, and the buffer of which its key, value and headers are slices.
    #[inline]
    pub fn read(&mut self) -> Result<Option<(Record<'_>, &Bytes)>, Error> {
        let mut records = Records {
            body: Reader(&self.body[self.body.len() - self.unread..]),
            format: std::mem::replace(&mut self.format, Format::Failed),
            min_offset: self.min_offset,
            last_offset: self.last_offset,
        };
        let record = records.read()?;
        (self.unread, self.format, self.min_offset) =
            (records.body.0.len(), records.format, records.min_offset);
        Ok(record.map(|record| (record, &self.body)))
    }
}

#[derive(Clone)]
enum Format {
    Batch(Batch),
    Legacy(legacy::MessageSet),
    Failed,
}

impl<'a> Records<'a> {
    #[inline]
    pub(crate) fn of_batch(header: BatchHeader<'_>, body: &'a [u8]) -> Self {
        Self {
            body: Reader(body),
            format: Format::Batch(Batch {
                remaining: header.record_count(),
                base_offset: header.base_offset(),
                base_timestamp: header.base_timestamp(),
                append_time: header.is_log_append_time().then(|| header.max_timestamp()),
            }),
            min_offset: header.base_offset(),
            last_offset: header.entry.last_offset(),
        }
    }

    pub(crate) fn of_messages(entry: Entry<'_>, set: legacy::MessageSet, body: &'a [u8]) -> Self {
        Self {
            body: Reader(body),
            format: Format::Legacy(set),
            min_offset: 0,
            last_offset: entry.last_offset(),
        }
    }

    #[inline]
    fn read(&mut self) -> Result<Option<Record<'a>>, Error> {
        let record = match &mut self.format {
            Format::Batch(batch) => batch.read(&mut self.body)?,
            Format::Legacy(set) => set.read(&mut self.body)?,
            Format::Failed => None,
        };
        if let Some(record) = &record {
            if record.offset > self.last_offset {
                return Err(Error::Malformed(
                    "a record's offset lies past the end of its batch",
                ));
            }
            if record.offset < self.min_offset {
                return Err(Error::Malformed(
                    "record offsets do not rise from the start of the batch",
                ));
            }
            self.min_offset = record.offset + 1;
        }
        Ok(record)
    }
}

impl<'a> Iterator for Records<'a> {
    type Item = Result<Record<'a>, Error>;

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        self.read()
            .inspect_err(|_| self.format = Format::Failed)
            .transpose()
    }
}

impl FusedIterator for Records<'_> {}

/// What magic 2 records take from their batch header.
#[derive(Clone)]
struct Batch {
    remaining: i32,
    base_offset: i64,
    base_timestamp: i64,
    append_time: Option<i64>,
}

impl Batch {
    #[inline]
    fn read<'a>(&mut self, body: &mut Reader<'a>) -> Result<Option<Record<'a>>, Error> {
        match (self.remaining, body.is_empty()) {
            (0, true) => return Ok(None),
            (0, false) => return Err(Error::Malformed("bytes follow the last counted record")),
            (_, true) => {
                return Err(Error::Malformed(
                    "the batch holds fewer records than its count",
                ));
            }
            (_, false) => self.remaining -= 1,
        }
        let Some(bytes) = body.bytes() else {
            return Err(Error::Malformed("a record's length does not fit its batch"));
        };
        match self.parse(Reader(bytes)) {
            None => Err(Error::Malformed(
                "a record's fields do not match its length",
            )),
            record => Ok(record),
        }
    }

    #[inline]
    fn parse<'a>(&self, mut fields: Reader<'a>) -> Option<Record<'a>> {
        let [_attributes] = fields.array()?;
        // Producers subtract with wrapping, so this recovers any timestamp they were given.
        let create_time = self.base_timestamp.wrapping_add(fields.varlong()?);
        Some(Record {
            // A saturated offset lies past every batch, and is refused as such.
            offset: self.base_offset.saturating_add(fields.varint()?.into()),
            timestamp: Some(self.append_time.unwrap_or(create_time)),
            key: fields.nullable()?,
            value: fields.nullable()?,
            headers: Headers::parse(fields)?,
        })
    }
}
