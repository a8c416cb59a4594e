//! Which configs of a copy must change. No I/O.

use std::collections::BTreeMap;

use klamm_kafka::{ConfigEntry, ConfigOrigin};

use crate::MirrorConfig;

type Configs = BTreeMap<String, ConfigEntry>;

#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Difference {
    pub key: String,
    /// What is in effect on the target, if it knows the key.
    pub old: Option<String>,
    /// `None` returns the key to the target's default.
    pub new: Option<String>,
}

/// `topic` is the name on the source.
pub(crate) fn between(
    config: &MirrorConfig,
    topic: &str,
    source: Configs,
    target: &Configs,
) -> Vec<Difference> {
    let differences = source.into_iter().filter_map(|(key, entry)| {
        let new = match entry.origin {
            ConfigOrigin::BrokerFile => return None,
            ConfigOrigin::BuiltIn if !config.copy_source_defaults => None,
            ConfigOrigin::BuiltIn | ConfigOrigin::Dynamic => Some(entry.value),
        };
        let old = target.get(&key);
        let own = old.filter(|old| old.on_topic).map(|old| &old.value);
        let due = own != new.as_ref()
            && !entry.read_only
            && config.copies_topic_config(&key)
            && !config.pins.holds(topic, &key);
        due.then(|| Difference {
            old: old.map(|old| old.value.clone()),
            key,
            new,
        })
    });
    differences.collect()
}

impl Difference {
    /// Whether the target may now delete records that it would have kept. Its defaults count as unknown.
    pub fn may_delete_records(&self) -> bool {
        let limit = |value: &Option<String>| {
            let number: i64 = value.as_ref()?.parse().ok()?;
            Some(u64::try_from(number).unwrap_or(u64::MAX))
        };
        match self.key.as_str() {
            "retention.ms" | "retention.bytes" | "delete.retention.ms" => {
                limit(&self.new) < limit(&self.old)
            }
            "cleanup.policy" => self.new.as_ref().is_none_or(|new| {
                let old = self.old.as_deref().unwrap_or_default();
                new.split(',').any(|policy| !old.contains(policy.trim()))
            }),
            _ => false,
        }
    }
}

#[cfg(test)]
mod tests {
    use klamm_api::Settings;

    use super::*;

    /// The origin of a value, and whether the topic itself has it.
    type Place = (ConfigOrigin, bool);
    const TOPIC: Place = (ConfigOrigin::Dynamic, true);
    const CLUSTER: Place = (ConfigOrigin::Dynamic, false);
    const FILE: Place = (ConfigOrigin::BrokerFile, false);
    const DEFAULT: Place = (ConfigOrigin::BuiltIn, false);

    /// What is sent for `retention.ms` of the topic `t`.
    fn sent(
        setting: (&str, &str),
        source: (Place, &str),
        target: (Place, &str),
    ) -> Option<Option<String>> {
        let settings = Settings::from_iter([
            ("source.cluster.alias", "A"),
            ("source.cluster.bootstrap.servers", "a:1"),
            ("target.cluster.bootstrap.servers", "b:1"),
            setting,
        ]);
        let configs = |((origin, on_topic), value): (Place, &str)| {
            let entry = ConfigEntry {
                value: value.into(),
                origin,
                on_topic,
                read_only: false,
            };
            Configs::from([("retention.ms".into(), entry)])
        };
        let config = MirrorConfig::parse(&settings).unwrap();
        let mut found = between(&config, "t", configs(source), &configs(target));
        found.pop().map(|difference| difference.new)
    }

    #[test]
    fn only_differences_are_sent() {
        let set = || Some(Some("1".to_owned()));
        for (defaults, source, target, expected) in [
            ("target", TOPIC, (TOPIC, "1"), None),
            ("target", TOPIC, (TOPIC, "2"), set()),
            ("target", TOPIC, (DEFAULT, "1"), set()),
            ("target", CLUSTER, (CLUSTER, "2"), set()),
            ("target", FILE, (TOPIC, "2"), None),
            ("target", DEFAULT, (TOPIC, "2"), Some(None)),
            ("target", DEFAULT, (CLUSTER, "2"), None),
            ("source", DEFAULT, (DEFAULT, "2"), set()),
            ("source", DEFAULT, (TOPIC, "1"), None),
        ] {
            let found = sent(("use.defaults.from", defaults), (source, "1"), target);
            assert_eq!(found, expected, "{defaults} {source:?} {target:?}");
        }
    }

    #[test]
    fn pinned_and_excluded_keys_stay() {
        let stays = |setting| sent(setting, (TOPIC, "1"), (TOPIC, "2")).is_none();
        assert!(stays(("config.properties.exclude", "retention.ms")));
        for (pins, expected) in [
            ("segment.ms, retention.*", true),
            ("t/retention.ms", true),
            ("u/retention.ms, segment.ms", false),
            ("t.*", false),
            ("", false),
        ] {
            let found = stays(("klamm.pinned.topic.configs", pins));
            assert_eq!(found, expected, "{pins}");
        }
    }

    #[test]
    fn changes_that_may_delete_records_are_told_apart() {
        for (key, old, new, expected) in [
            ("retention.ms", "20", Some("9"), true),
            ("retention.ms", "9", Some("20"), false),
            ("retention.ms", "20", None, true),
            ("retention.bytes", "-1", Some("9"), true),
            ("retention.bytes", "9", Some("-1"), false),
            ("cleanup.policy", "delete", Some("compact,delete"), true),
            ("cleanup.policy", "compact,delete", Some("compact"), false),
            ("cleanup.policy", "compact", None, true),
            ("segment.ms", "20", Some("9"), false),
        ] {
            let difference = Difference {
                key: key.into(),
                old: Some(old.into()),
                new: new.map(Into::into),
            };
            assert_eq!(difference.may_delete_records(), expected, "{difference:?}");
        }
    }
}
