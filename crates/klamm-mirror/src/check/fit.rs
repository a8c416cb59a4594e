//! Whether a copy's configs let it take all that the source's configs allow.

use std::collections::BTreeMap;

use klamm_kafka::{ConfigEntry, ConfigOrigin};

use crate::MirrorConfig;
use crate::source::sync::differences;

type Configs = BTreeMap<String, ConfigEntry>;

const SIZE: &str = "max.message.bytes";
const POLICY: &str = "cleanup.policy";
const STAMPS: &str = "message.timestamp.type";
/// Bounds both directions. Kafka 3.6 split it in two.
const DIFFERENCE: &str = "message.timestamp.difference.max.ms";
const BEFORE: &str = "message.timestamp.before.max.ms";
const AFTER: &str = "message.timestamp.after.max.ms";

/// A way in which a copy would refuse records that the source may hold.
#[derive(Debug, PartialEq, Eq)]
pub struct Misfit {
    pub cause: String,
    /// Nobody chose the two values: the clusters' releases have different defaults.
    pub is_default: bool,
}

/// Judges the copy as config sync will leave it. A key that the sync removes is not judged.
pub(super) fn of_existing(
    config: &MirrorConfig,
    topic: &str,
    source: &Configs,
    mut copy: Configs,
) -> Vec<Misfit> {
    if config.config_sync_interval.is_some() {
        for difference in differences::between(config, topic, source.clone(), &copy) {
            copy.remove(&difference.key);
            copy.extend(difference.new.map(|new| set((&difference.key, &new))));
        }
    }
    misfits(source, &copy)
}

/// The target's own defaults are not known until the topic exists.
pub(super) fn of_new(source: &Configs, configs: &BTreeMap<String, String>) -> Vec<Misfit> {
    misfits(source, &configs.iter().map(set).collect())
}

fn set((key, value): (&String, &String)) -> (String, ConfigEntry) {
    let entry = ConfigEntry {
        value: value.clone(),
        origin: ConfigOrigin::Dynamic,
        read_only: false,
        on_topic: true,
    };
    (key.clone(), entry)
}

fn misfits(source: &Configs, copy: &Configs) -> Vec<Misfit> {
    let mut found = Vec::new();
    let mut add = |key: &str, cause: String| {
        let is_built_in = |configs: &Configs| {
            (configs.get(key)).is_none_or(|entry| entry.origin == ConfigOrigin::BuiltIn)
        };
        found.push(Misfit {
            cause: format!("the copy has {key}={}{cause}", copy[key].value),
            is_default: is_built_in(source) && is_built_in(copy),
        })
    };
    if let Some((own, allowed)) = number(copy, SIZE).zip(number(source, SIZE))
        && own < allowed
    {
        add(
            SIZE,
            format!(" and the source {allowed}, so a larger record would hold its partition"),
        );
    }
    if has(copy, POLICY, "compact") && !has(source, POLICY, "compact") {
        let cause = " and the source is not compacted, so it would refuse records without a key, \
            and drop all but the last of each key";
        add(POLICY, cause.into());
    }
    if has(copy, STAMPS, "LogAppendTime") {
        return found;
    }
    // Records age on the source, so its own bound on age is no help.
    let kept =
        number(source, "retention.ms").filter(|ms| *ms >= 0 && has(source, POLICY, "delete"));
    if let Some((own, key)) = bound(copy, BEFORE)
        && kept.is_none_or(|kept| own < kept)
    {
        let cause =
            " and the source keeps records for longer, so an older one would hold its partition";
        add(key, cause.into());
    }
    if let Some((own, key)) = bound(copy, AFTER)
        && !has(source, STAMPS, "LogAppendTime")
        && bound(source, AFTER).is_none_or(|(allowed, _)| own < allowed)
    {
        let cause = " and the source takes timestamps further ahead, so such a record would hold its partition";
        add(key, cause.into());
    }
    found
}

fn number(configs: &Configs, key: &str) -> Option<i64> {
    configs.get(key)?.value.trim().parse().ok()
}

fn has(configs: &Configs, key: &str, word: &str) -> bool {
    (configs.get(key)).is_some_and(|entry| entry.value.split(',').any(|part| part.trim() == word))
}

/// The bound on timestamps in one direction, if there is one, and the key that sets it.
fn bound(configs: &Configs, key: &'static str) -> Option<(i64, &'static str)> {
    let finite = |key| Some((number(configs, key).filter(|ms| *ms < i64::MAX)?, key));
    finite(key).or_else(|| finite(DIFFERENCE))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The keys at fault, for configs written as `key=value key=value`.
    fn faults(source: &str, copy: &str) -> Vec<String> {
        let configs = |text: &str| {
            let pairs = text.split(' ').filter_map(|pair| pair.split_once('='));
            Configs::from_iter(pairs.map(|(key, value)| set((&key.into(), &value.into()))))
        };
        let key = |misfit: Misfit| misfit.cause.split([' ', '=']).nth(3).unwrap().to_owned();
        Vec::from_iter(
            misfits(&configs(source), &configs(copy))
                .into_iter()
                .map(key),
        )
    }

    #[test]
    fn only_a_stricter_copy_is_a_misfit() {
        let (small, large) = ("max.message.bytes=10", "max.message.bytes=11");
        assert_eq!(faults(large, small), [SIZE]);
        assert!(faults(small, large).is_empty());
        let (deleted, both) = ("cleanup.policy=delete", "cleanup.policy=compact,delete");
        assert_eq!(faults(deleted, both), [POLICY]);
        assert!(faults(both, deleted).is_empty() && faults(both, both).is_empty());
    }

    #[test]
    fn a_bound_on_age_must_cover_what_the_source_keeps() {
        let day = format!("{BEFORE}=24");
        assert!(faults("cleanup.policy=delete retention.ms=24", &day).is_empty());
        for source in [
            "cleanup.policy=delete retention.ms=25",
            "cleanup.policy=delete retention.ms=-1",
            "cleanup.policy=compact retention.ms=1",
        ] {
            assert_eq!(faults(&format!("{source} {day}"), &day), [BEFORE]);
        }
        assert!(faults("", &format!("{day} {STAMPS}=LogAppendTime")).is_empty());
    }

    #[test]
    fn the_old_key_bounds_both_directions() {
        let (old, hour) = (format!("{DIFFERENCE}=5"), format!("{AFTER}=5"));
        assert_eq!(faults("", &old), [DIFFERENCE, DIFFERENCE]);
        assert!(faults(&old, &hour).is_empty());
        assert_eq!(faults(&format!("{AFTER}={}", i64::MAX), &hour), [AFTER]);
        assert!(faults(&format!("{STAMPS}=LogAppendTime"), &hour).is_empty());
    }
}
