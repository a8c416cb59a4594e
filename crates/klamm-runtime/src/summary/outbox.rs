//! Which records a node writes of its summary: those that changed, at a bounded rate. No I/O.

use std::collections::BTreeMap;

use bytes::Bytes;
use klamm_kafka::LogRecord;

use super::record::{Key, PageId, encode};
use super::{FORGOTTEN_MS, Rows, Summary};
use crate::secrets::cut;

pub(super) const ROUND_MS: u64 = 2000;
/// An unchanged head is written again after this long, as a sign of life.
const BEAT_MS: i64 = 5000;
const PAGE_ROWS: usize = 100;
const MOST_HEAD_BYTES: usize = 64 << 10;
const BYTES_PER_ROUND: i64 = 128 << 10;
/// What quiet rounds can save up.
const MOST_CREDIT: i64 = 512 << 10;

pub(super) struct Outbox {
    group: String,
    node: String,
    /// The last head, without its time, and when it was written.
    head: Option<(Summary, i64)>,
    /// Each page that may be in the topic. If its value is known, that and when it was last current.
    pages: BTreeMap<PageId, Option<(Bytes, i64)>>,
    credit: i64,
}

impl Outbox {
    pub fn new(group: &str, node: &str) -> Self {
        Self {
            group: group.into(),
            node: node.into(),
            head: None,
            pages: BTreeMap::new(),
            credit: MOST_CREDIT,
        }
    }

    /// After a failed write, nothing is known of what the topic holds.
    pub fn forget(&mut self) {
        self.head = None;
        self.pages.values_mut().for_each(|page| *page = None);
    }

    /// The records that remove this node from the topic.
    pub fn farewell(&self) -> Vec<LogRecord> {
        let pages = [None].into_iter().chain(self.pages.keys().map(Some));
        pages.map(|page| self.record(page, None)).collect()
    }

    fn record(&self, page: Option<&PageId>, value: Option<Bytes>) -> LogRecord {
        let key = Key::bytes(&self.group, &self.node, page);
        LogRecord { key, value }
    }

    /// What to write in this round. The head is always current, and the pages that have waited longest follow it.
    pub fn round(&mut self, mut summary: Summary) -> Vec<LogRecord> {
        let now = std::mem::take(&mut summary.at_ms);
        // The others may have removed a node that was silent for so long.
        if (self.head.as_ref()).is_some_and(|(_, at)| now.abs_diff(*at) > FORGOTTEN_MS / 2) {
            self.forget();
        }
        self.credit = (self.credit + BYTES_PER_ROUND).min(MOST_CREDIT);
        let mut records = self.turn_pages(paginate(&mut summary), now);
        for connector in &mut summary.connectors {
            for task in &mut connector.tasks {
                let mut ages = (0..task.pages).map(|page| {
                    let known = self.pages.get(&(connector.name.clone(), task.id, page))?;
                    Some(now.abs_diff(known.as_ref()?.1))
                });
                task.rows_age_ms = ages.try_fold(0, |most, age| Some(age?.max(most)));
            }
        }
        shrink(&mut summary);
        let is_known =
            |(head, at): &(Summary, i64)| *head == summary && (0..BEAT_MS).contains(&(now - at));
        if !self.head.as_ref().is_some_and(is_known) {
            let value = encode(&Summary {
                at_ms: now,
                ..summary.clone()
            });
            self.credit -= value.len() as i64;
            records.push(self.record(None, Some(value)));
            self.head = Some((summary, now));
        }
        records
    }

    fn turn_pages(&mut self, wanted: BTreeMap<PageId, Bytes>, now: i64) -> Vec<LogRecord> {
        let gone = self.pages.keys().filter(|id| !wanted.contains_key(*id));
        let mut records = Vec::from_iter(gone.map(|id| self.record(Some(id), None)));
        self.pages.retain(|id, _| wanted.contains_key(id));
        let mut changed = Vec::new();
        for (id, value) in wanted {
            match self.pages.get_mut(&id).and_then(Option::as_mut) {
                Some((known, at)) if *known == value => *at = now,
                known => changed.push((known.map(|(_, at)| *at), id, value)),
            }
        }
        changed.sort_by_key(|(at, ..)| *at);
        for (_, id, value) in changed {
            if self.credit <= 0 {
                break;
            }
            self.credit -= value.len() as i64;
            records.push(self.record(Some(&id), Some(value.clone())));
            self.pages.insert(id, Some((value, now)));
        }
        records
    }
}

/// Moves the rows out of the summary.
fn paginate(summary: &mut Summary) -> BTreeMap<PageId, Bytes> {
    let mut pages = BTreeMap::new();
    for connector in &mut summary.connectors {
        for task in &mut connector.tasks {
            let rows = std::mem::take(&mut task.rows);
            let partitions = rows.partitions.chunks(PAGE_ROWS).map(|some| Rows {
                partitions: some.into(),
                ..Rows::default()
            });
            let positions = rows.positions.chunks(PAGE_ROWS).map(|some| Rows {
                positions: some.into(),
                ..Rows::default()
            });
            for page in partitions.chain(positions) {
                pages.insert((connector.name.clone(), task.id, task.pages), encode(&page));
                task.pages += 1;
            }
        }
    }
    pages
}

