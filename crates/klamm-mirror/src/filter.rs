//! Include and exclude lists.

use std::fmt;

use klamm_api::{SettingError, Settings};
use klamm_config::{GaveUp, JavaRegex};

use crate::java::{CONFIG_FILTER, Classes, Known, TOPIC_FILTER, is_custom};

pub(crate) const PINNED_CONFIGS: &str = "klamm.pinned.topic.configs";
const EXCLUDED_TOPICS: &str = r"mm2.*\.internal|.*\.replica|__.*";
const EXCLUDED_CONFIGS: &str = "follower.replication.throttled.replicas|leader.replication.throttled.replicas|\
    message.timestamp.difference.max.ms|log.message.timestamp.before.max.ms|log.message.timestamp.after.max.ms|\
    message.timestamp.type|unclean.leader.election.enable|min.insync.replicas";

/// Whether a topic is mirrored, and if not, why.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Verdict {
    Mirrored,
    NotIncluded,
    Excluded,
    /// The class in `topic.filter.class` leaves it out.
    Filtered,
    Internal,
    /// Its prefix says that it came from the target.
    Cycle,
    /// The filters select it, but mirroring it is unsafe: a pattern gave up on the name, or other
    /// flows would bring it back. Unlike the other reasons, this one deserves a warning.
    Undecided,
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Mirrored => "it is mirrored",
            Self::NotIncluded => "it does not match `topics`",
            Self::Excluded => "it matches `topics.exclude`",
            Self::Filtered => "`topic.filter.class` does not select it",
            Self::Internal => "it is an internal topic",
            Self::Cycle => "its name says that it came from the target",
            Self::Undecided => {
                "a filter backtracks too much on its name, or every flow of a loop selects it"
            }
        })
    }
}

/// `topics` and `topics.exclude`, or a Java class. That reads those keys itself, so the patterns then pass all.
#[derive(Clone)]
pub(crate) struct TopicFilter {
    pub(crate) include: JavaRegex,
    pub(crate) exclude: JavaRegex,
    pub(crate) java: Option<Classes>,
}

impl TopicFilter {
    pub(crate) fn parse(settings: &Settings, classes: &Classes) -> Result<Self, SettingError> {
        let java = is_custom(settings, TOPIC_FILTER).then(|| classes.clone());
        let open = Settings::from_iter([("topics.exclude", "")]);
        let settings = if java.is_some() { &open } else { settings };
        Ok(Self {
            include: pattern(settings, &["topics"], ".*")?,
            exclude: pattern(
                settings,
                &["topics.exclude", "topics.blacklist"],
                EXCLUDED_TOPICS,
            )?,
            java,
        })
    }

    pub(crate) fn verdict(&self, topic: &str) -> Known<Verdict> {
        if let Some(java) = &self.java
            && !java.holds(TOPIC_FILTER, "shouldReplicateTopic", topic)?
        {
            return Ok(Verdict::Filtered);
        }
        Ok(
            match (self.include.matches(topic), self.exclude.matches(topic)) {
                (Ok(false), _) => Verdict::NotIncluded,
                (_, Ok(true)) => Verdict::Excluded,
                (Err(GaveUp), _) | (_, Err(GaveUp)) => Verdict::Undecided,
                _ => Verdict::Mirrored,
            },
        )
    }
}

/// The entries of `topics` that could be a topic's name.
pub(crate) fn named_topics(settings: &Settings) -> Vec<std::sync::Arc<str>> {
    let is_name = |entry: &String| {
        let is_legal = |byte: u8| byte.is_ascii_alphanumeric() || b"._-".contains(&byte);
        (1..=249).contains(&entry.len()) && entry.bytes().all(is_legal)
    };
    let entries = settings.list("topics").unwrap_or_default().into_iter();
    let names = entries
        .map(|entry| entry.replace(r"\.", "."))
        .filter(is_name);
    names.map(Into::into).collect()
}

/// `None` if a Java class decides.
pub(crate) fn excluded_configs(settings: &Settings) -> Result<Option<JavaRegex>, SettingError> {
    let keys = ["config.properties.exclude", "config.properties.blacklist"];
    let excluded = || pattern(settings, &keys, EXCLUDED_CONFIGS);
    (!is_custom(settings, CONFIG_FILTER))
        .then(excluded)
        .transpose()
}

/// The topic configs that a sync leaves as they are on the target.
#[derive(Clone)]
pub(crate) struct Pins {
    keys: JavaRegex,
    /// Matches `topic/key`.
    of_topics: JavaRegex,
}

impl Pins {
    pub(crate) fn parse(settings: &Settings) -> Result<Self, SettingError> {
        let entries = settings.list(PINNED_CONFIGS).unwrap_or_default();
        let (of_topics, keys): (Vec<_>, Vec<_>) =
            entries.into_iter().partition(|entry| entry.contains('/'));
        let compile = |entries: Vec<&str>| {
            JavaRegex::new(&entries.join("|"))
                .map_err(|error| SettingError::new(PINNED_CONFIGS, error.to_string()))
        };
        Ok(Self {
            keys: compile(keys)?,
            of_topics: compile(of_topics)?,
        })
    }

    /// A pattern that gives up holds the key too.
    pub(crate) fn holds(&self, topic: &str, key: &str) -> bool {
        self.keys.matches(key) != Ok(false)
            || self.of_topics.matches(&format!("{topic}/{key}")) != Ok(false)
    }
}

/// The list under the first of `keys` that is set, as one pattern.
pub(crate) fn pattern(
    settings: &Settings,
    keys: &[&str],
    default: &str,
) -> Result<JavaRegex, SettingError> {
    let given = keys
        .iter()
        .find_map(|key| Some((*key, settings.list(key)?.join("|"))));
    let (key, text) = given.unwrap_or((keys[0], default.into()));
    JavaRegex::new(&text).map_err(|error| SettingError::new(key, error.to_string()))
}
