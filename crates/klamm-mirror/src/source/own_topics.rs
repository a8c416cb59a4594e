//! The two compacted topics that a flow keeps on its target beside Java's: its marks and its offset map.

use klamm_kafka::{Client, Code, NewTopic, Result, ensure_compacted, retry};
use tracing::warn;

use crate::MirrorConfig;

/// They are written often, so small segments keep the part that compaction has not reached quick to read.
const SEGMENT_BYTES: usize = 16 << 20;

/// One of them, as it is created on a target with this many brokers.
pub fn own_topic(config: &MirrorConfig, name: &str, brokers: usize) -> NewTopic {
    NewTopic {
        name: name.into(),
        partitions: 1,
        // No position is stored while this topic is down, so it has the offsets topic's usual replicas.
        replication_factor: config
            .replication_factor
            .max(3)
            .min(brokers.try_into().unwrap_or(i16::MAX)),
        configs: [("segment.bytes".into(), SEGMENT_BYTES.to_string())].into(),
    }
}

/// Creates the topic, or else reads it. If the client may not, a warning names the `loss` and the result is `None`.
pub(super) async fn open<T: Default>(
    config: &MirrorConfig,
    target: &Client,
    name: &str,
    loss: &str,
    read: impl Future<Output = Result<T>>,
) -> Result<Option<T>> {
    let opened = async {
        let metadata = retry("looking up the target", || target.metadata(&[])).await?;
        match ensure_compacted(target, own_topic(config, name, metadata.broker_count)).await? {
            true => Ok(T::default()),
            false => read.await,
        }
    };
    match opened.await {
        Err(error) if error.is_denied() || error.code() == Some(Code::PolicyViolation) => {
            warn!("cannot use the topic {name}, so {loss}: {error}");
            Ok(None)
        }
        opened => opened.map(Some),
    }
}
