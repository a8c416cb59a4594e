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
    // Twice this fits a `u8`, which then indexes without a check.
    const BLOCK: usize = 120;
    while !rest.is_empty() {
        let (block, after) = rest.split_at(rest.floor_char_boundary(BLOCK));
        rest = after;
        // Control characters wrap around to lie above the first bytes of characters beyond U+FFFF.
        if block
            .bytes()
            .fold(0, |most, byte| byte.wrapping_sub(b' ').max(most))
            >= 0xf0 - b' '
        {
            escape(out, block);
            continue;
        }
        let (mut widths, mut escaped, mut end) = ([0; BLOCK], [b'\\'; 256], 0_u8);
        for (width, byte) in widths.iter_mut().zip(block.bytes()) {
            *width = 1 + u8::from((byte == b'"') | (byte == b'\\'));
        }
        for (width, byte) in widths.iter().zip(block.bytes()) {
            end = end.wrapping_add(*width);
            escaped[usize::from(end)] = byte;
        }
        match std::str::from_utf8(&escaped[1..=usize::from(end)]) {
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn blocks_are_escaped_like_single_characters_wherever_they_end() {
        for (odd, before) in ["\"", "\\\\", "\n", "é", "\u{ffff}", "😀"]
            .iter()
            .flat_map(|odd| (0..250).map(move |n| (odd, n)))
        {
            let text = format!("{}{odd}a{}", "\"".repeat(before), "é\"".repeat(70));
            let (mut fast, mut plain) = (String::new(), String::new());
            escape_blocks(&mut fast, &text);
            escape(&mut plain, &text);
            assert_eq!(fast, plain);
        }
    }
}
