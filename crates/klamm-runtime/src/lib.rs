//! The worker: supervision, the plugin guard, the source loop and the offset store.
//! Internal to Klamm, with no stable API.

mod config;
mod guard;
mod offsets;
mod producer;
mod source;
pub mod status;
mod supervisor;
mod worker;

pub use config::{ConnectorConfig, WorkerConfig};
pub use guard::Registry;
pub use worker::{Resources, StatusReader, Worker};

/// Locks a mutex whose data stays usable whatever a panicking holder was doing.
fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex
        .lock()
        .unwrap_or_else(std::sync::PoisonError::into_inner)
}
