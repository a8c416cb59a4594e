//! The converters that Apache Kafka ships.

mod byte_array;
mod charset;
mod fixed;
mod json;
mod output;
mod simple_header;
mod string;

use klamm_api::{Converter, Error, Kind, Value};

use self::byte_array::ByteArrayConverter;
use self::fixed::FixedConverter;
use self::json::JsonConverter;
use self::simple_header::SimpleHeaderConverter;
use self::string::StringConverter;

/// A converter's Java class, and how to build it.
pub type Entry = (&'static str, fn() -> Box<dyn Converter>);

macro_rules! fixed {
    ($class:literal, $kind:ident) => {
        (
            concat!("org.apache.kafka.connect.converters.", $class),
            || Box::new(FixedConverter::new(Kind::$kind)),
        )
    };
}

/// The converters for keys, values and headers.
pub const CONVERTERS: &[Entry] = &[
    fixed!("BooleanConverter", Boolean),
    (ByteArrayConverter::CLASS, || {
        Box::<ByteArrayConverter>::default()
    }),
    fixed!("DoubleConverter", Float64),
    fixed!("FloatConverter", Float32),
    fixed!("IntegerConverter", Int32),
    fixed!("LongConverter", Int64),
    fixed!("ShortConverter", Int16),
    (JsonConverter::CLASS, || Box::<JsonConverter>::default()),
    (StringConverter::CLASS, || Box::<StringConverter>::default()),
];

/// The converters for headers only.
pub const HEADER_CONVERTERS: &[Entry] = &[(SimpleHeaderConverter::CLASS, || {
    Box::<SimpleHeaderConverter>::default()
})];

#[cold]
fn unwritable(value: &Value, wanted: &str) -> Error {
    let found = value.type_name();
    Error::new(format!("found {found} where {wanted} is required"))
}
