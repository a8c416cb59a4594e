//! Comparing a flow's topics with their copies, by content alone. It only reads.
//!
//! Partitions are checked one at a time. Each side is read into a temporary file of digests, which are then
//! aligned record by record, or compared by key if the topic is compacted.

mod align;
mod cluster;
mod digest;
mod index;
mod keyed;
mod partition;
mod progress;
mod report;
mod spool;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use klamm_api::SettingError;
use klamm_kafka::{Client, Code, Isolation, TopicPartition};
use tokio::time::Instant;

use self::cluster::{Cluster, Role};
use self::partition::{Comparison, Pair};
pub use self::progress::{Progress, Stage};
use self::report::Room;
pub use self::report::{Finding, Kind, Outcome, PartitionReport, Span, Totals};
use crate::config::CONVERTERS;
use crate::source::Clients;
use crate::{Flow, Java, MirrorConfig};

/// How often a partition is started again because retention overtook the reading.
const RESTARTS: usize = 5;

/// Why the check could not be made.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{error} (while {doing})")]
    Kafka {
        error: klamm_kafka::Error,
        doing: String,
    },
    #[error("cannot use a temporary file: {0}; TMPDIR chooses the directory")]
    Spool(#[from] std::io::Error),
    #[error("{0}")]
    Unusable(String),
}

/// How long to wait for a mirror that has not reached the captured ends.
#[derive(Debug, Clone, Copy)]
pub struct Patience {
    /// In all, from the start.
    pub wait: Duration,
    /// For a partition's copy to grow.
    pub idle: Duration,
}

/// The check of one flow.
pub struct Verifier {
    name: Arc<str>,
    config: MirrorConfig,
    clusters: [Cluster; 2],
}

impl Verifier {
    /// Refuses a flow that changes its records.
    pub async fn new(flow: &Flow, java: &Java) -> Result<Self, SettingError> {
        refuse_changes(flow)?;
        let config = MirrorConfig::load(&flow.connector, java).await?;
        let clients = Clients::parse(&config, "klamm-verify")?;
        let isolation = match config.read_committed {
            true => Isolation::ReadCommitted,
            false => Isolation::ReadUncommitted,
        };
        let source = [clients.source_admin, clients.source_consumer].map(Client::new);
        let target = Client::new(clients.target_admin);
        let (target, patience) = ([target.clone(), target], config.admin_timeout);
        Ok(Self {
            name: format!("{}->{}", flow.source, flow.target).into(),
            config,
            clusters: [
                Cluster::new(Role::Source, source, isolation, patience),
                // What an exactly-once mirror has aborted is no part of the copy.
                Cluster::new(Role::Target, target, Isolation::ReadCommitted, patience),
            ],
        })
    }

    async fn capture(&self) -> Result<Vec<Pair>, Error> {
        let [source, target] = &self.clusters;
        let (config, classes) = (&self.config, self.config.classes());
        let is_copy = |topic: &str| match config.policy.original_topic(topic)? {
            Some(original) => config.mirrors(&original),
            None => Ok(false),
        };
        // Listed first, so that partitions which the source gets meanwhile do not look like the target's own.
        let on_target = target.partitions(classes, is_copy).await?;
        let on_source = (source.partitions(classes, |topic| config.mirrors(topic))).await?;
        let topics = cluster::topics(&on_source);
        let remotes = config
            .policy
            .remote_topics(&topics)
            .await
            .map_err(unnamed)?;
        let original_of = BTreeMap::from_iter(remotes.iter().zip(&topics));
        let copy_of = BTreeMap::from_iter(topics.iter().zip(&remotes));
        let mut originals = BTreeSet::from_iter(on_source.iter().cloned());
        originals.extend(on_target.iter().filter_map(|copy| {
            Some(TopicPartition {
                topic: (*original_of.get(&copy.topic)?).clone(),
                partition: copy.partition,
            })
        }));
        let originals = Vec::from_iter(originals);
        if originals.is_empty() {
            return Ok(Vec::new());
        }
        let copies = Vec::from_iter(originals.iter().map(|original| TopicPartition {
            topic: copy_of[&original.topic].clone(),
            partition: original.partition,
        }));
        // In this order, all below the target's end is a copy of something below the source's.
        let target_ends = target.ends(&copies).await?;
        let source_ends = source.announced_ends(&on_source).await?;
        let source_ends = BTreeMap::from_iter(on_source.into_iter().zip(source_ends));
        let captured = Instant::now();
        let source_cleanups = source.cleanups(&cluster::topics(&originals)).await?;
        let target_cleanups = target.cleanups(&cluster::topics(&copies)).await?;

        let names = originals.into_iter().zip(copies);
        let pairs = names.enumerate().map(|(index, (original, copy))| {
            let cleanups = [
                source_cleanups.get(&original.topic),
                target_cleanups.get(&copy.topic),
            ];
            Pair {
                by_key: cleanups.iter().flatten().any(|cleanup| cleanup.compacts),
                target_retains_from: cleanups[1].map_or(0, |cleanup| cleanup.retains_from),
                ends: [
                    source_ends.get(&original).copied().flatten(),
                    target_ends[index],
                ],
                names: [original, copy],
                captured,
            }
        });
        Ok(pairs.collect())
    }

