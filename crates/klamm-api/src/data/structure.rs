//! Named fields that a schema describes.

use super::{Kind, Schema, StructField, Value};
use crate::{Error, Result};

/// One value for each field of a struct schema.
///
/// ```
/// # use klamm_api::{Schema, Struct};
/// let schema = Schema::structure([("id", Schema::INT64), ("note", Schema::TEXT.optional())])?;
/// let row = Struct::new(&schema)?.with("id", 7_i64)?;
/// assert_eq!(row.get("id").and_then(|id| id.as_i64()), Some(7));
/// assert!(row.with("id", "seven").is_err());
/// # Ok::<(), klamm_api::Error>(())
/// ```
#[derive(Debug, Clone, PartialEq)]
pub struct Struct {
    schema: Schema,
    values: Box<[Value]>,
}

impl Struct {
    /// A struct whose fields are all null until they are set.
    pub fn new(schema: &Schema) -> Result<Self> {
        Self::from_values(schema.clone(), vec![Value::Null; schema.fields().len()])
    }

    /// Takes the values in the order of the fields. It checks their number only: see [`Schema::check`].
    pub fn from_values(schema: Schema, values: Vec<Value>) -> Result<Self> {
        let (kind, fields, given) = (schema.kind(), schema.fields().len(), values.len());
        if kind != Kind::Struct {
            return Err(Error::new(format!(
                "a struct cannot have a schema of type {kind}"
            )));
        }
        if fields != given {
            return Err(Error::new(format!(
                "a struct of {fields} fields got {given} values"
            )));
        }
        let values = values.into();
        Ok(Self { schema, values })
    }

    /// The schema.
    pub fn schema(&self) -> &Schema {
        &self.schema
    }

    /// The value of a field as it was set, so a null is not replaced by the field's default.
    pub fn get(&self, name: &str) -> Option<&Value> {
        self.schema.place_of(name).map(|place| &self.values[place])
    }

    /// Sets a field to a value that fits its schema.
    pub fn set(&mut self, name: &str, value: impl Into<Value>) -> Result<()> {
        let unknown = || Error::new(format!("the struct has no field {name}"));
        let (place, value) = (
            self.schema.place_of(name).ok_or_else(unknown)?,
            value.into(),
        );
        self.schema.fields()[place].check(&value)?;
        self.values[place] = value;
        Ok(())
    }

    /// Like [`set`](Self::set), for a chain of calls.
    pub fn with(mut self, name: &str, value: impl Into<Value>) -> Result<Self> {
        self.set(name, value).map(|()| self)
    }

    /// Each field with its value.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&StructField, &Value)> {
        self.schema.fields().iter().zip(&self.values)
    }

    /// The values, in the order of the fields.
    pub fn values(&self) -> &[Value] {
        &self.values
    }

    /// The values, for changes that still fit the fields.
    pub fn values_mut(&mut self) -> &mut [Value] {
        &mut self.values
    }

    /// The schema and the values.
    pub fn into_parts(self) -> (Schema, Vec<Value>) {
        (self.schema, self.values.into())
    }
}
