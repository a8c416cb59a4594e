//! The transform that brings nested fields to the top, under joined names.

use std::mem::take;

use klamm_api::{
    Definition, Error, Importance, Kind, Map, Record, Result, Schema, SettingError, Settings, Text,
    Value,
};

use super::support::{Cache, Edit, Setup, Side, fields, keys};
use crate::text::limits::deeper;

const DELIMITER: &str = "delimiter";

/// Each joined name repeats its parents' names, so a small record could otherwise become a huge one.
const MAX_NAME_BYTES: usize = 16 << 20;

/// What a nested field counts for besides its name. A schema can use one struct many times over.
const FIELD_BYTES: usize = 32;

pub struct Flatten {
    delimiter: String,
    schemas: Cache<Schema, Schema>,
}

impl Setup for Flatten {
    fn definitions() -> Vec<Definition> {
        let text = "What stands between the name of a field and that of its parent.";
        vec![keys::string(DELIMITER, Importance::Medium, text).with_default(".")]
    }

    fn new(settings: &Settings) -> Result<Self, SettingError> {
        Ok(Self {
            delimiter: settings.text(DELIMITER).unwrap_or(".").into(),
            schemas: Cache::default(),
        })
    }
}

impl Edit for Flatten {
    fn edit(&mut self, record: &mut Record, side: Side) -> Result<()> {
        let data = side.of(record);
        if data.value().is_null() {
            return Ok(());
        }
        let mut walk = Walk {
            delimiter: &self.delimiter,
            room: MAX_NAME_BYTES,
        };
        if let Some(map) = fields::schemaless_map(data) {
            let is_flat = |(key, value): (&Value, &Value)| {
                key.as_str().is_some() && !matches!(value, Value::Map(_) | Value::Struct(_))
            };
            if !map.iter().all(is_flat) {
                let mut entries = Vec::with_capacity(2 * map.len());
                walk.entries(take(map), "", 0, &mut entries)?;
                *map = entries.into();
            }
            return Ok(());
        }
        let from = fields::struct_schema(data)?.clone();
        let schema = self.schemas.get(&from, || {
            let mut leaves = Vec::new();
            walk.fields(&from, "", 0, &mut leaves)?;
            fields::derive(&from, leaves)
        })?;
        fields::rebuild(data, schema, |values| {
            let mut nested = std::mem::replace(values, Vec::with_capacity(schema.fields().len()));
            spread(&from, Some(&mut nested), values)
        })
    }
}

struct Walk<'a> {
    delimiter: &'a str,
    room: usize,
}

impl Walk<'_> {
    fn join(&mut self, prefix: &str, name: Text, depth: usize) -> Result<Text> {
        if depth > 0 {
            let cost = FIELD_BYTES + prefix.len() + self.delimiter.len() + name.len();
            self.room = self.room.checked_sub(cost).ok_or_else(|| {
                Error::new(format!(
                    "the flattened fields take more than {} MiB for their names",
                    MAX_NAME_BYTES >> 20
                ))
            })?;
        }
        Ok(match prefix {
            "" => name,
            _ => [prefix, self.delimiter, &name].concat().into(),
        })
    }

    /// Its errors name no key, since the keys of a schemaless map are content.
    fn entries(
        &mut self,
        map: Map,
        prefix: &str,
        depth: usize,
        out: &mut Vec<(Value, Value)>,
    ) -> Result<()> {
        let inner_depth = deeper(depth)?;
        for (key, value) in map {
            let Value::Text(name) = key else {
                return Err(fields::not_a_name(&key));
            };
            let name = self.join(prefix, name, depth)?;
            match value {
                Value::Map(inner) => self.entries(inner, &name, inner_depth, out)?,
                Value::Struct(_) => {
                    return Err(Error::new("a struct inside a map cannot be flattened"));
                }
                _ => out.push((name.into(), value)),
            }
        }
        Ok(())
    }

    /// A field is optional if its parent is, and takes its default from its parent's if it has none.
    fn fields(
        &mut self,
        parent: &Schema,
        prefix: &str,
        depth: usize,
        out: &mut Vec<(Text, Schema)>,
    ) -> Result<()> {
        let inner_depth = deeper(depth)?;
        let inherited = match parent.default_value() {
            Some(Value::Struct(default)) => default.values(),
            _ => &[],
        };
        for (place, field) in parent.fields().iter().enumerate() {
            let name = self.join(prefix, field.name().clone(), depth)?;
            let own = field.schema();
            let mut schema = own
                .clone()
                .with_optional(own.is_optional() || parent.is_optional());
            if let (None, Some(default)) = (own.default_value(), inherited.get(place)) {
                schema = schema.with_default(default.clone());
            }
            match schema.kind() {
                Kind::Struct => self.fields(&schema, &name, inner_depth, out)?,
                Kind::Map => {
                    return Err(fields::blame(&name)(Error::new(
                        "a map with a schema cannot be flattened",
                    )));
                }
                _ => out.push((name, schema)),
            }
        }
        Ok(())
    }
}

/// Moves out the leaves of a struct, or gives nulls for an absent one. [`Walk::fields`] has bounded the schema.
fn spread(schema: &Schema, mut values: Option<&mut [Value]>, out: &mut Vec<Value>) -> Result<()> {
    for (place, field) in schema.fields().iter().enumerate() {
        let own = field.schema();
        let mut value = match values.as_mut().map(|values| take(&mut values[place])) {
            Some(Value::Null) if own.kind() != Kind::Struct => {
                own.default_value().cloned().unwrap_or_default()
            }
            other => other.unwrap_or_default(),
        };
        match &mut value {
            _ if own.kind() != Kind::Struct => out.push(value),
            Value::Null => spread(own, None, out)?,
            Value::Struct(row) if row.values().len() == own.fields().len() => {
                spread(own, Some(row.values_mut()), out)?
            }
            _ => {
                return Err(fields::blame(field.name())(Error::new(
                    "the value does not fit its schema",
                )));
            }
        }
    }
    Ok(())
}
