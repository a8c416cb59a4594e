//! Java's configuration syntax: properties files, regular expressions, placeholders and JAAS.

mod connector_file;
mod file;
pub mod jaas;
mod listeners;
mod notice;
mod placeholders;
pub mod properties;
mod regex;
mod secret_ref;
mod secrets;
mod spelling;
mod versions;

pub use connector_file::ConnectorFile;
pub use file::File;
pub use listeners::{Listener, listeners};
pub use notice::Notice;
pub use placeholders::{Placeholder, placeholders};
pub use regex::{GaveUp, JavaRegex, RegexError, Search, find_name};
pub use secret_ref::{SecretRef, Selector};
pub use secrets::{may_be_secret, redact};
pub use spelling::nearest;
pub use versions::compare_versions;
