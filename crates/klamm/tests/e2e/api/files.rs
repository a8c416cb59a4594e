//! What a worker makes of the API's settings in its file.

use klamm_testkit::{Caller, Port, Request, wait_until};

use super::{USERS, viewer, with_passwords};
use crate::troubles::assert_mentions;
use crate::worker::rig::{Rig, side_by_side};

const EXTENSION: &str = "rest.extension.classes=org.apache.kafka.connect.rest.basic.auth.extension.BasicAuthSecurityRestExtension";

#[test]
fn javas_extension_finds_its_password_file_through_the_jaas_file() {
    let rig = Rig::new().with(EXTENSION);
    let jaas = |module: &str| {
        let text = format!(
            "// For Connect\nKafkaClient {{ a.Module required user=\"u\"; b.Module optional; }};\n\
             KafkaConnect {{\n  {module} required\n  file=\"{}\";\n}};\n",
            rig.write("users", USERS).display()
        );
        let options = format!(
            "-Xmx1g -Djava.security.auth.login.config={}",
            rig.write("jaas.conf", &text).display()
        );
        rig.command().env("KAFKA_OPTS", &options)
    };
    let other = jaas("com.example.LdapLoginModule").spawn();
    assert_eq!(other.wait().code(), Some(2));
    assert_mentions(
        &other.log(),
        &["LdapLoginModule", "add klamm.auth.password.file"],
    );

    let worker =
        jaas("org.apache.kafka.connect.rest.basic.auth.extension.PropertyFileLoginModule").start();
    worker.get("/connectors").expect(401);
    // Without a list of admins, every user is one.
    let delete = Request::new("DELETE", "/connectors/none").by(&viewer(&Caller::default()));
    worker.send_settled(&delete).expect(404);
    assert!(!worker.log().contains("has no effect"), "{}", worker.log());
}

#[test]
fn settings_that_would_leave_the_api_other_than_it_was_meant_are_refused() {
    let cases: &[(&str, &[&str])] = &[
        (
            EXTENSION,
            &["rest.extension.classes", "add klamm.auth.password.file"],
        ),
        (
            "rest.extension.classes=com.example.Guard\nklamm.auth.password.file=DIR/users",
            &["com.example.Guard"],
        ),
        (
            "klamm.auth.password.file=DIR/passwords",
            &["klamm.auth.password.file", "cannot read"],
        ),
        ("klamm.auth.password.file=DIR/empty", &["lists nobody"]),
        (
            "klamm.auth.password.file=DIR/stray",
            &["line 2 has no password"],
        ),
        (
            "klamm.auth.password.file=DIR/users\nklamm.auth.admin=ops",
            &["klamm.auth.admins"],
        ),
        (
            "klamm.auth.password.file=DIR/users\nconnect.protocol=eager",
            &["connect.protocol", "sessioned"],
        ),
        ("klamm.auth.admins=ops", &["klamm.auth.password.file"]),
        ("klamm.http.hosts=https://ui.example", &["HOST:PORT"]),
        (
            "listeners=https://127.0.0.1:0",
            &["listeners.https.ssl.keystore.location"],
        ),
        (
            "listeners=https://127.0.0.1:0\nssl.keystore.location=DIR/none",
            &["ssl.keystore.location"],
        ),
        ("rest.advertised.listener=https", &["no listener is https"]),
    ];
    side_by_side(cases, |(lines, words)| {
        let rig = Rig::new();
        rig.write("empty", "# Nobody\n");
        rig.write("stray", "ops=first\nzq-second\n");
        let users = rig.write("users", USERS);
        let lines = lines.replace("DIR", users.parent().unwrap().to_str().unwrap());
        let worker = rig.command().env("KAFKA_OPTS", "").with(&lines).spawn();
        assert_eq!(worker.wait().code(), Some(2));
        assert_mentions(&worker.log(), words);
        assert!(!worker.log().contains("zq-"));
    });
}

#[test]
fn a_worker_that_is_open_beyond_loopback_warns() {
    // With no cluster behind it, whoever found such a worker could change nothing.
    let nowhere = Port::claim();
    let log = |rig: Rig, host: &str| {
        let lines = format!(
            "bootstrap.servers={}\nlisteners=http://{host}:0",
            nowhere.address()
        );
        let worker = rig
            .command()
            .with(&lines)
            .with("admin.listeners=http://127.0.0.1:0")
            .spawn();
        wait_until("both listeners", || {
            worker.log().matches("serving status").count() == 2
        });
        worker.log()
    };
    assert_mentions(
        &log(Rig::new(), ""),
        &["WARN", "beyond loopback with no authentication"],
    );
    let guarded = log(with_passwords(Rig::new()), "");
    assert!(guarded.contains("unencrypted") && !guarded.contains("no authentication"));
    assert!(!log(Rig::new(), "localhost").contains("beyond loopback"));
}
