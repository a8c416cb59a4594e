//! The transform that builds a record's key from fields of its value.

use klamm_api::{
    Data, Definition, Importance, Map, Record, Result, Schema, SettingError, Settings, Struct,
    Value,
};

use super::support::{Cache, Change, Names, Setup, fields, keys};

const FIELDS: &str = "fields";

pub struct ValueToKey {
    names: Names,
    use_defaults: bool,
    /// The key's schema, and the place of each of its fields in the value.
    plans: Cache<Schema, (Schema, Vec<usize>)>,
}

impl Setup for ValueToKey {
    fn definitions() -> Vec<Definition> {
        vec![
            keys::list(
                FIELDS,
                Importance::High,
                "The fields of the value that make up the new key.",
            ),
            keys::defaults_definition(),
        ]
    }

    fn new(settings: &Settings) -> Result<Self, SettingError> {
        Ok(Self {
            names: keys::required_names(settings, FIELDS)?,
            use_defaults: keys::uses_defaults(settings)?,
            plans: Cache::default(),
        })
    }
}

impl Change for ValueToKey {
    fn change(&mut self, record: &mut Record) -> Result<()> {
        let data = record.value_mut();
        *record.key_mut() = match fields::schemaless_map(data) {
            Some(map) => self.key_of_map(map),
            None => self.key_of_struct(data)?,
        };
        Ok(())
    }
}

impl ValueToKey {
    fn key_of_map(&self, map: &Map) -> Data {
        let names = self.names.list().iter();
        let mut entries = Vec::from_iter(names.map(|name| (name.clone().into(), Value::Null)));
        for (key, value) in map.iter() {
            if let Some(number) = self.names.find_key(key) {
                entries[number].1 = value.clone();
            }
        }
        Data::schemaless(Map::from(entries))
    }

    fn key_of_struct(&mut self, data: &mut Data) -> Result<Data> {
        let from = fields::struct_schema(data)?;
        let (schema, places) = self.plans.get(from, || {
            let places = self.names.places(from)?;
            let all = places
                .iter()
                .map(|place| fields::parts(&from.fields()[*place]));
            Ok((Schema::structure(all)?, places))
        })?;
        let values = fields::values(data);
        let values = places.iter().map(|place| values[*place].clone()).collect();
        let mut key = Struct::from_values(schema.clone(), values)?.into();
        if self.use_defaults {
            fields::fill_defaults(&mut key);
        }
        Ok(key)
    }
}
