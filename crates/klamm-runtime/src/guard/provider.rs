//! Resolving placeholders, with config providers behind the guard.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use klamm_api::{SettingError, Settings};
use klamm_config::{File, placeholders};

use super::calls::Owned;
use super::{Calls, Fault, Guard, PluginKind, Registry};
use crate::secrets::Resolved;
use crate::{Resources, Secrets};

/// A file has no worker yet to give it a deadline.
const FILE_DEADLINE: Duration = Duration::from_secs(30);

/// The class and the parameters of each provider that a worker declares.
#[derive(Debug, Clone)]
pub(crate) struct ProviderConfig(BTreeMap<String, (String, Settings)>);

impl ProviderConfig {
    pub fn parse(registry: &Registry, worker: &Settings) -> Result<Self, SettingError> {
        let mut providers = BTreeMap::new();
        for name in worker.list("config.providers").unwrap_or_default() {
            let key = format!("config.providers.{name}.class");
            let Some(class) = worker.text(&key) else {
                tracing::warn!("{key} is not set, so the placeholders of {name} stay as they are");
                continue;
            };
            let unknown =
                || SettingError::new(&key, format!("no config provider is called {class}"));
            let class = registry
                .class(PluginKind::ConfigProvider, class)
                .ok_or_else(unknown)?;
            providers.insert(
                name.into(),
                (
                    class.into(),
                    worker.under(&format!("config.providers.{name}.param.")),
                ),
            );
        }
        Ok(Self(providers))
    }
}

/// Resolves a file's settings with the providers that it declares, after checking each provider's parameters.
///
/// A value that cannot be resolved stays as it is and is listed in `file.unresolved`, since nothing may need it.
pub async fn resolve_file(resources: &Resources, file: &mut File) -> Result<(), SettingError> {
    let raw = file.settings.clone();
    let providers = ProviderConfig::parse(&resources.registry, &raw)?;
    let guard = resources.guard(FILE_DEADLINE);
    for (name, (class, params)) in &providers.0 {
        let checked = guard.look_up(class, params.clone(), Vec::new()).await;
        checked.map_err(|fault| {
            SettingError::new(format!("config.providers.{name}.class"), fault.to_string())
        })?;
    }
    for (key, value) in raw.iter() {
        let one = Settings::from_iter([(key, value)]);
        match guard.resolve(&providers, &resources.secrets, &one).await {
            Ok(resolved) => {
                let filled = resolved.settings.raw(key).unwrap_or_default();
                let mut asked = placeholders(value).filter_map(|(_, placeholder)| placeholder);
                if asked.any(|placeholder| filled.contains(placeholder.text)) {
                    file.unresolved.insert(key.into(), None);
                }
                file.settings.extend(resolved.settings.iter());
            }
            Err(fault) => _ = file.unresolved.insert(key.into(), Some(fault.to_string())),
        }
    }
    Ok(())
}

impl Guard {
    /// Calls only the providers that `raw` names.
    pub async fn resolve(
        &self,
        providers: &ProviderConfig,
        secrets: &Secrets,
        raw: &Settings,
    ) -> Result<Resolved, Fault> {
        let mut wanted: BTreeMap<&str, BTreeSet<_>> = BTreeMap::new();
        for placeholder in raw
            .iter()
            .flat_map(|(_, value)| placeholders(value))
            .filter_map(|(_, placeholder)| placeholder)
        {
            wanted.entry(placeholder.provider).or_default().insert((
                placeholder.text,
                placeholder.path,
                placeholder.key,
            ));
        }
        let (mut values, mut lifetime) = (BTreeMap::new(), None);
        for (name, asked) in wanted {
            let Some((class, params)) = providers.0.get(name) else {
                continue;
            };
            let keys = asked
                .iter()
                .map(|(_, path, key)| ((*path).to_owned(), (*key).to_owned()));
            let answer = self.look_up(class, params.clone(), keys.collect()).await;
            let (answers, life) = answer.map_err(|fault| Fault::Provider {
                name: name.into(),
                cause: fault.to_string(),
                refused: matches!(fault, Fault::Error { .. }),
            })?;
            values.extend(
                asked
                    .into_iter()
                    .zip(answers)
                    .filter_map(|((text, ..), value)| Some((text, value?))),
            );
            lifetime = lifetime.into_iter().chain(life).min();
        }
        // A rack is no secret, and differs between workers. Put back inside a topic's name, it would give another topic.
        let is_secret = |placeholder: &str| {
            (raw.iter())
                .any(|(key, value)| !key.ends_with("client.rack") && value.contains(placeholder))
        };
        let found = values
            .iter()
            .filter(|(placeholder, _)| is_secret(placeholder));
        let found = Vec::from_iter(
            found.map(|(placeholder, value)| (value.clone(), placeholder.to_string())),
        );
        found
            .iter()
            .for_each(|(value, placeholder)| secrets.remember(value, placeholder));
        let fill = |value| {
            let pieces = placeholders(value).flat_map(|(text, placeholder)| {
                [
                    text,
                    placeholder.map_or("", |found| {
                        values.get(found.text).map_or(found.text, String::as_str)
                    }),
                ]
            });
            pieces.collect::<String>()
        };
        let settings = raw.iter().map(|(key, value)| (key, fill(value))).collect();

        Ok(Resolved {
            raw: raw.clone(),
            settings,
            found,
            lifetime,
        })
    }

    async fn look_up(
        &self,
        class: &str,
        params: Settings,
        keys: Vec<(String, String)>,
    ) -> Result<(Vec<Option<String>>, Option<Duration>), Fault> {
        let paths = BTreeSet::from_iter(keys.iter().map(|(path, _)| path));
        let (own, subject) = (class.to_owned(), format!("{class} for {paths:?}"));
        let ask = async move |registry: &Registry, calls: &Calls| {
            let (mut provider, mut values) =
                (Owned::new(calls, || registry.provider(&own))?, Vec::new());
            calls.call("configure", || provider.configure(&params))?;
            for together in keys.chunk_by(|a, b| a.0 == b.0) {
                let path = &together[0].0;
                let keys = Vec::from_iter(together.iter().map(|(_, key)| key.as_str()));
                let found = calls.call_async("get", async || provider.get_many(path, &keys).await);
                let mut found = found.await?;
                found.resize(keys.len(), None);
                values.extend(found);
            }
            let lifetime = calls.call("lifetime", || Ok(provider.lifetime()))?;
            provider.close().map(|()| (values, lifetime))
        };
        self.once(&subject, ask).await
    }
}
