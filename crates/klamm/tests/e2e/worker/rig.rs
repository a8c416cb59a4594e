//! Workers with the test plugins, and the means to watch and break those.

use std::collections::BTreeSet;
use std::fmt::Debug;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;
use std::sync::Mutex;
use std::time::Duration;
use std::{fs, thread};

use klamm_testkit::{
    Cluster, ConnectCluster, Isolation, PATIENCE, Reply, Request, ScratchDir, Worker,
    WorkerCommand, target, wait_for,
};
use serde_json::Value;

/// How long a test watches for something that must not happen.
pub const WHILE: Duration = Duration::from_secs(1);

const QUICK: &str = "header.converter=org.apache.kafka.connect.storage.StringConverter
session.timeout.ms=6000
heartbeat.interval.ms=300
offset.flush.interval.ms=500";

/// A Connect cluster whose workers run `klamm-test-plugins`.
pub struct Rig {
    pub kafka: &'static Cluster,
    pub connect: ConnectCluster,
    dir: ScratchDir,
}

impl Rig {
    /// A cluster on the shared target.
    pub fn new() -> Self {
        Self::on(target())
    }

    pub fn on(kafka: &'static Cluster) -> Self {
        Self {
            kafka,
            connect: ConnectCluster::on(kafka).with(QUICK),
            dir: ScratchDir::new("rig"),
        }
    }

    /// Appends lines to the workers' file.
    pub fn with(mut self, lines: &str) -> Self {
        self.connect = self.connect.with(lines);
        self
    }

    /// Declares one of Kafka's providers, such as `File`, with `KEY=VALUE` parameters.
    pub fn with_provider(self, name: &str, kind: &str, parameters: &[&str]) -> Self {
        let class = format!("org.apache.kafka.common.config.provider.{kind}ConfigProvider");
        let rig = self.with(&format!("config.providers.{name}.class={class}"));
        parameters.iter().fold(rig, |rig, parameter| {
            rig.with(&format!("config.providers.{name}.param.{parameter}"))
        })
    }

    pub fn command(&self) -> WorkerCommand {
        let command = self.connect.klamm(env!("CARGO_BIN_EXE_klamm-test-plugins"));
        command.env("TEST_PLUGIN_FAULTS", self.dir.path().to_str().unwrap())
    }

    /// Starts a worker. The first one leads for as long as it stays.
    #[track_caller]
    pub fn start(&self) -> Worker {
        self.command().start()
    }

    /// Writes a file so that no reader sees a part of it.
    pub fn write(&self, name: &str, content: &str) -> PathBuf {
        let path = self.dir.path().join(name);
        fs::rename(self.dir.write(&format!("{name}.new"), content), &path).unwrap();
        path
    }

    /// Makes a call, such as `task.poll`, of the plugins with this label fail.
    pub fn strike(&self, label: &str, call: &str, fault: Fault) -> Strike {
        let fault = format!("{fault:?}").to_lowercase();
        Strike(self.write(&format!("{label}.{call}"), &fault))
    }

    /// The key and value of each record in the config topic.
    pub fn config_log(&self) -> Vec<(String, String)> {
        entries(self.kafka, &self.connect.config_topic)
    }

    /// How often task configs were published for a connector.
    pub fn commits(&self, name: &str) -> usize {
        let (log, commit) = (self.config_log(), format!("commit-{name}"));
        log.iter().filter(|(key, _)| *key == commit).count()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    Error,
    Retriable,
    Outage,
    Panic,
    Block,
    Spin,
}

/// A fault in force. Dropping it also frees the calls that block or spin.
#[must_use = "the fault ends when this is dropped"]
pub struct Strike(PathBuf);

impl Drop for Strike {
    fn drop(&mut self) {
        // The directory may have gone first.
        let _ = fs::remove_file(&self.0);
    }
}

/// A line that a test plugin wrote to its worker's log.
#[derive(Debug)]
pub struct Note {
    pub what: String,
    pub task: usize,
    pub at_ms: i64,
}

/// Requests and readings that many tests share.
pub trait Inspect {
    /// Sends a request, with a body unless that is null, once no rebalance turns it away.
    fn ask(&self, method: &str, path: &str, body: &Value) -> Reply;

    /// Sends a request without a body to `/connectors/{name}/{route}`, and asserts success.
    fn order(&self, method: &str, name: &str, route: &str) -> Reply {
        let path = format!("/connectors/{name}/{route}");
        let reply = self.ask(method, &path, &Value::Null);
        assert!(reply.status < 300, "{method} {path}: {reply}");
        reply
    }

    /// The worker's part of Klamm's own status.
    fn own_status(&self) -> Value {
        self.ask("GET", "/klamm/v1/status", &Value::Null).json()["workers"][0].take()
    }

    /// What runs here of one connector, or null.
    fn local(&self, name: &str) -> Value {
        let status = self.own_status();
        let own = list(&status["connectors"]).find(|entry| entry["name"] == name);
        own.cloned().unwrap_or_default()
    }

