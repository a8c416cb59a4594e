//! Settings as text, read by the rules of Kafka's Java clients.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::RangeInclusive;

/// The configuration of a worker, connector, task or client.
///
/// The typed readers trim the value, as Java does, and return `None` for an absent key.
/// `Debug` shows only the keys, because a value may be a secret.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Settings(BTreeMap<String, String>);

/// A setting whose value cannot be used.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{key}: {cause}")]
pub struct SettingError {
    key: String,
    cause: String,
}

impl SettingError {
    /// Blames `key`. The cause must not quote a secret.
    pub fn new(key: impl Into<String>, cause: impl Into<String>) -> Self {
        Self {
            key: key.into(),
            cause: cause.into(),
        }
    }

    /// The key at fault.
    pub fn key(&self) -> &str {
        &self.key
    }

    /// What is wrong with its value.
    pub fn cause(&self) -> &str {
        &self.cause
    }

    /// Puts back a prefix that [`Settings::under`] removed.
    #[must_use]
    pub fn under(self, prefix: &str) -> Self {
        Self {
            key: format!("{prefix}{}", self.key),
            cause: self.cause,
        }
    }
}

impl Settings {
    /// No settings.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets `key`, replacing any earlier value.
    pub fn set(&mut self, key: impl Into<String>, value: impl Into<String>) {
        self.0.insert(key.into(), value.into());
    }

    /// Removes `key`.
    pub fn remove(&mut self, key: &str) {
        self.0.remove(key);
    }

    /// Every key and untrimmed value, in key order.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0
            .iter()
            .map(|(key, value)| (key.as_str(), value.as_str()))
    }

    /// The settings whose keys start with `prefix`, without that prefix.
    #[must_use]
    pub fn under(&self, prefix: &str) -> Self {
        self.iter()
            .filter_map(|(key, value)| Some((key.strip_prefix(prefix)?, value)))
            .collect()
    }

    /// The value exactly as it was given.
    pub fn raw(&self, key: &str) -> Option<&str> {
        self.0.get(key).map(String::as_str)
    }

    /// The trimmed value.
    pub fn text(&self, key: &str) -> Option<&str> {
        self.raw(key).map(trim)
    }

    /// The trimmed value of a key that must be present.
    pub fn required(&self, key: &str) -> Result<&str, SettingError> {
        self.text(key)
            .ok_or_else(|| SettingError::new(key, "this setting is required"))
    }

    /// The entries of a comma-separated list. An empty value is an empty list.
    pub fn list(&self, key: &str) -> Option<Vec<&str>> {
        self.text(key).map(|text| match text {
            "" => Vec::new(),
            _ => text.split(',').map(trim).collect(),
        })
    }

    /// `true` or `false`, in any case.
    pub fn boolean(&self, key: &str) -> Result<Option<bool>, SettingError> {
        self.choice(key, &[("true", true), ("false", false)])
    }

    /// A whole number within `range`.
    pub fn integer<T>(&self, key: &str, range: RangeInclusive<T>) -> Result<Option<T>, SettingError>
    where
        T: std::str::FromStr + PartialOrd + fmt::Display,
    {
        self.read(
            key,
            |text| text.parse().ok().filter(|number| range.contains(number)),
            || format!("a whole number from {} to {}", range.start(), range.end()),
        )
    }

    /// A number of bytes, at least `minimum`, with an optional unit such as `KiB` or `MB`.
    pub fn bytes(&self, key: &str, minimum: usize) -> Result<Option<usize>, SettingError> {
        self.read(
            key,
            |text| parse_bytes(text).filter(|bytes| *bytes >= minimum),
            || {
                format!(
                    "at least {minimum} bytes, as a number with an optional unit such as KiB or MiB"
                )
            },
        )
    }

    /// The option whose name the value spells, in any case.
    pub fn choice<T: Clone>(
        &self,
        key: &str,
        options: &[(&str, T)],
    ) -> Result<Option<T>, SettingError> {
        let find = |text: &str| {
            let option = options
                .iter()
                .find(|(name, _)| name.eq_ignore_ascii_case(text));
            option.map(|(_, value)| value.clone())
        };
        self.read(key, find, || {
            let names: Vec<&str> = options.iter().map(|(name, _)| *name).collect();
            format!("one of {}", names.join(", "))
        })
    }

    fn read<T>(
        &self,
        key: &str,
        parse: impl FnOnce(&str) -> Option<T>,
        expected: impl FnOnce() -> String,
    ) -> Result<Option<T>, SettingError> {
        let Some(text) = self.text(key) else {
            return Ok(None);
        };
        let refuse = || SettingError::new(key, format!("expected {}, found {text:?}", expected()));
        parse(text).map(Some).ok_or_else(refuse)
    }
}

/// Java trims every character up to the space, and no other.
fn trim(text: &str) -> &str {
    text.trim_matches(|c| c <= ' ')
}

fn parse_bytes(text: &str) -> Option<usize> {
    let (digits, unit) = text.split_at(
        text.find(|c: char| !c.is_ascii_digit())
            .unwrap_or(text.len()),
    );
    let factor: usize = match trim(unit).to_ascii_lowercase().as_str() {
        "" | "b" => 1,
        "kb" => 1_000,
        "mb" => 1_000_000,
        "gb" => 1_000_000_000,
        "kib" => 1 << 10,
        "mib" => 1 << 20,
        "gib" => 1 << 30,
        _ => return None,
    };
    digits.parse::<usize>().ok()?.checked_mul(factor)
}

impl<K: Into<String>, V: Into<String>> Extend<(K, V)> for Settings {
    fn extend<I: IntoIterator<Item = (K, V)>>(&mut self, entries: I) {
        self.0.extend(
            entries
                .into_iter()
                .map(|(key, value)| (key.into(), value.into())),
        );
    }
}

impl<K: Into<String>, V: Into<String>> FromIterator<(K, V)> for Settings {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(entries: I) -> Self {
        let mut settings = Self::new();
        settings.extend(entries);
        settings
    }
}

impl fmt::Debug for Settings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.0.keys()).finish()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn one(value: &str) -> Settings {
        Settings::from_iter([("k", value)])
    }

    #[test]
    fn typed_values_are_trimmed_and_ignore_case() {
        assert_eq!(one(" TRUE\t").boolean("k"), Ok(Some(true)));
        assert_eq!(one("7 ").integer("k", 1..=9), Ok(Some(7)));
        assert_eq!(one("a , b,c").list("k"), Some(vec!["a", "b", "c"]));
        assert_eq!(one(" ").list("k"), Some(vec![]));
        assert_eq!(one("32 MiB").bytes("k", 1), Ok(Some(32 << 20)));
        assert_eq!(one("x").boolean("absent"), Ok(None));
    }

    #[test]
    fn an_error_names_the_key_and_what_it_takes() {
        let error = one("false # note").boolean("k").unwrap_err();
        assert_eq!(
            error.to_string(),
            r#"k: expected one of true, false, found "false # note""#
        );
        assert!(one("10").integer("k", 1..=9).is_err());
        assert!(one("1 parsec").bytes("k", 1).is_err());
    }

    #[test]
    fn debug_output_hides_values() {
        assert_eq!(format!("{:?}", one("secret")), r#"{"k"}"#);
    }
}
