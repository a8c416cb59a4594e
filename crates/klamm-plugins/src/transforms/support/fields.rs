//! Reaching and rearranging the fields of a struct, or of a map that has no schema.

use std::mem::take;

use klamm_api::{Data, Error, Map, Result, Schema, Struct, StructField, Text, Value};

#[inline]
pub fn schemaless_map(data: &mut Data) -> Option<&mut Map> {
    match (data.schema().is_some(), data.value_mut()) {
        (false, Value::Map(map)) => Some(map),
        _ => None,
    }
}

/// The schema of data that must be a struct. It has a field for each of [`values`].
#[inline]
pub fn struct_schema(data: &Data) -> Result<&Schema> {
    let Value::Struct(row) = data.value() else {
        return Err(has_no_fields(data.value()));
    };
    let own = row.schema();
    let fits = |declared: &&Schema| {
        *declared == own || (declared.kind(), declared.fields()) == (own.kind(), own.fields())
    };
    Ok(data.schema().filter(fits).unwrap_or(own))
}

/// The values of a struct. Other data has none.
#[inline]
pub fn values(data: &mut Data) -> &mut [Value] {
    match data.value_mut() {
        Value::Struct(row) => row.values_mut(),
        _ => &mut [],
    }
}

/// Puts its field's default in place of each null in a struct.
pub fn fill_defaults(data: &mut Data) {
    let Value::Struct(row) = data.value_mut() else {
        return;
    };
    for place in 0..row.values().len() {
        if row.values()[place].is_null()
            && let Some(default) = row.schema().fields()[place].schema().default_value()
        {
            row.values_mut()[place] = default.clone();
        }
    }
}

/// Gives a struct another schema, which `change` makes its values fit.
#[inline]
pub fn rebuild(
    data: &mut Data,
    schema: &Schema,
    change: impl FnOnce(&mut Vec<Value>) -> Result<()>,
) -> Result<()> {
    let mut values = match take(data).into_value() {
        Value::Struct(row) => row.into_parts().1,
        other => return Err(has_no_fields(&other)),
    };
    change(&mut values)?;
    *data = Struct::from_values(schema.clone(), values)?.into();
    Ok(())
}

/// A required struct of these fields, with the metadata of `from`.
pub fn derive(from: &Schema, fields: impl IntoIterator<Item = (Text, Schema)>) -> Result<Schema> {
    Ok(Schema::structure(fields)?.with_metadata_of(from))
}

pub fn parts(field: &StructField) -> (Text, Schema) {
    (field.name().clone(), field.schema().clone())
}

/// Some of a struct's fields, perhaps under other names.
pub struct Subset {
    schema: Schema,
    kept: Vec<bool>,
}

impl Subset {
    /// `rename` gives `None` for a field that is left out.
    pub fn new(from: &Schema, rename: impl Fn(&Text) -> Option<Text>) -> Result<Self> {
        let field = |field: &StructField| Some((rename(field.name())?, field.schema().clone()));
        let fields = Vec::from_iter(from.fields().iter().map(field));
        let kept = fields.iter().map(Option::is_some).collect();
        let schema = derive(from, fields.into_iter().flatten())?;
        Ok(Self { schema, kept })
    }

    pub fn apply(&self, data: &mut Data) -> Result<()> {
        let mut kept = self.kept.iter();
        rebuild(data, &self.schema, |values| {
            values.retain(|_| kept.next() == Some(&true));
            Ok(())
        })
    }
}

/// Puts a field's name before an error.
pub fn blame(name: &str) -> impl Fn(Error) -> Error {
    move |error| error.context(format_args!("field {name}"))
}

#[cold]
pub fn unknown(name: &str) -> Error {
    Error::new(format!("the schema has no field {name}"))
}

#[cold]
pub fn has_no_fields(found: &Value) -> Error {
    Error::new(format!(
        "found {} where the transform requires a struct, or a map without a schema",
        found.type_name()
    ))
}

#[cold]
pub fn not_a_name(key: &Value) -> Error {
    Error::new(format!(
        "found {} as a map's key, where the transform requires a string",
        key.type_name()
    ))
}
