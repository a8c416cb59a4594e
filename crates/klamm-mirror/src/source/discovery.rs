//! Finding the topics to mirror, and seeing that each has a copy with enough partitions.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use klamm_kafka::{Client, Code, Metadata, Result, TopicPartition};
use tracing::info;

use super::creation::{Creator, Missing};
use crate::java::TOPIC_FILTER;
use crate::{MirrorConfig, Verdict};

/// Partition counts by source topic.
type Counts = BTreeMap<Arc<str>, i32>;
/// Why topics are not mirrored, by their names.
pub(super) type Reasons = BTreeMap<String, String>;

#[derive(Default)]
struct Listing {
    cluster_id: Option<String>,
    topics: Counts,
    problems: Vec<String>,
    left_out: Reasons,
    /// The topics that the client is known not to be allowed to see.
    hidden: Vec<Arc<str>>,
    /// Whether the source could describe every selected topic.
    complete: bool,
}

pub(super) struct Discovery {
    config: MirrorConfig,
    source: Client,
    target: Client,
    creator: Creator,
    listing: Listing,
    /// The partitions that exist on both sides.
    ready: Counts,
    /// The selected topics that have no copy.
    refused: Reasons,
    complete: bool,
}

impl Discovery {
    pub fn new(config: MirrorConfig, source: Client, target: Client) -> Self {
        Self {
            creator: Creator::new(source.clone(), target.clone()),
            config,
            source,
            target,
            listing: Listing::default(),
            ready: Counts::new(),
            refused: Reasons::new(),
            complete: false,
        }
    }

    pub fn partitions(&self) -> Vec<TopicPartition> {
        let of_topic = |(topic, count): (&Arc<str>, &i32)| {
            let topic = topic.clone();
            (0..*count).map(move |partition| TopicPartition {
                topic: topic.clone(),
                partition,
            })
        };
        self.ready.iter().flat_map(of_topic).collect()
    }

    /// Every topic of the source that the latest pass did not get ready.
    pub fn not_mirrored(&self) -> Reasons {
        let waiting = (self.listing.topics.keys())
            .map(|topic| (topic.to_string(), "its copy is not ready yet".into()));
        let mut all = Reasons::from_iter(
            waiting
                .chain(self.listing.left_out.clone())
                .chain(self.refused.clone()),
        );
        all.retain(|topic, _| !self.ready.contains_key(topic.as_str()));
        all
    }

    /// Whether the latest pass left nothing to try again.
    pub fn is_complete(&self) -> bool {
        self.complete
    }

    /// Makes one pass, and returns what keeps topics from being mirrored. One topic's trouble stops no other.
    pub async fn refresh(&mut self) -> Result<Vec<String>> {
        if self.config.refresh_interval.is_some() || !self.listing.complete {
            let mut listing = self.list(&self.source.all_metadata().await?).await?;
            self.find_hidden(&mut listing).await?;
            self.listing = listing;
        }
        let mut problems = self.listing.problems.clone();
        let ready = self.provide(&mut problems).await?;
        let refusals = self.refused.iter();
        problems.extend(refusals.map(|(topic, cause)| format!("{topic} is not mirrored: {cause}")));
        let changed = (ready.iter()).filter(|(topic, count)| self.ready.get(*topic) != Some(count));
        let changed = Vec::from_iter(changed.map(|(topic, _)| topic.clone()));
        let remotes = self.config.policy.remote_topics(&changed).await?;
        for (topic, remote) in changed.iter().zip(remotes) {
            let count = ready[topic];
            info!(%topic, "mirroring {topic} to {remote}, partitions: {count}");
        }
        for topic in self.ready.keys().filter(|topic| {
            !self.listing.left_out.contains_key(&topic[..])
                && !self.listing.topics.contains_key(*topic)
        }) {
            tracing::warn!(%topic, "{topic} is gone from the source, with any records that were not yet copied");
        }
        if self.listing.topics.is_empty() {
            let source = &self.config.source_alias;
            problems.push(format!(
                "no topic on cluster {source} matches the filters yet, of those that Klamm may DESCRIBE"
            ));
        }
        self.complete = self.listing.complete && ready == self.listing.topics;
        self.ready = ready;
        Ok(problems)
    }

    async fn list(&self, metadata: &Metadata) -> Result<Listing> {
        let (classes, names) = (
            self.config.classes(),
            Vec::from_iter(metadata.topic_names()),
        );
        classes.forget(TOPIC_FILTER);
        let verdicts = classes.each(&names, |name| self.config.judge(name)).await?;
        let mut listing = Listing {
            cluster_id: metadata.cluster_id.clone(),
            complete: true,
            ..Listing::default()
        };
        for (name, verdict) in names.into_iter().zip(verdicts) {
            let described = metadata.topic(name);
            let reason = match &described {
                _ if verdict != Verdict::Mirrored => Some(verdict.to_string()),
                Err(error) => Some(format!("it cannot be described: {error}")),
                Ok(_) => None,
            };
            (listing.left_out).extend(reason.map(|reason| (name.to_string(), reason)));
            match (verdict, described) {
                (Verdict::Mirrored, Ok(topic)) => {
                    _ = listing
                        .topics
                        .insert(name.clone(), topic.leaders.len() as i32)
                }
                (Verdict::Mirrored, Err(error)) => {
                    listing.complete = false;
                    listing
                        .topics
                        .extend(self.ready.get(name).map(|count| (name.clone(), *count)));
                    if !error.is_transient() {
                        listing
                            .problems
                            .push(format!("cannot describe {name}: {error}"));
                    }
                }
                (verdict @ Verdict::Undecided, _) => listing
                    .problems
                    .push(format!("{name} is not mirrored: {verdict}")),
                _ => {}
            }
        }
        Ok(listing)
    }

