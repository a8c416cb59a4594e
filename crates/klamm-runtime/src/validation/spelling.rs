//! Keys of a connector that have no effect. They are only warned of, since a plugin may read keys that it does not define.

use std::collections::BTreeSet;

use klamm_config::nearest;

use super::common::{common, of_transforms};
use crate::PluginKind;
use crate::config::{CONVERTERS, ConnectorConfig};
use crate::guard::Guard;

/// Keys under these go to clients and topics, or belong to Klamm.
const OPEN_PREFIXES: [&str; 5] = [
    "producer.override.",
    "consumer.override.",
    "admin.override.",
    "topic.creation.",
    "klamm.",
];
/// Each is compared with every known key.
const MOST_KEYS: usize = 1000;

/// With `only_chain`, the connector's own keys are taken as they are.
pub(crate) async fn warnings(
    guard: &Guard,
    config: &ConnectorConfig,
    only_chain: bool,
) -> Vec<String> {
    let settings = &config.settings;
    let mut known = BTreeSet::from_iter(
        common(config.kind())
            .iter()
            .map(|own| own.name().to_owned()),
    );
    let mut plugins = Vec::new();
    if !only_chain {
        plugins.push((config.kind(), config.class.as_str(), ""));
    }
    let named = config
        .chain
        .plugins()
        .filter(|(_, _, plugin)| settings.under(&plugin.prefix).iter().next().is_some());
    plugins.extend(
        named.map(|(kind, _, plugin)| (kind, plugin.class.as_str(), plugin.prefix.as_str())),
    );
    for (kind, class, prefix) in &plugins {
        // A plugin that cannot describe itself fails elsewhere, and more loudly.
        let Ok(mut definitions) = guard.definitions(*kind, class).await else {
            return Vec::new();
        };
        if *kind == PluginKind::Transformation {
            definitions.extend(of_transforms());
        }
        let names = definitions.iter().map(|own| own.name()).chain(
            ["type", "plugin.version"]
                .into_iter()
                .filter(|_| !prefix.is_empty()),
        );
        known.extend(names.map(|name| format!("{prefix}{name}")));
    }
    let is_open = |key: &str| OPEN_PREFIXES.iter().any(|prefix| key.starts_with(prefix));
    let judge = |key: &str| {
        let lacks_class = |(_, owner): &(_, &str)| {
            key.starts_with(&format!("{owner}.")) && settings.raw(owner).is_none()
        };
        if let Some((_, owner)) = CONVERTERS
            .into_iter()
            .find(lacks_class)
            .filter(|_| !key.ends_with(".plugin.version"))
        {
            return Some(format!(
                "{key} has no effect, because the connector does not set {owner} itself"
            ));
        }
        if known.contains(key) || is_open(key) {
            return None;
        }
        let plugin = plugins
            .iter()
            .map(|(.., prefix)| *prefix)
            .filter(|prefix| key.starts_with(prefix))
            .max_by_key(|prefix| prefix.len());
        if plugin.is_none_or(str::is_empty)
            && let Some((list @ ("transforms" | "predicates"), _)) = key.split_once('.')
        {
            let user = if list == "transforms" {
                "`transforms` does not list its alias"
            } else {
                "no transform uses that predicate"
            };
            return Some(format!("{key} has no effect, because {user}"));
        }
        let prefix = plugin?;
        let near = nearest(
            &key[prefix.len()..],
            known.iter().filter_map(|own| own.strip_prefix(prefix)),
        )?;
        Some(format!(
            "{key} is not a known key; the nearest is {prefix}{near}"
        ))
    };
    settings
        .iter()
        .take(MOST_KEYS)
        .filter_map(|(key, _)| judge(key))
        .collect()
}
