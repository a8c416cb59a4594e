//! The settings of a worker's membership.

use std::time::Duration;

use klamm_api::{SettingError, Settings};
use klamm_kafka::GroupOptions;

use super::{millis, millis_or};
use crate::group::{Algorithm, Protocol, SessionConfig};

#[derive(Debug, Clone)]
pub(crate) struct GroupConfig {
    pub options: GroupOptions,
    /// In order of preference.
    pub protocols: Vec<Protocol>,
    pub heartbeat_interval: Duration,
    /// How long a vanished member's work waits for it.
    pub rebalance_delay: Duration,
    /// How long a rebalance waits for the config topic to be read.
    pub sync_timeout: Duration,
}

impl GroupConfig {
    pub fn parse(settings: &Settings, is_mirror: bool) -> Result<Self, SettingError> {
        const ALL: &[Protocol] = &[Protocol::Sessioned, Protocol::Compatible, Protocol::Eager];
        let offers = [
            ("sessioned", ALL),
            ("compatible", &ALL[1..]),
            ("eager", &ALL[2..]),
        ];
        let protocols = settings.choice("connect.protocol", &offers)?.unwrap_or(ALL);
        let session_timeout =
            millis(settings, "session.timeout.ms", 100)?.unwrap_or(Duration::from_secs(10));
        let heartbeat_interval =
            millis(settings, "heartbeat.interval.ms", 1)?.unwrap_or(Duration::from_secs(1));
        let id = settings.required("group.id")?;
        if id.is_empty() || id.len() > i16::MAX as usize {
            return Err(SettingError::new(
                "group.id",
                "expected a name of 1 to 32,767 bytes",
            ));
        }
        Ok(Self {
            options: GroupOptions {
                id: id.into(),
                protocol_type: "connect",
                session_timeout,
                rebalance_timeout: millis_or(settings, "rebalance.timeout.ms", 60_000)?,
            },
            protocols: if is_mirror {
                vec![Protocol::Mirror]
            } else {
                protocols.into()
            },
            // Work stops before the session ends, so a rarer heartbeat would stop it for no reason.
            heartbeat_interval: heartbeat_interval.min(session_timeout / 3),
            rebalance_delay: millis_or(
                settings,
                "scheduled.rebalance.max.delay.ms",
                if is_mirror { 0 } else { 300_000 },
            )?,
            sync_timeout: millis_or(settings, "worker.sync.timeout.ms", 3_000)?,
        })
    }
}

pub(super) fn session(settings: &Settings) -> Result<SessionConfig, SettingError> {
    const VERIFICATION: &str = "inter.worker.verification.algorithms";
    let algorithm = |settings: &Settings, key| {
        Ok(settings
            .choice(key, &Algorithm::ALL)?
            .unwrap_or(Algorithm::Sha256))
    };
    let names = settings
        .list(VERIFICATION)
        .unwrap_or(vec!["HmacSHA256"])
        .into_iter();
    let verification =
        names.map(|name| algorithm(&Settings::from_iter([(VERIFICATION, name)]), VERIFICATION));
    Ok(SessionConfig {
        lifetime: Some(millis_or(settings, "inter.worker.key.ttl.ms", 3_600_000)?)
            .filter(|time| !time.is_zero()),
        key_bytes: settings
            .integer("inter.worker.key.size", 40..=65_536usize)?
            .map(|bits| bits.div_ceil(8)),
        generation: algorithm(settings, "inter.worker.key.generation.algorithm")?,
        signature: algorithm(settings, "inter.worker.signature.algorithm")?,
        verification: verification.collect::<Result<_, SettingError>>()?,
    })
}
