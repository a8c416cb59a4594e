//! Logins with a password, for a mirror and for a worker.

use klamm_testkit::wait_until;
use serde_json::json;

use super::*;
use crate::traffic::{under_traffic, wait_for_progress};
use crate::troubles::assert_no_incidents;
use crate::worker::numbers::Numbers;
use crate::worker::rig::{Inspect, Rig};

#[test]
fn each_mechanism_takes_the_right_password_and_names_a_wrong_one() {
    for (listener, protocol, mechanism, password) in [
        (
            "CLEAR",
            "security.protocol=SASL_PLAINTEXT\n".into(),
            "PLAIN",
            PASSWORD,
        ),
        ("LOGIN", trusting("SASL_SSL"), "SCRAM-SHA-256", "hunter2"),
        ("LOGIN", trusting("sasl_ssl"), "SCRAM-SHA-512", "hunter2"),
    ] {
        assert_works(&to(listener, &(login(mechanism, password) + &protocol)));
        let wrong = from(listener, &(login(mechanism, "hunter3") + &protocol));
        assert_refused(
            &wrong,
            &["rejects the user name or password in sasl.jaas.config"],
        );
    }
}

#[test]
fn a_port_that_expects_something_else_is_named() {
    let scram = login("SCRAM-SHA-256", "hunter2");
    let flow = from(
        "CLEAR",
        &(scram.clone() + "security.protocol=SASL_PLAINTEXT"),
    );
    assert_refused(&flow, &["sasl.mechanism is SCRAM-SHA-256", "offers PLAIN"]);
    let flow = from("TLS", &(scram + &trusting("SASL_SSL")));
    assert_refused(&flow, &["security.protocol asks for SASL"]);
    assert_suspected(
        &from("CLEAR", ""),
        &["may expect SASL", "security.protocol"],
    );
}

#[test]
fn a_client_can_have_keys_of_its_own() {
    let keys = trusting("SASL_SSL") + &login("PLAIN", PASSWORD);
    let own = |password| keys.clone() + &prefixed("consumer.", &login("SCRAM-SHA-256", password));
    assert_works(&from("LOGIN", &own("hunter2")));
    assert_refused(
        &from("LOGIN", &own("hunter3")),
        &["rejects", "replication-consumer"],
    );
}

#[test]
fn sessions_are_renewed_under_load_and_nothing_is_lost() {
    let keys = trusting("SASL_SSL") + &login("SCRAM-SHA-512", "hunter2");
    for (flow, client) in [
        (from("BRIEF", &keys), "replication-consumer"),
        (to("BRIEF", &keys), "connector-producer"),
    ] {
        let klamm = traced(&flow);
        flow.assert_mirrored();
        under_traffic(&flow, || {
            wait_until("several sessions to be renewed", || {
                let log = klamm.log();
                let renewals = log
                    .lines()
                    .filter(|line| line.contains("renewed the SASL session"));
                renewals.filter(|line| line.contains(client)).count() >= 4
            });
            wait_for_progress(&flow);
        });
        flow.assert_mirrored();
        assert_no_incidents(&klamm);
    }
}

#[test]
fn a_worker_and_its_tasks_have_separate_keys() {
    let cluster = &SECURED.cluster;
    let keys = trusting("SASL_SSL") + &login("SCRAM-SHA-256", "hunter2");
    let rig = Rig::on(cluster).with(&format!(
        "bootstrap.servers={}\n{keys}",
        cluster.bootstrap_of("LOGIN")
    ));
    let mut worker = rig.start();
    let log = worker.log();
    assert_mentions(
        &log,
        &[
            "does not reach a task's producer",
            "after the prefix consumer.",
        ],
    );

    worker.stop();
    worker.amend(&(prefixed("producer.", &keys) + &prefixed("consumer.", &keys)));
    worker.start_again();
    let numbers = Numbers::run(&rig, &worker, json!({}));
    numbers.wait_for_more();
    let out = rig.write("out", "");
    let sink = json!({"connector.class": "FileStreamSink", "topics": numbers.name, "file": out,
        "key.converter": "StringConverter", "value.converter": "StringConverter"});
    worker.create("sink", &sink);
    wait_until("the sink to write", || out.metadata().unwrap().len() > 0);
    worker
        .ask("GET", "/connectors/sink/offsets", &json!(null))
        .expect(200);

    let kerberos = Numbers::new(&rig, json!({"producer.override.sasl.mechanism": "GSSAPI"}));
    let refusal = worker
        .ask("PUT", &kerberos.path("/config"), &kerberos.config)
        .expect(400);
    assert_mentions(
        &refusal.message(),
        &[
            "producer.override.sasl.mechanism",
            "GSSAPI is not supported",
        ],
    );
    assert!(!worker.log().contains("hunter"));
}
