//! Converters, which so far only write.

mod byte_array;
mod charset;
mod json;
mod simple_header;
mod string;

use klamm_api::{Converter, Error, Result, Value};

use self::byte_array::ByteArrayConverter;
use self::json::JsonConverter;
use self::simple_header::SimpleHeaderConverter;
use self::string::StringConverter;

/// A converter's Java class, and how to build it.
pub type Entry = (&'static str, fn() -> Box<dyn Converter>);

/// The converters for keys, values and headers.
pub const CONVERTERS: &[Entry] = &[
    (ByteArrayConverter::CLASS, || Box::new(ByteArrayConverter)),
    (JsonConverter::CLASS, || Box::<JsonConverter>::default()),
    (StringConverter::CLASS, || Box::<StringConverter>::default()),
];

/// The converters for headers only.
pub const HEADER_CONVERTERS: &[Entry] = &[(SimpleHeaderConverter::CLASS, || {
    Box::new(SimpleHeaderConverter)
})];

/// The plain spelling of a boolean, number or string.
fn scalar_text(value: Value) -> Result<String> {
    Ok(match value {
        Value::Boolean(flag) => flag.to_string(),
        Value::Int8(number) => number.to_string(),
        Value::Int16(number) => number.to_string(),
        Value::Int32(number) => number.to_string(),
        Value::Int64(number) => number.to_string(),
        Value::Text(text) => text.to_string(),
        _ => return Err(unknown_type()),
    })
}

fn unknown_type() -> Error {
    Error::new("this version of the converter cannot write a value of this type")
}
