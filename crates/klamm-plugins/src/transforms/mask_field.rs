//! The transform that hides the values of fields.

use klamm_api::{
    Decimal, Definition, Error, Importance, Map, Record, Result, Schema, SettingError, Settings,
    Text, Value,
};

use super::cast::truncate;
use super::support::{Cache, Edit, Names, Setup, Side, fields, keys};

const FIELDS: &str = "fields";
const REPLACEMENT: &str = "replacement";

pub struct MaskField {
    names: Names,
    mask: Mask,
    use_defaults: bool,
    /// The place of each field to mask, and the number of its name.
    plans: Cache<Schema, Vec<(usize, usize)>>,
}

struct Mask {
    replacement: Option<Text>,
    /// The replacement as each kind of number, if it is one.
    number: Option<(i64, f64, Decimal)>,
}

impl Setup for MaskField {
    fn definitions() -> Vec<Definition> {
        let replacement =
            "What strings and numbers become. Without it, a value becomes zero, false or empty.";
        vec![
            keys::list(FIELDS, Importance::High, "The fields to mask."),
            keys::string(REPLACEMENT, Importance::Low, replacement).optional(),
            keys::defaults_definition(),
        ]
    }

    fn new(settings: &Settings) -> Result<Self, SettingError> {
        let given = settings
            .text(REPLACEMENT)
            .map(|_| keys::non_empty(settings, REPLACEMENT));
        let replacement = given.transpose()?;
        let number = replacement.unwrap_or("0").parse::<Decimal>().ok();
        Ok(Self {
            names: keys::required_names(settings, FIELDS)?,
            mask: Mask {
                replacement: replacement.map(Text::from),
                number: number.map(|number| (truncate(&number), number.to_f64(), number)),
            },
            use_defaults: keys::uses_defaults(settings)?,
            plans: Cache::default(),
        })
    }
}

impl Edit for MaskField {
    fn edit(&mut self, record: &mut Record, side: Side) -> Result<()> {
        let data = side.of(record);
        if let Some(map) = fields::schemaless_map(data) {
            return self.names.update(map, |_, value| self.mask.cover(value));
        }
        let from = fields::struct_schema(data)?;
        let plan = self
            .plans
            .get(from, || Ok(self.names.among(from).collect()))?;
        if self.use_defaults {
            fields::fill_defaults(data);
        }
        let values = fields::values(data);
        plan.iter().try_for_each(|&(place, number)| {
            self.mask
                .cover(&mut values[place])
                .map_err(fields::blame(&self.names.list()[number]))
        })
    }
}

impl Mask {
    fn cover(&self, value: &mut Value) -> Result<()> {
        let name = value.type_name();
        let unfit = || Error::new(format!("the {REPLACEMENT} is no value of type {name}"));
        let number = || self.number.as_ref().ok_or_else(unfit);
        *value = match &*value {
            Value::Null => return Ok(()),
            Value::Text(_) => self.replacement.clone().unwrap_or_default().into(),
            Value::Int8(_) => (number()?.0 as i8).into(),
            Value::Int16(_) => (number()?.0 as i16).into(),
            Value::Int32(_) => (number()?.0 as i32).into(),
            Value::Int64(_) => number()?.0.into(),
            Value::Float32(_) => (number()?.1 as f32).into(),
            Value::Float64(_) => number()?.1.into(),
            Value::Decimal(old) if self.replacement.is_none() => {
                Decimal::new(0, old.scale()).into()
            }
            Value::Decimal(_) => number()?.2.clone().into(),
            _ if self.replacement.is_some() => return Err(unfit()),
            Value::Boolean(_) => false.into(),
            Value::Date(_) => Value::Date(0),
            Value::Time(_) => Value::Time(0),
            Value::Timestamp(_) => Value::Timestamp(0),
            Value::Array(_) => Value::Array(Vec::new()),
            Value::Map(_) => Map::new().into(),
            _ => {
                return Err(Error::new(format!(
                    "a value of type {name} cannot be masked"
                )));
            }
        };
        Ok(())
    }
}
