//! A source's records on their way through the chain, on the task's thread.

mod windows;

use std::sync::Arc;

use klamm_api::host::{Fate, take_position, thrown};
use klamm_api::{Batch, Data, Error, Receipt, Record, SerializedRecord};
use klamm_kafka::TransactionFilter;
use klamm_kafka::{MAX_TOPIC_BYTES, is_topic_name};
use klamm_records::{Codec, Decoder};

use super::calls::Steps;
use super::chain::{Chain, Failure};
use super::opened::{self, Opened};
use super::tolerance::Tolerance;
use super::{Calls, Fault, Origin, Registry, TaskLaunch};
use crate::source::Packing;

/// What a record costs in memory beyond its bytes.
const RECORD_OVERHEAD: usize = 256;
/// The records of fetched batches go to the producer in lots of about this much memory.
const LOT_BYTES: usize = 1 << 20;

/// Records that are ready to be packed.
#[derive(Debug, Default)]
pub(crate) struct Lot {
    pub records: Vec<SerializedRecord>,
    /// Where each record came from, and whether it is among those above. The positions of the others count too.
    pub trail: Vec<(Origin, bool)>,
    /// For records out of an opened batch, what the task hears then.
    pub receipt: Option<Receipt>,
    /// And the codec that the batch had.
    pub codec: Option<Codec>,
    footprint: usize,
}

impl Lot {
    pub fn is_empty(&self) -> bool {
        self.trail.is_empty() && self.receipt.is_none()
    }

    #[inline]
    fn add(&mut self, record: Option<SerializedRecord>, origin: Origin) {
        self.footprint += RECORD_OVERHEAD + record.as_ref().map_or(0, opened::size);
        self.trail.push((origin, record.is_some()));
        self.records.extend(record);
    }

    /// Several records may have one position, which must not be stored without the last of them.
    fn forget(&mut self, origin: &Origin) {
        self.trail
            .iter_mut()
            .filter(|(own, _)| own == origin)
            .for_each(|(own, _)| *own = Origin::Unknown)
    }
}

pub(super) struct Outbound {
    pub chain: Chain,
    pub packing: Packing,
    tolerance: Tolerance,
    logs_contents: bool,
    /// The latest topic that was checked.
    legal_topic: Option<Arc<str>>,
    decoder: Decoder,
    calls: Calls,
}

/// The offset up to which an opened batch is done with, and whether more of it is left.
type Ending = (i64, Result<bool, Fault>);

/// A record that is being worked on.
struct Passing {
    record: Record,
    applied: usize,
    /// For the log, since a transform that fails may have emptied the record.
    original: Option<Box<Record>>,
}

impl Outbound {
    pub fn new(registry: &Registry, launch: &TaskLaunch, packing: Packing) -> Result<Self, Fault> {
        Ok(Self {
            chain: Chain::new(registry, &launch.config.chain, &launch.calls)?,
            packing,
            tolerance: Tolerance::new(launch),
            logs_contents: launch.config.errors.logs_contents,
            legal_topic: None,
            decoder: Decoder::new(launch.batch_limit),
            calls: launch.calls.clone(),
        })
    }

    pub fn serialized(records: Vec<SerializedRecord>, lot: &mut Lot) {
        for mut record in records {
            let origin = Origin::of(take_position(&mut record));
            lot.add(Some(record), origin);
        }
    }

    /// After a fault, the lot holds what came before the record that caused it.
    pub async fn typed(&mut self, records: Vec<Record>, lot: &mut Lot) -> Result<(), Fault> {
        let calls = self.calls.clone();
        let steps = calls.steps();
        lot.records.reserve(records.len());
        lot.trail.reserve(records.len());
        if self.chain.has_windows {
            return self.typed_in_windows(&steps, records, lot).await;
        }
        for mut record in records {
            let origin = Origin::of(take_position(&mut record));
            let mut passing = self.begin(record);
            let passed = match self.attempt(&steps, &mut passing) {
                Ok(passed) => Ok(passed),
                Err(failure) => self.insist(&steps, &mut passing, &origin, *failure).await,
            };
            let passed = passed.inspect_err(|_| lot.forget(&origin))?;
            lot.add(passed, origin);
        }
        Ok(())
    }

    /// Like [`typed`](Self::typed), for records whose chain and retries have run elsewhere.
    pub fn chained(
        &mut self,
        records: Vec<(SerializedRecord, Fate)>,
        lot: &mut Lot,
    ) -> Result<(), Fault> {
        lot.records.reserve(records.len());
        lot.trail.reserve(records.len());
        for (mut record, fate) in records {
            let origin = Origin::of(take_position(&mut record));
            let passes = match fate {
                Fate::Passed => self.check_topic(record.topic()).map(|()| true),
                Fate::Filtered => Ok(false),
                Fate::Failed(error) => Err(Box::new(thrown_in_chain(*error))),
            };
            let passes = passes.or_else(|failure| {
                let tolerated = self.tolerance.give_up(&failure, &origin, &record);
                tolerated.map(|()| false)
            });
            let passes = passes.inspect_err(|_| lot.forget(&origin))?;
            lot.add(passes.then_some(record), origin);
        }
        Ok(())
    }

    pub fn open(batch: &Batch) -> Opened {
        let route = batch.route();
        Opened::new(
            route.topic().clone(),
            route.partition(),
            batch.bytes().clone(),
            TransactionFilter::default(),
            batch.offsets().start,
        )
    }

