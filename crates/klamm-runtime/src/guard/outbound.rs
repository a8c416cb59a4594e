//! A source's records on their way through the chain, on the task's thread.

use std::time::Duration;

use klamm_api::host::take_position;
use klamm_api::{Batch, Data, Receipt, Record, SerializedRecord, SourceOffset, SourcePartition};
use klamm_kafka::TransactionFilter;
use klamm_records::{Codec, Decoder};

use super::calls::Steps;
use super::chain::{Chain, Failure};
use super::opened::{self, Opened};
use super::tolerance::Tolerance;
use super::{Calls, Fault, Origin, Registry, TaskLaunch};

/// What a record costs in memory beyond its bytes.
const RECORD_OVERHEAD: usize = 256;
/// The records of fetched batches go to the producer in lots of about this much memory.
const LOT_BYTES: usize = 1 << 20;

/// Records that are ready for the producer.
#[derive(Debug, Default)]
pub(crate) struct Lot {
    pub records: Vec<SerializedRecord>,
    /// One for each record, if Kafka's refusal of it may be tolerated.
    pub origins: Vec<Origin>,
    /// What may be stored once the records are acknowledged, the oldest first. Dropped records count too.
    pub positions: Vec<(SourcePartition, SourceOffset)>,
    /// For records out of an opened batch, what the task hears then.
    pub receipt: Option<Receipt>,
    /// And the codec that the batch had.
    pub codec: Option<Codec>,
    pub footprint: usize,
}

impl Lot {
    pub fn is_empty(&self) -> bool {
        self.records.is_empty() && self.positions.is_empty() && self.receipt.is_none()
    }

    #[inline]
    fn add(&mut self, record: SerializedRecord, origin: Option<Origin>) {
        let size = |bytes: &Option<bytes::Bytes>| bytes.as_ref().map_or(0, bytes::Bytes::len);
        let headers = record
            .headers()
            .iter()
            .map(|(name, value)| name.len() + size(value));
        self.footprint +=
            RECORD_OVERHEAD + size(record.key()) + size(record.value()) + headers.sum::<usize>();
        self.records.push(record);
        self.origins.extend(origin);
    }

    #[inline]
    fn pass(&mut self, position: Option<(SourcePartition, SourceOffset)>) {
        match (position, self.positions.last_mut()) {
            (Some((partition, offset)), Some(last)) if last.0 == partition => last.1 = offset,
            (position, _) => self.positions.extend(position),
        }
    }
}

pub(super) struct Outbound {
    pub chain: Chain,
    tolerance: Tolerance,
    keeps_origins: bool,
    decoder: Decoder,
    calls: Calls,
}

/// A record that is being worked on.
struct Passing {
    record: Record,
    applied: usize,
}

impl Outbound {
    pub fn new(registry: &Registry, launch: &TaskLaunch) -> Result<Self, Fault> {
        Ok(Self {
            chain: Chain::new(registry, &launch.config.chain, &launch.calls)?,
            tolerance: Tolerance::new(launch),
            keeps_origins: launch.config.errors.tolerates,
            decoder: opened::decoder(),
            calls: launch.calls.clone(),
        })
    }

    pub fn serialized(&self, records: Vec<SerializedRecord>, lot: &mut Lot) {
        for mut record in records {
            let position = take_position(&mut record);
            lot.add(
                record,
                self.keeps_origins.then(|| Origin::of(position.clone())),
            );
            lot.pass(position);
        }
    }

    /// After a fault, the lot holds what came before the record that caused it.
    pub async fn typed(&mut self, records: Vec<Record>, lot: &mut Lot) -> Result<(), Fault> {
        let calls = self.calls.clone();
        let steps = calls.steps();
        lot.records.reserve(records.len());
        for mut record in records {
            let position = take_position(&mut record);
            let (origin, mut passing) = (
                || Origin::of(position.clone()),
                Passing { record, applied: 0 },
            );
            if let Err(failure) = self.attempt(&steps, &mut passing, &origin, lot)
                && let Err(fault) = self
                    .insist(&steps, &mut passing, origin(), *failure, lot)
                    .await
            {
                // Several records may have one position, which must not be stored without the last of them.
                lot.positions
                    .retain(|earlier| Some(earlier) != position.as_ref());
                return Err(fault);
            }
            lot.pass(position);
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
        let (steps, mut last) = (calls.steps(), None);
        let damaged = |at: i64, cause: &dyn std::fmt::Display| {
            Fault::Runtime(format!(
                "cannot open the batch at offset {at} of {}: {cause}",
                route.name()
            ))
        };
        let (through, outcome) = loop {
            let next = opened.next_offset();
            if lot.footprint >= LOT_BYTES {
                break (next, Ok(true));
            }
            let record = match opened.read(&mut self.decoder, Data::bytes) {
                Ok(Some(record)) => record,
                Ok(None) if opened.has_remains() => {
                    break (next, Err(damaged(next, &"it is not whole")));
                }
                Ok(None) => break (batch.offsets().end, Ok(false)),
                Err(error) => break (next, Err(damaged(next, &error))),
            };
            let offset = opened.next_offset() - 1;
            let origin = || Origin::Kafka {
                partition: route.name().into(),
                offset,
            };
            let mut passing = Passing { record, applied: 0 };
            if let Err(failure) = self.attempt(&steps, &mut passing, &origin, lot)
                && let Err(fault) = self
                    .insist(&steps, &mut passing, origin(), *failure, lot)
                    .await
            {
                break (next, Err(fault));
            }
            last = Some(offset);
        };
        lot.codec = opened.codec();
        let receipt = lot.receipt.insert(Receipt::new(route, through));
        last.into_iter()
            .for_each(|last| receipt.add_scattered(last));
        outcome
    }

    #[inline]
    fn attempt(
        &mut self,
        steps: &Steps<'_>,
        passing: &mut Passing,
        origin: &impl Fn() -> Origin,
        lot: &mut Lot,
    ) -> Result<(), Box<Failure>> {
        if self
            .chain
            .transform(steps, &mut passing.record, &mut passing.applied)?
        {
            lot.add(
                self.chain.serialize(steps, &passing.record)?,
                self.keeps_origins.then(origin),
            );
        }
        Ok(())
    }

    /// Retries a record that has failed for as long as it may be, and then gives up on it.
    async fn insist(
        &mut self,
        steps: &Steps<'_>,
        passing: &mut Passing,
        origin: Origin,
        mut failure: Failure,
        lot: &mut Lot,
    ) -> Result<(), Fault> {
        while let Some(pause) = self.tolerance.retry(&failure, &origin) {
            self.rest(pause).await;
            match self.attempt(steps, passing, &|| origin.clone(), lot) {
                Err(again) => failure = *again,
                Ok(()) => {
                    self.tolerance.reset();
                    return Ok(());
                }
            }
        }
        self.tolerance.give_up(&failure, &origin, &passing.record)
    }

    async fn rest(&self, pause: Duration) {
        self.calls.suspend(tokio::time::sleep(pause)).await;
    }
}
