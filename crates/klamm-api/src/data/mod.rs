//! Connect's data model: values, and the schemas that describe them.

mod check;
mod decimal;
mod map;
mod schema;
mod structure;
mod text;
mod value;

use bytes::Bytes;

pub use self::decimal::Decimal;
pub use self::map::Map;
pub use self::schema::{Kind, Logical, Schema, StructField};
pub use self::structure::Struct;
pub use self::text::Text;
pub use self::value::Value;

/// How deep the built-in plugins let values and schemas nest. Deeper data fails its record.
pub const MAX_DEPTH: usize = 1000;

/// A value and its schema, if it has one. The default is a null without a schema.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Data {
    schema: Option<Schema>,
    value: Value,
}

impl Data {
    /// A value, with a [`Schema`] or an `Option` of one.
    pub fn new(schema: impl Into<Option<Schema>>, value: impl Into<Value>) -> Self {
        Self {
            schema: schema.into(),
            value: value.into(),
        }
    }

    /// A value without a schema.
    pub fn schemaless(value: impl Into<Value>) -> Self {
        Self::new(None, value)
    }

    /// A string that is never null.
    pub fn text(text: impl Into<Text>) -> Self {
        Self::new(Schema::TEXT, text.into())
    }

    /// Bytes or null, as Kafka stores them.
    pub fn bytes(bytes: Option<Bytes>) -> Self {
        Self::new(Schema::BYTES.optional(), bytes)
    }

    /// The schema.
    pub fn schema(&self) -> Option<&Schema> {
        self.schema.as_ref()
    }

    /// The value.
    pub fn value(&self) -> &Value {
        &self.value
    }

    /// The value, for a change that still fits the schema.
    pub fn value_mut(&mut self) -> &mut Value {
        &mut self.value
    }

    /// The value, without its schema.
    pub fn into_value(self) -> Value {
        self.value
    }

    /// The schema and the value.
    pub fn into_parts(self) -> (Option<Schema>, Value) {
        (self.schema, self.value)
    }
}

impl From<Struct> for Data {
    fn from(value: Struct) -> Self {
        Self::new(value.schema().clone(), value)
    }
}
