//! The rights that a flow's connector needs. The right to create a topic shows when its creation is rehearsed.

use std::sync::Arc;

use klamm_kafka::{Operation, ResourceType, Right};

use super::{Outlook, Topic};
use crate::MirrorConfig;
use crate::checkpoint::CheckpointConfig;
use crate::heartbeat::HeartbeatConfig;
use crate::source::Start;

/// Which of a flow's clients needs a right.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Consumer,
    SourceAdmin,
    TargetAdmin,
    Producer,
}

#[derive(Debug, Clone)]
pub struct Need {
    pub right: Right,
    /// Completes "needed to".
    pub purpose: &'static str,
    /// Whether something fails without it. Otherwise records are copied all the same.
    pub is_essential: bool,
}

/// What the producer of heartbeats needs.
pub fn heartbeat_needs(config: &HeartbeatConfig) -> Vec<Need> {
    let write = Need {
        right: Right {
            resource: ResourceType::TOPIC,
            name: config.topic.name.clone(),
            operation: Operation::WRITE,
        },
        purpose: "write heartbeats",
        is_essential: true,
    };
    Vec::from_iter(config.interval.map(|_| write))
}

/// What the checkpoint connector needs for these selected groups. The source lists only those that it may describe.
pub fn checkpoint_needs(
    config: &CheckpointConfig,
    groups: &[Arc<str>],
    topics: &[Topic],
) -> Vec<(Role, Need)> {
    use Role::{Producer, SourceAdmin, TargetAdmin};

    let topic = |role, name: &str, operation, is_essential, purpose| {
        let right = Right {
            resource: ResourceType::TOPIC,
            name: name.into(),
            operation,
        };
        (
            role,
            Need {
                right,
                purpose,
                is_essential,
            },
        )
    };
    let mirror = &config.mirror;
    let mut needs = vec![
        topic(
            Producer,
            &config.topic.name,
            Operation::WRITE,
            true,
            "write checkpoints",
        ),
        topic(
            TargetAdmin,
            &config.topic.name,
            Operation::READ,
            false,
            "fail over without the source",
        ),
        topic(
            TargetAdmin,
            &mirror.map_topic,
            Operation::READ,
            true,
            "translate offsets",
        ),
    ];
    needs.extend(mirror.offset_syncs.iter().map(|syncs| {
        let (side, name) = &syncs.read_from;
        let role = side.choose(SourceAdmin, TargetAdmin);
        topic(
            role,
            name,
            Operation::READ,
            false,
            "translate offsets in what Java has copied",
        )
    }));
    if config.sync_interval.is_some() {
        const PURPOSE: &str = "sync group offsets";
        let copies = topics
            .iter()
            .filter(|own| !matches!(own.outlook, Outlook::NotSelected(_)));
        needs.extend(
            copies.map(|own| topic(TargetAdmin, &own.remote, Operation::READ, true, PURPOSE)),
        );
        for group in groups {
            let (role, mut need) = topic(TargetAdmin, group, Operation::READ, true, PURPOSE);
            need.right.resource = ResourceType::GROUP;
            needs.push((role, need));
        }
    }
    needs
}

/// Those of `topics` that are selected decide which resources the needs name.
pub fn needs(config: &MirrorConfig, topics: &[Topic]) -> Vec<(Role, Need)> {
    use Outlook::{Created, Exists, Grows, Refused, Selected, Unreadable, Unusable};
    use Role::{Consumer, Producer, SourceAdmin, TargetAdmin};

    let those = |name: fn(&Topic) -> &Arc<str>, wanted: fn(&Outlook) -> bool| {
        let topics = topics.iter().filter(|topic| wanted(&topic.outlook));
        Vec::from_iter(topics.map(|topic| (ResourceType::TOPIC, name(topic).clone())))
    };
    let originals = |wanted| those(|topic| &topic.name, wanted);
    let copies = |wanted| those(|topic| &topic.remote, wanted);
    let all: fn(&Outlook) -> bool = |outlook| match outlook {
        Selected | Exists | Grows(_) | Created(_) | Refused(_) | Unreadable(_) | Unusable(_) => {
            true
        }
        Outlook::NotSelected(_) | Outlook::Endless => false,
    };
    let new: fn(&Outlook) -> bool =
        |outlook| matches!(outlook, Created(_) | Refused(_) | Unreadable(_));
    let present: fn(&Outlook) -> bool = |outlook| matches!(outlook, Exists | Grows(_));
    let short: fn(&Outlook) -> bool = |outlook| matches!(outlook, Grows(_));

    let cluster = || vec![(ResourceType::CLUSTER, Arc::from(Right::CLUSTER))];
    let start_group = match &config.start {
        Some(Start::Group(group)) => vec![(ResourceType::GROUP, Arc::from(group.as_str()))],
        _ => Vec::new(),
    };
    let syncs_configs = config.config_sync_interval.is_some();
    let syncs_acls = config.acl_sync_interval.is_some();

    // Whether the flow needs it, who does, on what, the operation, whether it is essential, and what for.
    #[rustfmt::skip]
    let entries = [
        (true, Consumer, originals(all), Operation::READ, true, "read its records"),
        (true, Consumer, start_group, Operation::DESCRIBE, true, "start where it stands"),
        (true, SourceAdmin, originals(new), Operation::DESCRIBE_CONFIGS, true, "create its copy"),
        (true, SourceAdmin, originals(present), Operation::DESCRIBE_CONFIGS, false, "compare its configs with its copy's"),
        (true, Producer, copies(all), Operation::WRITE, true, "write its records"),
        (true, Producer, copies(all), Operation::DESCRIBE_CONFIGS, false, "learn its size limit and timestamp type"),
        (true, TargetAdmin, copies(short), Operation::ALTER, true, "add partitions"),
        (syncs_configs, TargetAdmin, copies(all), Operation::ALTER_CONFIGS, false, "sync its configs"),
        (syncs_acls, SourceAdmin, cluster(), Operation::DESCRIBE, false, "sync ACLs"),
        (syncs_acls, TargetAdmin, cluster(), Operation::ALTER, false, "sync ACLs"),
    ];

    let mut needs = Vec::new();
    for (applies, role, resources, operation, is_essential, purpose) in entries {
        for (resource, name) in resources.into_iter().filter(|_| applies) {
            let right = Right {
                resource,
                name,
                operation,
            };
            let need = Need {
                right,
                purpose,
                is_essential,
            };
            needs.push((role, need));
        }
    }
    needs
}
