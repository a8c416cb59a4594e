//! The checkpoint connector, which keeps on the target where each consumer group of the source would go on there.
//!
//! A task follows its [`share`] of the groups in [`rounds`]. Each takes their offsets over the [`crossing`] between
//! the clusters, writes a [`record`] for those that changed, and may [`sync`] them into the target's groups.

pub(crate) mod config;
mod connector;
pub(crate) mod crossing;
pub(crate) mod definitions;
mod discovery;
pub(crate) mod record;
mod rounds;
mod share;
mod sync;
mod task;
mod troubles;

pub use self::config::{CheckpointConfig, GroupFilter};
pub use self::connector::MirrorCheckpointConnector;
pub use self::share::MOST_TASKS;
pub use self::task::MirrorCheckpointTask;

/// The name under which configurations ask for the connector.
pub const CLASS: &str = "org.apache.kafka.connect.mirror.MirrorCheckpointConnector";

/// The name under which stored task settings ask for the task.
pub const TASK_CLASS: &str = "org.apache.kafka.connect.mirror.MirrorCheckpointTask";
