//! The transform that copies or moves fields into headers.

use std::mem::take;

use klamm_api::{
    Data, Definition, Importance, Map, Record, Result, Schema, SettingError, Settings, Text,
};

use super::support::fields::{self, Subset};
use super::support::{Cache, Edit, Names, Setup, Side, keys};

const FIELDS: &str = "fields";
const HEADERS: &str = "headers";
const OPERATION: &str = "operation";

pub struct HeaderFrom {
    fields: Names,
    headers: Vec<Header>,
    moves: bool,
    use_defaults: bool,
    plans: Cache<Schema, Plan>,
    /// What the current record has for each of `fields`.
    found: Vec<Data>,
}

struct Header {
    name: Text,
    field: usize,
    /// Whether a later header needs the same field.
    shared: bool,
}

struct Plan {
    sources: Vec<(usize, Schema)>,
    rest: Subset,
}

impl Setup for HeaderFrom {
    fn definitions() -> Vec<Definition> {
        vec![
            keys::list(
                FIELDS,
                Importance::High,
                "The fields whose values become headers.",
            ),
            keys::list(
                HEADERS,
                Importance::High,
                "The name of the header for each field, in the same order.",
            ),
            keys::string(
                OPERATION,
                Importance::High,
                "With move, the fields are removed. With copy, they stay.",
            ),
            keys::defaults_definition(),
        ]
    }

    fn new(settings: &Settings) -> Result<Self, SettingError> {
        let (sources, names) = (
            keys::required_list(settings, FIELDS)?,
            keys::required_list(settings, HEADERS)?,
        );
        if sources.len() != names.len() {
            let cause = format!(
                "expected {} names, one for each of {FIELDS}, found {}",
                sources.len(),
                names.len()
            );
            return Err(SettingError::new(HEADERS, cause));
        }
        let fields = Names::from_iter(sources.iter().copied());
        let mut needed = vec![false; fields.list().len()];
        let header = |(source, name): (&str, &str)| {
            let field = fields.find(source)?;
            let shared = std::mem::replace(&mut needed[field], true);
            Some(Header {
                name: name.into(),
                field,
                shared,
            })
        };
        let mut headers = Vec::from_iter(sources.into_iter().zip(names).rev().filter_map(header));
        headers.reverse();
        Ok(Self {
            fields,
            headers,
            moves: keys::exact(
                OPERATION,
                settings.required(OPERATION)?,
                &[("move", true), ("copy", false)],
            )?,
            use_defaults: keys::uses_defaults(settings)?,
            plans: Cache::default(),
            found: Vec::new(),
        })
    }
}

impl Edit for HeaderFrom {
    fn edit(&mut self, record: &mut Record, side: Side) -> Result<()> {
        let data = side.of(record);
        self.found.clear();
        match fields::schemaless_map(data) {
            Some(map) => self.find_in_map(map),
            None => self.find_in_struct(data)?,
        }
        record
            .headers_mut()
            .extend(self.headers.iter().map(|header| {
                let data = &mut self.found[header.field];
                (
                    header.name.clone(),
                    if header.shared {
                        data.clone()
                    } else {
                        take(data)
                    },
                )
            }));
        Ok(())
    }
}

impl HeaderFrom {
    fn find_in_map(&mut self, map: &mut Map) {
        self.found
            .resize_with(self.fields.list().len(), Data::default);
        map.retain(|key, value| {
            let Some(number) = self.fields.find_key(key) else {
                return true;
            };
            self.found[number] = Data::schemaless(if self.moves {
                take(value)
            } else {
                value.clone()
            });
            !self.moves
        });
    }

    fn find_in_struct(&mut self, data: &mut Data) -> Result<()> {
        let from = fields::struct_schema(data)?;
        let plan = self.plans.get(from, || {
            let source = |place: usize| (place, from.fields()[place].schema().clone());
            Ok(Plan {
                sources: self.fields.places(from)?.into_iter().map(source).collect(),
                rest: Subset::new(from, |name| {
                    (!self.fields.contains(name)).then(|| name.clone())
                })?,
            })
        })?;
        let values = fields::values(data);
        self.found
            .extend(plan.sources.iter().map(|(place, schema)| {
                let value = &mut values[*place];
                let value = match schema.default_value() {
                    Some(default) if self.use_defaults && value.is_null() => default.clone(),
                    _ if self.moves => take(value),
                    _ => value.clone(),
                };
                Data::new(schema.clone(), value)
            }));
        if self.moves {
            plan.rest.apply(data)?;
            if self.use_defaults {
                fields::fill_defaults(data);
            }
        }
        Ok(())
    }
}
