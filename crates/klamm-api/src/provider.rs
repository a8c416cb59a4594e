//! Where the values of `${provider:path:key}` placeholders come from.

use std::time::Duration;

use async_trait::async_trait;

use crate::{Result, Settings};

/// Looks up values that must not be stored with a configuration.
///
/// An instance serves the placeholders of one configuration, and is then dropped.
#[async_trait(?Send)]
pub trait ConfigProvider {
    /// Receives the worker's `config.providers.NAME.param.*` settings, without that prefix.
    fn configure(&mut self, settings: &Settings) -> Result<()>;

    /// The value of `key` at `path`, which is empty in `${provider:key}`. `None` leaves the placeholder as it is.
    async fn get(&mut self, path: &str, key: &str) -> Result<Option<String>>;

    /// How long values stay fresh. After that they are read again, and a change restarts what uses them.
    fn lifetime(&self) -> Option<Duration> {
        None
    }
}
