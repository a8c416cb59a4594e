//! The replies about the cluster. Later releases add fields and values, and change none.

use std::sync::Arc;

use klamm_runtime::PluginKind;
use klamm_runtime::summary::{Rate, Tally};
use serde::Serialize;
use utoipa::ToSchema;

type Text = Arc<str>;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Mode {
    Mirror,
    Worker,
}

/// From best to worst. A whole has the worst of its parts.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Health {
    #[default]
    Ok,
    Paused,
    /// Nothing runs it yet, or its node has no current summary.
    Unknown,
    /// It has a problem, or a held partition.
    Degraded,
    Failed,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum NodeState {
    /// It gives no summaries, as a Java worker, so only the status topic speaks for it.
    StatusOnly,
    Live,
    /// Its last summary is too old to count.
    Stale,
    /// It has work or is a member, and no summary has come from it.
    Missing,
}

/// Connect's states, and `starting`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum RunState {
    Unassigned,
    Starting,
    Running,
    Paused,
    Restarting,
    Stopped,
    Failed,
}

/// What some partitions add up to.
#[derive(Debug, Clone, Copy, Serialize, ToSchema)]
pub struct Lag {
    pub partitions: u64,
    pub held_partitions: u64,
    /// Source offsets that are not yet copied. It is 0 only if every partition is known to be caught up, and null if
    /// none is known to be behind.
    pub lag_records: Option<u64>,
    /// The age of the oldest record that is not yet copied, by the same rule.
    pub lag_seconds: Option<f64>,
    /// If not, the lag of some partition is unknown, and the figures are lower bounds.
    pub lag_complete: bool,
}

impl From<Tally> for Lag {
    fn from(tally: Tally) -> Self {
        let is_sure = |lacks: bool| !lacks && tally.partitions > 0;
        Self {
            partitions: tally.partitions,
            held_partitions: tally.held,
            lag_records: Some(tally.lag).filter(|lag| *lag > 0 || is_sure(tally.lacks_lag)),
            lag_seconds: Some(tally.seconds)
                .filter(|age| *age > 0.0 || is_sure(tally.lacks_seconds)),
            lag_complete: !tally.lacks_lag,
        }
    }
}

/// Averages over the last few seconds, of the nodes that are live. Null if they copy nothing and others might.
#[derive(Debug, Clone, Copy, Serialize, ToSchema)]
pub struct Throughput {
    pub records_per_second: Option<u64>,
    /// Of batches as the target stores them. Sinks count none.
    pub bytes_per_second: Option<u64>,
}

impl Throughput {
    pub fn new(rate: Rate, is_complete: bool) -> Self {
        let sure = |rate| Some(rate).filter(|rate| *rate > 0 || is_complete);
        Self {
            records_per_second: sure(rate.records_per_second),
            bytes_per_second: sure(rate.bytes_per_second),
        }
    }
}

#[derive(Debug, Clone, Copy, Default, Serialize, ToSchema)]
pub struct TaskCounts {
    pub total: usize,
    pub running: usize,
    pub paused: usize,
    pub failed: usize,
}

#[derive(Serialize, ToSchema)]
pub struct Cluster {
    pub version: &'static str,
    pub mode: Mode,
    /// The node that answered.
    pub node: String,
    pub health: Health,
    /// Of the nodes, and of the way that their summaries travel.
    pub problems: Vec<String>,
    pub connectors: usize,
    pub tasks: TaskCounts,
    #[serde(flatten)]
    pub lag: Lag,
    #[serde(flatten)]
    pub throughput: Throughput,
    pub nodes: Vec<Node>,
    pub flows: Vec<Flow>,
}

#[derive(Serialize, ToSchema)]
pub struct Node {
    pub id: String,
    pub state: NodeState,
    /// The age of its last summary.
    pub age_ms: Option<u64>,
    /// Why it is not live.
    pub cause: Option<String>,
    pub version: Option<String>,
    /// The flows, or the Connect group, that it leads.
    pub leads: Vec<String>,
    pub tasks: usize,
}

/// One direction between two clusters. Its lag and throughput leave out heartbeats and checkpoints.
#[derive(Serialize, ToSchema)]
pub struct Flow {
    pub name: String,
    pub source: String,
    pub target: String,
    /// False if it has only heartbeats or checkpoints. Then its health is not the cluster's.
    pub copies: bool,
    pub health: Health,
    pub tasks: TaskCounts,
    #[serde(flatten)]
    pub lag: Lag,
    #[serde(flatten)]
    pub throughput: Throughput,
}

