//! Acknowledged, idempotent writes of a few records at a time.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use bytes::Bytes;
use futures_util::future::join_all;
use klamm_api::SerializedRecord;
use klamm_records::{Codec, Stamp};

use crate::client::To;
use crate::{
    Backoff, Client, Code, Incarnation, LogRecord, Metadata, NodeId, Outgoing, Packer, Result,
    Step, TopicPartition, Verdict, Window, now_ms, partition_for_key,
};

/// A batch and its record count.
type Built = (Bytes, i32);

/// Writes to one topic, choosing partitions as Java does.
pub struct LogWriter {
    client: Client,
    topic: Arc<str>,
    first_only: bool,
    /// Taken for the length of a write, so that a failed or cancelled one leaves no half-used sequences.
    session: Option<Session>,
    /// Whether any of the current write may have reached the log.
    touched: AtomicBool,
    /// Why the current write was last retried.
    trouble: Mutex<Option<String>>,
}

/// A write that was not acknowledged in full.
#[derive(Debug, Clone, thiserror::Error)]
pub enum WriteFailure {
    #[error("nothing was written to the topic {topic}: {cause}")]
    NotStored { topic: Arc<str>, cause: String },
    #[error(
        "a write to the topic {topic} was not acknowledged, so its outcome is unknown and it may yet take effect: {cause}"
    )]
    Unknown { topic: Arc<str>, cause: String },
}

struct Session {
    producer_id: i64,
    metadata: Metadata,
    windows: HashMap<i32, Window<Built>>,
    /// The offset after the last record of the current write, in each of its partitions.
    ends: BTreeMap<i32, i64>,
}

/// The batches of one write, by partition.
pub(crate) struct Staged {
    session: Session,
    unsent: BTreeMap<i32, VecDeque<Built>>,
}

impl Staged {
    pub fn partitions(&self) -> impl Iterator<Item = i32> {
        self.unsent.keys().copied()
    }
}

impl LogWriter {
    pub fn new(client: Client, topic: Arc<str>) -> Self {
        Self {
            client,
            topic,
            first_only: false,
            session: None,
            touched: AtomicBool::new(false),
            trouble: Mutex::new(None),
        }
    }

    /// Puts every record in partition 0.
    #[must_use]
    pub fn to_first_partition(self) -> Self {
        Self {
            first_only: true,
            ..self
        }
    }

    /// Like [`write`](Self::write), but gives up after `limit`, and says whether anything may be stored.
    pub async fn write_within(
        &mut self,
        records: &[LogRecord],
        limit: Duration,
    ) -> Result<Vec<(i32, i64)>, WriteFailure> {
        self.append_within(&self.whole(records), limit).await
    }

    /// The same for [`append`](Self::append).
    pub async fn append_within(
        &mut self,
        records: &[SerializedRecord],
        limit: Duration,
    ) -> Result<Vec<(i32, i64)>, WriteFailure> {
        let cause = match tokio::time::timeout(limit, self.append(records)).await {
            Ok(Ok(ends)) => return Ok(ends),
            Ok(Err(error)) => error.to_string(),
            Err(_) => self.note(None).unwrap_or_else(|| {
                format!(
                    "cluster {} did not answer within {} ms",
                    self.client.cluster(),
                    limit.as_millis()
                )
            }),
        };
        let topic = self.topic.clone();
        Err(match self.touched.load(Relaxed) {
            true => WriteFailure::Unknown { topic, cause },
            false => WriteFailure::NotStored { topic, cause },
        })
    }

    /// Once every record is acknowledged, returns the offset after the last in each partition.
    /// After an error or a cancellation, any of them may be stored.
    pub async fn write(&mut self, records: &[LogRecord]) -> Result<Vec<(i32, i64)>> {
        self.append(&self.whole(records)).await
    }

    fn whole(&self, records: &[LogRecord]) -> Vec<SerializedRecord> {
        let whole = records.iter().map(|record| record.for_topic(&self.topic));
        whole.collect()
    }

