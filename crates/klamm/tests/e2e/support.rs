//! A flow with names of its own, and readings of what Klamm did with it.

use std::collections::BTreeMap;
use std::sync::OnceLock;

use klamm_testkit::{
    Cluster, Isolation, Klamm, KlammCommand, PATIENCE, Record, assert_copied, mm2_properties,
    source, target, unique, wait_for,
};
use serde_json::Value;

/// Leaves a file with one worker and one connector for each enabled flow. Heartbeats that anyone left on a shared
/// cluster would get past the filter.
pub const ONLY_COPYING: &str = "emit.heartbeats.enabled=false
emit.checkpoints.enabled=false
heartbeats.replication.enabled=false
";

/// The clusters that tests of heartbeats share, since that topic has one name for all. Do not stop their brokers.
pub fn beating() -> &'static [Cluster; 2] {
    static CLUSTERS: OnceLock<[Cluster; 2]> = OnceLock::new();
    CLUSTERS.get_or_init(|| Cluster::builder().start_pair().into())
}

/// Describes a run of the binary under test.
pub fn klamm() -> KlammCommand {
    Klamm::command(env!("CARGO_BIN_EXE_klamm"))
}

/// A flow with unique aliases, which mirrors the topics whose names start with `topic`.
pub struct Flow<'a> {
    pub source: &'a Cluster,
    pub target: &'a Cluster,
    pub source_alias: String,
    pub target_alias: String,
    pub topic: String,
    /// The name of `topic` on the target, under the default policy.
    pub remote: String,
    source_servers: String,
    target_servers: String,
    lines: String,
}

impl<'a> Flow<'a> {
    /// A flow between the shared clusters.
    pub fn new() -> Self {
        Self::between(source(), target())
    }

    pub fn between(source: &'a Cluster, target: &'a Cluster) -> Self {
        let (source_alias, topic) = (unique("A"), unique("topic"));
        Self {
            source,
            target,
            remote: format!("{source_alias}.{topic}"),
            source_alias,
            target_alias: unique("B"),
            topic,
            source_servers: source.bootstrap(),
            target_servers: target.bootstrap(),
            lines: String::new(),
        }
    }

    /// Reaches the source at another address, such as a proxy's.
    pub fn source_at(mut self, servers: impl Into<String>) -> Self {
        self.source_servers = servers.into();
        self
    }

    /// Reaches the target at another address, such as a proxy's.
    pub fn target_at(mut self, servers: impl Into<String>) -> Self {
        self.target_servers = servers.into();
        self
    }

    /// Appends a line to the file. See [`expand`](Self::expand).
    pub fn with(mut self, line: &str) -> Self {
        self.lines += &format!("{}\n", self.expand(line));
        self
    }

    /// Leaves the configs of the target's topics as the test sets them.
    pub fn without_config_sync(self) -> Self {
        self.with("sync.topic.configs.enabled=false")
    }

    /// Replaces `{A}`, `{B}` and `{topic}` with this flow's aliases and topic.
    pub fn expand(&self, text: &str) -> String {
        text.replace("{A}", &self.source_alias)
            .replace("{B}", &self.target_alias)
            .replace("{topic}", &self.topic)
    }

    /// The flow's `mm2.properties`. Its offsets topic has one partition, which is quick to create.
    pub fn properties(&self) -> String {
        let clusters = mm2_properties(
            (&self.source_alias, &self.source_servers),
            (&self.target_alias, &self.target_servers),
        );
        let own = self.expand("topics={topic}.*\noffset.storage.partitions=1\n");
        clusters + &own + ONLY_COPYING + &self.lines
    }

    pub fn start(&self) -> Klamm {
        klamm().properties(self.properties()).start()
    }

    /// Creates the topic on the source.
    #[track_caller]
    pub fn create_topic(&self, partitions: usize, configs: &[(&str, &str)]) {
        self.source.create_topic(&self.topic, partitions, configs);
    }

    /// Writes to the topic on the source with the default producer.
    #[track_caller]
    pub fn produce(&self, records: &[Record]) {
        self.source.produce(&self.topic, records);
    }

    /// Waits until the target has as many records as `expected`, and asserts that they are those.
    #[track_caller]
    pub fn assert_arrives(&self, expected: &[Record]) {
        let copy = self.target.wait_for_records(&self.remote, expected.len());
        assert_copied(expected, &copy);
    }

    /// Waits for an exact copy of all that the source holds now, aborted records included.
    #[track_caller]
    pub fn assert_mirrored(&self) {
        self.assert_arrives(&self.source.read(&self.topic, Isolation::Uncommitted));
    }

    pub fn offsets_topic(&self) -> String {
        self.expand("mm2-offsets.{A}.internal")
    }

    /// The key under which MirrorMaker 2 stores the position of one of the topic's partitions.
    pub fn position_key(&self, partition: i32) -> String {
        let (cluster, topic) = (&self.source_alias, &self.topic);
        format!(
            r#"["MirrorSourceConnector",{{"cluster":"{cluster}","partition":{partition},"topic":"{topic}"}}]"#
        )
    }

    /// The last copied source offset that is stored for each of the topic's partitions.
    #[track_caller]
    pub fn positions(&self) -> BTreeMap<i32, i64> {
        let json = |bytes: &[u8]| serde_json::from_slice::<Value>(bytes).expect("not JSON");
        let stored = self
            .target
            .read(&self.offsets_topic(), Isolation::Committed);
        let mut positions = BTreeMap::new();
        for record in stored {
            let key = json(&record.key.expect("a position without a key"));
            if key[1]["topic"] != self.topic {
                continue;
            }
            let partition = key[1]["partition"].as_i64().expect("no partition") as i32;
            match record.value.map(|value| json(&value)["offset"].as_i64()) {
                Some(offset) => positions.insert(partition, offset.expect("no offset")),
                None => positions.remove(&partition),
            };
        }
        positions
    }

    /// Waits until `offset` is stored as the last copied offset of a partition.
    #[track_caller]
    pub fn wait_for_position(&self, partition: i32, offset: i64) {
        let what = format!("position {offset} of {}-{partition}", self.topic);
        wait_for(&what, PATIENCE, || match self.positions() {
            stored if stored.get(&partition) == Some(&offset) => Ok(()),
            stored => Err(format!("the stored positions are {stored:?}")),
        });
    }
}

/// The source connector of the first flow in a status.
pub fn connector(status: &Value) -> &Value {
    let mut all = status["workers"][0]["connectors"]
        .as_array()
        .into_iter()
        .flatten();
    all.find(|own| own["off_switch"].is_null())
        .unwrap_or(&Value::Null)
}

/// The routes of all tasks of [`connector`].
pub fn routes(status: &Value) -> Vec<&Value> {
    let tasks = connector(status)["tasks"].as_array().into_iter().flatten();
    let routes = tasks.filter_map(|task| task["routes"].as_array());
    routes.flatten().collect()
}

/// Stops Klamm with SIGTERM, and asserts that it exits with 0.
#[track_caller]
pub fn stop(klamm: &Klamm) {
    let status = klamm.terminate();
    assert!(status.success(), "klamm ended with {status}");
}