#[derive(Serialize, ToSchema)]
pub struct Connector {
    /// On a worker, only mirror connectors have one.
    #[schema(value_type = Option<String>)]
    pub flow: Option<Text>,
    #[schema(value_type = String)]
    pub name: Text,
    pub class: Option<String>,
    /// Null if this node lacks the class.
    pub kind: Option<PluginKind>,
    pub health: Health,
    /// Of its instance.
    pub state: RunState,
    /// What it was last asked to be: running, paused or stopped.
    pub wanted: RunState,
    pub node: Option<String>,
    pub trace: Option<String>,
    pub problems: Vec<String>,
    /// The latest few of each node.
    pub incidents: Vec<String>,
    /// Since each node took it up.
    pub lost_records: u64,
    pub skipped_records: u64,
    pub tasks: TaskCounts,
    #[serde(flatten)]
    pub lag: Lag,
    #[serde(flatten)]
    pub throughput: Throughput,
}

#[derive(Serialize, ToSchema)]
pub struct Task {
    #[schema(value_type = Option<String>)]
    pub flow: Option<Text>,
    #[schema(value_type = String)]
    pub connector: Text,
    pub id: usize,
    pub health: Health,
    pub state: RunState,
    pub node: Option<String>,
    pub node_state: Option<NodeState>,
    pub trace: Option<String>,
    pub problems: Vec<String>,
    #[serde(flatten)]
    pub lag: Lag,
}

#[derive(Serialize, ToSchema)]
pub struct Topic {
    #[schema(value_type = Option<String>)]
    pub flow: Option<Text>,
    #[schema(value_type = String)]
    pub connector: Text,
    /// The topic that a source writes, or a sink reads.
    #[schema(value_type = String)]
    pub name: Text,
    /// Its name on a mirror's source.
    pub source_topic: Option<String>,
    pub health: Health,
    /// The reason for its first held partition.
    #[schema(value_type = Option<String>)]
    pub held: Option<Text>,
    #[serde(flatten)]
    pub lag: Lag,
    /// The age of its oldest figures.
    pub age_ms: u64,
}

#[derive(Serialize, ToSchema)]
pub struct Partition {
    #[schema(value_type = Option<String>)]
    pub flow: Option<Text>,
    #[schema(value_type = String)]
    pub connector: Text,
    pub task: usize,
    #[schema(value_type = String)]
    pub node: Text,
    #[schema(value_type = String)]
    pub topic: Text,
    pub partition: i32,
    /// What the task calls the partition that it reads.
    #[schema(value_type = String)]
    pub source: Text,
    pub health: Health,
    /// The first source offset that is not settled.
    pub next_offset: Option<i64>,
    pub end_offset: Option<i64>,
    /// Null if it is unknown, or the figures are stale.
    pub lag_records: Option<u64>,
    pub lag_seconds: Option<f64>,
    /// If not, the lag is unknown or a lower bound.
    pub lag_complete: bool,
    /// Why the source is not being read.
    #[schema(value_type = Option<String>)]
    pub held_at_source: Option<Text>,
    /// Why the target is not being written.
    #[schema(value_type = Option<String>)]
    pub held_at_target: Option<Text>,
    /// The age of these figures.
    pub age_ms: u64,
}

#[derive(Serialize, ToSchema)]
pub struct Group {
    #[schema(value_type = Option<String>)]
    pub flow: Option<Text>,
    #[schema(value_type = String)]
    pub connector: Text,
    #[schema(value_type = String)]
    pub name: Text,
    pub health: Health,
    /// Those in which it has an offset.
    pub partitions: u64,
    pub translated: u64,
    pub exact: u64,
    /// Why its first untranslated offset is so.
    #[schema(value_type = Option<String>)]
    pub problem: Option<Text>,
    /// The age of its node's summary. The offsets are those of the last round of checkpoints before that.
    pub age_ms: u64,
}

#[derive(Serialize, ToSchema)]
pub struct Position {
    #[schema(value_type = Option<String>)]
    pub flow: Option<Text>,
    #[schema(value_type = String)]
    pub connector: Text,
    #[schema(value_type = String)]
    pub group: Text,
    /// On the source, as is the offset.
    #[schema(value_type = String)]
    pub topic: Text,
    pub partition: i32,
    pub health: Health,
    pub offset: i64,
    #[schema(value_type = String)]
    pub target_topic: Text,
    pub translated_offset: Option<i64>,
    /// Whether reading on from there repeats nothing but what the mirror itself has repeated.
    pub exact: bool,
    /// Why there is no translation.
    #[schema(value_type = Option<String>)]
    pub problem: Option<Text>,
    pub age_ms: u64,
}
