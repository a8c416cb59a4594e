//! The status log. Writes are queued, so that no task waits for them.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::convert::Infallible;
use std::sync::atomic::{AtomicI32, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use bytes::Bytes;
use klamm_kafka::{Backoff, LogRecord, now_ms};
use serde_json::{Value, json};
use tokio::sync::{Notify, watch};

use super::statuses::{Statuses, topic_key, work_key};
use super::{Log, Phase, Snapshot, Status, record};
use crate::{Work, lock};

/// A longer trace is cut, so that its record always fits.
const MAX_TRACE_BYTES: usize = 32 << 10;

pub(crate) struct StatusLog {
    log: Log,
    worker_id: String,
    generation: AtomicI32,
    state: Mutex<State>,
    /// Whether nothing is queued or being written.
    flushed: watch::Sender<bool>,
    started: Notify,
}

#[derive(Default)]
struct State {
    known: Statuses,
    /// What this worker last said of the work that it runs.
    own: HashMap<Work, Status>,
    /// The latest value of each key, which bounds the queue.
    queue: BTreeMap<Bytes, Option<Bytes>>,
    /// Connectors whose instance has started since anyone asked.
    started: BTreeSet<Arc<str>>,
}

impl StatusLog {
    pub fn new(log: Log, worker_id: String) -> Self {
        Self {
            log,
            worker_id,
            generation: AtomicI32::new(-1),
            state: Mutex::default(),
            flushed: watch::Sender::new(true),
            started: Notify::new(),
        }
    }

    pub fn log(&self) -> &Log {
        &self.log
    }

    pub fn set_generation(&self, generation: i32) {
        self.generation.store(generation, Relaxed);
    }

    pub fn get(&self, work: &Work) -> Option<Status> {
        lock(&self.state).known.work.get(work).cloned()
    }

    pub fn topics(&self, connector: &str) -> Vec<Arc<str>> {
        lock(&self.state)
            .known
            .topics
            .get(connector)
            .into_iter()
            .flatten()
            .cloned()
            .collect()
    }

    /// Waits until some connectors' instances have started, anywhere in the cluster. Cancel safe.
    pub async fn started_connectors(&self) -> BTreeSet<Arc<str>> {
        self.started.notified().await;
        std::mem::take(&mut lock(&self.state).started)
    }

    /// Says how work that this worker runs is doing.
    pub fn put(
        &self,
        work: &Work,
        state: Phase,
        mut trace: Option<String>,
        version: Option<String>,
    ) {
        if let Some(trace) = &mut trace {
            crate::secrets::cut(trace, MAX_TRACE_BYTES);
        }
        let generation = self.generation.load(Relaxed);
        let status = Status {
            state,
            trace,
            worker_id: self.worker_id.clone(),
            generation,
            version,
        };
        let mut state = lock(&self.state);
        self.queue(&mut state, work_key(work), Some(json!(status)));
        state.own.insert(work.clone(), status);
    }

    /// Gives up work. If it no longer exists, so does its status.
    pub fn release(&self, work: &Work, exists: bool) {
        let mut state = lock(&self.state);
        let Some(own) = state.own.remove(work) else {
            return;
        };
        let is_taken =
            |known: &Status| known.worker_id != own.worker_id && known.generation > own.generation;
        if !state.known.work.get(work).is_some_and(is_taken) {
            let generation = self.generation.load(Relaxed);
            let last = Status {
                state: Phase::Unassigned,
                trace: None,
                version: None,
                generation,
                ..own
            };
            self.queue(&mut state, work_key(work), exists.then(|| json!(last)));
        }
    }

    pub fn note_topic(&self, task: &Work, topic: &str) {
        let (mut state, connector) = (lock(&self.state), &*task.connector);
        if !state
            .known
            .topics
            .get(connector)
            .is_some_and(|topics| topics.contains(topic))
        {
            let value = json!({"topic": {"name": topic, "connector": connector, "task": task.task, "discoverTimestamp": now_ms()}});
            self.queue(&mut state, topic_key(connector, topic), Some(value));
        }
    }

    /// Returns once the change is stored and this worker shows it.
    pub async fn reset_topics(&self, connector: &str, limit: Duration) -> Result<(), String> {
        let records: Vec<_> = self
            .topics(connector)
            .iter()
            .map(|topic| record(topic_key(connector, topic), None))
            .collect();
        if !records.is_empty() {
            let ends = self.log.writer().write_within(&records, limit).await?;
            // The change is stored, which is what the caller is told.
            let _ = tokio::time::timeout(limit, self.log.reach(&ends)).await;
        }
        Ok(())
    }

    /// Deletes the records of whatever no longer exists.
    pub fn tidy(&self, snapshot: &Snapshot) {
        let mut state = lock(&self.state);
        let work = state
            .known
            .work
            .keys()
            .filter(|work| !snapshot.has(work))
            .map(work_key);
        let deleted = state
            .known
            .topics
            .iter()
            .filter(|(name, _)| !snapshot.connectors.contains_key(*name));
        let topics =
            deleted.flat_map(|(name, topics)| topics.iter().map(|topic| topic_key(name, topic)));
        for key in work.chain(topics).collect::<Vec<_>>() {
            self.queue(&mut state, key, None);
        }
    }

    /// Waits until all that was queued is acknowledged, or for `limit`.
    pub async fn flush(&self, limit: Duration) {
        let _ = tokio::time::timeout(limit, self.flushed.subscribe().wait_for(|flushed| *flushed))
            .await;
    }

    pub async fn run(&self) -> Infallible {
        let apply = |records: Vec<(i64, LogRecord)>| {
            records.iter().for_each(|(_, record)| self.apply(record))
        };
        tokio::select! {
            never = self.log.follow(apply) => never,
            never = self.write() => never,
        }
    }

    fn apply(&self, record: &LogRecord) {
        let (mut state, generation) = (lock(&self.state), self.generation.load(Relaxed));
        let Some((work, status)) = state.known.apply(record, generation) else {
            return;
        };
        if work.task.is_none()
            && status
                .as_ref()
                .is_some_and(|status| status.state == Phase::Running)
        {
            state.started.insert(work.connector.clone());
            self.started.notify_one();
        }
        // Compaction keeps the last record, and Java believes it, so the owner has the last word.
        // A record from a later generation shows that this worker is no longer the owner.
        let overwrites =
            |other: &Status| other.worker_id != self.worker_id && other.generation <= generation;
        if let Some(own) = state
            .own
            .get(&work)
            .filter(|_| status.as_ref().is_none_or(overwrites))
        {
            let again = json!(Status {
                generation,
                ..own.clone()
            });
            self.queue(&mut state, work_key(&work), Some(again));
        }
    }

    fn queue(&self, state: &mut State, key: String, value: Option<Value>) {
        let LogRecord { key, value } = record(key, value);
        state.queue.insert(key, value);
        self.flushed.send_replace(false);
    }

    async fn write(&self) -> Infallible {
        let (mut writer, mut backoff, mut flushed) = (
            self.log.writer(),
            Backoff::default(),
            self.flushed.subscribe(),
        );
        loop {
            drop(flushed.wait_for(|flushed| !flushed).await);
            let queued = std::mem::take(&mut lock(&self.state).queue);
            let records: Vec<_> = queued
                .into_iter()
                .map(|(key, value)| LogRecord { key, value })
                .collect();
            if let Err(error) = writer.write(&records).await {
                for LogRecord { key, value } in records {
                    lock(&self.state).queue.entry(key).or_insert(value);
                }
                let doing = format!("writing to {}", self.log);
                tokio::time::sleep(backoff.failed(doing, error)).await;
            } else {
                backoff.reset();
                let state = lock(&self.state);
                self.flushed.send_replace(state.queue.is_empty());
            }
        }
    }
}
