//! The transform that gives fields, or a whole key or value, another primitive type.

mod value;

use klamm_api::{
    Data, Definition, Importance, Kind, Record, Result, Schema, SettingError, Settings, Value,
};

use self::value::cast;
pub(super) use self::value::truncate;
use super::support::{Cache, Conversion, Edit, Retype, Setup, Side, keys};

const SPEC: &str = "spec";

const TYPES: [Schema; 8] = [
    Schema::INT8,
    Schema::INT16,
    Schema::INT32,
    Schema::INT64,
    Schema::FLOAT32,
    Schema::FLOAT64,
    Schema::BOOLEAN,
    Schema::TEXT,
];

pub enum Cast {
    Whole(Target, Cache<Schema, Schema>),
    Fields(Retype<Target>),
}

pub struct Target(Schema);

impl Target {
    fn named(name: &str) -> Result<Self, SettingError> {
        let names = TYPES.map(|own| own.kind().name());
        let options = Vec::from_iter(names.into_iter().zip(0..));
        let place: usize = keys::exact(SPEC, &keys::trim(name).to_ascii_lowercase(), &options)?;
        Ok(Self(TYPES[place].clone()))
    }

    fn kind(&self) -> Kind {
        self.0.kind()
    }

    /// Unlike a field, a whole value keeps its metadata, unless that describes the type it had.
    fn whole_schema(&self, from: &Schema) -> Result<Schema> {
        let schema = self.schema(from)?;
        Ok(match from.logical() {
            Some(_) => schema,
            None => schema.with_metadata_of(from),
        })
    }
}

impl Conversion for Target {
    fn schema(&self, from: &Schema) -> Result<Schema> {
        let mut default = from.default_value().cloned().unwrap_or_default();
        cast(&mut default, self.kind()).map_err(|error| error.context("the schema's default"))?;
        Ok(self
            .0
            .clone()
            .with_optional(from.is_optional())
            .with_default(default))
    }

    fn value(&self, _from: Option<&Schema>, value: &mut Value) -> Result<()> {
        cast(value, self.kind())
    }
}

impl Setup for Cast {
    fn definitions() -> Vec<Definition> {
        let text = "Entries of the form field:type, or one type for the whole key or value. \
                    The types are int8, int16, int32, int64, float32, float64, boolean and string.";
        vec![
            keys::list(SPEC, Importance::High, text),
            keys::defaults_definition(),
        ]
    }

    fn new(settings: &Settings) -> Result<Self, SettingError> {
        let (entries, use_defaults) = (
            keys::required_list(settings, SPEC)?,
            keys::uses_defaults(settings)?,
        );
        let mut targets = Vec::new();
        for entry in &entries {
            match keys::split_pair(entry)[..] {
                [field, name] => targets.push((keys::trim(field), Target::named(name)?)),
                [name] if entries.len() == 1 => {
                    return Ok(Self::Whole(Target::named(name)?, Cache::default()));
                }
                _ => {
                    let cause = format!("expected field:type, or one type alone, found {entry:?}");
                    return Err(SettingError::new(SPEC, cause));
                }
            }
        }
        Ok(Self::Fields(Retype::new(targets, use_defaults)))
    }
}

impl Edit for Cast {
    fn edit(&mut self, record: &mut Record, side: Side) -> Result<()> {
        let data = side.of(record);
        match self {
            _ if data.value().is_null() => Ok(()),
            Self::Fields(fields) => fields.apply(data),
            Self::Whole(target, schemas) => {
                let derive = |from| schemas.get(from, || target.whole_schema(from)).cloned();
                let schema = data.schema().map(derive).transpose()?;
                cast(data.value_mut(), target.kind())?;
                *data = Data::new(schema, std::mem::take(data.value_mut()));
                Ok(())
            }
        }
    }
}
