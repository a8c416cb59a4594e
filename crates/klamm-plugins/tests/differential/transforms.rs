//! Transforms and predicates.

mod cases;
mod dates;
mod differences;
mod limits;

use std::collections::BTreeSet;

use klamm_api::{Record, Settings};
use klamm_plugins::{PREDICATES, TRANSFORMS};
use klamm_testkit::JavaPlugins;
use serde_json::{Value as Json, json};

use crate::generator::Generator;
use crate::plugin::{Call, Plugin, Role};
use crate::tagged;
use crate::tally::{Tally, agree};

const PACKAGE: &str = "org.apache.kafka.connect.transforms.";

const NEVER_FAIL: &[&str] = &[
    "DropHeaders",
    "Filter",
    "HoistField",
    "InsertHeader",
    "RegexRouter",
];
const REFUSE_NOTHING: &[&str] = &["Filter", "Flatten", "predicates.RecordIsTombstone"];

/// Every class, still without settings.
fn plugins() -> impl Iterator<Item = Plugin> {
    let transforms = TRANSFORMS.iter().map(|entry| (Role::Transform, entry.0));
    let predicates = PREDICATES.iter().map(|entry| (Role::Predicate, entry.0));
    transforms.chain(predicates).map(|(role, class)| Plugin {
        role,
        class,
        settings: Settings::new(),
    })
}

fn plugin(name: &str, settings: &[(&str, &str)]) -> Plugin {
    let mut found = plugins()
        .find(|own| own.class.strip_prefix(PACKAGE) == Some(name))
        .unwrap();
    found.settings.extend(settings.iter().copied());
    found
}

/// The class without its package, and the part of a record that it reads.
fn name_and_side(plugin: &Plugin) -> (&'static str, &'static str) {
    let name = &plugin.class[PACKAGE.len()..];
    match name.strip_suffix("$Key") {
        Some(name) => (name, "key"),
        None => (name.trim_end_matches("$Value"), "value"),
    }
}

fn compare(java: &mut JavaPlugins, tally: &mut Tally, plugin: &Plugin, records: Vec<Record>) {
    let calls = Vec::from_iter(records.iter().cloned().map(Call::Record));
    let (theirs, ours) = match (plugin.in_java(java, &calls), plugin.in_klamm(&calls)) {
        (Ok(theirs), Ok(ours)) => (theirs, ours),
        (Err(_), Err(message)) => {
            let definitions = plugin.definitions(java).0;
            let blamed =
                |key: &Json| message.starts_with(&format!("{}: ", key["name"].as_str().unwrap()));
            assert!(
                definitions.as_array().unwrap().iter().any(blamed),
                "no key is named: {message}"
            );
            return tally.count(plugin.class, "refused");
        }
        (Ok(theirs), Err(message)) if differences::is_refused_early(&message, &theirs) => {
            return tally.count(plugin.class, "refused early");
        }
        (theirs, ours) => {
            return tally.disagree(
                plugin,
                None,
                &theirs.map(|_| "accepted".into()),
                &ours.map(|_| "accepted".into()),
            );
        }
    };
    for (((record, call), mut theirs), mut ours) in records.iter().zip(&calls).zip(theirs).zip(ours)
    {
        let what = match &ours {
            Err(_) => "failed",
            Ok(result) if *result == false || *result == tagged::record(record) => "unchanged",
            Ok(_) => "changed",
        };
        if agree(&mut theirs, &mut ours) {
            tally.count(plugin.class, what);
        } else if let Some(difference) = differences::explain(plugin, record, &theirs, &ours) {
            tally.count(plugin.class, difference);
        } else {
            tally.disagree(plugin, Some(call), &theirs, &ours);
        }
    }
}

#[test]
fn the_tables_have_every_class_of_java_with_its_settings() {
    let mut java = JavaPlugins::start();
    let listed: BTreeSet<String> =
        serde_json::from_value(java.ask(&json!({"do": "list"}))).unwrap();
    assert_eq!(
        BTreeSet::from_iter(plugins().map(|own| own.class.to_owned())),
        listed
    );
    for plugin in plugins() {
        let (theirs, ours) = plugin.definitions(&mut java);
        assert_eq!(ours, theirs, "{}", plugin.class);
    }
}

#[test]
fn generated_settings_and_records_give_what_they_give_in_java() {
    let (mut java, mut tally) = (JavaPlugins::start(), Tally::default());
    let mut generator = Generator::new(1);
    for mut plugin in plugins() {
        let (name, side) = name_and_side(&plugin);
        for _ in 0..cases::rounds(name) {
            plugin.settings = cases::settings(&mut generator, name);
            let records = cases::records(&mut generator, name, side, &plugin.settings);
            compare(&mut java, &mut tally, &plugin, records);
        }
    }
    tally.assert_agreement();
    for plugin in plugins() {
        let (name, class) = (name_and_side(&plugin).0, plugin.class);
        let can_fail = plugin.role == Role::Transform && !NEVER_FAIL.contains(&name);
        assert!(tally.seen(class, "changed") >= 5, "{class} did too little");
        assert_eq!(tally.seen(class, "failed") > 0, can_fail, "{class} failing");
        assert_eq!(
            tally.seen(class, "refused") + tally.seen(class, "refused early") == 0,
            REFUSE_NOTHING.contains(&name),
            "{class} refusing"
        );
    }
}
