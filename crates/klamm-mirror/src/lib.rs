//! The mirror connectors, and flows from `mm2.properties`.

mod acls;
pub mod check;
pub mod checkpoint;
mod config;
pub mod failover;
mod filter;
pub mod flows;
mod follower;
pub mod heartbeat;
mod identity;
mod internal;
mod java;
mod map;
mod patience;
mod policy;
pub mod reasons;
pub mod source;
mod syncs;
pub mod translate;
pub mod verify;
mod wire;

pub use config::{MirrorConfig, OffsetReset};
pub use filter::Verdict;
pub use flows::{Flow, Notice, Plan};
pub use java::{Java, Known, names_java_class};
pub use policy::ReplicationPolicy;
pub use syncs::{OffsetSyncs, Side};
