//! Strings and their escapes.

use std::borrow::Cow;

use klamm_api::{Result, Text};

use super::parser::Parser;
use crate::converters::json::syntax::plain_run;

impl<'a> Parser<'a> {
    /// Reads the string whose quote is at this place.
    #[inline(always)]
    pub(super) fn string(&mut self) -> Result<Cow<'a, str>> {
        self.at += 1;
        let plain = self.plain();
        if self.byte() != b'"' {
            return self.unescape(plain).map(Cow::Owned);
        }
        self.at += 1;
        Ok(Cow::Borrowed(plain))
    }

    /// A string of this document, which may share its memory.
    #[inline(always)]
    pub(super) fn keep(&self, string: Cow<str>) -> Text {
        match string {
            Cow::Borrowed(part) => self.document.share(part),
            Cow::Owned(own) => own.into(),
        }
    }

    #[inline(always)]
    fn plain(&mut self) -> &'a str {
        let start = self.at;
        self.at += plain_run::<false>(self.rest());
        &self.text[start..self.at]
    }

    fn unescape(&mut self, start: &str) -> Result<String> {
        let mut out = String::with_capacity(start.len() + 16);
        out.push_str(start);
        while self.byte() == b'\\' {
            self.at += 1;
            out.push(self.escape()?);
            out.push_str(self.plain());
        }
        if self.byte() != b'"' {
            return Err(self.malformed("a closing quote, or an escape for a control character"));
        }
        self.at += 1;
        Ok(out)
    }

    fn escape(&mut self) -> Result<char> {
        let character = match self.byte() {
            byte @ (b'"' | b'\\' | b'/') => byte.into(),
            b'b' => '\u{8}',
            b'f' => '\u{c}',
            b'n' => '\n',
            b'r' => '\r',
            b't' => '\t',
            b'u' => return self.unicode(),
            _ => return Err(self.malformed("an escape")),
        };
        self.at += 1;
        Ok(character)
    }

    /// Half a surrogate pair becomes a question mark, as it does when Java encodes it.
    fn unicode(&mut self) -> Result<char> {
        let first = unit(self.rest()).ok_or_else(|| self.malformed("four hexadecimal digits"))?;
        self.at += 5;
        if (0xd800..0xdc00).contains(&first)
            && let Some(second @ 0xdc00..0xe000) = self.rest().strip_prefix(b"\\").and_then(unit)
        {
            self.at += 6;
            let code = 0x10000 + ((first & 0x3ff) << 10 | second & 0x3ff);
            return Ok(char::from_u32(code).unwrap_or('?'));
        }
        Ok(char::from_u32(first).unwrap_or('?'))
    }
}

/// The value of a leading `u` and four digits.
fn unit(bytes: &[u8]) -> Option<u32> {
    let mut digits = bytes.strip_prefix(b"u")?.get(..4)?.iter();
    digits.try_fold(0, |sum, &digit| {
        Some(sum << 4 | char::from(digit).to_digit(16)?)
    })
}
