//! The topics that hold MirrorMaker's offset syncs, checkpoints and heartbeats.

use klamm_api::{SettingError, Settings};
use klamm_kafka::{Client, NewTopic, Result, ensure_topic};

/// One compacted partition, which is the only one that Java's readers look at.
pub(crate) fn topic(name: &str, replication_factor: i16) -> NewTopic {
    NewTopic {
        name: name.into(),
        partitions: 1,
        replication_factor,
        configs: [("cleanup.policy".into(), "compact".into())].into(),
    }
}

/// Creates the topic unless it exists. Retries transient failures.
///
/// A client that may not create it goes on, since an administrator may do so.
pub(crate) async fn ensure(client: &Client, topic: &NewTopic) -> Result<()> {
    match ensure_topic(client, topic).await {
        Err(error) if error.is_denied() => {
            tracing::warn!(
                "cannot see to it that the topic {} exists: {error}",
                topic.name
            );
            Ok(())
        }
        ensured => ensured.map(drop),
    }
}

/// Reads a key that gives a topic's number of replicas.
pub(crate) fn replication_factor(
    settings: &Settings,
    key: &str,
    default: i16,
) -> Result<i16, SettingError> {
    match settings.integer(key, -1..=i16::MAX)?.unwrap_or(default) {
        0 => Err(SettingError::new(
            key,
            "expected at least 1, or -1 for the cluster's default",
        )),
        factor => Ok(factor),
    }
}
