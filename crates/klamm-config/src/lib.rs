//! Java's configuration syntax: properties files, regular expressions and placeholders.

mod placeholders;
pub mod properties;
mod regex;
mod secrets;

pub use placeholders::{Providers, Resolved};
pub use regex::{GaveUp, JavaRegex, RegexError, Search, find_name};
pub use secrets::{may_be_secret, redact};
