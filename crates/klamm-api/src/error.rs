//! The error that a plugin returns.

use crate::SettingError;

/// The result of a call into a plugin.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call failed. It fails the connector or task, unless it is retriable.
#[derive(Debug, Clone, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    message: String,
    retriable: bool,
}

impl Error {
    /// A failure that another attempt would not cure. The message must not quote a secret.
    pub fn new(message: impl ToString) -> Self {
        Self {
            message: message.to_string(),
            retriable: false,
        }
    }

    /// A passing failure of [`poll`](crate::SourceTask::poll), which is then called again.
    pub fn retriable(message: impl ToString) -> Self {
        Self {
            message: message.to_string(),
            retriable: true,
        }
    }

    /// Whether the call is worth repeating.
    pub fn is_retriable(&self) -> bool {
        self.retriable
    }
}

impl From<SettingError> for Error {
    fn from(error: SettingError) -> Self {
        Self::new(error)
    }
}
