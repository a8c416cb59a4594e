//! Exact decimal numbers.

use std::fmt;
use std::str::FromStr;

use num_bigint::{BigInt, Sign};

use crate::{Error, Result};

/// Converting between digits and bytes takes quadratic time, so longer numbers are refused.
const MAX_DIGITS: usize = 10_000;
const MAX_BYTES: usize = 4_200;

/// An integer of up to 10,000 digits, times ten to the power of minus its scale. 1.5 and 1.50 differ.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Decimal {
    unscaled: Box<BigInt>,
    scale: i32,
}

impl Decimal {
    /// `Decimal::new(150, 2)` is 1.50.
    pub fn new(unscaled: i128, scale: i32) -> Self {
        let unscaled = Box::new(unscaled.into());
        Self { unscaled, scale }
    }

    /// From the unscaled integer in big-endian two's complement.
    pub fn from_be_bytes(unscaled: &[u8], scale: i32) -> Result<Self> {
        match unscaled.len() {
            0 => Err(Error::new("a decimal needs at least one byte")),
            1..=MAX_BYTES => {
                let unscaled = Box::new(BigInt::from_signed_bytes_be(unscaled));
                Ok(Self { unscaled, scale })
            }
            _ => Err(too_long()),
        }
    }

    /// The unscaled integer in the fewest bytes of big-endian two's complement.
    pub fn to_be_bytes(&self) -> Vec<u8> {
        self.unscaled.to_signed_bytes_be()
    }

    /// How many digits stand after the point. A negative scale stands for zeros before it.
    pub fn scale(&self) -> i32 {
        self.scale
    }

    /// The nearest floating-point number.
    pub fn to_f64(&self) -> f64 {
        self.to_string().parse().unwrap_or(f64::NAN)
    }
}

fn too_long() -> Error {
    Error::new(format!("a decimal may have at most {MAX_DIGITS} digits"))
}

/// Reads `-1.50`, `.5` or `15e-1`, and keeps the digits as they are written.
impl FromStr for Decimal {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let malformed = || Error::new("the text is not a decimal number");
        let (mantissa, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
        let exponent: i64 = exponent.parse().map_err(|_| malformed())?;
        let unsigned = mantissa.strip_prefix(['+', '-']).unwrap_or(mantissa);
        let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, ""));
        if whole.len() + fraction.len() > MAX_DIGITS {
            return Err(too_long());
        }
        let digits = [whole, fraction].concat();
        if !digits.bytes().all(|byte| byte.is_ascii_digit()) {
            return Err(malformed());
        }
        let size: BigInt = digits.parse().map_err(|_| malformed())?;
        let scale = (fraction.len() as i64).checked_sub(exponent);
        Ok(Self {
            unscaled: Box::new(if text.starts_with('-') { -size } else { size }),
            scale: scale
                .and_then(|scale| scale.try_into().ok())
                .ok_or_else(malformed)?,
        })
    }
}

/// Plain digits, but with an exponent if the scale is negative or the number is below 0.000001, as Connect writes it.
impl fmt::Display for Decimal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let digits = self.unscaled.magnitude().to_string();
        let before_point = digits.len() as i64 - i64::from(self.scale);
        if self.unscaled.sign() == Sign::Minus {
            f.write_str("-")?;
        }
        match before_point {
            _ if self.scale == 0 => f.write_str(&digits),
            _ if self.scale < 0 || before_point < -5 => {
                let (first, rest) = digits.split_at(1);
                let point = if rest.is_empty() { "" } else { "." };
                write!(f, "{first}{point}{rest}E{:+}", before_point - 1)
            }
            ..=0 => write!(f, "0.{digits:0>width$}", width = self.scale as usize),
            _ => {
                let (whole, fraction) = digits.split_at(before_point as usize);
                write!(f, "{whole}.{fraction}")
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_keeps_its_digits() {
        for text in ["0", "-1.50", "0.000001", "1.0E-7", "1.2E+3", "0.00", "1E+1"] {
            assert_eq!(text.parse::<Decimal>().unwrap().to_string(), text);
        }
        for text in ["", "-", ".", "1_0", "1e", "1e9999999999", "--1", "1.2.3"] {
            assert!(text.parse::<Decimal>().is_err(), "{text}");
        }
    }

    #[test]
    fn bytes_are_the_shortest_twos_complement() {
        assert_eq!(Decimal::new(150, 2).to_be_bytes(), [0, 0x96]);
        assert_eq!(Decimal::new(0, 2).to_be_bytes(), [0]);
        assert_eq!(
            Decimal::from_be_bytes(&[0xff, 0x80], 1).unwrap().to_f64(),
            -12.8
        );
    }
}
