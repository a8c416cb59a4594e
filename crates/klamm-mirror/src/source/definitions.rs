//! The connector's settings, as the REST API lists them.

use klamm_api::Definition;
use klamm_api::Importance::{self, High, Low};
use klamm_api::SettingType::{self, Boolean, Class, Int, List, Long, Short};

const TEXT: SettingType = SettingType::String;

enum Absent {
    Required,
    Unset,
    Means(&'static str),
}

use Absent::{Means, Required, Unset};

/// Java's keys in Java's order, then those that Java does not list.
#[rustfmt::skip]
const KEYS: &[(&str, SettingType, Importance, Absent, &str)] = &[
    ("enabled", Boolean, Low, Means("true"),
        "With false, the connector runs no tasks."),
    ("source.cluster.alias", TEXT, High, Required,
        "What the source cluster is called in the names of copied topics and in stored offsets."),
    ("target.cluster.alias", TEXT, High, Means("target"),
        "What the target cluster is called. Topics whose names show that they came from it are not copied."),
    ("admin.timeout.ms", Long, Low, Means("15000"),
        "How long a request about topics, their configs or ACLs may take. It also caps the default time to connect for one."),
    ("replication.policy.class", Class, Low, Means("org.apache.kafka.connect.mirror.DefaultReplicationPolicy"),
        "DefaultReplicationPolicy puts the source's alias before each name. IdentityReplicationPolicy keeps names. \
        Any other class runs in Java."),
    ("replication.policy.separator", TEXT, Low, Means("."),
        "What stands between an alias and a topic's name."),
    ("replication.policy.internal.topic.separator.enabled", Boolean, Low, Means("true"),
        "With false, the names of internal topics have dots whatever the separator is."),
    ("forwarding.admin.class", Class, Low, Means("org.apache.kafka.clients.admin.ForwardingAdmin"),
        "Only the default is supported."),
    ("topics", List, High, Means(".*"),
        "Java regular expressions. A topic is copied if one of them matches its whole name."),
    ("topics.exclude", List, High, Means(r"mm2.*\.internal,.*\.replica,__.*"),
        "Patterns of topics that are not copied, even if `topics` selects them."),
    ("config.properties.exclude", List, High, Means("follower.replication.throttled.replicas,\
        leader.replication.throttled.replicas,message.timestamp.difference.max.ms,\
        log.message.timestamp.before.max.ms,log.message.timestamp.after.max.ms,message.timestamp.type,\
        unclean.leader.election.enable,min.insync.replicas"),
        "Patterns of topic configs that a copy does not take from its source."),
    ("topic.filter.class", Class, Low, Means("org.apache.kafka.connect.mirror.DefaultTopicFilter"),
        "The default, or a Java class that chooses the topics."),
    ("config.property.filter.class", Class, Low, Means("org.apache.kafka.connect.mirror.DefaultConfigPropertyFilter"),
        "The default, or a Java class that chooses the topic configs."),
    ("refresh.topics.enabled", Boolean, Low, Means("true"),
        "With false, topics and partitions are looked for only at the start."),
    ("refresh.topics.interval.seconds", Long, Low, Means("5"),
        "The pause between two looks for topics and partitions. A negative number turns them off."),
    ("sync.topic.configs.enabled", Boolean, Low, Means("true"),
        "With false, a copy takes its source's configs only when it is created."),
    ("sync.topic.configs.interval.seconds", Long, Low, Means("600"),
        "The pause between two syncs of topic configs. A negative number turns them off."),
    ("sync.topic.acls.enabled", Boolean, Low, Means("true"),
        "With true, copies get the literal ACLs of their sources, without the right to write."),
    ("sync.topic.acls.interval.seconds", Long, Low, Means("600"),
        "The pause between two syncs of ACLs. A negative number turns them off."),
    ("replication.factor", Int, Low, Means("2"),
        "How many replicas the topics get that the connector creates. -1 leaves it to the target."),
    ("offset-syncs.topic.replication.factor", Short, Low, Means("3"),
        "How many replicas the topic of offset syncs gets. -1 leaves it to the cluster."),
    ("offset.lag.max", Long, Low, Means("100"),
        "How far apart the newest offset syncs are. Only Java's checkpoint connector depends on them."),
    ("offset-syncs.topic.location", TEXT, Low, Means("source"),
        "The cluster that holds the offset syncs: source or target."),
    ("emit.offset-syncs.enabled", Boolean, Low, Means("true"),
        "With false, offset syncs are neither written nor read."),
    ("heartbeats.replication.enabled", Boolean, Low, Means("true"),
        "With true, heartbeats topics are copied whatever the filters say."),

    ("source.cluster.bootstrap.servers", List, High, Unset,
        "The source's brokers, as host:port. Required unless each of its clients has its own."),
    ("target.cluster.bootstrap.servers", List, High, Unset,
        "The brokers on which topics are created, as host:port. Required unless the admin client has its own."),
    ("use.defaults.from", TEXT, Low, Means("target"),
        "With source, a copy also takes the configs that are mere defaults on the source. With target, a sync \
        removes the copy's own values of those."),
    ("klamm.pinned.topic.configs", List, Low, Unset,
        "Patterns of topic configs that a sync leaves as they are on the target, each as key or as topic/key."),
    ("klamm.max.bytes.per.second", TEXT, Low, Unset,
        "Limits the rate of all tasks together. Takes a unit, as in 32 MiB."),
    ("klamm.on.source.loss", TEXT, Low, Means("continue"),
        "With halt, copying stops when the source has deleted records that were not yet copied."),
    ("klamm.start.time", TEXT, Low, Unset,
        "A partition without a position starts at its first record from this time on, as in 2026-01-31T08:00:00Z."),
    ("klamm.start.group", TEXT, Low, Unset,
        "A partition without a position starts where this consumer group stands on the source."),
    ("klamm.source.read.only", Boolean, Low, Means("false"),
        "With true, nothing is written to the source: offset syncs go to the target."),
    ("klamm.keep.all.names", Boolean, Low, Means("false"),
        "With true, no topic gets a prefix, and heartbeats topics obey the filters."),
];

pub(crate) fn all() -> Vec<Definition> {
    let definitions = KEYS.iter().map(|(name, kind, importance, absent, text)| {
        let definition = Definition::new(name, *kind, *importance, text);
        match absent {
            Required => definition,
            Unset => definition.optional(),
            Means(value) => definition.with_default(value),
        }
    });
    definitions.collect()
}

#[cfg(test)]
mod tests {
    use klamm_api::Settings;

