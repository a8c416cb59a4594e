//! The worker's three logs, in Java's formats. Each is read into memory for as long as the worker runs.

mod config;
mod file;
#[cfg(test)]
mod fuzz;
mod local;
mod log;
mod offsets;
mod pen;
mod serialized;
mod snapshot;
mod source_offsets;
mod status;
mod statuses;

use klamm_kafka::LogRecord;

pub(crate) use self::config::{Change, ConfigLog};
pub use self::file::inspect_file;
pub(crate) use self::log::{Log, Writer};
pub(crate) use self::offsets::OffsetStore;
pub(crate) use self::pen::Pen;
#[cfg(test)]
pub(crate) use self::snapshot::TaskSet;
pub(crate) use self::snapshot::{Connector, SessionKey, Snapshot};
pub use self::snapshot::{Restart, TargetState};
pub(crate) use self::source_offsets::SourceOffsets;
pub(crate) use self::status::StatusLog;
pub use self::statuses::{Phase, Status};

fn record(key: String, value: Option<serde_json::Value>) -> LogRecord {
    LogRecord {
        key: key.into(),
        value: value.map(|value| value.to_string().into()),
    }
}
