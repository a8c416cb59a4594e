//! How topics are named on the target, and what a name says about where a topic came from.

use klamm_api::{SettingError, Settings};

use crate::config::{MIRROR_PACKAGE, unsupported};

pub(crate) const KEEP_ALL_NAMES: &str = "klamm.keep.all.names";
pub(crate) const HEARTBEATS: &str = "heartbeats";

/// Kafka's default or identity replication policy, for one flow.
#[derive(Debug, Clone)]
pub struct ReplicationPolicy {
    naming: Naming,
    source_alias: String,
    separator: String,
    internal_separator: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Naming {
    Prefixed,
    /// Kafka's identity policy, which still prefixes names that end in `heartbeats`.
    Identity,
    Unchanged,
}

impl ReplicationPolicy {
    pub(crate) fn parse(settings: &Settings, source_alias: &str) -> Result<Self, SettingError> {
        const CLASS: &str = "replication.policy.class";
        let naming = match settings
            .text(CLASS)
            .map(|class| class.trim_start_matches(MIRROR_PACKAGE))
        {
            None | Some("DefaultReplicationPolicy") => Naming::Prefixed,
            Some("IdentityReplicationPolicy") => Naming::Identity,
            Some(_) => {
                let built_in = "DefaultReplicationPolicy and IdentityReplicationPolicy";
                return Err(unsupported(settings, CLASS, &format!("it has {built_in}")));
            }
        };
        let keep_all = settings.boolean(KEEP_ALL_NAMES)?.unwrap_or(false);
        let separator = settings.raw("replication.policy.separator").unwrap_or(".");
        let everywhere = settings.boolean("replication.policy.internal.topic.separator.enabled")?;
        Ok(Self {
            naming: if keep_all { Naming::Unchanged } else { naming },
            source_alias: source_alias.into(),
            separator: separator.into(),
            internal_separator: if everywhere == Some(false) {
                "."
            } else {
                separator
            }
            .into(),
        })
    }

    /// The name that a source topic has on the target.
    pub fn remote_topic(&self, topic: &str) -> String {
        self.name_from(&self.source_alias, topic)
    }

    /// The name of a copy of a topic on `alias`.
    pub(crate) fn name_from(&self, alias: &str, topic: &str) -> String {
        if self.prefixes(topic) {
            format!("{alias}{}{topic}", self.separator)
        } else {
            topic.into()
        }
    }

    /// The same policy, for a flow from `alias`.
    pub(crate) fn for_source(&self, alias: &str) -> Self {
        Self {
            source_alias: alias.into(),
            ..self.clone()
        }
    }

    /// The topic of offset syncs on one cluster of a flow, which is named after the `other` one.
    pub fn offset_syncs_topic(&self, other: &str) -> String {
        let separator = &self.internal_separator;
        format!("mm2-offset-syncs{separator}{other}{separator}internal")
    }

    /// The source topic whose copy has this name.
    pub(crate) fn original_topic<'a>(&self, remote: &'a str) -> Option<&'a str> {
        let stripped = (remote.strip_prefix(&self.source_alias))
            .and_then(|rest| rest.strip_prefix(&self.separator));
        let mut candidates = stripped.into_iter().chain([remote]);
        candidates.find(|original| self.remote_topic(original) == remote)
    }

    /// The name that a source topic has on `alias`, if its prefix says that it was copied straight from there.
    pub(crate) fn copied_from<'a>(&self, topic: &'a str, alias: &str) -> Option<&'a str> {
        let (source, original) = self.split(topic).filter(|_| self.prefixes(topic))?;
        (source == alias).then_some(original)
    }

    /// The topic on the target that holds the checkpoints of the source's groups.
    pub(crate) fn checkpoints_topic(&self) -> String {
        let (alias, separator) = (&self.source_alias, &self.internal_separator);
        format!("{alias}{separator}checkpoints{separator}internal")
    }

    /// Whether ordinary topics keep their names, so that a copy looks like an original.
    pub(crate) fn keeps_names(&self) -> bool {
        self.remote_topic("t") == "t"
    }

    /// The separator, if a prefix can be read back as the alias that made it.
    pub(crate) fn traceable_separator(&self) -> Option<&str> {
        let readable =
            self.naming == Naming::Prefixed && !self.source_alias.contains(&self.separator);
        readable.then_some(&self.separator)
    }

    /// Whether the name says that the topic has been on `alias`.
    pub(crate) fn came_from(&self, topic: &str, alias: &str) -> bool {
        self.lineage(topic).any(|name| match self.prefixes(name) {
            true => self.split(name).is_some_and(|(source, _)| source == alias),
            false => self.source_alias == alias,
        })
    }

    /// Without a prefix to stop it, a heartbeats topic would loop, so it is then an ordinary topic.
    pub(crate) fn is_heartbeats(&self, topic: &str) -> bool {
        self.naming != Naming::Unchanged && self.lineage(topic).last() == Some(HEARTBEATS)
    }

    pub(crate) fn is_internal(&self, topic: &str) -> bool {
        let separator = &self.internal_separator;
        let stem = topic
            .strip_suffix("internal")
            .and_then(|stem| stem.strip_suffix(separator));
        let is_checkpoints = |stem: &str| {
            stem.strip_suffix("checkpoints")
                .is_some_and(|alias| alias.ends_with(separator))
        };
        topic.starts_with("__")
            || topic.starts_with('.')
            || stem.is_some_and(|stem| topic.starts_with("mm2") || is_checkpoints(stem))
    }

    /// A pattern for the names that never reach the target unchanged under [`Self::keeps_names`].
    pub(crate) fn never_kept(&self) -> String {
        let s = format!(r"\Q{}\E", self.internal_separator);
        let renamed = if self.remote_topic(HEARTBEATS) == HEARTBEATS {
            ""
        } else {
            ".*heartbeats"
        };
        format!(r"__.*|\..*|mm2.*{s}internal|.*{s}checkpoints{s}internal|{renamed}")
    }

    fn prefixes(&self, topic: &str) -> bool {
        self.naming == Naming::Prefixed
            || (self.naming == Naming::Identity && topic.ends_with(HEARTBEATS))
    }

    /// The topic's name here, and on each cluster before this one.
    fn lineage<'a>(&self, topic: &'a str) -> impl Iterator<Item = &'a str> {
        std::iter::successors(Some(topic), |name| {
            Some(self.split(name).filter(|_| self.prefixes(name))?.1)
        })
    }

    /// The first prefix and the rest. With no separator, Kafka takes one character as the prefix.
    fn split<'a>(&self, topic: &'a str) -> Option<(&'a str, &'a str)> {
        let (source, rest) = match self.separator.as_str() {
            "" => topic.split_at(topic.chars().next()?.len_utf8()),
            separator => topic.split_once(separator)?,
        };
        rest.split(&self.separator)
            .any(|part| !part.is_empty())
            .then_some((source, rest))
    }
}
