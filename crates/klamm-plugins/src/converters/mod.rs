//! Converters, which so far only write.

mod byte_array;
mod charset;
mod json;
mod simple_header;
mod string;

use klamm_api::{Error, Kind, Result, Value};

pub use self::byte_array::ByteArrayConverter;
pub use self::json::JsonConverter;
pub use self::simple_header::SimpleHeaderConverter;
pub use self::string::StringConverter;

/// The type of a value. Null has none.
fn kind_of(value: &Value) -> Result<Option<Kind>> {
    Ok(Some(match value {
        Value::Null => return Ok(None),
        Value::Boolean(_) => Kind::Boolean,
        Value::Int8(_) => Kind::Int8,
        Value::Int16(_) => Kind::Int16,
        Value::Int32(_) => Kind::Int32,
        Value::Int64(_) => Kind::Int64,
        Value::Text(_) => Kind::Text,
        Value::Bytes(_) => Kind::Bytes,
        _ => return Err(unknown_type()),
    }))
}

/// The plain spelling of a boolean, number or string.
fn scalar_text(value: Value) -> Result<String> {
    Ok(match value {
        Value::Boolean(flag) => flag.to_string(),
        Value::Int8(number) => number.to_string(),
        Value::Int16(number) => number.to_string(),
        Value::Int32(number) => number.to_string(),
        Value::Int64(number) => number.to_string(),
        Value::Text(text) => text,
        _ => return Err(unknown_type()),
    })
}

fn unknown_type() -> Error {
    Error::new("this version of the converter cannot write a value of this type")
}
