//! A standalone worker: its files, its offsets, and its restarts.

mod files;
mod offsets;
mod quick_start;

use std::fs::File;
use std::io::Write;
use std::ops::Range;
use std::path::PathBuf;

use klamm_testkit::{
    Api, ConnectCluster, Isolation, Record, ScratchDir, Worker, WorkerCommand, assert_copied,
    holds_for, target, unique, wait_until,
};
use serde_json::json;

use super::numbers::{Numbers, marking};
use super::rig::{Fault, Inspect, Rig, WHILE, merged, starts};

/// A directory with a text file, the file of the connector `lines` that copies it, and room for offsets.
struct Site {
    connect: ConnectCluster,
    topic: String,
    dir: ScratchDir,
}

impl Site {
    fn new() -> Self {
        let (dir, topic) = (ScratchDir::new("standalone"), unique("lines"));
        target().create_topic(&topic, 1, &[]);
        dir.write("lines.txt", "");
        dir.write(
            "lines.properties",
            format!(
                "name=lines\nconnector.class=FileStreamSource\nfile=lines.txt\ntopic={topic}\n"
            ),
        );
        let connect = ConnectCluster::on(target())
            .standalone(&dir.path().join("offsets"))
            .with("offset.flush.interval.ms=50\noffset.flush.timeout.ms=60000")
            .with("task.shutdown.graceful.timeout.ms=60000");
        Self {
            connect,
            topic,
            dir,
        }
    }

    fn path(&self, name: &str) -> PathBuf {
        self.dir.path().join(name)
    }

    fn klamm(&self, connectors: &[&str]) -> WorkerCommand {
        let command = self.connect.klamm(env!("CARGO_BIN_EXE_klamm"));
        command.in_dir(self.dir.path()).args(connectors)
    }

    fn java(&self, connectors: &[&str]) -> WorkerCommand {
        self.connect.java().in_dir(self.dir.path()).args(connectors)
    }

    /// Adds a line of eight bytes for each number.
    fn append(&self, numbers: Range<usize>) {
        let text = String::from_iter(numbers.map(|number| format!("{number:07}\n")));
        let mut file = File::options()
            .append(true)
            .open(self.path("lines.txt"))
            .unwrap();
        file.write_all(text.as_bytes()).unwrap();
    }

    #[track_caller]
    fn assert_copied_once(&self, count: usize) {
        assert_copied(
            &lines(0..count),
            &target().read(&self.topic, Isolation::Uncommitted),
        );
    }
}

fn lines(numbers: Range<usize>) -> Vec<Record> {
    numbers
        .map(|number| Record::new(format!("{number:07}")))
        .collect()
}

/// How many lines the stored offset of `lines` covers.
fn stored_lines(worker: &Worker) -> usize {
    let offsets = worker.order("GET", "lines", "offsets").json();
    offsets["offsets"][0]["offset"]["position"]
        .as_u64()
        .unwrap_or(0) as usize
        / 8
}

#[track_caller]
fn wait_until_stored(worker: &Worker, count: usize) {
    wait_until(&format!("an offset after {count} lines"), || {
        stored_lines(worker) == count
    });
}

/// Asserts that a worker is refused, with all of `words` in what it says.
#[track_caller]
fn assert_refused(command: WorkerCommand, words: &[&str]) {
    let worker = command.spawn();
    assert_eq!(worker.wait().code(), Some(2), "{words:?}");
    let events = worker.events();
    let said = events.last().expect("it said nothing").to_string();
    crate::troubles::assert_mentions(&said, words);
}

#[test]
fn it_makes_no_topic_or_group_and_forgets_all_but_offsets() {
    let (site, proxy) = (Site::new(), target().proxy());
    site.append(0..3);
    let command = site.klamm(&["lines.properties"]);
    let mut worker = command
        .with(&format!("bootstrap.servers={}", proxy.bootstrap()))
        .start();
    assert_eq!(worker.get("/connectors").json(), json!(["lines"]));
    wait_until_stored(&worker, 3);
    let other = json!({"connector.class": "FileStreamSource", "file": "none", "topic": site.topic});
    worker.create("other", &other);
    worker.order("PUT", "lines", "stop");
    worker.stop();

    site.append(3..5);
    worker.start_again();
    assert_eq!(worker.get("/connectors").json(), json!(["lines"]));
    wait_until_stored(&worker, 5);
    worker.stop();
    site.assert_copied_once(5);
    for api in [
        Api::CREATE_TOPICS,
        Api::FIND_COORDINATOR,
        Api::JOIN_GROUP,
        Api::FETCH,
    ] {
        assert_eq!(proxy.requests(api), 0, "{api:?}");
    }
}

#[test]
fn it_waits_for_its_cluster_and_says_so() {
    let (site, proxy) = (Site::new(), target().proxy());
    proxy.refuse();
    site.append(0..3);
    let command = site.klamm(&["lines.properties"]);
    let worker = command
        .with(&format!("bootstrap.servers={}", proxy.bootstrap()))
        .spawn();
    wait_until("the health to name the broker", || {
        let reply = klamm_testkit::Request::new("GET", "/health").try_send(worker.address());
        reply.is_ok_and(|reply| reply.status == 503 && reply.text.contains(&proxy.bootstrap()))
    });
    proxy.restore();
    worker.wait_healthy();
    wait_until_stored(&worker, 3);
}

fn rig(offsets: &ScratchDir) -> Rig {
    let mut rig = Rig::new();
    rig.connect = rig.connect.standalone(&offsets.path().join("offsets"));
    rig
}

#[test]
fn a_change_to_runtime_settings_restarts_tasks_and_nothing_else_does() {
    let offsets = ScratchDir::new("offsets");
    let rig = rig(&offsets);
    let worker = rig.start();
    let marked = |mark| {
        merged(
            &marking(mark),
            &json!({"share": "own", "transforms": "mark"}),
        )
    };
    let numbers = Numbers::run(&rig, &worker, marked("first"));
    numbers.wait_for_header(0, "mark", "first");

    let changed = merged(&numbers.config, &marked("second"));
    for instances in [2, 3] {
        worker
            .ask("PUT", &numbers.path("/config"), &changed)
            .expect(200);
        numbers.wait_for_header(0, "mark", "second");
        holds_for("the task has restarted once", WHILE, || {
            starts(&[&worker], &numbers.name) == (instances, [2])
        });
    }
    numbers.assert_unbroken();
}

#[test]
fn a_connector_that_fails_or_hangs_in_its_start_is_created_all_the_same() {
    let offsets = ScratchDir::new("offsets");
    let rig = rig(&offsets);
    let worker = rig.start();
    let [failing, hanging] = [(); 2].map(|()| Numbers::new(&rig, json!({})));
    let _strikes = [
        rig.strike(&failing.name, "connector.start", Fault::Error),
        rig.strike(&hanging.name, "connector.start", Fault::Block),
    ];
    std::thread::scope(|scope| {
        let slow = scope.spawn(|| worker.create(&hanging.name, &hanging.config));
        worker.wait_for_notes("connector", &hanging.name, "struck in start", 1);
        assert_eq!(
            worker.create(&failing.name, &failing.config)["tasks"],
            json!([])
        );
        let status = worker.get(&failing.path("/status")).json();
        assert_eq!(status["connector"]["state"], "FAILED");
        Numbers::run(&rig, &worker, json!({})).wait_for_more();
        assert_eq!(slow.join().unwrap()["tasks"], json!([]));
    });
}
