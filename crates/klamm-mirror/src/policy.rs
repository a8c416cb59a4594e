//! How topics are named on the target, and what a name says about where a topic came from.

use std::sync::Arc;

use klamm_api::{SettingError, Settings};

use crate::java::{Classes, Known, POLICY, is_custom};

pub(crate) const KEEP_ALL_NAMES: &str = "klamm.keep.all.names";
pub(crate) const HEARTBEATS: &str = "heartbeats";
/// No name is long enough to tell of more clusters.
const MOST_HOPS: usize = 249;

/// Kafka's default or identity replication policy or a Java class, for one flow.
#[derive(Debug, Clone)]
pub struct ReplicationPolicy {
    naming: Naming,
    source_alias: String,
    separator: String,
    internal_separator: String,
    pub(crate) classes: Classes,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Naming {
    Prefixed,
    /// Kafka's identity policy, which still prefixes names that end in `heartbeats`.
    Identity,
    Unchanged,
    Java,
}

impl ReplicationPolicy {
    pub(crate) fn parse(
        settings: &Settings,
        source_alias: &str,
        classes: Classes,
    ) -> Result<Self, SettingError> {
        let naming = match settings.text(POLICY) {
            _ if is_custom(settings, POLICY) => Naming::Java,
            Some(class) if class.ends_with("IdentityReplicationPolicy") => Naming::Identity,
            _ => Naming::Prefixed,
        };
        let keep_all = settings.boolean(KEEP_ALL_NAMES)?.unwrap_or(false);
        if keep_all && naming == Naming::Java {
            let cause = format!("this would overrule the class in {POLICY}");
            return Err(SettingError::new(KEEP_ALL_NAMES, cause));
        }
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
            classes,
        })
    }

    pub(crate) fn is_java(&self) -> bool {
        self.naming == Naming::Java
    }

    /// The names that these source topics have on the target.
    pub(crate) async fn remote_topics(
        &self,
        topics: &[Arc<str>],
    ) -> klamm_kafka::Result<Vec<Arc<str>>> {
        let remote = |topic: &Arc<str>| self.remote_topic(topic).map(Arc::from);
        self.classes.each(topics, remote).await
    }

    /// The name that a source topic has on the target.
    pub fn remote_topic(&self, topic: &str) -> Known<String> {
        self.name_from(&self.source_alias, topic)
    }

    /// The name of a copy of a topic on `alias`.
    pub(crate) fn name_from(&self, alias: &str, topic: &str) -> Known<String> {
        Ok(if self.is_java() {
            let name = (self.classes).text(POLICY, "formatRemoteTopic", &[alias, topic])?;
            // Java refuses to answer this with null.
            name.unwrap_or_default()
        } else if self.prefixes(topic) {
            format!("{alias}{}{topic}", self.separator)
        } else {
            topic.into()
        })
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
        (self.classes.own_topic("offsetSyncsTopic", other))
            .unwrap_or_else(|| format!("mm2-offset-syncs{separator}{other}{separator}internal"))
    }

    pub(crate) fn heartbeats_topic(&self) -> String {
        (self.classes.own_topic("heartbeatsTopic", "")).unwrap_or_else(|| HEARTBEATS.into())
    }

    /// The source topic whose copy has this name.
    pub(crate) fn original_topic(&self, remote: &str) -> Known<Option<String>> {
        let stripped = match self.is_java() {
            true => self.classes.text(POLICY, "upstreamTopic", &[remote])?,
            false => (remote.strip_prefix(&self.source_alias))
                .and_then(|rest| rest.strip_prefix(&self.separator))
                .map(str::to_owned),
        };
        for original in stripped.into_iter().chain([remote.into()]) {
            if self.remote_topic(&original)? == remote {
                return Ok(Some(original));
            }
        }
        Ok(None)
    }

    /// The name that a source topic has on `alias`, if its own says that it was copied straight from there.
    pub(crate) fn copied_from(&self, topic: &str, alias: &str) -> Known<Option<String>> {
        if !self.is_java() {
            let parts = self.split(topic).filter(|_| self.prefixes(topic));
            return Ok(
                parts.and_then(|(source, original)| (source == alias).then(|| original.into()))
            );
        }
        match self.classes.text(POLICY, "topicSource", &[topic])? {
            Some(source) if source == alias => self.classes.text(POLICY, "upstreamTopic", &[topic]),
            _ => Ok(None),
        }
    }

    /// Whether a copy of `topic` from `alias` gets a new name, from which both can be read back.
    pub(crate) fn traces(&self, alias: &str, topic: &str) -> Known<bool> {
        let copy = self.name_from(alias, topic)?;
        Ok(copy != topic && self.copied_from(&copy, alias)?.as_deref() == Some(topic))
    }

    /// The topic on the target that holds the checkpoints of the source's groups.
    pub(crate) fn checkpoints_topic(&self) -> String {
        let (alias, separator) = (&self.source_alias, &self.internal_separator);
        (self.classes.own_topic("checkpointsTopic", alias))
            .unwrap_or_else(|| format!("{alias}{separator}checkpoints{separator}internal"))
    }

    /// Whether ordinary topics keep their names, so that a copy looks like an original.
    pub(crate) fn keeps_names(&self) -> bool {
        !self.is_java() && self.remote_topic("t").is_ok_and(|name| name == "t")
    }

    /// The separator, if a prefix can be read back as the alias that made it.
    pub(crate) fn traceable_separator(&self) -> Option<&str> {
        let readable =
            self.naming == Naming::Prefixed && !self.source_alias.contains(&self.separator);
        readable.then_some(&self.separator)
    }

    /// Whether the name says that the topic has been on `alias`.
    pub(crate) fn came_from(&self, topic: &str, alias: &str) -> Known<bool> {
        if !self.is_java() {
            return Ok(self.lineage(topic).any(|name| match self.prefixes(name) {
                true => self.split(name).is_some_and(|(source, _)| source == alias),
                false => self.source_alias == alias,
            }));
        }
        let mut name = topic.to_owned();
        for _ in 0..MOST_HOPS {
            match self.classes.text(POLICY, "topicSource", &[&name])? {
                None => return Ok(false),
                Some(source) if source == alias => return Ok(true),
                Some(_) => {}
            }
            match self.classes.text(POLICY, "upstreamTopic", &[&name])? {
                Some(upstream) if upstream != name => name = upstream,
                _ => return Ok(false),
            }
        }
        // A history without end rules out no cluster.
        Ok(true)
    }

    /// Without a prefix to stop it, a heartbeats topic would loop, so it is then an ordinary topic.
    pub(crate) fn is_heartbeats(&self, topic: &str) -> Known<bool> {
        match self.naming {
            Naming::Java => self.classes.holds(POLICY, "isHeartbeatsTopic", topic),
            Naming::Unchanged => Ok(false),
            _ => Ok(self.lineage(topic).last() == Some(HEARTBEATS)),
        }
    }

    pub(crate) fn is_internal(&self, topic: &str) -> Known<bool> {
        if self.is_java() {
            // No class has a say in the names of a flow's stores.
            let is_store = topic.starts_with("mm2-") && topic.ends_with(".internal");
            return Ok(is_store || self.classes.holds(POLICY, "isInternalTopic", topic)?);
        }
        let separator = &self.internal_separator;
        let stem = topic
            .strip_suffix("internal")
            .and_then(|stem| stem.strip_suffix(separator));
        let is_checkpoints = |stem: &str| {
            stem.strip_suffix("checkpoints")
                .is_some_and(|alias| alias.ends_with(separator))
        };
        Ok(topic.starts_with("__")
            || topic.starts_with('.')
            || stem.is_some_and(|stem| topic.starts_with("mm2") || is_checkpoints(stem)))
    }

    /// A pattern for the names that never reach the target unchanged under [`Self::keeps_names`].
    pub(crate) fn never_kept(&self) -> String {
        let s = format!(r"\Q{}\E", self.internal_separator);
        let renamed = if self
            .remote_topic(HEARTBEATS)
            .is_ok_and(|name| name == HEARTBEATS)
        {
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
