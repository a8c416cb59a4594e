//! `klamm` with plugins that the end-to-end tests can watch and break.

mod batches;
mod chain;
mod numbers;
mod provider;
mod recorder;
mod script;

use std::process::ExitCode;

use klamm::Registry;

fn main() -> ExitCode {
    klamm::run(|registry| {
        let copies = [add::<0>, add::<1>, add::<2>, add::<3>, add::<4>, add::<5>];
        let registry = copies.iter().fold(registry, |registry, add| add(registry));
        registry.with_source::<numbers::Connector<0>, batches::Task>(
            "test.BatchesConnector",
            "test.BatchesTask",
        )
    })
}

/// A constructor gets no settings, so a test that breaks one takes a copy of the class for itself.
fn add<const COPY: usize>(registry: Registry) -> Registry {
    let class = |name: &str| -> &'static str { format!("test.{name}{COPY}").leak() };
    registry
        .with_source::<numbers::Connector<COPY>, numbers::Task<COPY>>(
            class("connector"),
            class("task"),
        )
        .with_sink::<numbers::Connector<COPY>, recorder::Task<COPY>>(
            class("sink"),
            class("sinkTask"),
        )
        .with_predicate::<chain::Always<COPY>>(class("predicate"))
        .with_converter::<chain::Suffix<COPY>>(class("converter"))
        .with_transform::<chain::Pass<COPY>>(class("transform"))
        .with_provider::<provider::Echo<COPY>>(class("provider"))
}
