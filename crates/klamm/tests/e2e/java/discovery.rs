//! What a worker finds on `plugin.path`, and what it says when something is missing.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use klamm_testkit::{ConnectCluster, Port, ScratchDir, java_plugin, kafka_libs, target};
use serde_json::{Value, json};

use super::java_lines;
use super::loading::{EDITION, bundle, stages};
use crate::checking::{findings, lines, report};
use crate::troubles::assert_mentions;
use crate::worker::numbers::Numbers;
use crate::worker::rig::{Rig, in_lanes};

const STARTED: &str = "started a JVM";

/// Copies the jars of `plugin.path` entries into one new entry, of which no cache knows.
fn install(entries: &[PathBuf]) -> ScratchDir {
    let dir = ScratchDir::new("plugins");
    for location in entries.iter().flat_map(|entry| children(entry)) {
        let copy = dir.path().join(location.file_name().unwrap());
        fs::create_dir_all(copy.join("lib")).unwrap();
        for jar in children(&location) {
            fs::copy(&jar, copy.join("lib").join(jar.file_name().unwrap())).unwrap();
        }
    }
    dir
}

fn children(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).unwrap().map(|own| own.unwrap().path())
}

fn check(plugins: &ScratchDir, more: &str) -> Value {
    let connect = ConnectCluster::on(target()).with(&java_lines(&[plugins.path()]));
    report(
        0,
        &connect.with(more).properties(Port::claim().address()),
        &[],
    )
}

/// The class and version of each test plugin in a report.
fn found(report: &Value) -> Vec<String> {
    let all = lines(&report["plugins"], "class version").into_iter();
    all.filter_map(|line| Some(line.strip_prefix("loading.")?.into()))
        .collect()
}

fn warnings(report: &Value) -> String {
    Vec::from_iter(findings(&report["parts"][0])).join("\n")
}

/// A plugin has its version only if its own loader was the context's in its initialiser, its constructor and `version`.
#[test]
fn each_mode_finds_its_plugins_under_their_own_loader() {
    let declared = ["Mark 1.9", "Stamp 1.9", "TablesConnector 1.9"];
    let all = [
        "Mark 1.11",
        "Mark 1.9",
        "Stamp 1.11",
        "Stamp 1.9",
        "TablesConnector 1.9",
    ];
    let (proper, mixed) = (
        install(&[bundle("1.9")]),
        install(&[bundle("1.9"), stages()]),
    );
    let lack = "stages has no service manifest for loading.Mark, loading.Stamp";
    let cases = [
        ("only_scan", mixed.path(), &all[..], None),
        (
            "hybrid_warn",
            mixed.path(),
            &all,
            Some("only a scan finds them"),
        ),
        ("hybrid_fail", proper.path(), &declared, None),
        (
            "service_load",
            mixed.path(),
            &declared,
            Some("discovery has missed them"),
        ),
    ];
    in_lanes(2, &cases, |(mode, path, expected, warning)| {
        let report = check(
            &mixed,
            &format!("plugin.discovery={mode}\nplugin.path={}", path.display()),
        );
        assert_eq!(found(&report), *expected);
        match warning {
            Some(words) => assert_mentions(&warnings(&report), &[lack, words]),
            None => assert!(!warnings(&report).contains("manifest"), "{report}"),
        }
    });
    let strict = java_lines(&[mixed.path()]) + "\nplugin.discovery=hybrid_fail";
    assert_refused(&strict, &["loading.Mark", "hybrid_fail"]);
}

