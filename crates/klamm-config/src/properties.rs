//! Java's `.properties` grammar, with the position of everything that was read.

use std::fs::File;
use std::io::Read;
use std::ops::Range;
use std::path::Path;

use klamm_api::Settings;

/// The largest file that is read: far above any real one, and it stops a wrong path early.
pub const MAX_BYTES: usize = 4 << 20;

const BLANKS: [char; 3] = [' ', '\t', '\x0c'];

/// How to read a file that has no byte-order mark.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Encoding {
    /// ISO-8859-1, as Kafka reads the files named on its command line.
    Latin1,
    /// UTF-8, as Kafka's file provider reads its files.
    Utf8,
}

/// A parsed file. It has no `Debug`, because it may hold secrets.
#[derive(Clone, Default)]
pub struct Properties {
    /// The decoded text, without a byte-order mark. Spans are byte ranges in it.
    pub text: String,
    /// Every entry in file order, duplicates included.
    pub entries: Vec<Entry>,
    /// Lines that end in a backslash and then blanks. They look continued, but are not.
    pub broken_continuations: Vec<usize>,
}

/// One key and its value, unescaped.
#[derive(Clone)]
pub struct Entry {
    pub key: String,
    pub value: String,
    /// The line on which the key starts, from 1. It is 0 for a derived setting.
    pub line: usize,
    pub key_span: Range<usize>,
    pub value_span: Range<usize>,
}

