//! The flow of `klamm mirror --from --to`.

use super::{Flow, layers};
use crate::config::{MIRROR_PACKAGE, READ_ONLY};
use crate::policy::KEEP_ALL_NAMES;

impl Flow {
    /// A flow between two bootstrap addresses that keeps every topic's name.
    ///
    /// The source's alias is its cluster id, so positions stored for one cluster never apply to another.
    pub fn direct(from: &str, to: &str, topics: Option<&str>, source_cluster_id: &str) -> Self {
        let mut flow = layers::defaults(source_cluster_id, "target");
        for prefix in ["", "producer.", "consumer.", "admin."] {
            flow.worker.set(format!("{prefix}bootstrap.servers"), to);
        }
        for store in ["offset", "config", "status"] {
            flow.worker
                .set(format!("{store}.storage.replication.factor"), "-1");
        }
        flow.connector.extend([
            ("enabled", "true"),
            ("source.cluster.bootstrap.servers", from),
            ("target.cluster.bootstrap.servers", to),
            ("replication.factor", "-1"),
            (
                "replication.policy.class",
                &format!("{MIRROR_PACKAGE}IdentityReplicationPolicy"),
            ),
            (KEEP_ALL_NAMES, "true"),
            (READ_ONLY, "true"),
            ("emit.offset-syncs.enabled", "false"),
            // Under their own names, the topics may be ones that the target's owner has set up.
            ("sync.topic.configs.enabled", "false"),
            ("sync.topic.acls.enabled", "false"),
        ]);
        flow.connector
            .extend(topics.map(|topics| ("topics", topics)));
        flow.stored = flow.connector.clone();
        // Nodes share their work only if they were asked for the same topics.
        if let Some(topics) = topics {
            let own = format!(
                "{source_cluster_id}-{:08x}",
                crc32c::crc32c(topics.as_bytes())
            );
            let own = layers::defaults(&own, "target").worker;
            let apart = ["group.id", "config.storage.topic", "status.storage.topic"];
            flow.worker
                .extend(own.iter().filter(|(key, _)| apart.contains(key)));
        }
        flow
    }
}
