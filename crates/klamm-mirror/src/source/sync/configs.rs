//! Giving each copy the configs of its source, less those that the target refuses.

use std::collections::VecDeque;
use std::sync::Arc;

use klamm_kafka::{Alteration, Client, Code, Error, Result, TopicPartition};
use tokio::sync::watch;
use tracing::{info, warn};

use super::differences::{self, Difference};
use super::{Findings, Job};
use crate::MirrorConfig;
use crate::filter::PINNED_CONFIGS;

/// Bounds how many topics' configs are in memory at once.
const TOPICS_PER_STEP: usize = 1_000;
const WHOLE_TOPIC: &str = "sync the configs of";

pub(in crate::source) struct ConfigSync {
    pub config: MirrorConfig,
    pub source: Client,
    pub target: Client,
    /// Those that exist on both sides, sorted.
    pub partitions: watch::Receiver<Vec<TopicPartition>>,
}

/// The changes that one copy needs.
struct Update {
    remote: Arc<str>,
    differences: Vec<Difference>,
}

impl Update {
    fn alteration(&self) -> Alteration {
        let configs = self.differences.iter();
        Alteration {
            topic: self.remote.clone(),
            configs: configs
                .map(|one| (one.key.clone(), one.new.clone()))
                .collect(),
        }
    }
}

impl Job for ConfigSync {
    const DOES: &'static str = "sync topic configs";
    const SWITCH: &'static str = "sync.topic.configs.enabled";

    async fn pass(&self, findings: &mut Findings) -> Result<()> {
        let mut topics = Vec::from_iter(self.partitions.borrow().iter().map(|p| p.topic.clone()));
        topics.dedup();
        for topics in topics.chunks(TOPICS_PER_STEP) {
            let updates = self.compare(topics, findings).await?;
            let refused = self.apply(updates, findings).await?;
            let accepted = self.sift(refused, findings).await?;
            for (update, error) in self.apply(accepted, findings).await? {
                findings.add(WHOLE_TOPIC, update.remote, error);
            }
        }
        Ok(())
    }
}

impl ConfigSync {
    async fn compare(&self, topics: &[Arc<str>], findings: &mut Findings) -> Result<Vec<Update>> {
        let remotes = self.config.policy.remote_topics(topics).await?;
        let (originals, copies) = tokio::try_join!(
            self.config.source_configs(&self.source, topics),
            self.target.topic_configs(&remotes)
        )?;
        let mut updates = Vec::new();
        for ((topic, remote), configs) in
            (topics.iter().zip(remotes)).zip(originals.into_iter().zip(copies))
        {
            match configs {
                (Ok(original), Ok(copy)) => {
                    let differences = differences::between(&self.config, topic, original, &copy);
                    if !differences.is_empty() {
                        updates.push(Update {
                            remote,
                            differences,
                        });
                    }
                }
                (Err(error), _) | (_, Err(error)) if is_gone(&error) => {}
                (Err(error), _) => findings.add("read the configs of", topic, error),
                (_, Err(error)) => findings.add(WHOLE_TOPIC, remote, error),
            }
        }
        Ok(updates)
    }

    /// Returns the updates of several keys that the target refused for what they hold.
    async fn apply(
        &self,
        updates: Vec<Update>,
        findings: &mut Findings,
    ) -> Result<Vec<(Update, Error)>> {
        let alterations = Vec::from_iter(updates.iter().map(Update::alteration));
        let mut refused = Vec::new();
        for (update, answer) in updates
            .into_iter()
            .zip(self.alter(&alterations, false).await?)
        {
            match (answer, &update.differences[..]) {
                (Ok(()), made) => made.iter().for_each(|one| log(&update.remote, one)),
                (Err(error), _) if is_gone(&error) => {}
                (Err(error), [only]) if is_refusal(&error) => {
                    note_refusal(findings, &update.remote, only, error)
                }
                (Err(error), _) if is_refusal(&error) => refused.push((update, error)),
                (Err(error), _) => findings.add(WHOLE_TOPIC, update.remote, error),
            }
        }
        Ok(refused)
    }

