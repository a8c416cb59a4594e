//! Transactions under one transactional id, by the first version of Kafka's protocol.
//!
//! In that version an epoch outlives a transaction, so a broker cannot tell a late request from one of the next
//! transaction: a late EndTxn would commit half of it. After any request whose fate is unknown, the next transaction
//! therefore begins with a new epoch.

mod coordinator;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::try_join_all;
use klamm_api::SerializedRecord;
use tokio::time::timeout;

use self::coordinator::Coordinator;
use crate::{
    Backoff, Client, ClientConfig, Code, Error, LogRecord, LogWriter, Result, TopicPartition,
    WriteFailure,
};

/// The producer id and epoch that hold a transactional id.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Incarnation {
    pub producer_id: i64,
    pub epoch: i16,
}

/// What came of [`Transactor::join`].
#[derive(Debug)]
pub struct Joined {
    /// What to stamp the transaction's batches with.
    pub incarnation: Incarnation,
    /// The partitions that stay outside.
    pub refused: Vec<(TopicPartition, Error)>,
}

/// A commit that did not return as committed.
#[derive(Debug, Clone, thiserror::Error)]
pub enum CommitFailure {
    #[error("the transaction was not committed: {0}")]
    Aborted(Error),
    #[error("the outcome of the transaction is unknown: {0}")]
    Unknown(Error),
}

/// The holder of one transactional id. Its calls retry transient failures for as long as they are polled.
///
/// After an error or a cancellation, only [`abort`](Self::abort) may be called.
pub struct Transactor {
    config: ClientConfig,
    coordinator: Coordinator,
    incarnation: Incarnation,
    /// The partitions of the open transaction.
    joined: HashSet<TopicPartition>,
    logs: HashMap<Arc<str>, LogWriter>,
    /// Whether batches of [`write`](Self::write) may be unanswered.
    is_writing: bool,
    /// Whether a commit was asked for and not confirmed.
    is_committing: bool,
    was_fenced: bool,
}

impl Transactor {
    /// Fences every earlier holder of `id`, and ends the transaction that it left open.
    ///
    /// Brokers abort a transaction that lasts longer than `lifetime`. A failure says why `limit` was not enough.
    pub async fn claim(
        config: &ClientConfig,
        id: &str,
        lifetime: Duration,
        limit: Duration,
    ) -> Result<Self, String> {
        if id.len() > i16::MAX as usize {
            return Err("the transactional id is longer than the protocol's 32,767 bytes".into());
        }
        let mut coordinator = Coordinator::new(Client::new(config.clone()), id, lifetime);
        let claimed = match timeout(limit, coordinator.init(None)).await {
            Ok(claimed) => claimed.map_err(|error| error.to_string()),
            Err(_) => Err(coordinator.trouble(limit)),
        };
        Ok(Self {
            incarnation: claimed
                .map_err(|cause| format!("cannot claim the transactional id {id}: {cause}"))?,
            config: ClientConfig {
                transactional_id: Some(id.into()),
                ..config.clone()
            },
            coordinator,
            joined: HashSet::new(),
            logs: HashMap::new(),
            is_writing: false,
            is_committing: false,
            was_fenced: false,
        })
    }

    /// A client whose produce requests name the transactional id.
    pub fn client(&self) -> Client {
        Client::new(self.config.clone())
    }

    pub fn incarnation(&self) -> Incarnation {
        self.incarnation
    }

    pub fn is_open(&self) -> bool {
        !self.joined.is_empty()
    }

    /// Whether [`write_and_commit`](Self::write_and_commit) failed because the id has a newer epoch.
    pub fn was_fenced(&self) -> bool {
        self.was_fenced
    }

    /// Adds partitions to the transaction, which opens it. A partition must have joined before it gets a batch.
    pub async fn join(&mut self, mut partitions: Vec<TopicPartition>) -> Result<Joined> {
        if !self.is_open() && self.coordinator.has_strays() {
            self.incarnation = self.coordinator.init(Some(self.incarnation)).await?;
        }
        partitions.retain(|partition| !self.joined.contains(partition));
        let mut refused = Vec::new();
        // A request adds all of its partitions or none.
        while !partitions.is_empty() {
            let culprits = self.coordinator.add(self.incarnation, &partitions).await?;
            if culprits.is_empty() {
                self.joined.extend(partitions.drain(..));
            }
            partitions.retain(|partition| !culprits.contains_key(partition));
            refused.extend(culprits);
        }
        Ok(Joined {
            incarnation: self.incarnation,
            refused,
        })
    }

