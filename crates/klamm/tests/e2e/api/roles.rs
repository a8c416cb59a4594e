//! Passwords, the two roles, and what a user who may only read gets to see.

use klamm_testkit::{Caller, Request, wait_until};
use serde_json::{Value, json};

use super::{admin, idle, viewer, with_passwords};
use crate::troubles::assert_mentions;
use crate::worker::rig::{Fault, Rig, merged};

/// The method and path of each described route, with `name` for each parameter but a task's number.
fn routes(description: &Value, name: &str) -> Vec<(String, String)> {
    let mut routes = Vec::new();
    for (path, operations) in description["paths"].as_object().unwrap() {
        let path = path.replace("{task}", "0");
        let parts = path
            .split('/')
            .map(|part| if part.starts_with('{') { name } else { part });
        let path = Vec::from_iter(parts).join("/");
        let methods = operations.as_object().unwrap().keys();
        routes.extend(methods.map(|method| (method.to_uppercase(), path.clone())));
    }
    assert!(routes.len() > 25);
    routes
}

#[test]
fn every_route_but_health_needs_a_password_and_every_change_an_admin() {
    let (rig, nobody) = (with_passwords(Rig::new()), Caller::default());
    let worker = rig.command().called_by(&admin(&nobody)).start();
    let status = |method: &str, path: &str, caller: &Caller| {
        worker.send(&Request::new(method, path).by(caller)).status
    };
    worker.create("c", &idle());
    worker.wait_running("c", 1);

    let mut routes = routes(&worker.get("/klamm/v1/openapi.json").json(), "c");
    let more = [
        ("GET", "/klamm/v1/openapi.json"),
        ("GET", "/klamm/"),
        ("GET", "/health/../connectors"),
        ("POST", "/connectors/c/tasks"),
        ("PUT", "/connectors/c/fence"),
    ];
    routes.extend(more.map(|(method, path)| (method.into(), path.into())));
    for (method, path) in routes.iter().filter(|(_, path)| path != "/health") {
        assert_eq!(status(method, path, &nobody), 401, "{method} {path}");
        let seen = status(method, path, &viewer(&nobody));
        assert!(
            seen != 401 && (seen == 403) == (method != "GET"),
            "{method} {path}: {seen}"
        );
    }
    for (user, password) in [("ops", "look"), ("ops", ""), ("OPS", "s3:crét"), ("", "")] {
        assert_eq!(status("GET", "/", &nobody.login(user, password)), 401);
    }
    let root = || Request::new("GET", "/").by(&nobody);
    let reply = worker
        .send(&root().header("Authorization", "Basic ???"))
        .expect(401);
    assert!(
        reply
            .header("www-authenticate")
            .unwrap()
            .starts_with("Basic realm=")
    );
    let health = worker
        .send(&Request::new("GET", "/health").by(&nobody))
        .expect(200);
    assert_eq!(health.json(), json!({"status": "healthy", "message": ""}));

    // A signature stands in for a password on the two routes between workers, and on no other.
    let key = rig.connect.session_key(rig.kafka);
    let tasks = || Request::new("POST", "/connectors/c/tasks").json(&json!([]));
    worker
        .send(&tasks().signed(b"a guess").by(&viewer(&nobody)))
        .expect(403);
    worker
        .send(
            &Request::new("DELETE", "/connectors/c")
                .signed(&key)
                .by(&nobody),
        )
        .expect(401);
    worker
        .send_settled(&tasks().signed(&key).by(&nobody))
        .expect(204);

    // A file that cannot be used changes nothing, and the next one counts.
    rig.write("users", "");
    worker.wait_for_line(&["lists nobody", "stay in use"]);
    assert_eq!(status("GET", "/", &viewer(&nobody)), 200);
    rig.write("users", "ops=s3:cr\\u00e9t\nnew=comer\n");
    wait_until("the viewer to be shut out", || {
        status("GET", "/", &viewer(&nobody)) == 401
    });
    assert_eq!(
        status("PUT", "/connectors/c/pause", &nobody.login("new", "comer")),
        403
    );
    assert!(!worker.log().contains("comer"));

    // Once a member has turned the signatures off, nothing but a password opens those routes.
    let plain = Rig::new();
    let same_group = rig.connect.properties(worker.address());
    let lines = same_group
        .lines()
        .filter(|line| line.starts_with("group.id") || line.contains("storage.topic"));
    let old = plain
        .with(&Vec::from_iter(lines).join("\n"))
        .with("connect.protocol=compatible");
    let _old = old.start();
    wait_until("unsigned requests to be refused", || {
        let reply = worker.send(&tasks().signed(b"a guess").by(&nobody));
        assert!(reply.status >= 400, "{reply}");
        reply.text.contains("connect.protocol")
    });
}

