//! How far a check has come, for another thread to show.

use std::sync::{Mutex, MutexGuard, PoisonError};

#[derive(Debug, Clone, Default)]
pub struct Stage {
    pub partitions_done: usize,
    pub partitions: usize,
    /// The partition at hand.
    pub name: String,
    /// Its offsets on both sides.
    pub offsets_read: u64,
    pub offsets: u64,
    /// Whether it waits for the mirror.
    pub waiting: bool,
}

#[derive(Debug, Default)]
pub struct Progress(Mutex<Stage>);

impl Progress {
    pub fn stage(&self) -> Stage {
        self.lock().clone()
    }

    fn lock(&self) -> MutexGuard<'_, Stage> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn begin(&self, name: String, partitions_done: usize, partitions: usize) {
        *self.lock() = Stage {
            name,
            partitions_done,
            partitions,
            ..Stage::default()
        };
    }

    pub(super) fn expect(&self, offsets: i64) {
        self.lock().offsets += offsets.max(0) as u64;
    }

    pub(super) fn advance(&self, offsets: i64) {
        self.lock().offsets_read += offsets.max(0) as u64;
    }

    pub(super) fn wait(&self) {
        self.lock().waiting = true;
    }
}
