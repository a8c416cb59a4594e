//! How far behind a connector is, in all and by partition. What is not known never shows as zero.

use std::collections::BTreeMap;

use klamm_runtime::status::{ConnectorStatus, RouteStatus, State, TaskStatus};

use super::text::Labels;
use super::view::Scrub;

/// How many partitions of one connector get series of their own.
pub const MOST_PARTITIONS: usize = 10_000;

pub struct Lag {
    pub records: Option<u64>,
    pub seconds: Option<f64>,
    pub count: usize,
    pub held: usize,
    pub unknown: usize,
    /// Beyond the limit, those in most trouble.
    pub listed: Vec<(Labels, Partition)>,
}

/// All routes to one partition. With a transform, one reads the source and another writes the target.
#[derive(Default)]
pub struct Partition {
    pub records: Option<u64>,
    pub seconds: Option<f64>,
    pub is_held_at_source: bool,
    pub is_held_at_target: bool,
    is_unknown: bool,
}

impl Partition {
    fn add(&mut self, route: &RouteStatus) {
        self.records = self.records.max(route.sure_lag());
        self.seconds = longest(self.seconds.into_iter().chain(route.lag_seconds));
        self.is_held_at_source |= route.held_at_source.is_some();
        self.is_held_at_target |= route.held_at_target.is_some();
        self.is_unknown |= route.is_measured && (route.is_stale || route.sure_lag().is_none());
    }

    fn is_held(&self) -> bool {
        self.is_held_at_source || self.is_held_at_target
    }
}

fn longest(seconds: impl Iterator<Item = f64>) -> Option<f64> {
    seconds.reduce(f64::max)
}

impl Lag {
    pub fn of(connector: &ConnectorStatus, labels: &Labels, scrub: Scrub<'_>) -> Self {
        let (mut names, mut partitions) = (BTreeMap::new(), BTreeMap::<_, Partition>::new());
        for route in connector.routes() {
            let topic = (names.entry(&route.topic)).or_insert_with(|| scrub(&route.topic));
            (partitions
                .entry((topic.clone(), route.partition))
                .or_default())
            .add(route);
        }
        let all = || partitions.values();
        let unknown = all().filter(|own| own.is_unknown).count();
        let vouches =
            |task: &TaskStatus| task.state == State::Running && task.knows_its_partitions();
        let is_whole = unknown == 0 && connector.tasks.iter().all(vouches);
        let records = all()
            .filter_map(|own| own.records)
            .reduce(u64::saturating_add);
        let records = records.filter(|records| is_whole || *records > 0);
        let seconds = longest(all().filter_map(|own| own.seconds));
        let is_dated = all().all(|own| own.records.is_none() || own.seconds.is_some());
        let seconds = seconds.filter(|seconds| (is_whole && is_dated) || *seconds > 0.0);
        let (count, held) = (partitions.len(), all().filter(|own| own.is_held()).count());

        let mut listed = Vec::from_iter(partitions);
        if listed.len() > MOST_PARTITIONS {
            listed.sort_by_key(|(_, own)| std::cmp::Reverse((own.is_held(), own.records)));
            listed.truncate(MOST_PARTITIONS);
        }
        let listed = listed.into_iter().map(|((topic, partition), own)| {
            (
                labels.with("topic", topic).with("partition", partition),
                own,
            )
        });
        Self {
            records,
            seconds,
            count,
            held,
            unknown,
            listed: listed.collect(),
        }
    }
}
