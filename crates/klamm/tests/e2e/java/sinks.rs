//! Java sink tasks: their calls, their context and their records that fail.

use std::fs;

use klamm_testkit::{
    ConnectCluster, Isolation, PATIENCE, Record, ScratchDir, Worker, holds_for, java_plugin,
    target, unique, wait_for, wait_until,
};
use serde_json::{Value, json};

use super::java_lines;
use crate::troubles::assert_mentions;
use crate::worker::rig::{Inspect, WHILE, merged, text};

const JSON: &str = "org.apache.kafka.connect.json.JsonConverter";

/// Its sinks commit only when they ask to, or give up their partitions.
fn worker() -> Worker {
    let files = [
        ("Moody.java", include_str!("plugins/sinks/Moody.java")),
        ("Scribe.java", include_str!("plugins/sinks/Scribe.java")),
        (
            "ScribeTask.java",
            include_str!("plugins/sinks/ScribeTask.java"),
        ),
    ];
    let connect = ConnectCluster::on(target())
        .with(&java_lines(&[&java_plugin("sinks", &files)]))
        .with("offset.flush.interval.ms=3600000")
        .with("task.shutdown.graceful.timeout.ms=60000")
        .with("consumer.metadata.max.age.ms=300");
    connect.klamm(env!("CARGO_BIN_EXE_klamm")).start()
}

/// One connector, with a topic of its name.
struct Scribe {
    name: String,
    letters: String,
    dir: ScratchDir,
}

impl Scribe {
    fn new(topic_configs: &[(&str, &str)]) -> Self {
        let name = unique("scribe");
        target().create_topic(&name, 1, topic_configs);
        Self {
            name,
            letters: unique("letters"),
            dir: ScratchDir::new("scribe"),
        }
    }

    /// One batch, so that one `put` gets them all.
    fn produce(&self, values: &[&str]) {
        let record = |value: &&str| Record::new(*value).partition(0).key("k").header("h", "7");
        let producer = target().producer().batch(values.len()).open();
        producer.send(&self.name, &Vec::from_iter(values.iter().map(record)));
    }

    fn create(&self, worker: &Worker, more: &Value) {
        let base = json!({
            "connector.class": "sinks.Scribe",
            "topics": self.name,
            "notes": self.dir.path().join("notes"),
        });
        worker.create(&self.name, &merged(&base, more));
    }

    fn create_with_letters(&self, worker: &Worker, more: &Value) {
        let base = json!({
            "value.converter": JSON,
            "value.converter.schemas.enable": "false",
            "errors.deadletterqueue.topic.name": self.letters,
            "errors.deadletterqueue.topic.replication.factor": "1",
            "errors.deadletterqueue.context.headers.enable": "true",
        });
        self.create(worker, &merged(&base, more));
    }

    fn notes(&self) -> Vec<String> {
        let notes = fs::read_to_string(self.dir.path().join("notes")).unwrap_or_default();
        notes.lines().map(str::to_owned).collect()
    }

    /// Waits for the next `lines` after the `seen` ones, and counts them as seen.
    #[track_caller]
    fn expect(&self, seen: &mut usize, lines: &[&str]) {
        let range = *seen..*seen + lines.len();
        let notes = wait_for(&format!("the notes {lines:?}"), PATIENCE, || {
            let notes = self.notes();
            let shown = format!("{notes:#?}");
            (notes.len() >= range.end).then_some(notes).ok_or(shown)
        });
        *seen = range.end;
        assert_eq!(notes[range], *lines, "{notes:#?}");
    }

    #[track_caller]
    fn expect_start(&self, has_reporter: bool) -> usize {
        let (name, mut seen) = (&self.name, 0);
        let lines = [
            &format!(
                "start task-thread-{name}-0 configs=true metrics=true reporter={has_reporter}"
            ),
            "refused org.apache.kafka.connect.errors.IllegalWorkerStateException: \
             cannot pause other-0, which is not assigned to this task",
            "refused java.lang.UnsupportedOperationException: Klamm does not offer Consumer.commitSync \
             to a sink task, but only assignment, committed, groupMetadata and seek",
            &format!("open 1 of 1 in connect-{name} seated=true"),
        ];
        self.expect(&mut seen, &lines);
        seen
    }

    #[track_caller]
    fn wait_committed(&self, offset: i64) {
        wait_for(
            &format!("offset {offset} to be committed"),
            PATIENCE,
            || match target().committed(&format!("connect-{}", self.name), &self.name)[0] {
                Some(committed) if committed == offset => Ok(()),
                other => Err(format!("{other:?}")),
            },
        );
    }

