//! The settings of offset syncs.

use klamm_api::{SettingError, Settings};
use klamm_kafka::NewTopic;

use crate::config::{READ_ONLY, client};
use crate::{ReplicationPolicy, internal};

/// One of a flow's two clusters.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Side {
    Source,
    Target,
}

impl Side {
    pub fn choose<T>(self, source: T, target: T) -> T {
        match self {
            Self::Source => source,
            Self::Target => target,
        }
    }

    /// The topic of offset syncs on this side of the flow between these aliases.
    pub(crate) fn topic(
        self,
        policy: &ReplicationPolicy,
        (source, target): (&str, &str),
    ) -> String {
        policy.offset_syncs_topic(self.choose(target, source))
    }
}

/// Where a flow's offset syncs are, and how often they are written.
#[derive(Clone)]
pub struct OffsetSyncs {
    /// Where Java has written its own, given the same settings.
    pub read_from: (Side, String),
    pub write_to: (Side, String),
    replication_factor: i16,
    /// How many target offsets may lie between two syncs before the later one is urgent.
    pub(crate) lag_max: i64,
    pub(crate) producer: Settings,
}

impl OffsetSyncs {
    /// The topic that is written to, as it is created.
    pub fn topic(&self) -> NewTopic {
        internal::topic(&self.write_to.1, self.replication_factor)
    }

    /// `None` if they are turned off.
    pub(crate) fn parse(
        settings: &Settings,
        policy: &ReplicationPolicy,
        aliases: (&str, &str),
    ) -> Result<Option<Self>, SettingError> {
        let sides = [("source", Side::Source), ("target", Side::Target)];
        let location = settings.choice("offset-syncs.topic.location", &sides)?;
        let read_from = location.unwrap_or(Side::Source);
        let write_to = match settings.boolean(READ_ONLY)? {
            Some(true) => Side::Target,
            _ => read_from,
        };
        let side = write_to.choose("source", "target");
        let factor = "offset-syncs.topic.replication.factor";
        let syncs = Self {
            read_from: (read_from, read_from.topic(policy, aliases)),
            write_to: (write_to, write_to.topic(policy, aliases)),
            replication_factor: internal::replication_factor(settings, factor, 3)?,
            lag_max: settings
                .integer("offset.lag.max", i64::MIN..=i64::MAX)?
                .unwrap_or(100)
                .max(0),
            // A connector may name its clusters only for the clients that it cannot do without.
            producer: match client(settings, side, "producer") {
                Err(error) if error.key().ends_with("bootstrap.servers") => {
                    client(settings, side, "admin")?
                }
                producer => producer?,
            },
        };
        let enabled = settings.boolean("emit.offset-syncs.enabled")?;
        Ok(enabled.unwrap_or(true).then_some(syncs))
    }
}
