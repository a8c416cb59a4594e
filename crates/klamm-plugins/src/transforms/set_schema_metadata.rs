//! The transform that gives a struct's schema another name or version.

use klamm_api::{
    Data, Definition, Error, Importance, Kind, Record, Result, Schema, SettingError, SettingType,
    Settings, Text, Value,
};

use super::support::{Cache, Edit, Setup, Side, fields, keys};

const NAME: &str = "schema.name";
const VERSION: &str = "schema.version";

pub struct SetSchemaMetadata {
    name: Option<Text>,
    version: Option<i32>,
    use_defaults: bool,
    schemas: Cache<Schema, Schema>,
}

impl Setup for SetSchemaMetadata {
    fn definitions() -> Vec<Definition> {
        vec![
            keys::string(NAME, Importance::High, "The schema's new name.").optional(),
            Definition::new(
                VERSION,
                SettingType::Int,
                Importance::High,
                "The schema's new version.",
            )
            .optional(),
            keys::defaults_definition(),
        ]
    }

    fn new(settings: &Settings) -> Result<Self, SettingError> {
        let (name, version) = (
            settings.text(NAME),
            settings.integer(VERSION, i32::MIN..=i32::MAX)?,
        );
        if name.is_none() && version.is_none() {
            return Err(SettingError::new(NAME, format!("set this or {VERSION}")));
        }
        Ok(Self {
            name: name.map(Text::from),
            version,
            use_defaults: keys::uses_defaults(settings)?,
            schemas: Cache::default(),
        })
    }
}

impl Edit for SetSchemaMetadata {
    fn edit(&mut self, record: &mut Record, side: Side) -> Result<()> {
        let data = side.of(record);
        let is_null = data.value().is_null();
        let from = match data.schema() {
            None if is_null => return Ok(()),
            None => return Err(Error::new("found no schema to change")),
            Some(from) if from.kind() != Kind::Struct => {
                return Err(Error::new(format!(
                    "found a schema of type {} where the transform requires a struct",
                    from.kind()
                )));
            }
            Some(from) if is_null => from,
            Some(_) => fields::struct_schema(data)?,
        };
        let schema = self.schemas.get(from, || {
            let named = self
                .name
                .iter()
                .cloned()
                .fold(from.clone(), Schema::with_name);
            Ok(self.version.into_iter().fold(named, Schema::with_version))
        })?;
        if is_null {
            *data = Data::new(schema.clone(), Value::Null);
            return Ok(());
        }
        if self.use_defaults {
            fields::fill_defaults(data);
        }
        fields::rebuild(data, schema, |_| Ok(()))
    }
}
