//! Record headers, kept encoded so that copying a record never takes them apart.

use std::fmt;

use crate::wire::{self, Reader};

/// The headers of one record, in order and with repeated names kept.
#[derive(Clone, Copy)]
pub struct Headers<'a> {
    count: usize,
    /// Exactly `count` well-formed headers.
    encoded: &'a [u8],
}

impl<'a> Headers<'a> {
    pub const EMPTY: Self = Self {
        count: 0,
        encoded: &[],
    };

    /// Reads a count and that many headers, which must use up `reader`.
    #[inline]
    pub(crate) fn parse(mut reader: Reader<'a>) -> Option<Self> {
        let count = reader.length()?;
        let encoded = reader.0;
        for _ in 0..count {
            read_header(&mut reader)?;
        }
        reader.is_empty().then_some(Self { count, encoded })
    }

    pub fn len(&self) -> usize {
        self.count
    }

    pub fn is_empty(&self) -> bool {
        self.count == 0
    }

    pub fn iter(&self) -> HeaderIter<'a> {
        HeaderIter(Reader(self.encoded))
    }

    #[inline]
    pub(crate) fn encoded_size(&self) -> usize {
        wire::varint_size(self.count as i64) + self.encoded.len()
    }

    #[inline]
    pub(crate) fn write(&self, out: &mut Vec<u8>) {
        wire::put_varint(out, self.count as i64);
        out.extend_from_slice(self.encoded);
    }
}

impl PartialEq for Headers<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.iter().eq(other.iter())
    }
}

impl Eq for Headers<'_> {}

impl fmt::Debug for Headers<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.iter()).finish()
    }
}

/// The keys and values of [`Headers`].
#[derive(Debug, Clone)]
pub struct HeaderIter<'a>(Reader<'a>);

impl<'a> Iterator for HeaderIter<'a> {
    type Item = (&'a [u8], Option<&'a [u8]>);

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        read_header(&mut self.0)
    }
}

#[inline]
fn read_header<'a>(reader: &mut Reader<'a>) -> Option<(&'a [u8], Option<&'a [u8]>)> {
    Some((reader.bytes()?, reader.nullable()?))
}

/// A reusable buffer for encoding new headers.
#[derive(Debug, Clone, Default)]
pub struct HeaderBuf {
    count: usize,
    encoded: Vec<u8>,
}

impl HeaderBuf {
    pub fn clear(&mut self) {
        self.count = 0;
        self.encoded.clear();
    }

    pub fn push(&mut self, key: &[u8], value: Option<&[u8]>) {
        self.count += 1;
        wire::put_nullable(&mut self.encoded, Some(key));
        wire::put_nullable(&mut self.encoded, value);
    }

    pub fn as_headers(&self) -> Headers<'_> {
        Headers {
            count: self.count,
            encoded: &self.encoded,
        }
    }
}