#[test]
fn a_bad_location_costs_only_itself_and_clashing_jars_are_named() {
    let hostile = |way| {
        let source = ("Hostile.java", include_str!("plugins/loading/Hostile.java"));
        java_plugin(&format!("a-{way}"), &[source, EDITION, ("edition", way)])
    };
    let plugins = install(&[
        hostile("exit"),
        hostile("hang"),
        hostile("throw"),
        bundle("1.9"),
    ]);
    let own = plugins.path().join("bundle-1.9");
    let is_jackson = |jar: &PathBuf| jar.to_string_lossy().contains("/jackson-core-");
    let jackson = children(&kafka_libs()).find(is_jackson).unwrap();
    for name in ["jackson-core-2.0.jar", "jackson-core-2.1.jar"] {
        symlink(&jackson, own.join(name)).unwrap();
    }
    symlink(&own, own.join("circle")).unwrap();
    fs::write(own.join("cut.jar"), "not an archive").unwrap();
    fs::create_dir(plugins.path().join("empty")).unwrap();

    let report = check(&plugins, "klamm.plugin.call.timeout.ms=8000");
    assert_eq!(
        found(&report),
        ["Mark 1.9", "Stamp 1.9", "TablesConnector 1.9"]
    );
    let expected = [
        "a-exit is skipped: the JVM of discovery has exited with 3",
        "a-hang is skipped: its plugins did not load within 16000 ms",
        "loading.Hostile cannot be created: java.lang.NoClassDefFoundError: com/example/Absent",
        "cut.jar cannot be read",
        "empty is skipped: it has no jars and no classes",
        "jackson-core-2.0.jar repeats classes of Kafka's jackson-core-2.",
        "jackson-core-2.1.jar repeats classes of jackson-core-2.0.jar",
    ];
    assert_mentions(&warnings(&report), &expected);
}

#[test]
fn a_jvm_starts_only_for_jars_that_are_new() {
    let plugins = install(&[]);
    let absent = "klamm.java.home=/nowhere\nklamm.java.kafka.libs=/nowhere";
    let rig = Rig::new().with(&java_lines(&[plugins.path()]));
    let mut worker = rig.command().with(absent).start();
    Numbers::run(&rig, &worker, json!({})).wait_for_more();
    assert!(!worker.log().contains(STARTED));
    worker.stop();

    let jar = |edition| bundle(edition).join(format!("bundle-{edition}/bundle-{edition}.jar"));
    let home = std::env::var("JAVA_HOME").unwrap_or_default();
    worker.amend(&format!(
        "{}\nklamm.java.home={home}",
        java_lines(&[plugins.path()])
    ));
    for (edition, is_new) in [("1.9", true), ("1.9", false), ("1.10", true)] {
        if is_new {
            fs::copy(jar(edition), plugins.path().join("own.jar")).unwrap();
        }
        worker.start_again();
        let listed = lines(&worker.get("/connector-plugins").json(), "class version");
        assert!(
            listed.contains(&format!("loading.TablesConnector {edition}")),
            "{listed:?}"
        );
        assert_eq!(worker.log().contains(STARTED), is_new);
        worker.stop();
    }
}

#[test]
fn what_is_missing_or_cannot_work_is_named_at_the_start() {
    let libs = ScratchDir::new("libs");
    for jar in
        children(&kafka_libs()).filter(|jar| !jar.to_string_lossy().contains("/connect-json-"))
    {
        symlink(&jar, libs.path().join(jar.file_name().unwrap())).unwrap();
    }
    let incomplete = format!("klamm.java.kafka.libs={}", libs.path().display());
    let java = java_lines(&[&stages()]);
    assert_refused(
        &format!("{java}\nklamm.java.home=/nowhere"),
        &["klamm.java.home", "/nowhere/bin/java"],
    );
    assert_refused(
        &format!("{java}\n{incomplete}"),
        &["klamm.java.kafka.libs", "connect-json-*.jar"],
    );
    for key in [
        "producer.interceptor.classes",
        "consumer.interceptor.classes",
        "producer.partitioner.class",
        "metric.reporters",
        "rest.extension.classes",
        "connector.client.config.override.policy",
    ] {
        assert_refused(&format!("{key}=com.example.Own"), &[key, "com.example.Own"]);
    }
}

#[track_caller]
fn assert_refused(lines: &str, words: &[&str]) {
    let worker = Rig::new().with(lines).command().spawn();
    assert_eq!(worker.wait().code(), Some(2), "{}", worker.log());
    assert_mentions(&worker.log(), words);
    assert!(!worker.log().contains("has no effect"), "{}", worker.log());
}
