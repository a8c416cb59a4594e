//! The lists that come from the rows of the tasks: topics, partitions, groups and positions.

use std::collections::BTreeMap;
use std::sync::Arc;

use klamm_runtime::PluginKind;
use klamm_runtime::summary::{Rows, Tally};

use super::{ConnectorView, View};
use crate::cluster::listing::{Selection, admits};
use crate::cluster::rows::{Group, Health, Lag, Partition, Position, Topic};

/// Rows follow their node's summary at a bounded rate. Past this age they are stale, though the node is not.
const STALE_ROWS_MS: u64 = 120_000;

/// The rows of one task.
struct Sheet<'a> {
    connector: &'a ConnectorView<'a>,
    task: usize,
    node: Arc<str>,
    rows: &'a Rows,
    age_ms: u64,
    is_current: bool,
    /// Of the task, before the rows are looked at.
    health: Health,
}

impl Sheet<'_> {
    fn health(&self, has_problem: bool) -> Health {
        self.health.max(match has_problem {
            _ if !self.is_current => Health::Unknown,
            true => Health::Degraded,
            false => Health::Ok,
        })
    }

    fn tally(&self, tally: Tally) -> Tally {
        if self.is_current {
            tally
        } else {
            tally.outdated()
        }
    }
}

impl View<'_> {
    /// Of the selected companions, or of the other connectors. Says whether all their rows are there.
    fn sheets(&self, selection: &Selection, companions: bool) -> (Vec<Sheet<'_>>, bool) {
        let (mut sheets, mut is_complete) = (Vec::new(), true);
        let connectors = self.selected(selection);
        for connector in connectors.filter(|own| own.is_companion == companions) {
            // Heartbeats have no rows to miss.
            let class = connector.listing.settings.text("connector.class");
            if class.is_some_and(|class| class.contains("MirrorHeartbeat")) {
                continue;
            }
            for task in &connector.tasks {
                let Some((summary, (node, member))) = task.summary.zip(task.unit.node) else {
                    is_complete = false;
                    continue;
                };
                is_complete &= summary.rows_age_ms.is_some() && !summary.omits_rows;
                is_complete &= companions || !summary.lacks_partitions;
                let rows_age = summary.rows_age_ms.unwrap_or(0);
                let age_ms = rows_age.saturating_add(self.age_ms(member).unwrap_or(0));
                sheets.push(Sheet {
                    connector,
                    task: task.id,
                    node: node.as_str().into(),
                    rows: &summary.rows,
                    age_ms,
                    is_current: task.current().is_some() && age_ms < STALE_ROWS_MS,
                    health: task.unit.health(),
                });
            }
        }
        (sheets, is_complete)
    }

    pub fn partitions(&self, selection: &Selection) -> (Vec<Partition>, bool) {
        let (sheets, is_complete) = self.sheets(selection, false);
        let rows = sheets.iter().flat_map(|sheet| {
            let own = sheet.rows.partitions.iter();
            let own = own.filter(|own| admits(selection.topic.as_ref(), &own.topic));
            own.map(|own| Partition {
                flow: sheet.connector.flow.clone(),
                connector: sheet.connector.listing.name.clone(),
                task: sheet.task,
                node: sheet.node.clone(),
                topic: own.topic.clone(),
                partition: own.partition,
                source: own.source.clone(),
                health: sheet.health(own.is_held()),
                next_offset: own.next,
                end_offset: own.end,
                lag_records: own.lag.filter(|_| sheet.is_current),
                lag_seconds: own.seconds.filter(|_| sheet.is_current),
                lag_complete: !sheet.tally(own.tally()).lacks_lag,
                held_at_source: own.held_at_source.clone(),
                held_at_target: own.held_at_target.clone(),
                age_ms: sheet.age_ms,
            })
        });
        (rows.collect(), is_complete)
    }

    pub fn topics(&self, selection: &Selection) -> (Vec<Topic>, bool) {
        let (sheets, is_complete) = self.sheets(selection, false);
        let mut topics = BTreeMap::new();
        for sheet in &sheets {
            let ConnectorView {
                flow,
                listing,
                tasks,
                ..
            } = sheet.connector;
            // Any topic may have partitions in the rows that are missing.
            let has_gaps = (tasks.iter()).any(|task| {
                task.summary
                    .is_none_or(|own| own.rows_age_ms.is_none() || own.lacks_partitions)
            });
            let own = sheet.rows.partitions.iter();
            for own in own.filter(|own| admits(selection.topic.as_ref(), &own.topic)) {
                let entry = topics.entry((flow, &listing.name, &own.topic));
                let (topic, tally) = entry.or_insert_with(|| {
                    let source = own.source.strip_suffix(&format!("-{}", own.partition));
                    let source = source.filter(|_| listing.kind != Some(PluginKind::Sink));
                    let tally = match has_gaps {
                        true => Tally::default().outdated(),
                        false => Tally::default(),
                    };
                    let topic = Topic {
                        flow: flow.clone(),
                        connector: listing.name.clone(),
                        name: own.topic.clone(),
                        source_topic: source.map(Into::into),
                        health: if has_gaps {
                            Health::Unknown
                        } else {
                            Health::Ok
                        },
                        held: None,
                        lag: tally.into(),
                        age_ms: 0,
                    };
                    (topic, tally)
                });
                tally.add(sheet.tally(own.tally()));
                topic.lag = Lag::from(*tally);
                topic.health = topic.health.max(sheet.health(own.is_held()));
                topic.age_ms = topic.age_ms.max(sheet.age_ms);
                if topic.held.is_none() {
                    topic.held = own.held_at_source.clone().or(own.held_at_target.clone());
                }
            }
        }
        (
            topics.into_values().map(|(topic, _)| topic).collect(),
            is_complete,
        )
    }

    pub fn positions(&self, selection: &Selection) -> (Vec<Position>, bool) {
        let (sheets, is_complete) = self.sheets(selection, true);
        let rows = sheets.iter().flat_map(|sheet| {
            let own = sheet.rows.positions.iter().filter(|own| {
                admits(selection.group.as_ref(), &own.group)
                    && admits(selection.topic.as_ref(), &own.topic)
            });
            own.map(|own| Position {
                flow: sheet.connector.flow.clone(),
                connector: sheet.connector.listing.name.clone(),
                group: own.group.clone(),
                topic: own.topic.clone(),
                partition: own.partition,
                health: sheet.health(own.problem.is_some()),
                offset: own.offset,
                target_topic: own.target_topic.clone(),
                translated_offset: own.translated,
                exact: own.exact,
                problem: own.problem.clone(),
                age_ms: sheet.age_ms,
            })
        });
        (rows.collect(), is_complete)
    }

    pub fn groups(&self, selection: &Selection) -> (Vec<Group>, bool) {
        let (positions, is_complete) = self.positions(selection);
        let mut groups = BTreeMap::new();
        for own in &positions {
            let entry = groups.entry((&own.flow, &own.connector, &own.group));
            let group = entry.or_insert_with(|| Group {
                flow: own.flow.clone(),
                connector: own.connector.clone(),
                name: own.group.clone(),
                health: Health::Ok,
                partitions: 0,
                translated: 0,
                exact: 0,
                problem: None,
                age_ms: 0,
            });
            group.health = group.health.max(own.health);
            group.partitions += 1;
            group.translated += u64::from(own.translated_offset.is_some());
            group.exact += u64::from(own.exact);
            group.problem = group.problem.take().or(own.problem.clone());
            group.age_ms = group.age_ms.max(own.age_ms);
        }
        (groups.into_values().collect(), is_complete)
    }
}
