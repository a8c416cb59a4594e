//! The mirror connectors, and flows from `mm2.properties`.

mod acls;
pub mod check;
mod config;
mod filter;
pub mod flows;
pub mod heartbeat;
mod internal;
mod policy;
pub mod source;
pub mod verify;
mod wire;

pub use config::{MirrorConfig, OffsetReset};
pub use filter::Verdict;
pub use flows::{Flow, Notice, Plan};
pub use policy::ReplicationPolicy;
