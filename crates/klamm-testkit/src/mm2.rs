//! Java's MirrorMaker 2 as a child process.

use std::ops::Deref;

use crate::java::{LIGHT_JVM, jvm};
use crate::{Process, ScratchDir, Version};

/// The start of an `mm2.properties` with one enabled flow between one-broker clusters. Each side is
/// an alias and its bootstrap servers. Append further lines, which override these.
///
/// Aliases name the flow's internal topics, so on shared clusters make them [`unique`](crate::unique).
pub fn mm2_properties(source: (&str, &str), target: (&str, &str)) -> String {
    let ((from, from_servers), (to, to_servers)) = (source, target);
    format!(
        "clusters={from}, {to}
{from}.bootstrap.servers={from_servers}
{to}.bootstrap.servers={to_servers}
{from}->{to}.enabled=true
replication.factor=1
checkpoints.topic.replication.factor=1
heartbeats.topic.replication.factor=1
offset-syncs.topic.replication.factor=1
config.storage.replication.factor=1
offset.storage.replication.factor=1
status.storage.replication.factor=1
"
    )
}

/// A dedicated MirrorMaker 2 node. As a [`Process`], it stops cleanly on `terminate`, with the
/// JVM's exit code 143.
pub struct MirrorMaker {
    process: Process,
    _dir: ScratchDir,
}

impl MirrorMaker {
    /// Starts a node on a light JVM that logs at level INFO, and returns at once.
    pub fn start(properties: &str) -> Self {
        Self::start_with(properties, &[LIGHT_JVM, &["-Dlog4j2.level=INFO"]].concat())
    }

    /// Starts a node with only these JVM flags, and returns at once. It logs at level WARN.
    pub fn start_with(properties: &str, jvm_flags: &[&str]) -> Self {
        let dir = ScratchDir::new("mm2");
        let mut command = jvm(&Version::CURRENT.class_path(), jvm_flags, &dir);
        command
            .arg("org.apache.kafka.connect.mirror.MirrorMaker")
            .arg(dir.write("mm2.properties", properties));
        Self {
            process: Process::spawn("MirrorMaker 2", &mut command),
            _dir: dir,
        }
    }
}

impl Deref for MirrorMaker {
    type Target = Process;

    fn deref(&self) -> &Process {
        &self.process
    }
}
