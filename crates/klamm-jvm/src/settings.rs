//! A worker's settings about Java.

use std::path::PathBuf;
use std::time::Duration;

use klamm_api::{SettingError, Settings};

pub const HEAP: &str = "klamm.java.heap.bytes";
const GRACE: &str = "task.shutdown.graceful.timeout.ms";
const CALL_TIMEOUT: &str = "klamm.plugin.call.timeout.ms";
const LEAST_HEAP: usize = 16 << 20;

#[derive(Debug, Clone)]
pub struct JavaSettings {
    pub plugin_path: Vec<PathBuf>,
    pub discovery: &'static str,
    pub home: Option<PathBuf>,
    pub kafka_libs: Option<PathBuf>,
    /// The classes that go before native plugins of the same name.
    pub preferred: Vec<String>,
    /// Of each JVM, unless its connector says otherwise.
    pub heap_bytes: usize,
    /// Of the connectors' JVMs together.
    pub total_heap_bytes: Option<usize>,
    pub options: Vec<String>,
    /// How long a plugin may take to stop before it is interrupted, and after that before its JVM is killed.
    pub grace: Duration,
    pub kill_after: Duration,
    /// The deadline of a call that cannot be cancelled.
    pub call_timeout: Duration,
    /// Some plugins find the worker's Kafka settings by looking for this among the JVM's arguments.
    pub worker_file: Option<PathBuf>,
}

impl JavaSettings {
    pub fn reads(key: &str) -> bool {
        key.starts_with("plugin.")
            || key.starts_with("klamm.java.")
            || [GRACE, CALL_TIMEOUT].contains(&key)
    }

    pub fn parse(settings: &Settings) -> Result<Self, SettingError> {
        let list = |key| {
            let items = settings.list(key).unwrap_or_default().into_iter();
            items.filter(|item| !item.is_empty())
        };
        let path = |key| settings.text(key).filter(|own| !own.is_empty());
        let millis = |key, default: u64| {
            let given = settings.integer(key, 0..=i64::MAX as u64)?;
            Ok(Duration::from_millis(
                given.unwrap_or(default).min(u32::MAX.into()),
            ))
        };
        let modes = ["only_scan", "hybrid_warn", "hybrid_fail", "service_load"];
        let discovery = settings.choice("plugin.discovery", &modes.map(|own| (own, own)))?;
        let own = settings.text("klamm.java.options").unwrap_or_default();
        let mut options = system_properties(&std::env::var("KAFKA_OPTS").unwrap_or_default());
        options.extend(own.split_whitespace().map(String::from));
        Ok(Self {
            plugin_path: list("plugin.path").map(PathBuf::from).collect(),
            discovery: discovery.unwrap_or("hybrid_warn"),
            home: path("klamm.java.home").map(PathBuf::from),
            kafka_libs: path("klamm.java.kafka.libs").map(PathBuf::from),
            preferred: list("klamm.java.prefer").map(String::from).collect(),
            heap_bytes: heap(settings)?.unwrap_or(512 << 20),
            total_heap_bytes: settings.bytes("klamm.java.total.heap.bytes", LEAST_HEAP)?,
            options,
            grace: millis(GRACE, 5_000)?,
            kill_after: millis("klamm.java.kill.timeout.ms", 30_000)?,
            call_timeout: millis(CALL_TIMEOUT, 30_000)?,
            worker_file: None,
        })
    }
}

pub fn heap(settings: &Settings) -> Result<Option<usize>, SettingError> {
    settings.bytes(HEAP, LEAST_HEAP)
}

/// Those that every JVM can have. An agent's or JMX's port could serve only one.
fn system_properties(kafka_opts: &str) -> Vec<String> {
    let all = kafka_opts.split_whitespace();
    let own = all.filter(|own| own.starts_with("-D") && !own.starts_with("-Dcom.sun.management."));
    own.map(String::from).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn no_port_is_inherited() {
        let all = "-javaagent:jmx.jar=9404 -Dtrust=a  -Dcom.sun.management.jmxremote.port=1 -Xmx2g";
        assert_eq!(super::system_properties(all), ["-Dtrust=a"]);
    }
}
