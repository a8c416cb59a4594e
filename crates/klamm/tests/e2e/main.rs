//! The `klamm` binary between real Kafka clusters.
//!
//! All subjects are in one test binary, so that they share its clusters.

mod api;
mod batches;
mod checking;
mod cli;
mod completions;
mod conformance;
mod copying;
mod dashboard;
mod decisions;
mod direct;
mod exactly_once;
mod faults;
mod followers;
mod groups;
mod handover;
mod heartbeats;
mod java;
mod kubernetes;
mod lag;
mod limits;
mod logs;
mod merging;
mod metrics;
mod old_brokers;
mod plugins;
mod positions;
mod read_only;
mod refusals;
mod rights;
mod scripts;
mod security;
mod source_loss;
mod starting;
mod support;
mod syncing;
mod topics;
mod topologies;
mod traffic;
mod transforming;
mod translation;
mod troubles;
mod verifying;
mod worker;
