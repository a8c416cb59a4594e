//! The contract of a config provider.

use std::time::Duration;

use super::definitions;
use super::trial::{self, ensure};
use crate::{ConfigProvider, Settings};

/// Checks a config provider, and returns the value that it must have for `key` at `path`.
///
/// - A key that it lacks has no value.
/// - Its values stay fresh for more than no time.
#[track_caller]
pub fn provider(
    build: fn() -> Box<dyn ConfigProvider>,
    settings: &Settings,
    path: &str,
    key: &str,
) -> String {
    let (settings, path, key) = (settings.clone(), path.to_owned(), key.to_owned());
    trial::run(async move |trial| {
        let configure = |own: &Settings| build().configure(own);
        for (key, _) in settings.iter() {
            let lacking = definitions::without(&settings, key);
            let _ = trial.may("configure", &lacking, || configure(&lacking))?;
            definitions::survives_odd_values(trial, &settings, key, configure)?;
        }
        let mut plugin = build();
        trial.must("configure", &settings, || plugin.configure(&settings))?;
        let value = trial
            .must_await("get", &key, plugin.get(&path, &key))
            .await?;
        let lifetime = trial.may("lifetime", &(), || plugin.lifetime())?;
        ensure!(
            lifetime != Some(Duration::ZERO),
            "its values have a lifetime of zero"
        );

        for odd in ["conformance-absent", "", "=", "é\0", &"k".repeat(5_000)] {
            let found = trial.may_await("get", &odd, plugin.get(&path, odd)).await?;
            ensure!(
                !matches!(found, Ok(Some(_))),
                "it has a value for the unknown key {odd:?}"
            );
        }
        for odd in [
            String::new(),
            format!("{path}/conformance-absent"),
            format!("{path}é\0"),
        ] {
            let _ = trial.may_await("get", &odd, plugin.get(&odd, &key)).await?;
        }
        value.ok_or_else(|| format!("it has no value for {key}"))
    })
}
