//! Compression of batch bodies, in the framings that Kafka clients use.

mod gzip;
mod lz4;
mod scratch;
mod snappy;
mod zstd;

use std::fmt;

use self::scratch::Scratch;
use crate::{Entry, Error};

/// The compression of an entry. It displays as the name in Kafka's `compression.type`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Codec {
    None = 0,
    Gzip = 1,
    Snappy = 2,
    Lz4 = 3,
    Zstd = 4,
}

impl Codec {
    pub const ALL: [Self; 5] = [Self::None, Self::Gzip, Self::Snappy, Self::Lz4, Self::Zstd];

    pub fn name(self) -> &'static str {
        match self {
            Self::None => "none",
            Self::Gzip => "gzip",
            Self::Snappy => "snappy",
            Self::Lz4 => "lz4",
            Self::Zstd => "zstd",
        }
    }

    pub(crate) fn id(self) -> u8 {
        self as u8
    }

    #[inline]
    pub(crate) fn from_id(id: u8, magic: u8) -> Result<Self, Error> {
        match Self::ALL.get(usize::from(id)) {
            // zstd was added after magic 2, and only to that format.
            Some(&codec) if codec != Self::Zstd || magic == 2 => Ok(codec),
            _ => Err(Error::UnknownCodec { id, magic }),
        }
    }

    #[cold]
    fn corrupt(self, cause: impl fmt::Display) -> Error {
        Error::Decompress {
            codec: self,
            cause: cause.to_string(),
        }
    }

    #[cold]
    fn truncated(self) -> Error {
        self.corrupt("the stream ends early")
    }

    #[cold]
    fn failed(self, cause: impl fmt::Display) -> Error {
        Error::Compress {
            codec: self,
            cause: cause.to_string(),
        }
    }
}

impl fmt::Display for Codec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// Contexts are created on first use, since most streams only ever meet one codec.
pub(crate) struct Decompressor {
    out: Scratch,
    gzip: Option<gzip::Inflater>,
    zstd: Option<zstd::Decoder>,
}

impl Decompressor {
    pub(crate) fn new(limit: usize) -> Self {
        Self {
            out: Scratch::new(limit),
            gzip: None,
            zstd: None,
        }
    }

    /// Decompresses `src`, which is the compressed part of `entry`.
    pub(crate) fn run<'a>(
        &'a mut self,
        entry: Entry<'_>,
        src: &'a [u8],
    ) -> Result<&'a [u8], Error> {
        // A batch without records may name a codec and still have no stream.
        if src.is_empty() {
            return Ok(src);
        }
        let out = &mut self.out;
        out.clear();
        match entry.codec() {
            Codec::None => return Ok(src),
            Codec::Gzip => self.gzip.get_or_insert_default().run(src, out)?,
            Codec::Snappy => snappy::decompress(src, out)?,
            Codec::Lz4 => lz4::decompress(src, entry.magic(), out)?,
            Codec::Zstd => self.zstd.get_or_insert_default().run(src, out)?,
        }
        Ok(out.filled())
    }

    pub(crate) fn shrink_to(&mut self, bytes: usize) {
        self.out.shrink_to(bytes);
        if bytes == 0 {
            self.gzip = None;
            self.zstd = None;
        }
    }
}

#[derive(Default)]
pub(crate) struct Compressor {
    out: Scratch,
    gzip: Option<gzip::Deflater>,
    snappy: Option<Box<snappy::Encoder>>,
    zstd: Option<zstd::Encoder>,
}

impl Compressor {
    pub(crate) fn run<'a>(&'a mut self, codec: Codec, src: &'a [u8]) -> Result<&'a [u8], Error> {
        let out = &mut self.out;
        out.clear();
        match codec {
            Codec::None => return Ok(src),
            Codec::Gzip => self.gzip.get_or_insert_default().run(src, out)?,
            Codec::Snappy => self.snappy.get_or_insert_default().run(src, out)?,
            Codec::Lz4 => lz4::compress(src, out)?,
            Codec::Zstd => self.zstd.get_or_insert_default().run(src, out)?,
        }
        Ok(out.filled())
    }

    pub(crate) fn shrink_to(&mut self, bytes: usize) {
        match bytes {
            0 => *self = Self::default(),
            _ => self.out.shrink_to(bytes),
        }
    }
}