    /// Like [`write`](Self::write), with headers and timestamps. The records' own topics and partitions play no part.
    pub async fn append(&mut self, records: &[SerializedRecord]) -> Result<Vec<(i32, i64)>> {
        let staged = self.stage(records).await?;
        self.store(staged, None).await
    }

    /// Chooses the records' partitions, and sends nothing.
    pub(crate) async fn stage(&mut self, records: &[SerializedRecord]) -> Result<Staged> {
        self.touched.store(false, Relaxed);
        self.note(None);
        let session = match self.session.take() {
            Some(session) if !session.windows.values().any(Window::is_exhausted) => session,
            _ => Session {
                metadata: self.retry(|| self.describe()).await?,
                producer_id: match self.client.config().transactional_id {
                    Some(_) => Stamp::NONE.producer_id,
                    None => self.retry(|| self.client.new_producer_id()).await?,
                },
                windows: HashMap::new(),
                ends: BTreeMap::new(),
            },
        };
        let unsent = self.build(records, session.metadata.topic(&self.topic)?.leaders.len())?;
        Ok(Staged { session, unsent })
    }

    /// Sends what was staged. Its partitions must have joined the transaction, if there is one.
    pub(crate) async fn store(
        &mut self,
        Staged {
            mut session,
            mut unsent,
        }: Staged,
        transaction: Option<Incarnation>,
    ) -> Result<Vec<(i32, i64)>> {
        for partition in unsent.keys() {
            let window = session.windows.entry(*partition);
            let window = window.or_insert_with(|| Window::new(session.producer_id));
            transaction.into_iter().for_each(|own| window.enlist(own));
        }
        let mut backoff = Backoff::default();
        loop {
            unsent.retain(|partition, batches| {
                !batches.is_empty()
                    || session
                        .windows
                        .get(partition)
                        .is_some_and(|window| !window.is_empty())
            });
            if unsent.is_empty() {
                let ends = std::mem::take(&mut session.ends);
                self.session = Some(session);
                return Ok(ends.into_iter().collect());
            }
            if let Some(cause) = self.round(&mut session, &mut unsent).await? {
                self.pause(&mut backoff, cause).await;
                session.metadata = self.retry(|| self.describe()).await?;
            }
        }
    }

    pub(crate) fn note(&self, trouble: Option<String>) -> Option<String> {
        std::mem::replace(
            &mut self.trouble.lock().unwrap_or_else(PoisonError::into_inner),
            trouble,
        )
    }

    async fn pause(&self, backoff: &mut Backoff, cause: String) {
        let delay = backoff.failed(format!("writing to the topic {}", self.topic), &cause);
        self.note(Some(cause));
        tokio::time::sleep(delay).await;
    }

    async fn retry<T, F: Future<Output = Result<T>>>(&self, attempt: impl Fn() -> F) -> Result<T> {
        let mut backoff = Backoff::default();
        loop {
            match attempt().await {
                Err(error) if error.is_transient() => {
                    self.pause(&mut backoff, error.to_string()).await
                }
                outcome => return outcome,
            }
        }
    }

    async fn describe(&self) -> Result<Metadata> {
        let metadata = self
            .client
            .metadata(std::slice::from_ref(&self.topic))
            .await?;
        metadata.topic(&self.topic)?;
        Ok(metadata)
    }

    fn build(
        &self,
        records: &[SerializedRecord],
        partitions: usize,
    ) -> Result<BTreeMap<i32, VecDeque<Built>>> {
        let now = now_ms();
        let place = |key: &Option<Bytes>| match key {
            _ if self.first_only => 0,
            Some(key) => partition_for_key(key, partitions),
            None => (now as usize % partitions) as i32,
        };
        let mut placed = Vec::from_iter(records.iter().map(|record| (place(record.key()), record)));
        placed.sort_by_key(|(partition, _)| *partition);
        let (mut packer, mut batches) = (Packer::default(), BTreeMap::<_, VecDeque<_>>::new());
        for run in placed.chunk_by(|a, b| a.0 == b.0) {
            let queue = batches.entry(run[0].0).or_default();
            let records = run.iter().map(|(_, record)| *record);
            let packed = packer.pack(records, (Codec::None, now), |batch, count| {
                queue.push_back((batch.into(), count as i32))
            });
            packed.map_err(|error| self.client.invalid(error))?;
        }
        Ok(batches)
    }

