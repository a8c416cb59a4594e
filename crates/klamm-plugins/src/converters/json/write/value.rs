//! Values as JSON, checked against their schema on the way.

use base64::prelude::{BASE64_STANDARD, Engine};
use klamm_api::{Decimal, Error, Kind, Logical, Map, Result, Schema, Struct, Value};

use super::string::string;
use super::{ARRAY, Document, OBJECT};
use crate::converters::json::syntax::{scale, time_of_day, wanted};
use crate::converters::unwritable;
use crate::text::calendar::MILLIS_PER_DAY;
use crate::text::limits::deeper;
use crate::text::{instant, integer, scalar};

impl Document<'_> {
    pub(super) fn value(
        &mut self,
        schema: Option<&Schema>,
        value: &Value,
        depth: usize,
    ) -> Result<()> {
        if let Some(schema) = schema
            && (value.kind() != Some(schema.kind()) || schema.logical().is_some())
        {
            return self.special(schema, value, depth);
        }
        match value {
            Value::Text(text) => string(self.out, text),
            Value::Int64(number) => integer(self.out, *number),
            Value::Float32(number) if !number.is_finite() => self.quoted(value)?,
            Value::Float64(number) if !number.is_finite() => self.quoted(value)?,
            Value::Bytes(bytes) => self.base64(bytes),
            Value::Array(items) => self.array(schema, items, deeper(depth)?)?,
            Value::Map(map) => self.map(schema, map, deeper(depth)?)?,
            Value::Struct(fields) => match schema {
                Some(schema) => self.structure(schema, fields, deeper(depth)?)?,
                None => return Err(misplaced(None, value)),
            },
            Value::Decimal(_) | Value::Date(_) | Value::Time(_) | Value::Timestamp(_) => {
                return Err(misplaced(schema, value));
            }
            _ => scalar(self.out, value)?,
        }
        Ok(())
    }

    /// A null, a logical type, or a value that does not fit.
    fn special(&mut self, schema: &Schema, value: &Value, depth: usize) -> Result<()> {
        match (schema.logical(), value, instant(value)) {
            (_, Value::Null, _) => match self.default(schema) {
                Some(default) => self.value(Some(schema), default, depth)?,
                None if schema.is_optional() => self.out.push_str("null"),
                None => return Err(misplaced(Some(schema), value)),
            },
            (Some(Logical::Decimal), Value::Decimal(_), _) if self.options.numeric_decimals => {
                scalar(self.out, value)?
            }
            (Some(Logical::Decimal), Value::Decimal(number), _) => self.unscaled(schema, number)?,
            (Some(Logical::Timestamp), _, Some(millis)) => integer(self.out, millis),
            (Some(Logical::Time), _, Some(millis)) => {
                integer(self.out, time_of_day(millis)?.into())
            }
            (Some(Logical::Date), _, Some(millis)) => {
                let days = i32::try_from(millis / MILLIS_PER_DAY).ok();
                let days = days.filter(|_| millis % MILLIS_PER_DAY == 0);
                let days = days.ok_or_else(|| misplaced(Some(schema), value))?;
                integer(self.out, days.into());
            }
            _ => return Err(misplaced(Some(schema), value)),
        }
        Ok(())
    }

    fn default<'s>(&self, schema: &'s Schema) -> Option<&'s Value> {
        schema.default_value().filter(|_| self.options.defaults)
    }

    fn array(&mut self, schema: Option<&Schema>, items: &[Value], depth: usize) -> Result<()> {
        let schema = schema.and_then(Schema::items);
        self.list(ARRAY, items, |own, item| own.value(schema, item, depth))
    }

    fn map(&mut self, schema: Option<&Schema>, map: &Map, depth: usize) -> Result<()> {
        let (keys, values) = (
            schema.and_then(Schema::keys),
            schema.and_then(Schema::items),
        );
        let textual = keys.map(|keys| keys.kind() == Kind::Text);
        if textual != Some(false) && map.iter().all(|(key, _)| matches!(key, Value::Text(_))) {
            return self.list(OBJECT, map.iter(), |own, (key, value)| {
                string(own.out, key.as_str().unwrap_or_default());
                own.out.push(':');
                own.value(values, value, depth)
            });
        }
        match keys.filter(|_| textual == Some(true)) {
            Some(keys) => self.map(schema, &self.name_nulls(keys, map)?, depth),
            None => self.list(ARRAY, map.iter(), |own, (key, value)| {
                let (pair, depth) = ([(keys, key), (values, value)], deeper(depth)?);
                own.list(ARRAY, pair, |own, (schema, it)| {
                    own.value(schema, it, depth)
                })
            }),
        }
    }

    /// An object has no null key, so that becomes the default or the word.
    fn name_nulls(&self, keys: &Schema, map: &Map) -> Result<Map> {
        let name = |key: &Value| match (key, self.default(keys)) {
            (Value::Null, Some(text @ Value::Text(_))) | (text @ Value::Text(_), _) => {
                Ok(text.clone())
            }
            (Value::Null, None) if keys.is_optional() => Ok("null".into()),
            _ => Err(misplaced(Some(keys), key).context("a map's key")),
        };
        map.iter()
            .map(|(key, value)| Ok((name(key)?, value.clone())))
            .collect()
    }

    fn structure(&mut self, schema: &Schema, fields: &Struct, depth: usize) -> Result<()> {
        let (declared, own) = (schema.fields(), fields.schema().fields());
        if !std::ptr::eq(declared, own) && declared != own {
            return Err(Error::new(
                "found a struct with other fields than its schema has",
            ));
        }
        self.list(
            OBJECT,
            own.iter().zip(fields.values()),
            |own, (field, value)| {
                string(own.out, field.name());
                own.out.push(':');
                let written = own.value(Some(field.schema()), value, depth);
                written.map_err(|error| error.context(format_args!("field {}", field.name())))
            },
        )
    }

    fn unscaled(&mut self, schema: &Schema, number: &Decimal) -> Result<()> {
        let (found, scale) = (number.scale(), scale(schema)?);
        if found != scale {
            return Err(Error::new(format!(
                "found a Decimal of scale {found} where the scale must be {scale}"
            )));
        }
        self.base64(&number.to_be_bytes());
        Ok(())
    }

    fn base64(&mut self, bytes: &[u8]) {
        self.out.push('"');
        BASE64_STANDARD.encode_string(bytes, self.out);
        self.out.push('"');
    }

    fn quoted(&mut self, value: &Value) -> Result<()> {
        self.out.push('"');
        scalar(self.out, value)?;
        self.out.push('"');
        Ok(())
    }
}

#[cold]
fn misplaced(schema: Option<&Schema>, value: &Value) -> Error {
    match schema {
        Some(schema) => unwritable(value, wanted(schema)),
        None => Error::new(format!(
            "a {} cannot be written without a schema",
            value.type_name()
        )),
    }
}
