//! What one key, value or header may cost. Beyond a limit, its record fails.

use klamm_api::{Error, MAX_DEPTH, Result};

/// The longest text that is parsed or produced.
pub(crate) const MAX_BYTES: usize = 64 << 20;

/// The most values that are read from one text. Each takes 40 bytes.
pub(crate) const MAX_VALUES: usize = 4_000_000;

/// A schema takes the memory of this many values.
pub(crate) const SCHEMA_COST: usize = 8;

/// The depth of the items in an array, map or struct that stands at `depth`.
#[inline]
pub(crate) fn deeper(depth: usize) -> Result<usize> {
    if depth < MAX_DEPTH {
        Ok(depth + 1)
    } else {
        Err(too_deep())
    }
}

#[inline]
pub(crate) fn check_length(bytes: usize) -> Result<()> {
    if bytes <= MAX_BYTES {
        Ok(())
    } else {
        Err(too_long())
    }
}

#[cold]
pub(crate) fn too_deep() -> Error {
    Error::new(format!("the data nests deeper than {MAX_DEPTH} levels"))
}

#[cold]
pub(crate) fn too_long() -> Error {
    Error::new(format!("the text is longer than {} MiB", MAX_BYTES >> 20))
}

#[cold]
pub(crate) fn too_many() -> Error {
    Error::new(format!("the data has more than {MAX_VALUES} values"))
}
