//! The text that Java's `toString` gives.

use klamm_api::{Error, Result, Value};

use super::calendar::{MILLIS_PER_DAY, civil, clock, year_of_era};
use super::limits::{check_length, deeper};
use super::scalar::{append, instant, scalar};

/// Appends `Struct{a=1}`, `{a=1}`, `[1, 2]`, `null` and so on. After an error, `out` is as it was.
///
/// Bytes are an error, because Java writes their address and so loses them.
pub(crate) fn plain(out: &mut String, value: &Value) -> Result<()> {
    let start = out.len();
    write(out, start, value, 0).inspect_err(|_| out.truncate(start))
}

#[inline]
fn write(out: &mut String, start: usize, value: &Value, depth: usize) -> Result<()> {
    match value {
        Value::Text(text) => {
            out.push_str(text);
            Ok(())
        }
        _ => other(out, start, value, depth),
    }
}

fn other(out: &mut String, start: usize, value: &Value, depth: usize) -> Result<()> {
    match value {
        Value::Array(items) => {
            let depth = deeper(depth)?;
            out.push('[');
            for (place, item) in items.iter().enumerate() {
                if place > 0 {
                    out.push_str(", ");
                }
                write(out, start, item, depth)?;
                check_length(out.len() - start)?;
            }
            out.push(']');
        }
        Value::Map(map) => {
            let depth = deeper(depth)?;
            out.push('{');
            for (place, (key, value)) in map.iter().enumerate() {
                if place > 0 {
                    out.push_str(", ");
                }
                write(out, start, key, depth)?;
                out.push('=');
                write(out, start, value, depth)?;
                check_length(out.len() - start)?;
            }
            out.push('}');
        }
        Value::Struct(fields) => {
            let depth = deeper(depth)?;
            out.push_str("Struct{");
            let set = fields.iter().filter(|(_, value)| !value.is_null());
            for (place, (field, value)) in set.enumerate() {
                if place > 0 {
                    out.push(',');
                }
                out.push_str(field.name());
                out.push('=');
                write(out, start, value, depth)?;
                check_length(out.len() - start)?;
            }
            out.push('}');
        }
        Value::Bytes(_) => {
            return Err(Error::new(
                "bytes cannot be written as plain text; use ByteArrayConverter or JsonConverter, or cast them to a string",
            ));
        }
        _ => match instant(value) {
            Some(millis) => date(out, millis),
            None => scalar(out, value)?,
        },
    }
    Ok(())
}

fn date(out: &mut String, millis: i64) {
    let name = |names: &'static str, place: i64| &names[place as usize * 3..][..3];
    let days = millis.div_euclid(MILLIS_PER_DAY);
    let ((year, month, day), (hour, minute, second, _)) = (civil(days), clock(millis));
    let weekday = name("ThuFriSatSunMonTueWed", days.rem_euclid(7));
    let month = name("JanFebMarAprMayJunJulAugSepOctNovDec", month - 1);
    let year = year_of_era(year);
    append(
        out,
        format_args!("{weekday} {month} {day:02} {hour:02}:{minute:02}:{second:02} UTC {year}"),
    );
}

#[cfg(test)]
mod tests {
    use klamm_api::{Map, Schema, Struct};

    use super::*;

    #[test]
    fn values_look_as_in_java() {
        let fields = ["a", "b", "c"].map(|name| (name, Schema::INT32.optional()));
        let values = vec![1.into(), Value::Null, 3.into()];
        let row = Struct::from_values(Schema::structure(fields).unwrap(), values).unwrap();
        let map = Map::from_iter([("x", Value::Null), ("y", 1e7.into())]);
        let mut out = String::new();
        plain(
            &mut out,
            &vec![row.into(), map.into(), Value::Date(1)].into(),
        )
        .unwrap();
        assert_eq!(
            out,
            "[Struct{a=1,c=3}, {x=null, y=1.0E7}, Fri Jan 02 00:00:00 UTC 1970]"
        );
    }

    #[test]
    fn bytes_are_refused_and_leave_nothing_behind() {
        let mut out = String::from("before");
        plain(&mut out, &vec![1.into(), Value::Bytes("x".into())].into()).unwrap_err();
        assert_eq!(out, "before");
    }
}
