//! The error that a plugin returns.

use std::fmt::Display;

use crate::SettingError;
use crate::foreign::Thrown;

/// The result of a call into a plugin.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call failed, and whether it is worth repeating. The message must not quote a secret.
///
/// | Made by | From `poll` or `put` | From a converter, transform or predicate |
/// |---|---|---|
/// | [`new`](Self::new) | Fails the task | Fails the record |
/// | [`retriable`](Self::retriable) | Repeated without limit | Repeated for `errors.retry.timeout`, then fails the record |
/// | [`outage`](Self::outage) | Repeated without limit | Repeated without limit |
#[derive(Debug, Clone, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    message: String,
    outlook: Outlook,
    setting: Option<Box<SettingError>>,
    pub(crate) thrown: Option<Box<Thrown>>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Outlook {
    Final,
    Retriable,
    Outage,
}

impl Error {
    /// A failure that another attempt would not cure.
    pub fn new(message: impl ToString) -> Self {
        Self::with(Outlook::Final, message)
    }

    /// A failure that another attempt might cure.
    pub fn retriable(message: impl ToString) -> Self {
        Self::with(Outlook::Retriable, message)
    }

    /// A service is unavailable, through no fault of the record. No setting lets a record be skipped for it.
    pub fn outage(message: impl ToString) -> Self {
        Self::with(Outlook::Outage, message)
    }

    /// Puts `context` and a colon before the message.
    #[must_use]
    pub fn context(self, context: impl Display) -> Self {
        Self {
            message: format!("{context}: {}", self.message),
            ..self
        }
    }

    /// Whether the call is worth repeating, as it is after an outage too.
    pub fn is_retriable(&self) -> bool {
        self.outlook != Outlook::Final
    }

    /// Whether it was made by [`outage`](Self::outage).
    pub fn is_outage(&self) -> bool {
        self.outlook == Outlook::Outage
    }

    /// The setting at fault, if the error was made from a [`SettingError`].
    pub fn setting(&self) -> Option<&SettingError> {
        self.setting.as_deref()
    }

    fn with(outlook: Outlook, message: impl ToString) -> Self {
        let message = message.to_string();
        Self {
            message,
            outlook,
            setting: None,
            thrown: None,
        }
    }
}

impl From<SettingError> for Error {
    fn from(error: SettingError) -> Self {
        Self {
            setting: Some(Box::new(error.clone())),
            ..Self::new(error)
        }
    }
}

/// A connection that fails or times out is an [outage](Error::outage). Any other I/O error is final.
impl From<std::io::Error> for Error {
    fn from(error: std::io::Error) -> Self {
        use std::io::ErrorKind::*;
        match error.kind() {
            ConnectionRefused | ConnectionReset | ConnectionAborted | NotConnected
            | HostUnreachable | NetworkUnreachable | NetworkDown | TimedOut => Self::outage(error),
            _ => Self::new(error),
        }
    }
}
