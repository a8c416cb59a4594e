//! Connect clusters, whose workers are Java's or Klamm's.

mod rest;
mod worker;

use std::net::SocketAddr;
use std::path::{Path, PathBuf};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;

pub use self::worker::{Worker, WorkerCommand};
use crate::{Cluster, Isolation, PATIENCE, unique, wait_for};

/// Describes a Connect cluster with a group and internal topics of its own. It starts nothing.
///
/// Keys and values are strings by default. Clone it to give one worker other lines.
#[derive(Clone, Debug)]
pub struct ConnectCluster {
    /// The `group.id`.
    pub group: String,
    /// The `config.storage.topic`.
    pub config_topic: String,
    /// The `offset.storage.topic`.
    pub offset_topic: String,
    /// The `status.storage.topic`.
    pub status_topic: String,
    offsets_file: Option<PathBuf>,
    servers: String,
    lines: String,
}

impl ConnectCluster {
    /// A new Connect cluster on `kafka`.
    pub fn on(kafka: &Cluster) -> Self {
        let group = unique("connect");
        Self {
            config_topic: format!("{group}-configs"),
            offset_topic: format!("{group}-offsets"),
            status_topic: format!("{group}-status"),
            group,
            offsets_file: None,
            servers: kafka.bootstrap(),
            lines: String::new(),
        }
    }

    /// Makes each worker a standalone one with this offsets file, and no group or internal topics.
    pub fn standalone(mut self, offsets_file: &Path) -> Self {
        self.offsets_file = Some(offsets_file.into());
        self
    }

    /// Reaches Kafka at another address, such as a proxy's.
    pub fn at(mut self, servers: impl Into<String>) -> Self {
        self.servers = servers.into();
        self
    }

    /// Appends one or more lines to the workers' file, which override earlier ones.
    pub fn with(mut self, lines: &str) -> Self {
        self.lines += &format!("{lines}\n");
        self
    }

    /// Waits for a session key in the config topic on `kafka`, and returns the latest.
    #[track_caller]
    pub fn session_key(&self, kafka: &Cluster) -> Vec<u8> {
        let value = wait_for("a session key", PATIENCE, || {
            let mut records = kafka.read(&self.config_topic, Isolation::Committed);
            records.retain(|record| record.key.as_deref() == Some(b"session-key"));
            records.pop().and_then(|last| last.value).ok_or("none yet")
        });
        let value: Value = serde_json::from_slice(&value).expect("a session key is not JSON");
        let key = value["key"].as_str().expect("a session key has no key");
        BASE64_STANDARD.decode(key).expect("a key is not Base64")
    }

    /// The file of a worker that listens on `address`.
    pub fn properties(&self, address: SocketAddr) -> String {
        let mode = match &self.offsets_file {
            Some(path) => format!("offset.storage.file.filename={}", path.display()),
            None => format!(
                "group.id={}
config.storage.topic={}
config.storage.replication.factor=1
offset.storage.topic={}
offset.storage.replication.factor=1
offset.storage.partitions=3
status.storage.topic={}
status.storage.replication.factor=1
status.storage.partitions=2",
                self.group, self.config_topic, self.offset_topic, self.status_topic
            ),
        };
        format!(
            "bootstrap.servers={}
listeners=http://{address}
key.converter=org.apache.kafka.connect.storage.StringConverter
value.converter=org.apache.kafka.connect.storage.StringConverter
{mode}
{}",
            self.servers, self.lines
        )
    }
}
