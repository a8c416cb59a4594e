//! The source connector, which copies topics, and its task.
//!
//! The connector finds the topics and creates their copies, whose configs and ACLs [`sync`] keeps current. A
//! task's [`reader`] fetches its share of the partitions and yields the batches unopened.

mod assignment;
mod clients;
mod connector;
mod course;
pub(crate) mod creation;
pub(crate) mod definitions;
mod discovery;
mod ends;
mod feed;
mod mapping;
mod marks;
mod offset_syncs;
pub(crate) mod own_topics;
mod pace;
mod partition;
mod problems;
mod progress;
mod reader;
mod slice;
mod start;
mod survey;
pub(crate) mod sync;
mod task;
pub(crate) mod validation;

pub use self::clients::Clients;
pub use self::connector::MirrorSourceConnector;
pub(crate) use self::start::Start;
pub use self::task::MirrorSourceTask;

/// The name under which configurations ask for the connector.
pub const CLASS: &str = "org.apache.kafka.connect.mirror.MirrorSourceConnector";

/// The name under which stored task settings ask for the task.
pub const TASK_CLASS: &str = "org.apache.kafka.connect.mirror.MirrorSourceTask";
