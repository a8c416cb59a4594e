//! Replies that only a held request or a missing worker brings about.

use std::thread;
use std::time::Duration;

use klamm_testkit::{
    Api, ConnectCluster, Fault, Injected, PATIENCE, Proxy, Record, Reply, Request, Worker, target,
    unique, wait_for,
};
use serde_json::json;

use super::deliberate::{
    OFFSETS_BEFORE_REBALANCE, READ_BEFORE_REBALANCE, RESTART_BEFORE_REBALANCE,
    RESTART_REQUEST_BEFORE_REBALANCE,
};
use super::{Input, Pair, Sides, delete, get, offsets, patch, post, put};

/// How long requests get to reach the queue of Java's main loop, which nothing shows.
const QUEUEING: Duration = Duration::from_secs(2);

/// Java's request waits behind a rebalance, and Klamm's for its write.
pub fn overdue_request() {
    let (input, proxy, sides) = (Input::new(), target().proxy(), Sides::new());
    let pair = sides.start(&through(&proxy));
    let _joins = hold_rebalance(&proxy, &sides.java, &input);
    let _writes = proxy.inject(Fault::hold_request(Api::PRODUCE).containing("connector-overdue"));

    let request = input.creation("overdue");
    let replies = thread::scope(|scope| {
        let asked = [&pair.java, &pair.klamm].map(|worker| scope.spawn(|| worker.send(&request)));
        asked.map(|asked| asked.join().unwrap())
    });
    pair.liken(500, "Request timed out. ", &request, replies);
    pair.assert_agreed();
}

pub fn missing_key_and_pending_rebalance() {
    let (input, proxy) = (Input::new(), target().proxy());
    let sides = Sides::new().with_test_plugins();
    let keys = proxy.inject(Fault::hold_request(Api::PRODUCE).containing("session-key"));
    let pair = sides.spawn(&through(&proxy));
    // Before its first join, Java would queue a request unchecked.
    keys.wait_for_hits(2);
    for request in [
        post("/connectors/c/tasks").json(&json!([])),
        put("/connectors/c/fence"),
    ] {
        let request = request.signed(b"any key");
        pair.compare(
            503,
            &request,
            pair.each(|worker| wait_for_reply(worker, &request, "session key")),
        );
    }
    keys.release();
    pair.each(Worker::wait_healthy);

    offsets::without_the_connectors_word(&pair, &input);
    pending_rebalance(&sides, &pair, &proxy, &input);
    pair.assert_agreed();
}

/// Java refuses the requests that it finds queued after a rebalance, if a new connector has come
/// meanwhile. Klamm serves them at once. Needs the stopped connector `o`.
fn pending_rebalance(sides: &Sides, pair: &Pair, proxy: &Proxy, input: &Input) {
    pair.same(201, input.creation("c"));
    pair.same_status("c", "RUNNING", &["RUNNING"]);
    let change = json!({"offsets": [{"partition": {"p": 0}, "offset": null}]});
    let cases = [
        (READ_BEFORE_REBALANCE, get("/connectors/c")),
        (READ_BEFORE_REBALANCE, get("/connectors/c/config")),
        (READ_BEFORE_REBALANCE, get("/connectors/c/tasks")),
        (RESTART_BEFORE_REBALANCE, post("/connectors/c/restart")),
        (
            RESTART_BEFORE_REBALANCE,
            post("/connectors/c/tasks/0/restart"),
        ),
        (
            RESTART_REQUEST_BEFORE_REBALANCE,
            post("/connectors/c/restart?onlyFailed=true"),
        ),
        (
            OFFSETS_BEFORE_REBALANCE,
            patch("/connectors/o/offsets").json(&change),
        ),
        (OFFSETS_BEFORE_REBALANCE, delete("/connectors/o/offsets")),
    ];
    let fall_behind = |side: &ConnectCluster, worker: &Worker| {
        let joins = hold_rebalance(proxy, side, input);
        let late = json!(store_connector(side, input));
        worker.wait_for_json("/connectors", "the late connector", |names| {
            names.as_array().is_some_and(|names| names.contains(&late))
        });
        joins
    };

    let joins = fall_behind(&sides.klamm, &pair.klamm);
    let klamm = cases
        .each_ref()
        .map(|(_, request)| pair.klamm.send(request));
    joins.release();

    // A request that was too slow for the queue is served, and the scene is played again.
    let java = wait_for("Java to refuse all the requests", PATIENCE, || {
        let (joins, java) = (fall_behind(&sides.java, &pair.java), &pair.java);
        let replies = thread::scope(|scope| {
            let asked = cases
                .each_ref()
                .map(|(_, request)| scope.spawn(|| java.send(request)));
            thread::sleep(QUEUEING);
            joins.release();
            asked.map(|asked| asked.join().unwrap())
        });
        match replies.iter().find(|reply| reply.status < 400) {
            Some(served) => Err(served.to_string()),
            None => Ok(replies),
        }
    });
    for ((difference, request), replies) in cases.iter().zip(java.into_iter().zip(klamm)) {
        let [java, _] = pair.contrast(*difference, request, replies.into());
        let text = match java.status {
            500 => "Request cannot be completed because a rebalance is expected",
            _ => "Cannot complete request momentarily due to stale configuration",
        };
        assert!(java.message().starts_with(text), "{request}: {java}");
    }
}

