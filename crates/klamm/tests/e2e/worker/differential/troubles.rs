//! Replies of workers that wait for their group or their cluster.

use klamm_testkit::{Api, Fault, PATIENCE, Proxy, Worker, wait_for};
use serde_json::json;

use super::deliberate::BEFORE_FIRST_JOIN;
use super::{Input, Pair, Sides, get, put};

/// Starts a pair that reaches Kafka through `proxy`, and asks for its health before it has joined.
pub fn slow_start(proxy: &Proxy, lines: &str) -> Pair {
    let reads = proxy.inject(Fault::hold_request(Api::LIST_OFFSETS));
    let joins = proxy.inject(Fault::hold_request(Api::JOIN_GROUP));
    let pair = Sides::new().spawn(&format!("bootstrap.servers={}\n{lines}", proxy.bootstrap()));
    pair.each(|worker| wait_for_health(worker, 503, "starting", "Worker is still starting up."));
    reads.release();
    joins.wait_for_hits(2);
    wait_for_health(&pair.java, BEFORE_FIRST_JOIN.java, "unhealthy", "");
    wait_for_health(&pair.klamm, BEFORE_FIRST_JOIN.klamm, "starting", "");
    joins.release();
    pair.each(Worker::wait_healthy);
    pair
}

/// Asks for what Java answers without its main loop, while a rebalance holds that loop up.
pub fn long_rebalance(pair: &Pair, proxy: &Proxy, input: &Input) {
    pair.same(201, input.creation("c"));
    pair.same_status("c", "RUNNING", &["RUNNING"]);

    let joins = proxy.inject(Fault::hold_request(Api::JOIN_GROUP));
    pair.same(201, input.creation("d"));
    joins.wait_for_hits(2);
    pair.same(200, get("/connectors"));
    pair.same(200, get("/connectors?expand=status"));
    pair.same(200, get("/connectors/c/status"));
    pair.same(404, get("/connectors/d/status"));
    pair.same(200, get("/connector-plugins/Json/config"));
    pair.same(
        200,
        put("/admin/loggers/own").json(&json!({"level": "DEBUG"})),
    );
    pair.same(202, put("/connectors/c/pause"));
    joins.release();
    pair.same_status("c", "PAUSED", &["PAUSED"]);
    pair.same_status("d", "RUNNING", &["RUNNING"]);
}

pub fn silent_cluster(pair: &Pair, proxy: &Proxy) {
    proxy.refuse();
    let unable =
        "Worker was unable to handle this request and may be unable to handle other requests.";
    pair.each(|worker| wait_for_health(worker, 500, "unhealthy", unable));
    pair.same(200, get("/connectors"));
}

/// Each side goes on to say in its own words what it waits for.
#[track_caller]
fn wait_for_health(worker: &Worker, status: u16, state: &str, start: &str) {
    let what = format!("{} to be {state}", worker.id());
    let reply = wait_for(&what, PATIENCE, || {
        match get("/health").try_send(worker.address()) {
            Ok(reply) if reply.status == status && reply.text.contains(state) => Ok(reply),
            other => Err(format!("{other:?}")),
        }
    });
    let message = reply.message();
    assert_eq!(reply.json(), json!({"status": state, "message": message}));
    assert!(message.starts_with(start), "{reply}");
}
