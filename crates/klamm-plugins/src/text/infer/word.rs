//! Numbers, dates and times in a header's text.

use klamm_api::{Data, Decimal, Schema, Value};

use crate::text::calendar::{MILLIS_PER_DAY, days};

/// In bytes. A timestamp has 24 characters, each of up to three bytes.
pub(super) const LONGEST_TEMPORAL: usize = 72;

/// The length alone picks the form. Fields roll over, and what follows the last is ignored.
pub(super) fn temporal(text: &str) -> Option<Data> {
    if !(10..=LONGEST_TEMPORAL).contains(&text.len()) {
        return None;
    }
    let text = text.replace("\\:", ":");
    let rest = &mut text.as_str();
    Some(match text.encode_utf16().count() {
        10 => Data::new(
            Schema::date(),
            Value::Date(date(rest, "")?.try_into().ok()?),
        ),
        13 => Data::new(Schema::time(), Value::Time(time(rest)?.try_into().ok()?)),
        24 => {
            let millis = date(rest, "T")?.checked_mul(MILLIS_PER_DAY)?;
            let millis = millis.checked_add(time(rest)?)?;
            Data::new(Schema::timestamp(), Value::Timestamp(millis))
        }
        _ => return None,
    })
}

fn date(rest: &mut &str, end: &str) -> Option<i64> {
    Some(days(
        field(rest, "-")?,
        field(rest, "-")?,
        field(rest, end)?,
    ))
}

fn time(rest: &mut &str) -> Option<i64> {
    let minutes = field(rest, ":")? * 60 + field(rest, ":")?;
    Some((minutes * 60 + field(rest, ".")?) * 1000 + field(rest, "Z")?)
}

fn field(rest: &mut &str, end: &str) -> Option<i64> {
    let text = rest.trim_start_matches([' ', '\t']);
    let digits = text.strip_prefix('-').unwrap_or(text);
    let after = digits.trim_start_matches(|c: char| c.is_ascii_digit());
    let number: i32 = text[..text.len() - after.len()].parse().ok()?;
    *rest = after.strip_prefix(end)?;
    Some(number.into())
}

/// The narrowest integer, else the narrowest float that does not overflow, else a decimal.
pub(super) fn number(text: &str) -> Option<Data> {
    if let Ok(number) = text.parse() {
        return Some(narrowest(number));
    }
    if !text.starts_with(|c: char| c.is_ascii_digit() || matches!(c, '+' | '-')) {
        return None;
    }
    let decimal: Decimal = text.parse().ok()?;
    if let Some(number) = whole(text, decimal.scale()) {
        return Some(narrowest(number));
    }
    let (narrow, wide) = (text.parse::<f32>().ok()?, text.parse::<f64>().ok()?);
    Some(if decimal.scale() == 0 || wide.is_infinite() {
        Data::new(Schema::decimal(decimal.scale()), decimal)
    } else if narrow.is_infinite() {
        Data::new(Schema::FLOAT64, wide)
    } else {
        Data::new(Schema::FLOAT32, narrow)
    })
}

/// A decimal whose value is a 64-bit integer, such as `1.0` or `1e3`.
fn whole(text: &str, scale: i32) -> Option<i64> {
    let mantissa = text.split(['e', 'E']).next()?;
    let digits: String = mantissa.chars().filter(char::is_ascii_digit).collect();
    let significant = digits.trim_end_matches('0');
    if significant.is_empty() {
        return Some(0);
    }
    let zeros = (digits.len() - significant.len()) as i64 - i64::from(scale);
    let factor = 10_i128.checked_pow(zeros.try_into().ok()?)?;
    let size = significant.parse::<i128>().ok()?.checked_mul(factor)?;
    i64::try_from(if text.starts_with('-') { -size } else { size }).ok()
}

fn narrowest(number: i64) -> Data {
    if let Ok(number) = i8::try_from(number) {
        Data::new(Schema::INT8, number)
    } else if let Ok(number) = i16::try_from(number) {
        Data::new(Schema::INT16, number)
    } else if let Ok(number) = i32::try_from(number) {
        Data::new(Schema::INT32, number)
    } else {
        Data::new(Schema::INT64, number)
    }
}
