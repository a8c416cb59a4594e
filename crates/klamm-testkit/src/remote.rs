//! Java's `RemoteClusterUtils` and `MirrorClient`, which applications use to fail over.

use std::collections::BTreeMap;
use std::sync::{Mutex, OnceLock};

use serde_json::{Value, json};

use crate::java::Helper;
use crate::wait::lock;
use crate::{Cluster, Record};

/// Asks Java's client library about one cluster. All clients of a process share one JVM.
pub struct MirrorClient {
    settings: Value,
}

impl MirrorClient {
    /// A client with the default replication policy.
    pub fn of(cluster: &Cluster) -> Self {
        let settings = json!({"bootstrap.servers": cluster.bootstrap()});
        Self { settings }
    }

    /// Adds a setting, such as `replication.policy.class`.
    pub fn with(mut self, key: &str, value: &str) -> Self {
        self.settings[key] = value.into();
        self
    }

    /// The aliases of all clusters whose heartbeats arrive here, sorted.
    #[track_caller]
    pub fn upstream_clusters(&self) -> Vec<String> {
        self.names("upstreamClusters", "")
    }

    /// The fewest steps that heartbeats take from `alias` to here, or -1.
    #[track_caller]
    pub fn replication_hops(&self, alias: &str) -> i64 {
        let hops = self.call("replicationHops", json!({"alias": alias}));
        hops.as_i64().expect("not a number")
    }

    /// Sorted.
    #[track_caller]
    pub fn heartbeat_topics(&self) -> Vec<String> {
        self.names("heartbeatTopics", "")
    }

    /// The topics that came straight from `alias`, sorted.
    #[track_caller]
    pub fn remote_topics(&self, alias: &str) -> Vec<String> {
        self.names("remoteTopics", alias)
    }

    /// The offset and commit metadata, by topic and partition here, of a group on the cluster `alias`.
    /// The checkpoints topic must exist.
    #[track_caller]
    pub fn translate_offsets(
        &self,
        alias: &str,
        group: &str,
    ) -> BTreeMap<(String, i32), (i64, String)> {
        let rows = self.call("translateOffsets", json!({"alias": alias, "group": group}));
        let rows: Vec<(String, i32, i64, String)> = serde_json::from_value(rows).unwrap();
        let entry = |(topic, partition, offset, metadata)| ((topic, partition), (offset, metadata));
        rows.into_iter().map(entry).collect()
    }

    /// The source alias, target alias and time that Java reads in a heartbeat.
    #[track_caller]
    pub fn heartbeat(&self, record: &Record) -> (String, String, i64) {
        let bytes = json!({"key": record.key, "value": record.value});
        serde_json::from_value(self.call("heartbeat", bytes)).unwrap()
    }

    #[track_caller]
    fn names(&self, call: &str, alias: &str) -> Vec<String> {
        serde_json::from_value(self.call(call, json!({"alias": alias}))).unwrap()
    }

    #[track_caller]
    fn call(&self, call: &str, mut request: Value) -> Value {
        static JVM: OnceLock<Mutex<Helper>> = OnceLock::new();
        request["call"] = call.into();
        request["settings"] = self.settings.clone();
        let jvm = JVM.get_or_init(|| Mutex::new(Helper::start("Remote", &[])));
        let reply = lock(jvm).ask(&request.to_string(), call);
        let mut reply: Value = serde_json::from_str(&reply).expect("Java's reply is not JSON");
        assert!(reply["error"].is_null(), "{call} failed in Java: {reply}");
        reply["ok"].take()
    }
}