    #[track_caller]
    fn trace(&self, worker: &Worker) -> String {
        let status = worker.wait_for_status(&self.name, "the task to fail", |status| {
            status["tasks"][0]["state"] == "FAILED"
        });
        status["tasks"][0]["trace"].as_str().unwrap().to_owned()
    }

    fn order(&self, worker: &Worker, verb: &str) {
        let reply = worker.call("PUT", &format!("/connectors/{}/{verb}", self.name));
        assert!(reply.status < 300, "{reply}");
    }
}

#[track_caller]
fn header(record: &Record, name: &str) -> String {
    let name = format!("__connect.errors.{name}");
    let found = record.headers.iter().find(|(own, _)| *own == name);
    text(&found.unwrap_or_else(|| panic!("no {name} in {record:?}")).1)
}

#[test]
fn a_task_gets_connects_calls_and_its_context_steers_the_consumer() {
    let (worker, sink) = (
        worker(),
        Scribe::new(&[("message.timestamp.type", "LogAppendTime")]),
    );
    let name = &sink.name;
    sink.produce(&["passed", "over", "describe", "retry", "commit"]);
    let more = json!({
        "from": "2",
        "transforms": "route",
        "transforms.route.type": "org.apache.kafka.connect.transforms.RegexRouter",
        "transforms.route.regex": ".*",
        "transforms.route.replacement": "routed",
    });
    sink.create(&worker, &more);
    let seen = &mut sink.expect_start(false);
    let record = format!("record routed from {name}-0 LogAppendTime epoch=0 key=k header=7");
    sink.expect(seen, &[&record, "again same=true"]);
    sink.expect(seen, &["put 2 describe", "put 3 retry", "put 4 commit"]);
    sink.expect(seen, &["flush [5] pending=0"]);
    sink.wait_committed(5);

    // A failed flush brings back all since the last commit.
    sink.produce(&["plain", "unflushable"]);
    sink.expect(seen, &["put 5 plain", "put 6 unflushable"].repeat(2));

    // Only the empty puts that it asks for let the task end its pause.
    sink.produce(&["pause"]);
    sink.expect(seen, &["put 7 pause"]);
    sink.produce(&["held"]);
    holds_for("the pause", WHILE, || sink.notes().len() == *seen);
    sink.dir.write("notes.go", "");
    sink.expect(seen, &["resume", "put 8 held"]);

    // The consumer answers in the middle of a rebalance, whose commit follows the close.
    target().add_partitions(name, 2);
    let open = format!("open 2 of 2 in connect-{name} seated=true");
    sink.expect(
        seen,
        &["flush [9] pending=0", "close 1 committed=[5]", &open],
    );
    sink.wait_committed(9);
    sink.produce(&["last"]);
    sink.expect(seen, &["put 9 last"]);

    sink.order(&worker, "stop");
    sink.wait_committed(10);
    let notes = wait_for("the stop", PATIENCE, || match sink.notes() {
        notes if notes.last().is_some_and(|last| last == "stop") => Ok(notes),
        notes => Err(format!("{notes:#?}")),
    });
    assert_mentions(&notes[*seen], &["flush [", "10] pending=0"]);
    assert_eq!(notes[*seen + 1..], ["close 2 committed=[9]", "stop"]);
}

