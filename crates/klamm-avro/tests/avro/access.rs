//! Credentials and HTTPS, checked by a gate before the real registry, and the settings that are refused.

use klamm_api::{Converter, Data, Part, SettingType};
use klamm_avro::AvroConverter;
use klamm_testkit::{Answer, Gate, SchemaRegistry, ScratchDir, Visit, schema_registry, unique};

use crate::support::{Convert, Keys, Mock, assert_outage, converter, try_converter, turn};

/// `ann:s3cret/@`
const BASIC: &str = "Basic YW5uOnMzY3JldC9A";
const FROM_USER_INFO: (&str, &str) = ("basic.auth.credentials.source", "USER_INFO");
const FROM_TOKEN: (&str, &str) = ("bearer.auth.credentials.source", "STATIC_TOKEN");

/// Its refusal repeats what it got, as some proxies do.
fn requiring(wanted: &'static str) -> impl Fn(&Visit) -> Answer + Send + Sync + 'static {
    let address = schema_registry().address();
    move |visit| match visit.header("authorization") {
        Some(given) if given == wanted => Answer::Pass(address),
        given => Answer::Reply(401, format!(r#"{{"message":"{}"}}"#, given.unwrap_or(""))),
    }
}

fn url(start: &str, gate: &Gate) -> String {
    format!("{start}{}{}", gate.address(), SchemaRegistry::BASE_PATH)
}

#[track_caller]
fn assert_works(url: &str, keys: Keys<'_>) {
    let (mut converter, topic) = (converter(url, keys), unique("access"));
    let bytes = converter.write(&topic, &Data::text("x"));
    assert_eq!(converter.read(&topic, &bytes).value().as_str(), Some("x"));
}

#[track_caller]
fn outage(url: &str, keys: Keys<'_>, word: &str) -> String {
    assert_outage(converter(url, keys).serialize("t", &Data::text("x")), word)
}

#[test]
fn basic_credentials_come_from_a_setting_or_the_url() {
    let _turn = turn();
    let gate = Gate::new(requiring(BASIC));
    let plain = url("http://", &gate);
    assert_works(
        &plain,
        &[FROM_USER_INFO, ("basic.auth.user.info", "ann:s3cret/@")],
    );
    let long = [
        ("schema.registry.basic.auth.credentials.source", "USER_INFO"),
        ("schema.registry.basic.auth.user.info", "ann:s3cret/@"),
    ];
    assert_works(&plain, &long);
    assert_works(&url("http://ann:s3cret%2F%40@", &gate), &[]);
    outage(&plain, &[], "no credentials were sent");
}

#[test]
fn a_bearer_token_is_sent_with_its_headers() {
    let _turn = turn();
    let gate = Gate::new(requiring("Bearer s3cret"));
    let keys = [
        FROM_TOKEN,
        ("bearer.auth.token", "s3cret"),
        ("bearer.auth.logical.cluster", "lsrc-1"),
        ("request.header.X-Team", "blue"),
    ];
    assert_works(&url("http://", &gate), &keys);
    let visit = gate.visits().pop().unwrap();
    assert_eq!(visit.header("target-sr-cluster"), Some("lsrc-1"));
    assert_eq!(visit.header("x-team"), Some("blue"));
}

#[test]
fn wrong_credentials_are_an_outage_that_does_not_show_them() {
    let mut gate = Gate::new(requiring("other"));
    let (plain, inside) = (
        url("http://", &gate),
        url("http://ann:s3cret%2F%40@", &gate),
    );
    let mut messages = vec![
        outage(&inside, &[], "check the credentials"),
        outage(
            &plain,
            &[FROM_TOKEN, ("bearer.auth.token", "s3cret")],
            "401",
        ),
    ];
    gate.close();
    messages.push(outage(&inside, &[], &plain));
    for message in messages {
        assert!(
            !message.contains("s3cret") && !message.contains(BASIC),
            "{message}"
        );
    }
}

#[test]
fn https_needs_a_trusted_certificate_for_the_right_name() {
    let _turn = turn();
    let (gate, pem) = Gate::secure("127.0.0.1", requiring(BASIC));
    let (misnamed, other_pem) = Gate::secure("registry.invalid", requiring(BASIC));
    let [secure, misnamed_url] = [&gate, &misnamed].map(|it| url("https://ann:s3cret%2F%40@", it));
    let dir = ScratchDir::new("trust");
    let file = dir.write("trust.pem", format!("{other_pem}{pem}"));
    let stored = [
        ("schema.registry.ssl.truststore.type", "PEM"),
        (
            "schema.registry.ssl.truststore.location",
            file.to_str().unwrap(),
        ),
    ];
    let inline = "schema.registry.ssl.truststore.certificates";

    outage(&secure, &[], "certificate");
    outage(&secure, &[(inline, &other_pem)], "certificate");
    outage(&misnamed_url, &stored, "certificate");
    assert!(gate.visits().is_empty() && misnamed.visits().is_empty());
    assert_works(&secure, &stored);
    assert_works(&secure, &[(inline, &pem.replace('\n', " "))]);
}

#[test]
fn settings_that_cannot_be_honoured_are_refused_by_name() {
    let (mock, dir) = (Mock::new(), ScratchDir::new("trust"));
    let jks = dir.write("trust.jks", b"\xfe\xed\xfe\xed");
    let jks = (
        "schema.registry.ssl.truststore.location",
        jks.to_str().unwrap(),
    );
    let cases: &[Keys<'_>] = &[
        &[jks],
        &[jks, ("schema.registry.ssl.truststore.type", "PKCS11")],
        &[("schema.registry.ssl.keystore.key", "s3cret")],
        &[("ssl.endpoint.identification.algorithm", "")],
        &[("ssl.enabled.protocols", "TLSv1.3")],
        &[("basic.auth.credentials.source", "SASL_INHERIT")],
        &[FROM_USER_INFO, ("basic.auth.user.info", "")],
        &[("bearer.auth.credentials.source", "OAUTHBEARER")],
        &[FROM_TOKEN, ("bearer.auth.token", "s3cret\nx")],
        &[FROM_USER_INFO, FROM_TOKEN],
        &[("proxy.host", "proxy")],
        &[("rule.executors.encrypt.param.secret", "s3cret")],
        &[("generalized.sum.type.support", "true")],
        &[("use.latest.with.metadata", "a=b")],
        &[("value.subject.name.strategy", "com.example.Own")],
        &[("schemas.cache.config", "0")],
        &[("auto.register.schemas", "no")],
        &[("schema.registry.url", "")],
        &[("schema.registry.url", "ann:s3cret@127.0.0.1")],
        &[("schema.registry.url", "http://ann:s3cret,x@127.0.0.1")],
        &[("schema.registry.url", "http://ann:s3cret/x@127.0.0.1")],
    ];
    for keys in cases {
        let error = try_converter(Part::Value, &mock.url(), keys).err();
        let message = error.map(|it| it.to_string()).unwrap_or_default();
        let key = keys.last().unwrap().0;
        assert!(message.starts_with(&format!("{key}: ")), "{key}: {message}");
        assert!(!message.contains("s3cret"), "{message}");
    }
    mock.converter(&[
        ("schemas.enable", "false"),
        ("generalized.sum.type.support", "FALSE"),
    ]);
    assert!(mock.gate.visits().is_empty());
}

#[test]
fn secrets_are_passwords_and_the_defaults_are_accepted() {
    let _turn = turn();
    let definitions = AvroConverter::default().definitions();
    let is_secret = |name: &str| name.ends_with("user.info") || name.ends_with("token");
    let secrets = definitions.iter().filter(|own| is_secret(own.name()));
    let kinds = Vec::from_iter(secrets.map(|own| own.kind()));
    assert_eq!(kinds, [SettingType::Password; 4]);
    let defaults = definitions
        .iter()
        .filter_map(|own| Some((own.name(), own.default_value()?)));
    assert_works(&schema_registry().url(), &Vec::from_iter(defaults));
}
