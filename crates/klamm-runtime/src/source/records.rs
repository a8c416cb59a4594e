//! Tells when the positions of packed records are safe to store.

use std::collections::{HashMap, VecDeque};

use klamm_api::{Permit, Receipt, Route, SourceOffset, SourcePartition};

use super::packing::{Manifest, Part};
use crate::guard::Origin;

#[derive(Default)]
pub(super) struct RecordPath {
    /// How far each route of packed records has settled, by its index.
    settled: HashMap<usize, i64>,
    /// Oldest first, each with the budget that it holds.
    unsettled: VecDeque<(Manifest, Permit)>,
}

impl RecordPath {
    pub fn push(&mut self, manifest: Manifest, permit: Permit) {
        for part in &manifest.parts {
            self.settled.entry(part.route.index()).or_default();
        }
        self.unsettled.push_back((manifest, permit));
    }

    /// Where the unsettled record at `offset` of any route was read.
    pub fn origin(&self, route: &Route, offset: i64) -> Origin {
        if !self.settled.contains_key(&route.index()) {
            return Origin::Kafka {
                partition: route.name().into(),
                offset,
            };
        }
        let find = |(lot, _): &(Manifest, _)| {
            let part = lot.parts.iter().find(|part| {
                part.route.index() == route.index() && part.offsets.contains(&offset)
            })?;
            let mut sent = lot.trail.iter().filter(|(_, is_sent)| *is_sent);
            Some(
                sent.nth(*part.places.get((offset - part.offsets.start) as usize)?)?
                    .0
                    .clone(),
            )
        };
        self.unsettled
            .iter()
            .find_map(find)
            .unwrap_or(Origin::Unknown)
    }

    /// Takes the receipt if it is for one of this path's routes.
    pub fn absorb(&mut self, receipt: &Receipt) -> bool {
        let settled = self.settled.get_mut(&receipt.route().index());
        settled
            .map(|settled| *settled = receipt.through())
            .is_some()
    }

    /// Adds the positions that have no unacknowledged record before them. Returns the receipts that go with them.
    pub fn take_settled(
        &mut self,
        positions: &mut HashMap<SourcePartition, SourceOffset>,
    ) -> Vec<Receipt> {
        let is_settled = |part: &Part| self.settled[&part.route.index()] >= part.offsets.end;
        let mut receipts = Vec::new();
        while let Some((lot, _)) = self
            .unsettled
            .pop_front_if(|(lot, _)| lot.parts.iter().all(is_settled))
        {
            let passed = lot
                .trail
                .into_iter()
                .filter_map(|(origin, _)| match origin {
                    Origin::Position(partition, offset) => Some((partition, offset)),
                    _ => None,
                });
            let mut passed = passed.peekable();
            while let Some((partition, offset)) = passed.next() {
                if passed.peek().is_none_or(|(next, _)| *next != partition) {
                    positions.insert(partition, offset);
                }
            }
            receipts.extend(lot.receipt);
        }
        receipts
    }
}
