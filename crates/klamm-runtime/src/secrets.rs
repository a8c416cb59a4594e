//! Values that came from config providers, and keeping them out of everything that leaves the process.

use std::borrow::Cow;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use klamm_api::Settings;

use crate::lock;

/// A shorter value would be found in too much other text.
const LEAST_CHARS: usize = 4;
/// The oldest are forgotten beyond this many.
const MOST_REMEMBERED: usize = 4096;

/// Ends a text that was cut, perhaps within a secret.
pub(crate) const CUT: char = '…';

/// Pairs of a value and the placeholder that gave it.
type Pairs = Vec<(String, String)>;

/// Every value that the process has resolved.
#[derive(Clone, Default)]
pub struct Secrets(Arc<Mutex<Pairs>>);

impl Secrets {
    /// Puts placeholders back in place of their values.
    pub fn scrub<'a>(&self, text: &'a str) -> Cow<'a, str> {
        replace(text, &lock(&self.0))
    }

    /// The same for each string in a document.
    pub fn scrub_json(&self, value: &mut serde_json::Value) {
        match value {
            serde_json::Value::String(text) => {
                if let Cow::Owned(scrubbed) = self.scrub(text) {
                    *text = scrubbed;
                }
            }
            serde_json::Value::Array(items) => {
                items.iter_mut().for_each(|item| self.scrub_json(item))
            }
            serde_json::Value::Object(fields) => {
                fields.values_mut().for_each(|field| self.scrub_json(field))
            }
            _ => {}
        }
    }

    pub fn is_empty(&self) -> bool {
        lock(&self.0).is_empty()
    }

    /// Changes whenever `scrub` may.
    pub(crate) fn fingerprint(&self) -> u64 {
        let mut hasher = DefaultHasher::new();
        lock(&self.0).hash(&mut hasher);
        hasher.finish()
    }

    pub(crate) fn remember(&self, value: &str, placeholder: &str) {
        let mut pairs = lock(&self.0);
        // Messages show a value trimmed, and often with its quotes and line ends escaped.
        let quoted = format!("{:?}", value.trim());
        for form in [value.trim(), &quoted[1..quoted.len() - 1]] {
            pairs.retain(|(known, _)| known != form);
            pairs.push((form.into(), placeholder.into()));
        }
        let excess = pairs.len().saturating_sub(MOST_REMEMBERED);
        pairs.drain(..excess);
    }
}

/// Shortens a text that users will see to `limit` bytes. The mark tells the censor to look for the start of a secret.
pub(crate) fn cut(text: &mut String, limit: usize) {
    if text.len() > limit {
        text.truncate(text.floor_char_boundary(limit.saturating_sub(CUT.len_utf8())));
        text.push(CUT);
    }
}

/// One pass, in which the longest value wins and a placeholder that is already there stays whole.
fn replace<'a>(text: &'a str, pairs: &[(String, String)]) -> Cow<'a, str> {
    let found = pairs
        .iter()
        .filter(|(value, _)| value.chars().count() >= LEAST_CHARS && text.contains(value));
    let mut found: Vec<_> = found
        .flat_map(|(value, placeholder)| [(value, placeholder), (placeholder, placeholder)])
        .collect();
    if found.is_empty() {
        return text.into();
    }
    found.sort_by_key(|(value, _)| std::cmp::Reverse(value.len()));
    let (mut out, mut rest) = (String::new(), text);
    while let Some(next) = rest.chars().next() {
        let plain = &rest[..next.len_utf8()];
        let hit = found.iter().find(|(value, _)| rest.starts_with(*value));
        let (taken, put) = hit.map_or((plain, plain), |(value, placeholder)| {
            (value.as_str(), placeholder.as_str())
        });
        out.push_str(put);
        rest = &rest[taken.len()..];
    }
    out.into()
}

/// Settings with their placeholders replaced.
#[derive(Clone, Default)]
pub(crate) struct Resolved {
    pub raw: Settings,
    pub settings: Settings,
    pub found: Pairs,
    /// How long the values stay fresh.
    pub lifetime: Option<Duration>,
}

impl Resolved {
    /// Puts the placeholders back into settings that were made from these, under whatever key a value went to.
    pub fn restore(&self, derived: &Settings) -> Settings {
        let restore = |key: &str, value: &str| match self.raw.raw(key) {
            Some(raw) if self.settings.raw(key) == Some(value) => raw.to_owned(),
            _ => {
                // A reader trims the value again.
                let trimmed = self.found.iter().find(|(secret, _)| {
                    secret.trim() == value && value.chars().count() >= LEAST_CHARS
                });
                trimmed.map_or_else(
                    || replace(value, &self.found).into_owned(),
                    |(_, placeholder)| placeholder.clone(),
                )
            }
        };
        derived
            .iter()
            .map(|(key, value)| (key, restore(key, value)))
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn messages_show_placeholders_for_values() {
        let secrets = Secrets::default();
        secrets.remember("pa\"ss\n", "${d:/dir:pass}");
        secrets.remember("pass", "${e:P}");
        secrets.remember("1", "${e:N}");
        let message = r#"1: found "pa\"ss", pass, ${d:/dir:pass}"#;
        assert_eq!(
            secrets.scrub(message),
            r#"1: found "${d:/dir:pass}", ${e:P}, ${d:/dir:pass}"#
        );
    }

    #[test]
    fn task_settings_get_placeholders_back_under_any_key() {
        let resolved = Resolved {
            raw: Settings::from_iter([("n", "${e:N}"), ("password", "${e:P}")]),
            settings: Settings::from_iter([("n", "1"), ("password", "hunter2")]),
            found: vec![
                ("1".into(), "${e:N}".into()),
                ("hunter2".into(), "${e:P}".into()),
            ],
            lifetime: None,
        };
        let task = Settings::from_iter([("n", "1"), ("index", "1"), ("url", "db://u:hunter2@h")]);
        let expected =
            Settings::from_iter([("n", "${e:N}"), ("index", "1"), ("url", "db://u:${e:P}@h")]);
        assert!(resolved.restore(&task) == expected);
    }
}
