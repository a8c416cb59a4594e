//! The operator on a real control plane, and its resources as plain files.

mod applying;
mod connect;
mod files;
mod java;
mod mirror;
mod site;

use std::process::Command;

use klamm_testkit::{Authority, Cluster, Identity, Record};
use serde_json::{Value, json};

const BINARY: &str = env!("CARGO_BIN_EXE_klamm");
const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");
/// It needs JAAS's escapes.
const PASSWORD: &str = "hunter2\"x";

fn file(path: &str) -> String {
    std::fs::read_to_string(format!("{ROOT}/{path}")).unwrap()
}

/// The exit code, standard output and standard error of a command that ends by itself.
fn run(args: &[&str]) -> (i32, String, String) {
    let output = Command::new(BINARY).args(args).output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    (
        output.status.code().unwrap(),
        text(output.stdout),
        text(output.stderr),
    )
}

/// A cluster that wants TLS and SCRAM on the listener `LOGIN`.
struct Secured {
    cluster: Cluster,
    authority: Authority,
    _identity: Identity,
}

impl Secured {
    fn start() -> Self {
        let authority = Authority::root();
        let identity = authority.issue("broker");
        let scram = "org.apache.kafka.common.security.scram.ScramLoginModule required;";
        let keys = [
            ("sasl.enabled.mechanisms", "SCRAM-SHA-512"),
            ("scram-sha-512.sasl.jaas.config", scram),
        ];
        let builder = Cluster::builder()
            .proxies(0)
            .tls_listener("LOGIN", "SASL_SSL", &identity, &keys);
        Self {
            cluster: builder.scram_user("ann", PASSWORD).start(),
            authority,
            _identity: identity,
        }
    }

    /// Its entry in a resource, which names the Secret `login` twice.
    fn described(&self, alias: &str) -> Value {
        json!({
            "alias": alias,
            "bootstrapServers": self.cluster.bootstrap_of("LOGIN"),
            "tls": {"trustedCertificates": [{"secretName": "login", "pattern": "*.crt"}]},
            "authentication": {
                "type": "scram-sha-512",
                "username": "ann",
                "passwordSecret": {"secretName": "login", "password": "password"},
            },
        })
    }
}

/// A worker's group and topics, which all start with `stem`, and are quick to create.
fn storage(stem: &str) -> Value {
    let mut config =
        json!({"group.id": stem, "offset.storage.partitions": 1, "status.storage.partitions": 1});
    for store in ["config", "offset", "status"] {
        config[format!("{store}.storage.topic")] = format!("{stem}-{store}").into();
        config[format!("{store}.storage.replication.factor")] = (-1).into();
    }
    config
}

fn copier() -> Value {
    json!({"config": {
        "replication.factor": -1,
        "offset-syncs.topic.replication.factor": -1,
        "sync.topic.acls.enabled": false,
    }})
}

/// Whether a heartbeat names these two aliases, in this order.
fn is_beat(record: &Record, source: &str, target: &str) -> bool {
    let key = [source, target].map(|own| [&[0, own.len() as u8], own.as_bytes()].concat());
    record.key == Some(key.concat())
}
