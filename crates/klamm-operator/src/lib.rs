//! Klamm's Kubernetes resources, their conversion and their controllers. Internal to Klamm, with no stable API.
//!
//! A pass over a resource fetches, validates, builds and applies. `model` and `manifests` are the two pure steps.

mod api;
pub mod convert;
mod crds;
mod lease;
mod manifests;
pub mod model;
mod operator;
mod pass;
mod resource;
mod rest;
mod telemetry;
mod watch;
mod yaml;

pub use self::crds::crds;
pub use self::operator::{Operator, Options};
pub use self::resource::{Kind, State};
