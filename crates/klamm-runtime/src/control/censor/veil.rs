//! Removes hidden values from the texts of a reply.

use std::borrow::Cow;
use std::collections::BTreeSet;

use aho_corasick::{AhoCorasick, MatchKind};
use serde_json::Value;

use super::rules::{HIDDEN, Secrecy, logins_in};
use crate::Secrets;

/// A shorter value would be found in too many names.
const LEAST_CHARS: usize = 4;
/// How many secrets of earlier settings are kept, since a trace can outlive its settings.
const MOST_FORMER: usize = 4096;

/// The values to look for.
#[derive(Default)]
pub struct Hidden {
    secrets: BTreeSet<String>,
    unknown: BTreeSet<String>,
    /// Of the connectors. They stay whole, whatever they contain.
    pub names: BTreeSet<String>,
    pub provided: Secrets,
}

impl Hidden {
    pub fn add(&mut self, secrecy: Secrecy, value: &str) {
        let (set, least) = match secrecy {
            Secrecy::Open => return,
            Secrecy::Unknown => (&mut self.unknown, LEAST_CHARS),
            Secrecy::Secret => (&mut self.secrets, 1),
        };
        let parts = logins_in(value)
            .into_iter()
            .chain(value.lines())
            .chain([value]);
        for part in parts.map(str::trim) {
            if part.chars().count() >= least && !matches!(part, "true" | "false") {
                // Messages often show a value with its quotes and line ends escaped.
                let quoted = format!("{part:?}");
                set.extend([part, &quoted[1..quoted.len() - 1]].map(str::to_owned));
            }
        }
    }
}

#[derive(Default)]
pub struct Veil {
    /// The newest first.
    secrets: Vec<String>,
    names: BTreeSet<String>,
    provided: Secrets,
    /// For names, states and the like. Without a finder, nothing of such a text shows.
    in_words: Option<AhoCorasick>,
    /// For messages. It also has the short secrets, and the values that may be none.
    in_prose: Option<AhoCorasick>,
}

impl Veil {
    /// The veil for the settings that replace this one's.
    pub(super) fn succeed(&self, hidden: Hidden) -> Self {
        let former = self
            .secrets
            .iter()
            .filter(|old| !hidden.secrets.contains(*old));
        let secrets = Vec::from_iter(
            hidden
                .secrets
                .iter()
                .chain(former.take(MOST_FORMER))
                .cloned(),
        );
        let mut finder = AhoCorasick::builder();
        finder.match_kind(MatchKind::LeftmostLongest);
        // The quickest automaton takes a kilobyte for each byte of a value.
        finder.kind(Some(aho_corasick::AhoCorasickKind::ContiguousNFA));
        let long = secrets
            .iter()
            .filter(|own| own.chars().count() >= LEAST_CHARS);
        Self {
            in_words: finder.build(long).ok(),
            in_prose: finder.build(secrets.iter().chain(&hidden.unknown)).ok(),
            names: hidden.names,
            provided: hidden.provided,
            secrets,
        }
    }

    /// Covers them in each string of a document.
    pub fn cover(&self, document: &mut Value) {
        self.cover_field("", document);
    }

    fn cover_field(&self, name: &str, value: &mut Value) {
        match value {
            Value::Array(items) => items
                .iter_mut()
                .for_each(|item| self.cover_field(name, item)),
            Value::Object(fields) => fields
                .iter_mut()
                .for_each(|(name, field)| self.cover_field(name, field)),
            Value::String(text) if !self.names.contains(text) => {
                if let Cow::Owned(scrubbed) = self.provided.scrub(text) {
                    *text = scrubbed;
                }
                let finder = match name == "trace" || text.contains(char::is_whitespace) {
                    true => &self.in_prose,
                    false => &self.in_words,
                };
                match finder {
                    Some(finder) if !finder.is_match(text.as_str()) => {}
                    Some(finder) => {
                        let mut covered = String::new();
                        finder.replace_all_with(text, &mut covered, |_, _, out| {
                            out.push_str(HIDDEN);
                            true
                        });
                        *text = covered;
                    }
                    None => *text = HIDDEN.into(),
                }
            }
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn messages_lose_all_hidden_values_and_names_only_long_secrets() {
        let (mut earlier, mut hidden) = (Hidden::default(), Hidden::default());
        earlier.add(Secrecy::Secret, "old\"one");
        hidden.add(Secrecy::Secret, "M required password=\"postgres\";");
        hidden.add(Secrecy::Secret, "42");
        hidden.add(Secrecy::Unknown, "orders");
        hidden.names.insert("postgres-in".into());
        let mut document = json!({
            "name": "postgres-in", "topics": ["orders", "t42"], "url": "db://postgres",
            "trace": r#"postgres,42,orders,"old\"one""#,
        });
        Veil::default()
            .succeed(earlier)
            .succeed(hidden)
            .cover(&mut document);
        let expected = json!({
            "name": "postgres-in", "topics": ["orders", "t42"], "url": "db://[hidden]",
            "trace": r#"[hidden],[hidden],[hidden],"[hidden]""#,
        });
        assert_eq!(document, expected);
    }
}
