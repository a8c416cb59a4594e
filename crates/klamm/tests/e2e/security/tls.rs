//! Stores of each type, and what each mistake in TLS is called.

use std::fs;

use klamm_testkit::StoreType::{Jks, Pkcs12};
use klamm_testkit::{ScratchDir, Version};

use super::*;

/// PEM as the value of a key, whose lines a properties file joins.
fn inline(key: &str, pem: &str) -> String {
    format!("ssl.{key}={}\n", pem.replace('\n', " "))
}

#[test]
fn stores_of_every_type_prove_both_sides() {
    let Secured {
        brokers, clients, ..
    } = &*SECURED;
    let own = clients.intermediate().issue("mirror");
    let dir = ScratchDir::new("stores");
    let encrypted = own.encrypted_key("-v2 aes256", PASSWORD) + &own.chain;
    let stored = |kind, password, key_password| {
        located("truststore", &brokers.store(kind, password))
            + &located("keystore", &own.store(kind, password, key_password))
            + &format!(
                "security.protocol=SSL\nssl.truststore.type={kind:?}\nssl.truststore.password={password}\n\
                 ssl.keystore.type={kind:?}\nssl.keystore.password={password}\n"
            )
    };
    let cases = [
        trusting("SSL")
            + &located("keystore", &own.file())
            + "ssl.keystore.type=PEM\nssl.protocol=TLSv1.2",
        trusting("SSL")
            + &located("keystore", &dir.write("own.pem", encrypted))
            + "ssl.key.password="
            + PASSWORD,
        inline("truststore.certificates", &brokers.pem())
            + &inline("keystore.certificate.chain", &own.chain)
            + &inline(
                "keystore.key",
                &own.encrypted_key("-v1 PBE-SHA1-3DES", "hunter2"),
            )
            + "security.protocol=SSL\nssl.key.password=hunter2\nssl.cipher.suites=TLS_CHACHA20_POLY1305_SHA256",
        stored(Pkcs12, "hunter2", "hunter2"),
        stored(Jks, PASSWORD, "hunter3") + "ssl.key.password=hunter3",
    ];
    for (keys, side) in cases.iter().zip([from, to].iter().cycle()) {
        assert_works(&side("MUTUAL", keys));
    }
}

#[test]
fn the_systems_roots_are_the_default() {
    let flow = from("TLS", "security.protocol=SSL");
    assert_refused(&flow, &["unknown CA", "ssl.truststore.location"]);
    let roots = SECURED.brokers.file();
    let klamm = klamm().properties(flow.properties());
    let _klamm = klamm.env("SSL_CERT_FILE", roots.to_str().unwrap()).start();
    flow.assert_mirrored();
}

#[test]
fn host_names_are_checked_unless_that_is_turned_off() {
    const KEY: &str = "ssl.endpoint.identification.algorithm";
    assert_refused(
        &to("MISNAMED", &trusting("SSL")),
        &["another host name", "elsewhere.invalid", KEY],
    );
    let unchecked = format!("{KEY}=\n");
    assert_works(&to("MISNAMED", &(trusting("SSL") + &unchecked)));
    assert_refused(
        &to("MISNAMED", &(unchecked + "security.protocol=SSL")),
        &["unknown CA"],
    );
}

