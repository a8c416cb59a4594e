//! What the records of the summary topic add up to. No I/O.

use std::collections::BTreeMap;

use klamm_kafka::LogRecord;

use super::record::{Key, PageId, decode};
use super::{FORGOTTEN_MS, Rows, Summary};

pub(super) struct Inbox {
    group: String,
    own: String,
    nodes: BTreeMap<String, Heard>,
}

#[derive(Default)]
struct Heard {
    head: Option<Summary>,
    pages: BTreeMap<PageId, Rows>,
    /// By this node's clock.
    at_ms: i64,
}

impl Inbox {
    pub fn new(group: &str, own: &str) -> Self {
        Self {
            group: group.into(),
            own: own.into(),
            nodes: BTreeMap::new(),
        }
    }

    /// A value that cannot be read counts as a removal, so that nothing older stands in for it.
    pub fn apply(&mut self, record: &LogRecord, now: i64) {
        let key = serde_json::from_slice::<Key>(&record.key).ok();
        let Some(key) = key.filter(|key| key.group == self.group && key.node != self.own) else {
            return;
        };
        let (heard, value) = (
            self.nodes.entry(key.node.clone()).or_default(),
            record.value.as_deref(),
        );
        heard.at_ms = now;
        match key.page {
            // A clock that is ahead must not keep a dead node fresh.
            None => {
                heard.head = value.and_then(decode).map(|head: Summary| Summary {
                    at_ms: head.at_ms.min(now),
                    node: key.node.clone(),
                    ..head
                })
            }
            Some(id) => match value.and_then(decode) {
                Some(rows) => _ = heard.pages.insert(id, rows),
                None => _ = heard.pages.remove(&id),
            },
        }
        if heard.head.is_none() && heard.pages.is_empty() {
            self.nodes.remove(&key.node);
        }
    }

    /// Of the other nodes, with their rows.
    pub fn summaries(&self) -> Vec<Summary> {
        self.nodes.values().filter_map(Heard::summary).collect()
    }

    /// The records that remove the nodes that have long been silent.
    pub fn expired(&self, now: i64) -> Vec<LogRecord> {
        let silent = (self.nodes.iter()).filter(|(_, own)| now - own.at_ms > FORGOTTEN_MS as i64);
        let keys = silent.flat_map(|(node, heard)| {
            let pages = [None].into_iter().chain(heard.pages.keys().map(Some));
            pages.map(move |page| Key::bytes(&self.group, node, page))
        });
        keys.map(|key| LogRecord { key, value: None }).collect()
    }
}

impl Heard {
    fn summary(&self) -> Option<Summary> {
        let mut summary = self.head.clone()?;
        for connector in &mut summary.connectors {
            for task in &mut connector.tasks {
                let id = |page| (connector.name.clone(), task.id, page);
                let pages = Vec::from_iter(self.pages.range(id(0)..id(task.pages)));
                task.rows_age_ms = task.rows_age_ms.filter(|_| pages.len() == task.pages);
                for (_, page) in pages {
                    task.rows.partitions.extend_from_slice(&page.partitions);
                    task.rows.positions.extend_from_slice(&page.positions);
                }
            }
        }
        Some(summary)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// What one release writes, the next must read.
    const FORMAT_1: &str = include_str!("../../../../fixtures/summaries-1.tsv");

    fn replay(group: &str, log: &[u8]) -> Inbox {
        let mut inbox = Inbox::new(group, "own");
        for (key, value) in klamm_fuzz::records(log) {
            let (key, value) = (key.to_vec().into(), value.map(|own| own.to_vec().into()));
            inbox.apply(&LogRecord { key, value }, 500);
        }
        inbox
    }

    fn read(group: &str, version: &str) -> Inbox {
        replay(
            group,
            FORMAT_1.replace(r#""version":1"#, version).as_bytes(),
        )
    }

    #[test]
    fn fuzz_summaries() {
        klamm_fuzz::fuzz(&[FORMAT_1], |input| replay("g", input).summaries().pop());
    }

    #[test]
    fn the_first_format_is_read_and_other_versions_and_groups_are_not() {
        let inbox = read("g", r#""version":1"#);
        let summary = inbox.summaries().remove(0);
        let connector = &summary.connectors[0];
        let (task, partition) = (&connector.tasks[0], &connector.tasks[0].rows.partitions[0]);
        assert_eq!((summary.at_ms, connector.rate.records_per_second), (500, 7));
        assert_eq!((task.tally.lag, task.rows_age_ms), (4, Some(0)));
        assert_eq!((partition.lag, partition.is_held()), (Some(4), true));
        assert!(inbox.expired(1000).is_empty());
        assert_eq!(inbox.expired(501 + FORGOTTEN_MS as i64).len(), 2);

        assert!(read("g", r#""version":2"#).summaries().is_empty());
        assert!(read("h", r#""version":1"#).summaries().is_empty());
    }
}
