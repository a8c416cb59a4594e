//! The connectors that read and write the lines of a file.

mod config;
mod connector;
mod input;
mod lines;
mod sink;
mod task;

pub use self::connector::FileStreamSourceConnector;
pub use self::sink::{FileStreamSinkConnector, FileStreamSinkTask};
pub use self::task::FileStreamSourceTask;

/// The field of the source partition.
const FILENAME: &str = "filename";
/// The field of the source offset: how many bytes of the file were copied.
const POSITION: &str = "position";
