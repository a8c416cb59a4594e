//! The producer's part in transactions: its lanes join each one before they send, and stand still while it ends.

use std::sync::Arc;
use std::time::Duration;

use klamm_kafka::{Joined, Result, Transactor};
use tokio::sync::Mutex;
use tokio::time::Instant;

use super::lane::{Gate, Lane};
use super::{Done, LaneId, Notice, Producer};

/// The producer has partitions join, and the task's delivery does the rest.
pub(crate) type SharedTransactor = Arc<Mutex<Transactor>>;

pub(super) struct Transaction {
    transactor: SharedTransactor,
    /// The lanes that join with the next request.
    waiting: Vec<LaneId>,
    /// Since when a request is under way.
    joining: Option<Instant>,
    is_open: bool,
    /// How long the latest one took to open, which includes the wait for the markers of the one before.
    opening_time: Duration,
}

impl Producer {
    /// Makes all data part of transactions. The producer must be new, and its client the transactor's.
    pub fn enlist(&mut self, transactor: SharedTransactor, producer_id: i64) {
        self.producer_id = Some(producer_id);
        self.transaction = Some(Transaction {
            transactor,
            waiting: Vec::new(),
            joining: None,
            is_open: false,
            opening_time: Duration::ZERO,
        });
    }

    /// Ends the transaction's intake of data that can be read again. All other data still goes, since its positions
    /// are known only for the whole of it: submit no more of that until [`unseal`](Self::unseal).
    pub fn seal(&mut self) {
        self.effects.gate = Gate::Sealed;
    }

    /// Sends nothing new, for good.
    pub fn shut(&mut self) {
        self.effects.gate = Gate::Shut;
    }

    /// Whether all that the transaction is to hold is acknowledged, and nothing else can be in it.
    pub fn is_drained(&self) -> bool {
        let mut lanes = self.lanes.0.iter().flatten();
        (self.transaction.as_ref()).is_none_or(|own| own.joining.is_none())
            && lanes.all(|lane| lane.is_drained(self.effects.gate))
    }

    /// Whether it has lost track of what its transaction holds, and will never be drained.
    pub fn is_stranded(&self) -> bool {
        self.lanes.0.iter().flatten().any(Lane::is_stranded)
    }

    /// Goes on after the end of a transaction.
    pub fn unseal(&mut self) {
        (self.effects.gate, self.effects.has_stored) = (Gate::Open, false);
        if let Some(transaction) = &mut self.transaction {
            transaction.is_open = false;
            transaction.waiting.clear();
        }
        for id in 0..self.lanes.0.len() {
            if let Some(lane) = &mut self.lanes.0[id] {
                lane.leave_transaction();
                self.schedule(id);
            }
        }
        self.advance();
    }

    /// Whether the transaction holds acknowledged data.
    pub fn has_stored(&self) -> bool {
        self.effects.has_stored
    }

    /// Whether the first partitions of a transaction are about to join it.
    pub fn is_opening(&self) -> bool {
        (self.transaction.as_ref()).is_some_and(|own| own.joining.is_some() && !own.is_open)
    }

    pub fn opening_time(&self) -> Duration {
        (self.transaction.as_ref()).map_or(Duration::ZERO, |own| own.opening_time)
    }

    pub fn writes_to(&self, topic: &Arc<str>) -> bool {
        self.lanes
            .0
            .iter()
            .flatten()
            .any(|lane| lane.topic() == topic)
    }

    pub(super) fn ask_to_join(&mut self, id: LaneId) {
        if let Some(transaction) = &mut self.transaction {
            transaction.waiting.push(id);
        }
    }

    pub(super) fn start_join(&mut self) {
        let is_due = |own: &&mut Transaction| own.joining.is_none() && !own.waiting.is_empty();
        let Some(transaction) = self.transaction.as_mut().filter(is_due) else {
            return;
        };
        let (mut ids, lanes) = (std::mem::take(&mut transaction.waiting), &mut self.lanes);
        // The others ask again in the next transaction.
        ids.retain(|id| lanes.get(*id).may_pass(self.effects.gate));
        if ids.is_empty() {
            return;
        }
        let partitions = Vec::from_iter(ids.iter().map(|id| lanes.get(*id).partition().clone()));
        let transactor = transaction.transactor.clone();
        transaction.joining = Some(Instant::now());
        self.jobs.push(Box::pin(async move {
            Done::Join(ids, transactor.lock().await.join(partitions).await)
        }));
    }

    pub(super) fn on_join(&mut self, ids: Vec<LaneId>, joined: Result<Joined>) {
        let transaction = self
            .transaction
            .as_mut()
            .expect("only a transaction is joined");
        let began = transaction.joining.take();
        let Joined {
            incarnation,
            refused,
        } = match joined {
            Ok(joined) => joined,
            Err(error) => {
                self.shut();
                let cause = format!("cannot add partitions to the transaction: {error}");
                return self.effects.notices.push_back(Notice::Broken(cause));
            }
        };
        if refused.len() < ids.len() && !std::mem::replace(&mut transaction.is_open, true) {
            transaction.opening_time = began.map_or(Duration::ZERO, |began| began.elapsed());
        }
        for id in ids {
            let lane = self.lanes.get(id);
            match refused.iter().find(|(own, _)| own == lane.partition()) {
                Some((_, error)) => lane.stay_out(error, &mut self.effects),
                None => lane.enter(incarnation),
            }
            self.schedule(id);
        }
    }
}
