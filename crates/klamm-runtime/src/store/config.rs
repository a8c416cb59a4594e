//! The config log: its snapshot, and acknowledged writes.

use std::convert::Infallible;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use klamm_api::Settings;
use klamm_kafka::LogRecord;
use serde_json::{Map, Value, json};
use tokio::sync::watch;
use tokio::time::timeout;

use super::snapshot::Replay;
use super::{Log, Pen, Restart, SessionKey, Snapshot, TargetState, Writer, record};
use crate::lock;

/// Each write has a producer to itself, so that one that hangs holds up no other. This many are kept for reuse.
const IDLE_WRITERS: usize = 4;

pub(crate) enum Change<'a> {
    Connector(&'a str, &'a Settings),
    Delete(&'a str),
    Tasks(&'a str, &'a [Settings]),
    /// Records a round of fencing.
    TaskCount(&'a str, usize),
    Target(&'a str, TargetState),
    Restart(&'a str, Restart),
    SessionKey(&'a SessionKey),
    Logger(&'a str, &'a str),
}

pub(crate) struct ConfigLog {
    log: Log,
    limit: Duration,
    snapshots: watch::Sender<Arc<Snapshot>>,
    writers: Mutex<Vec<Writer>>,
    /// Present if the leader writes in transactions.
    pen: Option<Pen>,
}

impl ConfigLog {
    /// `limit` is the deadline of a write or a catch-up.
    pub fn new(log: Log, limit: Duration, pen: Option<Pen>) -> Self {
        Self {
            log,
            limit,
            snapshots: watch::Sender::default(),
            writers: Mutex::default(),
            pen,
        }
    }

    pub fn log(&self) -> &Log {
        &self.log
    }

    pub fn pen(&self) -> Option<&Pen> {
        self.pen.as_ref()
    }

    /// What the leader of a generation does before it decides on a change that only it may make.
    pub async fn claim(&self, generation: i32) -> Result<(), String> {
        match &self.pen {
            Some(pen) => pen.claim(generation).await,
            None => Ok(()),
        }
    }

    pub fn snapshot(&self) -> Arc<Snapshot> {
        self.snapshots.borrow().clone()
    }

    pub fn watch(&self) -> watch::Receiver<Arc<Snapshot>> {
        self.snapshots.subscribe()
    }

    pub async fn follow(&self) -> Infallible {
        let mut replay = Replay::default();
        let apply = |records: Vec<(i64, LogRecord)>| {
            self.snapshots.send_modify(|snapshot| {
                for (offset, record) in &records {
                    replay.apply(Arc::make_mut(snapshot), *offset, record);
                }
            });
        };
        self.log.follow(apply).await
    }

    /// A snapshot with every write that was acknowledged before the call.
    pub async fn catch_up(&self) -> Result<Arc<Snapshot>, String> {
        let read = self.read(self.log.catch_up()).await;
        read.map_err(|cause| format!("cannot read {} to its end: {cause}", self.log))?;
        Ok(self.snapshot())
    }

    /// Returns once the changes are stored and the snapshot shows them.
    /// Changes of under 256 KiB together are stored whole or not at all.
    pub async fn write(&self, changes: &[Change<'_>]) -> Result<(), String> {
        self.write_if(changes, || Ok(())).await
    }

    /// The same, but a transaction begins only if `leads` has no objection once its turn has come.
    pub async fn write_if(
        &self,
        changes: &[Change<'_>],
        leads: impl Fn() -> Result<(), String>,
    ) -> Result<(), String> {
        let records: Vec<_> = changes.iter().flat_map(Change::records).collect();
        let is_anyones =
            |change: &Change<'_>| matches!(change, Change::Target(..) | Change::Logger(..));
        let ends = match &self.pen {
            Some(pen) if !changes.iter().all(is_anyones) => pen.write(&records, leads).await?,
            _ => self.write_plainly(&records).await?,
        };
        self.read(self.log.reach(&ends)).await.map_err(|cause| {
            format!(
                "the change is stored in {}, but cannot be read back yet: {cause}",
                self.log
            )
        })
    }

    async fn write_plainly(&self, records: &[LogRecord]) -> Result<Vec<(i32, i64)>, String> {
        let idle = lock(&self.writers).pop();
        let mut writer = idle.unwrap_or_else(|| self.log.writer());
        let ends = writer.write_within(records, self.limit).await?;
        let mut writers = lock(&self.writers);
        writers.push(writer);
        writers.truncate(IDLE_WRITERS);
        Ok(ends)
    }

    async fn read(&self, reading: impl Future<Output = Result<(), String>>) -> Result<(), String> {
        match timeout(self.limit, reading).await {
            Ok(read) => read,
            Err(_) => Err(self
                .log
                .trouble()
                .unwrap_or_else(|| format!("no answer within {} ms", self.limit.as_millis()))),
        }
    }
}

impl Change<'_> {
    fn records(&self) -> Vec<LogRecord> {
        let one = |key: String, value: Value| vec![record(key, Some(value))];
        match self {
            Self::Connector(name, settings) => {
                one(format!("connector-{name}"), properties(settings))
            }
            Self::Delete(name) => ["connector", "target-state"]
                .map(|kind| record(format!("{kind}-{name}"), None))
                .into(),
            Self::Tasks(name, tasks) => {
                let records = tasks
                    .iter()
                    .enumerate()
                    .map(|(id, task)| record(format!("task-{name}-{id}"), Some(properties(task))));
                records
                    .chain(one(format!("commit-{name}"), json!({"tasks": tasks.len()})))
                    .collect()
            }
            Self::TaskCount(name, count) => one(
                format!("tasks-fencing-{name}"),
                json!({"task-count": count}),
            ),
            Self::Target(name, target) => {
                // Workers before Kafka 3.5 know only the first field.
                let (old, new) = match target {
                    TargetState::Started => ("STARTED", "STARTED"),
                    TargetState::Paused => ("PAUSED", "PAUSED"),
                    TargetState::Stopped => ("PAUSED", "STOPPED"),
                };
                one(
                    format!("target-state-{name}"),
                    json!({"state": old, "state.v2": new}),
                )
            }
            Self::Restart(name, restart) => one(
                format!("restart-connector-{name}"),
                json!({"include-tasks": restart.include_tasks, "only-failed": restart.only_failed}),
            ),
            Self::SessionKey(key) => one(
                "session-key".into(),
                json!({"key": BASE64_STANDARD.encode(&key.bytes), "algorithm": key.algorithm, "creation-timestamp": key.created_ms}),
            ),
            Self::Logger(namespace, level) => one(
                format!("logger-cluster-{namespace}"),
                json!({"level": level}),
            ),
        }
    }
}

fn properties(settings: &Settings) -> Value {
    json!({"properties": Map::from_iter(settings.iter().map(|(key, value)| (key.into(), value.into())))})
}
