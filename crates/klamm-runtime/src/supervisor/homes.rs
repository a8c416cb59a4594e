//! What the units of one connector share on a worker.

use std::collections::{BTreeMap, VecDeque};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use klamm_api::host::MemoryPool;
use klamm_api::{Budget, Settings};
use tokio::sync::watch;
use tokio::time::Instant;

use crate::lock;
use crate::status::{Board, ConnectorStatus};

/// How long the totals of a connector outlast its work here, so that what it lost at the end is still seen.
const AFTERLIFE: Duration = Duration::from_secs(3600);
const MOST_DEPARTED: usize = 256;

#[derive(Clone)]
pub(crate) struct Home {
    pub board: Board,
    pub budget: Budget,
    /// The resolved settings of the last instance here whose tasks were stored.
    pub published: Arc<Mutex<Option<Settings>>>,
}

#[derive(Default)]
pub(crate) struct Homes {
    homes: Mutex<BTreeMap<Arc<str>, Home>>,
    /// Oldest first. It is locked after `homes`.
    departed: Mutex<VecDeque<(Instant, Arc<str>, Board)>>,
    /// For each connector, the version of the latest settings whose instance has stored its tasks, or will not.
    served: watch::Sender<BTreeMap<Arc<str>, i64>>,
}

impl Homes {
    pub fn open(&self, name: &Arc<str>, memory: &MemoryPool) -> Home {
        lock(&self.homes)
            .entry(name.clone())
            .or_insert_with(|| Home {
                board: self.recall(name).unwrap_or_else(|| Board::new(name)),
                budget: memory.share(),
                published: Arc::default(),
            })
            .clone()
    }

    fn recall(&self, name: &Arc<str>) -> Option<Board> {
        let mut departed = self.recent();
        let place = departed.iter().position(|(_, own, _)| own == name)?;
        departed.remove(place).map(|(.., board)| board)
    }

    fn recent(&self) -> MutexGuard<'_, VecDeque<(Instant, Arc<str>, Board)>> {
        let mut departed = lock(&self.departed);
        let excess = departed.len().saturating_sub(MOST_DEPARTED);
        departed.drain(..excess);
        departed.retain(|(at, ..)| at.elapsed() < AFTERLIFE);
        departed
    }

    pub fn departed(&self) -> Vec<ConnectorStatus> {
        let departed = self.recent();
        departed
            .iter()
            .map(|(.., board)| board.snapshot())
            .collect()
    }

    pub fn retain(&self, keep: impl Fn(&Arc<str>) -> bool) {
        lock(&self.homes).retain(|name, home| {
            let stays = keep(name);
            if !stays {
                (self.recent()).push_back((Instant::now(), name.clone(), home.board.clone()));
            }
            stays
        });
        self.served.send_if_modified(|served| {
            served.retain(|name, _| keep(name));
            false
        });
    }

    pub fn note_served(&self, name: &Arc<str>, version: i64) {
        self.served
            .send_if_modified(|served| served.insert(name.clone(), version) != Some(version));
    }

    pub fn watch_served(&self) -> watch::Receiver<BTreeMap<Arc<str>, i64>> {
        self.served.subscribe()
    }

    /// The records and bytes that each connector has copied.
    pub fn counts(&self) -> BTreeMap<Arc<str>, (u64, u64)> {
        let homes = lock(&self.homes);
        let counts = homes
            .iter()
            .map(|(name, home)| (name.clone(), home.board.counts()));
        counts.collect()
    }

    pub fn snapshot(&self) -> Vec<ConnectorStatus> {
        let snapshot = |home: &Home| ConnectorStatus {
            memory_bytes: home.budget.used(),
            memory_limit_bytes: home.budget.size(),
            ..home.board.snapshot()
        };
        lock(&self.homes).values().map(snapshot).collect()
    }
}
