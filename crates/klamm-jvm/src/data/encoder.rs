//! Writing one message.

use klamm_api::{Bytes, Data, Error, Kind, Result, Schema, Value};

use super::{KINDS, NEW, NONE, Schemas, deeper, tag};
use crate::wire::Writer;

pub(crate) struct Encoder<'a> {
    schemas: &'a mut Schemas,
    out: Writer,
}

impl<'a> Encoder<'a> {
    pub fn new(schemas: &'a mut Schemas) -> Self {
        let out = Writer::default();
        Self { schemas, out }
    }

    pub fn finish(self) -> Bytes {
        self.out.finish()
    }

    pub fn flag(&mut self, flag: bool) {
        self.out.int8(flag.into());
    }

    /// No frame has room for more than an `i32` can count.
    pub fn count(&mut self, count: usize) {
        self.out.int32(count as i32);
    }

    pub fn optional_int32(&mut self, number: Option<i32>) {
        self.flag(number.is_some());
        if let Some(number) = number {
            self.out.int32(number);
        }
    }

    pub fn optional_int64(&mut self, number: Option<i64>) {
        self.flag(number.is_some());
        if let Some(number) = number {
            self.out.int64(number);
        }
    }

    pub fn bytes(&mut self, bytes: Option<&[u8]>) {
        self.out.bytes(bytes);
    }

    pub fn text(&mut self, text: &str) {
        self.bytes(Some(text.as_bytes()));
    }

    pub fn data(&mut self, data: &Data) -> Result<()> {
        match data.schema() {
            Some(schema) => _ = self.schema(schema, 0)?,
            None => self.out.int32(NONE),
        }
        self.value(data.value(), 0)
    }

    /// Returns the number of its levels.
    fn schema(&mut self, schema: &Schema, depth: usize) -> Result<usize> {
        if let Some(&number) = self.schemas.numbers.get(schema) {
            self.count(number);
            return Ok(self.schemas.by_number[number].1);
        }
        let depth = deeper(depth)?;
        let kind = KINDS.iter().position(|kind| *kind == schema.kind());
        let kind = kind.ok_or_else(|| unknown(schema.kind().name()))?;
        self.out.int32(NEW);
        self.out.int8(kind as i8);
        self.flag(schema.is_optional());
        self.bytes(schema.name().map(str::as_bytes));
        self.optional_int32(schema.version());
        self.bytes(schema.doc().map(str::as_bytes));
        self.count(schema.parameters().len());
        for (name, value) in schema.parameters() {
            self.text(name);
            self.text(value);
        }
        let mut below = 0;
        for part in schema.keys().into_iter().chain(schema.items()) {
            below = below.max(self.schema(part, depth)?);
        }
        if schema.kind() == Kind::Struct {
            self.count(schema.fields().len());
        }
        for field in schema.fields() {
            self.text(field.name());
            below = below.max(self.schema(field.schema(), depth)?);
        }
        self.value(schema.default_value().unwrap_or(&Value::Null), depth)?;
        self.schemas.add(schema, below)
    }

    fn value(&mut self, value: &Value, depth: usize) -> Result<()> {
        match value {
            Value::Null => self.out.int8(tag::NULL),
            Value::Boolean(false) => self.out.int8(tag::FALSE),
            Value::Boolean(true) => self.out.int8(tag::TRUE),
            Value::Int8(number) => self.tag(tag::INT8).int8(*number),
            Value::Int16(number) => self.tag(tag::INT16).int32((*number).into()),
            Value::Int32(number) => self.tag(tag::INT32).int32(*number),
            Value::Int64(number) => self.tag(tag::INT64).int64(*number),
            Value::Float32(number) => self.tag(tag::FLOAT32).int32(number.to_bits() as i32),
            Value::Float64(number) => self.tag(tag::FLOAT64).int64(number.to_bits() as i64),
            Value::Text(text) => self.tag(tag::TEXT).bytes(Some(text.as_bytes())),
            Value::Bytes(bytes) => self.tag(tag::BYTES).bytes(Some(&bytes[..])),
            Value::Decimal(decimal) => {
                let unscaled = decimal.to_be_bytes();
                self.tag(tag::DECIMAL).bytes(Some(&unscaled[..]));
                self.out.int32(decimal.scale());
            }
            Value::Date(days) => self.tag(tag::DATE).int32(*days),
            Value::Time(ms) => self.tag(tag::TIME).int32(*ms),
            Value::Timestamp(ms) => self.tag(tag::TIMESTAMP).int64(*ms),
            Value::Array(items) => {
                self.tag(tag::ARRAY).int32(items.len() as i32);
                return self.values(items, depth);
            }
            Value::Map(map) => {
                self.tag(tag::MAP).int32(map.len() as i32);
                return self.values(map.iter().flat_map(|(key, value)| [key, value]), depth);
            }
            Value::Struct(fields) => {
                self.out.int8(tag::STRUCT);
                self.schema(fields.schema(), depth)?;
                return self.values(fields.values(), depth);
            }
            other => return Err(unknown(other.type_name())),
        }
        Ok(())
    }

    fn values<'v>(&mut self, all: impl IntoIterator<Item = &'v Value>, depth: usize) -> Result<()> {
        let depth = deeper(depth)?;
        all.into_iter().try_for_each(|one| self.value(one, depth))
    }

    fn tag(&mut self, tag: i8) -> &mut Writer {
        self.out.int8(tag);
        &mut self.out
    }
}

fn unknown(kind: &str) -> Error {
    Error::new(format!("Java's plugins have no type {kind}"))
}
