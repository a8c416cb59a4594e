//! A sink's routes. Its task says where it stands, and its loop where the partitions end, even while the task stalls.

use std::collections::HashMap;
use std::time::Duration;

use klamm_kafka::{TopicPartition, now_ms};
use tokio::time::Instant;

use super::TaskBoard;
use crate::status::{RouteStatus, State, TaskStatus};

/// An ordinary join takes less.
const JOIN_PATIENCE: Duration = Duration::from_secs(10);

impl TaskBoard {
    /// Replaces the partitions, each with the time of the fetch that the task has opened last.
    pub fn set_routes(&self, routes: Vec<(RouteStatus, Option<i64>)>) {
        let now = now_ms();
        self.update(|task, _| {
            let earlier = task.routes.drain(..).map(|old| (old.source.clone(), old));
            let mut earlier = HashMap::<_, _>::from_iter(earlier);
            task.routes.extend(routes.into_iter().map(|(route, time)| {
                let old = earlier.remove(&route.source).unwrap_or_default();
                route.succeeding(old, time, now)
            }));
        });
    }

    /// Whether the task is in its consumer group.
    pub fn set_seated(&self, is_seated: bool) {
        self.update(|task, _| task.unseated_since = (!is_seated).then(Instant::now));
    }

    pub fn partitions(&self) -> Vec<TopicPartition> {
        let all = self.update(|task, _| task.routes.iter().map(RouteStatus::name).collect());
        all.unwrap_or_default()
    }

    /// `None` stands for a partition whose leader has not answered.
    pub fn set_ends(&self, ends: &HashMap<TopicPartition, Option<i64>>) {
        let now = now_ms();
        self.update(|task, _| {
            for route in &mut task.routes {
                if let Some(end) = ends.get(&route.name()) {
                    route.end_at(*end, now);
                }
            }
        });
    }

    pub fn fetched(&self, bytes: usize) {
        self.update(|_, totals| totals.read_bytes += bytes as u64);
    }
}

impl TaskStatus {
    /// A task outside its group has no partitions, so none of them can show the trouble.
    pub(super) fn explain_absence(&mut self) {
        let is_long = (self.unseated_since).is_some_and(|since| since.elapsed() > JOIN_PATIENCE);
        if is_long && self.state == State::Running {
            self.waiting_for = Some(
                "it is not in its consumer group, and reads nothing until it has joined".into(),
            );
        }
    }
}

impl RouteStatus {
    fn name(&self) -> TopicPartition {
        TopicPartition {
            topic: self.topic.as_str().into(),
            partition: self.partition,
        }
    }

    fn succeeding(mut self, old: Self, time: Option<i64>, now: i64) -> Self {
        // Once the task is through all that its last fetch knew of, that fetch's time says nothing of the rest.
        let time = time.filter(|_| self.lag() > 0);
        let mut age = old.age.unwrap_or_default();
        if self.next_offset != old.next_offset {
            age.jump();
        }
        self.end_offset = self.end_offset.max(old.end_offset);
        if self.lag() > 0 {
            age.wait_since(time, now);
        }
        (self.age, self.is_measured) = (Some(age), true);
        self
    }

    fn end_at(&mut self, end: Option<i64>, now: i64) {
        let was_behind = self.lag() > 0;
        self.end_offset = end.or(self.end_offset);
        let has_fallen_behind = !was_behind && self.lag() > 0;
        let age = self.age.get_or_insert_default();
        if has_fallen_behind {
            age.fall_behind(now);
        }
        age.set_unseen(end.is_none(), now);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(next: i64, end: i64) -> RouteStatus {
        RouteStatus {
            next_offset: Some(next),
            end_offset: Some(end),
            ..RouteStatus::default()
        }
    }

    fn lags(route: &RouteStatus, now: i64) -> (Option<u64>, Option<f64>) {
        let mut route = route.clone();
        route.measure(true, now);
        (route.sure_lag(), route.lag_seconds)
    }

    #[test]
    fn a_sink_is_as_far_behind_as_its_fetch_or_the_news_of_more() {
        let route = at(5, 10).succeeding(RouteStatus::default(), Some(1_000), 9_000);
        assert_eq!(lags(&route, 9_000), (Some(5), Some(8.0)));
        let mut route = at(10, 10).succeeding(route, Some(1_000), 9_000);
        assert_eq!(lags(&route, 20_000), (Some(0), Some(0.0)));

        route.end_at(Some(14), 20_000);
        route.end_at(Some(16), 25_000);
        let route = at(10, 10).succeeding(route, Some(1_000), 26_000);
        assert_eq!(lags(&route, 27_000), (Some(6), Some(7.0)));

        let mut route = at(16, 16).succeeding(route, Some(19_000), 28_000);
        route.end_at(None, 30_000);
        assert_eq!(lags(&route, 33_000), (None, Some(3.0)));
        route.end_at(Some(16), 35_000);
        assert_eq!(lags(&route, 36_000), (Some(0), Some(0.0)));
    }
}
