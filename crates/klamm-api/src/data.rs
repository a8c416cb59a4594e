//! Connect's data model: values, and the schemas that describe them.

use bytes::Bytes;

/// The content of a key, value or header.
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
    /// A string.
    Text(String),
    /// Raw bytes.
    Bytes(Bytes),
}

/// The type that a [`Schema`] describes. Each matches the [`Value`] of the same name.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum Kind {
    Boolean,
    Int8,
    Int16,
    Int32,
    Int64,
    Text,
    Bytes,
}

/// Says which values a key, value or header may have.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Schema {
    kind: Kind,
    optional: bool,
}

impl Schema {
    /// A schema that does not allow null.
    pub const fn new(kind: Kind) -> Self {
        Self {
            kind,
            optional: false,
        }
    }

    /// Allows null.
    #[must_use]
    pub fn optional(self) -> Self {
        Self {
            optional: true,
            ..self
        }
    }

    /// The type.
    pub fn kind(&self) -> &Kind {
        &self.kind
    }

    /// Whether null is allowed.
    pub fn is_optional(&self) -> bool {
        self.optional
    }
}

/// A value and its schema, if it has one. The default is a null without a schema.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Data {
    schema: Option<Schema>,
    value: Value,
}

impl Data {
    /// A value that `schema` describes.
    pub fn new(schema: Schema, value: Value) -> Self {
        Self {
            schema: Some(schema),
            value,
        }
    }

    /// A value without a schema.
    pub fn schemaless(value: Value) -> Self {
        Self {
            schema: None,
            value,
        }
    }

    /// A string that is never null.
    pub fn text(text: impl Into<String>) -> Self {
        Self::new(Schema::new(Kind::Text), Value::Text(text.into()))
    }

    /// Bytes or null, as Kafka stores them.
    pub fn bytes(bytes: Option<Bytes>) -> Self {
        Self::new(
            Schema::new(Kind::Bytes).optional(),
            bytes.map_or(Value::Null, Value::Bytes),
        )
    }

    /// The schema.
    pub fn schema(&self) -> Option<&Schema> {
        self.schema.as_ref()
    }

    /// The value.
    pub fn value(&self) -> &Value {
        &self.value
    }

    /// The value, without its schema.
    pub fn into_value(self) -> Value {
        self.value
    }
}
