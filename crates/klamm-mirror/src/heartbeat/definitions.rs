//! The connector's settings, as the REST API lists them.

use klamm_api::SettingType::{self, Boolean, Long, Short};
use klamm_api::{Definition, Importance};

use super::{ENABLED, LOCATION};
use crate::config::READ_ONLY;
use crate::source;

/// The keys that the source connector has too.
const SHARED: &str = "source.cluster.alias target.cluster.alias admin.timeout.ms replication.policy.class \
    replication.policy.separator replication.policy.internal.topic.separator.enabled forwarding.admin.class \
    source.cluster.bootstrap.servers target.cluster.bootstrap.servers";

#[rustfmt::skip]
const OWN: &[(&str, SettingType, &str, &str)] = &[
    ("enabled", Boolean, "true",
        "Has no effect on heartbeats."),
    (ENABLED, Boolean, "true",
        "With false, the connector only creates the topic."),
    ("emit.heartbeats.interval.seconds", Long, "1",
        "The pause between two heartbeats. A negative number turns them off."),
    ("heartbeats.topic.replication.factor", Short, "3",
        "How many replicas the heartbeats topic gets. -1 leaves it to the cluster."),
    (LOCATION, SettingType::String, "target",
        "With source, heartbeats are written to the source cluster, from where the source connector copies them."),
    (READ_ONLY, Boolean, "false",
        "With true, settings that would send heartbeats to the source are refused."),
];

pub(crate) fn all() -> Vec<Definition> {
    let mut all = source::definitions::all();
    all.retain(|definition| SHARED.split(' ').any(|name| name == definition.name()));
    all.extend(OWN.iter().map(|(name, kind, default, text)| {
        Definition::new(name, *kind, Importance::Low, text).with_default(default)
    }));
    all
}
