//! Which failures of a registry are outages, and which fail a record.

use klamm_api::{Converter, Data};
use klamm_testkit::{Answer, Gate, Port};
use serde_json::json;

use crate::support::{Convert, Mock, assert_outage, assert_refused, converter, frame};

fn replying(status: u16, body: impl ToString) -> Gate {
    let body = body.to_string();
    Gate::new(move |_| Answer::Reply(status, body.clone()))
}

fn url(gate: &Gate) -> String {
    format!("http://{}", gate.address())
}

#[test]
fn what_is_not_the_records_fault_is_an_outage_and_is_asked_again() {
    let coded = |code: u32| json!({"error_code": code, "message": "m"}).to_string();
    let statuses = [301, 400, 401, 403, 405, 408, 429, 500, 502, 503];
    let mut cases =
        Vec::from(statuses.map(|it| (it, coded(u32::from(it) * 100 + 1), it.to_string())));
    cases.extend([
        (404, coded(404), "404".into()),
        (404, "<html>".into(), "404".into()),
        (422, coded(42205), "read-only".into()),
        (200, "<html>".into(), "not one of a schema registry".into()),
        (200, " ".repeat(9 << 20), "limit".into()),
    ]);
    for (status, body, word) in cases {
        let gate = replying(status, body);
        let mut converter = converter(&url(&gate), &[]);
        for _ in 0..2 {
            assert_outage(converter.serialize("t", &Data::text("x")), &word);
            assert_outage(converter.deserialize("t", Some(&frame(1, &[0]))), &word);
        }
        assert_eq!(gate.visits().len(), 4);
    }
}

#[test]
fn a_verdict_fails_the_record_and_is_not_asked_for_each() {
    for (status, code) in [(404, 40401), (409, 409), (422, 42201)] {
        let gate = replying(status, json!({"error_code": code, "message": "the reason"}));
        let spare = Mock::new();
        let mut converter = converter(&format!("{},{}", url(&gate), spare.url()), &[]);
        for _ in 0..1000 {
            assert_refused(converter.serialize("t", &Data::text("x")), &["the reason"]);
        }
        assert!(gate.visits().len() < 100 && spare.gate.visits().is_empty());
    }
}

#[test]
fn urls_are_tried_in_turn_and_the_one_that_works_stays_first() {
    let (dead, failing, mut mock) = (Port::claim(), replying(503, ""), Mock::new());
    let urls = format!(
        "http://{}, {}, {}",
        dead.address(),
        url(&failing),
        mock.url()
    );
    let mut converter = converter(&urls, &[]);
    let bytes = converter.write("a", &Data::text("x"));
    assert_eq!(converter.read("a", &bytes), Data::text("x"));
    assert_eq!(failing.visits().len(), 1);

    mock.gate.close();
    let message = assert_outage(converter.serialize("b", &Data::text("x")), "503");
    assert!(message.contains(&mock.url()), "{message}");
    // What is known needs no registry.
    assert_eq!(converter.write("a", &Data::text("x")), bytes);
    mock.gate.open();
    converter.write("b", &Data::text("x"));
}

#[test]
fn a_silent_registry_times_out() {
    let silent = Gate::new(|_| Answer::Silence);
    let mut hasty = converter(&url(&silent), &[("http.read.timeout.ms", "50")]);
    assert_outage(hasty.serialize("t", &Data::text("x")), "timeout");
}

#[test]
fn a_silent_url_leaves_time_for_the_next() {
    // Of the time for a record, the first of many URLs gets little.
    let (silent, mock) = (Gate::new(|_| Answer::Silence), Mock::new());
    let urls = [url(&silent), vec![mock.url(); 19].join(",")].join(",");
    let bytes = converter(&urls, &[]).write("t", &Data::text("x"));
    assert_eq!(mock.schema_of(&bytes), r#""string""#);
}

#[test]
fn schemas_that_cannot_be_honoured_are_refused() {
    let rules = json!({"domainRules": [{"name": "encrypt", "type": "ENCRYPT"}]});
    for (reply, cause) in [
        (
            json!({"schema": "syntax", "schemaType": "PROTOBUF"}),
            "PROTOBUF",
        ),
        (json!({"schema": "\"int\"", "ruleSet": rules}), "rules"),
    ] {
        let gate = replying(200, reply);
        let outcome = converter(&url(&gate), &[]).deserialize("t", Some(&frame(1, &[0])));
        assert_refused(outcome, &[cause]);
    }
}

#[test]
fn endless_references_are_refused() {
    let gate = Gate::new(|visit| {
        let next = json!({"name": "n", "subject": "s".repeat(visit.path.len()), "version": 1});
        let reply = json!({"schema": "\"int\"", "references": [next]});
        Answer::Reply(200, reply.to_string())
    });
    let outcome = converter(&url(&gate), &[]).deserialize("t", Some(&frame(1, &[0])));
    assert_refused(outcome, &["too many references"]);
}
