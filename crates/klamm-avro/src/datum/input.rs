//! Reads Avro's primitives from bytes that may be anything.

use klamm_api::{Bytes, Error, Result, Text};

/// A value may take no bytes at all, so values are counted: this many, and some more for each byte.
const FREE_VALUES: usize = 500_000;
const VALUES_PER_BYTE: usize = 4;

pub struct Input<'a> {
    bytes: &'a Bytes,
    at: usize,
    /// Whether all that is left is one value of bytes, without a length.
    raw: bool,
    values_left: usize,
    nans: usize,
}

pub(super) fn damaged(cause: &str) -> Error {
    Error::new(format!("the Avro data is damaged: {cause}"))
}

fn allowance(bytes: &[u8]) -> usize {
    FREE_VALUES.saturating_add(bytes.len().saturating_mul(VALUES_PER_BYTE))
}

impl<'a> Input<'a> {
    pub fn new(bytes: &'a Bytes, at: usize, raw: bool) -> Self {
        Self {
            bytes,
            at,
            raw,
            values_left: allowance(bytes),
            nans: 0,
        }
    }

    /// An input for what this one was resolved to. Defaults may have made that longer, but it gets no more values.
    pub fn continued_in<'b>(&self, resolved: &'b Bytes) -> Input<'b> {
        Input {
            values_left: allowance(self.bytes),
            ..Input::new(resolved, 0, false)
        }
    }

    /// How many bytes are not read yet.
    pub fn left(&self) -> usize {
        self.bytes.len() - self.at
    }

    /// Accounts for values, before there is memory for them.
    pub(super) fn spend(&mut self, values: usize) -> Result<()> {
        let left = self.values_left.checked_sub(values);
        self.values_left =
            left.ok_or_else(|| damaged("it claims far more values than it has bytes"))?;
        Ok(())
    }

    pub(super) fn take(&mut self, size: usize) -> Result<&'a [u8]> {
        let rest = &self.bytes[self.at..];
        let taken = rest.get(..size).ok_or_else(|| damaged("it ends early"))?;
        self.at += size;
        Ok(taken)
    }

    fn array<const N: usize>(&mut self) -> Result<[u8; N]> {
        let mut array = [0; N];
        array.copy_from_slice(self.take(N)?);
        Ok(array)
    }

    pub(super) fn long(&mut self) -> Result<i64> {
        let mut zigzag = 0_u64;
        for shift in (0..64).step_by(7) {
            let [byte] = self.array()?;
            if shift == 63 && byte > 1 {
                break;
            }
            zigzag |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Ok((zigzag >> 1).cast_signed() ^ -(zigzag & 1).cast_signed());
            }
        }
        Err(damaged("a number is too long"))
    }

    pub(super) fn integer<T: TryFrom<i64>>(&mut self) -> Result<T> {
        let number = self.long()?.try_into();
        number.map_err(|_| damaged("a number is out of range"))
    }

    pub(super) fn boolean(&mut self) -> Result<bool> {
        match self.array()? {
            [byte @ (0 | 1)] => Ok(byte == 1),
            _ => Err(damaged("a boolean is neither 0 nor 1")),
        }
    }

    pub(super) fn float(&mut self) -> Result<f32> {
        let number = f32::from_le_bytes(self.array()?);
        self.nans += usize::from(number.is_nan());
        Ok(number)
    }

    pub(super) fn double(&mut self) -> Result<f64> {
        let number = f64::from_le_bytes(self.array()?);
        self.nans += usize::from(number.is_nan());
        Ok(number)
    }

    /// The content of bytes or of a string.
    pub(super) fn sized(&mut self) -> Result<&'a [u8]> {
        let size = match self.raw {
            true => self.left(),
            false => self.integer()?,
        };
        self.take(size)
    }

    /// A part of the input, without a copy.
    pub(super) fn share(&self, part: &[u8]) -> Bytes {
        self.bytes.slice_ref(part)
    }

    pub(super) fn text(&mut self) -> Result<Text> {
        let bytes = self.sized()?;
        Ok(Text::from_utf8_lossy(&self.share(bytes)))
    }

    /// The branch of a union, or the symbol of an enum.
    pub(super) fn choice<'o, T>(&mut self, options: &'o [T]) -> Result<(usize, &'o T)> {
        let place = usize::try_from(self.long()?).ok();
        let chosen = place.and_then(|place| Some((place, options.get(place)?)));
        chosen.ok_or_else(|| damaged("a union or enum has no such index"))
    }

    /// How many items the next block of an array or map has. None end it.
    pub(super) fn block(&mut self) -> Result<usize> {
        let count = self.long()?;
        if count < 0 {
            // The block's size in bytes.
            self.long()?;
        }
        let count = usize::try_from(count.unsigned_abs()).unwrap_or(usize::MAX);
        self.spend(count)?;
        Ok(count)
    }

    /// Reads a map's key. One with NaN in it equals no other, and many of them take quadratic time to tell apart.
    pub(super) fn key<T>(&mut self, read: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let before = self.nans;
        let key = read(self)?;
        match self.nans == before {
            true => Ok(key),
            false => Err(Error::new("the key of a map holds NaN")),
        }
    }
}
