//! Connect workers, which ask each other.

use std::time::Instant;

use klamm_testkit::{Authority, Browser, Caller, Worker, wait_until};
use serde_json::{Value, json};

use super::site::{PREFIX, Site};
use super::{DEFUSED, HOSTILE, assert_harmless, status, wait_for_reply};
use crate::api::{admin, mutual_tls, with_passwords};
use crate::troubles::assert_mentions;
use crate::worker::rig::{Fault, Rig, list, starts, wait_spread};

/// A source that writes nothing, with this many tasks and this many partitions for each.
fn idle(tasks: usize, routes: usize) -> Value {
    json!({"connector.class": "test.connector0", "below": "0", "word": HOSTILE,
        "tasks.max": tasks.to_string(), "routes": routes.to_string()})
}

#[track_caller]
fn wait(worker: &Worker, route: &str, accept: impl Fn(&Value) -> bool) -> Value {
    let get = || worker.get(&format!("/klamm/v1/{route}")).expect(200).json();
    wait_for_reply(route, get, accept)
}

#[test]
fn the_page_works_behind_a_prefix_and_a_password_at_ten_thousand_partitions() {
    // A worker that is paused must keep its task.
    let rig =
        with_passwords(Rig::new()).with("session.timeout.ms=300000\nrebalance.timeout.ms=300000");
    let ops = admin(&Caller::default());
    let start = || rig.command().called_by(&ops).start();
    let (first, second) = (start(), start());
    let (site, browser) = (Site::before(second.address()), Browser::start());
    let page = format!("{}{PREFIX}/klamm/dashboard", site.address);
    browser.open(&format!("http://ops:s3%3Acr%C3%A9t@{page}/#connectors"));
    browser.wait_for_text("main", &["No connectors yet."]);
    browser.open(&format!("http://{page}"));
    browser.wait_for_text("table", &[&first.id(), &second.id()]);

    first.create("wide", &idle(2, 5000));
    wait_spread(&[&first, &second], "wide", 2);
    browser.wait_for_text("main", &["Lag in records ≥ 495,000", "10 held partitions"]);
    browser.screenshot("worker-overview");
    let sizes = |what: &str| {
        let elements = browser.eval("document.querySelectorAll('*').length");
        assert!(elements.as_u64() < Some(1200), "{what}: {elements}");
        let largest = site
            .take_exchanges()
            .into_iter()
            .max_by_key(|own| own.reply_bytes);
        assert!(
            largest.as_ref().is_some_and(|own| own.reply_bytes < 40_000),
            "{largest:?}"
        );
    };
    sizes("the overview");
    browser.click("nav a[href='#topics']");
    browser.wait_for_text("main", &["1–50 of 100", DEFUSED]);
    sizes("the topics");
    browser.screenshot("worker-topics");
    browser.press("body", "/");
    assert_eq!(browser.eval("document.activeElement.name"), "search");
    browser.press("input[name=search]", "WIDE-1-49");
    wait_until("one topic", || browser.text("td.name a") == "wide-1-49");
    browser.open(&format!("http://{page}#partitions"));
    browser.wait_for_text("main", &["1–50 of 10,000", "Held at the source"]);
    browser.click("th a[href*='lag_records']");
    browser.wait_for_text("tbody:first-of-type", &["wide-0-0-99 healthy"]);
    browser.click(".pager a:last-child");
    browser.wait_for_text("main", &["51–100 of 10,000"]);
    sizes("the partitions");

    // A connector's name cannot have control characters, but its trace can.
    let name = "<img src=x onerror=window.owned=1> %2F?#";
    let strike = rig.strike(name, "task.start", Fault::Error);
    first.create(name, &idle(1, 0));
    browser.click("nav a[href='#connectors']");
    browser.wait_for_text("tbody:first-of-type", &[name, "1 failed"]);
    browser.screenshot("worker-connectors");
    browser.click("td.name a");
    browser.click("summary");
    browser.wait_for_text("pre", &["a scripted error", DEFUSED]);
    browser.emulate(1280, 900, "dark");
    browser.screenshot("worker-tasks");
    let text = status(second.address(), &["--user", "viewer"], 0);
    assert_mentions(&text, &["failed", name, DEFUSED, "wide-1", &first.id()]);
    assert_mentions(
        &status(second.address(), &["--user", "viewer", "--json"], 0),
        &["\\u009b"],
    );
    assert_mentions(&status(second.address(), &[], 1), &["--user"]);
    drop(strike);
    browser.click("td button");
    browser.wait_for_text("tbody", &["running"]);
    browser.click("button[aria-label^=Pause]");
    browser.wait_for_text("tbody", &["paused"]);
    browser.click("button[aria-label^=Resume]");
    browser.wait_for_text("tbody", &["running"]);
    site.take_exchanges();
    browser.errors();

    // The browser knows the password, and would send it for any page.
    let (other, api) = (
        Site::before(second.address()),
        format!("http://{}{PREFIX}", site.address),
    );
    browser.open(&format!("http://{}/", other.address));
    let before = starts::<2>(&[&first, &second], "wide");
    browser.eval(&format!(
        "(async () => {{
            const [restart, credentials] = ['{api}/connectors/wide/restart?includeTasks=true', 'include'];
            await fetch(restart, {{method: 'POST', mode: 'no-cors', credentials}}).catch(() => null);
            await fetch('{api}/connectors/wide/pause', {{method: 'PUT', credentials}}).catch(() => null);
            const frame = Object.assign(document.createElement('iframe'), {{src: 'http://{page}'}});
            await new Promise(onload => document.body.append(Object.assign(frame, {{onload}})));
            const form = Object.assign(document.createElement('form'), {{method: 'POST', action: restart}});
            setTimeout(() => document.body.appendChild(form).submit(), 100);
        }})()"
    ));
    browser.wait_for_text("body", &["another site"]);
    let mut tries = site.take_exchanges();
    tries.retain(|own| !own.request.starts_with("GET"));
    let refused = tries
        .iter()
        .filter(|own| own.request.starts_with("POST") && own.status == "403");
    assert!(
        refused.count() == 2 && !tries.iter().any(|own| own.status.starts_with('2')),
        "{tries:?}"
    );
    assert_mentions(&browser.errors().join("\n"), &["frame-ancestors"]);
    assert_eq!(starts::<2>(&[&first, &second], "wide"), before);

    // The page itself can, on whichever worker the tasks are.
    browser.open(&format!("http://{page}#tasks?connector=wide"));
    browser.click("button[aria-label='Restart wide']");
    wait_until("both tasks to start again", || {
        starts::<2>(&[&first, &second], "wide").1 == before.1.map(|count| count + 1)
    });
    // What the page shows may still be from before the restart.
    let is_whole = |all: &Value| all["partitions"] == 10_000 && all["tasks"]["running"] == 3;
    wait(&first, "cluster", is_whole);
    let since = Instant::now();
    wait(&second, "cluster", |all| {
        let age = list(&all["nodes"])
            .filter_map(|node| node["age_ms"].as_u64())
            .max();
        is_whole(all) && age.unwrap() + 1000 < since.elapsed().as_millis() as u64
    });
    browser.wait_for_text("tbody", &[&format!("{} 5,000", first.id())]);
    first.pause();
    browser.wait_for_text("tbody", &[&format!("{}stale 5,000 5 unknown", first.id())]);
    first.resume();
    assert_harmless(&browser);
}

