//! A Connect schema's default as the JSON that an Avro schema holds.

use klamm_api::{Error, Kind, Result, Schema, Value};
use serde_json::Number;

use super::{Options, fixed_size, has_text_keys, is_union};
use crate::datum::widen;
use crate::schema::{Json, MAX_NESTING, Members, names};

pub struct Spelled {
    pub json: Json,
    /// Whether Avro takes it as a field's default, which must be of the first branch of each union in it.
    pub suits_field: bool,
}

/// The default of `schema`, if it has one.
pub fn spell(schema: &Schema, options: Options) -> Result<Option<Spelled>> {
    let Some(value) = schema.default_value() else {
        return Ok(None);
    };
    let checked = schema.check(value);
    checked.map_err(|error| error.context("the default does not fit its schema"))?;
    let mut speller = Speller {
        options,
        suits_field: true,
    };
    let json = speller.any(schema, value, 0)?;
    let suits_field = speller.suits_field;
    Ok(Some(Spelled { json, suits_field }))
}

/// Whether the union of an optional schema starts with null.
pub fn null_comes_first(schema: &Schema) -> bool {
    schema.default_value().is_none() || schema.kind() == Kind::Struct
}

struct Speller {
    options: Options,
    suits_field: bool,
}

impl Speller {
    fn any(&mut self, schema: &Schema, value: &Value, depth: usize) -> Result<Json> {
        if depth > MAX_NESTING {
            return Err(Error::new("the default nests too deep"));
        }
        self.suits_field &= !schema.is_optional() || null_comes_first(schema) == value.is_null();
        let (keys, items) = (schema.keys(), schema.items());
        let mut inner =
            |of: Option<&Schema>, value| self.any(of.unwrap_or(schema), value, depth + 1);
        Ok(match value {
            Value::Array(all) => {
                let all = all.iter().map(|item| inner(items, item));
                Json::Array(all.collect::<Result<_>>()?)
            }
            Value::Map(map) if has_text_keys(schema) => {
                let mut members = Members::default();
                for (key, item) in map.iter() {
                    members.add(key.as_str().unwrap_or_default(), inner(items, item)?);
                }
                members.into()
            }
            Value::Map(map) => {
                let pair = |(k, v)| Ok(Json::Array(vec![inner(keys, k)?, inner(items, v)?]));
                let pairs = map.iter().map(pair).collect::<Result<_>>()?;
                self.suits_field &= map.is_empty();
                Json::Array(pairs)
            }
            Value::Struct(row) if is_union(schema) => {
                let set = row.iter().enumerate().find(|(_, (_, own))| !own.is_null());
                let Some((place, (field, value))) = set else {
                    return Ok(Json::Null);
                };
                let json = inner(Some(&field.schema().clone().with_optional(false)), value)?;
                self.suits_field &= place == 0;
                json
            }
            Value::Struct(row) => {
                let mut members = Members::default();
                for (field, value) in row.iter() {
                    let default = field.schema().default_value().filter(|_| value.is_null());
                    let json = self.any(field.schema(), default.unwrap_or(value), depth + 1)?;
                    match self.options.scrub {
                        true => members.add(names::scrub(field.name()), json),
                        false => members.add(field.name().clone(), json),
                    }
                }
                members.into()
            }
            _ => scalar(schema, value)?,
        })
    }
}

fn scalar(schema: &Schema, value: &Value) -> Result<Json> {
    let latin =
        |bytes: &[u8]| Json::Text(String::from_iter(bytes.iter().map(|b| *b as char)).into());
    Ok(match value {
        Value::Boolean(flag) => Json::Boolean(*flag),
        Value::Date(number) | Value::Time(number) => i64::from(*number).into(),
        Value::Timestamp(number) => (*number).into(),
        // Through its digits, so that 0.1 does not become 0.10000000149011612.
        Value::Float32(number) => float(number.to_string().parse().unwrap_or(f64::NAN)),
        Value::Float64(number) => float(*number),
        Value::Text(text) => Json::Text(text.clone()),
        Value::Bytes(bytes) => latin(bytes),
        Value::Decimal(number) if Some(number.scale()) != schema.scale() => {
            return Err(Error::new("the default has another scale than its schema"));
        }
        Value::Decimal(number) => {
            let size = fixed_size(schema)?.unwrap_or(0);
            latin(&widen(number.to_be_bytes(), size))
        }
        _ => value.as_i64().map_or(Json::Null, Json::from),
    })
}

fn float(number: f64) -> Json {
    match Number::from_f64(number) {
        Some(finite) => Json::Number(finite),
        None if number.is_nan() => "NaN".into(),
        None if number > 0.0 => "Infinity".into(),
        None => "-Infinity".into(),
    }
}
