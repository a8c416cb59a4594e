//! The heartbeat connector, whose records show which clusters are upstream of a cluster, and how far.
//!
//! The connector creates the topic. Its one task yields heartbeats for the worker's cluster, or writes them to the
//! flow's source itself.

mod config;
mod connector;
pub(crate) mod definitions;
mod record;
mod task;

pub use self::config::HeartbeatConfig;
pub(crate) use self::config::{ENABLED, LOCATION, is_at_source, is_wanted};
pub use self::connector::MirrorHeartbeatConnector;
pub use self::task::MirrorHeartbeatTask;

/// The name under which configurations ask for the connector.
pub const CLASS: &str = "org.apache.kafka.connect.mirror.MirrorHeartbeatConnector";

/// The name under which stored task settings ask for the task.
pub const TASK_CLASS: &str = "org.apache.kafka.connect.mirror.MirrorHeartbeatTask";
