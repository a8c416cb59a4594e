//! Memory for what a converter writes, so that a record needs no allocation of its own.

use bytes::BytesMut;
use klamm_api::{Bytes, Result, Text};

/// Records are cut from blocks of this size. A block lives as long as any record in it.
const BLOCK: usize = 32 << 10;

const SHORT: usize = 64;

/// The most room for text that is kept between records.
const KEPT: usize = 256 << 10;

#[derive(Debug, Default)]
pub(super) struct Output {
    block: BytesMut,
    text: String,
}

impl Output {
    pub(super) fn copy(&mut self, bytes: &[u8]) -> Bytes {
        cut(&mut self.block, bytes)
    }

    /// A text's UTF-8. A short one may have no buffer to share.
    pub(super) fn share(&mut self, text: &Text) -> Bytes {
        if text.len() <= SHORT {
            self.copy(text.as_bytes())
        } else {
            text.clone().into_bytes()
        }
    }

    /// What `write` puts into an empty string.
    pub(super) fn text(&mut self, write: impl FnOnce(&mut String) -> Result<()>) -> Result<Bytes> {
        self.text.clear();
        let written = write(&mut self.text);
        if self.text.capacity() <= KEPT {
            return written.map(|()| cut(&mut self.block, self.text.as_bytes()));
        }
        let large = std::mem::take(&mut self.text);
        written.map(|()| large.into_bytes().into_boxed_slice().into())
    }
}

fn cut(block: &mut BytesMut, bytes: &[u8]) -> Bytes {
    if bytes.len() > block.capacity() {
        if bytes.len() > BLOCK / 4 {
            return Bytes::copy_from_slice(bytes);
        }
        *block = BytesMut::with_capacity(BLOCK);
    }
    block.extend_from_slice(bytes);
    block.split().freeze()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn records_of_any_size_keep_their_content() {
        let mut output = Output::default();
        let sizes = [0, 1, 5000, BLOCK, 7, 2 * KEPT, 8000, 8000, 8000, 8000, 3];
        let texts = Vec::from_iter(
            sizes
                .iter()
                .zip('a'..)
                .map(|(n, c)| c.to_string().repeat(*n)),
        );
        let write = |text: &String| {
            let fill = |out: &mut String| {
                out.push_str(text);
                Ok(())
            };
            output.text(fill).unwrap()
        };
        assert!(Vec::from_iter(texts.iter().map(write)) == texts);
        assert!(output.text.capacity() <= KEPT);
    }
}
