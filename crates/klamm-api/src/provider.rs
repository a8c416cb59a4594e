//! Where the values of `${provider:path:key}` placeholders come from.

use std::time::Duration;

use async_trait::async_trait;

use crate::{Result, Settings};

/// Looks up values that must not be stored with a configuration.
///
/// An instance serves the placeholders of one configuration, and is then dropped.
///
/// ```
/// use klamm_api::{ConfigProvider, Result, Settings, async_trait};
///
/// /// Serves the worker's own `param.` settings.
/// #[derive(Default)]
/// struct Constants(Settings);
///
/// #[async_trait(?Send)]
/// impl ConfigProvider for Constants {
///     fn configure(&mut self, settings: &Settings) -> Result<()> {
///         self.0 = settings.clone();
///         Ok(())
///     }
///
///     async fn get(&mut self, _path: &str, key: &str) -> Result<Option<String>> {
///         Ok(self.0.raw(key).map(str::to_owned))
///     }
/// }
/// ```
#[async_trait(?Send)]
pub trait ConfigProvider {
    /// Receives the worker's `config.providers.NAME.param.*` settings, without that prefix.
    fn configure(&mut self, settings: &Settings) -> Result<()>;

    /// The value of `key` at `path`, which is empty in `${provider:key}`. `None` leaves the placeholder as it is.
    async fn get(&mut self, path: &str, key: &str) -> Result<Option<String>>;

    /// The values of all `keys` that a configuration has at `path`, for a store that issues them together.
    async fn get_many(&mut self, path: &str, keys: &[&str]) -> Result<Vec<Option<String>>> {
        let mut values = Vec::new();
        for key in keys {
            values.push(self.get(path, key).await?);
        }
        Ok(values)
    }

    /// How long values stay fresh. After that they are read again, and a change restarts what uses them.
    fn lifetime(&self) -> Option<Duration> {
        None
    }
}
