//! What keeps groups from being followed, in a few lines however many groups it strikes.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Display;
use std::sync::Arc;

use klamm_kafka::TopicPartition;

const MOST_LINES: usize = 20;
const MOST_NAMED: usize = 5;

/// The troubles of one kind of work, as of each group's latest turn.
#[derive(Default)]
pub(super) struct Troubles(BTreeMap<Arc<str>, Vec<Trouble>>);

struct Trouble {
    /// Completes "cannot".
    action: &'static str,
    partition: Option<TopicPartition>,
    cause: String,
}

impl Troubles {
    pub fn add(
        &mut self,
        action: &'static str,
        group: &Arc<str>,
        partition: Option<&TopicPartition>,
        cause: impl Display,
    ) {
        self.0.entry(group.clone()).or_default().push(Trouble {
            action,
            partition: partition.cloned(),
            cause: cause.to_string(),
        });
    }

    pub fn clear(&mut self, group: &str) {
        self.0.remove(group);
    }

    pub fn keep_only(&mut self, groups: &BTreeSet<Arc<str>>) {
        self.0.retain(|group, _| groups.contains(group));
    }

    /// One for each cause.
    pub fn lines(&self) -> Vec<String> {
        let mut causes = BTreeMap::<_, Vec<_>>::new();
        for (group, troubles) in &self.0 {
            for own in troubles {
                let struck = causes.entry((own.action, &own.cause)).or_default();
                struck.push((group, &own.partition));
            }
        }
        let lines = causes.iter().map(|((action, cause), struck)| {
            let named = struck.iter().map(|(group, partition)| match partition {
                Some(partition) => format!("group {group} in {partition}"),
                None => format!("group {group}"),
            });
            let named = Vec::from_iter(named.take(MOST_NAMED)).join(", ");
            match struck.len().saturating_sub(MOST_NAMED) {
                0 => format!("cannot {action} {named}: {cause}"),
                others => format!("cannot {action} {named}, and {others} more: {cause}"),
            }
        });
        let mut lines = Vec::from_iter(lines.take(MOST_LINES));
        let others: usize = causes.values().skip(MOST_LINES).map(Vec::len).sum();
        if others > 0 {
            lines.push(format!(
                "{others} more problems with groups are not listed; `klamm failover --dry-run` shows every group"
            ));
        }
        lines
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_lines_are_bounded_and_count_what_they_leave_out() {
        let mut troubles = Troubles::default();
        for number in 0..1000 {
            let group = format!("g{number:03}").into();
            troubles.add("read", &group, None, "down");
            troubles.add("translate", &group, None, number);
        }
        let lines = troubles.lines();
        assert_eq!(lines.len(), MOST_LINES + 1);
        assert!(
            lines[0].ends_with("group g004, and 995 more: down"),
            "{}",
            lines[0]
        );
        assert!(lines[MOST_LINES].starts_with("981 more"));

        troubles.keep_only(&BTreeSet::from(["g007".into()]));
        assert_eq!(
            troubles.lines(),
            [
                "cannot read group g007: down",
                "cannot translate group g007: 7"
            ]
        );
    }
}
