//! What serves a sink task's context, and collects the records that are given up on.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use klamm_api::host::{SinkHost, stored};
use klamm_api::{Bytes, Error, Record, Result, SerializedRecord, SinkRecord, Text, TopicPartition};
use tokio::sync::Notify;

use crate::config::{ErrorPolicy, SinkConfig};
use crate::guard::chain::Failure;
use crate::guard::tolerance::Tolerance;
use crate::guard::{Fault, Origin, TaskLaunch};

/// No delay at all would spin, and a longer one would overflow a deadline.
const DELAYS: (Duration, Duration) = (Duration::from_millis(1), Duration::from_secs(86_400));

/// What the task has asked for since the driver last looked.
#[derive(Default)]
pub(super) struct Requests {
    pub rewinds: BTreeMap<TopicPartition, i64>,
    pub pauses: BTreeMap<TopicPartition, bool>,
    pub commit: bool,
}

/// The dead letters that are not stored yet.
#[derive(Default)]
pub(super) struct Mailbag {
    pub records: Vec<SerializedRecord>,
    pub origins: Vec<(TopicPartition, i64)>,
}

pub(super) struct Host {
    pub assignment: RefCell<BTreeSet<TopicPartition>>,
    pub requests: RefCell<Requests>,
    pub call_again: Cell<Option<Duration>>,
    /// Tells the driver of a request from the task's background work.
    pub asked: Notify,
    pub tolerance: RefCell<Tolerance>,
    pub mailbag: RefCell<Mailbag>,
    /// Set by a report that is not tolerated, whatever the task makes of its error.
    pub doom: RefCell<Option<Fault>>,
    /// Whether the last dead letters have gone.
    pub is_closed: Cell<bool>,
    /// With a dead-letter topic, the headers that name the task, if context is wanted.
    letterhead: Option<Option<[String; 2]>>,
    policy: ErrorPolicy,
}

impl Host {
    pub fn new(launch: &TaskLaunch, config: &SinkConfig) -> Self {
        let names = || [launch.config.name.clone(), launch.id.to_string()];
        Self {
            assignment: RefCell::default(),
            requests: RefCell::default(),
            call_again: Cell::default(),
            asked: Notify::new(),
            tolerance: RefCell::new(Tolerance::new(launch)),
            mailbag: RefCell::default(),
            doom: RefCell::default(),
            is_closed: Cell::default(),
            letterhead: config
                .dead_letters
                .as_ref()
                .map(|own| own.has_context.then(names)),
            policy: launch.config.errors,
        }
    }

    fn has_dead_letters(&self) -> bool {
        self.letterhead.is_some()
    }

    /// Whether a report needs the bytes that a record was made from.
    pub fn takes_originals(&self) -> bool {
        self.has_dead_letters() || self.policy.logs_contents
    }

    /// Sends a record to the dead-letter topic, if there is one, and then applies `errors.tolerance`.
    pub fn give_up(
        &self,
        failure: &Failure,
        (partition, offset): (&TopicPartition, i64),
        original: &SerializedRecord,
    ) -> Result<(), Fault> {
        let mut tolerance = self.tolerance.borrow_mut();
        if let (Some(letterhead), Some(error)) = (&self.letterhead, failure.fault.error()) {
            let mut letter = original.clone();
            if let Some([connector, task]) = letterhead {
                let (class, message) = (exception_class(error), tolerance.scrub(error));
                let context = [
                    ("topic", partition.topic().to_string()),
                    ("partition", partition.partition().to_string()),
                    ("offset", offset.to_string()),
                    ("connector.name", connector.clone()),
                    ("task.id", task.clone()),
                    ("stage", failure.stage.into()),
                    ("class.name", failure.class.to_string()),
                    ("exception.class.name", class.into()),
                    ("exception.message", message.clone()),
                    ("exception.stacktrace", format!("{class}: {message}\n")),
                ];
                let header = |(name, value)| {
                    (
                        Text::from(format!("__connect.errors.{name}")),
                        Some(Bytes::from(value)),
                    )
                };
                letter.headers_mut().extend(context.map(header));
            }
            let mut mailbag = self.mailbag.borrow_mut();
            mailbag.records.push(letter);
            mailbag.origins.push((partition.clone(), offset));
        }
        tolerance.give_up(failure, &origin(partition, offset), original)
    }

    fn ask(&self, partition: &TopicPartition, note: impl FnOnce(&mut Requests)) -> Result<()> {
        if !self.assignment.borrow().contains(partition) {
            return Err(Error::new(format!(
                "{partition} is not assigned to this task"
            )));
        }
        note(&mut self.requests.borrow_mut());
        self.asked.notify_one();
        Ok(())
    }
}

pub(super) fn origin(partition: &TopicPartition, offset: i64) -> Origin {
    Origin::Kafka {
        partition: partition.to_string().into(),
        offset,
    }
}

/// The exception that a Java plugin would have thrown, for tools that sort dead letters by it.
fn exception_class(error: &Error) -> &'static str {
    match error.is_retriable() {
        true => "org.apache.kafka.connect.errors.RetriableException",
        false => "org.apache.kafka.connect.errors.DataException",
    }
}

impl SinkHost for Host {
    fn assignment(&self) -> Vec<TopicPartition> {
        self.assignment.borrow().iter().cloned().collect()
    }

    fn rewind(&self, partition: &TopicPartition, offset: i64) -> Result<()> {
        if offset < 0 {
            return Err(Error::new(format!(
                "{partition} cannot be read from offset {offset}"
            )));
        }
        self.ask(partition, |requests| {
            _ = requests.rewinds.insert(partition.clone(), offset)
        })
    }

    fn set_paused(&self, partition: &TopicPartition, paused: bool) -> Result<()> {
        self.ask(partition, |requests| {
            _ = requests.pauses.insert(partition.clone(), paused)
        })
    }

    fn call_again_within(&self, delay: Duration) {
        self.call_again.set(Some(delay.clamp(DELAYS.0, DELAYS.1)));
        self.asked.notify_one();
    }

    fn request_commit(&self) {
        self.requests.borrow_mut().commit = true;
        self.asked.notify_one();
    }

    fn takes_reports(&self) -> bool {
        self.has_dead_letters() || self.policy.has_log
    }

    fn report(&self, record: &SinkRecord, error: Error) -> Result<()> {
        let fault = Fault::Error { call: "put", error };
        let given_up = match (stored(record), fault.error()) {
            (_, Some(error)) if error.is_outage() => return Err(error.clone()),
            _ if self.is_closed.get() => {
                return Err(Error::new(
                    "a task that is stopping can report no more records",
                ));
            }
            (None, _) if self.has_dead_letters() => Err(Fault::Runtime(
                "the task has reported a record that it was not given".into(),
            )),
            (original, _) => {
                let failure = Failure {
                    stage: "TASK_PUT",
                    class: "org.apache.kafka.connect.sink.SinkTask".into(),
                    fault,
                };
                let blank = Record::new(record.topic().clone(), None, None);
                self.give_up(
                    &failure,
                    (record.origin(), record.offset()),
                    original.unwrap_or(&blank),
                )
            }
        };
        self.asked.notify_one();
        given_up.map_err(|fault| Error::new(self.doom.borrow_mut().get_or_insert(fault)))
    }
}
