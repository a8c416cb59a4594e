//! The settings that make a worker and its connectors need rights, which messages about missing ACLs name.

use klamm_api::Settings;
use klamm_kafka::{Reasons, ResourceType};

use super::delivery::Transactional;

/// For any client of a worker. `connector` has the settings of the one that it works for, if any.
pub(super) fn of_worker(worker: &Settings, connector: &Settings) -> Reasons {
    let mut all = Reasons::default().any(ResourceType::TRANSACTIONAL_ID, Transactional::KEY);
    if let Some(group) = worker.text("group.id") {
        all = all.group(group, "group.id");
    }
    let stores = worker.iter().filter(|(key, _)| key.ends_with(".topic"));
    // Connectors name their topics under keys of their own choice.
    let named = connector.iter().filter(|(key, _)| key.contains("topic"));
    named
        .chain(stores)
        .fold(all, |all, (key, name)| all.topic(name.trim(), key))
}

/// For the clients that read a sink's topics and keep its offsets.
pub(super) fn of_sink(worker: &Settings, sink: &Settings) -> Reasons {
    let is_given =
        |settings: &Settings, key| settings.text(key).is_some_and(|text| !text.is_empty());
    let topics = ["topics.regex"].into_iter().find(|key| is_given(sink, key));
    let groups = [
        (sink, "consumer.override.group.id"),
        (worker, "consumer.group.id"),
    ];
    let group = groups
        .into_iter()
        .find(|(settings, key)| is_given(settings, key));
    Reasons::default()
        .any(ResourceType::TOPIC, topics.unwrap_or("topics"))
        .any(ResourceType::GROUP, group.map_or("name", |(_, key)| key))
}
