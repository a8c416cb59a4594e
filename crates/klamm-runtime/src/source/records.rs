//! Tells when the positions of packed records are safe to store, and where the records went.

use std::collections::{HashMap, VecDeque};

use klamm_api::host::Landed;
use klamm_api::{Permit, Receipt, Route, Run, SourceOffset, SourcePartition};

use super::packing::{Manifest, Part};
use crate::guard::Origin;

#[derive(Default)]
pub(super) struct RecordPath {
    /// For each route of packed records, by its index.
    settled: HashMap<usize, Settled>,
    /// Oldest first, each with the budget that it holds.
    unsettled: VecDeque<(Manifest, Permit)>,
    unsettled_bytes: usize,
    /// The settled lots that a chained task has not heard of. No other task hears of them.
    landed: Option<Vec<Landed>>,
}

#[derive(Default)]
struct Settled {
    through: i64,
    /// Where the records of unsettled lots were stored.
    runs: VecDeque<Run>,
}

impl Settled {
    /// Tells the receipt of an opened batch where those of its records are that `part` holds.
    fn locate(&self, part: &Part, trail: &[(Origin, bool)], receipt: &mut Receipt) {
        let (own, route) = (&part.route, receipt.route());
        if own.partition() != route.partition() || own.topic() != route.topic() {
            return receipt.note_strays();
        }
        let sent = trail.iter().filter(|(_, is_sent)| *is_sent);
        let sent = Vec::from_iter(sent.map(|(origin, _)| origin));
        self.visit(part, |place, target| {
            if let Origin::Kafka { offset, .. } = sent[place] {
                receipt.add(*offset..offset + 1, target);
            }
        });
    }

    /// Shows `visitor` each stored record of `part`: its place among those of the lot, and its target offset.
    fn visit(&self, part: &Part, mut visitor: impl FnMut(usize, i64)) {
        for run in &self.runs {
            let end = part.offsets.end.min(run.source() + run.count());
            for packed in part.offsets.start.max(run.source())..end {
                let place = part.places[(packed - part.offsets.start) as usize];
                visitor(place, run.target() + packed - run.source());
            }
        }
    }

    fn forget_below(&mut self, end: i64) {
        let is_below = |run: &mut Run| run.source() + run.count() <= end;
        while self.runs.pop_front_if(is_below).is_some() {}
    }
}

impl RecordPath {
    pub fn push(&mut self, manifest: Manifest, permit: Permit) {
        for part in &manifest.parts {
            self.settled.entry(part.route.index()).or_default();
        }
        self.unsettled_bytes += permit.bytes();
        self.unsettled.push_back((manifest, permit));
    }

    pub fn keep_landed(&mut self) {
        self.landed = Some(Vec::new());
    }

    pub fn take_landed(&mut self) -> Option<Vec<Landed>> {
        let landed = self.landed.as_mut().filter(|landed| !landed.is_empty());
        landed.map(std::mem::take)
    }

    pub fn unsettled_bytes(&self) -> usize {
        self.unsettled_bytes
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
        let Some(settled) = settled else {
            return false;
        };
        settled.through = receipt.through();
        settled.runs.extend(receipt.runs());
        true
    }

    /// Adds the positions that have no unacknowledged record before them. Returns the receipts that go with them.
    pub fn take_settled(
        &mut self,
        positions: &mut HashMap<SourcePartition, SourceOffset>,
    ) -> Vec<Receipt> {
        let mut receipts = Vec::new();
        while let Some((mut lot, permit)) = self.unsettled.pop_front_if(|(lot, _)| {
            let is_settled =
                |part: &Part| self.settled[&part.route.index()].through >= part.offsets.end;
            lot.parts.iter().all(is_settled)
        }) {
            self.unsettled_bytes -= permit.bytes();
            if let Some(landed) = &mut self.landed {
                landed.push(landing(&lot, &self.settled));
            }
            for part in &lot.parts {
                let settled = self.settled.entry(part.route.index()).or_default();
                if let Some(receipt) = &mut lot.receipt {
                    settled.locate(part, &lot.trail, receipt);
                }
                settled.forget_below(part.offsets.end);
            }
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

fn landing(lot: &Manifest, settled: &HashMap<usize, Settled>) -> Landed {
    let sent = (0..).zip(&lot.trail).filter(|(_, (_, is_sent))| *is_sent);
    let numbers: Vec<i64> = sent.map(|(number, _)| number).collect();
    let receipt = |part: &Part| {
        let mut receipt = Receipt::new(&part.route, 0);
        settled[&part.route.index()].visit(part, |place, target| {
            receipt.add(numbers[place]..numbers[place] + 1, target)
        });
        receipt
    };
    Landed {
        count: lot.trail.len(),
        receipts: lot.parts.iter().map(receipt).collect(),
    }
}
