//! Avro from a file to Kafka and back, with a real registry and the Java converter.

use std::fs::{self, OpenOptions};
use std::io::Write;
use std::path::{Path, PathBuf};

use klamm_testkit::{
    Answer, Gate, PATIENCE, Record, SchemaRegistry, Worker, schema_registry, unique, wait_for,
    wait_until,
};
use serde_json::{Value, json};

use super::rig::{Rig, merged};

const PASSWORD: &str = "s3cret";
/// `ann:s3cret`
const BASIC: &str = "YW5uOnMzY3JldA==";

/// A topic with a file source and a file sink, whose records are structs with one field.
struct Pipeline {
    topic: String,
    input: PathBuf,
    output: PathBuf,
}

impl Pipeline {
    fn new(rig: &Rig) -> Self {
        let topic = unique("avro");
        rig.kafka.create_topic(&topic, 1, &[]);
        Self {
            input: rig.write("input", ""),
            output: rig.write("output", ""),
            topic,
        }
    }

    fn start_source(&self, worker: &Worker, url: &str) {
        let config = json!({
            "connector.class": "FileStreamSource",
            "topic": self.topic,
            "file": self.input,
            "transforms": "wrap,name",
            "transforms.wrap.type": "org.apache.kafka.connect.transforms.HoistField$Value",
            "transforms.wrap.field": "line",
            "transforms.name.type": "org.apache.kafka.connect.transforms.SetSchemaMetadata$Value",
            "transforms.name.schema.name": self.topic,
            "transforms.name.schema.version": "1",
        });
        self.start(worker, "source", url, &config);
    }

    fn start_sink(&self, worker: &Worker, url: &str) {
        let config = json!({
            "connector.class": "FileStreamSink",
            "topics": self.topic,
            "file": self.output,
        });
        self.start(worker, "sink", url, &config);
    }

    fn start(&self, worker: &Worker, role: &str, url: &str, config: &Value) {
        let name = format!("{}-{role}", self.topic);
        let avro = json!({
            "value.converter": "io.confluent.connect.avro.AvroConverter",
            "value.converter.schema.registry.url": url,
            "errors.tolerance": "all",
        });
        worker.create(&name, &merged(config, &avro));
        worker.wait_running(&name, 1);
    }

    fn feed(&self, lines: &[impl AsRef<str>]) {
        let mut file = OpenOptions::new().append(true).open(&self.input).unwrap();
        for line in lines {
            writeln!(file, "{}", line.as_ref()).unwrap();
        }
    }

    /// What the source writes for a line, as the Java converter sees it.
    fn tagged(&self, line: &str) -> Value {
        let fields = json!([["line", {"type": "string"}]]);
        let schema = json!({"type": "struct", "name": self.topic, "version": 1, "fields": fields});
        json!([schema, {"struct": [format!("string:{line}")]}])
    }
}

#[track_caller]
fn wait_for_lines(file: &Path, expected: &[String]) {
    wait_for("the sink's lines", PATIENCE, || {
        let text = fs::read_to_string(file).unwrap();
        match text.lines().eq(expected) {
            true => Ok(()),
            false => Err(text),
        }
    });
}

#[test]
fn java_reads_a_source_and_a_sink_reads_java() {
    let (rig, registry) = (Rig::new(), schema_registry());
    let (worker, pipeline) = (rig.start(), Pipeline::new(&rig));
    let (mut java, lines) = (registry.java_converter(), ["first", "é 😀"]);
    pipeline.feed(&lines);
    pipeline.start_source(&worker, &registry.url());
    let records = rig.kafka.wait_for_records(&pipeline.topic, lines.len());
    for (record, line) in records.iter().zip(lines) {
        let read = java.read(record.value.as_deref().unwrap());
        assert_eq!(read, Ok(pipeline.tagged(line)));
    }

    let mut second = pipeline.tagged("from Java");
    second[0]["version"] = json!(2);
    let added = json!(["count", {"type": "int16", "optional": true}]);
    (second[0]["fields"].as_array_mut().unwrap()).push(added);
    (second[1]["struct"].as_array_mut().unwrap()).push(json!("int16:7"));
    let theirs = java.write(&format!("{}-value", pipeline.topic), &second);
    let more = [
        Record::new("not Avro"),
        Record::new(*b"\0\x7f\0\0\0unknown id"),
        Record::new(theirs.unwrap().unwrap()),
    ];
    rig.kafka.produce(&pipeline.topic, &more);
    pipeline.start_sink(&worker, &registry.url());
    let expected = ["first", "é 😀", "from Java,count=7"];
    let expected = expected.map(|fields| format!("Struct{{line={fields}}}"));
    wait_for_lines(&pipeline.output, &expected);
}

#[test]
fn no_record_is_tolerated_away_while_the_registry_is_unavailable() {
    let (rig, address) = (Rig::new(), schema_registry().address());
    let worker = rig.command().args(["--log-level", "trace"]).start();
    let pipeline = Pipeline::new(&rig);
    let mut gate = Gate::new(|_| Answer::Reply(503, String::new()));
    let place = format!("{}{}", gate.address(), SchemaRegistry::BASE_PATH);
    let url = format!("http://ann:{PASSWORD}@{place}");
    let lines = Vec::from_iter((0..50).map(|number| number.to_string()));
    pipeline.feed(&lines);

    // First nothing listens, then the registry fails, then it turns the credentials away.
    let mut endure = |start: fn(&Pipeline, &Worker, &str)| {
        gate.close();
        let refusals = || worker.log().matches("io: Connection refused").count();
        let before = refusals();
        start(&pipeline, &worker, &url);
        wait_until("a refused connection", || refusals() > before);
        for status in [503, 401] {
            let before = gate.visits().len();
            gate.set(move |_| Answer::Reply(status, String::new()));
            gate.open();
            wait_until("another attempt", || gate.visits().len() > before);
        }
        gate.set(move |visit| match visit.header("authorization") {
            Some(given) if given == format!("Basic {BASIC}") => Answer::Pass(address),
            _ => Answer::Reply(401, String::new()),
        });
    };
    endure(Pipeline::start_source);
    rig.kafka.wait_for_records(&pipeline.topic, lines.len());
    endure(Pipeline::start_sink);
    let expected = lines.iter().map(|line| format!("Struct{{line={line}}}"));
    wait_for_lines(&pipeline.output, &Vec::from_iter(expected));

    // The HTTP client would print its bytes in rows of 16, as hexadecimal and as text.
    let log = worker.log();
    assert!(log.contains("TRACE"));
    let shown = |text: &str| log.contains(text);
    assert!(!shown(PASSWORD) && !shown(&BASIC[..7]) && !shown(&BASIC[7..14]));
}
