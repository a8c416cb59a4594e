//! The built-in plugins, under their Java class names. Internal to Klamm, with no stable API.

mod converters;
mod file;
mod providers;
mod text;
mod transforms;

pub use converters::{CONVERTERS, HEADER_CONVERTERS};
pub use file::{
    FileStreamSinkConnector, FileStreamSinkTask, FileStreamSourceConnector, FileStreamSourceTask,
};
pub use providers::{
    DirectoryConfigProvider, EnvVarConfigProvider, FileConfigProvider, SecretConfigProvider,
    provider_definitions,
};
pub use transforms::{PREDICATES, TRANSFORMS};
