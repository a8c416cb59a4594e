//! Reading one message. No count is trusted with memory, so the message's size bounds what it can become.

use klamm_api::{Bytes, Data, Decimal, Error, Kind, Map, Result, Schema, Struct, Text, Value};

use super::{KINDS, NEW, NONE, Schemas, deeper, tag};
use crate::wire::Reader;

pub(crate) struct Decoder<'a> {
    schemas: &'a mut Schemas,
    input: Reader,
}

impl<'a> Decoder<'a> {
    pub fn new(schemas: &'a mut Schemas, bytes: Bytes) -> Self {
        let input = Reader::new(bytes);
        Self { schemas, input }
    }

    pub fn flag(&mut self) -> Result<bool> {
        Ok(self.input.int8()? != 0)
    }

    pub fn optional_int32(&mut self) -> Result<Option<i32>> {
        self.flag()?.then(|| self.input.int32()).transpose()
    }

    pub fn optional_int64(&mut self) -> Result<Option<i64>> {
        self.flag()?.then(|| self.input.int64()).transpose()
    }

    pub fn bytes(&mut self) -> Result<Option<Bytes>> {
        self.input.bytes()
    }

    pub fn optional_text(&mut self) -> Result<Option<Text>> {
        let text = self.bytes()?.map(Text::from_utf8);
        text.transpose().map_err(|_| malformed("text"))
    }

    pub fn text(&mut self) -> Result<Text> {
        self.optional_text()?.ok_or_else(|| malformed("text"))
    }

    /// A count, and then as many items.
    pub fn list<T>(&mut self, mut item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        (0..self.input.int32()?).map(|_| item(self)).collect()
    }

    pub fn data(&mut self) -> Result<Data> {
        let schema = match self.input.int32()? {
            NONE => None,
            number => Some(self.numbered(number, 0)?.0),
        };
        Ok(Data::new(schema, self.value(0)?))
    }

    /// A part of another schema. `below` grows to the number of its levels.
    fn schema(&mut self, depth: usize, below: &mut usize) -> Result<Schema> {
        let number = self.input.int32()?;
        let (schema, levels) = self.numbered(number, depth)?;
        *below = levels.max(*below);
        Ok(schema)
    }

    fn numbered(&mut self, number: i32, depth: usize) -> Result<(Schema, usize)> {
        if number == NEW {
            return self.definition(deeper(depth)?);
        }
        let known = self.schemas.by_number.get(number as usize);
        known.cloned().ok_or_else(|| malformed("schema"))
    }

    fn definition(&mut self, depth: usize) -> Result<(Schema, usize)> {
        let kind = KINDS.get(self.input.int8()? as usize);
        let kind = *kind.ok_or_else(|| malformed("schema"))?;
        let (optional, name) = (self.flag()?, self.optional_text()?);
        let (version, doc) = (self.optional_int32()?, self.optional_text()?);
        let parameters = self.list(|own| Ok((own.text()?, own.optional_text()?)))?;
        let mut below = 0;
        let mut schema = match kind {
            Kind::Array => Schema::array(self.schema(depth, &mut below)?),
            Kind::Map => Schema::map(
                self.schema(depth, &mut below)?,
                self.schema(depth, &mut below)?,
            ),
            Kind::Struct => {
                let field = |own: &mut Self| Ok((own.text()?, own.schema(depth, &mut below)?));
                Schema::structure(self.list(field)?)?
            }
            other => Schema::primitive(other).ok_or_else(|| malformed("schema"))?,
        };
        if let Some(name) = name {
            schema = schema.with_name(name);
        }
        if let Some(version) = version {
            schema = schema.with_version(version);
        }
        if let Some(doc) = doc {
            schema = schema.with_doc(doc);
        }
        let set = (parameters.into_iter()).filter_map(|(name, value)| Some((name, value?)));
        let schema =
            (schema.with_optional(optional).with_parameters(set)).with_default(self.value(depth)?);
        let levels = self.schemas.add(&schema, below)?;
        Ok((schema, levels))
    }

    fn value(&mut self, depth: usize) -> Result<Value> {
        Ok(match self.input.int8()? {
            tag::NULL => Value::Null,
            tag::FALSE => Value::Boolean(false),
            tag::TRUE => Value::Boolean(true),
            tag::INT8 => Value::Int8(self.input.int8()?),
            tag::INT16 => Value::Int16(self.input.int32()? as i16),
            tag::INT32 => Value::Int32(self.input.int32()?),
            tag::INT64 => Value::Int64(self.input.int64()?),
            tag::FLOAT32 => Value::Float32(f32::from_bits(self.input.int32()? as u32)),
            tag::FLOAT64 => Value::Float64(f64::from_bits(self.input.int64()? as u64)),
            tag::TEXT => self.text()?.into(),
            tag::BYTES => self.bytes()?.into(),
            tag::DECIMAL => {
                let unscaled = self.bytes()?.unwrap_or_default();
                Decimal::from_be_bytes(&unscaled, self.input.int32()?)?.into()
            }
            tag::DATE => Value::Date(self.input.int32()?),
            tag::TIME => Value::Time(self.input.int32()?),
            tag::TIMESTAMP => Value::Timestamp(self.input.int64()?),
            tag::ARRAY => {
                let depth = deeper(depth)?;
                self.list(|own| own.value(depth))?.into()
            }
            tag::MAP => {
                let depth = deeper(depth)?;
                Map::from(self.list(|own| Ok((own.value(depth)?, own.value(depth)?)))?).into()
            }
            tag::STRUCT => {
                let (schema, depth) = (self.schema(depth, &mut 0)?, deeper(depth)?);
                let values = schema.fields().iter().map(|_| self.value(depth));
                let values = values.collect::<Result<_>>()?;
                Struct::from_values(schema, values)?.into()
            }
            _ => return Err(malformed("value")),
        })
    }
}

fn malformed(what: &str) -> Error {
    Error::new(format!("a Java plugin gave a malformed {what}"))
}
