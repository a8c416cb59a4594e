//! A configuration file: its values, and the lines they came from.

#![allow(
    clippy::result_large_err,
    reason = "a file is loaded once, so the size of a notice costs nothing"
)]

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use klamm_api::{SettingError, Settings};

use crate::properties::{Encoding, Entry, Error, Properties, read_bounded};
use crate::{Notice, may_be_secret, redact};

#[derive(Clone)]
pub struct File {
    pub path: PathBuf,
    pub properties: Properties,
    pub settings: Settings,
    /// Keys whose placeholders stayed as they were, with the provider's error if it had one.
    pub unresolved: BTreeMap<String, Option<String>>,
    /// The entry that counts for each key: the last.
    entries: BTreeMap<String, usize>,
}

impl File {
    /// Leaves placeholders as they are.
    pub fn read(path: &Path) -> Result<Self, Notice> {
        Self::parse(path, &Self::bytes(path)?)
    }

    /// For a caller that must see the content to know its format. A pipe can be read only once.
    pub fn bytes(path: &Path) -> Result<Vec<u8>, Notice> {
        read_bounded(path).map_err(|error| unreadable(path, &error))
    }

    pub fn parse(path: &Path, bytes: &[u8]) -> Result<Self, Notice> {
        let properties = Properties::parse(bytes, Encoding::Latin1);
        Ok(Self::new(
            path,
            properties.map_err(|error| unreadable(path, &error))?,
        ))
    }

    /// Settings that were derived from a file of another format, and so have no lines. Notices start with `place`.
    pub fn derived(place: &str, settings: &Settings) -> Self {
        let entries = settings.iter().map(|(key, value)| Entry {
            key: key.into(),
            value: value.into(),
            line: 0,
            key_span: 0..0,
            value_span: 0..0,
        });
        let properties = Properties {
            entries: entries.collect(),
            ..Properties::default()
        };
        Self::new(Path::new(place), properties)
    }

    pub(crate) fn new(path: &Path, properties: Properties) -> Self {
        let raw = properties.settings();
        let entries = properties
            .entries
            .iter()
            .map(|entry| entry.key.clone())
            .zip(0..)
            .collect();
        Self {
            path: path.into(),
            properties,
            settings: raw,
            unresolved: BTreeMap::new(),
            entries,
        }
    }

    pub fn entry(&self, key: &str) -> Option<&Entry> {
        self.entries
            .get(key)
            .map(|index| &self.properties.entries[*index])
    }

    /// Whether the value of `key` must stay out of messages.
    pub fn hides(&self, key: &str) -> bool {
        let hides = |entry: &Entry| {
            self.settings.raw(key) != Some(&entry.value) || may_be_secret(key, &entry.value)
        };
        self.entry(key).is_some_and(hides)
    }

    /// A notice about `key`. The message must not quote its value.
    pub fn notice(&self, key: &str, message: impl Into<String>) -> Notice {
        let entry = self.entry(key).filter(|entry| entry.line > 0);
        let excerpt = entry.map(|entry| {
            if may_be_secret(key, &entry.value) {
                return format!("{key} = <hidden>");
            }
            let text = &self.properties.text[entry.key_span.start..entry.value_span.end];
            text.split(['\r', '\n']).next().unwrap_or_default().into()
        });
        Notice {
            line: entry.map(|entry| entry.line),
            key: Some(key.into()),
            excerpt,
            ..Notice::new(&self.path, message)
        }
    }

    /// A notice for an error about a key of the file, whose cause may quote the value.
    pub fn blame(&self, error: &SettingError) -> Notice {
        let key = error.key();
        let value = self.settings.raw(key).unwrap_or_default();
        let cause = if self.hides(key) {
            redact(error, value)
        } else {
            error.cause().into()
        };
        let notice = self.notice(key, cause);
        if self.unresolved.contains_key(key) {
            notice.help("a placeholder in the value names no declared provider, or nothing that the provider has")
        } else if value.contains(" #") {
            notice.help("a comment needs a line of its own; after a value it is part of the value")
        } else if value.starts_with(['"', '\'']) {
            notice.help("quotes are part of the value; remove them")
        } else {
            notice
        }
    }
}

pub(crate) fn unreadable(path: &Path, error: &Error) -> Notice {
    Notice {
        line: error.line(),
        ..Notice::new(path, error.to_string())
    }
}
