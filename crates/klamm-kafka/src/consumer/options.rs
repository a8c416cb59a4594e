//! A consumer's settings, under Java's keys.

use std::sync::Arc;
use std::time::Duration;

use klamm_api::{SettingError, Settings};

use super::assign::Strategy;
use crate::{Bound, FetchLimits, GroupOptions, Isolation, Rack};

/// Which topics a member reads.
#[derive(Clone)]
pub enum Subscription {
    Named(Vec<Arc<str>>),
    Matching(Arc<dyn Fn(&str) -> bool + Send + Sync>),
}

#[derive(Debug, Clone)]
pub struct ConsumerOptions {
    pub group: GroupOptions,
    /// How many records one call of a task gets at most.
    pub max_records: usize,
    pub(super) heartbeat_interval: Duration,
    /// In order of preference. Never empty.
    pub(super) strategies: Vec<Strategy>,
    /// Where to read without a usable offset. `None` makes that an error.
    pub(super) reset: Option<Bound>,
    pub limits: FetchLimits,
    pub(super) partition_bytes: usize,
    /// How often the member looks for new topics and partitions.
    pub(super) metadata_age: Duration,
    pub(super) rack: Rack,
    pub(super) creates_topics: bool,
    pub(super) hides_internal_topics: bool,
}

impl ConsumerOptions {
    /// Every key that has an effect on a consumer, separated by blanks.
    pub const KEYS: &str = "bootstrap.servers security.protocol client.id request.timeout.ms socket.connection.setup.timeout.ms \
        send.buffer.bytes receive.buffer.bytes group.id session.timeout.ms heartbeat.interval.ms isolation.level \
        auto.offset.reset metadata.max.age.ms max.poll.interval.ms max.poll.records fetch.max.bytes fetch.min.bytes \
        fetch.max.wait.ms max.partition.fetch.bytes allow.auto.create.topics exclude.internal.topics \
        partition.assignment.strategy enable.auto.commit client.rack";

    /// Reads unprefixed client settings. `group` applies unless they name one.
    pub fn parse(group: &str, settings: &Settings) -> Result<Self, SettingError> {
        let number = |key, least, default| {
            Ok(settings.integer(key, least..=i32::MAX)?.unwrap_or(default) as usize)
        };
        let millis = |key, least, default| {
            number(key, least, default).map(|millis| Duration::from_millis(millis as u64))
        };
        let flag = |key| Ok(settings.boolean(key)?.unwrap_or(true));
        refuse_unsupported(settings)?;
        let group = settings.text("group.id").unwrap_or(group);
        if group.is_empty() || group.len() > i16::MAX as usize {
            return Err(SettingError::new("group.id", "expected 1 to 32,767 bytes"));
        }
        let session_timeout = millis("session.timeout.ms", 1, 45_000)?;
        let rebalance_timeout = millis("max.poll.interval.ms", 1, 300_000)?;
        let heartbeat_interval = match settings.text("heartbeat.interval.ms") {
            Some(_) => millis("heartbeat.interval.ms", 1, 0)?,
            None => Duration::from_secs(3).min(session_timeout / 3),
        };
        if heartbeat_interval >= session_timeout {
            return Err(SettingError::new(
                "heartbeat.interval.ms",
                "must be less than session.timeout.ms",
            ));
        }
        let levels = [
            ("read_uncommitted", Isolation::ReadUncommitted),
            ("read_committed", Isolation::ReadCommitted),
        ];
        let isolation = settings
            .choice("isolation.level", &levels)?
            .unwrap_or(Isolation::ReadUncommitted);
        let resets = [
            ("earliest", Some(Bound::Start)),
            ("latest", Some(Bound::End(isolation))),
            ("none", None),
        ];
        let rack = Rack::parse(settings)?;
        Ok(Self {
            group: GroupOptions {
                id: group.into(),
                protocol_type: "consumer",
                session_timeout,
                rebalance_timeout,
            },
            max_records: number("max.poll.records", 1, 500)?,
            // The member must hear of a rebalance with time left to flush and join.
            heartbeat_interval: heartbeat_interval.min(rebalance_timeout / 3),
            strategies: strategies(settings)?,
            reset: settings
                .choice("auto.offset.reset", &resets)?
                .unwrap_or(Some(Bound::Start)),
            limits: FetchLimits {
                isolation,
                max_bytes: number("fetch.max.bytes", 0, 1 << 20)?,
                min_bytes: number("fetch.min.bytes", 0, 1)? as i32,
                max_wait: millis("fetch.max.wait.ms", 0, 500)?,
            },
            partition_bytes: number("max.partition.fetch.bytes", 0, 1 << 20)?,
            metadata_age: rack.term,
            rack,
            creates_topics: flag("allow.auto.create.topics")?,
            hides_internal_topics: flag("exclude.internal.topics")?,
        })
    }

    /// A member keeps its partitions through a rebalance only if every strategy that it offers allows that.
    pub(super) fn is_cooperative(&self) -> bool {
        self.strategies
            .iter()
            .all(|own| *own == Strategy::CooperativeSticky)
    }
}

fn strategies(settings: &Settings) -> Result<Vec<Strategy>, SettingError> {
    const KEY: &str = "partition.assignment.strategy";
    let Some(classes) = settings.list(KEY).filter(|classes| !classes.is_empty()) else {
        return Ok(vec![Strategy::Range, Strategy::CooperativeSticky]);
    };
    let strategy = |class: &str| match class
        .trim_start_matches("org.apache.kafka.clients.consumer.")
    {
        "RangeAssignor" => Ok(Strategy::Range),
        "RoundRobinAssignor" => Ok(Strategy::RoundRobin),
        "StickyAssignor" => Ok(Strategy::Sticky),
        "CooperativeStickyAssignor" => Ok(Strategy::CooperativeSticky),
        _ => Err(SettingError::new(
            KEY,
            format!(
                "{class} is not supported, only Kafka's RangeAssignor, RoundRobinAssignor, StickyAssignor and CooperativeStickyAssignor"
            ),
        )),
    };
    classes.into_iter().map(strategy).collect()
}

/// Ignoring these would change the records, and obeying the last would commit those that no task has written.
fn refuse_unsupported(settings: &Settings) -> Result<(), SettingError> {
    if settings
        .text("interceptor.classes")
        .is_some_and(|classes| !classes.is_empty())
    {
        return Err(SettingError::new(
            "interceptor.classes",
            "interceptors are not supported",
        ));
    }
    match settings.boolean("enable.auto.commit")? {
        Some(true) => Err(SettingError::new(
            "enable.auto.commit",
            "true is not supported, because it can lose records",
        )),
        _ => Ok(()),
    }
}
