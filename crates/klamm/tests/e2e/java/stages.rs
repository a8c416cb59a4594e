//! Java converters, transforms, predicates and config providers in the service of native connectors.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use klamm_testkit::{
    ConnectCluster, Isolation, PATIENCE, Record, ScratchDir, Worker, java_plugin, records, target,
    unique, wait_for,
};
use serde_json::{Value, json};

use super::java_lines;
use crate::support::{Flow, stop};
use crate::troubles::assert_mentions;
use crate::worker::rig::{Inspect, merged, text};

fn lines() -> String {
    macro_rules! files {
        ($($name:literal),*) => {
            [$(($name, include_str!(concat!("plugins/stages/", $name)))),*]
        };
    }
    let files = files![
        "Describe.java",
        "Enrich.java",
        "Is.java",
        "Leases.java",
        "Locate.java",
        "Picky.java",
        "Sample.java",
        "Tagged.java"
    ];
    // As in Java, no scan finds a provider.
    let manifest = "META-INF/services/org.apache.kafka.common.config.provider.ConfigProvider";
    let files = [&files[..], &[(manifest, "stages.Leases")]].concat();
    java_lines(&[&java_plugin("stages", &files)])
}

fn worker(more: &str) -> Worker {
    let connect = ConnectCluster::on(target()).with(&lines()).with(more);
    connect.klamm(env!("CARGO_BIN_EXE_klamm")).start()
}

fn file_source(file: &Path, topic: &str, more: &Value) -> Value {
    let base = json!({"connector.class": "FileStreamSource", "file": file, "topic": topic});
    merged(&base, more)
}

fn append(file: &Path, line: &str) {
    let mut file = fs::File::options().append(true).open(file).unwrap();
    file.write_all(format!("{line}\n").as_bytes()).unwrap();
}

#[track_caller]
fn wait_for_text(file: &Path, accept: impl Fn(&str) -> bool) -> String {
    wait_for(&format!("the text of {}", file.display()), PATIENCE, || {
        let text = fs::read_to_string(file).unwrap_or_default();
        if accept(&text) { Ok(text) } else { Err(text) }
    })
}

#[test]
fn data_that_crosses_to_java_stages_and_back_ends_as_if_it_had_stayed_in_java() {
    let (worker, dir) = (worker(""), ScratchDir::new("stages"));
    let mut kept = Vec::from_iter((0..500).map(|number| format!("é{number}")));
    kept.insert(1, "outage".into());
    let all = format!("bad\nunwanted\nforeign\n{}\n", kept.join("\n"));
    let (all, only_kept) = (
        dir.write("all", all),
        dir.write("kept", kept.join("\n") + "\n"),
    );
    let [crossed, stayed, sink] = ["crossed", "stayed", "sink"].map(unique);
    let converters =
        json!({"value.converter": "stages.Tagged", "header.converter": "stages.Tagged"});
    let chain = json!({
        "errors.tolerance": "all",
        "transforms": "drop,enrich",
        "transforms.drop.type": "org.apache.kafka.connect.transforms.Filter",
        "transforms.drop.predicate": "is",
        "transforms.enrich.type": "stages.Enrich",
        "predicates": "is",
        "predicates.is.type": "stages.Is",
        "predicates.is.text": "unwanted",
    });
    for topic in [&crossed, &stayed] {
        target().create_topic(
            topic,
            1,
            &[("message.timestamp.after.max.ms", "9000000000000")],
        );
    }
    worker.create(
        &crossed,
        &file_source(&all, &crossed, &merged(&converters, &chain)),
    );
    worker.create(&stayed, &file_source(&only_kept, &stayed, &converters));

    let [found, expected] =
        [&crossed, &stayed].map(|own| target().wait_for_records(own, kept.len()));
    assert_eq!(found.len(), expected.len());
    for ((found, expected), line) in found.iter().zip(&expected).zip(&kept) {
        assert_eq!(text(&found.value), text(&expected.value));
        let length = format!("length is {}", line.chars().count());
        let model = Record::new("")
            .header("length", length)
            .header("tag", "after 1");
        assert_eq!(found.headers, model.headers);
        assert_eq!(found.timestamp, Some(1_900_000_000_000));
    }

    let written = dir.path().join("written");
    let config = json!({
        "connector.class": "FileStreamSink",
        "file": written,
        "topics": crossed,
        "key.converter": "org.apache.kafka.connect.storage.StringConverter",
        "transforms": "describe",
        "transforms.describe.type": "stages.Describe",
    });
    worker.create(&sink, &merged(&converters, &config));
    let described = kept.iter().enumerate().map(|(offset, line)| {
        format!(
            "{offset} {line} true length: length is {}\n",
            line.chars().count()
        )
    });
    let described = String::from_iter(described);
    let written = wait_for_text(&written, |own| own.matches('\n').count() >= kept.len());
    assert_eq!(written, described);

    append(&all, "fatal");
    let status = worker.wait_for_states(&crossed, "RUNNING", &["FAILED"]);
    let trace = status["tasks"][0]["trace"].as_str().unwrap();
    assert_mentions(trace, &["NoClassDefFoundError", "stages/Missing"]);
}