    use super::*;
    use crate::MirrorConfig;

    #[test]
    fn the_listed_defaults_are_the_real_ones() {
        let bare = Settings::from_iter([
            ("source.cluster.alias", "A"),
            ("source.cluster.bootstrap.servers", "a:1"),
            ("target.cluster.bootstrap.servers", "b:1"),
        ]);
        let mut listed = bare.clone();
        for definition in all() {
            listed.extend(
                definition
                    .read(&bare)
                    .unwrap()
                    .map(|value| (definition.name(), value)),
            );
        }
        let behaviour = |settings: &Settings| {
            let config = MirrorConfig::parse(settings).unwrap();
            let topics = ["t", "t.replica", "mm2.x.internal", "target.t", "heartbeats"];
            let configs = listed.list("config.properties.exclude").unwrap();
            (
                topics.map(|topic| (config.verdict(topic), config.policy.remote_topic(topic))),
                Vec::from_iter(configs.iter().map(|key| config.copies_topic_config(key))),
                (
                    config.enabled,
                    config.copy_source_defaults,
                    config.halt_on_loss,
                ),
                (
                    config.admin_timeout,
                    config.refresh_interval,
                    config.config_sync_interval,
                    config.acl_sync_interval,
                    config.replication_factor,
                ),
            )
        };
        assert_eq!(behaviour(&listed), behaviour(&bare));
    }
}
