//! A source's records on their way through a chain with Java stages, several at a time.

use std::sync::Arc;

use klamm_api::host::take_position;
use klamm_api::{Batch, Record, Value};

use super::{Ending, LOT_BYTES, Lot, Outbound, Passing};
use crate::guard::calls::Steps;
use crate::guard::chain::WINDOW;
use crate::guard::opened::Opened;
use crate::guard::{Fault, Origin};

impl Outbound {
    pub(super) async fn typed_in_windows(
        &mut self,
        steps: &Steps<'_>,
        records: Vec<Record>,
        lot: &mut Lot,
    ) -> Result<(), Fault> {
        let mut rest = records.into_iter();
        while rest.len() > 0 {
            let mut records = Vec::from_iter(rest.by_ref().take(WINDOW));
            let origins = records.iter_mut().map(|own| Origin::of(take_position(own)));
            let origins = Vec::from_iter(origins);
            if let Err((at, fault)) = self.window(steps, records, &origins, lot).await {
                lot.forget(&origins[at]);
                return Err(fault);
            }
        }
        Ok(())
    }

    /// `last` follows the offsets of the records that are done with.
    pub(super) async fn opened_window(
        &mut self,
        steps: &Steps<'_>,
        batch: &Batch,
        opened: &mut Opened,
        lot: &mut Lot,
        last: &mut Option<i64>,
    ) -> Result<(), Ending> {
        let (mut records, mut offsets, mut bytes, mut ending) = (Vec::new(), Vec::new(), 0, Ok(()));
        while ending.is_ok() && records.len() < WINDOW && bytes < LOT_BYTES {
            ending = self.read(batch, opened).map(|record| {
                bytes += size(&record);
                offsets.push(opened.next_offset() - 1);
                records.push(record);
            });
        }
        let name = Arc::<str>::from(batch.route().name());
        let origins = offsets.iter().map(|offset| Origin::Kafka {
            partition: name.clone(),
            offset: *offset,
        });
        let outcome = self
            .window(steps, records, &Vec::from_iter(origins), lot)
            .await;
        let done = outcome
            .as_ref()
            .map_or_else(|(at, _)| *at, |()| offsets.len());
        *last = offsets[..done].last().copied().or(*last);
        outcome.map_err(|(at, fault)| (offsets[at], Err(fault)))?;
        ending
    }

    /// A fault comes with the place of its record. The lot then holds those before it.
    async fn window(
        &mut self,
        steps: &Steps<'_>,
        mut records: Vec<Record>,
        origins: &[Origin],
        lot: &mut Lot,
    ) -> Result<(), (usize, Fault)> {
        let mut originals = self
            .logs_contents
            .then(|| records.clone())
            .into_iter()
            .flatten();
        let results = self.chain.send_window(steps, &mut records);
        for (at, (record, (progress, sent))) in records.into_iter().zip(results).enumerate() {
            let (applied, original) = (progress.applied, originals.next().map(Box::new));
            let mut passing = Passing {
                record,
                applied,
                original,
            };
            let first = match (progress.end, sent) {
                (Some(end), _) => end.map(|()| None),
                (None, Some(sent)) => Ok(Some(sent)),
                (None, None) => self.attempt(steps, &mut passing),
            };
            let passed = match first {
                Ok(passed) => Ok(passed),
                Err(failure) => {
                    self.insist(steps, &mut passing, &origins[at], *failure)
                        .await
                }
            };
            lot.add(passed.map_err(|fault| (at, fault))?, origins[at].clone());
        }
        Ok(())
    }
}

/// Of a record out of a batch, all of whose parts are bytes.
fn size(record: &Record) -> usize {
    let headers = record.headers().iter().map(|(_, value)| value);
    let parts = [record.key(), record.value()].into_iter().chain(headers);
    parts
        .map(|part| {
            if let Value::Bytes(bytes) = part.value() {
                bytes.len()
            } else {
                0
            }
        })
        .sum()
}
