//! What a worker shows of itself: snapshots of its connectors, tasks and routes.

mod age;
mod board;
mod histogram;
mod rebalances;

use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;
use std::sync::Arc;

use serde::{Serialize, Serializer};

use self::age::Age;
pub(crate) use self::age::first_time;
pub(crate) use self::board::{Board, TaskBoard};
pub use self::histogram::Histogram;
pub use self::rebalances::Rebalances;

#[derive(Debug, Clone, Default, Serialize)]
pub struct WorkerStatus {
    pub name: String,
    pub worker_id: String,
    /// False for a flow that only writes heartbeats.
    pub essential: bool,
    /// The group's, while this worker is a member.
    pub generation: Option<i32>,
    pub leader: bool,
    /// What keeps the worker from running.
    pub waiting_for: Option<String>,
    /// Threads of plugins that did not stop, in the whole process.
    pub abandoned_threads: usize,
    /// Those of which something runs on this worker.
    pub connectors: Vec<ConnectorStatus>,
    /// Those that have left it lately, of which only the totals matter.
    #[serde(skip)]
    pub departed: Vec<ConnectorStatus>,
    #[serde(skip)]
    pub rebalances: Rebalances,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
#[serde(tag = "state", rename_all = "snake_case")]
pub enum State {
    /// It does not run on this worker.
    #[default]
    Elsewhere,
    Starting,
    Running,
    Paused,
    Failed {
        trace: String,
    },
    Stopped,
}

#[derive(Debug, Clone, Default, Serialize)]
pub struct ConnectorStatus {
    pub name: String,
    /// If a mirror can do without it, the setting that turns it off.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub off_switch: Option<String>,
    #[serde(flatten)]
    pub state: State,
    /// The plugin call that is running.
    pub call: Option<Call>,
    /// Troubles that last, such as a topic that cannot be created.
    pub problems: Vec<String>,
    /// The topics of a mirror's source that it does not copy, each with the reason. They may be many.
    #[serde(serialize_with = "shared", skip_serializing_if = "BTreeMap::is_empty")]
    pub not_mirrored: Arc<BTreeMap<String, String>>,
    /// Keys that have no effect.
    pub warnings: Vec<String>,
    /// The latest events that an operator must not miss, oldest first.
    pub incidents: VecDeque<Incident>,
    pub totals: Totals,
    pub memory_bytes: usize,
    /// Its share of the budget.
    pub memory_limit_bytes: usize,
    pub tasks: Vec<TaskStatus>,
}

fn shared<T: Serialize, S: Serializer>(value: &Arc<T>, to: S) -> Result<S::Ok, S::Error> {
    T::serialize(value, to)
}

impl ConnectorStatus {
    pub fn routes(&self) -> impl Iterator<Item = &RouteStatus> {
        self.tasks.iter().flat_map(|task| &task.routes)
    }

    /// The first reason why it, or a task of it, is not doing all its work.
    pub fn trouble(&self) -> Option<&str> {
        let states = self.tasks.iter().map(|task| &task.state);
        let traces = states.chain([&self.state]).filter_map(|state| match state {
            State::Failed { trace } => Some(trace),
            _ => None,
        });
        let waits = self
            .tasks
            .iter()
            .flat_map(|task| task.problems.iter().chain(&task.waiting_for));
        let holds = (self.routes())
            .flat_map(|route| route.held_at_source.iter().chain(&route.held_at_target));
        let mut all = self.problems.iter().chain(traces).chain(waits).chain(holds);
        all.next().map(String::as_str)
    }

    /// How many source offsets are known and not yet settled.
    pub fn lag(&self) -> u64 {
        self.routes().map(RouteStatus::lag).sum()
    }
}

#[derive(Debug, Clone, Default, Serialize)]
pub struct TaskStatus {
    pub id: usize,
    #[serde(flatten)]
    pub state: State,
    /// The plugin call that is running.
    pub call: Option<Call>,
    /// The error that the task is waiting out.
    pub waiting_for: Option<String>,
    /// How long ago the target last acknowledged a record.
    pub last_record_age_ms: Option<u64>,
    /// How long ago a task that works in rounds last completed one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_sync_age_ms: Option<u64>,
    /// How long the commit that is under way has taken.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub commit_age_ms: Option<u64>,
    /// Troubles that last, such as an offset that cannot be translated.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub problems: Vec<String>,
    pub routes: Vec<RouteStatus>,
    /// Since when a sink's task is outside its consumer group.
    #[serde(skip)]
    unseated_since: Option<tokio::time::Instant>,
    #[serde(skip)]
    pub(crate) groups: klamm_api::host::Groups,
    #[serde(skip)]
    last_sync: Option<tokio::time::Instant>,
    #[serde(skip)]
    last_record: Option<tokio::time::Instant>,
    #[serde(skip)]
    commit_began: Option<tokio::time::Instant>,
    /// Whether a stop now would leave the next start to repeat records.
    #[serde(skip)]
    in_doubt: bool,
    #[serde(skip)]
    instance: u64,
}

impl TaskStatus {
    /// If not, it may be behind in partitions that are not among its routes.
    pub fn knows_its_partitions(&self) -> bool {
        self.unseated_since.is_none() && (self.state == State::Running || !self.routes.is_empty())
    }
}

#[derive(Debug, Clone, Serialize)]
pub struct Call {
    pub name: &'static str,
    pub age_ms: u64,
}

#[derive(Debug, Clone, Default, Serialize)]
pub struct RouteStatus {
    pub source: String,
    pub topic: String,
    pub partition: i32,
    /// The first source offset that is not settled.
    pub next_offset: Option<i64>,
    pub end_offset: Option<i64>,
    /// The distance between the two.
    pub lag_records: Option<u64>,
    /// The age of the oldest record that is not settled. Only sinks and sources of whole batches have one.
    pub lag_seconds: Option<f64>,
    /// Whether it should have a lag. A route that only takes single records to their partition has none.
    #[serde(skip)]
    pub is_measured: bool,
    /// Whether the source may have grown beyond `end_offset` unseen.
    #[serde(skip)]
    pub is_stale: bool,
    /// `None` until the task has said where the source ends.
    #[serde(skip)]
    pub(crate) age: Option<Age>,
    /// Why the source is not being read.
    pub held_at_source: Option<String>,
    /// Why the target is not being written.
    pub held_at_target: Option<String>,
    /// Whether the runtime opened it for single records, so that it reads no partition.
    #[serde(skip)]
    pub(crate) is_packed: bool,
}

impl RouteStatus {
    pub fn lag(&self) -> u64 {
        self.known_lag().unwrap_or(0)
    }

