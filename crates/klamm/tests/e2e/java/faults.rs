//! Java plugins that throw, exit, hang, leak and run out of memory, beside a connector that must not notice.

use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;
use std::{fs, thread};

use klamm_testkit::{
    Isolation, PATIENCE, Reply, Worker, holds_for, java_plugin, unique, wait_for, wait_until,
};
use serde_json::{Value, json};

use super::java_lines;
use crate::troubles::assert_mentions;
use crate::worker::guard::{all_cores, beside_a_healthy_connector};
use crate::worker::numbers::Numbers;
use crate::worker::rig::{Inspect, Rig, in_lanes, list, merged, side_by_side, text};

/// Each case starts a JVM, which keeps a core busy.
const LANES: usize = 3;
/// The label of the calls that serve no running connector.
const UNNAMED: &str = "unnamed";
const OVERDUE: &str = "within 12000 ms";

#[rustfmt::skip]
pub fn faulty() -> PathBuf {
    java_plugin("faulty", &[
        ("Faults.java", include_str!("plugins/faults/Faults.java")),
        ("EvenSink.java", include_str!("plugins/faults/EvenSink.java")),
        ("FaultySource.java", include_str!("plugins/faults/FaultySource.java")),
        ("FaultyTask.java", include_str!("plugins/faults/FaultyTask.java")),
        ("FaultyProvider.java", include_str!("plugins/faults/FaultyProvider.java")),
        ("META-INF/services/org.apache.kafka.common.config.provider.ConfigProvider", "faults.FaultyProvider"),
    ])
}

fn rig() -> Rig {
    Rig::new().with(&java_lines(&[&faulty()])).with(
        "klamm.plugin.call.timeout.ms=12000
task.shutdown.graceful.timeout.ms=1500",
    )
}

/// One connector, whose topic has its name.
struct Victim<'a> {
    rig: &'a Rig,
    worker: &'a Worker,
    name: String,
}

impl<'a> Victim<'a> {
    fn new(rig: &'a Rig, worker: &'a Worker) -> Self {
        let name = unique("victim");
        rig.kafka.create_topic(&name, 1, &[]);
        Self { rig, worker, name }
    }

    fn config(&self, more: Value) -> Value {
        let base = json!({"name": self.name, "connector.class": "FaultySource", "topic": self.name, "text": "old"});
        merged(&base, &more)
    }

    fn create(&self, more: Value) {
        self.worker.create(&self.name, &self.config(more));
    }

    fn update(&self, more: Value) -> Reply {
        let path = format!("/connectors/{}/config", self.name);
        self.worker.ask("PUT", &path, &self.config(more))
    }

    fn delete(&self) {
        let path = format!("/connectors/{}", self.name);
        self.worker.ask("DELETE", &path, &Value::Null).expect(204);
    }

    /// The fault lasts until the returned file is removed.
    fn strike(&self, call: &str, fault: &str) -> PathBuf {
        self.rig.write(&format!("{}.{call}", self.name), fault)
    }

    /// The first process in which the plugin has noted `what`.
    fn process(&self, what: &str) -> u32 {
        process(self.worker, &self.name, what)
    }

    /// Waits until the connector or its first task has failed with these words.
    fn wait_for_failure(&self, call: &str, words: &str) {
        self.worker.wait_for_status(&self.name, words, |status| {
            let own = match call.starts_with("task.") {
                true => &status["tasks"][0],
                false => &status["connector"],
            };
            own["state"] == "FAILED" && own["trace"].to_string().contains(words)
        });
    }

    /// Waits until the topic's last record has this text, and returns all texts.
    fn wait_for_text(&self, wanted: &str) -> Vec<String> {
        wait_for(&format!("the text {wanted}"), PATIENCE, || {
            let records = self.rig.kafka.read(&self.name, Isolation::Committed);
            let texts = Vec::from_iter(records.iter().map(|record| text(&record.value)));
            match texts.last() {
                Some(last) if last == wanted => Ok(texts),
                _ => Err(self
                    .worker
                    .get(&format!("/connectors/{}/status", self.name))),
            }
        })
    }
}

fn process(worker: &Worker, label: &str, what: &str) -> u32 {
    let note = format!("{label} {what} in process ");
    let line = worker.wait_for_log(&note);
    let number = line.split_once(&note).unwrap().1.split('.').next();
    number.unwrap().parse().unwrap()
}

/// An orphan that nobody has reaped counts as ended.
fn is_alive(pid: u32) -> bool {
    fs::read_to_string(format!("/proc/{pid}/stat")).is_ok_and(|stat| !stat.contains(") Z "))
}

fn signal(name: &str, pid: u32) {
    let mut kill = Command::new("sh");
    kill.args(["-c", &format!("kill -s {name} {pid}")]);
    assert!(kill.status().unwrap().success());
}

