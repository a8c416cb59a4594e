//! Java plugins, in the JVMs that a worker starts.

mod debezium;
mod discovery;
mod faults;
mod jdbc;
mod loading;
mod policies;
mod registry;
mod sinks;
mod sources;
mod stages;
mod validation;

use std::path::Path;

use klamm_testkit::kafka_libs;

/// The lines of a worker that finds Java plugins in these `plugin.path` entries.
pub fn java_lines(entries: &[&Path]) -> String {
    let entries: Vec<_> = entries.iter().map(|path| path.to_string_lossy()).collect();
    format!(
        "plugin.path={}
klamm.java.kafka.libs={}
klamm.java.kill.timeout.ms=2000
klamm.java.options=-XX:TieredStopAtLevel=1",
        entries.join(","),
        kafka_libs().display()
    )
}
