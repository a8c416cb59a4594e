//! The same requests to Java's worker and to Klamm's, with their replies compared.
//!
//! [`ignored`] lists what a comparison leaves out, and [`deliberate`] where the two may disagree.

mod connectors;
mod deliberate;
mod forwarding;
mod ignored;
mod offsets;
mod pair;
mod plugins;
mod refusals;
mod sinks;
mod standalone;
mod troubles;
mod validation;
mod waits;

use std::thread;

use klamm_testkit::{Request, ScratchDir, target, unique};
use serde_json::{Value, json};

use self::pair::{Pair, Sides};

const LINES: &str = "one\ntwo\nthree\n";

/// A file and a topic, which the connectors of both sides share.
struct Input {
    file: String,
    topic: String,
    dir: ScratchDir,
}

impl Input {
    fn new() -> Self {
        let (dir, topic) = (ScratchDir::new("input"), unique("lines"));
        target().create_topic(&topic, 1, &[]);
        let file = dir.write("lines.txt", LINES).display().to_string();
        Self { file, topic, dir }
    }

    fn config(&self) -> Value {
        json!({"connector.class": "FileStreamSource", "file": self.file, "topic": self.topic})
    }

    /// The config with further or other values.
    fn config_with(&self, changes: Value) -> Value {
        let mut config = self.config();
        for (key, value) in changes.as_object().expect("not a map") {
            config[key] = value.clone();
        }
        config
    }

    fn creation(&self, name: &str) -> Request {
        post("/connectors").json(&json!({"name": name, "config": self.config()}))
    }
}

fn get(path: &str) -> Request {
    Request::new("GET", path)
}

fn post(path: &str) -> Request {
    Request::new("POST", path)
}

fn put(path: &str) -> Request {
    Request::new("PUT", path)
}

fn patch(path: &str) -> Request {
    Request::new("PATCH", path)
}

fn delete(path: &str) -> Request {
    Request::new("DELETE", path)
}

#[test]
fn a_lone_worker_replies_as_javas_does() {
    let input = Input::new();
    let pair = Sides::new().start(
        "config.providers=file
config.providers.file.class=org.apache.kafka.common.config.provider.FileConfigProvider",
    );
    connectors::life_cycle(&pair, &input);
    connectors::initial_states(&pair, &input);
    connectors::failed_task(&pair, &input);
    offsets::reading_and_changing(&pair, &input);
    refusals::unknown_connectors(&pair, &input);
    refusals::bad_requests(&pair, &input);
    refusals::limits(&pair, &input);
    validation::reports(&pair, &input);
    validation::refusals(&pair, &input);
    validation::providers(&pair, &input);
    sinks::validation(&pair);
    sinks::life_and_offsets(&pair, &input);
    plugins::listings(&pair);
    plugins::loggers(&pair);
    pair.assert_agreed();
}

#[test]
fn a_standalone_worker_replies_as_javas_does() {
    let input = Input::new();
    let pair = Sides::new().standalone(&input.dir).start("");
    connectors::life_cycle(&pair, &input);
    connectors::initial_states(&pair, &input);
    connectors::failed_task(&pair, &input);
    offsets::reading_and_changing(&pair, &input);
    refusals::unknown_connectors(&pair, &input);
    refusals::bad_requests(&pair, &input);
    validation::reports(&pair, &input);
    validation::refusals(&pair, &input);
    plugins::listings(&pair);
    plugins::loggers(&pair);
    standalone::changes_show_at_once(&pair, &input);
    standalone::sink(&pair, &input);
    standalone::routes_between_workers(&pair, &input);
    pair.assert_agreed();
}

#[test]
fn a_leader_and_a_follower_reply_as_javas_do() {
    let (input, sides) = (Input::new(), Sides::new());
    let leader = sides.start("");
    let follower = sides.start("topic.tracking.allow.reset=false");
    forwarding::to_the_leader(&leader, &follower, &input);
    forwarding::to_the_owner(&leader, &follower, &input);
    forwarding::signed_routes(&sides, &leader, &follower);
    follower.same(403, put("/connectors/c/topics/reset"));
    leader.assert_agreed();
    follower.assert_agreed();
}

#[test]
fn a_restricted_worker_in_trouble_replies_as_javas_does() {
    let (input, proxy) = (Input::new(), target().proxy());
    let pair = troubles::slow_start(
        &proxy,
        "topic.tracking.enable=false\nconnector.client.config.override.policy=None",
    );
    pair.same(403, get("/connectors/c/topics"));
    pair.same(403, put("/connectors/c/topics/reset"));
    validation::forbidden_override(&pair, &input);
    troubles::long_rebalance(&pair, &proxy, &input);
    troubles::silent_cluster(&pair, &proxy);
    pair.assert_agreed();
}

/// Each scene mostly waits, so they share their time.
#[test]
fn workers_that_are_held_up_reply_as_javas_do() {
    thread::scope(|scope| {
        scope.spawn(waits::overdue_request);
        scope.spawn(|| {
            waits::missing_key_and_pending_rebalance();
            waits::unknown_owner();
        });
    });
}
