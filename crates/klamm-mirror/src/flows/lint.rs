//! Finds the keys that have no effect, and the security settings that must not be ignored.

use klamm_config::may_be_secret;
use klamm_config::properties::Entry;
use klamm_kafka::is_connection_key;

use super::Notice;
use super::heartbeats::is_read_only;
use super::keys::{self, Effect, Home};
use super::layers::Layered;
use super::spelling::{Scope, Spelled};
use crate::config::READ_ONLY;
use klamm_config::File;

pub(super) struct Lint<'a> {
    pub(super) file: &'a File,
    /// Longest first.
    pub(super) aliases: &'a [&'a str],
    /// The enabled flows that run here.
    pub(super) running: &'a [&'a Layered],
    /// The pairs that run here for their heartbeats alone. One of the two lists has an entry.
    pub(super) beating: &'a [Layered],
}

impl Lint<'_> {
    pub(super) fn run(&self) -> Result<Vec<Notice>, Notice> {
        let file = self.file;
        let mut warnings =
            Vec::from_iter(file.properties.broken_continuations.iter().map(|line| {
                let notice = Notice::new(
                    &file.path,
                    "blanks follow the backslash, so the next line does not continue this one",
                );
                Notice {
                    line: Some(*line),
                    ..notice.help("remove the blanks after the backslash")
                }
            }));
        let mut after_secret = false;
        for entry in &file.properties.entries {
            let key = entry.key.as_str();
            let spelled = Spelled::new(key, self.aliases);
            let effect = spelled.effect();
            self.refuse_misplaced_security(entry, spelled)?;
            let stray = after_secret
                && effect.is_none()
                && spelled.scope == Scope::Top
                && !key.contains('.')
                && self.without_blanks(entry).is_none()
                && self.suggestion(spelled).is_none();
            after_secret = stray || may_be_secret(key, &entry.value);
            if stray {
                // Probably the rest of a secret whose line was not continued, so not even the key is shown.
                let notice = Notice::new(&file.path, "this line sets no known key");
                let help = "to continue the value above, end its line with a backslash";
                warnings.push(Notice {
                    line: Some(entry.line),
                    ..notice.help(help)
                });
                continue;
            }
            if let Some(last) = file.entry(key).filter(|last| last.line != entry.line) {
                let notice = file.notice(
                    key,
                    format!("has no effect: line {} sets it again", last.line),
                );
                warnings.extend((last.value != entry.value).then_some(Notice {
                    line: Some(entry.line),
                    excerpt: None,
                    ..notice
                }));
                continue;
            }
            warnings.extend(self.placeholders(key));
            match effect {
                None => warnings.push(self.misspelled(entry, spelled)),
                Some(effect) => warnings.extend(self.judge(key, spelled, effect)),
            }
        }
        Ok(warnings)
    }

    fn flows(&self, scope: Scope) -> impl Iterator<Item = &Layered> {
        self.running
            .iter()
            .copied()
            .filter(move |Layered { flow, .. }| match scope {
                Scope::Top => true,
                Scope::Cluster(alias) => flow.source == alias || flow.target == alias,
                Scope::Flow(source, target) => flow.source == source && flow.target == target,
            })
    }

    fn listeners_take_unprefixed_keys(&self) -> bool {
        let settings = &self.file.settings;
        let listeners = klamm_config::listeners(settings, "listeners")
            .ok()
            .flatten();
        listeners.iter().flatten().any(|own| own.is_secure)
            && settings.under("listeners.https.").iter().next().is_none()
    }

    fn placeholders(&self, key: &str) -> Option<Notice> {
        let failure = self.file.unresolved.get(key)?.as_deref();
        let message =
            failure.unwrap_or("a placeholder resolves to nothing, and stays as it is written");
        Some(self.file.notice(key, message))
    }

    /// Whoever wrote such a key expects a secure connection, however it is spelled.
    fn refuse_misplaced_security(&self, entry: &Entry, spelled: Spelled) -> Result<(), Notice> {
        let joined = self.without_blanks(entry);
        let (key, value) = joined.as_ref().map_or_else(
            || {
                (
                    entry.key.as_str(),
                    self.file.settings.raw(&entry.key).unwrap_or_default(),
                )
            },
            |(key, value)| (key.as_str(), *value),
        );
        let mut tails =
            std::iter::successors(Some(key), |tail| Some(tail.split_once(['.', '_'])?.1));
        if spelled.effect().is_some()
            || value.trim().eq_ignore_ascii_case("PLAINTEXT")
            || !tails.any(|tail| keys::nearest(tail) == Some("security.protocol"))
        {
            return Ok(());
        }
        let recased = self.with_known_aliases(key);
        let meant = Spelled::new(recased.as_deref().unwrap_or(key), self.aliases);
        let unlisted = meant.scope == Scope::Top && meant.suggestion("", "").is_none();
        if unlisted
            || self
                .sides_with(meant.scope, &["SSL", "SASL"])
                .all(|has| has)
        {
            return Ok(());
        }
        let mut notice = self.misspelled(entry, spelled);
        notice.message += ", so the connection would be PLAINTEXT";
        Err(notice)
    }

    /// For each end of a flow in `scope`, whether some client's `security.protocol` has one of `words`.
    fn sides_with(&self, scope: Scope, words: &[&str]) -> impl Iterator<Item = bool> {
        let sides = self.flows(scope).flat_map(|Layered { flow, .. }| {
            [
                (flow, &flow.source, "target."),
                (flow, &flow.target, "source."),
            ]
        });
        let sides = sides
            .filter(move |(_, alias, _)| !matches!(scope, Scope::Cluster(own) if own != *alias));
        sides.map(|(flow, _, other)| {
            flow.connector.iter().any(|(key, value)| {
                key.ends_with(".security.protocol")
                    && !key.starts_with(other)
                    && words
                        .iter()
                        .any(|word| value.to_ascii_uppercase().contains(word))
            })
        })
    }

    /// The key and value that `A -> B.key = value` was meant to be.
    fn without_blanks<'e>(&self, entry: &'e Entry) -> Option<(String, &'e str)> {
        let (rest, value) = entry.value.split_once(['=', ':'])?;
        let rest: String = rest.split_whitespace().collect();
        (entry.key.ends_with("->") || rest.starts_with("->"))
            .then(|| (format!("{}{rest}", entry.key), value))
    }

    /// The key with its aliases in the case that `clusters` gives them.
    fn with_known_aliases(&self, key: &str) -> Option<String> {
        let (prefix, rest) = key.split_once('.')?;
        let known = |given: &str| {
            self.aliases
                .iter()
                .copied()
                .find(|alias| alias.eq_ignore_ascii_case(given))
        };
        let aliases: Vec<&str> = prefix.split("->").map(known).collect::<Option<_>>()?;
        Some(format!("{}.{rest}", aliases.join("->"))).filter(|fixed| fixed != key)
    }

    fn suggestion(&self, spelled: Spelled) -> Option<String> {
        let flows = self.flows(spelled.scope).chain(self.flows(Scope::Top));
        let flow = &flows.chain(self.beating).next()?.flow;
        match spelled.scope {
            Scope::Flow(source, target) => spelled.suggestion(source, target),
            _ => spelled.suggestion(&flow.source, &flow.target),
        }
    }

    fn misspelled(&self, entry: &Entry, spelled: Spelled) -> Notice {
        let key = entry.key.as_str();
        let names_alias = spelled.scope == Scope::Top
            && (key.contains("->")
                || key.split_once('.').is_some_and(|(_, rest)| {
                    Spelled {
                        scope: Scope::Cluster(""),
                        rest,
                    }
                    .effect()
                    .is_some()
                }));
        let (reason, better) = if let Some((joined, _)) = self.without_blanks(entry) {
            ("a key ends at the first blank", Some(joined))
        } else if let Some(recased) = self.with_known_aliases(key) {
            ("aliases are case-sensitive", Some(recased))
        } else if let Some(better) = self.suggestion(spelled).filter(|better| better != key) {
            ("MirrorMaker ignores this spelling too", Some(better))
        } else if names_alias {
            ("it names an alias that `clusters` does not list", None)
        } else {
            ("the key is unknown", None)
        };
        let unless = match crate::names_java_class(&self.file.settings) {
            true => ", unless one of the file's Java classes reads it",
            false => "",
        };
        let notice = (self.file).notice(key, format!("has no effect{unless}: {reason}"));
        match better {
            Some(better) => notice.help(format!("write {better}")),
            // Nothing says what the value of an unknown key is, so it is not shown.
            None => Notice {
                excerpt: Some(format!("{key} = <hidden>")),
                ..notice
            },
        }
    }

    fn judge(&self, key: &str, spelled: Spelled, effect: Effect) -> Option<Notice> {
        let file = self.file;
        let without_effect =
            |reason: &str| Some(file.notice(key, format!("has no effect: {reason}")));
        let value = file.settings.text(key).unwrap_or_default();
        if self.flows(spelled.scope).next().is_none() {
            // The switch itself, and the keys of flows that other nodes run, are as they should be.
            let Scope::Flow(source, target) = spelled.scope else {
                return None;
            };
            let off = !super::is_enabled(
                &file.settings,
                &Layered::new(&file.settings, source, target).flow,
            );
            let says_so = file
                .settings
                .raw(&format!("{source}->{target}.enabled"))
                .is_some();
            let help = format!("add {source}->{target}.enabled = true");
            let mut beating = self.beating.iter().map(|pair| &pair.flow);
            let serves_heartbeats = spelled.rest.contains("heartbeats.")
                || (spelled.rest.contains("producer.") || spelled.rest.contains("admin."))
                    && beating.any(|pair| pair.source == source && pair.target == target);
            let forgotten =
                off && !says_so && !serves_heartbeats && matches!(effect, Effect::Works);
            return without_effect("the flow is not enabled")
                .filter(|_| forgotten)
                .map(|notice| notice.help(help));
        }
        let layer = spelled
            .rest
            .split('.')
            .find(|word| ["ssl", "sasl"].contains(word));
        if let Some(layer) = layer.map(str::to_ascii_uppercase)
            && matches!(effect, Effect::Works)
            && is_connection_key(spelled.rest)
            && !(key.starts_with("ssl.") && self.listeners_take_unprefixed_keys())
            && !self.sides_with(spelled.scope, &[&layer]).any(|has| has)
        {
            return without_effect(&format!("security.protocol asks for no {layer}"));
        }
        match effect {
            Effect::Ignored(reason) => without_effect(reason),
            Effect::Always(same, _) if same.iter().any(|same| same.eq_ignore_ascii_case(value)) => {
                None
            }
            Effect::Always(_, reason) => without_effect(reason),
            Effect::Renamed(new) => {
                let message =
                    format!("Kafka 4 ignores this old name; Klamm honours it unless {new} is set");
                Some(file.notice(key, message).help(format!(
                    "write {}{new}",
                    &key[..key.len() - spelled.rest.len()]
                )))
            }
            Effect::Works if spelled.rest == "replication.policy.separator" => {
                let legal = file
                    .settings
                    .raw(key)?
                    .chars()
                    .all(|c| super::loops::TOPIC_ALPHABET.contains(c));
                let message = "holds a character that no topic name may have; trailing blanks and quotes count";
                (!legal).then(|| file.notice(key, message))
            }
            Effect::Works if spelled.rest == "offset-syncs.topic.location" => {
                let is_overruled = |own: &Layered| is_read_only(&own.flow) && own.uses(key);
                let message = format!(
                    "{READ_ONLY} sends offset syncs to the target; only Java's are read from the source"
                );
                (value.eq_ignore_ascii_case("source")
                    && self.flows(spelled.scope).any(is_overruled))
                .then(|| file.notice(key, message))
            }
            Effect::Works => self.unreached(key, spelled),
        }
    }

    /// A working key that is on the wrong end of every flow, or that another key beats.
    fn unreached(&self, key: &str, spelled: Spelled) -> Option<Notice> {
        let without_effect =
            |reason: String| self.file.notice(key, format!("has no effect: {reason}"));
        let flow = self.flows(spelled.scope).next()?;
        let winner = match spelled.scope {
            Scope::Cluster(alias) => {
                let on_source = spelled.needs_source()?;
                let end = |Layered { flow, .. }: &Layered| {
                    if on_source {
                        flow.source == alias
                    } else {
                        flow.target == alias
                    }
                };
                let Some(flow) = self.flows(spelled.scope).find(|flow| end(flow)) else {
                    let gets_heartbeats = self.beating.iter().any(|pair| pair.flow.target == alias);
                    let notice = match spelled.rest.strip_prefix("producer.") {
                        _ if on_source => {
                            without_effect(format!("no flow here reads from {alias}"))
                        }
                        // Offset syncs and heartbeats have producers on a source, which take the keys of any client.
                        Some(name)
                            if keys::lookup(name).all(|(home, _)| home != Home::Producer) =>
                        {
                            return None;
                        }
                        Some(_) if gets_heartbeats => self
                            .file
                            .notice(key, format!("applies only to the heartbeats for {alias}")),
                        None if gets_heartbeats => return None,
                        _ => without_effect(format!("no flow here writes to {alias}")),
                    };
                    let better = self
                        .suggestion(spelled)
                        .filter(|_| !spelled.rest.contains("bootstrap"));
                    return Some(Notice {
                        help: better.map(|key| format!("write {key}")),
                        ..notice
                    });
                };
                flow.worker.get(spelled.rest).filter(|_| !on_source)
            }
            Scope::Flow(..) => match spelled.rest.split_once('.')? {
                ("consumer", _) => flow.connector.get(&format!("source.{}", spelled.rest)),
                (side @ ("source" | "target"), rest) => {
                    let name = rest
                        .strip_prefix("cluster.")
                        .filter(|name| is_connection_key(name))?;
                    flow.connector.get(&format!("{side}.admin.{name}"))
                }
                _ => None,
            },
            Scope::Top => None,
        }?;
        let differs = self.file.settings.text(winner) != self.file.settings.text(key);
        differs.then(|| without_effect(format!("{winner} takes precedence")))
    }
}
