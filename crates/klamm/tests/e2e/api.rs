//! The guard around the API of a worker and of a mirror.

mod files;
mod limits;
mod mirror;
mod roles;
mod sites;
mod tls;

use klamm_testkit::{Authority, Caller, Identity};
use serde_json::{Value, json};

use crate::worker::rig::Rig;

/// Each of the grammar's separators, and a password with a colon and a letter beyond ASCII.
const USERS: &str = "# The users\nops = s3:cr\\u00e9t\nviewer: look\n";

pub fn admin(client: &Caller) -> Caller {
    client.login("ops", "s3:crét")
}

fn viewer(client: &Caller) -> Caller {
    client.login("viewer", "look")
}

pub fn with_passwords(rig: Rig) -> Rig {
    let file = rig.write("users", USERS);
    rig.with(&format!(
        "klamm.auth.password.file={}\nklamm.auth.admins=ops",
        file.display()
    ))
}

/// The lines for TLS with PEM files, which demand a client certificate.
pub fn mutual_tls(prefix: &str, authority: &Authority, own: &Identity) -> String {
    format!(
        "{prefix}ssl.keystore.type=PEM\n{prefix}ssl.keystore.location={}\n{prefix}ssl.truststore.type=PEM\n\
         {prefix}ssl.truststore.location={}\n{prefix}ssl.client.auth=required",
        own.file().display(),
        authority.file().display()
    )
}

/// A connector that writes nothing.
fn idle() -> Value {
    json!({"connector.class": "test.connector0", "below": "0"})
}
