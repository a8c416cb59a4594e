//! The settings that make the mirror's connectors need rights, which messages about missing ACLs name.

use klamm_api::Settings;
use klamm_kafka::{Operation, Reasons, ResourceType};

use crate::config::STATE_TOPIC;
use crate::policy::HEARTBEATS;
use crate::source::Start;
use crate::{MirrorConfig, Side, map};

const SYNCS_GROUPS: &str = "sync.group.offsets.enabled";

/// For a flow's clients on one of its clusters.
pub(crate) fn on(side: Side, config: &MirrorConfig) -> Reasons {
    let mut all = Reasons::default()
        .any(ResourceType::TOPIC, "topics")
        .any(ResourceType::GROUP, "groups")
        .to(
            Operation::DESCRIBE,
            ResourceType::CLUSTER,
            "sync.topic.acls.enabled",
        )
        .to(
            Operation::ALTER,
            ResourceType::CLUSTER,
            "sync.topic.acls.enabled",
        );
    let syncs = config
        .offset_syncs
        .iter()
        .flat_map(|own| [&own.read_from, &own.write_to]);
    for (_, topic) in syncs.filter(|(home, _)| *home == side) {
        all = all.topic(topic, "emit.offset-syncs.enabled");
    }
    match (side, &config.start) {
        (Side::Source, Some(Start::Group(group))) => all.group(group, "klamm.start.group"),
        (Side::Source, _) => all,
        (Side::Target, _) => all
            .to(
                Operation::ALTER_CONFIGS,
                ResourceType::TOPIC,
                "sync.topic.configs.enabled",
            )
            .to(
                Operation::DESCRIBE_CONFIGS,
                ResourceType::CLUSTER,
                "replication.factor",
            )
            .topic(&config.state_topic, STATE_TOPIC)
            .topic(&config.map_topic, map::topic::KEY)
            .topic(
                &config.policy.checkpoints_topic(),
                "emit.checkpoints.enabled",
            ),
    }
}

/// What a checkpoint task adds on the target.
pub(crate) fn of_group_sync() -> Reasons {
    Reasons::default()
        .any(ResourceType::GROUP, SYNCS_GROUPS)
        .to(Operation::READ, ResourceType::TOPIC, SYNCS_GROUPS)
}

/// For the producer that the runtime gives a source or checkpoint connector.
pub fn of_copies(settings: &Settings) -> Reasons {
    MirrorConfig::parse(settings).map_or_else(|_| Reasons::default(), |own| on(Side::Target, &own))
}

/// For the clients of a heartbeat connector.
pub fn of_heartbeats(_: &Settings) -> Reasons {
    Reasons::default().topic(HEARTBEATS, "emit.heartbeats.enabled")
}
