//! The settings that the runtime itself reads, under Connect's keys.

mod chain;
mod connector;
mod creation;
mod delivery;
mod errors;
mod extensions;
mod group;
mod mode;
mod policy;
mod reasons;
mod sink;
mod worker;

use std::time::Duration;

use klamm_api::{SettingError, Settings};

pub(crate) use self::chain::{CONVERTERS, ChainConfig, PluginConfig, blame};
pub(crate) use self::connector::{ConnectorConfig, RestartPolicy, shapes_tasks};
pub(crate) use self::creation::TopicCreation;
pub(crate) use self::delivery::{Boundaries, TransactionConfig, offsets_topic};
pub(crate) use self::errors::ErrorPolicy;
pub(crate) use self::group::GroupConfig;
pub use self::mode::{DISTRIBUTED_KEYS, OFFSETS_FILE};
pub(crate) use self::mode::{Distributed, Mode};
pub(crate) use self::sink::{SinkConfig, subscription_errors};
pub use self::worker::WorkerConfig;
use crate::{Registry, Resources};

/// Checks the part of a connector's resolved settings that the runtime reads.
pub fn check_connector(
    worker: &WorkerConfig,
    registry: &Registry,
    settings: &Settings,
) -> Result<(), SettingError> {
    ConnectorConfig::parse(worker, registry, settings).map(drop)
}

/// Has the converters, transforms and predicates of a connector that has passed [`check_connector`] take their settings.
pub async fn try_plugins(
    resources: &Resources,
    worker: &WorkerConfig,
    settings: &Settings,
) -> Result<(), SettingError> {
    let config = ConnectorConfig::parse(worker, resources.registry(), settings)?;
    let guard = resources.guard(worker.call_timeout);
    for (kind, part, plugin) in config.declared.plugins() {
        let tried = guard
            .try_configure((kind, part), &plugin.class, plugin.settings.clone())
            .await;
        tried.map_err(|fault| blame(&plugin.prefix, &fault))?;
    }
    Ok(())
}

/// Longer times are cut to 49 days, which keeps deadlines from overflowing.
fn millis(settings: &Settings, key: &str, least: u64) -> Result<Option<Duration>, SettingError> {
    let given = settings.integer(key, least..=i64::MAX as u64)?;
    Ok(given.map(|millis| Duration::from_millis(millis.min(u32::MAX.into()))))
}

fn millis_or(settings: &Settings, key: &str, default: u64) -> Result<Duration, SettingError> {
    Ok(millis(settings, key, 0)?.unwrap_or(Duration::from_millis(default)))
}
