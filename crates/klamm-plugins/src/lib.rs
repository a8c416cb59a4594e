//! The built-in plugins, under their Java class names. Internal to Klamm, with no stable API.

mod converters;
mod file;
mod providers;
mod transforms;

pub use converters::{ByteArrayConverter, JsonConverter, SimpleHeaderConverter, StringConverter};
pub use file::{FileStreamSourceConnector, FileStreamSourceTask};
pub use providers::{DirectoryConfigProvider, EnvVarConfigProvider, FileConfigProvider};
pub use transforms::{InsertHeader, RegexRouter};
