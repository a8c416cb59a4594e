//! What one node tells the others of its work. Its serialised form is stored, and sent between versions.

mod exchange;
mod inbox;
mod meter;
mod outbox;
mod record;

use std::sync::Arc;

use klamm_kafka::now_ms;
use serde::{Deserialize, Serialize};

pub(crate) use self::exchange::{Exchange, exchange};
pub(crate) use self::meter::Meter;
use crate::secrets::{Secrets, cut};
use crate::status::{ConnectorStatus, RouteStatus, State, TaskStatus};
use crate::worker::Services;

/// A node that has said nothing for this long is stale.
pub const STALE_MS: u64 = 15_000;
/// A node that has said nothing for this long, and holds no work, is forgotten.
pub const FORGOTTEN_MS: u64 = 300_000;
/// The group positions that one task lists.
pub const MOST_POSITIONS: usize = 20_000;
const MOST_ROW_TEXT_BYTES: usize = 400;
const MOST_PROBLEM_BYTES: usize = 1000;
const MOST_PROBLEMS: usize = 25;
const MOST_INCIDENTS: usize = 5;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Summary {
    pub node: String,
    /// Klamm's version.
    pub release: String,
    /// When it was made.
    pub at_ms: i64,
    pub leader: bool,
    /// The URLs of the other members that it knows: all of them if it leads, and otherwise the leader.
    pub peers: Vec<String>,
    pub waiting_for: Option<String>,
    pub connectors: Vec<ConnectorSummary>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ConnectorSummary {
    pub name: String,
    /// Only of this node. That of others is in the status topic.
    #[serde(skip)]
    pub state: State,
    pub problems: Vec<String>,
    /// The latest few, oldest first.
    pub incidents: Vec<String>,
    pub lost_records: u64,
    pub skipped_records: u64,
    pub rate: Rate,
    pub tasks: Vec<TaskSummary>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Rate {
    pub records_per_second: u64,
    pub bytes_per_second: u64,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct TaskSummary {
    pub id: usize,
    #[serde(skip)]
    pub state: State,
    pub problems: Vec<String>,
    pub tally: Tally,
    /// How much older than the summary the rows are. `None` if some are missing.
    pub rows_age_ms: Option<u64>,
    /// Whether it has more positions than it lists.
    pub omits_rows: bool,
    /// Whether it cannot tell which partitions are its own.
    pub lacks_partitions: bool,
    /// In the summary topic, the rows are in this many records of their own.
    pub pages: usize,
    #[serde(flatten)]
    pub rows: Rows,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Rows {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub partitions: Vec<Partition>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub positions: Vec<Position>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Partition {
    pub source: Arc<str>,
    pub topic: Arc<str>,
    pub partition: i32,
    pub next: Option<i64>,
    pub end: Option<i64>,
    /// `None` unless the task can vouch for it.
    pub lag: Option<u64>,
    pub seconds: Option<f64>,
    /// Whether the source may have grown unseen, which makes `lag` a lower bound.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub stale: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub held_at_source: Option<Arc<str>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub held_at_target: Option<Arc<str>>,
}

/// Where a consumer group stands in one partition, and the same place on the target.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Position {
    pub group: Arc<str>,
    pub topic: Arc<str>,
    pub partition: i32,
    pub offset: i64,
    pub target_topic: Arc<str>,
    pub translated: Option<i64>,
    pub exact: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub problem: Option<Arc<str>>,
}

/// What some partitions add up to.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Tally {
    pub partitions: u64,
    pub held: u64,
    /// Of those that have one.
    pub lag: u64,
    /// The greatest.
    pub seconds: f64,
    /// Whether the lag in records of some may be higher than counted.
    pub lacks_lag: bool,
    pub lacks_seconds: bool,
}

impl Tally {
    pub fn add(&mut self, other: Self) {
        self.partitions = self.partitions.saturating_add(other.partitions);
        self.held = self.held.saturating_add(other.held);
        self.lag = self.lag.saturating_add(other.lag);
        self.seconds = self.seconds.max(other.seconds);
        self.lacks_lag |= other.lacks_lag;
        self.lacks_seconds |= other.lacks_seconds;
    }

    /// The same partitions, when nothing current is known of their lag.
    #[must_use]
    pub fn outdated(self) -> Self {
        Self {
            lag: 0,
            seconds: 0.0,
            lacks_lag: true,
            lacks_seconds: true,
            ..self
        }
    }
}

impl Partition {
    pub fn is_held(&self) -> bool {
        self.held_at_source.is_some() || self.held_at_target.is_some()
    }

    pub fn tally(&self) -> Tally {
        Tally {
            partitions: 1,
            held: self.is_held().into(),
            lag: self.lag.unwrap_or(0),
            seconds: self.seconds.unwrap_or(0.0),
            lacks_lag: self.lag.is_none() || self.stale,
            lacks_seconds: self.seconds.is_none(),
        }
    }
}

impl Summary {
    /// Of this node, as of now.
    pub(crate) fn of(services: &Services) -> Self {
        let (standing, maker) = (
            services.standing.borrow().clone(),
            Maker(&services.resources.secrets),
        );
        let connectors = services.homes.snapshot().into_iter();
        let connectors = connectors.map(|own| maker.connector(services.meter.rate(&own.name), own));
        Self {
            node: services.identity.id.clone(),
            release: env!("CARGO_PKG_VERSION").into(),
            at_ms: now_ms(),
            leader: standing.leads(),
            peers: standing.term.map(|term| term.peers).unwrap_or_default(),
            waiting_for: maker.problems(&standing.trouble).pop(),
            connectors: connectors.collect(),
        }
    }
}

/// Every text that it takes is cut to a limit, and rid of secrets.
struct Maker<'a>(&'a Secrets);

impl Maker<'_> {
    fn cut(&self, text: &str, limit: usize) -> String {
        let mut text = self.0.scrub(text).into_owned();
        cut(&mut text, limit);
        text
    }

    fn text(&self, text: &str) -> Arc<str> {
        self.cut(text, MOST_ROW_TEXT_BYTES).into()
    }

    fn problems<'a>(&self, all: impl IntoIterator<Item = &'a String>) -> Vec<String> {
        let mut all = all.into_iter();
        let listed = all.by_ref().take(MOST_PROBLEMS);
        let mut listed = Vec::from_iter(listed.map(|text| self.cut(text, MOST_PROBLEM_BYTES)));
        match all.count() {
            0 => {}
            others => listed.push(format!("{others} more problems are not listed")),
        }
        listed
    }

    fn state(&self, state: State) -> State {
        match state {
            State::Failed { trace } => State::Failed {
                trace: self.cut(&trace, 32 << 10),
            },
            other => other,
        }
    }

    fn connector(&self, rate: Rate, status: ConnectorStatus) -> ConnectorSummary {
        let older = status.incidents.len().saturating_sub(MOST_INCIDENTS);
        let incidents = status.incidents.iter().skip(older);
        ConnectorSummary {
            problems: self.problems(&status.problems),
            incidents: self.problems(incidents.map(|incident| &incident.message)),
            lost_records: status.totals.lost_records,
            skipped_records: status.totals.skipped_records,
            rate,
            tasks: Vec::from_iter(status.tasks.into_iter().map(|task| self.task(task))),
            state: self.state(status.state),
            name: status.name,
        }
    }

    fn task(&self, status: TaskStatus) -> TaskSummary {
        // A route of single records has no lag, and matters only while it is held.
        let partitions = status
            .routes
            .iter()
            .filter(|route| !route.is_packed || route.is_held());
        let partitions = Vec::from_iter(partitions.map(|route| self.partition(route)));
        let mut tally = Tally::default();
        partitions.iter().for_each(|own| tally.add(own.tally()));
        let lacks_partitions = !status.knows_its_partitions();
        if lacks_partitions {
            (tally.lacks_lag, tally.lacks_seconds) = (true, true);
        }
        let positions = status.groups.iter().flat_map(|group| group.iter());
        let positions = positions.take(MOST_POSITIONS).map(|own| Position {
            group: self.text(&own.group),
            topic: self.text(&own.topic),
            partition: own.partition,
            offset: own.offset,
            target_topic: self.text(&own.target_topic),
            translated: own.translation.as_ref().ok().copied(),
            exact: own.is_exact,
            problem: own.translation.as_ref().err().map(|cause| self.text(cause)),
        });
        let count: usize = status.groups.iter().map(|group| group.len()).sum();
        TaskSummary {
            id: status.id,
            problems: self.problems(status.waiting_for.iter().chain(&status.problems)),
            tally,
            rows_age_ms: Some(0),
            omits_rows: count > MOST_POSITIONS,
            lacks_partitions,
            pages: 0,
            rows: Rows {
                partitions,
                positions: positions.collect(),
            },
            state: self.state(status.state),
        }
    }

    fn partition(&self, route: &RouteStatus) -> Partition {
        Partition {
            source: self.text(&route.source),
            topic: self.text(&route.topic),
            partition: route.partition,
            next: route.next_offset,
            end: route.end_offset,
            lag: route.sure_lag(),
            seconds: route.lag_seconds,
            stale: route.is_stale,
            held_at_source: route.held_at_source.as_deref().map(|why| self.text(why)),
            held_at_target: route.held_at_target.as_deref().map(|why| self.text(why)),
        }
    }
}
