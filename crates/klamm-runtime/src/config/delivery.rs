//! The settings of exactly-once delivery, and of where a source's offsets are.

use std::sync::Arc;
use std::time::Duration;

pub(crate) use klamm_api::host::Boundaries;
use klamm_api::{SettingError, Settings};

use super::{WorkerConfig, millis};

const DEFAULT_LIFETIME: Duration = Duration::from_secs(60);
/// Kafka's default for `transaction.max.timeout.ms`.
const LONGEST_LIFETIME: Duration = Duration::from_secs(900);

/// Who in a group writes in transactions.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Transactional {
    Nobody,
    Leader,
    LeaderAndSources,
}

impl Transactional {
    pub const KEY: &str = "exactly.once.source.support";

    pub fn parse(settings: &Settings) -> Result<Self, SettingError> {
        let modes = [
            ("disabled", Self::Nobody),
            ("preparing", Self::Leader),
            ("enabled", Self::LeaderAndSources),
        ];
        Ok(settings.choice(Self::KEY, &modes)?.unwrap_or(Self::Nobody))
    }
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct TransactionConfig {
    pub boundaries: Boundaries,
    /// After this long, brokers abort a transaction.
    pub lifetime: Duration,
}

impl TransactionConfig {
    /// `None` if the worker delivers at least once.
    pub fn parse(worker: &WorkerConfig, source: &Settings) -> Result<Option<Self>, SettingError> {
        const SUPPORT: &str = "exactly.once.support";
        let is_required = source.choice(SUPPORT, &[("requested", false), ("required", true)])?;
        if !worker.is_exactly_once() {
            let cause = format!(
                "required needs a worker with {}=enabled",
                Transactional::KEY
            );
            return match is_required {
                Some(true) => Err(SettingError::new(SUPPORT, cause)),
                _ => Ok(None),
            };
        }
        let interval = millis(source, "transaction.boundary.interval.ms", 0)?;
        let kinds = [
            ("poll", Boundaries::Poll),
            (
                "interval",
                Boundaries::Interval(interval.unwrap_or(worker.flush_interval)),
            ),
            ("connector", Boundaries::Connector),
        ];
        let boundaries = source.choice("transaction.boundary", &kinds)?;
        let boundaries = boundaries.unwrap_or(Boundaries::Poll);
        let given = millis(source, "producer.override.transaction.timeout.ms", 1)?;
        let lifetime = given
            .or(worker.transaction_lifetime)
            .unwrap_or(match boundaries {
                Boundaries::Interval(interval) => {
                    (interval + DEFAULT_LIFETIME).min(LONGEST_LIFETIME)
                }
                Boundaries::Poll | Boundaries::Connector => DEFAULT_LIFETIME,
            });
        match boundaries {
            Boundaries::Interval(interval) if interval >= lifetime => Err(SettingError::new(
                "transaction.boundary.interval.ms",
                format!(
                    "brokers would abort every transaction: {} ms is not below the producer's transaction.timeout.ms of {}",
                    interval.as_millis(),
                    lifetime.as_millis()
                ),
            )),
            _ => Ok(Some(Self {
                boundaries,
                lifetime,
            })),
        }
    }
}

/// The topic that a source names for its offsets.
pub(crate) fn offsets_topic(source: &Settings) -> Result<Option<Arc<str>>, SettingError> {
    const KEY: &str = "offsets.storage.topic";
    match source.text(KEY) {
        Some(name) if name.is_empty() || name.len() > 249 => Err(SettingError::new(
            KEY,
            "expected a name of 1 to 249 characters",
        )),
        name => Ok(name.map(Arc::from)),
    }
}

impl WorkerConfig {
    fn transactional(&self) -> Transactional {
        (self.distributed()).map_or(Transactional::Nobody, |own| own.transactional)
    }

    pub fn is_exactly_once(&self) -> bool {
        self.transactional() == Transactional::LeaderAndSources
    }

    /// The transactional id under which the leader writes the config topic, if it does so in transactions.
    pub fn leader_id(&self) -> Option<String> {
        let group = self
            .group()
            .filter(|_| self.transactional() != Transactional::Nobody)?;
        Some(format!("connect-cluster-{}", group.id))
    }

    /// The transactional id of a source task, if the worker has a group.
    pub fn task_id(&self, connector: &str, task: usize) -> String {
        let group = self.group().map_or("", |group| &group.id);
        format!("{group}-{connector}-{task}")
    }
}