#[test]
fn a_failure_among_records_that_cross_together_touches_only_its_own() {
    let (worker, dir, flow) = (worker(""), ScratchDir::new("windows"), Flow::new());
    let kinds = ["drop-x", "drop-y", "outage-y", "outage-x", "bad-y", "bad-x"];
    let values = Vec::from_iter((0..1200).map(|number| match kinds.get(number / 150) {
        Some(kind) if number % 150 == 70 => format!("{kind}{number}"),
        _ => number.to_string(),
    }));
    flow.create_topic(1, &[]);
    let originals = Vec::from_iter(values.iter().map(|own| Record::new(own.as_str())));
    (flow.source.producer().batch(100).open()).send(&flow.topic, &originals);

    for tolerance in ["all", "none"] {
        let is_bad = |own: &&String| own.starts_with("bad");
        let reached = (values.iter()).take_while(|own| tolerance == "all" || !is_bad(own));
        let kept = reached.filter(|own| !is_bad(own) && !own.starts_with("drop"));
        let expected = Vec::from_iter(kept.map(|own| format!("{own} x y")));
        let chain = json!({
            "errors.tolerance": tolerance,
            "transforms": "x,y",
            "transforms.x.type": "stages.Picky",
            "transforms.x.mark": "x",
            "transforms.y.type": "stages.Picky",
            "transforms.y.mark": "y",
        });
        let [mirror, sink] = ["mirror", "sink"].map(unique);
        let written = dir.path().join(&sink);
        let mirrored = json!({
            "connector.class": "MirrorSourceConnector",
            "source.cluster.alias": mirror,
            "source.cluster.bootstrap.servers": flow.source.bootstrap(),
            "target.cluster.bootstrap.servers": flow.target.bootstrap(),
            "topics": flow.topic,
            "replication.factor": "1",
            "offset-syncs.topic.replication.factor": "1",
            "heartbeats.replication.enabled": "false",
            "key.converter": "org.apache.kafka.connect.converters.ByteArrayConverter",
            "value.converter": "org.apache.kafka.connect.converters.ByteArrayConverter",
        });
        let sunk = json!({
            "connector.class": "FileStreamSink",
            "file": written,
            "topics": flow.topic,
            "consumer.override.bootstrap.servers": flow.source.bootstrap(),
            "key.converter": "org.apache.kafka.connect.storage.StringConverter",
            "value.converter": "org.apache.kafka.connect.storage.StringConverter",
        });
        worker.create(&mirror, &merged(&mirrored, &chain));
        worker.create(&sink, &merged(&sunk, &chain));
        for name in [&mirror, &sink].into_iter().filter(|_| tolerance == "none") {
            let status = worker.wait_for_states(name, "RUNNING", &["FAILED"]);
            let trace = status["tasks"][0]["trace"].as_str().unwrap();
            assert_mentions(trace, &["a bad value", "670"]);
        }
        let remote = format!("{mirror}.{}", flow.topic);
        let copy = flow.target.wait_for_records(&remote, expected.len());
        let copy = Vec::from_iter(copy.iter().map(|own| text(&own.value)));
        assert_eq!(copy, expected);
        let lines = wait_for_text(&written, |own| own.matches('\n').count() >= expected.len());
        assert_eq!(Vec::from_iter(lines.lines()), expected);
    }
}

#[test]
fn a_mirror_runs_a_java_transform() {
    let flow = (Flow::new().with(&lines()))
        .with("{A}->{B}.transforms=locate\n{A}->{B}.transforms.locate.type=stages.Locate");
    flow.create_topic(2, &[]);
    flow.produce(&[
        Record::tombstone("gone"),
        Record::new("own").header("raw", [0, 255]),
    ]);
    flow.produce(&records(0..100, 2));
    let klamm = flow.start();
    let originals = flow.source.read(&flow.topic, Isolation::Uncommitted);
    let located = (originals.into_iter().filter(|own| own.value.is_some())).map(|own| {
        let at = own.offset.to_string();
        own.header("at", at)
    });
    flow.assert_arrives(&Vec::from_iter(located));
    stop(&klamm);
}

#[test]
fn a_java_provider_lasts_is_asked_again_after_its_ttl_and_holds_up_only_its_connector() {
    let dir = ScratchDir::new("leases");
    let notes = dir.path().join("notes");
    let worker = worker(&format!(
        "config.providers=lease\nconfig.providers.lease.class=stages.Leases\nconfig.providers.lease.param.notes={}",
        notes.display()
    ));
    let [name, first, second] = ["leased", "first", "second"].map(unique);
    for topic in [&first, &second] {
        target().create_topic(topic, 1, &[]);
    }
    let input = dir.write("input", "one\n");
    let leased = |lease: &PathBuf| {
        let value = |key: &str| format!("${{lease:{}:{key}}}", lease.display());
        file_source(
            &input,
            &value("text"),
            &json!({"batch.size": value("size")}),
        )
    };
    let validate = |lease: &PathBuf| {
        let config = merged(&leased(lease), &json!({"name": "other"}));
        let path = "/connector-plugins/FileStreamSource/config/validate";
        worker.ask("PUT", path, &config).to_string()
    };
    let lease = dir.write("lease", &first);
    worker.create(&name, &leased(&lease));
    target().wait_for_records(&first, 1);
    // One object has served several look-ups, each for both keys.
    wait_for_text(&notes, |own| own.contains("lease 3 [size, text]"));
    assert_mentions(&validate(&dir.path().join("none")), &["there is no lease"]);

    let stuck = dir.write("stuck", "");
    std::thread::scope(|threads| {
        threads.spawn(|| validate(&stuck));
        wait_for_text(&notes, |own| own.contains("stuck"));
        fs::rename(dir.write("renewed", &second), &lease).unwrap();
        wait_for("a record in the second topic", PATIENCE, || {
            append(&input, "more");
            let has = target().end_offset(&second, 0) > 0;
            has.then_some(()).ok_or("there is none")
        });
        fs::write(&stuck, "free").unwrap();
    });
    worker.wait_running(&name, 1);
}
