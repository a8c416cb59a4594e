//! From a value to bytes, by a Connect schema and the Avro schema that was made from it.

use klamm_api::{Decimal, Error, Map, Result, Schema, Struct, Value};

use super::in_field;
use super::output::Output;
use crate::mapping::is_union;
use crate::schema::{Avro, Field, Shape, Type, TypeId};

pub struct Encoder<'a> {
    pub avro: &'a Avro,
    /// Whether an optional field's null stays null when the field has a default.
    pub keep_nulls: bool,
}

fn misfit(schema: &Schema, value: &Value) -> Error {
    let wanted = schema.logical().map(|own| own.name());
    Error::new(format!(
        "found {} where the schema requires {}",
        value.type_name(),
        wanted.unwrap_or(schema.kind().name())
    ))
}

impl Encoder<'_> {
    /// Goes no deeper than the schemas, which are bounded.
    pub fn write(
        &self,
        out: &mut Vec<u8>,
        id: TypeId,
        schema: &Schema,
        value: &Value,
    ) -> Result<()> {
        let own = &self.avro[id];
        let unfit = || misfit(schema, value);
        let items = || schema.items().ok_or_else(unfit);
        if let Shape::Union(branches) = &own.shape {
            return self.union(out, branches, schema, value);
        }
        if (value.kind(), value.logical()) != (Some(schema.kind()), schema.logical()) {
            return Err(unfit());
        }
        match (&own.shape, value) {
            (Shape::Record(fields), Value::Struct(row)) => self.record(out, fields, schema, row),
            (Shape::Array(of), Value::Array(all)) => {
                let items = items()?;
                out.items(all.iter(), |out, item| self.write(out, *of, items, item))
            }
            (Shape::Array(entry), Value::Map(map)) => self.entries(out, *entry, schema, map),
            (Shape::Map(of), Value::Map(map)) => {
                let items = items()?;
                out.items(map.iter(), |out, (key, item)| {
                    let text = key.as_str().ok_or_else(|| misfit(&Schema::TEXT, key))?;
                    out.sized(text.as_bytes());
                    self.write(out, *of, items, item)
                })
            }
            _ => scalar(out, own, value).ok_or_else(unfit)?,
        }
    }

    fn union(
        &self,
        out: &mut Vec<u8>,
        branches: &[TypeId],
        declared: &Schema,
        whole: &Value,
    ) -> Result<()> {
        let (place, schema, value) = match whole {
            Value::Struct(row) if is_union(declared) => {
                let mut fields = row_of(declared, row)?.enumerate();
                let set = fields.find(|(_, (_, value))| !value.is_null());
                if fields.any(|(_, (_, value))| !value.is_null()) {
                    return Err(Error::new("a union has more than one field set"));
                }
                set.map_or((0, declared, &Value::Null), |(at, (s, v))| (at, s, v))
            }
            Value::Null => (0, declared, whole),
            _ if is_union(declared) => return Err(misfit(declared, whole)),
            _ => (0, declared, whole),
        };
        let fits = |(_, id): &(usize, &TypeId)| self.avro.is_null(**id) == value.is_null();
        let branch = branches.iter().enumerate().filter(fits).nth(place);
        let (index, id) = branch.ok_or_else(|| misfit(schema, value))?;
        out.count(index);
        match value {
            Value::Null => Ok(()),
            _ => self.write(out, *id, schema, value),
        }
    }

    fn record(
        &self,
        out: &mut Vec<u8>,
        fields: &[Field],
        schema: &Schema,
        row: &Struct,
    ) -> Result<()> {
        for (field, (schema, value)) in fields.iter().zip(row_of(schema, row)?) {
            let value = match value {
                Value::Null if !(self.keep_nulls && schema.is_optional()) => {
                    schema.default_value().unwrap_or(value)
                }
                _ => value,
            };
            let written = self.write(out, field.of, schema, value);
            written.map_err(|error| in_field(error, &field.name, 0))?;
        }
        Ok(())
    }

    fn entries(&self, out: &mut Vec<u8>, entry: TypeId, schema: &Schema, map: &Map) -> Result<()> {
        let parts = (&self.avro[entry].shape, schema.keys(), schema.items());
        let (Shape::Record(fields), Some(keys), Some(items)) = parts else {
            return Err(Error::new("found map where the schema requires array"));
        };
        out.items(map.iter(), |out, (key, item)| {
            let mut pair = fields.iter().zip([(keys, key), (items, item)]);
            pair.try_for_each(|(field, (schema, value))| self.write(out, field.of, schema, value))
        })
    }
}