    /// Cuts each update down to what the target accepts, without changing anything.
    ///
    /// A refusal names one key at most, in words that differ between versions. So each round adds one key to
    /// every topic's accepted ones, and all topics share its requests.
    async fn sift(
        &self,
        refused: Vec<(Update, Error)>,
        findings: &mut Findings,
    ) -> Result<Vec<Update>> {
        let mut searches =
            Vec::from_iter(refused.into_iter().map(|(update, _)| Search::new(update)));
        loop {
            let (open, trials): (Vec<_>, Vec<_>) = searches
                .iter_mut()
                .filter_map(|search| search.trial().map(|trial| (search, trial)))
                .unzip();
            if open.is_empty() {
                break;
            }
            for (search, answer) in open.into_iter().zip(self.alter(&trials, true).await?) {
                search.answered(answer);
            }
        }
        let accepted = searches.into_iter().map(|search| {
            for (difference, error) in search.refused {
                note_refusal(findings, &search.accepted.remote, &difference, error);
            }
            search.accepted
        });
        Ok(accepted
            .filter(|update| !update.differences.is_empty())
            .collect())
    }

    async fn alter(&self, topics: &[Alteration], validate_only: bool) -> Result<Vec<Result<()>>> {
        let answers = self.target.alter_topics(topics, validate_only).await;
        answers.map_err(|error| match error {
            Error::TooOld { cluster, .. } => Error::Invalid {
                cluster,
                cause: "it has no IncrementalAlterConfigs request, which came with Kafka 2.3"
                    .into(),
            },
            error => error,
        })
    }
}

/// The search for the keys of one topic that the target accepts together.
struct Search {
    accepted: Update,
    untried: VecDeque<Difference>,
    refused: Vec<(Difference, Error)>,
    /// Whether a key was accepted after another was refused, which may have needed it: `local.retention.ms`
    /// can rise only with `retention.ms`.
    worth_repeating: bool,
}

impl Search {
    fn new(mut update: Update) -> Self {
        Self {
            untried: std::mem::take(&mut update.differences).into(),
            accepted: update,
            refused: Vec::new(),
            worth_repeating: false,
        }
    }

    fn trial(&mut self) -> Option<Alteration> {
        if self.untried.is_empty() && std::mem::take(&mut self.worth_repeating) {
            self.untried = self.refused.drain(..).map(|(one, _)| one).collect();
        }
        let (next, mut trial) = (self.untried.front()?, self.accepted.alteration());
        trial.configs.insert(next.key.clone(), next.new.clone());
        Some(trial)
    }

    fn answered(&mut self, answer: Result<()>) {
        let tried = self.untried.pop_front().expect("an answer follows a trial");
        match answer {
            Ok(()) => {
                self.accepted.differences.push(tried);
                self.worth_repeating |= !self.refused.is_empty();
            }
            Err(error) => self.refused.push((tried, error)),
        }
    }
}

/// Discovery deals with a topic that was deleted, and one that it has just created has its configs.
fn is_gone(error: &Error) -> bool {
    error.code() == Some(Code::UnknownTopicOrPartition)
}

fn is_refusal(error: &Error) -> bool {
    matches!(
        error.code(),
        Some(Code::InvalidConfig | Code::InvalidRequest | Code::PolicyViolation)
    )
}

fn note_refusal(findings: &mut Findings, remote: &str, refused: &Difference, error: Error) {
    findings.add(&format!("sync {} of", refused.key), remote, error);
}

fn log(topic: &str, difference: &Difference) {
    let key = &difference.key;
    let old = difference.old.as_deref().unwrap_or("nothing");
    let new = difference.new.as_deref().unwrap_or("the target's default");
    let change = format!("changed {key} of {topic} from {old} to {new}");
    if difference.may_delete_records() {
        warn!(%topic, "{change}, which may delete records there; {PINNED_CONFIGS} keeps a key as it is");
    } else {
        info!(%topic, "{change}");
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_that_needs_a_later_one_is_accepted_with_it() {
        let differences = ["local.retention.ms", "retention.ms", "unknown"].map(|key| Difference {
            key: key.into(),
            old: None,
            new: Some("1".into()),
        });
        let mut search = Search::new(Update {
            remote: "t".into(),
            differences: differences.into(),
        });
        while let Some(trial) = search.trial() {
            let has = |key| trial.configs.contains_key(key);
            let refusal = Error::Broker {
                cluster: "B".into(),
                code: Code::InvalidConfig,
                message: None,
            };
            let refused = has("unknown") || (has("local.retention.ms") && !has("retention.ms"));
            search.answered(if refused { Err(refusal) } else { Ok(()) });
        }
        let accepted = search.accepted.alteration().configs.into_keys();
        assert_eq!(
            Vec::from_iter(accepted),
            ["local.retention.ms", "retention.ms"]
        );
        assert_eq!(search.refused.len(), 1);
    }
}
