//! The converter beside a real registry, a real Java converter, and registries that misbehave.

mod access;
mod evolution;
mod faults;
mod hostile;
mod java;
mod mapping;
mod registry;
mod round_trip;
mod support;

#[allow(dead_code)]
#[path = "../../../klamm-plugins/tests/differential/generator.rs"]
mod generator;
#[allow(dead_code)]
#[path = "../../../klamm-plugins/tests/differential/tagged.rs"]
mod tagged;
