//! Kafka record batches: views, header patching, codecs and building. Internal to Klamm, with no stable API.
//!
//! [`Entry::first`] cuts the bytes of a fetch into log entries. An entry is then either sent on as
//! it is behind a [`stamped_header`], or opened by a [`Decoder`] and rebuilt by a [`BatchBuilder`].
//! Nothing here does I/O, and no input can cause a panic or an unbounded allocation.

mod builder;
mod codec;
mod crc;
mod decoder;
mod entry;
mod error;
mod headers;
mod layout;
mod legacy;
mod marker;
mod records;
mod stamp;
mod wire;

pub use builder::BatchBuilder;
pub use codec::Codec;
pub use decoder::Decoder;
pub use entry::{BatchHeader, Entry};
pub use error::Error;
pub use headers::{HeaderBuf, HeaderIter, Headers};
pub use layout::HEADER_LEN;
pub use marker::Marker;
pub use records::{Record, Records, SharedRecords};
pub use stamp::{Stamp, stamped_header};