    /// The lag in records, unless it is a zero that nothing vouches for.
    pub fn sure_lag(&self) -> Option<u64> {
        self.known_lag().filter(|lag| *lag > 0 || !self.is_stale)
    }

    fn known_lag(&self) -> Option<u64> {
        Some((self.end_offset? - self.next_offset?).max(0) as u64)
    }

    /// Fills in the lags. A task that does not run cannot vouch that it is caught up.
    fn measure(&mut self, is_running: bool, now: i64) {
        self.lag_records = self.known_lag();
        self.is_stale = !is_running || self.age.as_ref().is_none_or(Age::is_unseen);
        let lag = self.lag_records.filter(|lag| is_running || *lag > 0);
        let millis = lag
            .zip(self.age.take())
            .and_then(|(lag, age)| age.millis(lag > 0, now));
        self.lag_seconds = millis.map(|millis| millis as f64 / 1e3);
    }

    pub fn is_held(&self) -> bool {
        self.held_at_source.is_some() || self.held_at_target.is_some()
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum IncidentKind {
    /// Source offsets were gone before they were copied.
    Lost,
    /// A plugin or the target refused a record, and `errors.tolerance=all` left it out.
    Skipped,
    /// Target offsets hold records a second time.
    Repeated,
    /// Target offsets that were acknowledged are no longer there.
    TargetTruncated,
    /// The source no longer continues what was copied.
    Diverged,
}

#[derive(Debug, Clone, Serialize)]
pub struct Incident {
    pub kind: IncidentKind,
    pub source: String,
    pub offsets: Option<Range<i64>>,
    pub message: String,
}

/// Why a batch did not pass as it was.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(into = "&'static str")]
pub enum Reason {
    OldFormat,
    Codec,
    MidBatch,
    Gaps,
    AppendTime,
    Oversized,
    Merged,
    /// It was split around a record that the target refused.
    Refused,
}

impl Reason {
    pub const ALL: [Self; 8] = [
        Self::OldFormat,
        Self::Codec,
        Self::MidBatch,
        Self::Gaps,
        Self::AppendTime,
        Self::Oversized,
        Self::Merged,
        Self::Refused,
    ];
}

impl From<Reason> for &'static str {
    fn from(reason: Reason) -> Self {
        match reason {
            Reason::OldFormat => "old_format",
            Reason::Codec => "codec",
            Reason::MidBatch => "mid_batch",
            Reason::Gaps => "gaps",
            Reason::AppendTime => "append_time",
            Reason::Oversized => "oversized",
            Reason::Merged => "merged",
            Reason::Refused => "refused",
        }
    }
}

/// Batches as the target acknowledged them.
#[derive(Debug, Clone, Copy, Default, Serialize)]
pub struct Volume {
    pub batches: u64,
    pub bytes: u64,
}

/// What a source has written to one topic.
#[derive(Debug, Clone, Copy, Default)]
pub struct TopicTotals {
    pub records: u64,
    pub bytes: u64,
    /// Of the latest batch that had a timestamp.
    pub latency_ms: Option<u64>,
}

/// Counts since the connector was added. They outlast restarts of its tasks.
#[derive(Debug, Clone, Default, Serialize)]
pub struct Totals {
    pub copied_records: u64,
    pub passed: Volume,
    pub rebuilt: BTreeMap<Reason, Volume>,
    pub lost_records: u64,
    pub skipped_records: u64,
    pub repeated_records: u64,
    pub truncated_records: u64,
    pub copied_aborted_records: u64,
    pub divergences: u64,
    /// Of Kafka batches that tasks have fetched, each time that they did.
    pub read_bytes: u64,
    pub dead_letters: u64,
    /// Of a plugin's work on records, after a retriable error.
    pub retries: u64,
    pub commit_failures: u64,
    pub connector_failures: u64,
    pub task_starts: u64,
    pub task_failures: u64,
    /// From a record's timestamp until it was acknowledged or taken.
    #[serde(skip)]
    pub latency: Histogram,
    #[serde(skip)]
    pub commits: Histogram,
    /// Topics beyond a limit share the empty name.
    #[serde(skip)]
    pub topics: BTreeMap<Arc<str>, TopicTotals>,
    /// In milliseconds since the epoch.
    #[serde(skip)]
    pub last_incidents: BTreeMap<IncidentKind, i64>,
}

impl Totals {
    pub fn bytes(&self) -> u64 {
        self.passed.bytes
            + self
                .rebuilt
                .values()
                .map(|volume| volume.bytes)
                .sum::<u64>()
    }
}
