//! The encoding of a document, which its first bytes give away.

use klamm_api::{Bytes, Text};

use crate::converters::charset::Charset;

/// The text without a byte-order mark, and whether that is all. UTF-8 ends before its first flaw.
pub(super) fn decode(bytes: &Bytes) -> (Text, bool) {
    let wide = match bytes[..] {
        [0, 0, 0xfe, 0xff, ..] => utf32(&bytes[4..], u32::from_be_bytes),
        [0xff, 0xfe, 0, 0, ..] => utf32(&bytes[4..], u32::from_le_bytes),
        [0xfe, 0xff, _, _, ..] | [0xff, 0xfe, _, _, ..] => Charset::Utf16.decode(bytes),
        [0xef, 0xbb, 0xbf, _, ..] => return utf8(&bytes.slice(3..)),
        [0, 0, 0, _, ..] => utf32(bytes, u32::from_be_bytes),
        [_, 0, 0, 0, ..] => utf32(bytes, u32::from_le_bytes),
        [0, _, ..] => Charset::Utf16Be.decode(bytes),
        [_, 0, ..] => Charset::Utf16Le.decode(bytes),
        _ => return utf8(bytes),
    };
    (wide, true)
}

fn utf8(bytes: &Bytes) -> (Text, bool) {
    match Text::from_utf8(bytes.clone()) {
        Ok(text) => (text, true),
        Err(flaw) => (
            Text::from_utf8_lossy(&bytes.slice(..flaw.valid_up_to())),
            false,
        ),
    }
}

/// A flaw becomes a NUL, which JSON allows nowhere.
fn utf32(bytes: &[u8], unit: fn([u8; 4]) -> u32) -> Text {
    let character = |own: &[u8]| char::from_u32(unit(own.try_into().ok()?));
    let characters = bytes.chunks(4).map(|own| character(own).unwrap_or('\0'));
    String::from_iter(characters).into()
}
