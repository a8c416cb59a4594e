//! Two nodes of a mirror, which know each other only through the target.

use klamm_testkit::{Browser, Isolation, Klamm, Record, Request, records, source, target};
use serde_json::{Value, json};

use super::{DEFUSED, HOSTILE, assert_harmless, start_status, status, wait_for_reply};
use crate::groups::following;
use crate::support::{Flow, stop};
use crate::troubles::assert_mentions;
use crate::worker::rig::{entries, list};

const COPIER: &str = "MirrorSourceConnector";

fn get(node: &Klamm, route: &str) -> Value {
    serde_json::from_str(&node.get(&format!("/klamm/v1/{route}"))).unwrap()
}

#[track_caller]
fn wait(node: &Klamm, route: &str, accept: impl Fn(&Value) -> bool) -> Value {
    wait_for_reply(route, || get(node, route), accept)
}

/// Starts the leader and then a follower, and waits until each runs a task that copies. Returns their ids too.
fn two_nodes(flow: &Flow<'_>) -> [(Klamm, String); 2] {
    let leader = flow.start();
    wait(&leader, "cluster", |cluster| cluster["partitions"] == 4);
    // Alone, it has nobody to write for.
    assert!(!target().has_topic(&flow.expand("mm2-summaries.{A}.internal")));
    let nodes = [leader, flow.start()].map(|node| {
        let id = get(&node, "cluster")["node"].as_str().unwrap().to_owned();
        (node, id)
    });
    for (node, _) in &nodes {
        wait(node, &format!("tasks?connector={COPIER}"), |tasks| {
            let runs = |id: &str| {
                list(&tasks["items"]).any(|own| own["node"] == id && own["state"] == "running")
            };
            nodes.iter().all(|(_, id)| runs(id))
        });
    }
    nodes
}