fn wait_for_end(pid: u32) {
    wait_until(&format!("the JVM {pid} to end"), || !is_alive(pid));
}

#[test]
fn what_a_plugin_throws_fails_only_its_connector() {
    let rig = rig();
    let mut worker = rig.start();
    let calls = "connector.new connector.initialize connector.start connector.tasks connector.stop \
        task.new task.start task.poll task.stop";
    let thrown = |call| {
        [
            (call, "throw", "IllegalStateException"),
            (call, "error", "NoClassDefFoundError"),
        ]
    };
    let mut cases = Vec::from_iter(calls.split(' ').flat_map(thrown));
    cases.extend([
        ("connector.start", "exit", "has exited with 7"),
        ("task.poll", "exit", "has exited with 7"),
        ("task.poll", "hoard", "OutOfMemoryError"),
        ("task.start", "leak", ""),
    ]);
    let kept = Victim::new(&rig, &worker);
    beside_a_healthy_connector(&rig, &worker, |_| {
        let absent = kept.update(json!({"connector.class": "a.Absent"}));
        assert_mentions(
            &absent.expect(400).message(),
            &["a.Absent", "faults.FaultySource"],
        );
        for (fault, words) in [
            ("throw", "struck in"),
            ("error", "struck in"),
            ("exit", "exited with 7"),
        ] {
            let strike = rig.write(&format!("{UNNAMED}.connector.new"), fault);
            assert_mentions(&kept.update(json!({})).expect(400).message(), &[words]);
            fs::remove_file(strike).unwrap();
        }
        in_lanes(LANES, &cases, |(call, fault, words)| {
            let victim = Victim::new(&rig, &worker);
            victim.strike(call, fault);
            victim.create(json!({"klamm.java.heap.bytes": "67108864"}));
            if call.ends_with(".stop") || *fault == "leak" {
                victim.wait_for_text("old");
            } else {
                victim.wait_for_failure(call, words);
            }
            // An exit can overtake the note, and leaves no process anyway.
            let has_exited = matches!(*fault, "exit" | "hoard");
            if has_exited && call.starts_with("task.") {
                victim.wait_for_failure("connector", words);
            }
            victim.delete();
            if !has_exited {
                wait_for_end(victim.process("struck"));
            }
        });
        kept.strike("connector.new", "error");
        kept.create(json!({}));
        kept.wait_for_failure("connector", "struck in");
    });
    let name = kept.name;
    worker.stop();
    worker.start_again();
    worker.wait_for_line(&[&name, "failed", "NoClassDefFoundError"]);
}

#[test]
fn a_connector_that_hangs_is_killed() {
    let _cores = all_cores();
    let rig = rig();
    let worker = rig.start();
    let calls = [
        "connector.initialize",
        "connector.start",
        "connector.tasks",
        "connector.stop",
    ];
    let cases = calls.map(|call| [(call, "block"), (call, "spin")]).concat();
    beside_a_healthy_connector(&rig, &worker, |_| {
        in_lanes(LANES, &cases, |(call, fault)| {
            let victim = Victim::new(&rig, &worker);
            victim.strike(call, fault);
            victim.create(json!({}));
            match *call {
                "connector.stop" => drop(worker.wait_running(&victim.name, 1)),
                _ => assert!(is_alive(victim.process("struck"))),
            }
            victim.delete();
            wait_for_end(victim.process("struck"));
        });

        // The four requests wait for their deadline together.
        thread::scope(|scope| {
            let strikes = || worker.log().matches(" struck in process ").count();
            for (call, fault) in [
                ("validate", "block"),
                ("validate", "spin"),
                ("config", "block"),
                ("config", "spin"),
            ] {
                let (victim, before) = (Victim::new(&rig, &worker), strikes());
                let label = if call == "config" {
                    UNNAMED
                } else {
                    &victim.name
                };
                rig.write(&format!("{label}.connector.{call}"), fault);
                scope.spawn(move || {
                    let reply = victim.update(json!({}));
                    assert!(reply.status >= 400, "{reply}");
                    assert_mentions(&reply.message(), &[OVERDUE]);
                });
                wait_until("the call to hang", || strikes() > before);
            }
        });
        wait_for_end(process(&worker, UNNAMED, "struck"));
    });
}

