//! HTTPS and mutual TLS, and forwarding under them.

use klamm_testkit::{Authority, Caller, Port, Request, StoreType, Worker, unique};
use serde_json::{Value, json};

use super::{admin, idle, mutual_tls, viewer, with_passwords};
use crate::troubles::assert_mentions;
use crate::worker::rig::{Inspect, Rig, merged, wait_spread};

#[test]
fn workers_forward_under_mutual_tls_and_passwords_with_the_senders_rights() {
    let (authority, foreign) = (Authority::root(), Authority::root());
    let (own, user) = (authority.issue("worker"), authority.issue("user"));
    let client = Caller::https(&authority, Some(&user));
    // With one key after the prefix, those without it do not count.
    let rig = with_passwords(Rig::new())
        .with(&mutual_tls("listeners.https.", &authority, &own))
        .with("ssl.keystore.password=unrelated\nssl.protocol=TLSv1.2");
    let start = || rig.command().called_by(&admin(&client)).start();
    let (leader, follower) = (start(), start());

    let health = || Request::new("GET", "/health");
    for stranger in [
        Caller::default(),
        Caller::https(&authority, None),
        Caller::https(&authority, Some(&foreign.issue("user"))),
        Caller::https(&authority, Some(&authority.issue_expired("user"))),
    ] {
        assert!(
            health()
                .by(&admin(&stranger))
                .try_send(leader.address())
                .is_err()
        );
    }
    leader
        .send(&Request::new("GET", "/connectors").by(&client))
        .expect(401);

    // One instance runs on the follower, which has to post its tasks' settings.
    for name in ["one", "two"] {
        let body = json!({"name": name, "config": merged(&idle(), &json!({"tasks.max": "2"}))});
        let reply = follower.ask("POST", "/connectors", &body).expect(201);
        let expected = format!("https://{}/connectors/{name}", follower.address());
        assert_eq!(reply.header("location"), Some(&*expected));
    }
    let homes = ["one", "two"]
        .map(|name| wait_spread(&[&leader, &follower], name, 2)["connector"]["worker_id"].take());
    assert!(homes.contains(&follower.id().into()), "{homes:?}");
    for worker in [&leader, &follower] {
        for task in 0..2 {
            worker.order("POST", "one", &format!("tasks/{task}/restart"));
        }
        for query in ["", "?forward=true", "?forward=false"] {
            let delete = Request::new("DELETE", &format!("/connectors/one{query}"));
            worker.send(&delete.by(&viewer(&client))).expect(403);
        }
    }

    // A worker whose certificate the leader does not trust says so.
    let outsider = foreign.issue("worker");
    let line = format!(
        "listeners.https.ssl.keystore.location={}",
        outsider.file().display()
    );
    let caller = admin(&Caller::https(&foreign, Some(&user)));
    let untrusted = rig.command().with(&line).called_by(&caller).start();
    let reply = untrusted
        .ask("DELETE", "/connectors/one", &Value::Null)
        .expect(503);
    assert_mentions(&reply.message(), &["Nothing was changed", "certificate"]);
    assert_eq!(leader.get("/connectors").json(), json!(["one", "two"]));
}

#[test]
fn each_listener_has_its_own_keys_or_else_those_without_a_prefix() {
    let (public, internal) = (Authority::root(), Authority::root());
    let (outer, inner) = (public.issue("worker"), internal.issue("worker"));
    let (plain, private) = (Port::claim(), Port::claim());
    let rig = Rig::new();
    let keys = rig.write("keys.pem", &format!("{}{}", outer.key, outer.chain));
    let secure = Port::claim();
    let worker = rig
        .command()
        .with(&format!(
            "listeners=http://{},HTTPS://{}",
            plain.address(),
            secure.address()
        ))
        .with(&format!(
            "ssl.keystore.type=PEM\nssl.keystore.location={}",
            keys.display()
        ))
        .with(&format!(
            "admin.listeners=https://{}\nrest.advertised.listener=https",
            private.address()
        ))
        .with(&mutual_tls("admin.listeners.https.", &internal, &inner))
        .spawn();
    worker.wait_for_line(&["serving status", &private.address().to_string()]);

    let get = |path, caller: &Caller, port: &Port| {
        Request::new("GET", path)
            .by(caller)
            .try_send(port.address())
    };
    let (anyone, operator) = (
        Caller::https(&public, None),
        Caller::https(&internal, Some(&inner)),
    );
    let status = get("/klamm/v1/status", &anyone, &secure).unwrap().json();
    assert_eq!(
        status["workers"][0]["worker_id"],
        secure.address().to_string()
    );
    get("/", &Caller::default(), &plain).unwrap().expect(200);
    get("/admin/loggers", &anyone, &secure).unwrap().expect(404);
    get("/admin/loggers", &operator, &private)
        .unwrap()
        .expect(200);
    assert!(get("/admin/loggers", &Caller::https(&internal, None), &private).is_err());

    // The next connection has a renewed certificate.
    rig.write("keys.pem", &format!("{}{}", inner.key, inner.chain));
    assert!(get("/", &anyone, &secure).is_err());
    get("/", &operator, &secure).unwrap().expect(200);
}

#[test]
fn java_and_klamm_forward_to_each_other_under_mutual_tls() {
    let authority = Authority::root();
    let own = authority.issue("worker");
    let caller = admin(&Caller::https(&authority, Some(&own)));
    let rig = with_passwords(Rig::new()).with(&format!(
        "listeners.https.ssl.keystore.location={}\nlisteners.https.ssl.keystore.password=keys-pass\n\
         listeners.https.ssl.truststore.location={}\nlisteners.https.ssl.truststore.password=trust-pass\n\
         listeners.https.ssl.client.auth=required\nscheduled.rebalance.max.delay.ms=0",
        own.store(StoreType::Jks, "keys-pass", "keys-pass").display(),
        authority.store(StoreType::Jks, "trust-pass").display()
    ));
    let file = rig.write("lines", "");
    let config =
        json!({"connector.class": "FileStreamSource", "file": file, "topic": unique("lines")});
    // Each makes connectors until it runs one of them, whose tasks it has then posted to the leader.
    let lead_from_behind = |follower: &Worker| {
        let runs_one = (0..6).any(|_| {
            let name = unique("lines");
            follower.create(&name, &config);
            follower.wait_running(&name, 1)["connector"]["worker_id"] == follower.id()
        });
        assert!(runs_one, "{} runs no connector", follower.id());
    };

    let mut klamm = rig.command().called_by(&caller).start();
    let java = rig.connect.java().called_by(&caller).start();
    lead_from_behind(&java);
    let delete = Request::new("DELETE", "/connectors/any").by(&viewer(&caller));
    java.send_settled(&delete).expect(403);

    klamm.stop();
    klamm.start_again();
    assert_eq!(klamm.own_status()["leader"], false);
    lead_from_behind(&klamm);
}
