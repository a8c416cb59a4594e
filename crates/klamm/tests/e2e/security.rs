//! Clusters that speak TLS and ask for SASL.

mod oauth;
mod sasl;
mod tls;

use std::path::Path;
use std::sync::LazyLock;

use klamm_testkit::{Authority, Cluster, Identity, Klamm, records, source, target};

use crate::support::{Flow, klamm, stop};
use crate::troubles::assert_mentions;

const MODULES: &str = "org.apache.kafka.common.security";
const PASSWORD: &str = "hunter2-ö";

/// Each listener of the cluster is named after what it tests.
struct Secured {
    cluster: Cluster,
    /// The root above the broker's certificates.
    brokers: Authority,
    /// The root that the listener `MUTUAL` trusts.
    clients: Authority,
    _identities: [Identity; 3],
}

static SECURED: LazyLock<Secured> = LazyLock::new(|| {
    let (brokers, clients) = (Authority::root(), Authority::root());
    let identities = [
        brokers.intermediate().issue("broker"),
        brokers.issue_expired("broker"),
        brokers.issue_for("broker", &["elsewhere.invalid"]),
    ];
    let [good, expired, misnamed] = &identities;
    let trusted = clients.file().display().to_string();
    let mutual = [
        ("ssl.client.auth", "required"),
        ("ssl.truststore.type", "PEM"),
        ("ssl.truststore.location", &trusted),
    ];
    let scram = format!("{MODULES}.scram.ScramLoginModule required;");
    let bearer = format!("{MODULES}.oauthbearer.OAuthBearerLoginModule required;");
    let plain = plain_users();
    let logins = [
        (
            "sasl.enabled.mechanisms",
            "PLAIN,SCRAM-SHA-256,SCRAM-SHA-512,OAUTHBEARER",
        ),
        ("plain.sasl.jaas.config", &plain),
        ("scram-sha-256.sasl.jaas.config", &scram),
        ("scram-sha-512.sasl.jaas.config", &scram),
        ("oauthbearer.sasl.jaas.config", &bearer),
        // Sessions then end with their tokens.
        ("oauthbearer.connections.max.reauth.ms", "3600000"),
    ];
    let brief = [("scram-sha-512.connections.max.reauth.ms", "2000")];
    let cluster = Cluster::builder()
        .proxies(0)
        .tls_listener("TLS", "SSL", good, &[])
        .tls_listener("MUTUAL", "SSL", good, &mutual)
        .tls_listener("EXPIRED", "SSL", expired, &[])
        .tls_listener("MISNAMED", "SSL", misnamed, &[])
        .tls_listener("LOGIN", "SASL_SSL", good, &logins)
        .tls_listener("BRIEF", "SASL_SSL", good, &[&logins[..], &brief].concat())
        .listener(
            "CLEAR",
            "SASL_PLAINTEXT",
            &[("sasl.enabled.mechanisms", "PLAIN"), logins[1]],
        )
        .scram_user("ann", "hunter2")
        .start();
    Secured {
        cluster,
        brokers,
        clients,
        _identities: identities,
    }
});

/// A properties file is in Latin-1, or escapes what is not ASCII.
fn escaped(text: &str) -> String {
    text.replace('ö', "\\u00f6")
}

fn plain_users() -> String {
    escaped(&format!(
        "{MODULES}.plain.PlainLoginModule required user_ann=\"{PASSWORD}\";"
    ))
}

/// The keys for a SASL mechanism with a user name and password.
fn login(mechanism: &str, password: &str) -> String {
    let module = match mechanism {
        "PLAIN" => "plain.PlainLoginModule",
        _ => "scram.ScramLoginModule",
    };
    format!(
        "sasl.mechanism={mechanism}\n\
         sasl.jaas.config={MODULES}.{module} required username=\"ann\" password=\"{password}\";\n"
    )
}

/// The keys for a protocol with TLS that trusts the broker.
fn trusting(protocol: &str) -> String {
    format!(
        "security.protocol={protocol}\n{}",
        located("truststore", &SECURED.brokers.file())
    )
}

fn located(store: &str, path: &Path) -> String {
    format!("ssl.{store}.location={}\n", path.display())
}

fn prefixed(prefix: &str, keys: &str) -> String {
    escaped(keys)
        .lines()
        .map(|line| format!("{prefix}{line}\n"))
        .collect()
}

/// A flow from a listener of the secured cluster, with some records waiting.
fn from(listener: &str, keys: &str) -> Flow<'static> {
    let cluster = &SECURED.cluster;
    let flow = Flow::between(cluster, target()).source_at(cluster.bootstrap_of(listener));
    filled(flow.with(&prefixed("{A}.", keys)))
}

/// The same to such a listener.
fn to(listener: &str, keys: &str) -> Flow<'static> {
    let cluster = &SECURED.cluster;
    let flow = Flow::between(source(), cluster).target_at(cluster.bootstrap_of(listener));
    filled(flow.with(&prefixed("{B}.", keys)))
}

fn filled(flow: Flow<'_>) -> Flow<'_> {
    flow.create_topic(2, &[]);
    flow.produce(&records(0..20, 2));
    flow
}

fn traced(flow: &Flow<'_>) -> Klamm {
    klamm()
        .properties(flow.properties())
        .args(["--log-level", "trace"])
        .start()
}

#[track_caller]
fn assert_discreet(klamm: &Klamm) {
    assert_eq!(
        klamm.log().lines().find(|line| line.contains("hunter")),
        None
    );
}

#[track_caller]
fn assert_works(flow: &Flow<'_>) {
    let klamm = traced(flow);
    flow.assert_mirrored();
    stop(&klamm);
    assert_discreet(&klamm);
    assert!(!klamm.log().contains("has no effect"), "{}", klamm.log());
}

/// Asserts that Klamm exits, with a message that names the cluster and has `words`.
#[track_caller]
fn assert_refused(flow: &Flow<'_>, words: &[&str]) {
    let klamm = traced(flow);
    assert_eq!(klamm.wait().code(), Some(2), "{}", klamm.log_tail());
    let log = klamm.log();
    let last = log.lines().last().unwrap();
    assert_mentions(last, &[&format!("cluster {}", secured_alias(flow))]);
    assert_mentions(last, words);
    assert_discreet(&klamm);
}

/// The same for a cause that cannot be told from an outage, and so is only a warning.
#[track_caller]
fn assert_suspected(flow: &Flow<'_>, words: &[&str]) {
    let klamm = traced(flow);
    klamm.wait_for_line(
        &[
            &["WARN", &format!("cluster {}", secured_alias(flow))],
            words,
        ]
        .concat(),
    );
    klamm.assert_running();
}

fn secured_alias<'a>(flow: &'a Flow<'_>) -> &'a str {
    match std::ptr::eq(flow.source, &SECURED.cluster) {
        true => &flow.source_alias,
        false => &flow.target_alias,
    }
}
