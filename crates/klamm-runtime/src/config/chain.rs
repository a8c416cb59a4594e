//! The converters, transforms and predicates that a connector names.

use klamm_api::{Part, SettingError, Settings};

use crate::guard::Fault;
use crate::{PluginKind, Registry};

pub(crate) const CONVERTERS: [(Part, &str); 3] = [
    (Part::Key, "key.converter"),
    (Part::Value, "value.converter"),
    (Part::Header, "header.converter"),
];

/// A plugin's class and its own settings.
#[derive(Debug, Clone)]
pub(crate) struct PluginConfig {
    pub class: String,
    /// What precedes the plugin's keys.
    pub prefix: String,
    pub settings: Settings,
}

#[derive(Debug, Clone)]
pub(crate) struct TransformConfig {
    pub plugin: PluginConfig,
    /// A predicate, and the answer for which the transform is applied.
    pub condition: Option<(PluginConfig, bool)>,
}

#[derive(Debug, Clone)]
pub(crate) struct ChainConfig {
    /// In the order of [`CONVERTERS`].
    pub converters: [PluginConfig; 3],
    pub transforms: Vec<TransformConfig>,
}

impl ChainConfig {
    pub fn parse(
        worker: &Settings,
        registry: &Registry,
        settings: &Settings,
    ) -> Result<Self, SettingError> {
        let [key, value, header] = CONVERTERS.map(|(part, key)| {
            // A converter takes its settings from the place that names it.
            let origin = if settings.raw(key).is_some() {
                settings
            } else {
                worker
            };
            let class = origin.required(key)?;
            let unknown = || SettingError::new(key, format!("no converter is called {class}"));
            let prefix = format!("{key}.");
            Ok::<_, SettingError>(PluginConfig {
                class: registry
                    .converter_class(part, class)
                    .ok_or_else(unknown)?
                    .into(),
                settings: origin.under(&prefix),
                prefix,
            })
        });
        let aliases = settings.list("transforms").unwrap_or_default();
        let transforms = aliases
            .into_iter()
            .map(|alias| transform(registry, settings, alias));
        Ok(Self {
            converters: [key?, value?, header?],
            transforms: transforms.collect::<Result<_, _>>()?,
        })
    }

    pub fn plain_bytes() -> Self {
        Self {
            converters: CONVERTERS.map(|(_, key)| PluginConfig {
                class: "org.apache.kafka.connect.converters.ByteArrayConverter".into(),
                prefix: format!("{key}."),
                settings: Settings::new(),
            }),
            transforms: Vec::new(),
        }
    }

    /// Writes each plugin's full class into a connector's settings, and the converters that it has from the worker.
    pub fn spell_out(&self, settings: &mut Settings) {
        for (_, part, plugin) in self.plugins() {
            let (key, prefix) = (naming_key(&plugin.prefix), &plugin.prefix);
            if part.is_some() && settings.raw(&key).is_none() {
                let own = settings.iter().filter(|(key, _)| !key.starts_with(prefix));
                *settings = own.collect();
                let inherited = plugin.settings.iter();
                settings.extend(inherited.map(|(key, value)| (format!("{prefix}{key}"), value)));
            }
            settings.set(key, &plugin.class);
        }
    }

    /// Each plugin, with its kind and, for a converter, its part.
    pub fn plugins(&self) -> impl Iterator<Item = (PluginKind, Option<Part>, &PluginConfig)> {
        let converters = CONVERTERS.iter().zip(&self.converters);
        let converters =
            converters.map(|((part, _), plugin)| (PluginKind::of(*part), Some(*part), plugin));
        converters.chain(self.transforms.iter().flat_map(|transform| {
            let predicate = transform
                .condition
                .iter()
                .map(|(plugin, _)| (PluginKind::Predicate, None, plugin));
            predicate.chain([(PluginKind::Transformation, None, &transform.plugin)])
        }))
    }
}

/// The key under `prefix` that a plugin's refusal of its settings is about, or else the key that names the plugin.
pub(crate) fn blame(prefix: &str, fault: &Fault) -> SettingError {
    match fault {
        Fault::Error { error, .. } => match error.setting() {
            Some(error) => error.clone().under(prefix),
            None => SettingError::new(naming_key(prefix), error.to_string()),
        },
        fault => SettingError::new(naming_key(prefix), fault.to_string()),
    }
}

fn naming_key(prefix: &str) -> String {
    match prefix
        .strip_suffix('.')
        .filter(|key| CONVERTERS.iter().any(|(_, own)| own == key))
    {
        Some(key) => key.into(),
        None => format!("{prefix}type"),
    }
}

fn transform(
    registry: &Registry,
    settings: &Settings,
    alias: &str,
) -> Result<TransformConfig, SettingError> {
    let mut plugin = aliased(
        registry,
        PluginKind::Transformation,
        settings,
        format!("transforms.{alias}."),
    )?;
    let blame = |error: SettingError| error.under(&plugin.prefix);
    let negates = plugin.settings.boolean("negate").map_err(blame)?;
    let condition = match plugin
        .settings
        .text("predicate")
        .filter(|name| !name.is_empty())
    {
        Some(name)
            if !settings
                .list("predicates")
                .unwrap_or_default()
                .contains(&name) =>
        {
            return Err(blame(SettingError::new(
                "predicate",
                format!("`predicates` does not list {name}"),
            )));
        }
        Some(name) => {
            let predicate = aliased(
                registry,
                PluginKind::Predicate,
                settings,
                format!("predicates.{name}."),
            )?;
            Some((predicate, negates != Some(true)))
        }
        None if negates.is_some() => {
            return Err(blame(SettingError::new(
                "negate",
                "there is no `predicate` to negate",
            )));
        }
        None => None,
    };
    plugin.settings.remove("predicate");
    plugin.settings.remove("negate");
    Ok(TransformConfig { plugin, condition })
}

fn aliased(
    registry: &Registry,
    kind: PluginKind,
    settings: &Settings,
    prefix: String,
) -> Result<PluginConfig, SettingError> {
    let key = format!("{prefix}type");
    let name = settings.required(&key)?;
    let what = if kind == PluginKind::Predicate {
        "predicate"
    } else {
        "transform"
    };
    let unknown = || SettingError::new(&key, format!("no {what} is called {name}"));
    let class = registry.class(kind, name).ok_or_else(unknown)?.into();
    let mut settings = settings.under(&prefix);
    settings.remove("type");
    settings.remove("plugin.version");
    Ok(PluginConfig {
        class,
        prefix,
        settings,
    })
}
