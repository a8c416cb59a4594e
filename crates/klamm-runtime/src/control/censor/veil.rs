//! Removes hidden values from the texts of a reply.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::ops::Range;

use aho_corasick::{AhoCorasick, MatchKind};
use serde_json::Value;

use super::rules::{HIDDEN, Secrecy, logins_in};
use crate::secrets::{CUT, Secrets};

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
                for form in [part, &quoted[1..quoted.len() - 1]] {
                    // If it contains a provider's value, messages have a placeholder in its midst.
                    set.extend([form.into(), self.provided.scrub(form).into_owned()]);
                }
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
    /// What `in_prose` finds, sorted.
    values: Vec<String>,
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
        let mut values = Vec::from_iter(secrets.iter().cloned().chain(hidden.unknown));
        values.sort();
        Self {
            in_words: finder.build(long).ok(),
            in_prose: finder.build(&values).ok(),
            values,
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
                *text = match finder {
                    Some(finder) => {
                        let found = finder.find_iter(text.as_str()).map(|own| own.range());
                        hide(text, found.chain(self.cut_value(text)).collect())
                    }
                    None => HIDDEN.into(),
                };
            }
            _ => {}
        }
    }

    /// The longest end of a text that was cut with which a hidden value starts.
    fn cut_value(&self, text: &str) -> Option<Range<usize>> {
        let kept = text.strip_suffix(CUT)?;
        let mut ends = kept.char_indices().map(|(at, _)| at..kept.len());
        ends.find(|end| {
            let end = &kept[end.clone()];
            let place = self.values.partition_point(|value| value.as_str() < end);
            (self.values.get(place)).is_some_and(|value| value.starts_with(end))
        })
    }
}

/// The places may overlap.
fn hide(text: &str, mut places: Vec<Range<usize>>) -> String {
    places.sort_by_key(|place| place.start);
    let (mut covered, mut done) = (String::new(), 0);
    for place in places {
        if let Some(between) = text.get(done..place.start) {
            covered.extend([between, HIDDEN]);
        }
        done = done.max(place.end);
    }
    covered + &text[done..]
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

    fn covered(hidden: Hidden, texts: Vec<String>) -> Vec<String> {
        let mut document = json!(texts);
        Veil::default().succeed(hidden).cover(&mut document);
        serde_json::from_value(document).unwrap()
    }

    #[test]
    fn no_cut_shows_the_start_of_a_secret() {
        let mut hidden = Hidden::default();
        // One is within another, and one starts as another ends.
        for secret in ["ZQÉ-LONG-WXY", "LONG", "WXYZ"] {
            hidden.add(Secrecy::Secret, secret);
        }
        let texts = (9..25).map(|limit| {
            let mut text = "bad: ZQÉ-LONG-WXY or something else".to_owned();
            crate::secrets::cut(&mut text, limit);
            text
        });
        let mut texts = covered(hidden, texts.collect());
        texts.dedup();
        let expected = ["…", " …", " o…", " or…"].map(|end| format!("bad: [hidden]{end}"));
        assert_eq!(texts, expected);
    }

    #[test]
    fn a_secret_that_contains_a_providers_value_is_hidden_whole() {
        let mut hidden = Hidden::default();
        hidden.provided.remember("connect", "${env:USER}");
        hidden.add(Secrecy::Secret, "connect-Xy7");
        let texts = ["connect, connect-Xy7", "${env:USER}, ${env:USER}-Xy7"];
        assert_eq!(
            covered(hidden, texts.map(Into::into).into()),
            ["${env:USER}, [hidden]"; 2]
        );
    }
}
