//! Every registered plugin under the conformance suite of its kind. One that has no case here fails.

mod connectors;
mod converters;
mod providers;
mod records;

use klamm_api::Settings;
use klamm_runtime::PluginKind::{self, *};

type Keys<'a> = &'a [(&'a str, &'a str)];

/// Checks the plugin of one class.
type Suite = fn(&str);

const SUITES: [(PluginKind, Suite); 7] = [
    (Source, connectors::source),
    (Sink, connectors::sink),
    (Transformation, records::transform),
    (Predicate, records::predicate),
    (Converter, converters::for_keys_and_values),
    (HeaderConverter, converters::for_headers),
    (ConfigProvider, providers::provider),
];

fn settings(keys: Keys<'_>) -> Settings {
    keys.iter().copied().collect()
}

fn short(class: &str) -> &str {
    class.rsplit('.').next().unwrap()
}

fn uncovered(class: &str) -> ! {
    panic!("{class} is registered, but has no conformance case")
}

fn builder<T: Copy>(table: &[(&str, T)], class: &str) -> T {
    let entry = table.iter().find(|entry| entry.0 == class);
    entry.unwrap_or_else(|| uncovered(class)).1
}

fn check_all(kind: PluginKind) {
    let (_, suite) = SUITES.into_iter().find(|own| own.0 == kind).unwrap();
    let registry = klamm::built_in();
    let classes = registry
        .plugins()
        .filter(|own| own.0 == kind)
        .map(|own| own.1);
    let fails = |class: &&str| {
        println!("{class}");
        std::panic::catch_unwind(|| suite(class)).is_err()
    };
    assert_eq!(
        Vec::from_iter(classes.filter(fails)),
        [""; 0],
        "these do not conform"
    );
}

#[test]
fn every_kind_has_plugins_and_a_suite_that_refuses_an_unknown_class() {
    let mut kinds = Vec::from_iter(klamm::built_in().plugins().map(|own| own.0));
    kinds.dedup();
    let mut covered = SUITES.map(|own| own.0);
    covered.sort();
    assert_eq!(kinds, covered);
    for (kind, suite) in SUITES {
        let panic = std::panic::catch_unwind(|| suite("example.New")).unwrap_err();
        let message = panic.downcast::<String>().unwrap();
        assert!(
            message.contains("no conformance case"),
            "{kind:?}: {message}"
        );
    }
}

#[test]
fn sources() {
    check_all(Source);
}

#[test]
fn sinks() {
    check_all(Sink);
}

#[test]
fn transforms() {
    check_all(Transformation);
}

#[test]
fn predicates() {
    check_all(Predicate);
}

#[test]
fn converters() {
    check_all(Converter);
}

#[test]
fn header_converters() {
    check_all(HeaderConverter);
}

#[test]
fn providers() {
    check_all(ConfigProvider);
}
