//! Keeps what runs on this worker equal to what the config topic and the group ask for.
//!
//! Each unit of work runs as a Tokio task of its own, so nothing here waits on a plugin or a cluster.

mod connector;
mod homes;
mod plan;
mod publish;
mod task;
mod unit;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{mpsc, oneshot, watch};
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep_until, timeout};
use tokio_util::sync::CancellationToken;
use tracing::Instrument;

pub(crate) use self::homes::Homes;
use self::plan::{Spec, Wish};
use self::unit::{Handle, Unit};
use crate::Work;
use crate::clock::pause_for;
use crate::group::{Occupancy, Standing};
use crate::store::{Phase, Snapshot};
use crate::worker::{STATUS_PATIENCE, Services};

const PAUSE_PER_UNIT: Duration = Duration::from_micros(50);

/// Asks for one unit to be started anew. The answer says whether it runs here, once the old run has ended.
pub(crate) struct Order {
    pub work: Work,
    pub done: oneshot::Sender<bool>,
}

struct Slot {
    spec: Spec,
    handle: Handle,
    stop: CancellationToken,
    /// Ends it at once, with no drain and no last commit.
    evict: CancellationToken,
    /// The config offset at which it was last known to be current.
    current_at: i64,
    waiting: Vec<oneshot::Sender<bool>>,
}

pub(crate) struct Supervisor {
    services: Arc<Services>,
    slots: BTreeMap<Work, Slot>,
    /// Each says whether its last positions were stored.
    runs: JoinSet<(Work, bool)>,
    /// Restart requests up to this offset are served, or were made before this worker started.
    served: i64,
}

impl Supervisor {
    pub fn new(services: Arc<Services>) -> Self {
        Self {
            served: services.configs.snapshot().offset,
            services,
            slots: BTreeMap::new(),
            runs: JoinSet::new(),
        }
    }

    /// Returns after `stop`, saying whether every task stored its last positions.
    pub async fn run(
        mut self,
        mut orders: mpsc::Receiver<Order>,
        stop: &CancellationToken,
    ) -> bool {
        let services = self.services.clone();
        let (mut snapshots, mut standings) =
            (services.configs.watch(), services.standing.subscribe());
        let mut clean = true;
        loop {
            let (snapshot, mut standing) = (
                snapshots.borrow_and_update().clone(),
                standings.borrow_and_update().clone(),
            );
            let draining = stop.is_cancelled();
            if draining {
                standing.work.clear();
            }
            let evict_at = self.reconcile(&snapshot, &standing);
            if draining && self.slots.is_empty() {
                return clean;
            }
            drop((snapshot, standing));
            if let Some(pause) = pause_for(self.slots.len(), PAUSE_PER_UNIT) {
                // An eviction cannot wait.
                let mut own = services.standing.subscribe();
                let _ = timeout(pause, own.wait_for(|now| now.evict_at.is_some())).await;
            }
            tokio::select! {
                () = stop.cancelled(), if !draining => {}
                _ = snapshots.changed() => {}
                _ = standings.changed() => {}
                Some(ended) = self.runs.join_next() => {
                    let mut ended = Some(ended);
                    while let Some((work, stored)) = ended.map(|ended| ended.expect("a run catches its panics")) {
                        clean &= stored || !draining || services.config.companions.contains_key(&work.connector);
                        self.slots.remove(&work).into_iter().flat_map(|slot| slot.waiting).for_each(|done| _ = done.send(true));
                        ended = self.runs.try_join_next();
                    }
                }
                Some(first) = orders.recv() => {
                    let others = std::iter::from_fn(|| orders.try_recv().ok());
                    [first].into_iter().chain(others).for_each(|order| self.take(order, draining));
                }
                started = services.statuses.started_connectors() => {
                    let tasks = self.slots.iter().filter(|(work, _)| work.task.is_some() && started.contains(&work.connector));
                    tasks.for_each(|(_, slot)| slot.handle.recheck.notify_one());
                }
                () = sleep_until(evict_at.unwrap_or_else(Instant::now)), if evict_at.is_some() => {}
            }
        }
    }

    fn take(&mut self, Order { work, done }: Order, draining: bool) {
        match self.slots.get_mut(&work) {
            Some(slot) => {
                slot.stop.cancel();
                slot.waiting.retain(|other| !other.is_closed());
                slot.waiting.push(done);
            }
            None => {
                _ = done.send(!draining && self.services.standing.borrow().work.contains(&work))
            }
        }
    }

