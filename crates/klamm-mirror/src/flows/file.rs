//! The loaded file: its values with placeholders resolved, and the lines they came from.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use klamm_api::{SettingError, Settings};
use klamm_config::properties::{Encoding, Entry, Properties};
use klamm_config::{Providers, may_be_secret, redact};

use super::Notice;

pub(super) struct File {
    pub(super) path: PathBuf,
    pub(super) properties: Properties,
    pub(super) settings: Settings,
    /// Keys whose placeholders stayed as they were, with the provider's error if it had one.
    pub(super) unresolved: BTreeMap<String, Option<String>>,
    /// The entry that counts for each key: the last.
    entries: BTreeMap<String, usize>,
}

impl File {
    pub(super) fn load(path: &Path) -> Result<Self, Notice> {
        let properties = Properties::read(path, Encoding::Latin1).map_err(|error| Notice {
            line: error.line(),
            ..Notice::new(path, error.to_string())
        })?;
        let raw = properties.settings();
        let entries = properties
            .entries
            .iter()
            .map(|entry| entry.key.clone())
            .zip(0..)
            .collect();
        let mut file = Self {
            path: path.into(),
            properties,
            settings: raw.clone(),
            unresolved: BTreeMap::new(),
            entries,
        };
        let providers = Providers::new(&raw).map_err(|error| file.blame(&error))?;
        for (key, value) in raw.iter() {
            match providers.resolve(key, value) {
                Ok(resolved) => {
                    file.settings.set(key, resolved.value);
                    file.unresolved
                        .extend(resolved.unresolved.then(|| (key.into(), None)));
                }
                Err(error) => {
                    _ = file
                        .unresolved
                        .insert(key.into(), Some(error.cause().into()))
                }
            }
        }
        Ok(file)
    }

    pub(super) fn entry(&self, key: &str) -> Option<&Entry> {
        self.entries
            .get(key)
            .map(|index| &self.properties.entries[*index])
    }

    /// Whether the value of `key` must stay out of messages.
    pub(super) fn hides(&self, key: &str) -> bool {
        let hides = |entry: &Entry| {
            self.settings.raw(key) != Some(&entry.value) || may_be_secret(key, &entry.value)
        };
        self.entry(key).is_some_and(hides)
    }

    /// A notice about `key`. The message must not quote its value.
    pub(super) fn notice(&self, key: &str, message: impl Into<String>) -> Notice {
        let entry = self.entry(key);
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
    pub(super) fn blame(&self, error: &SettingError) -> Notice {
        let key = error.key();
        let value = self.settings.raw(key).unwrap_or_default();
        let cause = if self.hides(key) {
            redact(error.cause(), value)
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
