//! One value as another type, with the results of Java's own casts.

use std::str::FromStr;

use klamm_api::{Decimal, Error, Kind, Result, Value};

use crate::text;
use crate::transforms::support::keys::trim;

/// A null stays one.
pub fn cast(value: &mut Value, to: Kind) -> Result<()> {
    let from = value.type_name();
    let refuse = || Error::new(format!("a value of type {from} cannot be cast to {to}"));
    *value = match (&*value, to) {
        (Value::Null, _) | (Value::Text(_), Kind::Text) => return Ok(()),
        (Value::Array(_) | Value::Map(_) | Value::Struct(_), _) => return Err(refuse()),
        (_, Kind::Text) => text::header(None, value)?.into(),
        (Value::Text(text), _) => parse(text, to)
            .ok_or_else(|| Error::new(format!("the string is not a number of type {to}")))?,
        (Value::Boolean(flag), _) => integer((*flag).into(), to),
        (Value::Float32(number), _) => float((*number).into(), to),
        (Value::Float64(number), _) => float(*number, to),
        (Value::Decimal(number), Kind::Float32) => {
            number.to_string().parse().unwrap_or(f32::NAN).into()
        }
        (Value::Decimal(number), Kind::Float64) => number.to_f64().into(),
        (Value::Decimal(number), _) => integer(truncate(number), to),
        (Value::Date(number) | Value::Time(number), _) => integer((*number).into(), to),
        (Value::Timestamp(number), _) => integer(*number, to),
        _ => integer(value.as_i64().ok_or_else(refuse)?, to),
    };
    Ok(())
}

/// The low 64 bits of a decimal's whole part.
pub fn truncate(number: &Decimal) -> i64 {
    let text = number.to_string();
    let mantissa = text.split('E').next().unwrap_or_default();
    let digits = || mantissa.bytes().filter(u8::is_ascii_digit);
    let (fraction, zeros) = (number.scale().max(0), number.scale().min(0));
    let whole = digits().take(digits().count().saturating_sub(fraction as usize));
    let size = whole.fold(0_i64, |sum, digit| {
        sum.wrapping_mul(10).wrapping_add((digit - b'0').into())
    });
    let size = size.wrapping_mul(10_i64.wrapping_pow(zeros.unsigned_abs()));
    if text.starts_with('-') {
        size.wrapping_neg()
    } else {
        size
    }
}

fn integer(number: i64, to: Kind) -> Value {
    match to {
        Kind::Boolean => (number != 0).into(),
        Kind::Int8 => (number as i8).into(),
        Kind::Int16 => (number as i16).into(),
        Kind::Int32 => (number as i32).into(),
        Kind::Float32 => (number as f32).into(),
        Kind::Float64 => (number as f64).into(),
        _ => number.into(),
    }
}

fn float(number: f64, to: Kind) -> Value {
    match to {
        Kind::Float32 => (number as f32).into(),
        Kind::Float64 => number.into(),
        // These saturate at 32 bits, and then wrap.
        Kind::Int8 | Kind::Int16 | Kind::Int32 => integer((number as i32).into(), to),
        _ => integer(number as i64, to),
    }
}

fn parse(text: &str, to: Kind) -> Option<Value> {
    Some(match to {
        Kind::Boolean => text.eq_ignore_ascii_case("true").into(),
        Kind::Int8 => Value::Int8(text.parse().ok()?),
        Kind::Int16 => Value::Int16(text.parse().ok()?),
        Kind::Int32 => Value::Int32(text.parse().ok()?),
        Kind::Float32 => Value::Float32(parse_float(text)?),
        Kind::Float64 => Value::Float64(parse_float(text)?),
        _ => Value::Int64(text.parse().ok()?),
    })
}

/// Java allows blanks around a float and a type's letter after it, and has one spelling for each non-number.
fn parse_float<T: FromStr>(text: &str) -> Option<T> {
    let text = trim(text);
    match text.strip_prefix(['+', '-']).unwrap_or(text) {
        "NaN" | "Infinity" => text.parse().ok(),
        unsigned if unsigned.starts_with(char::is_alphabetic) => None,
        _ => text
            .strip_suffix(['f', 'F', 'd', 'D'])
            .unwrap_or(text)
            .parse()
            .ok(),
    }
}