    /// A cluster lists only what the client may describe. So those are asked for by name that `topics` spells out, or
    /// that were there before.
    async fn find_hidden(&self, listing: &mut Listing) -> Result<()> {
        let expected = (self.config.named_topics.iter())
            .chain(self.listing.topics.keys())
            .chain(&self.listing.hidden);
        let absent = expected.filter(|name| !listing.topics.contains_key(*name));
        let absent = BTreeSet::from_iter(absent.cloned());
        let is_mirrored = |name: &Arc<str>| self.config.mirrors(name);
        let absent = self.config.classes().filter(absent, is_mirrored).await?;
        if absent.is_empty() {
            return Ok(());
        }
        let metadata = self.source.metadata(&absent).await?;
        for name in absent {
            if let Some(error) = metadata
                .topic(&name)
                .err()
                .filter(|error| error.is_denied())
            {
                listing
                    .problems
                    .push(format!("{name} is not mirrored, if it exists: {error}"));
                listing
                    .left_out
                    .insert(name.to_string(), format!("it cannot be described: {error}"));
                listing.hidden.push(name);
            }
        }
        Ok(())
    }

    /// Creates and grows topics on the target. Returns what both sides then have.
    async fn provide(&mut self, problems: &mut Vec<String>) -> Result<Counts> {
        let topics = Vec::from_iter(self.listing.topics.keys().cloned());
        let remotes = self.config.policy.remote_topics(&topics).await?;
        let target = self.target.metadata(&remotes).await?;
        let same_cluster =
            target.cluster_id.is_some() && target.cluster_id == self.listing.cluster_id;
        let is_endless = |remote: &Arc<str>| Ok(same_cluster && self.config.mirrors(remote)?);
        let endless = self.config.classes().each(&remotes, is_endless).await?;
        // A Java policy may give two topics one name. It stays with the one that is being mirrored.
        let mut owners = BTreeMap::new();
        for (topic, remote) in topics.iter().zip(&remotes) {
            let owner = owners.entry(remote.clone()).or_insert(topic);
            if self.ready.contains_key(topic) {
                *owner = topic;
            }
        }

        self.refused.clear();
        let mut refuse = |topic: &str, cause| _ = self.refused.insert(topic.into(), cause);
        let (mut ready, mut missing, mut short) = (Counts::new(), Vec::new(), Vec::new());
        let copies = remotes.into_iter().zip(endless);
        for ((topic, &partitions), (remote, is_endless)) in self.listing.topics.iter().zip(copies) {
            let owner = owners[&remote];
            if owner != topic {
                refuse(topic, format!("{remote} is the copy of {owner}"));
                continue;
            }
            if is_endless {
                refuse(
                    topic,
                    format!(
                        "source and target are one cluster, so {remote} would be copied again without end"
                    ),
                );
                continue;
            }
            match target.topic(&remote) {
                Ok(copy) => {
                    let present = copy.leaders.len() as i32;
                    ready.insert(topic.clone(), present.min(partitions));
                    if present < partitions {
                        short.push((topic.clone(), (remote, partitions)));
                    }
                }
                Err(error) if error.code() == Some(Code::UnknownTopicOrPartition) => {
                    missing.push(Missing {
                        topic: topic.clone(),
                        remote,
                        partitions,
                    });
                }
                Err(error) if error.is_transient() => {
                    ready.extend(self.ready.get(topic).map(|count| (topic.clone(), *count)))
                }
                Err(error) => refuse(topic, format!("cannot use {remote}: {error}")),
            }
        }

        for (
            Missing {
                topic,
                remote,
                partitions,
            },
            created,
        ) in missing
            .iter()
            .zip(self.creator.create(&self.config, &missing).await?)
        {
            match created {
                Ok(()) => _ = ready.insert(topic.clone(), *partitions),
                // The next pass sees how many partitions it has.
                Err(error) if error.code() == Some(Code::TopicAlreadyExists) => {}
                Err(error) => refuse(topic, format!("cannot create {remote}: {error}")),
            }
        }
        if !short.is_empty() {
            let (topics, wanted): (Vec<_>, Vec<_>) = short.into_iter().unzip();
            let grown = self.target.grow_topics(&wanted).await?;
            for ((topic, (remote, partitions)), grown) in topics.into_iter().zip(wanted).zip(grown)
            {
                match grown {
                    Ok(()) => _ = ready.insert(topic, partitions),
                    Err(error) => problems.push(format!(
                        "the last partitions of {topic} are not mirrored: cannot grow {remote} to {partitions}: {error}"
                    )),
                }
            }
        }
        Ok(ready)
    }
}