    /// Fills the lot from an opened batch, as Java's mirror would yield its records. Says whether more are left.
    pub async fn opened(
        &mut self,
        batch: &Batch,
        opened: &mut Opened,
        lot: &mut Lot,
    ) -> Result<bool, Fault> {
        let (calls, route) = (self.calls.clone(), batch.route());
        let (steps, name, mut last) = (calls.steps(), Arc::<str>::from(route.name()), None);
        let (through, outcome) = loop {
            let next = opened.next_offset();
            if lot.footprint >= LOT_BYTES {
                break (next, Ok(true));
            }
            if self.chain.has_windows {
                match self
                    .opened_window(&steps, batch, opened, lot, &mut last)
                    .await
                {
                    Ok(()) => continue,
                    Err(ending) => break ending,
                }
            }
            let record = match self.read(batch, opened) {
                Ok(record) => record,
                Err(ending) => break ending,
            };
            let offset = opened.next_offset() - 1;
            let (origin, mut passing) = (
                Origin::Kafka {
                    partition: name.clone(),
                    offset,
                },
                self.begin(record),
            );
            let passed = match self.attempt(&steps, &mut passing) {
                Ok(passed) => Ok(passed),
                Err(failure) => self.insist(&steps, &mut passing, &origin, *failure).await,
            };
            match passed {
                Ok(passed) => lot.add(passed, origin),
                Err(fault) => break (next, Err(fault)),
            }
            last = Some(offset);
        };
        lot.codec = opened.codec();
        let receipt = lot.receipt.insert(Receipt::new(route, through));
        last.into_iter().for_each(|last| receipt.pass(last));
        outcome
    }

    #[inline]
    fn read(&mut self, batch: &Batch, opened: &mut Opened) -> Result<Record, Ending> {
        let next = opened.next_offset();
        let damaged = |cause: &dyn std::fmt::Display| {
            let name = batch.route().name();
            let text = format!("cannot open the batch at offset {next} of {name}: {cause}");
            (next, Err(Fault::Runtime(text)))
        };
        match opened.read(&mut self.decoder, Data::bytes) {
            Ok(Some(record)) => Ok(record),
            Ok(None) if opened.has_remains() => Err(damaged(&"it is not whole")),
            Ok(None) => Err((batch.offsets().end, Ok(false))),
            Err(error) => Err(damaged(&opened::explain(&error))),
        }
    }

    #[inline]
    fn begin(&self, record: Record) -> Passing {
        let original = self.logs_contents.then(|| Box::new(record.clone()));
        Passing {
            record,
            applied: 0,
            original,
        }
    }

    /// `None` if a transform has dropped the record.
    #[inline]
    fn attempt(
        &mut self,
        steps: &Steps<'_>,
        passing: &mut Passing,
    ) -> Result<Option<SerializedRecord>, Box<Failure>> {
        match self
            .chain
            .transform(steps, &mut passing.record, &mut passing.applied)?
        {
            true => {
                self.check_topic(passing.record.topic())?;
                self.chain.serialize(steps, &passing.record).map(Some)
            }
            false => Ok(None),
        }
    }

    /// A transform may have made a name that no topic can have, which is a fault of that record.
    #[inline]
    fn check_topic(&mut self, topic: &Arc<str>) -> Result<(), Box<Failure>> {
        if self
            .legal_topic
            .as_ref()
            .is_some_and(|known| Arc::ptr_eq(known, topic))
        {
            return Ok(());
        }
        if is_topic_name(topic) {
            self.legal_topic = Some(topic.clone());
            return Ok(());
        }
        let shown = &topic[..topic.floor_char_boundary(MAX_TOPIC_BYTES + 1)];
        let error = Error::new(format!(
            "{shown:?} is no topic's name, which has 1 to {MAX_TOPIC_BYTES} letters, digits, dots, hyphens and underscores"
        ));
        let fault = Fault::Error {
            call: "sending",
            error,
        };
        Err(Box::new(Failure {
            stage: "KAFKA_PRODUCE",
            class: "producer".into(),
            fault,
        }))
    }

    /// Retries a record that has failed for as long as it may be, and then gives up on it.
    async fn insist(
        &mut self,
        steps: &Steps<'_>,
        passing: &mut Passing,
        origin: &Origin,
        mut failure: Failure,
    ) -> Result<Option<SerializedRecord>, Fault> {
        while let Some(pause) = self.tolerance.retry(&failure, origin) {
            self.calls.suspend(tokio::time::sleep(pause)).await;
            match self.attempt(steps, passing) {
                Err(again) => failure = *again,
                Ok(passed) => {
                    self.tolerance.reset();
                    return Ok(passed);
                }
            }
        }
        let record = passing.original.as_deref().unwrap_or(&passing.record);
        self.tolerance
            .give_up(&failure, origin, record)
            .map(|()| None)
    }
}

fn thrown_in_chain(error: Error) -> Failure {
    let named = thrown(&error).and_then(|thrown| thrown.stage.clone());
    let (name, class) = named.unwrap_or_default();
    let mut converters = ["KEY_CONVERTER", "VALUE_CONVERTER", "HEADER_CONVERTER"].into_iter();
    let (stage, call) = match converters.find(|own| *own == name) {
        Some(stage) => (stage, "serialize"),
        None => ("TRANSFORMATION", "apply"),
    };
    Failure {
        stage,
        class: class.into(),
        fault: Fault::Error { call, error },
    }
}
