//! What the units of one connector share on a worker.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use klamm_api::host::MemoryPool;
use klamm_api::{Budget, Settings};
use tokio::sync::watch;

use crate::lock;
use crate::status::{Board, ConnectorStatus};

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
    /// For each connector, the version of the latest settings whose instance has stored its tasks, or will not.
    served: watch::Sender<BTreeMap<Arc<str>, i64>>,
}

impl Homes {
    pub fn open(&self, name: &Arc<str>, memory: &MemoryPool) -> Home {
        lock(&self.homes)
            .entry(name.clone())
            .or_insert_with(|| Home {
                board: Board::new(name),
                budget: memory.share(),
                published: Arc::default(),
            })
            .clone()
    }

    pub fn retain(&self, keep: impl Fn(&Arc<str>) -> bool) {
        lock(&self.homes).retain(|name, _| keep(name));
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

    pub fn snapshot(&self) -> Vec<ConnectorStatus> {
        let snapshot = |home: &Home| ConnectorStatus {
            memory_bytes: home.budget.used(),
            ..home.board.snapshot()
        };
        lock(&self.homes).values().map(snapshot).collect()
    }
}
