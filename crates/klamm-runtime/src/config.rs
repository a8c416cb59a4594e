//! The settings that the runtime itself reads, under Connect's keys.

mod connector;
mod creation;
mod group;
mod mode;
mod policy;
mod worker;

use std::time::Duration;

use klamm_api::{SettingError, Settings};

pub(crate) use self::connector::{CONVERTERS, ConnectorConfig, RestartPolicy, shapes_tasks};
pub(crate) use self::creation::TopicCreation;
pub(crate) use self::group::GroupConfig;
pub(crate) use self::mode::{Distributed, Mode};
pub use self::worker::WorkerConfig;
use crate::Registry;

/// Checks the part of a connector's resolved settings that the runtime reads.
pub fn check_connector(
    worker: &WorkerConfig,
    registry: &Registry,
    settings: &Settings,
) -> Result<(), SettingError> {
    ConnectorConfig::parse(worker, registry, settings).map(drop)
}

/// Longer times are cut to 49 days, which keeps deadlines from overflowing.
fn millis(settings: &Settings, key: &str, least: u64) -> Result<Option<Duration>, SettingError> {
    let given = settings.integer(key, least..=i64::MAX as u64)?;
    Ok(given.map(|millis| Duration::from_millis(millis.min(u32::MAX.into()))))
}

fn millis_or(settings: &Settings, key: &str, default: u64) -> Result<Duration, SettingError> {
    Ok(millis(settings, key, 0)?.unwrap_or(Duration::from_millis(default)))
}
