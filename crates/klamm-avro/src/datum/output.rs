//! Writes Avro's primitives.

pub(super) trait Output {
    fn long(&mut self, number: i64);

    /// A length, or a place in a union or enum.
    fn count(&mut self, count: usize) {
        self.long(count as i64);
    }

    /// Bytes or a string.
    fn sized(&mut self, bytes: &[u8]);

    /// An array or map, as one block.
    fn items<T, E>(
        &mut self,
        items: impl ExactSizeIterator<Item = T>,
        mut write: impl FnMut(&mut Self, T) -> Result<(), E>,
    ) -> Result<(), E> {
        if items.len() > 0 {
            self.count(items.len());
        }
        for item in items {
            write(self, item)?;
        }
        self.count(0);
        Ok(())
    }
}

impl Output for Vec<u8> {
    fn long(&mut self, number: i64) {
        let mut zigzag = ((number << 1) ^ (number >> 63)).cast_unsigned();
        while zigzag >= 0x80 {
            self.push(zigzag as u8 | 0x80);
            zigzag >>= 7;
        }
        self.push(zigzag as u8);
    }

    fn sized(&mut self, bytes: &[u8]) {
        self.count(bytes.len());
        self.extend_from_slice(bytes);
    }
}

/// The content of one encoded value of bytes.
pub fn without_length(datum: &[u8]) -> &[u8] {
    let last = datum.iter().position(|byte| *byte < 0x80);
    &datum[last.map_or(0, |last| last + 1)..]
}
