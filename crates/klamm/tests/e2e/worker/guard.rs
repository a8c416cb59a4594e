//! Every method of every kind of plugin, as it fails, panics, blocks and spins.

mod cases;

use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use klamm_testkit::{PATIENCE, Record, Reply, Worker, holds_for, unique, wait_for};
use serde_json::{Value, json};

use self::cases::{CASES, Case, Stage};
use super::numbers::Numbers;
use super::rig::{Fault, Inspect, Rig, Strike, in_lanes, starts};
use crate::troubles::assert_mentions;

/// The deadline of a plugin call. A read of REST that waited for a stuck one would take this long.
const DEADLINE: Duration = Duration::from_secs(4);
/// What the median read must stay under. A busy machine may delay single ones for longer.
const USUAL_READ: Duration = Duration::from_secs(1);

#[test]
fn an_error_fails_only_its_connector() {
    strike_everywhere(Fault::Error, CASES.len());
}

#[test]
fn a_panic_fails_only_its_connector() {
    strike_everywhere(Fault::Panic, CASES.len());
}

#[test]
fn a_blocked_call_fails_only_its_connector() {
    strike_everywhere(Fault::Block, CASES.len());
}

#[test]
fn a_spinning_call_fails_only_its_connector() {
    let _cores = all_cores();
    strike_everywhere(Fault::Spin, cores() + 6);
}

#[test]
fn more_spinners_than_cores_leave_the_worker_in_its_group() {
    let _cores = all_cores();
    let (rig, spinners) = (Rig::new(), cores() * 2 + 1);
    let worker = rig.start();
    let numbers = Numbers::run(&rig, &worker, json!({"tasks.max": spinners.to_string()}));
    beside_a_healthy_connector(&rig, &worker, |healthy| {
        let generation = worker.own_status()["generation"].take();
        let _strike = rig.strike(&numbers.name, "task.poll", Fault::Spin);
        worker.wait_for_notes("task", &numbers.name, "struck in poll", spinners);
        holds_for("it outlasts a session", Duration::from_secs(8), || {
            healthy.wait_for_more();
            worker.own_status()["generation"] == generation
        });
        worker.wait_running(&numbers.name, spinners);
    });
}

/// Held by a test whose plugins spin. Two of them at once would starve the broker of every test.
pub fn all_cores() -> MutexGuard<'static, ()> {
    static CORES: Mutex<()> = Mutex::new(());
    CORES.lock().unwrap_or_else(PoisonError::into_inner)
}

fn cores() -> usize {
    thread::available_parallelism().unwrap().get()
}

/// Runs `scene`, and asserts that REST kept answering and that another connector was not disturbed.
pub fn beside_a_healthy_connector(rig: &Rig, worker: &Worker, scene: impl FnOnce(&Numbers)) {
    let healthy = Numbers::run(rig, worker, json!({}));
    let paths = ["/health".into(), healthy.path("/status"), healthy.path("")];
    thread::scope(|scope| {
        let (_watching, ended) = mpsc::channel::<()>();
        scope.spawn(move || {
            let mut times = paths.each_ref().map(|_| Vec::new());
            while ended.recv_timeout(Duration::from_millis(200)) == Err(RecvTimeoutError::Timeout) {
                for (path, times) in paths.iter().zip(&mut times) {
                    let start = Instant::now();
                    let reply = worker.get(path);
                    assert!(reply.status == 200 || blames_the_broker(&reply), "{reply}");
                    times.push(start.elapsed());
                    assert!(start.elapsed() < DEADLINE, "GET {path} was held up");
                }
            }
            for (path, mut times) in paths.iter().zip(times) {
                times.sort();
                let median = times[times.len() / 2];
                assert!(median < USUAL_READ, "GET {path} usually took {median:?}");
            }
        });
        scene(&healthy);
    });
    healthy.wait_for_more();
    healthy.assert_unbroken();
    assert_eq!(starts(&[worker], &healthy.name), (1, [1]));
}

/// The broker shares its cores with the spinners, and `/health` is right to say when it is slow.
fn blames_the_broker(reply: &Reply) -> bool {
    reply.text.contains("waiting for the coordinator")
}

fn strike_everywhere(fault: Fault, lanes: usize) {
    let rig = Rig::new().with(&cases::providers()).with(&format!(
        "klamm.plugin.call.timeout.ms={}\ntask.shutdown.graceful.timeout.ms=2000",
        DEADLINE.as_millis()
    ));
    let (worker, topic) = (rig.start(), unique("struck"));
    rig.kafka.create_topic(&topic, 1, &[]);
    rig.kafka.produce(&topic, &[Record::new("for the sinks")]);
    let applies = |case: &&Case| fault != Fault::Error || case.returns_errors();
    let cases = Vec::from_iter(CASES.iter().filter(applies));
    beside_a_healthy_connector(&rig, &worker, |healthy| {
        in_lanes(lanes, &cases, |case| {
            let own_topic = case.needs_an_outage().then(|| unique("missing"));
            let trial = Trial {
                rig: &rig,
                worker: &worker,
                healthy,
                case,
                fault,
                name: case.name(),
                config: case.config(own_topic.as_ref().unwrap_or(&topic)),
            };
            trial.run();
        });
    });
    worker.stop();
}

/// One fault in one method, and the recovery from it.
struct Trial<'a> {
    rig: &'a Rig,
    worker: &'a Worker,
    healthy: &'a Numbers,
    case: &'a Case,
    fault: Fault,
    name: String,
    config: Value,
}