/// The work of a crashed worker has no owner while it waits for that worker.
pub fn unknown_owner() {
    let (input, sides) = (Input::new(), Sides::new());
    let (leader, follower) = (sides.start(""), sides.start(""));
    for name in ["a", "b"] {
        leader.same(201, input.creation(name));
        leader.same_status(name, "RUNNING", &["RUNNING"]);
    }
    let sides = [
        (&leader.java, &follower.java),
        (&leader.klamm, &follower.klamm),
    ];
    let restarts = sides.map(|(leader, follower)| {
        [("/connector", "restart"), ("/tasks/0", "tasks/0/restart")].map(|(instance, route)| {
            let is_followers = |name: &&str| {
                leader.wait_running(name, 1).pointer(instance).unwrap()["worker_id"]
                    == follower.id()
            };
            let name = ["a", "b"]
                .into_iter()
                .find(is_followers)
                .expect("an idle worker");
            post(&format!("/connectors/{name}/{route}"))
        })
    });
    follower.each(|worker| worker.kill());

    let [java, klamm] = restarts;
    for (java, klamm) in java.iter().zip(&klamm) {
        let replies = [(&leader.java, java), (&leader.klamm, klamm)]
            .map(|(worker, request)| wait_for_reply(worker, request, "no known leader URL"));
        leader.compare(409, java, replies);
    }
    leader.assert_agreed();
}

/// The lines for workers that reach Kafka through `proxy`. Klamm then waits for a held write for
/// longer than any scene lasts, and does not send it again.
fn through(proxy: &Proxy) -> String {
    format!(
        "bootstrap.servers={}\nrequest.timeout.ms=110000",
        proxy.bootstrap()
    )
}

/// Returns once a side's worker is in a rebalance, which lasts until the result is dropped.
fn hold_rebalance(proxy: &Proxy, side: &ConnectCluster, input: &Input) -> Injected {
    let joins = proxy.inject(Fault::hold_request(Api::JOIN_GROUP).containing(&*side.group));
    store_connector(side, input);
    joins.wait_for_hits(1);
    joins
}

/// Writes a stopped connector straight to the config topic, and returns its name.
fn store_connector(side: &ConnectCluster, input: &Input) -> String {
    let name = unique("stored");
    let records = [
        (
            "target-state",
            json!({"state": "PAUSED", "state.v2": "STOPPED"}),
        ),
        (
            "connector",
            json!({"properties": input.config_with(json!({"name": name}))}),
        ),
    ];
    let record = |(kind, value): (_, serde_json::Value)| {
        Record::new(value.to_string()).key(format!("{kind}-{name}"))
    };
    target().produce(&side.config_topic, &records.map(record));
    name
}

#[track_caller]
fn wait_for_reply(worker: &Worker, request: &Request, text: &str) -> Reply {
    wait_for(
        &format!("{text:?} from {}", worker.id()),
        PATIENCE,
        || match request.try_send(worker.address()) {
            Ok(reply) if reply.text.contains(text) => Ok(reply),
            other => Err(format!("{other:?}")),
        },
    )
}
