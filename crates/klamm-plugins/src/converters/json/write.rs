//! Schemas and values as JSON, in the exact bytes that Java writes.

use std::fmt::{Display, Write};

use base64::prelude::{BASE64_STANDARD, Engine};
use klamm_api::{Error, Kind, Result, Schema, Value};

use crate::converters::unknown_type;

pub(super) fn envelope(json: &mut String, schema: Option<&Schema>, value: &Value) -> Result<()> {
    json.push_str(r#"{"schema":"#);
    match schema {
        Some(schema) => description(json, schema)?,
        None => json.push_str("null"),
    }
    json.push_str(r#","payload":"#);
    payload(json, schema, value)?;
    json.push('}');
    Ok(())
}

pub(super) fn payload(json: &mut String, schema: Option<&Schema>, value: &Value) -> Result<()> {
    if let Some(schema) = schema {
        check(schema, value)?;
    }
    match value {
        Value::Null => json.push_str("null"),
        Value::Boolean(flag) => plain(json, flag),
        Value::Int8(number) => plain(json, number),
        Value::Int16(number) => plain(json, number),
        Value::Int32(number) => plain(json, number),
        Value::Int64(number) => plain(json, number),
        Value::Text(text) => string(json, text),
        Value::Bytes(bytes) => {
            json.push('"');
            BASE64_STANDARD.encode_string(bytes, json);
            json.push('"');
        }
        _ => return Err(unknown_type()),
    }
    Ok(())
}

fn check(schema: &Schema, value: &Value) -> Result<()> {
    let found = match value.kind() {
        None if !schema.is_optional() => "null",
        Some(kind) if kind != schema.kind() => type_name(kind)?,
        _ => return Ok(()),
    };
    let wanted = type_name(schema.kind())?;
    Err(Error::new(format!(
        "JsonConverter found {found} where the schema requires {wanted}"
    )))
}

fn description(json: &mut String, schema: &Schema) -> Result<()> {
    json.push_str(r#"{"type":"#);
    string(json, type_name(schema.kind())?);
    json.push_str(r#","optional":"#);
    plain(json, schema.is_optional());
    json.push('}');
    Ok(())
}

fn type_name(kind: Kind) -> Result<&'static str> {
    Ok(match kind {
        Kind::Boolean => "boolean",
        Kind::Int8 => "int8",
        Kind::Int16 => "int16",
        Kind::Int32 => "int32",
        Kind::Int64 => "int64",
        Kind::Text => "string",
        Kind::Bytes => "bytes",
        _ => return Err(unknown_type()),
    })
}

fn plain(json: &mut String, value: impl Display) {
    // Writing to a string cannot fail.
    let _ = write!(json, "{value}");
}

/// Jackson uses upper-case hex, and escapes characters above U+FFFF as surrogate pairs.
fn string(json: &mut String, text: &str) {
    // One more for a closing brace.
    json.reserve(text.len() + 3);
    json.push('"');
    for character in text.chars() {
        match character {
            '"' => json.push_str("\\\""),
            '\\' => json.push_str("\\\\"),
            ' '..='\u{ffff}' => json.push(character),
            '\u{8}' => json.push_str("\\b"),
            '\t' => json.push_str("\\t"),
            '\n' => json.push_str("\\n"),
            '\u{c}' => json.push_str("\\f"),
            '\r' => json.push_str("\\r"),
            _ => {
                for unit in character.encode_utf16(&mut [0; 2]) {
                    plain(json, format_args!("\\u{unit:04X}"));
                }
            }
        }
    }
    json.push('"');
}