    /// What the plugins of one kind and label have noted.
    fn notes(&self, plugin: &str, label: &str) -> Vec<Note>;

    /// How often they have noted `what`.
    fn count(&self, plugin: &str, label: &str, what: &str) -> usize {
        let notes = self.notes(plugin, label);
        notes.iter().filter(|note| note.what == what).count()
    }

    /// Waits until they have noted `what` at least `least` times.
    fn wait_for_notes(&self, plugin: &str, label: &str, what: &str, least: usize) {
        let wanted = format!("{least} times {what} of {plugin} {label}");
        wait_for(&wanted, PATIENCE, || {
            match self.count(plugin, label, what) {
                count if count >= least => Ok(()),
                count => Err(format!("there were {count}")),
            }
        });
    }
}

impl Inspect for Worker {
    fn ask(&self, method: &str, path: &str, body: &Value) -> Reply {
        let request = Request::new(method, path);
        self.send_settled(&match body {
            Value::Null => request,
            body => request.json(body),
        })
    }

    fn notes(&self, plugin: &str, label: &str) -> Vec<Note> {
        let (log, own) = (
            self.log(),
            format!(r#""plugin":"{plugin}","label":"{label}""#),
        );
        let lines = log.lines().filter(|line| line.contains(&own));
        let parsed = lines.filter_map(|line| {
            serde_json::from_str::<Value>(&line[line.find(r#"{"note""#)?..]).ok()
        });
        let notes = parsed.map(|note| Note {
            what: note["note"].as_str().unwrap().into(),
            task: note["task"].as_u64().unwrap() as usize,
            at_ms: note["at_ms"].as_i64().unwrap(),
        });
        notes.collect()
    }
}

/// How often a connector's instance, and each of its first `N` tasks, have started on these workers.
pub fn starts<const N: usize>(workers: &[&Worker], name: &str) -> (usize, [usize; N]) {
    let (mut connector, mut tasks) = (0, [0; N]);
    for worker in workers {
        connector += worker.count("connector", name, "start");
        let notes = worker.notes("task", name);
        for note in notes.iter().filter(|note| note.what == "start") {
            tasks[note.task] += 1;
        }
    }
    (connector, tasks)
}

/// Waits until a connector's tasks all run, with as many on each of `workers` as on any other.
#[track_caller]
pub fn wait_spread(workers: &[&Worker], name: &str, tasks: usize) -> Value {
    let what = format!("{name} to be spread over {} workers", workers.len());
    let ids: BTreeSet<_> = workers.iter().map(|worker| worker.id()).collect();
    workers[0].wait_for_status(name, &what, |status| {
        let running_on = |id: &String| {
            let own = |task: &&Value| task["state"] == "RUNNING" && task["worker_id"] == **id;
            list(&status["tasks"]).filter(own).count()
        };
        let connector = &status["connector"];
        connector["state"] == "RUNNING"
            && ids.iter().any(|id| connector["worker_id"] == **id)
            && ids.iter().all(|id| running_on(id) == tasks / ids.len())
    })
}

/// The entries of a JSON array. Anything else has none.
pub fn list(array: &Value) -> impl Iterator<Item = &Value> {
    array.as_array().into_iter().flatten()
}

/// `base` with the keys of `more`.
pub fn merged(base: &Value, more: &Value) -> Value {
    let mut all = base.as_object().unwrap().clone();
    all.extend(more.as_object().unwrap().clone());
    all.into()
}

pub fn text(bytes: &Option<Vec<u8>>) -> String {
    String::from_utf8_lossy(bytes.as_deref().unwrap_or_default()).into_owned()
}

/// The key and value of each of a topic's records.
pub fn entries(kafka: &Cluster, topic: &str) -> Vec<(String, String)> {
    let records = kafka.read(topic, Isolation::Uncommitted).into_iter();
    records
        .map(|record| (text(&record.key), text(&record.value)))
        .collect()
}

/// Checks all cases at once, and names those that fail.
#[track_caller]
pub fn side_by_side<C: Debug + Sync>(cases: &[C], check: impl Fn(&C) + Sync) {
    in_lanes(cases.len(), cases, check);
}

/// Checks `lanes` cases at a time, and names those that fail.
#[track_caller]
pub fn in_lanes<C: Debug + Sync>(lanes: usize, cases: &[C], check: impl Fn(&C) + Sync) {
    let (waiting, failed) = (Mutex::new(cases.iter()), Mutex::new(Vec::new()));
    let next = || waiting.lock().unwrap().next();
    let lane = || {
        while let Some(case) = next() {
            if catch_unwind(AssertUnwindSafe(|| check(case))).is_err() {
                eprintln!("the case {case:?} failed");
                failed.lock().unwrap().push(case);
            }
        }
    };
    thread::scope(|scope| (0..lanes).for_each(|_| drop(scope.spawn(lane))));
    let failed = failed.into_inner().unwrap();
    assert!(failed.is_empty(), "these cases failed: {failed:?}");
}
