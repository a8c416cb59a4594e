//! Numbers as Java spells them.
//!
//! A float gets the fewest digits that identify it, as from Java 19. Older versions sometimes write more.

use std::fmt::LowerExp;

#[inline]
pub(crate) fn integer(out: &mut String, number: i64) {
    out.push_str(itoa::Buffer::new().format(number));
}

pub(crate) fn float32(out: &mut String, number: f32) {
    if number == 0.0 || (1e-3..1e7).contains(&number.abs()) || !number.is_finite() {
        positional(out, zmij::Buffer::new().format(number));
    } else {
        scientific(out, number, number.is_subnormal());
    }
}

pub(crate) fn float64(out: &mut String, number: f64) {
    if number == 0.0 || (1e-3..1e7).contains(&number.abs()) || !number.is_finite() {
        positional(out, zmij::Buffer::new().format(number));
    } else {
        scientific(out, number, number.is_subnormal());
    }
}

fn positional(out: &mut String, shortest: &str) {
    out.push_str(match shortest {
        "inf" => "Infinity",
        "-inf" => "-Infinity",
        _ => shortest,
    });
}

fn scientific(out: &mut String, number: impl zmij::Float + LowerExp + Copy, subnormal: bool) {
    let mut buffer = zmij::Buffer::new();
    let shortest = buffer.format_finite(number);
    let (mantissa, exponent) = shortest.split_once('e').unwrap_or((shortest, "0"));
    if subnormal && !mantissa.contains('.') {
        // Java always has two digits, and here the nearest second one need not be zero.
        return out.push_str(&format!("{number:.1e}").replace('e', "E"));
    }
    let size = mantissa.trim_start_matches('-');
    out.push_str(&mantissa[..mantissa.len() - size.len()]);
    let zero = ['0', '.'];
    let leading = size.len() - size.trim_start_matches(zero).len();
    let point = size.find('.').unwrap_or(size.len());
    let shift = point as i64 - leading as i64 - i64::from(leading < point);
    let (first, rest) = size.trim_matches(zero).split_at(1);
    out.push_str(first);
    out.push('.');
    out.extend(rest.split('.'));
    out.push_str(if rest.is_empty() { "0E" } else { "E" });
    integer(out, exponent.parse().unwrap_or(0) + shift);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn floats_are_spelled_as_in_java() {
        let common = "0.0 -0.0 1.0 0.001 9.99E-4 -1.0E-5 9999999.0 1.0E7 1.25E10 -1.2E20 NaN Infinity -Infinity";
        let wide = "4.9E-324 9.9E-324 1.7976931348623157E308 1.23456789125E8 1.0E23";
        for text in common.split(' ').chain(wide.split(' ')) {
            let mut out = String::new();
            float64(&mut out, text.parse().unwrap());
            assert_eq!(out, text);
        }
        for text in common.split(' ').chain(["1.4E-45", "3.4028235E38", "0.1"]) {
            let mut out = String::new();
            float32(&mut out, text.parse().unwrap());
            assert_eq!(out, text);
        }
    }
}
