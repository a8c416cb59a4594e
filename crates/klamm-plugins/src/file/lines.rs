//! Cuts a stream of bytes into lines, and counts the bytes.

use bytes::{Buf, BytesMut};
use klamm_api::Text;

/// The longest line, without its ending. It bounds the memory that a file without line endings takes.
pub(super) const MAX_LINE_BYTES: usize = 16 << 20;

#[derive(Default)]
pub(super) struct Lines {
    /// Starts with the next line.
    buffer: BytesMut,
    /// How many of its bytes are known to hold no line ending.
    searched: usize,
    position: u64,
}

/// The next line exceeds [`MAX_LINE_BYTES`].
#[derive(Debug, PartialEq, Eq)]
pub(super) struct TooLong;

impl Lines {
    /// For a stream that goes on from `position`.
    pub(super) fn at(position: u64) -> Self {
        Self {
            position,
            ..Self::default()
        }
    }

    /// Where the next line starts in the stream.
    pub(super) fn position(&self) -> u64 {
        self.position
    }

    /// Where the bytes that were pushed end in the stream.
    pub(super) fn end(&self) -> u64 {
        self.position + self.buffer.len() as u64
    }

    pub(super) fn push(&mut self, bytes: &[u8]) {
        self.buffer.extend_from_slice(bytes);
    }

    /// The next whole line. Bytes that are not UTF-8 become U+FFFD.
    pub(super) fn take(&mut self) -> Result<Option<Text>, TooLong> {
        let rest = &self.buffer[..];
        let ending = memchr::memchr2(b'\n', b'\r', &rest[self.searched..]);
        self.searched = ending.map_or(rest.len(), |index| self.searched + index);
        if self.searched > MAX_LINE_BYTES {
            return Err(TooLong);
        }
        let (line, after) = rest.split_at(self.searched);
        let length = match after {
            // A final \r may be half of \r\n.
            [] | [b'\r'] => return Ok(None),
            [b'\r', b'\n', ..] => line.len() + 2,
            _ => line.len() + 1,
        };
        let line = self
            .buffer
            .split_to(std::mem::take(&mut self.searched))
            .freeze();
        self.buffer.advance(length - line.len());
        self.position += length as u64;
        Ok(Some(Text::from_utf8_lossy(&line)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_and_positions_do_not_depend_on_how_bytes_arrive() {
        let stream = b"a\n\xc3\xa9\r\n\r\xff\r\rlast\r";
        for size in 1..=stream.len() {
            let (mut lines, mut found) = (Lines::at(100), Vec::new());
            for chunk in stream.chunks(size) {
                lines.push(chunk);
                while let Some(line) = lines.take().unwrap() {
                    found.push(format!("{line}@{}", lines.position()));
                }
            }
            assert_eq!(
                found,
                ["a@102", "é@106", "@107", "\u{fffd}@109", "@110"],
                "{size}"
            );
        }
    }

    #[test]
    fn the_limit_is_exact() {
        let mut lines = Lines::default();
        lines.push(&vec![b'x'; MAX_LINE_BYTES]);
        assert_eq!(lines.take(), Ok(None));
        lines.push(b"x\n");
        assert_eq!(lines.take(), Err(TooLong));
    }
}
