//! When a lane may add to a transaction.

use klamm_kafka::{Error, Incarnation, Window};

use super::{Effects, Lane};

/// Which lanes may give new batches a sequence.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(in crate::producer) enum Gate {
    Open,
    /// Only those whose data cannot be read again.
    Sealed,
    Shut,
}

/// Whether a lane's partition is part of the current transaction.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Ticket {
    /// The producer has no transactions.
    Needless,
    Missing,
    Requested,
    Valid,
}

impl Lane {
    pub fn may_pass(&self, gate: Gate) -> bool {
        match gate {
            Gate::Open => true,
            Gate::Sealed => !self.rewinds,
            Gate::Shut => false,
        }
    }

    pub fn is_drained(&self, gate: Gate) -> bool {
        !self.is_stranded()
            && self.window.as_ref().is_none_or(Window::is_empty)
            && (self.queue.is_empty() || !self.may_pass(gate))
    }

    pub fn is_stranded(&self) -> bool {
        self.window.as_ref().is_some_and(Window::is_exhausted)
    }

    pub fn enter(&mut self, incarnation: Incarnation) {
        let window = self.window.as_mut();
        (window.expect("a lane asks to join in its turn")).enlist(incarnation);
        self.ticket = Ticket::Valid;
    }

    /// The coordinator refuses the partition. Nothing is in flight.
    pub fn stay_out(&mut self, error: &Error, effects: &mut Effects) {
        self.ticket = Ticket::Missing;
        match error.is_transient() {
            true => self.stumble(error.to_string(), effects),
            false => self.refuse(None, error.to_string(), effects),
        }
    }

    pub fn leave_transaction(&mut self) {
        self.ticket = Ticket::Missing;
    }
}