#[test]
fn any_node_of_a_mirror_shows_all_of_it_and_says_where_to_act() {
    let flow = following(Flow::new())
        .with("tasks.max=2")
        .without_config_sync();
    flow.create_topic(4, &[]);
    target().create_topic(&flow.remote, 4, &[("max.message.bytes", "3000")]);
    flow.produce(&records(0..40, 4));
    source().delete_records(&flow.topic, 2, 4);
    let group = format!("{}{HOSTILE}", flow.topic);
    source().commit_offset(&group, &flow.topic, 2, 7);
    let [(leader, leader_id), (follower, follower_id)] = two_nodes(&flow);
    // One partition of each task is held, with one record to go.
    flow.produce(&[0, 1].map(|partition| Record::new(vec![b'x'; 9000]).partition(partition)));
    for node in [&leader, &follower] {
        wait(node, "cluster", |all| {
            let keys = [
                "health",
                "partitions",
                "held_partitions",
                "lag_records",
                "lag_complete",
            ];
            json!(keys.map(|key| &all[key])) == json!(["degraded", 4, 2, 2, true])
        });
    }

    let browser = Browser::start();
    browser.open(&format!("http://{}/", follower.address()));
    let aliases = [&*flow.source_alias, &flow.target_alias];
    browser.wait_for_text(".flows", &[aliases[0], aliases[1], "Lag 2", "2 held"]);
    browser.wait_for_text(
        "table",
        &[
            &format!("{leader_id} live"),
            &format!("{follower_id}this node"),
        ],
    );
    browser.wait_for_text("figcaption", &["Lag in records 2"]);
    assert_ne!(
        browser.eval("document.querySelector('.chart .line').getAttribute('d')"),
        ""
    );
    browser.screenshot("mirror-overview");
    browser.click("nav a[href='#topics']");
    browser.wait_for_text("tbody", &[&flow.remote, "degraded 4 2 2"]);
    browser.press("td.name a", "\n");
    let owners = [&leader_id, &follower_id].map(|id| format!(" on {id} 10 11 1 "));
    browser.wait_for_text("tbody", &[&owners[0], &owners[1], "Held at the target:"]);
    browser.screenshot("mirror-partitions");
    browser.click("nav a[href='#groups']");
    browser.wait_for_text("tbody", &[DEFUSED]);
    browser.click("td.name a");
    browser.wait_for_text(
        "tbody",
        &[&format!("{}-2 7 {}-2 3 exact", flow.topic, flow.remote)],
    );
    browser.wait_for_text("h1", &[DEFUSED]);
    browser.screenshot("mirror-positions");

    // Checkpoints have no lag, which is not the same as an unknown one.
    wait(&follower, "connectors?search=checkpoint", |found| {
        found["items"][0]["lag_complete"] == true && found["items"][0]["lag_records"].is_null()
    });

    let text = status(follower.address(), &[], 0);
    assert_mentions(
        &text,
        &[
            "degraded",
            &format!("{leader_id} live"),
            "held at the target:",
        ],
    );
    let report: Value = serde_json::from_str(&status(leader.address(), &["--json"], 0)).unwrap();
    assert_eq!(report["troubled_partitions"]["total"], 2);

    // Any node can pause, but only the leader can restart a connector, and only its owner a task.
    let button = |label: &str| format!("button[aria-label^='{label} {COPIER}']");
    browser.click("nav a[href='#connectors']");
    browser.click(&button("Restart"));
    browser.wait_for_text("#outcome", &["Could not", &leader_id, "leads the flow"]);
    browser.screenshot("mirror-refusal");
    browser.click(&button("Pause"));
    wait(&leader, "cluster", |all| all["tasks"]["paused"] == 2);
    browser.press(&button("Resume"), "\n");
    wait(&leader, "cluster", |all| all["tasks"]["paused"] == 0);
    let tasks = get(&follower, &format!("tasks?connector={COPIER}"));
    let theirs = list(&tasks["items"])
        .find(|task| task["node"] == leader_id)
        .unwrap();
    let path = flow.expand(&format!(
        "/klamm/v1/flows/{{A}}-%3E{{B}}/connectors/{COPIER}"
    ));
    let restart_task = Request::new("POST", &format!("{path}/tasks/{}/restart", theirs["id"]));
    let refusal = restart_task.send(follower.address()).expect(409).message();
    assert_mentions(&refusal, &[&leader_id, "runs the task"]);
    restart_task.send(leader.address()).expect(204);
    let restart = || Request::new("POST", &format!("{path}/restart"));
    let foreign = restart().header("Origin", "http://other.example");
    foreign.send(leader.address()).expect(403);
    restart().send(leader.address()).expect(202);
    let stored = entries(target(), &flow.expand("mm2-configs.{A}.internal"));
    assert_eq!(
        stored
            .iter()
            .filter(|(key, _)| key.starts_with("restart-"))
            .count(),
        1
    );
    Request::new("PUT", &format!("{path}x/pause"))
        .send(leader.address())
        .expect(404);

    target().set_topic_configs(&flow.remote, &[("max.message.bytes", "100000")]);
    flow.assert_mirrored();
    browser.click("nav a[href='#overview']");
    browser.wait_for_text(".flows", &["healthy Lag 0"]);
    let watch = start_status(follower.address(), &["--watch", "--json"]);
    leader.kill();
    browser.wait_for_text("table", &[&format!("{leader_id} stale"), "s ago"]);
    watch.wait_for_line(&[r#""state":"stale""#]);
    browser.emulate(400, 800, "dark");
    assert_eq!(
        browser.eval("document.documentElement.scrollWidth <= innerWidth"),
        true
    );
    browser.screenshot("mirror-narrow");
    assert_harmless(&browser);

    // A node that stops takes its summary with it.
    stop(&follower);
    let summaries = target().read(
        &flow.expand("mm2-summaries.{A}.internal"),
        Isolation::Uncommitted,
    );
    let key = format!(r#""node":"{follower_id}","page":null"#);
    let is_head =
        |record: &&Record| String::from_utf8_lossy(record.key.as_ref().unwrap()).contains(&key);
    assert!(summaries.iter().rfind(is_head).unwrap().value.is_none());
    browser.emulate(1280, 900, "dark");
    browser.wait_for_text("#connection", &["does not answer", "What you see is from"]);
    browser.screenshot("mirror-disconnected");
    watch.wait_for_line(&[r#"{"error":"cannot reach"#]);
    assert_mentions(&status(follower.address(), &[], 1), &["cannot reach"]);
}

#[test]
fn a_mirror_that_cannot_use_its_summary_topic_copies_and_calls_its_lag_unknown() {
    let flow = Flow::new().with("tasks.max=2\nklamm.summary.topic=mm2-unfit.{A}.internal");
    let unfit = flow.expand("mm2-unfit.{A}.internal");
    target().create_topic(&unfit, 1, &[("cleanup.policy", "delete")]);
    flow.create_topic(4, &[]);
    let [(leader, _), (follower, follower_id)] = two_nodes(&flow);
    flow.produce(&records(0..40, 4));
    flow.assert_mirrored();
    let cluster = wait(&leader, "cluster", |all| {
        all["lag_records"].is_null() && all["problems"].to_string().contains(&unfit)
    });
    assert_eq!(
        (&cluster["health"], &cluster["lag_complete"]),
        (&json!("unknown"), &json!(false))
    );
    assert_eq!(get(&leader, "topics")["complete"], false);
    let text = status(leader.address(), &[], 0);
    assert_mentions(
        &text,
        &[
            &format!("{follower_id} missing never"),
            "unknown",
            "cleanup.policy",
        ],
    );
    assert!(!leader.log().contains("has no effect"), "{}", leader.log());
    for query in ["sort=size", "limit=1001", "limit=x", "group=g", "serach=a"] {
        let request = Request::new("GET", &format!("/klamm/v1/topics?{query}"));
        let refusal = request.send(leader.address()).expect(400).message();
        assert_mentions(&refusal, &[query.split('=').next().unwrap()]);
    }
    stop(&follower);
    stop(&leader);
}
