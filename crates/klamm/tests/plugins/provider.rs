//! A config provider.

use std::time::Duration;

use klamm_api::{ConfigProvider, Result, Settings, async_trait};

use crate::script::Script;

/// Answers with the key in capitals, and notes each path that it is asked for.
pub struct Echo<const COPY: usize>(Script);

impl<const COPY: usize> Default for Echo<COPY> {
    fn default() -> Self {
        Self(Script::new("provider", COPY))
    }
}

#[async_trait(?Send)]
impl<const COPY: usize> ConfigProvider for Echo<COPY> {
    fn configure(&mut self, settings: &Settings) -> Result<()> {
        self.0.adopt(settings);
        self.0.enter("configure")
    }

    async fn get(&mut self, path: &str, key: &str) -> Result<Option<String>> {
        self.0.note(&format!("get {path}"));
        self.0.enter("get").map(|()| Some(key.to_uppercase()))
    }

    fn lifetime(&self) -> Option<Duration> {
        self.0.enter_infallible("lifetime");
        None
    }
}
