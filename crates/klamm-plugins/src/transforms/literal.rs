//! The type that Connect sees in a piece of text.

use klamm_api::{Data, Kind, Schema, Value};

/// Fractions, dates, arrays and maps stay strings, because the data model has no types for them yet.
pub(super) fn infer(text: &str) -> Data {
    let typed = |kind, value| Data::new(Schema::primitive(kind), value);
    if text == "null" {
        return Data::default();
    }
    if let Ok(flag) = text.parse() {
        return typed(Kind::Boolean, Value::Boolean(flag));
    }
    // Java stops at the first delimiter, so `12:30` is 12.
    let token = text.split([',', ':', '"', '[', ']', '{', '}']).next();
    let number = token.and_then(|token| whole_number(token.trim_matches(|c| c <= ' ')));
    let Some(number) = number.filter(|_| !is_time(text)) else {
        return Data::text(text);
    };
    if let Ok(number) = number.try_into() {
        typed(Kind::Int8, Value::Int8(number))
    } else if let Ok(number) = number.try_into() {
        typed(Kind::Int16, Value::Int16(number))
    } else if let Ok(number) = number.try_into() {
        typed(Kind::Int32, Value::Int32(number))
    } else {
        typed(Kind::Int64, Value::Int64(number))
    }
}

fn is_time(text: &str) -> bool {
    let shape = text
        .chars()
        .map(|c| if c.is_ascii_digit() { '0' } else { c });
    shape.eq("00:00:00.000Z".chars())
}

/// A decimal whose value is a 64-bit integer, however it is spelled: `007`, `1.0` or `1e3`.
fn whole_number(token: &str) -> Option<i64> {
    let (mantissa, exponent) = token.split_once(['e', 'E']).unwrap_or((token, "0"));
    let exponent = i64::from(exponent.parse::<i32>().ok()?);
    let unsigned = mantissa.strip_prefix(['+', '-']).unwrap_or(mantissa);
    let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, ""));
    let digits = [whole, fraction].concat();
    if token.starts_with('.')
        || digits.is_empty()
        || !digits.bytes().all(|byte| byte.is_ascii_digit())
    {
        return None;
    }
    let significant = digits.trim_end_matches('0');
    if significant.is_empty() {
        return Some(0);
    }
    let zeros = exponent + whole.len() as i64 - significant.len() as i64;
    let factor = 10i128.checked_pow(zeros.try_into().ok()?)?;
    let size = significant.parse::<i128>().ok()?.checked_mul(factor)?;
    i64::try_from(if token.starts_with('-') { -size } else { size }).ok()
}
