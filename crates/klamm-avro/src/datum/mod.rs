//! Avro's binary encoding.
//!
//! The codec of `apache-avro` is not used. Its limits on memory and depth are set once for a whole process and do
//! not follow a record's size, and it resolves a union by the look of a value, not by the name of its type.

pub mod anything;
mod decode;
mod default;
mod encode;
mod input;
mod output;
mod resolve;
mod transcode;

pub use self::decode::decode;
pub use self::default::default_bytes;
pub use self::encode::{Encoder, widen};
pub use self::input::Input;
pub use self::output::without_length;
pub use self::resolve::Resolution;

use klamm_api::{Error, MAX_DEPTH, Result};

/// The depth inside one more record, array or map.
fn deeper(depth: usize) -> Result<usize> {
    if depth >= MAX_DEPTH {
        return Err(Error::new(format!(
            "the value nests more than {MAX_DEPTH} levels"
        )));
    }
    Ok(depth + 1)
}

/// Names the field in which an error arose. Only the outer ones are named, to keep the message short.
fn in_field(error: Error, name: &str, depth: usize) -> Error {
    match depth {
        ..=16 => error.context(format_args!("field {name}")),
        _ => error,
    }
}
