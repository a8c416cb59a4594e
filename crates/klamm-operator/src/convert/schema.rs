//! Holds a file to the schema that an API server would, with errors that name the field.

use klamm_config::nearest;
use serde_json::Value;

use crate::model::Remark;
use crate::yaml::items;

/// Drops the fields that are null, as an API server does. No error shows a value.
pub fn check(field: &str, value: &mut Value, schema: &Value) -> Result<(), Remark> {
    let (fits, expected) = match schema["type"].as_str() {
        Some("object") => (value.is_object(), "an object"),
        Some("array") => (value.is_array(), "a list"),
        Some("string") => (value.is_string(), "a string; quotes make one"),
        Some("boolean") => (value.is_boolean(), "true or false"),
        Some("integer") => (value.is_i64(), "a whole number"),
        _ => (
            value.is_string() || value.is_i64(),
            "a string or a whole number",
        ),
    };
    let choices = Vec::from_iter(items(&schema["enum"]).filter_map(Value::as_str));
    let limit = |name: &str| schema[name].as_f64();
    let expected = if !fits {
        expected.into()
    } else if !choices.is_empty() && !choices.contains(&value.as_str().unwrap_or_default()) {
        format!("one of {}", choices.join(", "))
    } else if let Some(least) = limit("minimum").filter(|least| value.as_f64() < Some(*least)) {
        format!("at least {least}")
    } else if let Some(most) = limit("maxItems").filter(|most| items(value).count() as f64 > *most)
    {
        format!("at most {most} items")
    } else {
        return check_parts(field, value, schema);
    };
    Err(Remark::invalid(field, format!("expected {expected}")))
}

fn check_parts(field: &str, value: &mut Value, schema: &Value) -> Result<(), Remark> {
    for (at, item) in value.as_array_mut().into_iter().flatten().enumerate() {
        check(&format!("{field}[{at}]"), item, &schema["items"])?;
    }
    let Some(fields) = value.as_object_mut() else {
        return Ok(());
    };
    let is_open = schema["x-kubernetes-preserve-unknown-fields"] == true;
    for (key, inner) in &mut *fields {
        let field = format!("{field}.{key}");
        match schema["properties"]
            .get(key)
            .or(schema.get("additionalProperties"))
        {
            // Their mere presence has a meaning, so an empty one is a mistake either way.
            Some(_) if inner.is_null() && (key == "tls" || key.ends_with("Connector")) => {
                return Err(Remark::invalid(
                    &field,
                    "nothing follows this key: write {} to turn it on, or remove it",
                ));
            }
            Some(_) if inner.is_null() => {}
            Some(own) => check(&field, inner, own)?,
            None if is_open => {}
            None => {
                let known = schema["properties"]
                    .as_object()
                    .into_iter()
                    .flat_map(|all| all.keys());
                let help = nearest(key, known.map(String::as_str))
                    .map(|own| format!("; did you mean {own}?"));
                return Err(Remark::invalid(
                    &field,
                    format!("unknown field{}", help.unwrap_or_default()),
                ));
            }
        }
    }
    fields.retain(|_, inner| is_open || !inner.is_null());
    let mut required = items(&schema["required"]).filter_map(Value::as_str);
    match required.find(|key| !fields.contains_key(*key)) {
        Some(key) => Err(Remark::invalid(
            &format!("{field}.{key}"),
            "this field is required",
        )),
        None => Ok(()),
    }
}
