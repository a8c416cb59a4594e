//! Errors and warnings that point into a file.

use std::fmt;
use std::path::PathBuf;

/// Something to tell the author of a configuration file. It never holds a secret.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Notice {
    pub path: PathBuf,
    pub line: Option<usize>,
    /// The key as the file spells it.
    pub key: Option<String>,
    pub message: String,
    pub help: Option<String>,
    /// The text of the line, with the value hidden if it may be a secret.
    pub excerpt: Option<String>,
}

impl Notice {
    pub fn new(path: impl Into<PathBuf>, message: impl Into<String>) -> Self {
        Self {
            path: path.into(),
            line: None,
            key: None,
            message: message.into(),
            help: None,
            excerpt: None,
        }
    }

    pub fn help(self, help: impl Into<String>) -> Self {
        Self {
            help: Some(help.into()),
            ..self
        }
    }
}

impl fmt::Display for Notice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.path.display())?;
        if let Some(line) = self.line {
            write!(f, ":{line}")?;
        }
        if let Some(key) = &self.key {
            write!(f, ": {key}")?;
        }
        write!(f, ": {}", self.message)
    }
}

impl std::error::Error for Notice {}