#[test]
fn a_task_that_hangs_holds_up_neither_its_siblings_nor_its_successor() {
    let rig = rig();
    let worker = rig.start();
    beside_a_healthy_connector(&rig, &worker, |_| {
        let slow = Victim::new(&rig, &worker);
        slow.strike("task.start.0", "block");
        slow.create(json!({"tasks.max": "9", "tasks": "9", "meet": "true"}));
        worker.wait_for_status(&slow.name, "eight tasks to start together", |status| {
            list(&status["tasks"])
                .filter(|task| task["state"] == "RUNNING")
                .count()
                == 8
        });

        let victim = Victim::new(&rig, &worker);
        victim.create(json!({"lock": "lock"}));
        victim.wait_for_text("old");
        slow.delete();
        let strike = victim.strike("task.stop", "block");
        victim
            .update(json!({"lock": "lock", "text": "new"}))
            .expect(200);
        let old = victim.process("struck");
        fs::remove_file(strike).unwrap();
        let mut texts = victim.wait_for_text("new");
        texts.dedup();
        assert_eq!(texts, ["old", "new"]);
        wait_for_end(old);
        worker.wait_running(&victim.name, 1);
        wait_for_end(slow.process("struck"));

        // An interrupt frees the task's thread, and the stop hangs on another.
        let napping = Victim::new(&rig, &worker);
        let strikes = [("task.poll", "nap"), ("task.stop", "block")]
            .map(|(call, fault)| napping.strike(call, fault));
        napping.create(json!({"lock": "other"}));
        let old = napping.process("struck");
        fs::remove_file(&strikes[0]).unwrap();
        worker.order("POST", &napping.name, "restart?includeTasks=true");
        wait_for_end(old);
        napping.wait_for_text("old");
    });
}

#[test]
fn a_provider_that_throws_or_hangs_fails_only_its_connector() {
    let rig = rig().with("config.providers=own\nconfig.providers.own.class=faults.FaultyProvider");
    let worker = rig.start();
    beside_a_healthy_connector(&rig, &worker, |_| {
        let victim = Victim::new(&rig, &worker);
        let provided = json!({"text": format!("${{own:{}:text}}", victim.name)});
        let file = rig.write(&victim.name, "first-secret");
        victim.create(provided.clone());
        victim.wait_for_text("first-secret");

        let restart = || worker.order("POST", &victim.name, "restart?includeTasks=true");
        let assert_contained = |words, next| {
            side_by_side(&["update", "restart", "rebalance"], |step| match *step {
                "update" => assert!(victim.update(provided.clone()).status >= 400),
                "restart" => drop(restart()),
                _ => drop(Numbers::run(&rig, &worker, json!({}))),
            });
            victim.wait_for_failure("connector", words);
            victim.wait_for_failure("task.", words);
            rig.write(&victim.name, next);
        };
        fs::remove_file(file).unwrap();
        assert_contained("is gone", "second-secret");
        restart();
        victim.wait_for_text("second-secret");

        let strike = victim.strike("provider.get", "block");
        assert_contained(OVERDUE, "third-secret");
        fs::remove_file(strike).unwrap();
        wait_for_end(victim.process("struck"));
        restart();
        victim.wait_for_text("third-secret");
    });
}

#[test]
fn a_connector_s_context_and_log_reach_the_worker_and_its_jvm_dies_with_it() {
    let rig = rig();
    let worker = rig.start();
    let victim = Victim::new(&rig, &worker);
    victim.create(json!({"tasks.max": "2"}));
    victim.wait_for_text("old");
    let line = worker.wait_for_log(&format!("{} started in process", victim.name));
    assert_mentions(
        &line,
        &[
            "INFO",
            "faults.Faults",
            &format!("task-thread-{}-0", victim.name),
        ],
    );
    let polls = format!("{} polls", victim.name);
    assert!(!worker.log().contains(&polls));
    let level = json!({"level": "DEBUG"});
    worker
        .ask("PUT", "/admin/loggers/faults", &level)
        .expect(200);
    worker.wait_for_line(&["DEBUG", "faults.FaultyTask", &polls]);

    victim.strike("order", "grow");
    worker.wait_running(&victim.name, 2);
    victim.strike("order", "raise");
    victim.wait_for_failure("connector", "raised on order");

    // A connector that is created again while its JVM lingers has nothing of the old one.
    let leaky = Victim::new(&rig, &worker);
    let strike = leaky.strike("task.start", "leak");
    leaky.create(json!({}));
    leaky.wait_for_text("old");
    fs::remove_file(strike).unwrap();
    leaky.delete();
    wait_until("the old task to stop", || {
        let status = worker.get("/klamm/v1/status").json();
        !(status["workers"][0]["connectors"].to_string()).contains(&leaky.name)
    });
    leaky.create(json!({"text": "new"}));
    leaky.wait_for_text("new");
    wait_for_end(leaky.process("struck"));

    // A service manager's signal is for the worker to act on.
    let jvm = victim.process("started");
    signal("TERM", jvm);
    holds_for("the JVM", Duration::from_secs(1), || is_alive(jvm));
    // One that is stopped cannot see its worker go.
    signal("STOP", jvm);
    worker.kill();
    wait_for_end(jvm);
}