    /// Adds records to the transaction, each in the partition of its key. Nothing else may write to their topics under this id.
    ///
    /// Returns for each topic, by name, the offset after the last record in each partition.
    pub async fn write(&mut self, records: Vec<SerializedRecord>) -> Result<Vec<Vec<(i32, i64)>>> {
        let mut by_topic = BTreeMap::<_, Vec<_>>::new();
        for record in records {
            by_topic
                .entry(record.topic().clone())
                .or_default()
                .push(record);
        }
        let mut staged = BTreeMap::new();
        for (topic, records) in by_topic {
            // Each has connections of its own, so that all can write at once.
            let log = (self.logs.entry(topic.clone()))
                .or_insert_with(|| LogWriter::new(Client::new(self.config.clone()), topic.clone()));
            staged.insert(topic, log.stage(&records).await?);
        }
        let partitions = staged.iter().flat_map(|(topic, staged)| {
            staged.partitions().map(|partition| TopicPartition {
                topic: topic.clone(),
                partition,
            })
        });
        self.join_all(partitions.collect()).await?;

        self.is_writing = true;
        let (incarnation, mut logs) = (self.incarnation, Vec::from_iter(&mut self.logs));
        logs.sort_by_key(|(topic, _)| *topic);
        let stores = (logs.into_iter())
            .filter_map(|(topic, log)| Some(log.store(staged.remove(topic)?, Some(incarnation))));
        let ends = try_join_all(Vec::from_iter(stores)).await?;
        self.is_writing = false;
        Ok(ends)
    }

    async fn join_all(&mut self, mut partitions: Vec<TopicPartition>) -> Result<()> {
        let mut backoff = Backoff::default();
        while !partitions.is_empty() {
            let refused = self.join(std::mem::take(&mut partitions)).await?.refused;
            for (partition, error) in &refused {
                // The coordinator may not have heard of a new topic yet.
                if !error.is_transient() {
                    return Err(error.clone());
                }
                partitions.push(partition.clone());
            }
            if let Some((_, error)) = refused.first() {
                tokio::time::sleep(backoff.failed("opening a transaction", error)).await;
            }
        }
        Ok(())
    }

    /// Commits the open transaction, if there is one. Every batch must have been answered.
    pub async fn commit(&mut self) -> Result<(), CommitFailure> {
        if !self.is_open() {
            return Ok(());
        }
        self.is_committing = true;
        let doubts = self.coordinator.doubts();
        let outcome = match self.coordinator.end(self.incarnation, true).await {
            Ok(()) => Ok(()),
            // An earlier attempt may have committed before the refusal's cause arose.
            Err(error)
                if self.coordinator.doubts() > doubts
                    || matches!(error.code(), None | Some(Code::UnknownServerError)) =>
            {
                return Err(CommitFailure::Unknown(error));
            }
            Err(error) => Err(CommitFailure::Aborted(error)),
        };
        self.is_committing = false;
        self.joined.clear();
        outcome
    }

    /// Aborts the open transaction, if there is one. Every batch of the caller's must have been answered: a late one
    /// could otherwise become part of a later transaction.
    ///
    /// If the same may happen to a batch or a commit of its own, it leaves the transaction to the id's next holder
    /// or to the broker's timeout, both of which raise the epoch.
    pub async fn abort(&mut self) -> Result<()> {
        if self.is_open() && !self.is_writing && !self.is_committing {
            self.coordinator.end(self.incarnation, false).await?;
            self.joined.clear();
        }
        Ok(())
    }

    /// Stores records in a transaction of their own, as [`LogWriter::write_within`] does without one.
    pub async fn write_and_commit(
        &mut self,
        topic: &Arc<str>,
        records: &[LogRecord],
        limit: Duration,
    ) -> Result<Vec<(i32, i64)>, WriteFailure> {
        let records = records.iter().map(|record| record.for_topic(topic));
        let attempt = async {
            let mut ends = self.write(records.collect()).await?;
            match self.commit().await {
                Ok(()) => Ok(ends.pop().unwrap_or_default()),
                Err(CommitFailure::Aborted(error) | CommitFailure::Unknown(error)) => Err(error),
            }
        };
        let cause = match timeout(limit, attempt).await {
            Ok(Ok(ends)) => return Ok(ends),
            Ok(Err(error)) => {
                self.was_fenced = Error::is_fenced(&error);
                error.to_string()
            }
            Err(_) => (self.logs.get(topic).and_then(|log| log.note(None)))
                .filter(|_| !self.is_committing)
                .unwrap_or_else(|| self.coordinator.trouble(limit)),
        };
        let topic = topic.clone();
        Err(match self.is_committing {
            true => WriteFailure::Unknown { topic, cause },
            false => WriteFailure::NotStored { topic, cause },
        })
    }
}
