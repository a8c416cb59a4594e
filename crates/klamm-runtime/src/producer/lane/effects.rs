//! Everything outside a lane that the lane may change.

use std::collections::{HashMap, VecDeque};

use bytes::Bytes;
use klamm_api::host::Reserve;
use klamm_api::{Receipt, Route};

use super::Gate;
use crate::producer::parcel::Parcel;
use crate::producer::{LaneId, Notice, ProducerOptions};
use crate::status::TaskBoard;

pub(in crate::producer) struct Effects {
    pub options: ProducerOptions,
    pub reserve: Reserve,
    pub board: TaskBoard,
    pub notices: VecDeque<Notice>,
    pub receipts: HashMap<LaneId, Receipt>,
    /// Whether the receipts cover the end of a submitted batch.
    pub news: bool,
    /// Whether the task is stopping.
    pub finishing: bool,
    pub gate: Gate,
    /// Whether the current transaction holds acknowledged data.
    pub has_stored: bool,
}

impl Effects {
    pub fn new(options: ProducerOptions, reserve: Reserve, board: TaskBoard) -> Self {
        Self {
            options,
            reserve,
            board,
            notices: VecDeque::new(),
            receipts: HashMap::new(),
            news: false,
            finishing: false,
            gate: Gate::Open,
            has_stored: false,
        }
    }

    fn receipt(&mut self, route: &Route, through: i64) -> &mut Receipt {
        self.receipts
            .entry(route.index())
            .or_insert_with(|| Receipt::new(route, through))
    }

    pub(super) fn copied(&mut self, route: &Route, parcel: &Parcel, mut target: i64) {
        self.has_stored = true;
        self.board
            .copied(route, &parcel.batch, parcel.count(), parcel.reason);
        let receipt = self.receipt(route, parcel.offsets.end);
        for span in &parcel.records {
            receipt.add(span.clone(), target);
            target += span.end - span.start;
        }
    }

    pub(super) fn settle(&mut self, route: &Route, through: i64, is_news: bool) {
        self.receipt(route, through).settle(through);
        self.board.settled(route, through);
        self.news |= is_news;
    }

    /// Copies a frozen batch out of the fetch reply that it would otherwise keep alive.
    pub(super) fn park(&self, parcel: &mut Parcel) {
        if parcel.reason.is_none() {
            parcel.batch = Bytes::copy_from_slice(&parcel.batch);
        }
        parcel.permit = Some(self.reserve.park(parcel.batch.len()));
    }
}
