//! Whether a worker shares its state and work with others, and the settings that follow from that.

use std::path::PathBuf;

use klamm_api::{SettingError, Settings};
use klamm_kafka::NewTopic;

use super::delivery::Transactional;
use super::group::{self, GroupConfig};
use crate::group::SessionConfig;

/// Positions are stored often, so small segments keep the part that compaction has not reached quick to read.
const OFFSETS_SEGMENT_BYTES: usize = 16 << 20;

/// The key that makes a worker standalone, and those that make it distributed.
pub const OFFSETS_FILE: &str = "offset.storage.file.filename";
pub const DISTRIBUTED_KEYS: [&str; 4] = [
    "group.id",
    "config.storage.topic",
    "offset.storage.topic",
    "status.storage.topic",
];

#[derive(Debug, Clone)]
pub(crate) enum Mode {
    Distributed(Box<Distributed>),
    Standalone { offsets_file: PathBuf },
}

#[derive(Debug, Clone)]
pub(crate) struct Distributed {
    pub group: GroupConfig,
    pub session: SessionConfig,
    pub transactional: Transactional,
    pub config_topic: NewTopic,
    pub offsets_topic: NewTopic,
    pub status_topic: NewTopic,
}

impl Mode {
    /// Java has a command for each mode, and each ignores the other's keys. Here a mix would leave the mode to a guess.
    pub fn parse(settings: &Settings) -> Result<Self, SettingError> {
        let given = DISTRIBUTED_KEYS
            .into_iter()
            .filter(|key| settings.raw(key).is_some());
        let given = Vec::from_iter(given).join(", ");
        let cause = match (settings.text(OFFSETS_FILE), given.is_empty()) {
            (None, false) => {
                return Ok(Self::Distributed(Box::new(Distributed::parse(
                    settings, false,
                )?)));
            }
            (Some(""), true) => "expected the path of a file".into(),
            (Some(_), true) if Transactional::parse(settings)? != Transactional::Nobody => {
                let cause =
                    "a standalone worker delivers at least once, so only disabled is allowed";
                return Err(SettingError::new(Transactional::KEY, cause));
            }
            (Some(path), true) => {
                return Ok(Self::Standalone {
                    offsets_file: path.into(),
                });
            }
            (Some(_), false) => format!(
                "this key makes a worker standalone, but the file also has keys of a distributed one: {given}. \
                 Remove this key or those"
            ),
            (None, true) => format!(
                "a standalone worker needs this key, and a distributed one needs {}. The file has none of them",
                DISTRIBUTED_KEYS.join(", ")
            ),
        };
        Err(SettingError::new(OFFSETS_FILE, cause))
    }
}

impl Distributed {
    pub fn parse(settings: &Settings, is_mirror: bool) -> Result<Self, SettingError> {
        let mut parsed = Self {
            group: GroupConfig::parse(settings, is_mirror)?,
            session: group::session(settings)?,
            transactional: Transactional::parse(settings)?,
            config_topic: store_topic(settings, "config", None)?,
            offsets_topic: store_topic(settings, "offset", Some(25))?,
            status_topic: store_topic(settings, "status", Some(5))?,
        };
        let segment = parsed.offsets_topic.configs.entry("segment.bytes".into());
        segment.or_insert(OFFSETS_SEGMENT_BYTES.to_string());
        let [config, offsets, status] = parsed.topics().map(|topic| &topic.name);
        if config == offsets || status == offsets || status == config {
            return Err(SettingError::new(
                "config.storage.topic",
                "the config, offset and status topics must be three different topics",
            ));
        }
        Ok(parsed)
    }

    /// For configs, offsets and statuses.
    pub fn topics(&self) -> [&NewTopic; 3] {
        [&self.config_topic, &self.offsets_topic, &self.status_topic]
    }
}

/// A store without a `partitions` default has exactly one.
fn store_topic(
    worker: &Settings,
    store: &str,
    partitions: Option<i32>,
) -> Result<NewTopic, SettingError> {
    let prefix = format!("{store}.storage.");
    let (key, settings) = (
        |name: &str| format!("{prefix}{name}"),
        worker.under(&prefix),
    );
    let configs = settings
        .iter()
        .filter(|(key, _)| !["topic", "partitions", "replication.factor"].contains(key));
    let name = worker.required(&key("topic"))?;
    if name.is_empty() || name.len() > 249 {
        return Err(SettingError::new(
            key("topic"),
            "expected a name of 1 to 249 characters",
        ));
    }
    Ok(NewTopic {
        name: name.into(),
        partitions: match partitions {
            Some(default) => worker
                .integer(&key("partitions"), -1..=i32::MAX)?
                .unwrap_or(default),
            None => 1,
        },
        replication_factor: worker
            .integer(&key("replication.factor"), -1..=i16::MAX)?
            .unwrap_or(3),
        configs: configs
            .map(|(key, value)| (key.to_owned(), value.trim().to_owned()))
            .collect(),
    })
}