impl Trial<'_> {
    fn run(&self) {
        let hangs = matches!(self.fault, Fault::Block | Fault::Spin);
        match self.case.stage {
            Stage::Validating => self.refuses_the_config(),
            Stage::Altering => self.refuses_the_offsets(),
            _ if hangs && self.case.may_take_long() => self.shows_its_age_until_abandoned(),
            Stage::Connector => self.fails("/connector"),
            Stage::Task => self.fails("/tasks/0"),
            Stage::Stopping => self.is_logged_and_replaced(),
        }
        self.worker.wait_running(&self.name, 1);
        self.ask("DELETE", "", &Value::Null).expect(204);
    }

    fn refuses_the_config(&self) {
        let strike = self.strike();
        let reply = self.ask("PUT", "/config", &self.config);
        assert!(reply.status >= 400, "{reply}");
        self.assert_traced(&reply.message());
        self.ask("GET", "", &Value::Null).expect(404);
        drop(strike);
        self.ask("PUT", "/config", &self.config).expect(201);
    }

    fn refuses_the_offsets(&self) {
        self.create_stopped();
        let offsets = self.case.offsets(&self.config);
        let stored = || self.worker.order("GET", &self.name, "offsets").json();
        let strike = self.strike();
        let reply = self.ask("PATCH", "/offsets", &offsets);
        assert!(reply.status >= 400, "{reply}");
        self.assert_traced(&reply.message());
        assert_eq!(stored(), json!({"offsets": []}));
        drop(strike);
        self.ask("PATCH", "/offsets", &offsets).expect(200);
        assert_eq!(stored(), offsets);
        self.order("PUT", "resume");
    }

    /// `part` points to what must fail, within the connector's status.
    fn fails(&self, part: &str) {
        let strike = self.start_struck();
        if self.case.needs_an_outage() {
            self.worker.wait_for_notes("task", &self.name, "pause", 1);
            let topic = self.config["topic"].as_str().unwrap();
            self.rig.kafka.create_topic(topic, 1, &[]);
        }
        let what = format!("{part} of {} to fail", self.name);
        let status = self.worker.wait_for_status(&self.name, &what, |status| {
            status
                .pointer(part)
                .is_some_and(|part| part["state"] == "FAILED")
        });
        self.assert_traced(status.pointer(part).unwrap()["trace"].as_str().unwrap());
        drop(strike);
        self.order("POST", "restart?includeTasks=true");
    }

    fn shows_its_age_until_abandoned(&self) {
        let strike = self.start_struck();
        let (part, call) = match self.case.stage {
            Stage::Connector => ("/call", self.case.method),
            _ => ("/tasks/0/call", self.case.method),
        };
        let overdue = DEADLINE.as_millis() as u64 + 1500;
        wait_for(&format!("an old call in {}", self.name), PATIENCE, || {
            let local = self.worker.local(&self.name);
            let old =
                |seen: &Value| seen["name"] == call && seen["age_ms"].as_u64() > Some(overdue);
            local
                .pointer(part)
                .is_some_and(old)
                .then_some(())
                .ok_or(local)
        });
        let status = self.ask("GET", "/status", &Value::Null);
        assert!(!status.text.contains("FAILED"), "{status}");
        self.healthy.wait_for_more();

        self.order("PUT", "stop");
        self.worker.wait_for_line(&[&self.name, call, "abandoned"]);
        self.worker.wait_for_states(&self.name, "STOPPED", &[]);
        drop(strike);
        self.order("PUT", "resume");
    }

    fn is_logged_and_replaced(&self) {
        self.worker.create(&self.name, &self.config);
        self.worker.wait_running(&self.name, 1);
        if self.case.is_sink {
            self.worker.wait_for_notes("task", &self.name, "open 0", 1);
        }
        let _strike = self.strike();
        self.order("POST", "restart?includeTasks=true");
        self.worker.wait_for_line(&[&self.name, &self.trace()]);
        // The new instances run while the old one still hangs.
        for plugin in ["connector", "task"] {
            self.worker.wait_for_notes(plugin, &self.name, "start", 2);
        }
        self.worker.wait_running(&self.name, 1);
    }

    /// Lets the config pass validation, and only then breaks the method.
    fn start_struck(&self) -> Strike {
        self.create_stopped();
        let strike = self.strike();
        self.order("PUT", "resume");
        strike
    }

    fn create_stopped(&self) {
        let body = json!({"name": self.name, "config": self.config, "initial_state": "STOPPED"});
        self.worker.ask("POST", "/connectors", &body).expect(201);
        self.worker.wait_for_states(&self.name, "STOPPED", &[]);
    }

    fn strike(&self) -> Strike {
        let call = format!("{}.{}", self.case.plugin, self.case.method);
        self.rig.strike(&self.case.label(), &call, self.fault)
    }

    fn trace(&self) -> String {
        let outcome = match self.fault {
            Fault::Error | Fault::Retriable | Fault::Outage => "failed: a scripted error",
            Fault::Panic => "panicked: a scripted panic",
            Fault::Block | Fault::Spin => "did not return within",
        };
        format!("{} {outcome}", self.case.method)
    }

    #[track_caller]
    fn assert_traced(&self, text: &str) {
        assert_mentions(text, &[&self.trace()]);
        self.healthy.wait_for_more();
    }

    fn ask(&self, method: &str, route: &str, body: &Value) -> Reply {
        let path = format!("/connectors/{}{route}", self.name);
        self.worker.ask(method, &path, body)
    }

    fn order(&self, method: &str, route: &str) {
        self.worker.order(method, &self.name, route);
    }
}