    /// Returns when to look again if nothing else happens.
    fn reconcile(&mut self, snapshot: &Snapshot, standing: &Standing) -> Option<Instant> {
        let is_mirror = self.services.config.own_connectors.is_some();
        let wish = |work: &Work| plan::wish(work, snapshot, standing, is_mirror);
        let evicts = standing.evict_at.is_some_and(|at| at <= Instant::now());
        let mut settled = snapshot.offset;
        for (work, slot) in &mut self.slots {
            let restarts = snapshot
                .connectors
                .get(&work.connector)
                .into_iter()
                .flat_map(|connector| &connector.restarts);
            let mut restarts = restarts.filter(|(_, version)| **version > self.served);
            if restarts.any(|(restart, _)| restart.selects(work, slot.handle.has_failed())) {
                self.services
                    .statuses
                    .put(work, Phase::Restarting, None, None);
                slot.stop.cancel();
            }
            match wish(work) {
                Some(Wish { spec, paused, .. }) if spec == slot.spec => {
                    slot.handle
                        .paused
                        .send_if_modified(|now| std::mem::replace(now, paused) != paused);
                }
                _ => slot.stop.cancel(),
            }
            let commit = plan::task_version(work, snapshot);
            (slot.handle.commit).send_if_modified(|old| std::mem::replace(old, commit) != commit);
            if work.task.is_none() || commit == Some(slot.spec.version) {
                slot.current_at = snapshot.offset;
            }
            settled = settled.min(slot.current_at);
            if evicts {
                slot.evict.cancel();
            }
        }
        self.served = snapshot.offset;
        for work in &standing.work {
            if let Some(wish) =
                wish(work).filter(|wish| wish.may_start && !self.slots.contains_key(work))
            {
                self.start(work, wish, snapshot);
            }
        }
        if !is_mirror {
            let is_used = |name: &Arc<str>| {
                self.slots
                    .range(Work::instance(name.clone())..)
                    .next()
                    .is_some_and(|(work, _)| work.connector == *name)
            };
            self.services.homes.retain(|name| {
                is_used(name) || standing.work.iter().any(|work| work.connector == *name)
            });
        }
        let occupancy = Occupancy {
            offset: snapshot.offset,
            settled,
            busy: self.slots.keys().cloned().collect(),
        };
        self.services
            .occupancy
            .send_if_modified(|old| std::mem::replace(old, occupancy) != *old);
        standing.evict_at.filter(|_| !evicts)
    }

    fn start(&mut self, work: &Work, wish: Wish, snapshot: &Snapshot) {
        let (stop, evict) = (CancellationToken::new(), CancellationToken::new());
        let (services, home) = (
            self.services.clone(),
            self.services
                .homes
                .open(&work.connector, &self.services.memory),
        );
        let (unit, handle) = Unit::new(
            services.clone(),
            work.clone(),
            home.clone(),
            watch::Sender::new(wish.paused),
            stop.clone(),
        );
        handle
            .commit
            .send_replace(plan::task_version(work, snapshot));
        let mut connector = snapshot.connectors[&work.connector].clone();
        // A task runs on the settings of its commit, which is what the decision to commit again compares with.
        if let Some(tasks) = connector.tasks.as_ref().filter(|_| work.task.is_some()) {
            connector.settings = tasks.applied.clone();
        }
        let (own, evicted) = (work.clone(), evict.clone());
        let run = async move {
            let stored = evicted
                .run_until_cancelled(unit.run(connector))
                .await
                .unwrap_or(false);
            home.board.remove(own.task);
            let (snapshot, stays) = (
                services.configs.snapshot(),
                services.standing.borrow().work.contains(&own),
            );
            services.statuses.release(&own, snapshot.has(&own));
            // The next owner's status must come after this one.
            if !stays {
                services.statuses.flush(STATUS_PATIENCE).await;
            }
            (own, stored)
        };
        // A mirror's logs name the flow, which says more.
        let span = match self.services.config.own_connectors {
            Some(_) => tracing::Span::current(),
            None => tracing::info_span!("work", connector = %work.connector, task = work.task),
        };
        self.runs.spawn(run.instrument(span));
        self.slots.insert(
            work.clone(),
            Slot {
                spec: wish.spec,
                handle,
                stop,
                evict,
                current_at: snapshot.offset,
                waiting: Vec::new(),
            },
        );
    }
}