/// The values of a struct that has the fields of `schema`, each with its own schema.
fn row_of<'a>(
    schema: &'a Schema,
    row: &'a Struct,
) -> Result<impl Iterator<Item = (&'a Schema, &'a Value)>> {
    let (wanted, found) = (schema.fields(), row.schema().fields());
    if !std::ptr::eq(wanted, found) && wanted != found {
        return Err(Error::new(
            "found a struct with other fields than the schema requires",
        ));
    }
    Ok(wanted.iter().map(|field| field.schema()).zip(row.values()))
}

/// `None` if the value is not of this type.
fn scalar(out: &mut Vec<u8>, own: &Type, value: &Value) -> Option<Result<()>> {
    match (&own.shape, value) {
        (Shape::Boolean, Value::Boolean(flag)) => out.push((*flag).into()),
        (Shape::Int, Value::Date(number) | Value::Time(number)) => out.long((*number).into()),
        (Shape::Long, Value::Timestamp(number)) => out.long(*number),
        (Shape::Int | Shape::Long, _) => out.long(value.as_i64()?),
        (Shape::Float, Value::Float32(number)) => out.extend(number.to_le_bytes()),
        (Shape::Double, Value::Float64(number)) => out.extend(number.to_le_bytes()),
        (Shape::String, Value::Text(text)) => out.sized(text.as_bytes()),
        (Shape::Bytes, Value::Bytes(bytes)) => out.sized(bytes),
        (Shape::Bytes | Shape::Fixed(_), Value::Decimal(number)) => {
            return Some(decimal(out, own, number));
        }
        (Shape::Fixed(size), Value::Bytes(bytes)) => return Some(fixed(out, *size, bytes)),
        (Shape::Enum(symbols), Value::Text(text)) => {
            let unknown = || Error::new(format!("the value is no symbol of {}", own.label()));
            let place = symbols.place_of(text).ok_or_else(unknown);
            return Some(place.map(|place| out.count(place)));
        }
        _ => return None,
    }
    Some(Ok(()))
}

fn fixed(out: &mut Vec<u8>, size: usize, bytes: &[u8]) -> Result<()> {
    if bytes.len() != size {
        return Err(Error::new(format!(
            "found {} bytes where the schema requires {size}",
            bytes.len()
        )));
    }
    out.extend_from_slice(bytes);
    Ok(())
}

fn decimal(out: &mut Vec<u8>, own: &Type, number: &Decimal) -> Result<()> {
    if own.scale != Some(number.scale()) {
        return Err(Error::new(format!(
            "found a decimal of scale {} where the schema requires {}",
            number.scale(),
            own.scale.unwrap_or(0)
        )));
    }
    let bytes = number.to_be_bytes();
    match own.shape {
        Shape::Fixed(size) => fixed(out, size, &widen(bytes, size)),
        _ => {
            out.sized(&bytes);
            Ok(())
        }
    }
}

/// Extends the sign of a number in two's complement to `size` bytes.
pub fn widen(bytes: Vec<u8>, size: usize) -> Vec<u8> {
    let negative = bytes.first().is_some_and(|first| *first >= 0x80);
    let mut wide = vec![if negative { 0xff } else { 0 }; size.saturating_sub(bytes.len())];
    wide.extend(bytes);
    wide
}