#[test]
fn a_java_worker_shows_its_states_and_no_lag() {
    let rig = Rig::new();
    let (klamm, java) = (rig.start(), rig.connect.java().start());
    let config = json!({"connector.class": "FileStreamSink", "topics": klamm_testkit::unique("none"),
        "tasks.max": "2", "file": "/dev/null"});
    klamm.create("files", &config);
    wait_spread(&[&klamm, &java], "files", 2);
    let tasks = wait(&klamm, "tasks", |tasks| {
        list(&tasks["items"]).any(|task| task["node_state"] == "status_only")
    });
    let task = list(&tasks["items"])
        .find(|task| task["node"] == java.id())
        .unwrap();
    let keys = ["state", "health", "lag_records", "lag_complete"];
    assert_eq!(
        json!(keys.map(|key| &task[key])),
        json!(["running", "ok", null, false])
    );
    assert_mentions(&status(java.address(), &[], 1), &["is not a node of Klamm"]);
}

#[test]
fn status_and_the_workers_questions_pass_mutual_tls() {
    let (authority, rig) = (Authority::root(), Rig::new());
    let own = authority.issue("worker");
    let rig = rig.with(&mutual_tls("listeners.https.", &authority, &own));
    let start = || {
        rig.command()
            .called_by(&Caller::https(&authority, Some(&own)))
            .start()
    };
    let (first, second) = (start(), start());
    first.create("wide", &idle(2, 100));
    wait_spread(&[&first, &second], "wide", 2);
    wait(&second, "cluster", |all| all["partitions"] == 200);

    let (chain, key) = (
        rig.write("chain.pem", &own.chain),
        rig.write("key.pem", &own.key),
    );
    let files = [&*authority.file(), &chain, &key].map(|path| path.to_str().unwrap().to_owned());
    let args = [
        "--cacert", &files[0], "--cert", &files[1], "--key", &files[2],
    ];
    let url = format!("https://{}", second.address());
    // A source that cannot be read may have more.
    wait_until("the lag of both workers", || {
        status(&url, &args, 0).contains(" >= 9,900 ")
    });
    assert_mentions(&status(&url, &args[..2], 1), &["certificate"]);
}
