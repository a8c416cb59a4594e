//! OAUTHBEARER, with tokens from a local server.

use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine};
use klamm_testkit::{Answer, Gate, ScratchDir, Visit, now_ms, wait_until};
use serde_json::json;

use super::*;
use crate::traffic::{under_traffic, wait_for_progress};

/// Grants unsigned tokens, which the broker's default validator takes, to one client.
fn granting(seconds: i64) -> impl Fn(&Visit) -> Answer {
    move |visit| {
        let expected = format!("Basic {}", BASE64_STANDARD.encode("mirror:hunter2"));
        if visit.header("authorization") != Some(&expected) {
            let refusal =
                json!({"error": "invalid_client", "error_description": "hunter3 is wrong"});
            return Answer::Reply(401, refusal.to_string());
        }
        let claims = json!({"sub": "mirror", "exp": now_ms() / 1000 + seconds});
        let [head, claims] = [json!({"alg": "none"}), claims]
            .map(|part| BASE64_URL_SAFE_NO_PAD.encode(part.to_string()));
        Answer::Reply(
            200,
            json!({"access_token": format!("{head}.{claims}.")}).to_string(),
        )
    }
}

fn bearer(handler: &str, options: &str) -> String {
    trusting("SASL_SSL")
        + &format!(
            "sasl.mechanism=OAUTHBEARER\nsasl.login.callback.handler.class={handler}\n\
             sasl.jaas.config={MODULES}.oauthbearer.OAuthBearerLoginModule required {options};\n"
        )
}

fn kafkas(gate: &Gate, options: &str) -> String {
    bearer(
        &format!("{MODULES}.oauthbearer.OAuthBearerLoginCallbackHandler"),
        options,
    ) + &format!(
        "sasl.oauthbearer.token.endpoint.url=http://{}/token\n",
        gate.address()
    )
}

#[test]
fn kafkas_keys_get_tokens_that_are_renewed_and_outlast_an_outage() {
    let gate = Gate::new(granting(4));
    let options = r#"clientId="mirror" clientSecret="hunter2" scope="a b" extension_pool="one""#;
    let flow = to("LOGIN", &kafkas(&gate, options));
    let klamm = traced(&flow);
    flow.assert_mirrored();
    under_traffic(&flow, || {
        klamm.wait_for_line(&["renewed the SASL session", "connector-producer"]);
        gate.set(|_| Answer::Reply(503, String::new()));
        klamm.wait_for_line(&[
            "WARN",
            "no token from sasl.oauthbearer.token.endpoint.url",
            "503",
        ]);
        let asked = gate.visits().len();
        gate.set(granting(600));
        wait_until("a new token", || gate.visits().len() > asked);
        wait_for_progress(&flow);
    });
    flow.assert_mirrored();
    let visit = &gate.visits()[0];
    assert_eq!((&*visit.method, &*visit.path), ("POST", "/token"));
    assert_eq!(visit.body, "grant_type=client_credentials&scope=a%20b");
    assert_discreet(&klamm);
    assert!(
        !klamm
            .log()
            .contains(&BASE64_URL_SAFE_NO_PAD.encode(r#"{"alg":"none"}"#))
    );
}

#[test]
fn strimzis_keys_get_a_token_over_https() {
    let (gate, pem) = Gate::secure("127.0.0.1", granting(600));
    let dir = ScratchDir::new("oauth");
    let keys = |more: &str| {
        let options = format!(
            r#"oauth.token.endpoint.uri="https://{}/token" oauth.client.id="mirror" oauth.client.secret="hunter2" oauth.audience="kafka" {more}"#,
            gate.address()
        );
        bearer(
            "io.strimzi.kafka.oauth.client.JaasClientOauthLoginCallbackHandler",
            &options,
        )
    };
    assert_refused(
        &from("LOGIN", &keys("")),
        &["oauth.token.endpoint.uri", "unknown CA", "oauth.ssl.*"],
    );
    assert!(gate.visits().is_empty());
    let store = dir.write("server.pem", pem);
    let trusted = format!(
        r#"oauth.ssl.truststore.type="PEM" oauth.ssl.truststore.location="{}""#,
        store.display()
    );
    assert_works(&from("LOGIN", &keys(&trusted)));
    assert_eq!(
        gate.visits()[0].body,
        "grant_type=client_credentials&audience=kafka"
    );
}

#[test]
fn a_wrong_secret_and_a_bad_token_have_their_own_messages() {
    const KEY: &str = "sasl.oauthbearer.client.credentials.client";
    let gate = Gate::new(granting(600));
    let flow = |secret| {
        from(
            "LOGIN",
            &(kafkas(&gate, "") + &format!("{KEY}.id=mirror\n{KEY}.secret={secret}")),
        )
    };
    assert_works(&flow("hunter2"));
    assert_refused(
        &flow("hunter3"),
        &["401", "invalid_client", &format!("{KEY}.secret")],
    );
    gate.set(granting(-600));
    assert_refused(
        &flow("hunter2"),
        &["rejects the token from sasl.oauthbearer.token.endpoint.url"],
    );
}

#[test]
fn a_token_that_is_rejected_with_an_error_code_is_named_and_replaced() {
    let gate = Gate::new(granting(4));
    let flow = from(
        "LOGIN",
        &kafkas(&gate, r#"clientId="mirror" clientSecret="hunter2""#),
    );
    let klamm = traced(&flow);
    flow.assert_mirrored();
    // The broker cannot parse this token, which says that it lasts for hours.
    let malformed = json!({"access_token": "hunter!", "expires_in": 36_000}).to_string();
    gate.set(move |_| Answer::Reply(200, malformed.clone()));
    klamm.wait_for_line(&[
        "WARN",
        "rejects the token from",
        "SASL_AUTHENTICATION_FAILED",
    ]);
    gate.set(granting(600));
    flow.produce(&records(20..40, 2));
    flow.assert_mirrored();
    assert_discreet(&klamm);
}
