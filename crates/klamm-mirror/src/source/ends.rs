//! Keeps the lag true of partitions that are not being fetched from their leaders: those that a follower serves, or
//! all when the target is down and the budget is full.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;
use std::time::Duration;

use futures_util::future::join_all;
use klamm_kafka::{Bound, Client, Isolation, NodeId, TopicPartition};
use tokio::time::{Instant, sleep};

use super::task::Shared;

const INTERVAL: Duration = Duration::from_secs(5);

/// A question that fails is left to the next round. The reader reports a source in trouble.
pub(super) async fn keep_current(shared: Rc<Shared>, source: Client, isolation: Isolation) {
    loop {
        let since = Instant::now();
        sleep(INTERVAL).await;
        let stale: Vec<(usize, TopicPartition)> = (shared.partitions().iter().enumerate())
            .filter(|(_, partition)| partition.end_seen < since)
            .map(|(index, partition)| (index, partition.name.clone()))
            .collect();
        if stale.is_empty() {
            continue;
        }
        let topics = BTreeSet::from_iter(stale.iter().map(|(_, name)| name.topic.clone()));
        let Ok(metadata) = source.metadata(&Vec::from_iter(topics)).await else {
            continue;
        };
        let mut by_leader = BTreeMap::<NodeId, (Vec<_>, Vec<_>)>::new();
        for (index, name) in stale {
            if let Ok(leader) = metadata.leader(&name) {
                (by_leader.entry(leader.node).or_default()).extend([(index, name)]);
            }
        }
        let questions = by_leader.into_iter().map(async |(node, (indexes, names))| {
            let ends = source.log_bounds(node, &names, Bound::End(isolation)).await;
            let mut partitions = shared.partitions();
            for (index, end) in indexes.into_iter().zip(ends.unwrap_or_default()) {
                // A fetch may have brought a later answer meanwhile.
                if let Some(end) = end.ok().filter(|_| partitions[index].end_seen < since) {
                    partitions[index].set_end(end);
                }
            }
        });
        join_all(questions).await;
    }
}
