//! What serves a sink task's context, and collects the records that are given up on.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;
use std::time::Duration;

use klamm_api::host::{ForeignSinkHost, SinkHost, stored, thrown};
use klamm_api::{Bytes, Error, Record, Result, SerializedRecord, SinkRecord, Text, TopicPartition};
use klamm_kafka::GroupView;
use tokio::sync::{Mutex, Notify, mpsc, oneshot};
use tokio_util::sync::CancellationToken;

use super::Letters;
use super::driver::{Wiring, spans};
use super::foreign::Refusal;
use crate::config::ErrorPolicy;
use crate::guard::chain::Failure;
use crate::guard::tolerance::Tolerance;
use crate::guard::{Fault, Origin};
use crate::status::TaskBoard;

/// Connect's stage and class for a record that the task itself reports.
pub(super) const TASK_PUT: &str = "TASK_PUT";
pub(super) const TASK_CLASS: &str = "org.apache.kafka.connect.sink.SinkTask";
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
struct Mailbag {
    records: Vec<SerializedRecord>,
    origins: Vec<(TopicPartition, i64)>,
}

struct Outlet {
    letters: mpsc::Sender<Letters>,
    /// Stays set if the wait for the broker fails, or is cancelled.
    has_unconfirmed: bool,
}

pub(super) struct Host {
    pub assignment: RefCell<BTreeSet<TopicPartition>>,
    pub requests: RefCell<Requests>,
    pub call_again: Cell<Option<Duration>>,
    /// Tells the driver of a request from the task's background work.
    pub asked: Notify,
    pub tolerance: RefCell<Tolerance>,
    mailbag: RefCell<Mailbag>,
    /// Locked while letters are on their way, so that a commit also waits for those that the task has sent off.
    outlet: Mutex<Outlet>,
    pub refusal: Cell<Option<Refusal>>,
    /// Set by a report that is not tolerated, whatever the task makes of its error.
    pub doom: RefCell<Option<Fault>>,
    /// Whether the last dead letters have gone.
    pub is_closed: Cell<bool>,
    /// With a dead-letter topic, the headers that name the task, if context is wanted.
    letterhead: Option<Option<[String; 2]>>,
    policy: ErrorPolicy,
    /// Whether the task runs its own chain, and so keeps the bytes for its reports itself.
    is_foreign: bool,
    pub board: TaskBoard,
    pub halt: CancellationToken,
    pub group: GroupView,
    pub group_id: String,
}

impl Host {
    pub fn new(wiring: &Wiring, group: GroupView) -> Self {
        let Wiring { launch, config, .. } = wiring;
        let names = || [launch.config.name.clone(), launch.id.to_string()];
        Self {
            assignment: RefCell::default(),
            requests: RefCell::default(),
            call_again: Cell::default(),
            asked: Notify::new(),
            tolerance: RefCell::new(Tolerance::new(launch)),
            mailbag: RefCell::default(),
            outlet: Mutex::new(Outlet {
                letters: wiring.letters.clone(),
                has_unconfirmed: false,
            }),
            refusal: Cell::default(),
            doom: RefCell::default(),
            is_closed: Cell::default(),
            letterhead: config
                .dead_letters
                .as_ref()
                .map(|own| own.has_context.then(names)),
            policy: launch.config.errors,
            is_foreign: launch.config.is_foreign,
            board: launch.board.clone(),
            halt: wiring.halt.clone(),
            group,
            group_id: config.consumer.group.id.clone(),
        }
    }

    fn has_dead_letters(&self) -> bool {
        self.letterhead.is_some()
    }

    /// Whether a report needs the bytes that a record was made from.
    pub fn takes_originals(&self) -> bool {
        !self.is_foreign && (self.has_dead_letters() || self.policy.logs_contents)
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
                let [class, message, trace] = exception(error);
                let context = [
                    ("topic", partition.topic().to_string()),
                    ("partition", partition.partition().to_string()),
                    ("offset", offset.to_string()),
                    ("connector.name", connector.clone()),
                    ("task.id", task.clone()),
                    ("stage", failure.stage.into()),
                    ("class.name", failure.class.to_string()),
                    ("exception.class.name", class),
                    ("exception.message", tolerance.scrub(message)),
                    ("exception.stacktrace", tolerance.scrub(trace)),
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

    /// Waits until the dead letters so far are stored. After one fault here, every later call has it too.
    pub async fn post(&self) -> Result<(), Fault> {
        let mut outlet = self.outlet.lock().await;
        let Mailbag { records, origins } = self.mailbag.take();
        if !records.is_empty() && !outlet.has_unconfirmed {
            let (stored, answer) = oneshot::channel();
            let letters = Letters {
                records,
                origins: spans(origins.iter().map(|(own, offset)| (own, *offset))),
                stored,
            };
            outlet.has_unconfirmed = true;
            let _ = outlet.letters.send(letters).await;
            outlet.has_unconfirmed = answer.await.is_err();
        }
        if outlet.has_unconfirmed {
            let fault = Fault::Runtime("dead letters were not stored".into());
            self.doom.borrow_mut().get_or_insert(fault);
        }
        self.check_doom()
    }

    pub fn check_doom(&self) -> Result<(), Fault> {
        self.doom.borrow().clone().map_or(Ok(()), Err)
    }

    pub fn check_open(&self) -> Result<()> {
        match self.is_closed.get() {
            true => Err(Error::new(
                "a task that is stopping can report no more records",
            )),
            false => Ok(()),
        }
    }

    /// Wakes the driver, which stores the letter or fails the task.
    pub fn conclude_report(&self, given_up: Result<(), Fault>) -> Result<()> {
        self.asked.notify_one();
        given_up.map_err(|fault| Error::new(self.doom.borrow_mut().get_or_insert(fault)))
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

/// The class, message and trace of the exception that a Java plugin has thrown, or would have.
/// Tools sort dead letters by them.
fn exception(error: &Error) -> [String; 3] {
    let text = error.to_string();
    if let Some(thrown) = thrown(error) {
        return [thrown.class.clone(), thrown.message.clone(), text];
    }
    let class = match error.is_retriable() {
        true => "org.apache.kafka.connect.errors.RetriableException",
        false => "org.apache.kafka.connect.errors.DataException",
    };
    let trace = format!("{class}: {text}\n");
    [class.into(), text, trace]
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
            _ if self.is_closed.get() => return self.check_open(),
            (None, _) if self.has_dead_letters() => Err(Fault::Runtime(
                "the task has reported a record that it was not given".into(),
            )),
            (original, _) => {
                let failure = Failure {
                    stage: TASK_PUT,
                    class: TASK_CLASS.into(),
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
        self.conclude_report(given_up)
    }

    fn foreign(self: Rc<Self>) -> Option<Rc<dyn ForeignSinkHost>> {
        Some(self)
    }
}
