//! The source connector that copies the lines of a file, and its task.

mod config;
mod connector;
mod input;
mod lines;
mod task;

pub use self::connector::FileStreamSourceConnector;
pub use self::task::FileStreamSourceTask;

/// The field of the source partition.
const FILENAME: &str = "filename";
/// The field of the source offset: how many bytes of the file were copied.
const POSITION: &str = "position";
