//! The connector's settings, as the REST API lists them.

use klamm_api::Definition;
use klamm_api::Importance::{self, High, Low};
use klamm_api::SettingType::{self, Boolean, Class, List, Long, Short};

use crate::source;

/// The keys that the source connector has too.
const SHARED: &str = "enabled source.cluster.alias target.cluster.alias admin.timeout.ms replication.policy.class \
    replication.policy.separator replication.policy.internal.topic.separator.enabled forwarding.admin.class \
    topics topics.exclude topic.filter.class offset-syncs.topic.location \
    source.cluster.bootstrap.servers target.cluster.bootstrap.servers";

#[rustfmt::skip]
const OWN: &[(&str, SettingType, Importance, &str, &str)] = &[
    ("groups", List, High, ".*",
        "Java regular expressions. A consumer group is followed if one of them matches its whole name."),
    ("groups.exclude", List, High, "console-consumer-.*,connect-.*,__.*",
        "Patterns of groups that are not followed, even if `groups` selects them."),
    ("group.filter.class", Class, Low, "org.apache.kafka.connect.mirror.DefaultGroupFilter",
        "The default, or a Java class that chooses the groups."),
    ("refresh.groups.enabled", Boolean, Low, "true",
        "With false, groups are looked for only at the start."),
    ("refresh.groups.interval.seconds", Long, Low, "60",
        "The time between two looks for groups. A negative number turns them off."),
    ("emit.checkpoints.enabled", Boolean, Low, "true",
        "Must be true while the connector is enabled."),
    ("emit.checkpoints.interval.seconds", Long, Low, "60",
        "The time between two rounds of checkpoints. With a negative number, the connector runs no tasks."),
    ("sync.group.offsets.enabled", Boolean, Low, "false",
        "With true, groups that have no members on the target are moved forward to their translated offsets."),
    ("sync.group.offsets.interval.seconds", Long, Low, "60",
        "The time between two syncs of group offsets. A negative number turns them off."),
    ("checkpoints.topic.replication.factor", Short, Low, "3",
        "How many replicas the checkpoints topic gets. -1 leaves it to the target."),
];

pub(crate) fn all() -> Vec<Definition> {
    let mut all = source::definitions::all();
    all.retain(|definition| SHARED.split(' ').any(|name| name == definition.name()));
    all.extend(OWN.iter().map(|(name, kind, importance, default, text)| {
        Definition::new(name, *kind, *importance, text).with_default(default)
    }));
    all
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;
    use crate::checkpoint::CheckpointConfig;
    use crate::checkpoint::config::tests::settings;

    #[test]
    fn the_listed_defaults_are_the_real_ones() {
        for bare in [
            settings(&[]),
            settings(&[("sync.group.offsets.enabled", "true")]),
        ] {
            let mut listed = bare.clone();
            for definition in all() {
                let value = definition.read(&bare).unwrap();
                listed.extend(value.map(|value| (definition.name(), value)));
            }
            let [listed, bare] = [listed, bare].map(|settings| {
                let own = CheckpointConfig::parse(&settings).unwrap();
                let groups = ["g", "connect-g", "console-consumer-1", "__g"];
                let selected = own.groups.select(groups.map(Into::into).into());
                (
                    selected.now_or_never().unwrap().unwrap(),
                    [own.refresh_interval, own.emit_interval, own.sync_interval],
                    own.topic.replication_factor,
                )
            });
            assert_eq!(listed, bare);
        }
    }
}
