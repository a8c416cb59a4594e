//! What a Java source task is told, on which thread, and what becomes of its records.

use std::fs;
use std::net::TcpListener;
use std::time::Duration;

use klamm_testkit::{
    ConnectCluster, Isolation, PATIENCE, Port, ScratchDir, Worker, holds_for, java_plugin, target,
    unique, wait_for, wait_until,
};
use serde_json::{Value, json};

use super::java_lines;
use crate::troubles::assert_mentions;
use crate::worker::rig::Inspect;

const WHILE: Duration = Duration::from_millis(700);

macro_rules! source {
    ($file:literal) => {
        ($file, include_str!(concat!("plugins/sources/", $file)))
    };
}

fn start(lines: &str) -> (ConnectCluster, Worker) {
    let files = [
        source!("ScriptedSource.java"),
        source!("ScriptedTask.java"),
        source!("PickyConverter.java"),
        source!("Shout.java"),
    ];
    let cluster = ConnectCluster::on(target())
        .with(&java_lines(&[&java_plugin("sources", &files)]))
        .with("offset.flush.interval.ms=200\ntask.shutdown.graceful.timeout.ms=8000")
        .with(lines);
    let worker = cluster.klamm(env!("CARGO_BIN_EXE_klamm")).start();
    (cluster, worker)
}

/// A connector of `ScriptedSource`, and its topic of the same name.
struct Scripted {
    name: String,
    folder: ScratchDir,
}

impl Scripted {
    fn new(switches: &[&str]) -> Self {
        let (name, folder) = (unique("scripted"), ScratchDir::new("script"));
        target().create_topic(&name, 2, &[]);
        for file in ["script", "journal"].iter().chain(switches) {
            folder.write(file, "");
        }
        Self { name, folder }
    }

    fn configure(&self, worker: &Worker, more: Value) {
        let mut config = json!({
            "connector.class": "sources.ScriptedSource",
            "folder": self.folder.path(),
            "topic": self.name,
            "value.converter": "sources.PickyConverter",
            "transforms": "shout",
            "transforms.shout.type": "sources.Shout",
        });
        let fields = config.as_object_mut().unwrap();
        fields.extend(more.as_object().unwrap().clone());
        worker.create(&self.name, &config);
    }

    fn path(&self, rest: &str) -> String {
        format!("/connectors/{}{rest}", self.name)
    }

    fn read(&self, file: &str) -> String {
        fs::read_to_string(self.folder.path().join(file)).unwrap()
    }

    fn play(&self, lines: &str) {
        let next = self
            .folder
            .write("next", self.read("script") + lines + "\n");
        fs::rename(next, self.folder.path().join("script")).unwrap();
    }

    fn switch_off(&self, file: &str) {
        fs::remove_file(self.folder.path().join(file)).unwrap();
    }

    /// Each event after the kind of its thread, such as `task-thread`.
    fn journal(&self) -> Vec<String> {
        let journal = self.read("journal");
        let journal = journal.replace(&format!("-{}-0|", self.name), " ");
        journal.lines().map(str::to_owned).collect()
    }

    fn events(&self, part: &str) -> Vec<String> {
        let mut journal = self.journal();
        journal.retain(|event| event.contains(part));
        journal
    }

    #[track_caller]
    fn wait_for_event(&self, part: &str, count: usize) {
        wait_for(&format!("{count} of {part:?}"), PATIENCE, || {
            let is_done = self.events(part).len() >= count;
            is_done.then_some(()).ok_or_else(|| self.read("journal"))
        });
    }

    fn values(&self, isolation: Isolation) -> Vec<String> {
        let mut records = target().read(&self.name, isolation);
        records.sort_by_key(|record| (record.partition, record.offset));
        let values = records.into_iter().map(|record| record.value.unwrap());
        values.map(|own| String::from_utf8(own).unwrap()).collect()
    }

    fn written(&self) -> i64 {
        target().end_offsets(&self.name).iter().sum()
    }

