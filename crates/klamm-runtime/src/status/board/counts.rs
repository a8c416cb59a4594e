//! What adds to a connector's totals. Nothing here is called for each record that flows.

use std::sync::Arc;

use klamm_api::{Route, SinkRecord};
use klamm_kafka::now_ms;
use tokio::time::Instant;

use super::{Board, TaskBoard};
use crate::lock;
use crate::status::age::first_time;
use crate::status::{Reason, TopicTotals, Totals};

/// How many topics of one connector are counted apart.
const MOST_TOPICS: usize = 10_000;

impl Board {
    /// Counts a fault of the instance, or of a task.
    pub fn failed(&self, task: Option<usize>) {
        let totals = &mut lock(&self.0.status).totals;
        match task {
            None => totals.connector_failures += 1,
            Some(_) => totals.task_failures += 1,
        }
    }
}

impl TaskBoard {
    /// Counts an acknowledged batch, which was rebuilt if there is a `reason`.
    pub fn copied(&self, route: &Route, batch: &[u8], records: usize, reason: Option<Reason>) {
        let latency_ms = first_time(batch).map(since);
        let (records, bytes) = (records as u64, batch.len() as u64);
        self.update(|_, totals| {
            totals.take(records, latency_ms);
            let volume = match reason {
                Some(reason) => totals.rebuilt.entry(reason).or_default(),
                None => &mut totals.passed,
            };
            volume.batches += 1;
            volume.bytes += bytes;
            let topic = totals.topic(route.topic());
            topic.records += records;
            topic.bytes += bytes;
            topic.latency_ms = latency_ms.or(topic.latency_ms);
        });
    }

    /// Counts the records that a sink has taken.
    pub fn delivered(&self, records: &[SinkRecord]) {
        if let Some(first) = records.first() {
            let latency_ms = first.timestamp().filter(|time| *time >= 0).map(since);
            self.wrote();
            self.update(|_, totals| totals.take(records.len() as u64, latency_ms));
        }
    }

    pub fn dead_lettered(&self, records: usize) {
        self.update(|_, totals| totals.dead_letters += records as u64);
    }

    pub fn retried(&self) {
        self.update(|_, totals| totals.retries += 1);
    }

    /// A commit that is tried again keeps its age.
    pub fn commit_began(&self) {
        self.update(|task, _| _ = task.commit_began.get_or_insert_with(Instant::now));
    }

    /// Counts an attempt that is followed by another.
    pub fn commit_stumbled(&self) {
        self.update(|_, totals| totals.commit_failures += 1);
    }

    pub fn commit_ended(&self, is_stored: bool) {
        self.update(|task, totals| match task.commit_began.take() {
            _ if !is_stored => totals.commit_failures += 1,
            Some(began) => totals
                .commits
                .observe(began.elapsed().as_millis() as u64, 1),
            None => {}
        });
    }
}

impl Totals {
    fn take(&mut self, records: u64, latency_ms: Option<u64>) {
        self.copied_records += records;
        if let Some(millis) = latency_ms {
            self.latency.observe(millis, records);
        }
    }

    fn topic(&mut self, name: &Arc<str>) -> &mut TopicTotals {
        let name = match self.topics.len() < MOST_TOPICS || self.topics.contains_key(name) {
            true => name.clone(),
            false => Arc::default(),
        };
        self.topics.entry(name).or_default()
    }
}

/// A time to come counts as now.
fn since(time: i64) -> u64 {
    now_ms().saturating_sub(time).max(0) as u64
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn topics_beyond_the_limit_are_counted_together() {
        let mut totals = Totals::default();
        for number in (0..MOST_TOPICS + 3).chain([0]) {
            totals.topic(&number.to_string().into()).records += 1;
        }
        assert_eq!(totals.topics.len(), MOST_TOPICS + 1);
        assert_eq!(
            [totals.topics["0"].records, totals.topics[""].records],
            [2, 3]
        );
    }
}