/// Why a file cannot be read.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot read the file: {0}")]
    Io(#[from] std::io::Error),
    #[error("the file is larger than the limit of {} MiB", MAX_BYTES >> 20)]
    TooLarge,
    #[error("the file is not valid {0}")]
    Encoding(&'static str),
    #[error("\\u must be followed by four hexadecimal digits; write \\\\ for a backslash")]
    Escape { line: usize },
}

impl Error {
    /// The line at fault, if there is one.
    pub fn line(&self) -> Option<usize> {
        match self {
            Self::Escape { line } => Some(*line),
            _ => None,
        }
    }
}

/// A character of a logical line, and where it stands in the text.
#[derive(Clone, Copy)]
struct Placed {
    c: char,
    at: usize,
    line: usize,
}

impl Properties {
    /// Reads and parses a file.
    pub fn read(path: &Path, encoding: Encoding) -> Result<Self, Error> {
        Self::parse(&read_bounded(path)?, encoding)
    }

    /// Parses the bytes of a file. A byte-order mark overrides `encoding`.
    pub fn parse(bytes: &[u8], encoding: Encoding) -> Result<Self, Error> {
        if bytes.len() > MAX_BYTES {
            return Err(Error::TooLarge);
        }
        let text = decode(bytes, encoding)?;
        let (mut entries, mut broken_continuations) = (Vec::new(), Vec::new());
        let mut logical = Vec::new();
        for (line, span) in (1..).zip(lines(&text)) {
            let content = text[span.clone()].trim_start_matches(BLANKS);
            if logical.is_empty() && content.starts_with(['#', '!']) {
                continue;
            }
            let start = span.end - content.len();
            logical.extend(content.char_indices().map(|(i, c)| Placed {
                c,
                at: start + i,
                line,
            }));
            if ends_in_escape(content) {
                logical.pop();
                continue;
            }
            if ends_in_escape(content.trim_end_matches(BLANKS)) {
                broken_continuations.push(line);
            }
            entries.extend(entry(&logical)?);
            logical.clear();
        }
        entries.extend(entry(&logical)?);
        Ok(Self {
            text,
            entries,
            broken_continuations,
        })
    }

    /// The entries as settings. The last duplicate wins.
    pub fn settings(&self) -> Settings {
        self.entries
            .iter()
            .map(|entry| (&entry.key, &entry.value))
            .collect()
    }
}

/// The text of a file with these settings. It is ASCII, and so reads the same in every encoding.
pub fn write(settings: &Settings) -> String {
    let escape = |text: &str, special: &str| {
        let units = text.encode_utf16().enumerate();
        String::from_iter(
            units.map(|(at, unit)| match u8::try_from(unit).map(char::from) {
                Ok(c) if special.contains(c) || (at, c) == (0, ' ') => format!("\\{c}"),
                Ok(c @ ' '..='~') => c.into(),
                _ => format!("\\u{unit:04x}"),
            }),
        )
    };
    let line = |(key, value)| format!("{}={}\n", escape(key, "\\ =:#!"), escape(value, "\\"));
    settings.iter().map(line).collect()
}

pub fn read_bounded(path: &Path) -> Result<Vec<u8>, Error> {
    let mut bytes = Vec::new();
    File::open(path)?
        .take(MAX_BYTES as u64 + 1)
        .read_to_end(&mut bytes)?;
    if bytes.len() > MAX_BYTES {
        return Err(Error::TooLarge);
    }
    Ok(bytes)
}

pub fn decode(bytes: &[u8], encoding: Encoding) -> Result<String, Error> {
    let utf16 = |bytes: &[u8], unit: fn([u8; 2]) -> u16| {
        let (pairs, odd) = bytes.as_chunks();
        let units: Vec<u16> = pairs.iter().copied().map(unit).collect();
        let text = String::from_utf16(&units).ok().filter(|_| odd.is_empty());
        text.ok_or(Error::Encoding("UTF-16"))
    };
    match (bytes, encoding) {
        ([0xff, 0xfe, rest @ ..], _) => utf16(rest, u16::from_le_bytes),
        ([0xfe, 0xff, rest @ ..], _) => utf16(rest, u16::from_be_bytes),
        // Lossy, so that a stray byte in a comment does not stop a file that Java runs.
        ([0xef, 0xbb, 0xbf, rest @ ..], _) => Ok(String::from_utf8_lossy(rest).into_owned()),
        ([0, _, 0, _, ..] | [_, 0, _, 0, ..], _) => Err(Error::Encoding(
            "text; if it is UTF-16, save it as UTF-8 or with a byte-order mark",
        )),
        (_, Encoding::Utf8) => {
            String::from_utf8(bytes.to_vec()).map_err(|_| Error::Encoding("UTF-8"))
        }
        (_, Encoding::Latin1) => Ok(bytes.iter().copied().map(char::from).collect()),
    }
}

/// The spans of the lines, which end in LF, CRLF or a lone CR.
pub(crate) fn lines(text: &str) -> impl Iterator<Item = Range<usize>> {
    let mut next = 0;
    std::iter::from_fn(move || {
        let start = next;
        let rest = text.get(start..)?;
        let length = rest.find(['\r', '\n']).unwrap_or(rest.len());
        next += length + 1 + usize::from(rest[length..].starts_with("\r\n"));
        Some(start..start + length)
    })
}

fn ends_in_escape(text: &str) -> bool {
    (text.len() - text.trim_end_matches('\\').len()) % 2 == 1
}

fn entry(logical: &[Placed]) -> Result<Option<Entry>, Error> {
    let (Some(first), Some(last)) = (logical.first(), logical.last()) else {
        return Ok(None);
    };
    let mut escaped = false;
    let key_end = logical.iter().position(|placed| {
        let ends = !escaped && (matches!(placed.c, '=' | ':') || BLANKS.contains(&placed.c));
        escaped = !escaped && placed.c == '\\';
        ends
    });
    let (key, rest) = logical.split_at(key_end.unwrap_or(logical.len()));
    let value = match skip_blanks(rest) {
        [Placed { c: '=' | ':', .. }, value @ ..] => skip_blanks(value),
        value => value,
    };
    let end = |placed: &Placed| placed.at + placed.c.len_utf8();
    Ok(Some(Entry {
        key: unescape(key)?,
        value: unescape(value)?,
        line: first.line,
        key_span: first.at..key.last().map_or(first.at, end),
        value_span: value.first().map_or(end(last), |placed| placed.at)..end(last),
    }))
}

fn skip_blanks(text: &[Placed]) -> &[Placed] {
    &text[text
        .iter()
        .take_while(|placed| BLANKS.contains(&placed.c))
        .count()..]
}

fn unescape(text: &[Placed]) -> Result<String, Error> {
    // UTF-16, so that two escapes can form one surrogate pair.
    let mut units = Vec::with_capacity(text.len());
    let mut rest = text.iter();
    while let Some(placed) = rest.next() {
        let c = match placed.c {
            '\\' => match rest.next().map_or('\\', |next| next.c) {
                't' => '\t',
                'n' => '\n',
                'r' => '\r',
                'f' => '\x0c',
                'u' => {
                    let unit = (0..4).try_fold(0, |unit, _| {
                        Some(unit * 16 + rest.next()?.c.to_digit(16)? as u16)
                    });
                    units.push(unit.ok_or(Error::Escape { line: placed.line })?);
                    continue;
                }
                other => other,
            },
            other => other,
        };
        units.extend_from_slice(c.encode_utf16(&mut [0; 2]));
    }
    Ok(String::from_utf16_lossy(&units))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(bytes: &[u8]) -> Result<Properties, Error> {
        Properties::parse(bytes, Encoding::Latin1)
    }

    #[test]
    fn every_encoding_gives_the_same_entries_and_positions() {
        let text = "\u{feff}# é\r\n a = 1,\\\r  2\nb:é";
        let little: Vec<u8> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
        let big: Vec<u8> = text.encode_utf16().flat_map(u16::to_be_bytes).collect();
        let latin: Vec<u8> = text.chars().skip(1).map(|c| c as u8).collect();
        for bytes in [text.as_bytes(), &little, &big, &latin] {
            let file = parse(bytes).unwrap();
            let [a, b] = &file.entries[..] else {
                panic!("expected two entries")
            };
            assert_eq!((a.line, &*a.value, b.line, &*b.value), (2, "1,2", 4, "é"));
            assert_eq!(&file.text[a.key_span.clone()], "a");
            assert_eq!(&file.text[a.value_span.clone()], "1,\\\r  2");
        }
        assert!(matches!(parse(&little[2..]), Err(Error::Encoding(_))));
    }

    #[test]
    fn what_is_written_reads_the_same() {
        let settings = Settings::from_iter([("# a=b:", " x\\\nlisteners=é𝄞 "), ("k", "=")]);
        let read = Properties::parse(write(&settings).as_bytes(), Encoding::Latin1);
        assert_eq!(read.unwrap().settings(), settings);
    }

    #[test]
    fn mistakes_are_located() {
        assert_eq!(
            parse(b"a=1\nb=x\\\n c:\\users").err().unwrap().line(),
            Some(3)
        );
        assert_eq!(
            parse(b"a=1,\\ \n2\nb=\\\\ ").unwrap().broken_continuations,
            [1]
        );
        assert!(matches!(
            parse(&vec![b'#'; MAX_BYTES + 1]),
            Err(Error::TooLarge)
        ));
    }
}
