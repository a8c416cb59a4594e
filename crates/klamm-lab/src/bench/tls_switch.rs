//! How soon mirroring resumes when the source's port turns to TLS, and Klamm is restarted with an edited file.

use std::time::Instant;

use anyhow::Result;
use klamm_testkit::{Authority, Cluster, mm2_properties, records, target, unique};

use super::mirror::Build;
use super::report::{median, print_table};

pub const NAME: &str = "tls-switch";
pub const TITLE: &str = "A restart after the source turns TLS on";

const TARGET_SECONDS: f64 = 10.0;
const LISTENER: &str = "SWITCHED";

/// The lines with which a client trusts `authority`.
pub fn trusting(prefix: &str, authority: &Authority) -> String {
    format!(
        "{prefix}security.protocol=SSL\n{prefix}ssl.truststore.type=PEM\n{prefix}ssl.truststore.location={}\n",
        authority.file().display()
    )
}

pub fn run(build: &Build, runs: u32) -> Result<()> {
    eprintln!("{TITLE}");
    let seconds = (0..runs).map(|_| measure(build)).collect::<Result<_>>()?;
    let row = format!(
        "{} | {:.2} | {TARGET_SECONDS}",
        build.label,
        median(seconds)
    );
    print_table(
        "Mirror | From SIGTERM to the next record, s | Target, s",
        [row].into_iter(),
    );
    Ok(())
}

fn measure(build: &Build) -> Result<f64> {
    let authority = Authority::root();
    let identity = authority.issue("broker");
    let source = Cluster::builder()
        .tls_listener(LISTENER, "PLAINTEXT", &identity, &[])
        .start();
    let (alias, topic) = (unique("A"), unique("topic"));
    let properties = mm2_properties(
        (&alias, &source.bootstrap_of(LISTENER)),
        ("B", &target().bootstrap()),
    ) + &format!("topics={topic}\n");
    let copy = format!("{alias}.{topic}");
    source.create_topic(&topic, 1, &[]);
    source.produce(&topic, &records(0..10, 1));
    let before = build.start(&properties);
    target().wait_for_records(&copy, 10);

    source.switch_listener(LISTENER, "SSL");
    source.produce(&topic, &records(10..20, 1));
    let start = Instant::now();
    before.stop()?;
    let after = build.start(&(properties + &trusting(&format!("{alias}."), &authority)));
    target().wait_for_records(&copy, 20);
    let seconds = start.elapsed().as_secs_f64();
    after.stop().map(|()| seconds)
}
