//! A Java worker and a Klamm worker, and the record of where their replies disagreed.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::panic::Location;
use std::thread;

use klamm_testkit::{ConnectCluster, Reply, Request, ScratchDir, Worker, target};
use serde_json::{Value, json};

use super::deliberate::Difference;
use super::ignored;

/// Two Connect clusters on one Kafka cluster.
pub struct Sides {
    pub java: ConnectCluster,
    pub klamm: ConnectCluster,
    binary: &'static str,
    is_standalone: bool,
}

impl Sides {
    pub fn new() -> Self {
        let side = || {
            ConnectCluster::on(target())
                .with("offset.flush.interval.ms=200\nheartbeat.interval.ms=500")
                .with("session.timeout.ms=30000")
        };
        Self {
            java: side(),
            klamm: side(),
            binary: env!("CARGO_BIN_EXE_klamm"),
            is_standalone: false,
        }
    }

    /// Gives Klamm's side the test plugins.
    pub fn with_test_plugins(self) -> Self {
        let binary = env!("CARGO_BIN_EXE_klamm-test-plugins");
        Self { binary, ..self }
    }

    /// Makes each side a standalone worker, with an offsets file in `dir`.
    pub fn standalone(self, dir: &ScratchDir) -> Self {
        Self {
            java: self.java.standalone(&dir.path().join("java.offsets")),
            klamm: self.klamm.standalone(&dir.path().join("klamm.offsets")),
            is_standalone: true,
            ..self
        }
    }

    /// Adds a worker to each side, and returns at once.
    pub fn spawn(&self, lines: &str) -> Pair {
        let klamm = self.klamm.klamm(self.binary);
        Pair {
            java: self.java.java().with(lines).spawn(),
            klamm: klamm.with(lines).spawn(),
            is_standalone: self.is_standalone,
            disagreements: RefCell::default(),
        }
    }

    pub fn start(&self, lines: &str) -> Pair {
        let pair = self.spawn(lines);
        pair.each(Worker::wait_healthy);
        pair
    }
}

/// A disagreement does not end a test, so that one run shows them all.
pub struct Pair {
    pub java: Worker,
    pub klamm: Worker,
    pub is_standalone: bool,
    disagreements: RefCell<Vec<String>>,
}

impl Pair {
    /// Runs `action` on Java's worker and then on Klamm's.
    pub fn each<T>(&self, action: impl FnMut(&Worker) -> T) -> [T; 2] {
        [&self.java, &self.klamm].map(action)
    }

    /// Both must give `status`, and the same body, type and location.
    #[track_caller]
    pub fn same(&self, status: u16, request: Request) {
        let replies = self.each(|worker| worker.send_settled(&request));
        self.compare(status, &request, replies);
    }

    /// As [`same`](Self::same), for a refusal that a client would take for a passing rebalance.
    #[track_caller]
    pub fn same_at_once(&self, status: u16, request: Request) {
        let replies = self.each(|worker| worker.send(&request));
        self.compare(status, &request, replies);
    }

    /// Waits on each side for a body that satisfies `accept`. The two must be the same.
    #[track_caller]
    pub fn same_once(&self, path: &str, accept: impl Fn(&Value) -> bool) {
        let what = format!("{path} as {} wants it", Location::caller());
        let bodies = self.each(|worker| worker.wait_for_json(path, &what, &accept));
        self.compare_bodies(&Request::new("GET", path), bodies);
    }

    /// Waits on each side for these states. The two statuses must be the same.
    #[track_caller]
    pub fn same_status(&self, name: &str, state: &str, tasks: &[&str]) {
        let bodies = self.each(|worker| worker.wait_for_states(name, state, tasks));
        self.compare_bodies(&super::get(&format!("/connectors/{name}/status")), bodies);
    }

    /// Both must give `status` and an error whose message contains `text`. The rest of the wording
    /// is each side's own.
    #[track_caller]
    pub fn alike(&self, status: u16, text: &str, request: Request) {
        let replies = self.each(|worker| worker.send_settled(&request));
        self.liken(status, text, &request, replies);
    }

    /// As [`alike`](Self::alike), for replies that are already there.
    #[track_caller]
    pub fn liken(&self, status: u16, text: &str, request: &Request, replies: [Reply; 2]) {
        for (side, reply) in ["Java", "Klamm"].into_iter().zip(replies) {
            if reply.status != status || !is_error(&reply) || !reply.message().contains(text) {
                let expected = format!("{status} with {text:?}");
                self.disagree(request, format!("{side} gave {reply}, not {expected}"));
            }
        }
    }

