//! The files that a standalone worker is started with.

use std::process::Command;

use klamm_testkit::{ConnectCluster, Port, Process, Worker, target};
use serde_json::json;

use super::{Site, assert_refused};
use crate::troubles::assert_mentions;

#[test]
fn connector_files_of_every_form_are_read_as_java_reads_them() {
    let site = Site::new();
    let keys = format!(
        r#""connector.class": "FileStreamSource", "file": "none", "topic": "{}""#,
        site.topic
    );
    let files = [
        (
            "latin.json",
            format!(
                "name = é\\u00e9\r\nconnector.class: FileStreamSource\r\nfile=no\\\r\n  ne\r\ntopic {} ",
                site.topic
            ),
        ),
        (
            "flat.txt",
            format!(r#" {{"name": "flat é", {keys}, "ratio": 1.50, "on": true, "config": "c"}}"#),
        ),
        (
            "paused.json",
            format!(r#"{{"name": "paused", "config": {{{keys}}}, "initial_state": "paused"}}"#),
        ),
        (
            "listed.json",
            format!(
                r#"{{"name": "listed", "config": {{"name": "listed", {keys}}}, "tasks": [], "type": "source"}}"#
            ),
        ),
        (
            "stopped.json",
            format!(r#"{{"initial_state": "STOPPED", "config": {{{keys}}}, "name": "stopped"}}"#),
        ),
    ];
    let names = files.map(|(name, text)| {
        site.dir.write(name, text);
        name
    });
    let describe = |worker: Worker| {
        for name in ["%C3%83%C2%A9%C3%A9", "flat%20%C3%A9", "listed"] {
            worker.wait_running(name, 1);
        }
        worker.wait_for_states("paused", "PAUSED", &[]);
        worker.wait_for_states("stopped", "STOPPED", &[]);
        let described = worker.get("/connectors?expand=info").json();
        worker.stop();
        described
    };
    assert_eq!(
        describe(site.klamm(&names).start()),
        describe(site.java(&names).start())
    );
}

#[test]
fn a_bad_connector_file_is_refused_by_name_and_line_before_any_connector_runs() {
    let site = Site::new();
    site.append(0..3);
    let start = "name=c\nconnector.class=FileStreamSource\n";
    let config = json!({"connector.class": "FileStreamSource", "topic": "t"});
    let cases = [
        (format!("{start}topic=t\ntasks.max=many"), &["bad:4: tasks.max", "many"][..]),
        (start.into(), &["bad: topic", "Missing required"]),
        ("topic=t".into(), &["bad: name"]),
        ("name=c\n\nconnector.class=Nothing".into(), &["bad:3: connector.class", "Nothing"]),
        (format!("{start}topic=${{file:absent:t}}"), &["bad:3: topic", "absent"]),
        (format!("{start}file=C:\\users"), &["bad:3", "backslash"]),
        ("\nname=lines".into(), &["bad:2: name", "lines.properties"]),
        (format!("name={}", "n".repeat(513)), &["bad:1: name", "512"]),
        ("{\"name\": \"c\",\n\"topic\": \"t\",\n}".into(), &["bad:3", "trailing comma"]),
        (
            "{\"name\": \"c\", \"config\": {\n\"connector.class\": \"FileStreamSource\", \"topic\": \"t\",\n\"batch.size\": true}}".into(),
            &["bad:3: batch.size"],
        ),
        (
            format!("{{\"name\": \"c\", \"config\": {config},\n\"initial_state\": \"ASLEEP\"}}"),
            &["bad:2: initial_state", "PAUSED"],
        ),
    ];
    let provider = "config.providers=file\nconfig.providers.file.class=FileConfigProvider";
    for (text, words) in cases {
        site.dir.write("bad", text);
        assert_refused(
            site.klamm(&["lines.properties", "bad"]).with(provider),
            words,
        );
    }
    assert_refused(
        site.klamm(&["absent.json"]),
        &["absent.json", "cannot read"],
    );
    assert!(!site.path("offsets").exists());
    assert_eq!(target().end_offset(&site.topic, 0), 0);
}

#[test]
fn a_workers_file_must_say_which_mode_it_is() {
    const FILE_KEY: &str = "offset.storage.file.filename";
    let site = Site::new();
    let mixed = site.klamm(&[]).with("group.id=g\nstatus.storage.topic=s");
    assert_refused(
        mixed,
        &[
            "worker.properties:5",
            FILE_KEY,
            "group.id, status.storage.topic",
        ],
    );
    assert_refused(
        site.klamm(&[]).with(&format!("{FILE_KEY}=")),
        &[FILE_KEY, "path"],
    );
    let exactly_once = site.klamm(&[]).with("exactly.once.source.support=enabled");
    assert_refused(exactly_once, &["exactly.once.source.support"]);

    let distributed = ConnectCluster::on(target());
    let command = distributed.klamm(env!("CARGO_BIN_EXE_klamm"));
    let words = [
        "lines.properties",
        "only a standalone worker",
        "POST /connectors",
    ];
    assert_refused(command.args([site.path("lines.properties")]), &words);
    assert!(!target().has_topic(&distributed.config_topic));

    let port = Port::claim();
    let neither = site
        .connect
        .properties(port.address())
        .replace(FILE_KEY, "#");
    let mut command = Command::new(env!("CARGO_BIN_EXE_klamm"));
    command.args(["worker", "--log-format", "json"]);
    let klamm = Process::spawn("Klamm", command.arg(site.dir.write("neither", neither)));
    assert_eq!(klamm.wait().code(), Some(2));
    assert_mentions(
        &klamm.log(),
        &[FILE_KEY, "standalone", "distributed", "group.id"],
    );

    let worker = site.klamm(&[]).with("session.timeout.ms=6000").start();
    worker.wait_for_line(&["WARN", "session.timeout.ms", "standalone"]);
}
