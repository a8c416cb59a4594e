//! Strings, escaped as Jackson escapes them.

use crate::converters::json::syntax::plain_run;

#[inline]
pub(super) fn string(out: &mut String, text: &str) {
    out.push('"');
    if plain_run::<true>(text.as_bytes()) == text.len() {
        out.push_str(text);
    } else {
        escape_blocks(out, text);
    }
    out.push('"');
}

/// Text that is itself JSON has a quote every few bytes, so this takes no branch for one.
fn escape_blocks(out: &mut String, mut rest: &str) {
    const BLOCK: usize = 256;
    let mut escaped = [0; 2 * BLOCK];
    while !rest.is_empty() {
        let (block, after) = rest.split_at(rest.floor_char_boundary(BLOCK));
        rest = after;
        if block
            .bytes()
            .fold(false, |found, byte| found | !(b' '..0xf0).contains(&byte))
        {
            escape(out, block);
            continue;
        }
        let mut size = 0;
        for byte in block.bytes() {
            escaped[size % (2 * BLOCK)] = b'\\';
            size += usize::from(byte == b'"') + usize::from(byte == b'\\');
            escaped[size % (2 * BLOCK)] = byte;
            size += 1;
        }
        match std::str::from_utf8(&escaped[..size]) {
            Ok(text) => out.push_str(text),
            Err(_) => escape(out, block),
        }
    }
}

/// Hex digits are upper-case, and a character above U+FFFF becomes an escaped surrogate pair.
fn escape(out: &mut String, mut rest: &str) {
    loop {
        let (plain, after) = rest.split_at(plain_run::<true>(rest.as_bytes()));
        out.push_str(plain);
        let mut characters = after.chars();
        match characters.next() {
            None => return,
            Some('"') => out.push_str("\\\""),
            Some('\\') => out.push_str("\\\\"),
            Some('\u{8}') => out.push_str("\\b"),
            Some('\t') => out.push_str("\\t"),
            Some('\n') => out.push_str("\\n"),
            Some('\u{c}') => out.push_str("\\f"),
            Some('\r') => out.push_str("\\r"),
            Some(other) => {
                for &mut unit in other.encode_utf16(&mut [0; 2]) {
                    let digit = |shift: u16| b"0123456789ABCDEF"[usize::from(unit >> shift & 15)];
                    out.push_str("\\u");
                    out.extend([12, 8, 4, 0].map(digit).map(char::from));
                }
            }
        }
        rest = characters.as_str();
    }
}
