//! Checksums, and the arithmetic that updates a CRC32C without reading the data again.
//!
//! Polynomials are held the way the CRC register holds them: bit 31 is x⁰ and bit 0 is x³¹.

use crate::Error;

const CASTAGNOLI: u32 = 0x82f6_3b78;
const ONE: u32 = 1 << 31;

/// `POWERS[k][b]` is x^(8 · b · 256^k), the effect of `b · 256^k` further bytes.
static POWERS: [[u32; 256]; 4] = {
    let mut powers = [[0; 256]; 4];
    let mut step = ONE >> 8;
    let mut k = 0;
    while k < 4 {
        let mut power = ONE;
        let mut b = 0;
        while b < 256 {
            powers[k][b] = power;
            power = multiply(power, step);
            b += 1;
        }
        step = power;
        k += 1;
    }
    powers
};

const fn multiply(a: u32, mut b: u32) -> u32 {
    let mut product = 0;
    let mut bit = 32;
    while bit > 0 {
        bit -= 1;
        product ^= b & ((a >> bit) & 1).wrapping_neg();
        b = (b >> 1) ^ (CASTAGNOLI & (b & 1).wrapping_neg());
    }
    product
}

/// Turns the XOR of the CRC32Cs of two equally long prefixes into the XOR of their CRC32Cs once
/// the same `len` bytes follow both.
pub(crate) fn shift(mut difference: u32, len: u32) -> u32 {
    for (powers, digit) in POWERS.iter().zip(len.to_le_bytes()) {
        if digit != 0 {
            difference = multiply(difference, powers[usize::from(digit)]);
        }
    }
    difference
}

/// The IEEE CRC32 of the old formats and of gzip.
pub(crate) fn crc32(bytes: &[u8]) -> u32 {
    let mut crc = flate2::Crc::new();
    crc.update(bytes);
    crc.sum()
}

#[inline]
pub(crate) fn check(stored: u32, computed: u32) -> Result<(), Error> {
    if stored == computed {
        Ok(())
    } else {
        Err(Error::Checksum { stored, computed })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shift_agrees_with_crc_combination_in_every_table() {
        for len in [1, 255, 256, 65_535, 65_536, 1 << 24, 0x7f12_34ff] {
            let expected = crc32c::crc32c_combine(0xdead_beef, 0, len as usize);
            assert_eq!(shift(0xdead_beef, len), expected, "length {len}");
        }
        assert_eq!(shift(0xdead_beef, 0), 0xdead_beef);
    }

    #[test]
    fn crc32_gives_the_standard_check_value() {
        assert_eq!(crc32(b"123456789"), 0xcbf4_3926);
    }
}
