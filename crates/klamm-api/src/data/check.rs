//! Whether a value fits a schema. The messages show no content, which may be private.

use super::{Schema, StructField, Value};
use crate::{Error, Result};

impl Schema {
    /// Finds the first place where `value` does not fit. Within a struct, a null fits a field that has a default.
    pub fn check(&self, value: &Value) -> Result<()> {
        let each = |schema: Option<&Schema>, value| schema.map_or(Ok(()), |own| own.check(value));
        match value {
            Value::Null if self.is_optional() => Ok(()),
            _ if value.kind() != Some(self.kind()) || value.logical() != self.logical() => {
                let wanted = self.logical().map_or(self.kind().name(), |own| own.name());
                Err(Error::new(format!(
                    "found {} where the schema requires {wanted}",
                    value.type_name()
                )))
            }
            Value::Array(items) => items.iter().try_for_each(|item| each(self.items(), item)),
            Value::Map(map) => map.iter().try_for_each(|(key, value)| {
                each(self.keys(), key).and_then(|()| each(self.items(), value))
            }),
            Value::Struct(fields) if fields.schema().fields() != self.fields() => Err(Error::new(
                "found a struct with other fields than the schema requires",
            )),
            Value::Struct(fields) => fields.iter().try_for_each(|(field, value)| match value {
                Value::Null if field.schema().default_value().is_some() => Ok(()),
                _ => field.check(value),
            }),
            _ => Ok(()),
        }
    }
}

impl StructField {
    pub(super) fn check(&self, value: &Value) -> Result<()> {
        let checked = self.schema().check(value);
        checked.map_err(|error| error.context(format_args!("field {}", self.name())))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Struct;

    #[test]
    fn the_error_leads_to_the_field_and_shows_no_content() {
        let inner = Schema::structure([("days", Schema::array(Schema::date()))]).unwrap();
        let outer = Schema::structure([("stay", inner.clone())]).unwrap();
        let stay = |day| Struct::from_values(inner.clone(), vec![vec![day].into()]).unwrap();
        let value = |day| {
            Struct::from_values(outer.clone(), vec![stay(day).into()])
                .unwrap()
                .into()
        };
        outer.check(&value(Value::Date(3))).unwrap();
        assert_eq!(
            outer
                .check(&value(Value::Int32(3)))
                .unwrap_err()
                .to_string(),
            "field stay: field days: found int32 where the schema requires Date"
        );
        assert!(outer.check(&value(Value::Null)).is_err());
    }
}
