//! What a key of the file addresses, whether it arrives there, and how to spell it if not.

use klamm_kafka::is_connection_key;

use super::keys::{self, Effect, Home};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Scope<'a> {
    Top,
    Cluster(&'a str),
    Flow(&'a str, &'a str),
}

/// A key of the file, split after its cluster or flow.
#[derive(Clone, Copy)]
pub(super) struct Spelled<'a> {
    pub(super) scope: Scope<'a>,
    pub(super) rest: &'a str,
}

impl<'a> Spelled<'a> {
    /// `aliases` must have the longest first, because an alias may hold dots.
    pub(super) fn new(key: &'a str, aliases: &[&'a str]) -> Self {
        let scoped = aliases.iter().find_map(|source| {
            let after = key.strip_prefix(source)?;
            if let Some(rest) = after.strip_prefix('.') {
                return Some(Self {
                    scope: Scope::Cluster(source),
                    rest,
                });
            }
            aliases.iter().find_map(|target| {
                let rest = after
                    .strip_prefix("->")?
                    .strip_prefix(target)?
                    .strip_prefix('.')?;
                Some(Self {
                    scope: Scope::Flow(source, target),
                    rest,
                })
            })
        });
        let top = Self {
            scope: Scope::Top,
            rest: key,
        };
        // With an alias such as `source`, the key `source.cluster.alias` is still a top-level one.
        scoped
            .filter(|scoped| scoped.effect().is_some() || top.effect().is_none())
            .unwrap_or(top)
    }

    /// What the key does, or `None` if MirrorMaker ignores it under this spelling.
    pub(super) fn effect(self) -> Option<Effect> {
        let at = |name: &str, homes: &[Home]| {
            homes
                .iter()
                .find_map(|wanted| keys::lookup(name).find(|(home, _)| home == wanted))
                .map(|(_, effect)| effect)
        };
        let (direct, clients): (&[Home], &[(&str, Home)]) = match self.scope {
            Scope::Top if keys::reaches_worker(self.rest) => {
                (&[Home::File, Home::Connector, Home::Worker], &[])
            }
            Scope::Top => (&[Home::File, Home::Connector, Home::Connection], &[]),
            Scope::Cluster(_) => (
                &[Home::Worker, Home::Connection, Home::Client],
                &[
                    ("consumer.", Home::Consumer),
                    ("producer.", Home::Producer),
                    ("admin.", Home::Client),
                ],
            ),
            Scope::Flow(..) => (
                &[Home::Connector, Home::Flow],
                &[
                    ("consumer.", Home::Consumer),
                    ("source.consumer.", Home::Consumer),
                    ("producer.override.", Home::Producer),
                    ("source.producer.", Home::Client),
                    ("target.producer.", Home::Client),
                    ("admin.", Home::Client),
                    ("source.admin.", Home::Client),
                    ("target.admin.", Home::Client),
                    ("source.cluster.", Home::Connection),
                    ("target.cluster.", Home::Connection),
                ],
            ),
        };
        at(self.rest, direct).or_else(|| {
            clients.iter().find_map(|(prefix, home)| {
                let shared = if *home == Home::Connection {
                    *home
                } else {
                    Home::Client
                };
                at(
                    self.rest.strip_prefix(prefix)?,
                    &[*home, shared, Home::Connection],
                )
            })
        })
    }

    /// Whether the key works only on a source (`Some(true)`) or only on a target (`Some(false)`).
    pub(super) fn needs_source(self) -> Option<bool> {
        match self.rest.split('.').next() {
            Some("consumer") => Some(true),
            Some("admin") => None,
            _ if is_connection_key(self.rest) => None,
            _ => Some(false),
        }
    }

    /// The spelling that does what the key seems to mean, for the flow from `source` to `target`.
    pub(super) fn suggestion(self, source: &str, target: &str) -> Option<String> {
        const WORDS: [&str; 7] = [
            "source", "target", "cluster", "producer", "consumer", "admin", "override",
        ];
        let tails: Vec<&str> = std::iter::successors(Some(self.rest), |rest| {
            let (word, tail) = rest.split_once('.')?;
            WORDS
                .iter()
                .any(|known| strsim::osa_distance(known, word) <= 1)
                .then_some(tail)
        })
        .collect();
        let exact = tails
            .iter()
            .find(|tail| keys::lookup(tail).next().is_some())
            .map(|tail| (*tail, *tail));
        let (tail, name) = exact.or_else(|| {
            tails
                .iter()
                .find_map(|tail| Some((*tail, keys::nearest(tail)?)))
        })?;
        let unprefixed = tail
            .split_once('.')
            .and_then(|(_, rest)| keys::nearest(rest));
        if tail != name && unprefixed == Some(name) {
            // A short alias that is not listed, rather than a slip of the finger.
            return None;
        }
        let words = &self.rest[..self.rest.len() - tail.len()];
        let role = ["producer", "consumer", "admin"]
            .into_iter()
            .find(|role| words.contains(role));
        let is_client = |home: &Home| {
            matches!(
                home,
                Home::Connection | Home::Client | Home::Consumer | Home::Producer
            )
        };
        let homes = || keys::lookup(name).map(|(home, _)| home);
        let home = homes()
            .find(|home| is_client(home) == role.is_some())
            .or_else(|| homes().next())?;
        let role = match home {
            Home::Consumer => Some("consumer"),
            Home::Producer => Some("producer"),
            Home::Client => role.or(Some("consumer")),
            _ => role,
        };
        let on_source =
            role == Some("consumer") || (role != Some("producer") && words.contains("source"));
        let (side, alias) = if on_source {
            ("source", source)
        } else {
            ("target", target)
        };
        Some(match (home, self.scope, role) {
            (Home::File, ..) | (Home::Connector, Scope::Top, _) => name.into(),
            (Home::Connector | Home::Flow, ..) => format!("{source}->{target}.{name}"),
            (Home::Worker, Scope::Top, _) if keys::reaches_worker(name) => name.into(),
            (Home::Worker, ..) => format!("{target}.{name}"),
            (_, Scope::Flow(..), Some("producer")) => {
                format!("{source}->{target}.producer.override.{name}")
            }
            (_, Scope::Flow(..), Some(role)) => format!("{source}->{target}.{side}.{role}.{name}"),
            (Home::Connection, Scope::Cluster(own), None) => format!("{own}.{name}"),
            (_, Scope::Cluster(own), Some("admin")) => format!("{own}.admin.{name}"),
            (_, _, Some(role)) => format!("{alias}.{role}.{name}"),
            (_, _, None) => format!("{alias}.{name}"),
        })
    }
}
