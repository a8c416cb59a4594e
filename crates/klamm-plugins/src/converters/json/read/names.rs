//! The names of members, guessed from the previous document. Most records of a topic have the same ones.

use std::borrow::Cow;

use klamm_api::{Result, Text, Value};

use super::parser::Parser;

const MAX_NAMES: usize = 512;

/// A longer name would cost an allocation with each wrong guess.
const MAX_LENGTH: usize = 20;

/// The names in the order they came. None needs an escape.
#[derive(Default)]
pub(super) struct Names {
    seen: Vec<Text>,
    next: usize,
}

impl Names {
    pub(super) fn rewind(&mut self) {
        self.next = 0;
    }

    fn learn(&mut self, place: usize, name: &str) {
        let name = if name.len() <= MAX_LENGTH { name } else { "" };
        match self.seen.get_mut(place) {
            Some(old) => *old = name.into(),
            None if place < MAX_NAMES => self.seen.push(name.into()),
            None => {}
        }
    }
}

impl Parser<'_> {
    /// Reads a member's name and colon, and adds an entry whose value is still null.
    #[inline(always)]
    pub(super) fn start_entry(&mut self) -> Result<()> {
        self.peek();
        let (rest, place) = (self.rest(), self.scratch.names.next);
        self.scratch.names.next += 1;
        if let Some(name) = self.scratch.names.seen.get(place)
            && let Some([b'"', text @ .., b'"', b':']) = rest.get(..name.len() + 3)
            && text == name.as_bytes()
        {
            self.at += text.len() + 3;
            let entry = (Value::Text(name.clone()), Value::Null);
            self.scratch.entries.push(entry);
            return Ok(());
        }
        self.start_other_entry(place)
    }

    fn start_other_entry(&mut self, place: usize) -> Result<()> {
        let name = self.key()?;
        let plain = match name {
            Cow::Borrowed(plain) => plain,
            Cow::Owned(_) => "",
        };
        self.scratch.names.learn(place, plain);
        let entry = (Value::Text(self.keep(name)), Value::Null);
        self.scratch.entries.push(entry);
        Ok(())
    }
}
