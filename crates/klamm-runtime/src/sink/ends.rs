//! Keeps a sink's lag true while its task fetches nothing, as when it is paused, stuck in a call or cut off.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::convert::Infallible;
use std::time::Duration;

use futures_util::future::join_all;
use klamm_kafka::{Bound, Client, Isolation, NodeId, TopicPartition};
use tokio::time::{sleep, timeout};

use crate::status::TaskBoard;

const INTERVAL: Duration = Duration::from_secs(5);
const PATIENCE: Duration = Duration::from_secs(10);

pub(super) async fn keep_current(
    client: &Client,
    isolation: Isolation,
    board: &TaskBoard,
) -> Infallible {
    loop {
        sleep(INTERVAL).await;
        let partitions = board.partitions();
        if !partitions.is_empty() {
            board.set_ends(&ask(client, isolation, partitions).await);
        }
    }
}

/// A partition whose leader does not answer has no end.
async fn ask(
    client: &Client,
    isolation: Isolation,
    partitions: Vec<TopicPartition>,
) -> HashMap<TopicPartition, Option<i64>> {
    let mut ends = HashMap::from_iter(partitions.iter().map(|name| (name.clone(), None)));
    let topics = BTreeSet::from_iter(partitions.iter().map(|name| name.topic.clone()));
    let Ok(Ok(metadata)) = timeout(PATIENCE, client.metadata(&Vec::from_iter(topics))).await else {
        return ends;
    };
    let mut by_leader = BTreeMap::<NodeId, Vec<_>>::new();
    for name in partitions {
        if let Ok(leader) = metadata.leader(&name) {
            by_leader.entry(leader.node).or_default().push(name);
        }
    }
    let questions = by_leader.into_iter().map(|(node, names)| async move {
        let answer = timeout(
            PATIENCE,
            client.log_bounds(node, &names, Bound::End(isolation)),
        )
        .await;
        (names, answer.ok().and_then(Result::ok).unwrap_or_default())
    });
    for (names, answers) in join_all(questions).await {
        ends.extend(names.into_iter().zip(answers.into_iter().map(Result::ok)));
    }
    ends
}