    async fn check(
        &mut self,
        pair: &Pair,
        patience: Patience,
        room: &mut Room,
        progress: &Progress,
    ) -> Result<PartitionReport, Error> {
        let mut restarts = 0;
        let (findings, target_end) = loop {
            let attempt = async {
                let read = Comparison::read(&mut self.clusters, pair, patience, progress);
                read.await?.compare(*room).await
            };
            match attempt.await {
                Err(Error::Kafka { error, .. })
                    if error.code() == Some(Code::OffsetOutOfRange) && restarts < RESTARTS =>
                {
                    restarts += 1;
                }
                outcome => break outcome?,
            }
        };
        *room = findings.room;
        let [original, copy] = &pair.names;
        Ok(PartitionReport {
            flow: self.name.clone(),
            topic: original.topic.clone(),
            target_topic: copy.topic.clone(),
            partition: original.partition,
            by_key: pair.by_key,
            source_end: pair.ends[0].map_or(0, |end| end.offset),
            target_end,
            totals: findings.totals,
            ranges: findings.listed,
            unlisted_ranges: findings.unlisted,
        })
    }
}

/// Captures the ends of all flows, then checks every partition. It lists at most `ranges` differences.
///
/// This blocks its thread while it works on temporary files.
pub async fn verify(
    mut flows: Vec<Verifier>,
    patience: Patience,
    ranges: usize,
    progress: &Progress,
) -> Result<Vec<PartitionReport>, Error> {
    let (mut captured, mut has_data) = (Vec::new(), false);
    for flow in &flows {
        let pairs = flow.capture().await?;
        // Heartbeats pass any filter, and would let one with a typing error end in a match.
        let is_heartbeats = |pair: &Pair| flow.config.policy.is_heartbeats(&pair.names[0].topic);
        let heartbeats = flow.config.classes().each(&pairs, is_heartbeats).await;
        match heartbeats.map_err(unnamed)?.contains(&false) {
            true => has_data = true,
            false => tracing::warn!("the flow {} selects no topic", flow.name),
        }
        captured.push(pairs);
    }
    if !has_data {
        let cause = "no topic matches the filters, so there is nothing to compare";
        return Err(Error::Unusable(cause.into()));
    }
    let count = captured.iter().map(Vec::len).sum();
    tracing::debug!("captured the ends of {count} partitions");
    let (mut reports, mut room) = (Vec::new(), Room::new(ranges));
    for (flow, pairs) in flows.iter_mut().zip(captured) {
        for pair in pairs {
            progress.begin(pair.names[0].to_string(), reports.len(), count);
            reports.push(flow.check(&pair, patience, &mut room, progress).await?);
        }
    }
    Ok(reports)
}

fn unnamed(error: klamm_kafka::Error) -> Error {
    let doing = "asking the replication policy".into();
    Error::Kafka { error, doing }
}

fn refuse_changes(flow: &Flow) -> Result<(), SettingError> {
    let refuse = |key, what| {
        let cause =
            format!("a flow with {what} cannot be verified: its copy need not equal its source");
        Err(SettingError::new(key, cause))
    };
    let transforms = flow.connector.list("transforms").unwrap_or_default();
    if transforms.iter().any(|name| !name.is_empty()) {
        return refuse("transforms", "transforms");
    }
    for key in CONVERTERS {
        let class = flow.connector.text(key).or(flow.worker.text(key));
        let name = class.map(|it| it.trim_start_matches("org.apache.kafka.connect.converters."));
        if name.is_some_and(|name| !matches!(name, "ByteArrayConverter" | "ByteArray")) {
            return refuse(key, "a converter other than ByteArrayConverter");
        }
    }
    Ok(())
}