    /// Each side must give its own status. Returns Java's reply and Klamm's.
    #[track_caller]
    pub fn differs(&self, difference: Difference, request: Request) -> [Reply; 2] {
        let replies = self.each(|worker| worker.send_settled(&request));
        self.contrast(difference, &request, replies)
    }

    /// As [`differs`](Self::differs), for replies that are already there.
    #[track_caller]
    pub fn contrast(
        &self,
        difference: Difference,
        request: &Request,
        [java, klamm]: [Reply; 2],
    ) -> [Reply; 2] {
        let explained = klamm.status < 400 || is_error(&klamm);
        if (java.status, klamm.status) != (difference.java, difference.klamm) || !explained {
            let seen = format!("Java gave {}; Klamm gave {}", brief(&java), brief(&klamm));
            self.disagree(request, format!("{seen}; expected {difference:?}"));
        }
        [java, klamm]
    }

    /// Compares Java's reply and Klamm's.
    #[track_caller]
    pub fn compare(&self, status: u16, request: &Request, [java, klamm]: [Reply; 2]) {
        if (java.status, klamm.status) != (status, status) {
            let seen = format!("Java gave {}; Klamm gave {}", brief(&java), brief(&klamm));
            return self.disagree(request, format!("{seen}; expected {status}"));
        }
        let head = |reply: &Reply, worker: &Worker| {
            let location = reply.header("location");
            let location = location.map(|url| url.replace(&worker.id(), "worker"));
            // Java names no type for the errors of its router.
            let typed = !java.text.is_empty() && java.header("content-type").is_some();
            let kind = reply.header("content-type").filter(|_| typed);
            json!({"location": location, "type": kind})
        };
        self.compare_bodies(
            request,
            [head(&java, &self.java), head(&klamm, &self.klamm)],
        );
        let body = |reply: Reply| serde_json::from_str(&reply.text).unwrap_or(json!(reply.text));
        self.compare_bodies(request, [java, klamm].map(body));
    }

    #[track_caller]
    pub fn compare_bodies(&self, request: &Request, bodies: [Value; 2]) {
        let [java, klamm] = bodies.map(|body| ignored::strip(request, body));
        let mut found = Vec::new();
        contrast("", Some(&java), Some(&klamm), &mut found);
        if !found.is_empty() {
            self.disagree(request, found.join("\n    "));
        }
    }

    #[track_caller]
    pub fn disagree(&self, request: &Request, how: String) {
        let (line, request) = (Location::caller(), brief(request));
        let entry = format!("{line}: {request}\n    {how}");
        self.disagreements.borrow_mut().push(entry);
    }

    #[track_caller]
    pub fn assert_agreed(&self) {
        let count = self.disagreements.borrow().len();
        assert!(count == 0, "Java and Klamm disagreed {count} times");
    }
}

impl Drop for Pair {
    fn drop(&mut self) {
        if thread::panicking() {
            eprintln!("{}", self.disagreements.borrow().join("\n"));
        }
    }
}

/// Whether a reply has exactly the shape of Connect's errors.
fn is_error(reply: &Reply) -> bool {
    let body: Value = serde_json::from_str(&reply.text).unwrap_or_default();
    body["message"].is_string()
        && body == json!({"error_code": reply.status, "message": body["message"]})
}

fn brief(value: &impl ToString) -> String {
    value.to_string().chars().take(400).collect()
}

fn contrast(at: &str, java: Option<&Value>, klamm: Option<&Value>, found: &mut Vec<String>) {
    match (java, klamm) {
        _ if java == klamm => {}
        (Some(Value::Object(java)), Some(Value::Object(klamm))) => {
            for key in java.keys().chain(klamm.keys()).collect::<BTreeSet<_>>() {
                contrast(&format!("{at}/{key}"), java.get(key), klamm.get(key), found);
            }
        }
        (Some(Value::Array(java)), Some(Value::Array(klamm))) if java.len() == klamm.len() => {
            for (index, (java, klamm)) in java.iter().zip(klamm).enumerate() {
                contrast(&format!("{at}/{index}"), Some(java), Some(klamm), found);
            }
        }
        _ => {
            let [java, klamm] = [java, klamm].map(|side| side.map_or("nothing".into(), brief));
            found.push(format!("{at}: Java has {java}, Klamm has {klamm}"));
        }
    }
}
