//! A place in a document, and JSON's punctuation.

use std::borrow::Cow;

use klamm_api::{Error, Result, Text, Value};

use super::names::Names;
use crate::text::limits::{MAX_VALUES, deeper, too_many};

/// The most room for items that is kept between records.
const KEPT: usize = 2048;

/// The items of the arrays and maps that are still open. Each is cut off at its exact size when it closes.
#[derive(Default)]
pub(super) struct Scratch {
    pub(super) items: Vec<Value>,
    pub(super) entries: Vec<(Value, Value)>,
    pub(super) names: Names,
}

impl Scratch {
    pub(super) fn reset(&mut self) {
        self.items.clear();
        self.items.shrink_to(KEPT);
        self.entries.clear();
        self.entries.shrink_to(KEPT);
        self.names.rewind();
    }
}

/// A `depth` counts the arrays and objects around a value.
pub(super) struct Parser<'a> {
    pub(super) document: &'a Text,
    pub(super) text: &'a str,
    pub(super) at: usize,
    pub(super) scratch: &'a mut Scratch,
    /// How many values have been made.
    pub(super) values: usize,
    /// Whether a null becomes its schema's default.
    pub(super) defaults: bool,
}

impl<'a> Parser<'a> {
    pub(super) fn new(document: &'a Text, scratch: &'a mut Scratch, defaults: bool) -> Self {
        Self {
            document,
            text: document,
            at: 0,
            scratch,
            values: 0,
            defaults,
        }
    }

    /// The byte at this place, or 0 at the end.
    #[inline]
    pub(super) fn byte(&self) -> u8 {
        self.text.as_bytes().get(self.at).copied().unwrap_or(0)
    }

    #[inline]
    pub(super) fn rest(&self) -> &'a [u8] {
        &self.text.as_bytes()[self.at..]
    }

    /// Moves past white space to the next byte.
    #[inline]
    pub(super) fn peek(&mut self) -> u8 {
        loop {
            let byte = self.byte();
            if byte > b' ' || !matches!(byte, b' ' | b'\t' | b'\n' | b'\r') {
                return byte;
            }
            self.at += 1;
        }
    }

    /// Enters the array or object that starts here, and says whether it has an item.
    #[inline]
    pub(super) fn open(&mut self, close: u8) -> bool {
        self.at += 1;
        let empty = self.peek() == close;
        self.at += usize::from(empty);
        !empty
    }

    /// Moves past what follows an item, and says whether there is another.
    #[inline]
    pub(super) fn next(&mut self, close: u8) -> Result<bool> {
        let byte = self.peek();
        if byte != b',' && byte != close {
            return Err(self.malformed("a comma or a closing bracket"));
        }
        self.at += 1;
        Ok(byte == b',')
    }

    /// Reads a member's name and its colon.
    #[inline(always)]
    pub(super) fn key(&mut self) -> Result<Cow<'a, str>> {
        if self.peek() != b'"' {
            return Err(self.malformed("a name in quotes"));
        }
        let key = self.string()?;
        if self.peek() != b':' {
            return Err(self.malformed("a colon"));
        }
        self.at += 1;
        Ok(key)
    }

    /// Moves past a null, if one is next.
    #[inline]
    pub(super) fn null(&mut self) -> Result<bool> {
        if self.peek() != b'n' {
            return Ok(false);
        }
        self.word("null").map(|()| true)
    }

    #[inline]
    pub(super) fn word(&mut self, word: &str) -> Result<()> {
        if !self.rest().starts_with(word.as_bytes()) {
            return Err(self.malformed("a value"));
        }
        self.at += word.len();
        Ok(())
    }

    /// Moves past one value, which must be well-formed.
    pub(super) fn skip(&mut self, depth: usize) -> Result<()> {
        let close = match self.peek() {
            b'[' => b']',
            b'{' => b'}',
            b'"' => return self.string().map(drop),
            b't' => return self.word("true"),
            b'f' => return self.word("false"),
            b'n' => return self.word("null"),
            _ => return self.number().map(drop),
        };
        let depth = deeper(depth)?;
        let mut more = self.open(close);
        while more {
            if close == b'}' {
                self.key()?;
            }
            self.skip(depth)?;
            more = self.next(close)?;
        }
        Ok(())
    }

    /// Counts values that are about to be made.
    #[inline]
    pub(super) fn spend(&mut self, values: usize) -> Result<()> {
        self.values += values;
        if self.values > MAX_VALUES {
            return Err(too_many());
        }
        Ok(())
    }

    #[cold]
    pub(super) fn malformed(&self, expected: &str) -> Error {
        let (at, length) = (self.at, self.text.len());
        Error::new(format!(
            "malformed JSON at byte {at} of {length}: expected {expected}"
        ))
    }
}