#[test]
fn a_read_only_user_sees_no_password_on_any_route() {
    let rig = with_passwords(Rig::new())
        .with_provider("env", "EnvVar", &[])
        .with("config.providers=env");
    let command = rig.command().env("PIN", "zq-provided");
    let worker = command.called_by(&admin(&Caller::default())).start();
    let viewer = viewer(&Caller::default());
    let read = |path: &str| worker.send(&Request::new("GET", path).by(&viewer));

    // The plugin's errors quote `word`, which here has all that must not show.
    let secrets = json!({
        "pin": "zq-typed",
        "undefined": "zq-undefined",
        "url": "db://user:zq-url@host/db",
        "producer.override.sasl.jaas.config": "a.Module required username=\"u\" password=\"zq-jaas\";",
        "producer.override.ssl.key.password": "zq-override",
    });
    let open = json!({"producer.override.linger.ms": "5", "other.password": "${env:PIN}", "topic": "tokens"});
    let word = json!({"word": "zq-typed zq-undefined zq-url zq-jaas zq-override and more"});
    let config = [&secrets, &open, &word]
        .into_iter()
        .fold(idle(), |all, more| merged(&all, more));
    let _fault = rig.strike("c", "task.start", Fault::Error);
    worker.create("c", &config);
    let status = worker.wait_for_states("c", "RUNNING", &["FAILED"]);
    assert_mentions(&status.to_string(), &["zq-typed", "zq-jaas"]);
    assert_mentions(
        &worker.get("/connectors/c/config").text,
        &["zq-typed", "zq-override"],
    );

    // A connector whose plugin only other workers have.
    let foreign = json!({"name": "foreign", "connector.class": "com.example.Other", "code": "zq-foreign", "tasks.max": "1"});
    let mut record = klamm_testkit::records(0..1, 1).remove(0);
    record.key = Some("connector-foreign".into());
    record.value = Some(json!({"properties": foreign}).to_string().into());
    rig.kafka.produce(&rig.connect.config_topic, &[record]);
    worker.wait_for_json("/connectors/foreign/config", "the other connector", |_| {
        true
    });
    let expected = merged(&foreign, &json!({"code": "[hidden]"}));
    assert_eq!(read("/connectors/foreign/config").json(), expected);

    let description = worker.get("/klamm/v1/openapi.json").json();
    let mut routes = [routes(&description, "c"), routes(&description, "foreign")].concat();
    routes.push(("GET".into(), "/connectors?expand=info&expand=status".into()));
    for (_, path) in routes.iter().filter(|(method, _)| method == "GET") {
        let reply = read(path);
        assert!(
            reply.status < 500 && !reply.text.contains("zq-"),
            "{path}: {reply}"
        );
    }
    let task = read("/connectors/c/tasks").json()[0]["config"].take();
    for shown in [read("/connectors/c/config").json(), task] {
        for key in secrets.as_object().unwrap().keys() {
            assert_eq!(shown[key], "[hidden]", "{key}");
        }
        for (key, value) in merged(&idle(), &open).as_object().unwrap() {
            assert_eq!(shown[key], *value);
        }
    }
    let trace = read("/connectors/c/tasks/0/status").json()["trace"].to_string();
    assert_mentions(&trace, &["[hidden] [hidden]", "and more"]);

    // A summary cuts the reason for a hold, here within the password.
    let word = format!("{} zq-straddles-the-cut", "x".repeat(385));
    let more = json!({"pin": "zq-straddles-the-cut", "word": word, "routes": "2"});
    worker.create("held", &merged(&idle(), &more));
    let path = "/klamm/v1/partitions?connector=held";
    wait_until("the cut reason", || {
        worker.get(path).text.contains("zq-str")
    });
    let reply = read(path).text;
    assert!(
        reply.contains("x [hidden]…") && !reply.contains("zq-"),
        "{reply}"
    );
}