    /// Sends the next batch of each partition. Returns the cause if any must be tried again.
    async fn round(
        &self,
        session: &mut Session,
        unsent: &mut BTreeMap<i32, VecDeque<Built>>,
    ) -> Result<Option<String>> {
        let mut trouble = None;
        let mut requests: BTreeMap<NodeId, Vec<Outgoing>> = BTreeMap::new();
        for (&index, batches) in unsent.iter_mut() {
            let partition = TopicPartition {
                topic: self.topic.clone(),
                partition: index,
            };
            let leader = match session.metadata.leader(&partition) {
                Ok(leader) => leader.node,
                Err(error) => {
                    trouble = Some(error.to_string());
                    continue;
                }
            };
            let window =
                (session.windows.get_mut(&index)).expect("a staged partition has a window");
            if !window.must_resend()
                && let Some((batch, count)) = batches.pop_front()
            {
                window.push((batch, count), count);
            }
            if let Some(((batch, _), stamp)) = window.resend() {
                requests.entry(leader).or_default().push(Outgoing {
                    partition,
                    batch: batch.clone(),
                    stamp,
                });
            }
        }
        let touched = self.touched.load(Relaxed);
        let replies = join_all(
            requests
                .iter()
                .map(|(leader, batches)| self.send(*leader, batches)),
        )
        .await;
        let refused =
            |verdict: &Verdict| matches!(verdict, Verdict::Refused(_) | Verdict::OutOfSequence);
        if replies.iter().all(|reply| {
            reply
                .as_ref()
                .is_ok_and(|verdicts| verdicts.iter().all(refused))
        }) {
            self.touched.store(touched, Relaxed);
        }
        for (batches, reply) in requests.values().zip(replies) {
            let verdicts = reply
                .unwrap_or_else(|error| vec![Verdict::Unknown(error.to_string()); batches.len()]);
            for (outgoing, verdict) in batches.iter().zip(verdicts) {
                let index = outgoing.partition.partition;
                match session
                    .windows
                    .get_mut(&index)
                    .map(|window| window.handle(verdict))
                {
                    Some(Step::Retry(cause)) => trouble = Some(cause),
                    Some(Step::Returned(_, Some(refusal))) => {
                        let denial = self.client.config().write_denial(refusal.code, &self.topic);
                        return Err(
                            denial.unwrap_or_else(|| self.client.answered(refusal.code, None))
                        );
                    }
                    Some(Step::Returned(_, None)) if outgoing.stamp.transactional => {
                        let cause =
                            format!("{} expects another epoch or sequence", outgoing.partition);
                        return Err(self
                            .client
                            .answered(Code::InvalidProducerEpoch, Some(cause)));
                    }
                    Some(Step::Returned(returned, None)) => {
                        returned
                            .into_iter()
                            .for_each(|batch| unsent.entry(index).or_default().push_front(batch));
                        trouble = Some("the broker expects another sequence".into());
                    }
                    Some(Step::Stored((_, count), offset, _)) => {
                        _ = session.ends.insert(index, offset + i64::from(count))
                    }
                    Some(Step::Wait) | None => {}
                }
            }
        }
        Ok(trouble)
    }

    async fn send(&self, leader: NodeId, batches: &[Outgoing]) -> Result<Vec<Verdict>> {
        let mut connection = self.client.checkout(To::Node(leader)).await?;
        self.touched.store(true, Relaxed);
        let ticket = connection.writer.produce(batches).await?;
        let partitions: Vec<_> = batches
            .iter()
            .map(|outgoing| outgoing.partition.clone())
            .collect();
        let limit = connection.reader.patience();
        let (verdicts, throttle) = connection
            .reader
            .verdicts(ticket, &partitions, limit)
            .await?;
        if !throttle.is_zero() {
            tokio::time::sleep(throttle).await;
        }
        self.client.checkin(connection);
        Ok(verdicts)
    }
}
