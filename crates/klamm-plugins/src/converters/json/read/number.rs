//! Numbers, and how Java narrows them.

use std::str::FromStr;

use klamm_api::{Error, Result};

use super::parser::Parser;

/// Jackson's limit.
const MAX_DIGITS: usize = 1000;

/// The default is the zero that Java reads from anything but a number.
#[derive(Clone, Copy)]
pub(super) struct Number<'a> {
    pub(super) text: &'a str,
    /// The low 64 bits of all digits before the exponent, with the sign.
    digits: i64,
    /// How many digits stand after the point, less the exponent. An integer has none.
    scale: Option<i32>,
}

impl Default for Number<'_> {
    fn default() -> Self {
        Self {
            text: "0",
            digits: 0,
            scale: None,
        }
    }
}

impl<'a> Parser<'a> {
    /// Leading zeros are allowed.
    #[inline(always)]
    pub(super) fn number(&mut self) -> Result<Number<'a>> {
        let start = self.at;
        let negative = self.byte() == b'-';
        self.at += usize::from(negative);
        let mut digits = 0;
        if self.digits(&mut digits) == 0 {
            return Err(self.malformed("a value"));
        }
        let scale = match self.byte() {
            b'.' | b'e' | b'E' => Some(self.fraction(&mut digits)?),
            _ => None,
        };
        let text = &self.text[start..self.at];
        if text.len() > MAX_DIGITS {
            check_digits(text)?;
        }
        if negative {
            digits = digits.wrapping_neg();
        }
        Ok(Number {
            text,
            digits,
            scale,
        })
    }

    fn fraction(&mut self, digits: &mut i64) -> Result<i32> {
        let mut scale = 0;
        if self.byte() == b'.' {
            self.at += 1;
            scale = self.digits(digits) as i32;
            if scale == 0 {
                return Err(self.malformed("a digit"));
            }
        }
        if !matches!(self.byte(), b'e' | b'E') {
            return Ok(scale);
        }
        self.at += 1;
        let start = self.at;
        self.at += usize::from(matches!(self.byte(), b'+' | b'-'));
        self.digits(&mut 0);
        let exponent = self.text[start..self.at].parse().ok();
        let scale = exponent.and_then(|exponent| scale.checked_sub(exponent));
        scale.ok_or_else(|| self.malformed("an exponent that fits 32 bits"))
    }

    /// Appends digits to `sum`, and counts them.
    #[inline(always)]
    fn digits(&mut self, sum: &mut i64) -> usize {
        let mut count = 0;
        for &byte in self.rest().iter().take_while(|byte| byte.is_ascii_digit()) {
            *sum = append(*sum, byte);
            count += 1;
        }
        self.at += count;
        count
    }
}

#[inline(always)]
fn append(sum: i64, digit: u8) -> i64 {
    sum.wrapping_mul(10).wrapping_add((digit - b'0').into())
}

#[cold]
fn check_digits(text: &str) -> Result<()> {
    if text.bytes().filter(u8::is_ascii_digit).count() > MAX_DIGITS {
        return Err(Error::new(format!(
            "a number has more than {MAX_DIGITS} digits"
        )));
    }
    Ok(())
}

impl Number<'_> {
    pub(super) fn is_integer(self) -> bool {
        self.scale.is_none()
    }

    /// The low 64 bits of what stands before the point.
    #[inline]
    pub(super) fn wrapped(self) -> i64 {
        match self.scale.unwrap_or(0) {
            0 => self.digits,
            scale @ ..0 => (self.digits).wrapping_mul(10_i64.wrapping_pow(scale.unsigned_abs())),
            scale => {
                let count = self.mantissa().count().saturating_sub(scale as usize);
                let size = self.mantissa().take(count).fold(0, append);
                size.wrapping_mul(if self.text.starts_with('-') { -1 } else { 1 })
            }
        }
    }

    #[inline]
    pub(super) fn float64(self) -> f64 {
        const POWERS: [f64; 16] = [
            1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15,
        ];
        match POWERS.get(self.scale.unwrap_or(0) as usize) {
            // Both are exact, so the quotient is rounded correctly.
            Some(power) if self.text.len() <= 15 => self.digits as f64 / power,
            _ => self.float(),
        }
    }

    /// Java goes through a decimal, which has no negative zero.
    pub(super) fn float<F: FromStr + Default>(self) -> F {
        if self.digits == 0 && self.mantissa().all(|digit| digit == b'0') {
            return F::default();
        }
        self.text.parse().unwrap_or_default()
    }

    fn mantissa(self) -> impl Iterator<Item = u8> {
        let bytes = self
            .text
            .bytes()
            .take_while(|byte| !matches!(byte, b'e' | b'E'));
        bytes.filter(u8::is_ascii_digit)
    }
}
