//! The transform that makes a key or value the only field of a new one.

use std::mem::take;

use klamm_api::{
    Data, Definition, Error, Importance, Map, Record, Result, Schema, SettingError, Settings,
    Struct, Text,
};

use super::support::{Cache, Edit, Setup, Side, fields, keys};

const FIELD: &str = "field";

pub struct HoistField {
    name: Text,
    schemas: Cache<Schema, Schema>,
}

impl Setup for HoistField {
    fn definitions() -> Vec<Definition> {
        vec![keys::string(
            FIELD,
            Importance::Medium,
            "The name of the field that holds the old key or value.",
        )]
    }

    fn new(settings: &Settings) -> Result<Self, SettingError> {
        Ok(Self {
            name: settings.required(FIELD)?.into(),
            schemas: Cache::default(),
        })
    }
}

impl Edit for HoistField {
    fn edit(&mut self, record: &mut Record, side: Side) -> Result<()> {
        let (data, name) = (side.of(record), &self.name);
        *data = match data.schema() {
            None => Data::schemaless(Map::from_iter([(name.clone(), take(data.value_mut()))])),
            Some(from) if data.value().is_null() && !from.is_optional() => {
                return Err(fields::blame(name)(Error::new(
                    "found null where the schema requires a value",
                )));
            }
            Some(from) => {
                let schema = self
                    .schemas
                    .get(from, || Schema::structure([(name.clone(), from.clone())]))?;
                Struct::from_values(schema.clone(), vec![take(data.value_mut())])?.into()
            }
        };
        Ok(())
    }
}
