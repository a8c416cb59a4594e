//! From Java's exceptions to errors.

use klamm_api::host::{Thrown, with_thrown};
use klamm_api::{Error, SettingError};
use serde_json::Value;

/// Reads what `Errors.describe` writes. The error's text is the stack trace.
pub fn error(described: &Value) -> Error {
    let text = |name: &str| described[name].as_str().map(str::to_owned);
    let (message, trace) = (
        text("message").unwrap_or_default(),
        text("trace").unwrap_or_default(),
    );
    let error = match text("setting") {
        Some(key) => SettingError::new(key, &message).into(),
        None if described["outage"] == true => Error::outage(trace),
        None if described["retriable"] == true => Error::retriable(trace),
        None => Error::new(trace),
    };
    let (class, stage) = (
        text("class").unwrap_or_default(),
        text("stage").zip(text("plugin")),
    );
    with_thrown(
        error,
        Thrown {
            class,
            message,
            stage,
        },
    )
}
