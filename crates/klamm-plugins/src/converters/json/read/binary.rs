//! Base64 as Jackson reads it.

use base64::engine::general_purpose::{GeneralPurpose, PAD};
use base64::{Engine, alphabet};
use klamm_api::{Error, Result};

const ENGINE: GeneralPurpose = GeneralPurpose::new(
    &alphabet::STANDARD,
    PAD.with_decode_allow_trailing_bits(true),
);

/// Any group of four characters may be padded, and blanks may stand between groups.
pub(super) fn decode(text: &str) -> Result<Vec<u8>> {
    ENGINE.decode(text).or_else(|_| {
        let (mut bytes, mut rest) = (Vec::new(), text);
        loop {
            rest = rest.trim_start_matches(|character| character <= ' ');
            match rest.split_at_checked(4) {
                None if rest.is_empty() => return Ok(bytes),
                Some((group, after)) if ENGINE.decode_vec(group, &mut bytes).is_ok() => {
                    rest = after
                }
                _ => return Err(Error::new("the string is not padded Base64")),
            }
        }
    })
}
