//! Zstandard.

use zstd::zstd_safe::zstd_sys::ZSTD_ErrorCode::ZSTD_error_dstSize_tooSmall;
use zstd::zstd_safe::{self, CCtx, DCtx};

use super::Codec::Zstd;
use super::Scratch;
use crate::Error;

const LEVEL: i32 = 3;
const GUESSED_EXPANSION: usize = 8;

/// Decodes all frames in one call, which makes the output buffer the window.
///
/// The streaming decoder would allocate whatever window a frame declares and copy every byte out
/// of it. The price is starting again when the buffer is too small, which is rare as it is kept.
#[derive(Default)]
pub(super) struct Decoder(DCtx<'static>);

impl Decoder {
    pub(super) fn run(&mut self, src: &[u8], out: &mut Scratch) -> Result<(), Error> {
        let allowance = out.allowance();
        let mut wanted = src.len().saturating_mul(GUESSED_EXPANSION);
        loop {
            let room = out.room(wanted.min(allowance));
            let tried = room.len();
            match self.0.decompress(room, src) {
                Ok(len) => return out.advance(len),
                Err(code) if !zstd_safe::is_error_kind(code, ZSTD_error_dstSize_tooSmall) => {
                    return Err(Zstd.corrupt(zstd_safe::get_error_name(code)));
                }
                Err(_) if tried >= allowance => return Err(out.too_large()),
                Err(_) => wanted = tried.max(1).saturating_mul(2),
            }
        }
    }
}

#[derive(Default)]
pub(super) struct Encoder(CCtx<'static>);

impl Encoder {
    pub(super) fn run(&mut self, src: &[u8], out: &mut Scratch) -> Result<(), Error> {
        let room = out.room(zstd_safe::compress_bound(src.len()));
        let len = self
            .0
            .compress(room, src, LEVEL)
            .map_err(|code| Zstd.failed(zstd_safe::get_error_name(code)))?;
        out.advance(len)
    }
}
