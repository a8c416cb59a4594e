//! Java classes that would have to live inside the worker's own Kafka clients, which are not Java.

use klamm_api::{SettingError, Settings};

/// Each key, what it names, and the classes that ask for nothing more than Klamm does anyway.
const POINTS: [(&str, &str, &[&str]); 4] = [
    ("interceptor.classes", "an interceptor", &[]),
    (
        "partitioner.class",
        "a partitioner",
        &["org.apache.kafka.clients.producer.internals.DefaultPartitioner"],
    ),
    (
        "metric.reporters",
        "a metrics reporter",
        &["org.apache.kafka.common.metrics.JmxReporter"],
    ),
    ("security.providers", "a security provider", &[]),
];

pub(super) fn refuse_in_worker(settings: &Settings) -> Result<(), SettingError> {
    refuse(settings, &["", "producer.", "consumer.", "admin."])
}

/// The mirror's connectors judge these keys themselves: their records already have a partition.
pub(super) fn refuse_in_connector(class: &str, settings: &Settings) -> Result<(), SettingError> {
    if class.starts_with("org.apache.kafka.connect.mirror.") {
        return Ok(());
    }
    let prefixes = [
        "producer.override.",
        "consumer.override.",
        "admin.override.",
    ];
    refuse(settings, &prefixes)
}

fn refuse(settings: &Settings, prefixes: &[&str]) -> Result<(), SettingError> {
    for prefix in prefixes {
        for (name, what, harmless) in POINTS {
            let key = format!("{prefix}{name}");
            let classes = settings.list(&key).unwrap_or_default();
            if let Some(class) = classes.iter().find(|class| !harmless.contains(class)) {
                let cause =
                    format!("{class} is not supported: {what} cannot run in Klamm's Kafka clients");
                return Err(SettingError::new(key, cause));
            }
        }
    }
    Ok(())
}