/// Makes a head fit: first without most of its texts, then without tasks, which the others then show as unknown.
fn shrink(head: &mut Summary) {
    let fits = |head: &Summary| encode(head).len() <= MOST_HEAD_BYTES;
    if fits(head) {
        return;
    }
    for connector in &mut head.connectors {
        let tasks = connector.tasks.iter_mut().map(|task| &mut task.problems);
        for texts in tasks.chain([&mut connector.problems, &mut connector.incidents]) {
            texts.truncate(1);
            (texts.iter_mut()).for_each(|text| cut(text, 200));
        }
    }
    while !fits(head) {
        let most = head.connectors.iter_mut().max_by_key(|own| own.tasks.len());
        match most.filter(|own| !own.tasks.is_empty()) {
            Some(connector) => connector.tasks.truncate(connector.tasks.len() * 3 / 4),
            None => return,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::super::inbox::Inbox;
    use super::super::{ConnectorSummary, Partition, TaskSummary};
    use super::*;

    fn summary(round: i64, partitions: i32, next: i64) -> Summary {
        let partitions = (0..partitions).map(|partition| Partition {
            source: format!("orders-{partition}").into(),
            topic: "A.orders".into(),
            partition,
            next: Some(next),
            ..Partition::default()
        });
        let mut task = TaskSummary::default();
        (task.rows.partitions, task.rows_age_ms) = (partitions.collect(), Some(0));
        Summary {
            node: "n".into(),
            at_ms: round * ROUND_MS as i64,
            connectors: vec![ConnectorSummary {
                name: "c".into(),
                tasks: vec![task],
                ..ConnectorSummary::default()
            }],
            ..Summary::default()
        }
    }

    fn size(records: &[LogRecord]) -> usize {
        let values = records.iter().filter_map(|record| record.value.as_ref());
        values.map(Bytes::len).sum()
    }

    #[test]
    fn ten_thousand_busy_partitions_arrive_at_a_bounded_rate_and_idle_ones_cost_a_head() {
        let (mut outbox, mut inbox) = (Outbox::new("g", "n"), Inbox::new("g", "other"));
        let mut play = |round, partitions, next| {
            let records = outbox.round(summary(round, partitions, next));
            assert!(records.chunks(1).all(|one| size(one) < MOST_HEAD_BYTES));
            (records.iter()).for_each(|record| inbox.apply(record, round * ROUND_MS as i64));
            let task = inbox.summaries()[0].connectors[0].tasks[0].clone();
            (records, task)
        };
        assert_eq!(play(0, 10_000, 0).1.rows_age_ms, None);
        let busy: usize = (1..15)
            .map(|round| size(&play(round, 10_000, round).0))
            .sum();
        assert!(busy as i64 <= 15 * BYTES_PER_ROUND, "{busy}");
        let (_, task) = play(15, 10_000, 15);
        assert_eq!(task.rows.partitions.len(), 10_000);
        assert!(
            matches!(task.rows_age_ms, Some(2000..=20_000)),
            "{:?}",
            task.rows_age_ms
        );

        (16..27).for_each(|round| drop(play(round, 10_000, 15)));
        let idle = Vec::from_iter((27..33).flat_map(|round| play(round, 10_000, 15).0));
        assert!(idle.len() == 2 && size(&idle) < 1500, "{idle:?}");
        let (_, task) = play(33, 10_000, 15);
        assert_eq!(task.rows_age_ms, Some(0));
        assert!(task.rows == summary(0, 10_000, 15).connectors[0].tasks[0].rows);

        assert_eq!(play(34, 3, 15).1.rows.partitions.len(), 3);
        (outbox.farewell().iter()).for_each(|record| inbox.apply(record, 0));
        assert!(inbox.summaries().is_empty() && inbox.expired(i64::MAX).is_empty());
    }

    #[test]
    fn a_head_is_bounded_whatever_the_tasks_say() {
        let mut large = summary(0, 0, 0);
        let task = TaskSummary {
            problems: vec!["é".repeat(500); 25],
            ..TaskSummary::default()
        };
        large.connectors[0].tasks = vec![task; 300];
        assert!(size(&Outbox::new("g", "n").round(large)) <= MOST_HEAD_BYTES + 20);
    }

    #[test]
    fn all_is_written_again_after_a_failure_or_a_long_silence() {
        let mut outbox = Outbox::new("g", "n");
        assert_eq!(outbox.round(summary(0, 1, 0)).len(), 2);
        assert_eq!(outbox.round(summary(1, 1, 0)).len(), 0);
        outbox.forget();
        assert_eq!(outbox.round(summary(2, 1, 0)).len(), 2);
        assert_eq!(outbox.round(summary(200, 1, 0)).len(), 2);
    }
}
