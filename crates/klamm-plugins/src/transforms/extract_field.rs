//! The transform that replaces a key or value by one of its fields.

use std::mem::take;

use klamm_api::{
    Data, Definition, Importance, Record, Result, Schema, SettingError, Settings, Value,
};

use super::support::{Cache, Edit, Setup, Side, fields, keys};

const FIELD: &str = "field";
const SYNTAX: &str = "field.syntax.version";

pub struct ExtractField {
    path: Vec<String>,
    use_defaults: bool,
    /// The place and schema of the field at each step.
    plans: Cache<Schema, Vec<(usize, Schema)>>,
}

impl Setup for ExtractField {
    fn definitions() -> Vec<Definition> {
        let syntax = "With V1, the field is one name. With V2, it is a path of names joined by dots, \
                      in which backticks enclose a name that has dots.";
        vec![
            keys::string(
                FIELD,
                Importance::Medium,
                "The field that takes the place of the key or value.",
            ),
            keys::defaults_definition(),
            keys::string(SYNTAX, Importance::High, syntax)
                .with_default("V1")
                .one_of(&["V1", "V2"]),
        ]
    }

    fn new(settings: &Settings) -> Result<Self, SettingError> {
        let path = match settings.choice(SYNTAX, &[("V1", false), ("V2", true)])? {
            Some(true) => split_path(keys::non_empty(settings, FIELD)?)?,
            _ => vec![settings.required(FIELD)?.into()],
        };
        Ok(Self {
            path,
            use_defaults: keys::uses_defaults(settings)?,
            plans: Cache::default(),
        })
    }
}

impl Edit for ExtractField {
    fn edit(&mut self, record: &mut Record, side: Side) -> Result<()> {
        let data = side.of(record);
        *data = match data.schema() {
            None => Data::schemaless(self.out_of_map(data.value_mut())?),
            Some(declared) if data.value().is_null() => {
                let plan = self.plans.get(declared, || plan(&self.path, declared))?;
                extracted(plan, Value::Null)
            }
            Some(_) => self.out_of_struct(data)?,
        };
        Ok(())
    }
}

impl ExtractField {
    fn out_of_map(&self, mut value: &mut Value) -> Result<Value> {
        for name in &self.path {
            let inner = match value {
                Value::Null => None,
                Value::Map(map) => map.get_mut(name),
                other => return Err(fields::blame(name)(fields::has_no_fields(other))),
            };
            let Some(inner) = inner else {
                return Ok(Value::Null);
            };
            value = inner;
        }
        Ok(take(value))
    }

    fn out_of_struct(&mut self, data: &mut Data) -> Result<Data> {
        let from = fields::struct_schema(data)?;
        let plan = self.plans.get(from, || plan(&self.path, from))?;
        let mut value = take(data.value_mut());
        for ((place, schema), name) in plan.iter().zip(&self.path) {
            value = match &mut value {
                Value::Null => break,
                Value::Struct(row) => take(
                    row.values_mut()
                        .get_mut(*place)
                        .ok_or_else(|| fields::unknown(name))?,
                ),
                other => return Err(fields::blame(name)(fields::has_no_fields(other))),
            };
            if self.use_defaults && value.is_null() {
                value = schema.default_value().cloned().unwrap_or_default();
            }
        }
        Ok(extracted(plan, value))
    }
}

/// A required field is null too if a struct around it is.
fn extracted(plan: &[(usize, Schema)], value: Value) -> Data {
    let schema = plan.last().map(|(_, schema)| match schema.default_value() {
        None if value.is_null() => schema.clone().optional(),
        _ => schema.clone(),
    });
    Data::new(schema, value)
}

fn plan(path: &[String], mut schema: &Schema) -> Result<Vec<(usize, Schema)>> {
    let step = |name: &String| {
        let place = schema.place_of(name).ok_or_else(|| fields::unknown(name))?;
        schema = schema.fields()[place].schema();
        Ok((place, schema.clone()))
    };
    path.iter().map(step).collect()
}

/// A name in backticks ends at the first one that has no backslash before it, and a dot or nothing after it.
fn split_path(path: &str) -> Result<Vec<String>, SettingError> {
    let (mut names, mut pieces) = (Vec::new(), path.split('.'));
    while let Some(piece) = pieces.next() {
        let Some(mut piece) = piece.strip_prefix('`') else {
            names.push(piece.into());
            continue;
        };
        let mut name = String::new();
        loop {
            match (piece.strip_suffix("\\`"), piece.strip_suffix('`')) {
                (Some(start), _) => name.extend([start, "`."]),
                (None, Some(start)) => break names.push(name + start),
                (None, None) => name.extend([piece, "."]),
            }
            piece = pieces
                .next()
                .ok_or_else(|| SettingError::new(FIELD, "a backtick in the path is not closed"))?;
        }
    }
    Ok(names)
}
