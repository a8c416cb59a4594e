//! gzip (RFC 1952).

use flate2::{Compress, Compression, Decompress, FlushCompress, FlushDecompress, Status};

use super::Codec::Gzip;
use super::Scratch;
use crate::wire::Reader;
use crate::{Error, crc};

/// The two identifying bytes, then the deflate method.
const MAGIC: [u8; 3] = [0x1f, 0x8b, 8];
const HEADER_CRC: u8 = 1 << 1;
const EXTRA: u8 = 1 << 2;
const NAME: u8 = 1 << 3;
const COMMENT: u8 = 1 << 4;

const LEVEL: u32 = 6;
const WINDOW_BITS: u8 = 15;
const MIN_ROOM: usize = 32 << 10;

/// Reads the member framing itself, because flate2 allocates whenever it resets a gzip decoder.
pub(super) struct Inflater(Decompress);

impl Default for Inflater {
    fn default() -> Self {
        Self(Decompress::new(false))
    }
}

impl Inflater {
    pub(super) fn run(&mut self, src: &[u8], out: &mut Scratch) -> Result<(), Error> {
        let mut src = Reader(src);
        loop {
            self.member(&mut src, out)?;
            // Java ignores whatever follows that is not another member, so brokers store it.
            if !src.0.starts_with(&MAGIC) {
                return Ok(());
            }
        }
    }

    fn member(&mut self, src: &mut Reader<'_>, out: &mut Scratch) -> Result<(), Error> {
        skip_header(src).ok_or_else(|| Gzip.corrupt("invalid member header"))?;
        let start = out.filled().len();
        self.inflate(src, out)?;
        let raw = &out.filled()[start..];
        let mut word = || {
            src.array()
                .map(u32::from_le_bytes)
                .ok_or_else(|| Gzip.truncated())
        };
        if word()? != crc::crc32(raw) || word()? != raw.len() as u32 {
            return Err(Gzip.corrupt("a member's checksum or size does not match its data"));
        }
        Ok(())
    }

    fn inflate(&mut self, src: &mut Reader<'_>, out: &mut Scratch) -> Result<(), Error> {
        let stream = &mut self.0;
        stream.reset(false);
        loop {
            let (read, written) = (stream.total_in(), stream.total_out());
            let status = stream
                .decompress(src.0, out.room(MIN_ROOM), FlushDecompress::None)
                .map_err(|error| Gzip.corrupt(error))?;
            let read = (stream.total_in() - read) as usize;
            let written = (stream.total_out() - written) as usize;
            src.0 = &src.0[read..];
            out.advance(written)?;
            if status == Status::StreamEnd {
                return Ok(());
            }
            if read == 0 && written == 0 {
                return Err(Gzip.truncated());
            }
        }
    }
}

fn skip_header(src: &mut Reader<'_>) -> Option<()> {
    if src.array()? != MAGIC {
        return None;
    }
    // The time, compression hint and operating system follow the flags.
    let [flags, ..] = src.array::<7>()?;
    if flags & EXTRA != 0 {
        let len = u16::from_le_bytes(src.array()?);
        src.take(len.into())?;
    }
    for text in [NAME, COMMENT] {
        if flags & text != 0 {
            let len = src.0.iter().position(|&byte| byte == 0)?;
            src.take(len + 1)?;
        }
    }
    if flags & HEADER_CRC != 0 {
        src.take(2)?;
    }
    Some(())
}

pub(super) struct Deflater(Compress);

impl Default for Deflater {
    fn default() -> Self {
        Self(Compress::new_gzip(Compression::new(LEVEL), WINDOW_BITS))
    }
}

impl Deflater {
    pub(super) fn run(&mut self, src: &[u8], out: &mut Scratch) -> Result<(), Error> {
        let stream = &mut self.0;
        stream.reset();
        loop {
            let rest = &src[stream.total_in() as usize..];
            let written = stream.total_out();
            let status = stream
                .compress(rest, out.room(MIN_ROOM), FlushCompress::Finish)
                .map_err(|error| Gzip.failed(error))?;
            out.advance((stream.total_out() - written) as usize)?;
            match status {
                Status::StreamEnd => return Ok(()),
                Status::Ok => {}
                Status::BufError => return Err(Gzip.failed("the encoder made no progress")),
            }
        }
    }
}
