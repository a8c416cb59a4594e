//! The checkpoint connector's settings, parsed.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use klamm_api::{SettingError, Settings};
use klamm_config::{JavaRegex, RegexError};
use klamm_kafka::NewTopic;

use crate::config::interval;
use crate::filter::pattern;
use crate::java::{CONFIG_FILTER, Classes, GROUP_FILTER, Java, POLICY, TOPIC_FILTER, is_custom};
use crate::{MirrorConfig, internal};

pub(crate) const ENABLED: &str = "emit.checkpoints.enabled";
const SYNC_ENABLED: &str = "sync.group.offsets.enabled";
const EXCLUDED_GROUPS: &str = "console-consumer-.*|connect-.*|__.*";

#[derive(Clone)]
pub struct CheckpointConfig {
    /// The keys that it shares with the source connector.
    pub mirror: MirrorConfig,
    pub groups: GroupFilter,
    /// How often groups are looked for, checkpoints written, and offsets synced. `None` is never.
    pub refresh_interval: Option<Duration>,
    pub emit_interval: Option<Duration>,
    pub sync_interval: Option<Duration>,
    pub topic: NewTopic,
}

impl CheckpointConfig {
    /// Reads a connector configuration with the keys of Java's `MirrorCheckpointConnector`, to check it.
    pub fn parse(settings: &Settings) -> Result<Self, SettingError> {
        Self::with(settings, Classes::default())
    }

    /// Reads a configuration to work with, and builds its own Java classes if it has any.
    pub async fn load(settings: &Settings, java: &Java) -> Result<Self, SettingError> {
        let keys = [POLICY, TOPIC_FILTER, CONFIG_FILTER, GROUP_FILTER];
        Self::with(settings, Classes::load(settings, &keys, java).await?)
    }

    fn with(settings: &Settings, classes: Classes) -> Result<Self, SettingError> {
        let mirror = MirrorConfig::with(settings, classes.clone())?;
        let syncs = settings.boolean(SYNC_ENABLED)? == Some(true);
        let factor =
            internal::replication_factor(settings, "checkpoints.topic.replication.factor", 3)?;
        Ok(Self {
            groups: GroupFilter::parse(settings, classes)?,
            refresh_interval: interval(settings, "refresh.groups", 60)?,
            emit_interval: interval(settings, "emit.checkpoints", 60)?.filter(|_| mirror.enabled),
            sync_interval: interval(settings, "sync.group.offsets", 60)?.filter(|_| syncs),
            topic: internal::topic(&mirror.policy.checkpoints_topic(), factor),
            mirror,
        })
    }
}

/// Whether the connector would do anything. The settings of one that would are checked.
pub(crate) fn is_wanted(settings: &Settings) -> Result<bool, SettingError> {
    match interval(settings, "emit.checkpoints", 60)? {
        Some(_) => CheckpointConfig::parse(settings).map(|_| true),
        None if settings.boolean(SYNC_ENABLED)? == Some(true) => Err(SettingError::new(
            SYNC_ENABLED,
            "group offsets are synced only while checkpoints are emitted",
        )),
        None => Ok(false),
    }
}

/// `groups` and `groups.exclude`, or a Java class.
#[derive(Clone)]
pub struct GroupFilter(Choice);

#[derive(Clone)]
enum Choice {
    Patterns(Arc<Patterns>),
    Java(Classes),
}

struct Patterns {
    include: JavaRegex,
    exclude: Option<JavaRegex>,
}

impl GroupFilter {
    fn parse(settings: &Settings, classes: Classes) -> Result<Self, SettingError> {
        Ok(Self(match is_custom(settings, GROUP_FILTER) {
            true => Choice::Java(classes),
            false => Choice::Patterns(Arc::new(Patterns::parse(settings)?)),
        }))
    }

    /// Selects the groups that match one of the patterns, which commas separate.
    pub fn of(patterns: &str) -> Result<Self, RegexError> {
        let patterns = Vec::from_iter(patterns.split(',').map(str::trim));
        Ok(Self(Choice::Patterns(Arc::new(Patterns {
            include: JavaRegex::new(&patterns.join("|"))?,
            exclude: None,
        }))))
    }

    /// Those of `groups` that it selects.
    pub async fn select(
        &self,
        mut groups: BTreeSet<Arc<str>>,
    ) -> klamm_kafka::Result<BTreeSet<Arc<str>>> {
        match &self.0 {
            Choice::Patterns(patterns) => groups.retain(|group| patterns.selects(group)),
            Choice::Java(java) => {
                java.forget(GROUP_FILTER);
                let selects =
                    |own: &Arc<str>| java.holds(GROUP_FILTER, "shouldReplicateGroup", own);
                groups = BTreeSet::from_iter(java.filter(groups, selects).await?);
            }
        }
        Ok(groups)
    }
}

impl Patterns {
    fn parse(settings: &Settings) -> Result<Self, SettingError> {
        let excludes = ["groups.exclude", "groups.blacklist"];
        Ok(Self {
            include: pattern(settings, &["groups"], ".*")?,
            exclude: Some(pattern(settings, &excludes, EXCLUDED_GROUPS)?),
        })
    }

    /// A pattern that gives up on the name leaves the group out.
    fn selects(&self, group: &str) -> bool {
        self.include.matches(group) == Ok(true)
            && (self.exclude.iter()).all(|exclude| exclude.matches(group) == Ok(false))
    }
}

#[cfg(test)]
pub(crate) mod tests {
    use super::*;

    pub fn settings(own: &[(&str, &str)]) -> Settings {
        let mut settings = Settings::from_iter([
            ("source.cluster.alias", "A"),
            ("target.cluster.alias", "B"),
            ("source.cluster.bootstrap.servers", "a:1"),
            ("target.cluster.bootstrap.servers", "b:1"),
        ]);
        settings.extend(own.iter().copied());
        settings
    }

    #[test]
    fn an_exclude_replaces_the_default_and_the_new_key_wins() {
        let selected = |own: &[(&str, &str)]| {
            let filter = Patterns::parse(&settings(own)).unwrap();
            ["a", "b", "connect-a"].map(|group| filter.selects(group))
        };
        assert_eq!(selected(&[]), [true, true, false]);
        assert_eq!(
            selected(&[("groups", "a, connect-.*")]),
            [true, false, false]
        );
        assert_eq!(selected(&[("groups.blacklist", "a")]), [false, true, true]);
        assert_eq!(
            selected(&[("groups.blacklist", "a"), ("groups.exclude", "b")]),
            [true, false, true]
        );
    }

    #[test]
    fn the_topic_follows_the_separator_unless_that_is_turned_off() {
        let topic = |own: &[(&str, &str)]| CheckpointConfig::parse(&settings(own)).unwrap().topic;
        let separator = ("replication.policy.separator", "_");
        let off = (
            "replication.policy.internal.topic.separator.enabled",
            "false",
        );
        assert_eq!(&*topic(&[]).name, "A.checkpoints.internal");
        assert_eq!(&*topic(&[separator]).name, "A_checkpoints_internal");
        assert_eq!(&*topic(&[separator, off]).name, "A.checkpoints.internal");
    }
}
