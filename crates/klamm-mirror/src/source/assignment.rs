//! How the connector tells each task its partitions, in the keys that Java's tasks read too.

use klamm_api::{SettingError, Settings};
use klamm_kafka::TopicPartition;

use crate::config::RATE_LIMIT;

const INDEX: &str = "task.index";
const PARTITIONS: &str = "task.assigned.partitions";

/// Deals the partitions in turn. Each task gets the part of the flow's rate that matches its share of them.
pub(super) fn deal(
    connector: &Settings,
    partitions: &[TopicPartition],
    max_tasks: usize,
    rate: Option<usize>,
) -> Vec<Settings> {
    let count = max_tasks.min(partitions.len());
    let task = |index: usize| {
        let own = partitions.iter().skip(index).step_by(count);
        let own: Vec<_> = own.map(ToString::to_string).collect();
        let mut settings = connector.clone();
        settings.set(INDEX, index.to_string());
        settings.set(PARTITIONS, own.join(","));
        if let Some(rate) = rate {
            let share = rate as u128 * own.len() as u128 / partitions.len() as u128;
            settings.set(RATE_LIMIT, share.max(1).to_string());
        }
        settings
    };
    (0..count).map(task).collect()
}

pub(super) fn index(task: &Settings) -> Result<usize, SettingError> {
    Ok(task.integer(INDEX, 0..=usize::MAX)?.unwrap_or(0))
}

pub(super) fn partitions(task: &Settings) -> Result<Vec<TopicPartition>, SettingError> {
    let parse = |entry: &str| {
        let (topic, partition) = entry.rsplit_once('-')?;
        Some(TopicPartition {
            topic: topic.into(),
            partition: partition.parse().ok()?,
        })
    };
    let refuse = |entry| {
        SettingError::new(
            PARTITIONS,
            format!("expected TOPIC-NUMBER, found {entry:?}"),
        )
    };
    let entries = task.list(PARTITIONS).unwrap_or_default();
    entries
        .into_iter()
        .map(|entry| parse(entry).ok_or_else(|| refuse(entry)))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tasks_share_the_partitions_and_the_rate() {
        let all = Vec::from_iter((0..3).map(|partition| TopicPartition {
            topic: "a-1".into(),
            partition,
        }));
        let tasks = deal(&Settings::new(), &all, 2, Some(300));
        assert_eq!(tasks[0].raw(PARTITIONS), Some("a-1-0,a-1-2"));
        assert_eq!(tasks[0].raw(RATE_LIMIT), Some("200"));
        assert_eq!(partitions(&tasks[1]).unwrap(), all[1..2]);
        assert_eq!(index(&tasks[1]), Ok(1));
        assert_eq!(deal(&Settings::new(), &all, 9, None).len(), 3);
        assert!(deal(&Settings::new(), &[], 9, None).is_empty());
    }
}
