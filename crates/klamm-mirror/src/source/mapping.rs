//! A task's dealings with the offset map's topic: reading it at the start, and pruning it as the target's data expires.

use std::collections::BTreeSet;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use klamm_api::SerializedRecord;
use klamm_kafka::{Bound, Client, Result, TopicPartition};

use super::own_topics;
use super::partition::Partition;
use super::task::Shared;
use crate::MirrorConfig;
use crate::follower::Follower;
use crate::identity::Identity;
use crate::map::Outline;
use crate::map::topic::{Chunks, Stem};

const PRUNE_INTERVAL: Duration = Duration::from_secs(60);

pub(super) struct MapTopic(Arc<str>);

impl MapTopic {
    /// Creates the topic if it is missing, and reads it. `None` if the client may not use it.
    pub async fn open(
        config: &MirrorConfig,
        target: &Client,
    ) -> Result<Option<(Self, Chunks<Outline>)>> {
        let (name, loss) = (
            &config.map_topic,
            "groups that fail over will repeat records",
        );
        let chunks = own_topics::open(config, target, name, loss, Follower::read(target, name));
        Ok(chunks
            .await?
            .map(|chunks| (Self(name.as_str().into()), chunks)))
    }

    /// The partition's part of the commit that begins now. Without a topic, that part is dropped.
    pub fn commit(topic: Option<&Self>, partition: &mut Partition) -> Vec<SerializedRecord> {
        let writes = partition.journal.commit();
        let Some(topic) = topic.filter(|_| !writes.is_empty()) else {
            return Vec::new();
        };
        let stem = Stem::new(&partition.name, partition.route.topic());
        writes
            .into_iter()
            .map(|write| stem.record(&topic.0, write))
            .collect()
    }
}

/// Runs for as long as the task. A look-up that fails is made up for by the next.
pub(super) async fn keep_pruned(shared: Rc<Shared>, target: Client) {
    let remote = |partition: &Partition| TopicPartition {
        topic: partition.route.topic().clone(),
        partition: partition.route.partition(),
    };
    let remotes = Vec::from_iter(shared.partitions().iter().map(remote));
    let topics = BTreeSet::from_iter(remotes.iter().map(|remote| remote.topic.clone()));
    let topics = Vec::from_iter(topics);
    loop {
        if let Ok(metadata) = target.metadata(&topics).await {
            let starts = target
                .bounds_at_leaders(&metadata, &remotes, Bound::Start)
                .await;
            for (partition, start) in shared.partitions().iter_mut().zip(starts) {
                let identity = Identity::of(&metadata, partition.route.topic());
                partition.journal.prune(&identity, start.unwrap_or(0));
            }
        }
        tokio::time::sleep(PRUNE_INTERVAL).await;
    }
}
