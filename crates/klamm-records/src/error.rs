use crate::Codec;

/// Why an entry could not be read or a batch could not be built.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error(
        "checksum mismatch: the entry stores {stored:#010x} but its bytes give {computed:#010x}"
    )]
    Checksum { stored: u32, computed: u32 },
    /// The records decompress past the decoder's limit, or a built batch outgrows the format.
    #[error("the records of one batch take more than the limit of {limit} bytes")]
    TooLarge { limit: usize },
    #[error("malformed record batch: {0}")]
    Malformed(&'static str),
    #[error("unknown record format (magic {0})")]
    UnknownMagic(u8),
    #[error("unknown compression codec {id} in a magic {magic} entry")]
    UnknownCodec { id: u8, magic: u8 },
    #[error("cannot decompress {codec} records: {cause}")]
    Decompress { codec: Codec, cause: String },
    #[error("cannot compress records with {codec}: {cause}")]
    Compress { codec: Codec, cause: String },
    #[error("cannot build a batch from records {start}..{end} of {len}")]
    Range {
        start: usize,
        end: usize,
        len: usize,
    },
}