#[test]
fn each_mistake_has_its_own_message() {
    let stranger = Authority::root().issue("mirror");
    let expired = SECURED.clients.issue_expired("mirror");
    let showing = |own: &Identity| trusting("SSL") + &located("keystore", &own.file());
    let store = located("truststore", &SECURED.brokers.store(Pkcs12, "hunter2"));
    let cases: [(_, String, &[_]); 7] = [
        (
            "EXPIRED",
            trusting("SSL"),
            &["its certificate has expired", "ssl.truststore"],
        ),
        (
            "TLS",
            String::new(),
            &["this port expects TLS", "security.protocol"],
        ),
        (
            "MUTUAL",
            trusting("SSL"),
            &["client", "certificate", "ssl.keystore"],
        ),
        (
            "MUTUAL",
            showing(&stranger),
            &["client", "certificate", "ssl.keystore"],
        ),
        (
            "MUTUAL",
            showing(&expired),
            &["client's certificate", "expired", "ssl.keystore"],
        ),
        (
            "TLS",
            store + "security.protocol=SSL\nssl.truststore.password=hunter3",
            &["ssl.truststore.password: it is not the right one"],
        ),
        (
            "TLS",
            "security.protocol=SSL\nssl.truststore.location=/no/such.jks".into(),
            &["ssl.truststore.location: /no/such.jks cannot be read"],
        ),
    ];
    for (listener, keys, words) in cases {
        assert_refused(&from(listener, &keys), words);
    }
    let words = ["security.protocol asks for TLS", "plaintext port"];
    assert_suspected(&from("CLEAR", &trusting("SSL")), &words);
}

#[test]
fn tls_is_turned_on_with_a_restart_and_renewed_without_one() {
    let dir = ScratchDir::new("renewal");
    let (own, trusted) = (dir.write("own.pem", ""), dir.write("trusted.pem", ""));
    let [before, after] = [Authority::root(), Authority::root()];
    let served = [before.issue("broker"), after.issue("broker")];
    // Both the broker and the mirror use these two files.
    let install = |authority: &Authority, identity: &Identity| {
        fs::write(&trusted, authority.pem()).unwrap();
        fs::copy(identity.file(), &own).unwrap();
    };
    install(&before, &served[0]);
    let (own_path, trusted_path) = (own.to_str().unwrap(), trusted.to_str().unwrap());
    let settings = [
        ("ssl.client.auth", "required"),
        ("ssl.keystore.type", "PEM"),
        ("ssl.keystore.location", own_path),
        ("ssl.truststore.type", "PEM"),
        ("ssl.truststore.location", trusted_path),
    ];
    let cluster = Cluster::builder()
        .listener("MUTUAL", "PLAINTEXT", &settings)
        .start();

    let flow = filled(Flow::between(&cluster, target()).source_at(cluster.bootstrap_of("MUTUAL")));
    let plain = flow.start();
    flow.assert_mirrored();
    cluster.switch_listener("MUTUAL", "SSL");
    plain.wait_for_line(&["WARN", "this port expects TLS"]);
    stop(&plain);
    let keys =
        located("keystore", &own) + &located("truststore", &trusted) + "security.protocol=SSL";
    let flow = flow.with(&prefixed("{A}.", &keys));
    flow.produce(&records(20..40, 2));
    let klamm = flow.start();
    flow.assert_mirrored();

    cluster.kill_broker(1);
    install(&after, &served[1]);
    cluster.start_broker(1);
    flow.produce(&records(40..60, 2));
    flow.assert_mirrored();
    stop(&klamm);
}

#[test]
fn the_oldest_broker_takes_tls_and_a_login() {
    let authority = Authority::root();
    let own = authority.issue("broker");
    let (store, users) = (own.store(Jks, "hunter2", "hunter2"), plain_users());
    let settings = [
        ("ssl.keystore.location", store.to_str().unwrap()),
        ("ssl.keystore.password", "hunter2"),
        ("sasl.enabled.mechanisms", "PLAIN"),
        ("plain.sasl.jaas.config", &users),
    ];
    let old = Cluster::builder().version(Version::V2_1);
    let old = old.listener("LOGIN", "SASL_SSL", &settings).start();
    let keys = login("PLAIN", PASSWORD)
        + &located("truststore", &authority.file())
        + "security.protocol=SASL_SSL";
    let flow = Flow::between(&old, target()).source_at(old.bootstrap_of("LOGIN"));
    assert_works(&filled(flow.with(&prefixed("{A}.", &keys))));
}
