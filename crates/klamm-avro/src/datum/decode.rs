//! From bytes to a value, by an Avro schema and the Connect schema that was made from it.

use klamm_api::{Decimal, Kind, Logical, Map, Result, Schema, Struct, Value};

use super::input::{Input, damaged};
use super::{deeper, in_field};
use crate::schema::{Avro, Field, Shape, Type, TypeId};

/// Without a `schema`, records become maps, a union its branch's value, and decimals text.
pub fn decode(
    input: &mut Input<'_>,
    avro: &Avro,
    id: TypeId,
    schema: Option<&Schema>,
) -> Result<Value> {
    Decoder { input, avro }.any(id, schema, 0)
}

/// Reads past a value that stands `depth` levels deep.
pub(super) fn skip(input: &mut Input<'_>, avro: &Avro, id: TypeId, depth: usize) -> Result<()> {
    Decoder { input, avro }.any(id, None, depth).map(drop)
}

struct Decoder<'a, 'b> {
    input: &'a mut Input<'b>,
    avro: &'a Avro,
}

fn field_schema(schema: Option<&Schema>, place: usize) -> Option<&Schema> {
    Some(schema?.fields().get(place)?.schema())
}

impl Decoder<'_, '_> {
    fn any(&mut self, id: TypeId, schema: Option<&Schema>, depth: usize) -> Result<Value> {
        let own = &self.avro[id];
        match &own.shape {
            Shape::Union(branches) => self.union(branches, schema, depth),
            Shape::Record(fields) => self.record(fields, schema, depth),
            Shape::Array(entry) => match schema.filter(|own| own.kind() == Kind::Map) {
                Some(map) => self.entries(*entry, map, depth),
                None => self.array(*entry, schema.and_then(Schema::items), depth),
            },
            Shape::Map(of) => self.map(*of, schema.and_then(Schema::items), depth),
            _ => scalar(self.input, own, schema),
        }
    }

    fn union(&mut self, all: &[TypeId], schema: Option<&Schema>, depth: usize) -> Result<Value> {
        let (index, &id) = self.input.choice(all)?;
        match schema {
            Some(union) if !self.avro.is_null(id) && self.avro.only_branch(all).is_none() => {
                let earlier = all[..index].iter().filter(|id| !self.avro.is_null(**id));
                self.branch(id, union, earlier.count(), depth)
            }
            _ => self.any(id, schema, depth),
        }
    }

    /// The struct that stands for a union, with only the field at `place` set.
    fn branch(&mut self, id: TypeId, union: &Schema, place: usize, depth: usize) -> Result<Value> {
        self.input.spend(union.fields().len())?;
        let mut row = Struct::new(union)?;
        row.values_mut()[place] = self.any(id, field_schema(Some(union), place), depth)?;
        Ok(row.into())
    }

    fn record(&mut self, fields: &[Field], schema: Option<&Schema>, depth: usize) -> Result<Value> {
        let depth = deeper(depth)?;
        self.input.spend(fields.len())?;
        let mut values = Vec::with_capacity(fields.len());
        for (place, field) in fields.iter().enumerate() {
            match self.any(field.of, field_schema(schema, place), depth) {
                Ok(value) => values.push(value),
                Err(error) => return Err(in_field(error, &field.name, depth)),
            }
        }
        assemble(fields, schema, values)
    }

    fn array(&mut self, of: TypeId, items: Option<&Schema>, depth: usize) -> Result<Value> {
        let (depth, mut all) = (deeper(depth)?, Vec::new());
        while let count @ 1.. = self.input.block()? {
            all.reserve(count);
            for _ in 0..count {
                all.push(self.any(of, items, depth)?);
            }
        }
        Ok(Value::Array(all))
    }

    fn map(&mut self, of: TypeId, items: Option<&Schema>, depth: usize) -> Result<Value> {
        let (depth, mut all) = (deeper(depth)?, Vec::new());
        while let count @ 1.. = self.input.block()? {
            for _ in 0..count {
                all.push((Value::Text(self.input.text()?), self.any(of, items, depth)?));
            }
        }
        Ok(Map::from(all).into())
    }

    fn entries(&mut self, entry: TypeId, map: &Schema, depth: usize) -> Result<Value> {
        let (avro, depth, mut all) = (self.avro, deeper(depth)?, Vec::new());
        let [key, value] = avro.entry_types(entry)?;
        while let count @ 1.. = self.input.block()? {
            self.input.spend(count)?;
            for _ in 0..count {
                let read =
                    |input: &mut Input<'_>| Decoder { input, avro }.any(key, map.keys(), depth);
                all.push((self.input.key(read)?, self.any(value, map.items(), depth)?));
            }
        }
        Ok(Map::from(all).into())
    }
}

fn assemble(fields: &[Field], schema: Option<&Schema>, values: Vec<Value>) -> Result<Value> {
    let names = fields.iter().map(|field| field.name.clone());
    Ok(match schema {
        Some(schema) => Struct::from_values(schema.clone(), values)?.into(),
        None => Map::from_iter(names.zip(values)).into(),
    })
}

fn scalar(input: &mut Input<'_>, own: &Type, schema: Option<&Schema>) -> Result<Value> {
    let (kind, logical) = (schema.map(Schema::kind), schema.and_then(Schema::logical));
    Ok(match &own.shape {
        Shape::Null => Value::Null,
        Shape::Boolean => input.boolean()?.into(),
        Shape::Int => match (kind, logical) {
            (_, Some(Logical::Date)) => Value::Date(input.integer()?),
            (_, Some(Logical::Time)) => Value::Time(input.integer()?),
            (Some(Kind::Int8), _) => Value::Int8(input.integer()?),
            (Some(Kind::Int16), _) => Value::Int16(input.integer()?),
            _ => Value::Int32(input.integer()?),
        },
        Shape::Long if logical.is_some() => Value::Timestamp(input.long()?),
        Shape::Long => input.long()?.into(),
        Shape::Float => input.float()?.into(),
        Shape::Double => input.double()?.into(),
        Shape::String => input.text()?.into(),
        Shape::Enum(symbols) => input.choice(&symbols.all)?.1.clone().into(),
        Shape::Bytes | Shape::Fixed(_) => {
            let bytes = match own.shape {
                Shape::Fixed(size) => input.take(size)?,
                _ => input.sized()?,
            };
            match (own.scale.or_else(|| logical.and(schema)?.scale()), schema) {
                (None, _) => input.share(bytes).into(),
                (Some(scale), Some(_)) => Decimal::from_be_bytes(bytes, scale)?.into(),
                (Some(scale), None) => Decimal::from_be_bytes(bytes, scale)?.to_string().into(),
            }
        }
        _ => return Err(damaged("a container stands where none can")),
    })
}
