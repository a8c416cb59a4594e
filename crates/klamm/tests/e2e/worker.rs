//! `klamm worker`, alone and beside Java.

mod avro;
mod chain;
mod clients;
mod differential;
mod exactly_once;
pub mod failed_writes;
pub mod guard;
mod lifecycle;
mod membership;
mod mirroring;
mod moved_source;
pub mod numbers;
mod peers;
mod providers;
mod publishing;
mod python;
pub mod rig;
mod secrets;
pub mod sinks;
mod standalone;
mod start_up;
mod surface;
