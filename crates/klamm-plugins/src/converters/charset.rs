//! The six character sets that every JVM has.

use klamm_api::{Bytes, Text};

const FLAW: char = char::REPLACEMENT_CHARACTER;

#[derive(Debug, Clone, Copy, Default)]
pub(super) enum Charset {
    #[default]
    Utf8,
    /// Big-endian, after a byte-order mark.
    Utf16,
    Utf16Be,
    Utf16Le,
    Ascii,
    Latin1,
}

/// The standard name of each, then the aliases that Java accepts.
#[rustfmt::skip]
const NAMES: [(Charset, &str, &str); 6] = [
    (Charset::Utf8, "UTF-8", "UTF8 unicode-1-1-utf-8"),
    (Charset::Utf16, "UTF-16", "UTF_16 utf16 unicode UnicodeBig"),
    (Charset::Utf16Be, "UTF-16BE", "UTF_16BE X-UTF-16BE ISO-10646-UCS-2 UnicodeBigUnmarked"),
    (Charset::Utf16Le, "UTF-16LE", "UTF_16LE X-UTF-16LE UnicodeLittleUnmarked"),
    (Charset::Ascii, "US-ASCII", "ASCII ascii7 us 646 ANSI_X3.4-1968 ANSI_X3.4-1986 IBM367 cp367 csASCII \
        ISO646-US ISO_646.irv:1983 ISO_646.irv:1991 iso-ir-6"),
    (Charset::Latin1, "ISO-8859-1", "latin1 l1 819 8859_1 IBM-819 IBM819 cp819 csISOLatin1 ISO8859-1 \
        ISO8859_1 ISO_8859-1 ISO_8859_1 ISO_8859-1:1987 iso-ir-100"),
];

impl Charset {
    pub(super) fn named(name: &str) -> Result<Self, String> {
        let found = NAMES.iter().find(|(_, standard, aliases)| {
            aliases
                .split(' ')
                .chain([*standard])
                .any(|known| known.eq_ignore_ascii_case(name))
        });
        found.map(|(charset, ..)| *charset).ok_or_else(|| {
            let known = NAMES.map(|(_, standard, _)| standard).join(", ");
            format!(
                "the character set {name:?} is not supported by this version, which has {known}"
            )
        })
    }

    /// A character that the set lacks becomes a question mark.
    pub(super) fn encode(self, text: String) -> Vec<u8> {
        let narrow = |last: char| {
            text.chars()
                .map(|c| if c <= last { c as u8 } else { b'?' })
                .collect()
        };
        let units = text.encode_utf16();
        match self {
            Self::Utf8 => text.into_bytes(),
            Self::Utf16 if text.is_empty() => Vec::new(),
            Self::Utf16 => [0xfeff]
                .into_iter()
                .chain(units)
                .flat_map(u16::to_be_bytes)
                .collect(),
            Self::Utf16Be => units.flat_map(u16::to_be_bytes).collect(),
            Self::Utf16Le => units.flat_map(u16::to_le_bytes).collect(),
            Self::Ascii => narrow('\x7f'),
            Self::Latin1 => narrow('\u{ff}'),
        }
    }

    /// Each flaw becomes U+FFFD, and is as long as Java takes it to be.
    pub(super) fn decode(self, bytes: &Bytes) -> Text {
        let ascii = |&byte: &u8| if byte.is_ascii() { byte.into() } else { FLAW };
        Text::from(match (self, &bytes[..]) {
            (Self::Utf8, _) => {
                return Text::from_utf8(bytes.clone()).unwrap_or_else(|_| mend_utf8(bytes).into());
            }
            (Self::Utf16, [0xff, 0xfe, rest @ ..]) | (Self::Utf16Le, rest) => {
                utf16(rest, u16::from_le_bytes)
            }
            (Self::Utf16, [0xfe, 0xff, rest @ ..]) | (Self::Utf16 | Self::Utf16Be, rest) => {
                utf16(rest, u16::from_be_bytes)
            }
            (Self::Ascii, all) => all.iter().map(ascii).collect(),
            (Self::Latin1, all) => all.iter().copied().map(char::from).collect(),
        })
    }
}

fn mend_utf8(mut rest: &[u8]) -> String {
    let mut text = String::with_capacity(rest.len());
    while let Some(chunk) = rest.utf8_chunks().next() {
        text.push_str(chunk.valid());
        rest = match &rest[chunk.valid().len()..] {
            [] => break,
            // An encoded surrogate is one flaw, where Rust sees three.
            [0xed, 0xa0..=0xbf, 0x80..=0xbf, after @ ..] | [0xed, 0xa0..=0xbf, after @ ..] => after,
            flawed => &flawed[chunk.invalid().len()..],
        };
        text.push(FLAW);
    }
    text
}

fn utf16(mut rest: &[u8], unit: fn([u8; 2]) -> u16) -> String {
    let mut text = String::with_capacity(rest.len());
    while !rest.is_empty() {
        // The first half of a pair takes the next unit with it, even a wrong one.
        let paired = rest
            .first_chunk()
            .is_some_and(|first| unit(*first) >> 10 == 0x36);
        let own;
        (own, rest) = rest.split_at(rest.len().min(if paired { 4 } else { 2 }));
        let mut characters = char::decode_utf16(own.as_chunks().0.iter().copied().map(unit));
        text.push(characters.next().and_then(Result::ok).unwrap_or(FLAW));
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_is_encoded_as_in_java() {
        for (name, expected) in [
            ("utf8", &b"a\xc3\xa9\xf0\x9f\x98\x80"[..]),
            ("UTF-16", b"\xfe\xff\0a\0\xe9\xd8\x3d\xde\0"),
            ("UTF-16BE", b"\0a\0\xe9\xd8\x3d\xde\0"),
            ("utf-16le", b"a\0\xe9\0\x3d\xd8\0\xde"),
            ("US-ASCII", b"a??"),
            ("latin1", b"a\xe9?"),
        ] {
            let charset = Charset::named(name).unwrap();
            assert_eq!(charset.encode("aé😀".into()), expected, "{name}");
            assert_eq!(charset.encode(String::new()), b"", "{name}");
        }
    }
}
