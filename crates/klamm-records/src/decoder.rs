//! Opening an entry to read its records.

use crate::codec::Decompressor;
use crate::legacy::{Message, MessageSet};
use crate::{Codec, Entry, Error, HEADER_LEN, Records};

/// Opens entries, keeping its buffer and codec contexts from one to the next.
pub struct Decoder {
    decompressor: Decompressor,
}

impl Decoder {
    /// Allocates nothing until it meets a compressed entry.
    ///
    /// `max_raw_bytes` bounds what one entry may decompress to. Uncompressed entries are read in
    /// place, whatever their size.
    pub fn new(max_raw_bytes: usize) -> Self {
        Self {
            decompressor: Decompressor::new(max_raw_bytes),
        }
    }

    /// Verifies the checksum, decompresses, and returns the records with absolute offsets.
    pub fn open<'a>(&'a mut self, entry: Entry<'a>) -> Result<Records<'a>, Error> {
        entry.verify()?;
        if let Some(header) = entry.header() {
            let body = self.decompressor.run(entry, &entry.bytes()[HEADER_LEN..])?;
            return Ok(Records::of_batch(header, body));
        }
        if entry.codec() == Codec::None {
            return Ok(Records::of_messages(
                entry,
                MessageSet::UNWRAPPED,
                entry.bytes(),
            ));
        }
        let wrapper = Message::parse(entry)?;
        let inner = self
            .decompressor
            .run(entry, wrapper.value.unwrap_or_default())?;
        Ok(Records::of_messages(
            entry,
            MessageSet::wrapped(&wrapper, inner)?,
            inner,
        ))
    }

    /// Gives back scratch memory above `bytes`. The codec contexts have a fixed size, and are
    /// dropped only for 0.
    pub fn shrink_to(&mut self, bytes: usize) {
        self.decompressor.shrink_to(bytes);
    }
}
