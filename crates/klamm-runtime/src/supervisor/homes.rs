//! What the units of one connector share on a worker.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use klamm_api::host::MemoryPool;
use klamm_api::{Budget, Settings};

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
pub(crate) struct Homes(Mutex<BTreeMap<Arc<str>, Home>>);

impl Homes {
    pub fn open(&self, name: &Arc<str>, memory: &MemoryPool) -> Home {
        lock(&self.0)
            .entry(name.clone())
            .or_insert_with(|| Home {
                board: Board::new(name),
                budget: memory.share(),
                published: Arc::default(),
            })
            .clone()
    }

    pub fn retain(&self, keep: impl Fn(&Arc<str>) -> bool) {
        lock(&self.0).retain(|name, _| keep(name));
    }

    pub fn snapshot(&self) -> Vec<ConnectorStatus> {
        let snapshot = |home: &Home| ConnectorStatus {
            memory_bytes: home.budget.used(),
            ..home.board.snapshot()
        };
        lock(&self.0).values().map(snapshot).collect()
    }
}
