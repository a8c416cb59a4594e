//! The JSON-like text that SimpleHeaderConverter writes.

use base64::prelude::{BASE64_STANDARD, Engine};
use klamm_api::{Result, Schema, Value};

use super::calendar::{MILLIS_PER_DAY, civil, clock, year_of_era};
use super::limits::{check_length, deeper};
use super::scalar::{append, instant, scalar};

/// As in Java, the value alone decides the text. A null is `null`.
pub(crate) fn header(_schema: Option<&Schema>, value: &Value) -> Result<String> {
    let mut out = String::new();
    match value {
        Value::Text(text) => out.push_str(text),
        Value::Bytes(bytes) => BASE64_STANDARD.encode_string(bytes, &mut out),
        _ => item(&mut out, value, 0)?,
    }
    Ok(out)
}

fn item(out: &mut String, value: &Value, depth: usize) -> Result<()> {
    let comma = |place| if place > 0 { "," } else { "" };
    match value {
        Value::Text(text) => quoted(out, text),
        Value::Bytes(bytes) => quoted(out, &BASE64_STANDARD.encode(bytes)),
        Value::Array(items) => {
            let depth = deeper(depth)?;
            out.push('[');
            for (place, value) in items.iter().enumerate() {
                out.push_str(comma(place));
                item(out, value, depth)?;
            }
            out.push(']');
        }
        Value::Map(map) => {
            let depth = deeper(depth)?;
            out.push('{');
            for (place, (key, value)) in map.iter().enumerate() {
                out.push_str(comma(place));
                item(out, key, depth)?;
                out.push(':');
                item(out, value, depth)?;
            }
            out.push('}');
        }
        Value::Struct(fields) => {
            let depth = deeper(depth)?;
            out.push('{');
            for (place, (field, value)) in fields.iter().enumerate() {
                out.push_str(comma(place));
                quoted(out, field.name());
                out.push(':');
                let default = field.schema().default_value().filter(|_| value.is_null());
                item(out, default.unwrap_or(value), depth)?;
            }
            out.push('}');
        }
        _ => match instant(value) {
            Some(millis) => date(out, millis),
            None => scalar(out, value)?,
        },
    }
    check_length(out.len())
}

fn quoted(out: &mut String, text: &str) {
    out.push('"');
    for character in text.chars() {
        if matches!(character, '"' | '\\') {
            out.push('\\');
        }
        out.push(character);
    }
    out.push('"');
}

/// The size of the instant picks the form, whatever its logical type.
fn date(out: &mut String, millis: i64) {
    if millis >= MILLIS_PER_DAY {
        let (year, month, day) = civil(millis / MILLIS_PER_DAY);
        let year = year_of_era(year);
        append(out, format_args!("{year:04}-{month:02}-{day:02}"));
        if millis % MILLIS_PER_DAY == 0 {
            return;
        }
        out.push('T');
    }
    let (hour, minute, second, millis) = clock(millis);
    append(
        out,
        format_args!("{hour:02}:{minute:02}:{second:02}.{millis:03}Z"),
    );
}
