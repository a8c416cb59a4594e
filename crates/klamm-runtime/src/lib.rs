//! The worker: its stores, its membership, supervision, the plugin guard and the source and sink loops.
//! Internal to Klamm, with no stable API.

mod clock;
mod config;
pub mod control;
pub mod footprint;
mod group;
mod guard;
mod launch;
mod loggers;
mod producer;
mod secrets;
mod sink;
mod source;
pub mod status;
mod store;
pub mod summary;
mod supervisor;
pub mod validation;
mod work;
mod worker;

pub use config::{DISTRIBUTED_KEYS, OFFSETS_FILE, WorkerConfig, check_connector, try_plugins};
pub use control::{Control, ControlError, Courier};
pub use group::Signature;
pub use guard::{ForeignPlugin, PLUGIN_VERSION, PluginKind, Registry, resolve_file};
pub use klamm_kafka::now_ms;
pub use loggers::{Level, Logger, Loggers};
pub use secrets::Secrets;
pub use store::{Phase, Restart, Status, TargetState};
pub use work::Work;
pub use worker::{Identity, IdleWorker, Resources, Worker};

/// Locks a mutex whose data stays usable whatever a panicking holder was doing.
fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex
        .lock()
        .unwrap_or_else(std::sync::PoisonError::into_inner)
}
