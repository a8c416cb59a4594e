//! The control records that end a transaction.

use crate::{BatchHeader, Decoder, Error};

/// Brokers do not compress control batches, but the format allows it.
const MAX_RAW_BYTES: usize = 1 << 20;

/// How a transaction ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Marker {
    Commit,
    Abort,
}

impl BatchHeader<'_> {
    /// The marker in a control batch, whose checksum this verifies.
    ///
    /// `None` for a data batch, a control batch that compaction emptied, or another control type.
    pub fn marker(&self) -> Result<Option<Marker>, Error> {
        if !self.is_control() {
            return Ok(None);
        }
        let mut decoder = Decoder::new(MAX_RAW_BYTES);
        let Some(record) = decoder.open(self.entry)?.next().transpose()? else {
            return Ok(None);
        };
        // The key is a non-negative i16 version and an i16 type. Later versions may only append.
        match record.key {
            Some([0..0x80, _, 0, 0, ..]) => Ok(Some(Marker::Abort)),
            Some([0..0x80, _, 0, 1, ..]) => Ok(Some(Marker::Commit)),
            Some([0..0x80, _, _, _, ..]) => Ok(None),
            _ => Err(Error::Malformed(
                "a control record's key is not a version and a type",
            )),
        }
    }
}
