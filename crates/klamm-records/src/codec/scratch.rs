//! The output buffer of the codecs.

use crate::Error;
use crate::layout::MAX_BODY_LEN;

/// A bounded buffer that stays initialised beyond its contents.
///
/// The codecs write into `&mut [u8]`. Resizing a cleared `Vec` for them would zero 64 KiB for
/// every small batch, whereas here each byte is zeroed once.
pub(super) struct Scratch {
    bytes: Vec<u8>,
    len: usize,
    limit: usize,
}

impl Default for Scratch {
    fn default() -> Self {
        Self::new(MAX_BODY_LEN)
    }
}

impl Scratch {
    pub(super) fn new(limit: usize) -> Self {
        Self {
            bytes: Vec::new(),
            len: 0,
            limit: limit.min(MAX_BODY_LEN),
        }
    }

    pub(super) fn clear(&mut self) {
        self.len = 0;
    }

    pub(super) fn filled(&self) -> &[u8] {
        &self.bytes[..self.len]
    }

    /// How many more bytes the limit allows.
    pub(super) fn allowance(&self) -> usize {
        self.limit - self.len
    }

    pub(super) fn too_large(&self) -> Error {
        Error::TooLarge { limit: self.limit }
    }

    /// At least `min` writable bytes after the contents. The caller bounds `min`, because a codec
    /// may need room past the limit to find out that it is past the limit.
    pub(super) fn room(&mut self, min: usize) -> &mut [u8] {
        let end = self.len + min;
        if end > self.bytes.capacity() {
            let doubled = self.bytes.capacity().saturating_mul(2).min(self.limit);
            self.bytes
                .reserve_exact(end.max(doubled) - self.bytes.len());
        }
        if end > self.bytes.len() {
            self.bytes.resize(end, 0);
        }
        &mut self.bytes[self.len..]
    }

    /// Adds the first `len` bytes of [`Self::room`] to the contents.
    pub(super) fn advance(&mut self, len: usize) -> Result<(), Error> {
        if len > self.allowance() {
            return Err(self.too_large());
        }
        self.len += len;
        Ok(())
    }

    pub(super) fn append(&mut self, bytes: &[u8]) -> Result<(), Error> {
        self.room(bytes.len())[..bytes.len()].copy_from_slice(bytes);
        self.advance(bytes.len())
    }

    /// Discards the contents too.
    pub(super) fn shrink_to(&mut self, bytes: usize) {
        self.len = 0;
        self.bytes.truncate(bytes);
        self.bytes.shrink_to(bytes);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn growth_stops_at_the_limit_and_can_be_given_back() {
        let mut scratch = Scratch::new(1000);
        for _ in 0..10 {
            scratch.append(&[7; 100]).unwrap();
        }
        assert_eq!(scratch.bytes.capacity(), 1000);
        assert_eq!(scratch.append(&[7]), Err(Error::TooLarge { limit: 1000 }));
        scratch.shrink_to(10);
        assert_eq!(scratch.bytes.capacity(), 10);
        assert!(scratch.filled().is_empty());
    }
}
