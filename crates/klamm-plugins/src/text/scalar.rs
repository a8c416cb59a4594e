//! The values that have one spelling everywhere.

use std::fmt::{Arguments, Write};

use klamm_api::{Error, Result, Value};

use super::calendar::MILLIS_PER_DAY;
use super::{float32, float64, integer};

/// Writes a null, boolean, number or string.
#[inline]
pub(crate) fn scalar(out: &mut String, value: &Value) -> Result<()> {
    match value {
        Value::Text(text) => out.push_str(text),
        Value::Null => out.push_str("null"),
        Value::Boolean(flag) => out.push_str(if *flag { "true" } else { "false" }),
        Value::Int8(number) => integer(out, (*number).into()),
        Value::Int16(number) => integer(out, (*number).into()),
        Value::Int32(number) => integer(out, (*number).into()),
        Value::Int64(number) => integer(out, *number),
        Value::Float32(number) => float32(out, *number),
        Value::Float64(number) => float64(out, *number),
        Value::Decimal(number) => append(out, format_args!("{number}")),
        _ => {
            let name = value.type_name();
            return Err(Error::new(format!("a value of type {name} has no text")));
        }
    }
    Ok(())
}

/// The milliseconds since 1970 that Java holds for a date, time or timestamp.
pub(crate) fn instant(value: &Value) -> Option<i64> {
    match *value {
        Value::Date(days) => Some(i64::from(days) * MILLIS_PER_DAY),
        Value::Time(millis) => Some(millis.into()),
        Value::Timestamp(millis) => Some(millis),
        _ => None,
    }
}

pub(super) fn append(out: &mut String, text: Arguments) {
    // Writing to a string cannot fail.
    let _ = out.write_fmt(text);
}
