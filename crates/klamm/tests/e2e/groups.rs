//! Consumer groups that go on on another cluster: checkpoints, group offset sync and `klamm failover`.

mod checkpoints;
pub mod command;
mod failover;
mod many;
mod mixed;
mod syncing;

use std::collections::BTreeMap;

use klamm_testkit::{Cluster, Isolation, PATIENCE, Record, assert_copied, records, wait_for};
use serde_json::Value;

use crate::support::Flow;

/// Where the topics of [`fill`] start, so that no offset is the same on both clusters.
const START: i64 = 1000;

/// Has the flow write checkpoints every second, for the groups whose names start with its topic.
pub fn following(flow: Flow<'_>) -> Flow<'_> {
    flow.with(
        "groups={topic}.*\nemit.checkpoints.enabled=true\nemit.checkpoints.interval.seconds=1",
    )
    .with("refresh.groups.interval.seconds=1")
}

/// Has it sync their offsets too.
pub fn synced(flow: Flow<'_>) -> Flow<'_> {
    following(flow).with("sync.group.offsets.enabled=true\nsync.group.offsets.interval.seconds=1")
}

/// Creates the flow's topic with one partition, which holds `count` records from [`START`] on.
fn fill(flow: &Flow<'_>, count: usize) -> Vec<Record> {
    flow.create_topic(1, &[]);
    flow.produce(&records(0..START as usize + count, 1));
    flow.source.delete_records(&flow.topic, 0, START);
    flow.source.read(&flow.topic, Isolation::Committed)
}

#[track_caller]
pub fn wait_for_commit(cluster: &Cluster, group: &str, topic: &str, offsets: &[i64]) {
    cluster.wait_for_topic(topic);
    let expected = Vec::from_iter(offsets.iter().copied().map(Some));
    wait_for(
        &format!("{group} at {offsets:?} in {topic}"),
        PATIENCE,
        || match cluster.committed(group, topic) {
            found if found == expected => Ok(()),
            found => Err(format!("it is at {found:?}")),
        },
    );
}

/// Asserts that the turns of a consumer make up `all`, with no record twice and none left out.
#[track_caller]
pub fn assert_read_once(all: &[Record], turns: &[Vec<Record>]) {
    let mut read = turns.concat();
    read.sort_by_key(|record| record.partition);
    assert_copied(all, &read);
}

/// The latest downstream offset of each group, in a flow with one partition.
fn checkpoints(flow: &Flow<'_>) -> BTreeMap<String, i64> {
    let topic = flow.expand("{A}.checkpoints.internal");
    let records = flow.target.read(&topic, Isolation::Uncommitted).into_iter();
    let entries = records.map(|record| {
        let (key, value) = (record.key.unwrap(), record.value.unwrap());
        let group = String::from_utf8(key[2..2 + usize::from(key[1])].to_vec());
        (
            group.unwrap(),
            i64::from_be_bytes(value[10..18].try_into().unwrap()),
        )
    });
    entries.collect()
}

#[track_caller]
fn wait_for_checkpoint(flow: &Flow<'_>, group: &str, offset: i64) {
    wait_for(
        &format!("a checkpoint of {group} at {offset}"),
        PATIENCE,
        || match checkpoints(flow).remove(group) {
            Some(found) if found == offset => Ok(()),
            found => Err(format!("it is {found:?}")),
        },
    );
}

/// The problems of the first flow's checkpoint tasks, one on each line.
fn problems(status: &Value) -> String {
    let list = |value: &Value| value.as_array().cloned().unwrap_or_default();
    let connectors = list(&status["workers"][0]["connectors"]).into_iter();
    let own = connectors.filter(|own| own["name"] == "MirrorCheckpointConnector");
    let tasks = own.flat_map(|own| list(&own["tasks"]));
    let lines = tasks.flat_map(|task| list(&task["problems"]));
    Vec::from_iter(lines.map(|line| line.as_str().unwrap().to_owned())).join("\n")
}
