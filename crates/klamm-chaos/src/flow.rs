//! One flow for each delivery mode. They join the same two clusters under different aliases, so one fault hits both.

use std::fmt;

use klamm_testkit::Record;

use crate::traffic::Topic;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Mode {
    AtLeastOnce,
    ExactlyOnce,
}

impl Mode {
    pub const ALL: [Self; 2] = [Self::AtLeastOnce, Self::ExactlyOnce];

    /// It is also in the client id or the topics of each of the flow's requests.
    pub(crate) fn source_alias(self) -> &'static str {
        match self {
            Self::AtLeastOnce => "east1",
            Self::ExactlyOnce => "east2",
        }
    }

    pub(crate) fn target_alias(self) -> &'static str {
        match self {
            Self::AtLeastOnce => "west1",
            Self::ExactlyOnce => "west2",
        }
    }

    pub(crate) fn copy_of(self, topic: Topic) -> String {
        format!("{}.{}", self.source_alias(), topic.name())
    }

    pub(crate) fn checkpoints_topic(self) -> String {
        format!("{}.checkpoints.internal", self.source_alias())
    }

    fn lines(self, source: &str, target: &str) -> String {
        let (from, to) = (self.source_alias(), self.target_alias());
        let support = match self {
            Self::AtLeastOnce => "disabled",
            Self::ExactlyOnce => "enabled",
        };
        format!(
            "{from}.bootstrap.servers={source}
{from}.consumer.isolation.level=read_committed
{to}.bootstrap.servers={target}
{to}.exactly.once.source.support={support}
{to}.session.timeout.ms={SESSION_MS}
{to}.request.timeout.ms=5000
{from}->{to}.enabled=true
"
        )
    }
}

impl fmt::Display for Mode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::AtLeastOnce => "At least once",
            Self::ExactlyOnce => "Exactly once",
        })
    }
}

/// Short, so that a pause or a partition of a few seconds takes a node's tasks from it.
pub const SESSION_MS: u64 = 2500;

/// The copies are not compacted, so that the checker sees all that was ever written to them.
const COMMON: &str = "topics=plain,compacted,transactional
config.properties.exclude=cleanup.policy,segment.ms,min.cleanable.dirty.ratio
emit.heartbeats.enabled=false
refresh.topics.interval.seconds=1
refresh.groups.interval.seconds=1
emit.checkpoints.interval.seconds=1
sync.group.offsets.enabled=true
sync.group.offsets.interval.seconds=1
sync.topic.acls.enabled=false
replication.factor=-1
checkpoints.topic.replication.factor=-1
offset-syncs.topic.replication.factor=-1
config.storage.replication.factor=-1
offset.storage.replication.factor=-1
offset.storage.partitions=3
status.storage.replication.factor=-1
status.storage.partitions=1
";

/// A node's `mm2.properties`.
pub fn properties(source: &str, target: &str) -> String {
    let aliases = Mode::ALL.map(|mode| [mode.source_alias(), mode.target_alias()]);
    let flows = Mode::ALL.map(|mode| mode.lines(source, target)).concat();
    let clusters = aliases.as_flattened().join(",");
    format!("clusters={clusters}\n{flows}{COMMON}")
}

/// A record of a checkpoints topic, in MirrorMaker's format.
#[derive(Debug, Clone, PartialEq)]
pub struct Checkpoint {
    pub group: String,
    /// Its name on the target.
    pub topic: String,
    pub partition: i32,
    pub upstream: i64,
    pub downstream: i64,
}

impl Checkpoint {
    pub fn read(key: &[u8], value: &[u8]) -> Option<Self> {
        fn take<const N: usize>(bytes: &mut &[u8]) -> Option<[u8; N]> {
            bytes.split_off(..N)?.try_into().ok()
        }
        fn text(bytes: &mut &[u8]) -> Option<String> {
            let size = usize::from(u16::from_be_bytes(take(bytes)?));
            String::from_utf8(bytes.split_off(..size)?.into()).ok()
        }
        let (key, value) = (&mut &*key, &mut value.get(2..)?);
        Some(Self {
            group: text(key)?,
            topic: text(key)?,
            partition: i32::from_be_bytes(take(key)?),
            upstream: i64::from_be_bytes(take(value)?),
            downstream: i64::from_be_bytes(take(value)?),
        })
    }

    pub fn record(&self) -> Record {
        let text = |own: &str| [&(own.len() as u16).to_be_bytes(), own.as_bytes()].concat();
        let partition = self.partition.to_be_bytes().into();
        let offsets = [self.upstream, self.downstream].map(i64::to_be_bytes);
        let value = [&[0, 0], offsets.as_flattened(), &text("")].concat();
        Record::new(value).key([text(&self.group), text(&self.topic), partition].concat())
    }
}
