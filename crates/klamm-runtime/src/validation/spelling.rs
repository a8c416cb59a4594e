//! Keys of a connector that have no effect. They are only warned of, since a plugin may read keys that it does not define.

use std::collections::BTreeSet;

use klamm_config::nearest;
use klamm_kafka::ConsumerOptions;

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
/// Keys of transforms that Kafka has renamed.
const RENAMED: [(&str, &str); 2] = [("blacklist", "exclude"), ("whitelist", "include")];
/// Each is compared with every known key.
const MOST_KEYS: usize = 1000;

/// With `only_chain`, the connector's own keys are taken as they are.
pub(crate) async fn warnings(
    guard: &Guard,
    config: &ConnectorConfig,
    only_chain: bool,
) -> Vec<String> {
    let settings = &config.settings;
    let guard = guard.about(&config.class, settings);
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
        .declared
        .plugins()
        .filter(|(_, _, plugin)| settings.under(&plugin.prefix).iter().next().is_some());
    plugins.extend(
        named.map(|(kind, _, plugin)| (kind, plugin.class.as_str(), plugin.prefix.as_str())),
    );
    // The prefixes of plugins that have no keys but those they define.
    let mut closed = Vec::new();
    for (kind, class, prefix) in &plugins {
        // A plugin that cannot describe itself fails elsewhere, and more loudly.
        let Ok(mut definitions) = guard.definitions(*kind, class).await else {
            return Vec::new();
        };
        let is_aliased = matches!(kind, PluginKind::Transformation | PluginKind::Predicate);
        // Java's transforms often read keys that they do not define.
        let is_native = !guard.is_foreign(*kind, class);
        closed.extend((is_aliased && is_native && !definitions.is_empty()).then_some(*prefix));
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
        if !known.contains(key)
            && let Some(warning) = misplaced(key, config.kind())
        {
            return Some(warning);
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
        let (name, names) = (
            &key[prefix.len()..],
            known.iter().filter_map(|own| own.strip_prefix(prefix)),
        );
        let renamed = RENAMED
            .into_iter()
            .find(|(old, new)| *old == name && names.clone().any(|own| own == *new));
        // A Java connector passes many keys on unread. If the like of one is set too, it is hardly a slip.
        let is_likely =
            |near: &&str| !(config.is_foreign && prefix.is_empty() && settings.raw(near).is_some());
        match (renamed.map(|(_, new)| new)).or_else(|| nearest(name, names).filter(is_likely)) {
            Some(near) => Some(format!(
                "{key} is not a known key; the nearest is {prefix}{near}"
            )),
            None => closed
                .contains(&prefix)
                .then(|| format!("{key} is not a known key")),
        }
    };
    settings
        .iter()
        .take(MOST_KEYS)
        .filter_map(|(key, _)| judge(key))
        .collect()
}

/// The warning for a key that belongs to a sink's consumer or dead letters, and does not reach them.
fn misplaced(key: &str, kind: PluginKind) -> Option<String> {
    let consumer_keys = || ConsumerOptions::KEYS.split(' ');
    if kind != PluginKind::Sink {
        return key
            .starts_with("errors.deadletterqueue.")
            .then(|| format!("{key} has no effect, because only sinks have dead letters"));
    }
    let name = key.strip_prefix("consumer.")?;
    match name.strip_prefix("override.") {
        None => nearest(name, consumer_keys()).map(|near| {
            format!("{key} has no effect; a connector's key is consumer.override.{near}")
        }),
        Some(name) => match nearest(name, consumer_keys()) {
            Some(near) if near == name => None,
            Some(near) => Some(format!(
                "{key} is not a known key; the nearest is consumer.override.{near}"
            )),
            None => Some(format!("{key} has no effect in this version")),
        },
    }
}