#[test]
fn failed_and_reported_records_become_dead_letters_once() {
    let (worker, sink) = (worker(), Scribe::new(&[]));
    sink.produce(&[r#""describe""#, "{broken", r#""retry""#, r#" "report" "#]);
    let more = json!({
        "errors.tolerance": "all",
        "transforms": "moody",
        "transforms.moody.type": "sinks.Moody",
    });
    sink.create_with_letters(&worker, &more);
    let (name, seen) = (&sink.name, &mut sink.expect_start(true));
    let record = format!("record {name} from {name}-0 CreateTime epoch=0 key=k header=7");
    sink.expect(seen, &[&record, "again same=true", "stored"]);
    assert_eq!(target().end_offset(&sink.letters, 0), 2);
    sink.expect(seen, &["put 0 describe", "put 2 retry", "put 3 report"]);

    sink.produce(&[r#""rebuild""#, r#" "keep" "#]);
    sink.expect(
        seen,
        &["put 4 rebuild", "put 5 keep", "flush [6] pending=0"],
    );
    let letters = target().read(&sink.letters, Isolation::Committed);
    let summary = |letter: &Record| {
        let fields = ["offset", "stage", "class.name", "exception.class.name"];
        let fields = fields.map(|name| header(letter, name)).join(" ");
        format!("{fields} <{}>", text(&letter.value))
    };
    let reported =
        "TASK_PUT org.apache.kafka.connect.sink.SinkTask java.lang.IllegalArgumentException";
    assert_eq!(
        Vec::from_iter(letters.iter().map(summary)),
        [
            format!(
                "1 VALUE_CONVERTER {JSON} org.apache.kafka.connect.errors.DataException <{{broken>"
            ),
            format!(r#"3 {reported} < "report" >"#),
            format!(r#"4 {reported} <"rebuilt">"#),
            format!(r#"5 {reported} < "keep" >"#),
        ]
    );
    assert_mentions(
        &header(&letters[0], "exception.stacktrace"),
        &["JsonConverter.toConnectData", "Caused by"],
    );
    assert_eq!(header(&letters[3], "exception.message"), "later");
    assert_eq!(text(&letters[3].key), "k");
    assert_eq!(letters[3].headers[0], ("h".into(), Some(b"7".into())));
    sink.wait_committed(6);

    sink.produce(&[r#""drop""#, r#""bad""#, "8", r#""drop""#]);
    sink.expect(seen, &["put 8 8"]);
    let letter = &target().wait_for_records(&sink.letters, 5)[4];
    assert_eq!(
        summary(letter),
        r#"7 TRANSFORMATION sinks.Moody java.lang.ArithmeticException <"bad">"#
    );

    // An outage is never tolerated, and does not keep the task from its last commit.
    sink.produce(&[r#""outage""#]);
    wait_until("the status to show the cause", || {
        worker
            .local(name)
            .to_string()
            .contains("the service is down")
    });
    sink.order(&worker, "stop");
    sink.expect(
        seen,
        &["flush [10] pending=0", "close 1 committed=[6]", "stop"],
    );
    sink.wait_committed(10);
    assert_eq!(target().end_offset(&sink.letters, 0), 5);
}

#[test]
fn a_task_that_fails_names_the_place_and_commits_nothing_beyond_it() {
    let worker = worker();
    let [refusing, reporting, throwing] = [(); 3].map(|()| Scribe::new(&[]));
    refusing.produce(&["0", "1", "{broken", "3"]);
    refusing.create_with_letters(&worker, &json!({}));
    reporting.produce(&["0", r#""report""#]);
    reporting.create_with_letters(&worker, &json!({}));
    throwing.produce(&["commit"]);
    throwing.create(&worker, &json!({"errors.tolerance": "all"}));

    let place = format!("offset 2 of {}-0", refusing.name);
    assert_mentions(
        &refusing.trace(&worker),
        &["Tolerance exceeded", &place, "VALUE_CONVERTER", JSON],
    );
    let seen = &mut refusing.expect_start(true);
    refusing.expect(seen, &["put 0 0", "put 1 1", "flush [2] pending=0"]);
    refusing.expect(seen, &["close 1 committed=[]", "stop"]);
    refusing.wait_committed(2);

    let place = format!("offset 1 of {}-0", reporting.name);
    assert_mentions(
        &reporting.trace(&worker),
        &["Tolerance exceeded", &place, "TASK_PUT", "at once"],
    );
    let seen = &mut reporting.expect_start(true);
    reporting.expect(seen, &["close 1 committed=[]", "stop"]);
    let group = format!("connect-{}", reporting.name);
    target().wait_for_empty_group(&group);
    assert_eq!(target().committed(&group, &reporting.name), [None]);

    // No tolerance covers `put`. Its trace has what the user needs to skip the batch.
    let name = &throwing.name;
    throwing.wait_committed(1);
    throwing.produce(&["plain", "throw", "plain"]);
    assert_mentions(
        &throwing.trace(&worker),
        &[
            "java.lang.IllegalStateException: a constraint is broken",
            "sinks.ScribeTask.put",
            &format!("offsets 1-3 of {name}-0"),
        ],
    );
    throwing.order(&worker, "stop");
    worker.wait_for_states(name, "STOPPED", &[]);
    target().wait_for_empty_group(&format!("connect-{name}"));
    throwing.wait_committed(1);
    let partition = json!({"kafka_topic": name, "kafka_partition": 0});
    let offsets = json!({"offsets": [{"partition": partition, "offset": {"kafka_offset": 4}}]});
    worker
        .call_with("PATCH", &format!("/connectors/{name}/offsets"), &offsets)
        .expect(200);
    throwing.produce(&["commit"]);
    throwing.order(&worker, "resume");
    throwing.wait_committed(5);

    // An idle task makes no call by which it could learn that its JVM is gone.
    throwing.produce(&["die", "commit"]);
    throwing.wait_committed(7);
    throwing.dir.write("notes.go", "");
    assert_mentions(&throwing.trace(&worker), &["JVM", "has exited with 3"]);
}
