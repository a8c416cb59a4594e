//! What the reader and the writer share: the names of types, and the search through strings.

use klamm_api::{Error, Kind, Result, Schema};

use crate::text::calendar::MILLIS_PER_DAY;

pub(super) fn type_name(kind: Kind) -> &'static str {
    match kind {
        Kind::Float32 => "float",
        Kind::Float64 => "double",
        _ => kind.name(),
    }
}

/// What a message calls the type that a schema requires.
pub(super) fn wanted(schema: &Schema) -> &'static str {
    let logical = schema.logical();
    logical.map_or(schema.kind().name(), |own| own.name())
}

pub(super) fn scale(schema: &Schema) -> Result<i32> {
    let missing =
        || Error::new("the schema of a Decimal needs a whole number as its parameter scale");
    schema.scale().ok_or_else(missing)
}

pub(super) fn time_of_day(millis: i64) -> Result<i32> {
    match millis {
        0..=MILLIS_PER_DAY => Ok(millis as i32),
        _ => Err(Error::new(format!(
            "a Time must be from 0 to {MILLIS_PER_DAY} milliseconds"
        ))),
    }
}

/// How many bytes come before the first quote, backslash or control character. With `ASTRAL`, a character above
/// U+FFFF ends the run too.
#[inline]
pub(super) fn plain_run<const ASTRAL: bool>(bytes: &[u8]) -> usize {
    const ONES: u64 = u64::from_le_bytes([1; 8]);
    // Sets the top bit of the first such byte, and of no earlier one.
    let stops = |word: &[u8; 8]| {
        let word = u64::from_le_bytes(*word);
        // The flipped bit puts the quote right after the control characters.
        let low = (word ^ (ONES * 0x02)).wrapping_sub(ONES * 0x21);
        let backslash = (word ^ (ONES * 0x5c)).wrapping_sub(ONES);
        let astral = word & word << 1 & word << 2 & word << 3;
        ((low | backslash) & !word | if ASTRAL { astral } else { 0 }) & (ONES * 0x80)
    };
    let first = |start: usize, stops: u64| start + stops.trailing_zeros() as usize / 8;
    let (words, rest) = bytes.as_chunks();
    for (place, word) in words.iter().enumerate() {
        let found = stops(word);
        if found != 0 {
            return first(place * 8, found);
        }
    }
    match bytes.last_chunk() {
        Some(word) => first(bytes.len() - 8, stops(word)),
        None => {
            let ends = |&byte: &u8| matches!(byte, ..b' ' | b'"' | b'\\') || ASTRAL && byte >= 0xf0;
            rest.iter().position(ends).unwrap_or(rest.len())
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_run_ends_at_the_first_special_byte_wherever_it_stands() {
        for (byte, filler) in (0..=255).flat_map(|byte| [b' ', b'#', b']', 0xef].map(|f| (byte, f)))
        {
            let special = byte < 0x20 || byte == b'"' || byte == b'\\';
            for (length, place) in (1..20).flat_map(|n| (0..n).map(move |place| (n, place))) {
                let mut bytes = vec![filler; length];
                bytes[place] = byte;
                let end = |stops| if stops { place } else { length };
                assert_eq!(plain_run::<false>(&bytes), end(special));
                assert_eq!(plain_run::<true>(&bytes), end(special || byte >= 0xf0));
            }
        }
    }
}
