//! The content of a key, value or header.

use bytes::Bytes;

use super::{Decimal, Kind, Logical, Map, Struct, Text};

/// The content of a key, value or header. Rust's own types convert with `into()`.
#[derive(Debug, Clone, Default, PartialEq)]
#[non_exhaustive]
pub enum Value {
    /// No value. As a record's value, a tombstone.
    #[default]
    Null,
    /// True or false.
    Boolean(bool),
    /// An 8-bit integer.
    Int8(i8),
    /// A 16-bit integer.
    Int16(i16),
    /// A 32-bit integer.
    Int32(i32),
    /// A 64-bit integer.
    Int64(i64),
    /// A 32-bit floating-point number.
    Float32(f32),
    /// A 64-bit floating-point number.
    Float64(f64),
    /// A string.
    Text(Text),
    /// Raw bytes.
    Bytes(Bytes),
    /// An exact decimal number.
    Decimal(Decimal),
    /// Days since 1970-01-01.
    Date(i32),
    /// Milliseconds since midnight.
    Time(i32),
    /// Milliseconds since 1970-01-01 00:00 UTC.
    Timestamp(i64),
    /// Values in order.
    Array(Vec<Value>),
    /// Values by key. Without a schema, this is what a JSON object becomes.
    Map(Map),
    /// Named fields that a schema describes.
    Struct(Struct),
}

impl Value {
    /// The kind of schema that the value fits. Null has none.
    pub fn kind(&self) -> Option<Kind> {
        Some(match self {
            Self::Null => return None,
            Self::Boolean(_) => Kind::Boolean,
            Self::Int8(_) => Kind::Int8,
            Self::Int16(_) => Kind::Int16,
            Self::Int32(_) | Self::Date(_) | Self::Time(_) => Kind::Int32,
            Self::Int64(_) | Self::Timestamp(_) => Kind::Int64,
            Self::Float32(_) => Kind::Float32,
            Self::Float64(_) => Kind::Float64,
            Self::Text(_) => Kind::Text,
            Self::Bytes(_) | Self::Decimal(_) => Kind::Bytes,
            Self::Array(_) => Kind::Array,
            Self::Map(_) => Kind::Map,
            Self::Struct(_) => Kind::Struct,
        })
    }

    /// The logical type, for a decimal, date, time or timestamp.
    pub fn logical(&self) -> Option<Logical> {
        match self {
            Self::Decimal(_) => Some(Logical::Decimal),
            Self::Date(_) => Some(Logical::Date),
            Self::Time(_) => Some(Logical::Time),
            Self::Timestamp(_) => Some(Logical::Timestamp),
            _ => None,
        }
    }

    /// What a message may call the value's type. It shows none of the content.
    pub fn type_name(&self) -> &'static str {
        match (self.logical(), self.kind()) {
            (Some(logical), _) => logical.name(),
            (None, kind) => kind.map_or("null", Kind::name),
        }
    }

    /// Whether there is no value.
    pub fn is_null(&self) -> bool {
        matches!(self, Self::Null)
    }

    /// The content of a string.
    pub fn as_str(&self) -> Option<&str> {
        match self {
            Self::Text(text) => Some(text),
            _ => None,
        }
    }

    /// An integer of any width.
    pub fn as_i64(&self) -> Option<i64> {
        match *self {
            Self::Int8(number) => Some(number.into()),
            Self::Int16(number) => Some(number.into()),
            Self::Int32(number) => Some(number.into()),
            Self::Int64(number) => Some(number),
            _ => None,
        }
    }

    /// The field of a struct, or the entry of a map, that is called `name`.
    pub fn get(&self, name: &str) -> Option<&Value> {
        match self {
            Self::Map(map) => map.get(name),
            Self::Struct(fields) => fields.get(name),
            _ => None,
        }
    }
}

macro_rules! conversions {
    ($($from:ty => $variant:ident),* $(,)?) => {$(
        impl From<$from> for Value {
            fn from(value: $from) -> Self {
                Self::$variant(value.into())
            }
        }
    )*};
}

conversions! {
    bool => Boolean, i8 => Int8, i16 => Int16, i32 => Int32, i64 => Int64, f32 => Float32, f64 => Float64,
    Text => Text, String => Text, &str => Text, Bytes => Bytes, Decimal => Decimal,
    Vec<Value> => Array, Map => Map, Struct => Struct,
}

impl<T: Into<Value>> From<Option<T>> for Value {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Null, Into::into)
    }
}
