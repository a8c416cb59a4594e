//! The source loop's commits, and what waits for them.

use futures_util::future::BoxFuture;
use klamm_api::{Batch, Boundary, Permit, SerializedRecord};
use tokio::time::Instant;

use super::delivery::{Commit, Positions};
use super::{Manifest, SourceLoop};
use crate::guard::{Command, Fault};

/// A transaction cannot end before all of its lots are written, so it takes no more while this much of them waits.
const MOST_UNSETTLED_BYTES: usize = 8 << 20;

/// One commit is under way at a time, and is never given up for a later one: a task's own records may
/// describe the step from one stored position to the next.
pub(super) enum Committing {
    Idle,
    /// Waiting for the answers to the commit's data.
    Sealing(Boundary),
    /// Waiting for the task's records, which belong with these positions.
    Asking(Boundary, Positions),
    Writing(BoxFuture<'static, Result<(), Fault>>),
    Failed,
}

/// Output that may have to wait for the end of a commit. The budget bounds the lots.
pub(super) enum Waiting {
    Lot(Vec<Batch>, Manifest, Permit),
    Boundary(Boundary),
}

impl SourceLoop {
    pub(super) fn is_idle(&self) -> bool {
        matches!(self.committing, Committing::Idle)
    }

    /// Whether data that is not committed yet never will be.
    pub(super) fn is_spoilt(&self) -> bool {
        self.delivery.is_atomic() && matches!(self.committing, Committing::Failed)
    }

    /// Fails the task for something that leaves its transaction incomplete.
    pub(super) fn spoil(&mut self, fault: Fault) {
        self.fail(fault);
        self.give_up_transaction();
    }

    fn give_up_transaction(&mut self) {
        if self.delivery.is_atomic() {
            self.producer.shut();
            self.committing = Committing::Failed;
        }
    }

    pub(super) fn commit_at(&self) -> Option<Instant> {
        let has_positions = !self.positions.is_empty();
        self.delivery
            .due(&self.producer, has_positions)
            .filter(|_| self.is_idle())
    }

    /// Takes every step that needs no waiting.
    pub(super) fn advance(&mut self) {
        self.admit();
        if self.is_idle()
            && std::mem::take(&mut self.commit_due)
            && !self.delivery.leaves_boundaries_to_task()
        {
            self.begin_commit(Boundary::Commit);
        }
        if let Committing::Sealing(boundary) = self.committing
            && self.delivery.is_ready(&self.producer)
        {
            self.ask(boundary);
        }
    }

    fn admit(&mut self) {
        loop {
            let has_room = !self.delivery.is_atomic()
                || (self.is_idle() && self.records.unsettled_bytes() < MOST_UNSETTLED_BYTES);
            match self.waiting.pop_front_if(|_| has_room) {
                Some(Waiting::Lot(batches, manifest, permit)) => {
                    self.records.push(manifest, permit);
                    self.submit(batches, false);
                    // Records that transforms dropped, and gaps, settle with no word from the producer.
                    self.may_settle = true;
                }
                Some(Waiting::Boundary(boundary)) => self.begin_commit(boundary),
                None => return,
            }
        }
    }

    fn begin_commit(&mut self, boundary: Boundary) {
        self.board.commit_began();
        self.delivery.seal(&mut self.producer);
        (self.committing, self.commit_began) = (Committing::Sealing(boundary), Instant::now());
    }

    /// The task hears every receipt before it is asked for its records, so both describe the same moment.
    fn ask(&mut self, boundary: Boundary) {
        self.collect_receipts();
        self.outbox.push_back(Command::BeforeCommit);
        self.committing = Committing::Asking(boundary, std::mem::take(&mut self.positions));
        if !(self.listening && self.has_feedback) {
            self.commit_unanswered();
        }
    }

    /// Goes on without the task's records, unless it has some and they must not be left out.
    pub(super) fn commit_unanswered(&mut self) {
        match self.committing {
            Committing::Asking(..) if self.has_feedback && self.delivery.is_atomic() => {
                self.give_up_transaction()
            }
            _ => self.write_commit(Vec::new()),
        }
    }

    pub(super) fn write_commit(&mut self, records: Vec<SerializedRecord>) {
        let Committing::Asking(boundary, positions) = &mut self.committing else {
            return;
        };
        let mut commit = Commit {
            records,
            positions: std::mem::take(positions),
            boundary: *boundary,
        };
        if self.delivery.is_atomic() {
            // No data has settled since, so these are starts, which the task's records may describe.
            commit.positions.extend(self.positions.drain());
        }
        self.committing = Committing::Writing(self.delivery.commit(commit, &self.producer));
    }

    pub(super) fn end_commit(&mut self, written: Result<(), Fault>) {
        self.board.commit_ended(written.is_ok());
        match written {
            Ok(()) => {
                self.committing = Committing::Idle;
                self.outbox.push_back(Command::Committed);
                self.delivery.reopen(&mut self.producer);
            }
            Err(fault) => {
                self.committing = Committing::Failed;
                self.spoil(fault);
            }
        }
    }
}
