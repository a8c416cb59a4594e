//! A worker's status, with the labels and sums that several metrics share.

use std::collections::{BTreeMap, HashSet};

use klamm_runtime::status::{ConnectorStatus, TopicTotals, WorkerStatus};

use super::lag::Lag;
use super::text::Labels;

/// Takes secrets out of a topic's name, which may make two names alike.
pub type Scrub<'a> = &'a dyn Fn(&str) -> String;

pub struct WorkerView {
    pub labels: Labels,
    /// Without its connectors.
    pub status: WorkerStatus,
    pub is_healthy: bool,
    pub connectors: Vec<ConnectorView>,
}

pub struct ConnectorView {
    pub labels: Labels,
    pub status: ConnectorStatus,
    /// False if only its totals are left on this worker.
    pub is_here: bool,
    pub lag: Lag,
    pub topics: Vec<(Labels, TopicTotals)>,
}

impl WorkerView {
    pub fn new(mut status: WorkerStatus, is_healthy: bool, scrub: Scrub<'_>) -> Self {
        let labels = Labels::default().with("flow", &status.name);
        let here = status.connectors.drain(..).map(|own| (own, true));
        let departed = status.departed.drain(..).map(|own| (own, false));
        // One that leaves during the snapshot is in both lists.
        let mut names = HashSet::new();
        let connectors = (here.chain(departed))
            .filter(|(own, _)| names.insert(own.name.clone()))
            .map(|(own, is_here)| ConnectorView::new(own, is_here, &labels, scrub))
            .collect();
        Self {
            labels,
            status,
            is_healthy,
            connectors,
        }
    }
}

impl ConnectorView {
    fn new(status: ConnectorStatus, is_here: bool, worker: &Labels, scrub: Scrub<'_>) -> Self {
        let labels = worker.with("connector", &status.name);
        let mut topics = BTreeMap::<String, TopicTotals>::new();
        for (topic, own) in status.totals.topics.iter().filter(|_| is_here) {
            let all = topics.entry(scrub(topic)).or_default();
            all.records += own.records;
            all.bytes += own.bytes;
            all.latency_ms = all.latency_ms.max(own.latency_ms);
        }
        let topics = topics
            .into_iter()
            .map(|(topic, own)| (labels.with("topic", topic), own));
        Self {
            topics: topics.collect(),
            lag: Lag::of(&status, &labels, scrub),
            labels,
            status,
            is_here,
        }
    }
}
