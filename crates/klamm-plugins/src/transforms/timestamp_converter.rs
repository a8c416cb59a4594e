//! The transform that converts instants between text, numbers and the logical types.

use klamm_api::{
    Data, Definition, Error, Importance, Kind, Logical, Record, Result, Schema, SettingError,
    Settings, Value,
};

use super::date_format::DateFormat;
use super::support::{Conversion, Edit, Retype, Setup, Side, keys};
use crate::text::calendar::MILLIS_PER_DAY;

const FIELD: &str = "field";
const TARGET: &str = "target.type";
const FORMAT: &str = "format";
const PRECISION: &str = "unix.precision";

const MILLISECONDS: &str = "milliseconds";

const FORMS: &[(&str, Form)] = &[
    ("string", Form::Text),
    ("unix", Form::Unix),
    ("Date", Form::Date),
    ("Time", Form::Time),
    ("Timestamp", Form::Timestamp),
];

const UNITS: &[(&str, Unit)] = &[
    ("seconds", Unit::Millis(1000)),
    (MILLISECONDS, Unit::Millis(1)),
    ("microseconds", Unit::PerMilli(1000)),
    ("nanoseconds", Unit::PerMilli(1_000_000)),
];

pub enum TimestampConverter {
    Whole(Target),
    Field(Retype<Target>),
}

pub struct Target {
    form: Form,
    schema: Schema,
    format: Option<DateFormat>,
    unit: Unit,
}

#[derive(Clone, Copy, PartialEq)]
enum Form {
    Text,
    Unix,
    Date,
    Time,
    Timestamp,
}

#[derive(Clone, Copy)]
enum Unit {
    Millis(i64),
    PerMilli(i64),
}

impl Setup for TimestampConverter {
    fn definitions() -> Vec<Definition> {
        let field = "The field to convert. If it is empty, the whole key or value is converted.";
        let format = "The SimpleDateFormat pattern for reading and writing strings, in UTC.";
        let precision = "The unit of numbers: seconds, milliseconds, microseconds or nanoseconds.";
        vec![
            keys::string(FIELD, Importance::High, field).with_default(""),
            keys::string(
                TARGET,
                Importance::High,
                "The new type: string, unix, Date, Time or Timestamp.",
            ),
            keys::string(FORMAT, Importance::Medium, format).with_default(""),
            keys::string(PRECISION, Importance::Low, precision).with_default(MILLISECONDS),
            keys::defaults_definition(),
        ]
    }

    fn new(settings: &Settings) -> Result<Self, SettingError> {
        let form = keys::exact(TARGET, settings.required(TARGET)?, FORMS)?;
        let format = match (settings.text(FORMAT).unwrap_or_default(), form) {
            ("", Form::Text) => Err("strings cannot be written without a pattern".into()),
            ("", _) => Ok(None),
            (pattern, Form::Text) => DateFormat::new(pattern).map(Some),
            (pattern, _) => {
                DateFormat::new(pattern).and_then(|own| own.check_readable().map(|()| Some(own)))
            }
        };
        let target = Target {
            form,
            schema: match form {
                Form::Text => Schema::TEXT,
                Form::Unix => Schema::INT64,
                Form::Date => Schema::date(),
                Form::Time => Schema::time(),
                Form::Timestamp => Schema::timestamp(),
            },
            format: format.map_err(|cause| SettingError::new(FORMAT, cause))?,
            unit: keys::exact(
                PRECISION,
                settings.text(PRECISION).unwrap_or(MILLISECONDS),
                UNITS,
            )?,
        };
        let use_defaults = keys::uses_defaults(settings)?;
        Ok(match settings.text(FIELD).unwrap_or_default() {
            "" => Self::Whole(target),
            name => Self::Field(Retype::new([(name, target)], use_defaults)),
        })
    }
}

impl Edit for TimestampConverter {
    fn edit(&mut self, record: &mut Record, side: Side) -> Result<()> {
        let data = side.of(record);
        match self {
            Self::Field(field) => field.apply(data),
            Self::Whole(target) => {
                let value = target.convert(data.schema(), data.value())?;
                let schema = data.schema().map(|from| target.schema(from)).transpose()?;
                *data = Data::new(schema, value);
                Ok(())
            }
        }
    }
}

impl Conversion for Target {
    fn schema(&self, from: &Schema) -> Result<Schema> {
        Ok(self.schema.clone().with_optional(from.is_optional()))
    }

    fn value(&self, from: Option<&Schema>, value: &mut Value) -> Result<()> {
        *value = self.convert(from, value)?;
        Ok(())
    }
}

impl Target {
    fn convert(&self, from: Option<&Schema>, value: &Value) -> Result<Value> {
        let refuse = |name| {
            Error::new(format!(
                "found {name} where the transform requires a string, int64, Date, Time or Timestamp"
            ))
        };
        if let Some(from) = from
            && !matches!(from.kind(), Kind::Text | Kind::Int64)
            && !matches!(from.logical(), Some(Logical::Date | Logical::Time))
        {
            return Err(refuse(
                from.logical().map_or(from.kind().name(), Logical::name),
            ));
        }
        let millis = match (value, self.unit) {
            (Value::Null, _) => return Ok(Value::Null),
            (Value::Text(text), _) => self.format()?.read(text)?,
            (Value::Int64(count), Unit::Millis(factor)) => count.saturating_mul(factor),
            (Value::Int64(count), Unit::PerMilli(factor)) => count / factor,
            (Value::Date(days), _) => i64::from(*days) * MILLIS_PER_DAY,
            (Value::Time(millis), _) => (*millis).into(),
            (Value::Timestamp(millis), _) => *millis,
            _ => return Err(refuse(value.type_name())),
        };
        Ok(match (self.form, self.unit) {
            (Form::Text, _) => self.format()?.write(millis).into(),
            (Form::Unix, Unit::Millis(factor)) => (millis / factor).into(),
            (Form::Unix, Unit::PerMilli(factor)) => millis.saturating_mul(factor).into(),
            (Form::Date, _) => {
                let days = millis.div_euclid(MILLIS_PER_DAY).try_into();
                Value::Date(
                    days.map_err(|_| Error::new("the instant is too far from 1970 for a Date"))?,
                )
            }
            (Form::Time, _) => Value::Time(millis.rem_euclid(MILLIS_PER_DAY) as i32),
            (Form::Timestamp, _) => Value::Timestamp(millis),
        })
    }

    fn format(&self) -> Result<&DateFormat> {
        let missing = || {
            Error::new(format!(
                "a string cannot be read without the setting {FORMAT}"
            ))
        };
        self.format.as_ref().ok_or_else(missing)
    }
}