    fn stored_offset(&self, cluster: &ConnectCluster) -> Option<String> {
        let key = format!(r#"["{}",{{"script":"main"}}]"#, self.name).into_bytes();
        let records = target().read(&cluster.offset_topic, Isolation::Committed);
        let mut own = records
            .into_iter()
            .filter(|own| own.key == Some(key.clone()));
        let value = own.next_back().expect("no offset under Java's key").value;
        value.map(|json| String::from_utf8(json).unwrap())
    }

    #[track_caller]
    fn trace(&self, worker: &Worker) -> String {
        let status = worker.wait_for_states(&self.name, "RUNNING", &["FAILED"]);
        status["tasks"][0]["trace"].as_str().unwrap().to_owned()
    }

    fn restart(&self, worker: &Worker) {
        worker
            .call("POST", &self.path("/tasks/0/restart"))
            .expect(204);
    }
}

#[test]
fn a_task_gets_each_call_on_its_thread_and_is_not_polled_far_ahead_of_them() {
    let (cluster, worker) = start("");
    let task = Scripted::new(&["broken", "block"]);
    task.configure(&worker, json!({}));
    assert_mentions(&task.trace(&worker), &["a scripted start"]);
    task.wait_for_event("task-thread stop", 1);
    task.switch_off("broken");
    task.restart(&worker);

    // From here on a poll blocks whenever the script has no line for it.
    task.wait_for_event("task-commits commit sees line 0", 2);
    let started = "task-thread start after line 0 configs=true metrics=true transactions=false";
    assert_eq!(task.events("start"), [started]);
    task.play("a 1b drop c\nRETRY\n1d drop");
    task.wait_for_event("task-commits commit sees line 3", 1);
    let heard = [
        "a 0@0",
        "1b 1@0",
        "drop nowhere",
        "c 0@1",
        "1d 1@1",
        "drop nowhere",
    ];
    let heard = heard.map(|event| format!("task-records record {event}"));
    task.wait_for_event(" record ", heard.len());
    assert_eq!(task.events(" record "), heard);
    assert_eq!(task.values(Isolation::Committed), ["a", "c", "1b", "1d"]);
    let first = &target().read(&task.name, Isolation::Committed)[0];
    assert_eq!(first.key.as_deref(), Some(&b"KEY"[..]));
    assert_eq!(first.headers, [("line".into(), Some(b"1".to_vec()))]);

    let stored = || task.stored_offset(&cluster);
    assert_eq!(stored().unwrap(), r#"{"line":3,"word":"drop"}"#);
    task.play("é\"");
    task.wait_for_event("commit sees line 4", 1);
    assert_eq!(stored().unwrap(), r#"{"line":4,"word":"é\""}"#);
    task.play("float");
    task.wait_for_event("commit sees line 5", 1);
    let float = r#"{"line":5,"word":"float","ratio":1.0E10}"#;
    assert_eq!(stored().unwrap(), float);

    task.folder.write("deaf", "");
    task.play(&["THOUSAND"; 20].join("\n"));
    wait_until("the first records", || task.written() > 10_000);
    holds_for("polls wait for commitRecord", WHILE, || {
        task.events("THOUSAND").len() < 15
    });
    task.switch_off("deaf");
    task.wait_for_event("commit sees line 25", 1);
    assert_eq!(task.written(), 20_006);

    // A poll that returns is followed by the last commit and the stop, on the task's thread.
    // What it has read ahead, here during a pause, is delivered first.
    worker.call("PUT", &task.path("/pause")).expect(202);
    worker.wait_for_states(&task.name, "PAUSED", &["PAUSED"]);
    task.play("ahead");
    task.wait_for_event("poll ahead", 1);
    task.switch_off("block");
    holds_for("the pause", WHILE, || task.written() == 20_006);
    worker.call("PUT", &task.path("/stop")).expect(204);
    worker.wait_for_states(&task.name, "STOPPED", &[]);
    task.wait_for_event("task-thread stop", 2);
    assert_eq!(task.written(), 20_007);
    let journal = task.journal();
    let last = ["task-thread commit sees line 26", "task-thread stop"];
    assert_eq!(journal.last_chunk().unwrap(), &last);

    task.folder.write("block", "");
    task.play("FORGET");
    worker.call("PUT", &task.path("/resume")).expect(202);
    task.wait_for_event("start after line 26", 1);
    wait_until("a null offset to remove the stored", || stored().is_none());
    // One that blocks for good gets its stop from another thread.
    worker.call("DELETE", &task.path("")).expect(204);
    task.wait_for_event("stop", 3);
    assert_eq!(task.events("task-thread stop").len(), 2);
    assert_eq!(task.events("another loader"), [""; 0]);
}

#[test]
fn an_outage_is_waited_out_and_each_dropped_record_is_logged_with_its_offset() {
    let (cluster, worker) = start("");
    let (strict, tolerant, registry) = (Scripted::new(&[]), Scripted::new(&[]), Port::claim());
    strict.play("a bad b\nc");
    strict.configure(&worker, json!({}));
    tolerant.play("a bad b\nremote c");
    let port = registry.address().port().to_string();
    let more = json!({"errors.tolerance": "all", "value.converter.port": port});
    tolerant.configure(&worker, more);

    let stage = "VALUE_CONVERTER sources.PickyConverter";
    let place = r#"offset {"line":1,"word":"bad"} of {"script":"main"}"#;
    let parts = ["Tolerance exceeded", place, stage, "a refused value"];
    assert_mentions(&strict.trace(&worker), &parts);
    strict.wait_for_event("task-thread stop", 1);
    assert_eq!(strict.values(Isolation::Committed), ["a"]);
    let offset = strict.stored_offset(&cluster).unwrap();
    assert_eq!(offset, r#"{"line":1,"word":"a"}"#);
    assert_eq!(strict.events("poll"), ["task-thread poll a bad b"]);

    let waits = || {
        let cause = &worker.local(&tolerant.name)["tasks"][0]["waiting_for"];
        cause.to_string().contains("the registry is away")
    };
    wait_until("the status to show the outage", waits);
    tolerant.wait_for_event("commit sees line 1", 1);
    worker.wait_for_line(&["skipped offset", "word", "bad", stage, "a refused value"]);
    let skipped = || worker.local(&tolerant.name)["totals"]["skipped_records"].clone();
    assert_eq!(skipped(), 1);
    // A stop ends the retries, and must not pass the record.
    tolerant.restart(&worker);
    tolerant.wait_for_event("poll remote c", 2);
    wait_until("the status to show the outage again", waits);
    holds_for("nothing overtakes it", WHILE, || tolerant.written() == 2);

    let _registry = TcpListener::bind(registry.address()).unwrap();
    tolerant.wait_for_event("commit sees line 2", 1);
    let values = tolerant.values(Isolation::Committed);
    assert_eq!(values, ["a", "b", "remote", "c"]);
    assert_eq!(
        tolerant.events("record bad"),
        ["task-records record bad nowhere"]
    );
    assert_eq!(worker.log().matches("skipped offset").count(), 1);
    assert!(!waits());

    target().set_topic_configs(&tolerant.name, &[("max.message.bytes", "1000")]);
    let large = "x".repeat(2000);
    // The broker applies the limit a moment later.
    wait_until("the broker to refuse a record", || {
        let heard = tolerant.events("record e ").len();
        tolerant.play(&format!("d {large} e"));
        tolerant.wait_for_event("record e 0@", heard + 1);
        !tolerant.events(&format!("{large} nowhere")).is_empty()
    });
    worker.wait_for_line(&["skipped offset", &large]);

    tolerant.play("THROW");
    assert_mentions(
        &tolerant.trace(&worker),
        &["a scripted poll", "ScriptedTask"],
    );
}

#[test]
fn exactly_once_a_task_ends_its_transactions_and_hears_of_each_before_its_next_poll() {
    let (_cluster, worker) = start("exactly.once.source.support=enabled");
    let (own, polled) = (Scripted::new(&[]), Scripted::new(&["block"]));
    own.play("a b! c\nd? e\nf COMMIT\ng\ndrop!\nh ABORT\ni");
    let more = json!({"transaction.boundary": "connector", "exactly.once.support": "required"});
    own.configure(&worker, more);
    polled.play("a b\ndrop\nc");
    polled.configure(&worker, json!({}));
    let timed = Scripted::new(&[]);
    timed.play("a drop\nb");
    let more =
        json!({"transaction.boundary": "interval", "transaction.boundary.interval.ms": "300"});
    timed.configure(&worker, more);

    let calls = |task: &Scripted| {
        let mut journal = task.journal().split_off(1);
        assert!(journal.iter().all(|own| own.starts_with("task-thread ")));
        // A flush of nothing may come at any time.
        journal.dedup();
        journal.retain(|event| !event.ends_with("line 0"));
        let short = |event: &String| match event.split(' ').collect::<Vec<_>>()[1..] {
            ["record", value, _] => value.to_owned(),
            ["commit", .., line] => format!("commit {line}"),
            _ => "poll".into(),
        };
        journal.iter().map(short).collect::<Vec<_>>().join(", ")
    };
    polled.wait_for_event("commit sees line 3", 1);
    assert_mentions(&polled.journal()[0], &["transactions=false"]);
    let expected = "poll, a, b, commit 1, poll, drop, commit 2, poll, c, commit 3";
    assert_eq!(calls(&polled), expected);
    assert_eq!(polled.values(Isolation::Committed), ["a", "b", "c"]);
    polled.switch_off("block");

    timed.wait_for_event("task-thread record ", 3);
    timed.wait_for_event("task-thread commit sees line 2", 1);
    assert_eq!(timed.values(Isolation::Committed), ["a", "b"]);

    own.wait_for_event("poll i", 1);
    let expected = "poll, a, b, commit 1, poll, c, d, commit 2, poll, e, f, commit 3, \
        poll, poll, g, drop, commit 5, poll, h, commit 6, poll";
    assert_eq!(calls(&own), expected);
    wait_until("the open transaction's record", || {
        own.values(Isolation::Uncommitted).concat() == "abcdefghi"
    });
    assert_eq!(own.values(Isolation::Committed).concat(), "abefg");

    // What is open at a stop is aborted, and read again.
    own.restart(&worker);
    own.wait_for_event("start after line 6", 1);
    own.play("COMMIT");
    own.wait_for_event("commit sees line 7", 1);
    assert_eq!(own.values(Isolation::Committed).concat(), "abefgi");
    own.play("j COMMIT ABORT");
    assert_mentions(&own.trace(&worker), &["both to commit and to abort"]);
}
