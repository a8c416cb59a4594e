//! Transforms and predicates.

use klamm_testkit::JavaPlugins;

use crate::generator::Generator;
use crate::plugin::{Call, Plugin, Role};
use crate::tally::{Tally, agree};

/// A router that matches no topic hands back what it got.
#[test]
fn records_reach_java_and_come_back_unchanged() {
    let (mut java, mut tally) = (JavaPlugins::start(), Tally::default());
    let mut generator = Generator::new(1);
    let plugin = Plugin {
        role: Role::Transform,
        class: "org.apache.kafka.connect.transforms.RegexRouter",
        settings: [("regex", "none"), ("replacement", "")]
            .into_iter()
            .collect(),
    };
    let call = |_| {
        let (key, value) = (generator.data(), generator.data());
        Call::Record(generator.record(key, value))
    };
    let calls: Vec<_> = (0..500).map(call).collect();
    let theirs = plugin.in_java(&mut java, &calls).unwrap();
    let ours = plugin.in_klamm(&calls).unwrap();
    for ((call, mut theirs), mut ours) in calls.iter().zip(theirs).zip(ours) {
        if theirs.is_err() || !agree(&mut theirs, &mut ours) {
            tally.disagree(&plugin, Some(call), &theirs, &ours);
        }
    }
    tally.assert_agreement();
    let (theirs, ours) = plugin.definitions(&mut java);
    assert_eq!(ours, theirs);
}
