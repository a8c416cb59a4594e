//! Klamm as an archive or `cargo install` has left it in `KLAMM_PREFIX`, with no part of the checkout.
//! `cargo xtask test dist` and `cargo xtask dist --check` run this.

use std::fs;
use std::path::PathBuf;

use klamm_testkit::{
    ConnectCluster, Klamm, ScratchDir, Version, assert_copied, kafka_libs, records, target,
};
use serde_json::json;

fn prefix() -> PathBuf {
    let prefix = std::env::var_os("KLAMM_PREFIX");
    prefix.expect("run `cargo xtask test dist`").into()
}

#[test]
fn it_mirrors() {
    let (kafka, originals) = (target(), records(0..100, 2));
    kafka.create_topic("orders", 2, &[]);
    kafka.produce("orders", &originals);
    let servers = kafka.bootstrap();
    let file = klamm_testkit::mm2_properties(("A", &servers), ("B", &servers));
    let command = Klamm::command(prefix().join("bin/klamm"));
    let klamm = command
        .properties(file + "topics=orders\nemit.heartbeats.enabled=false")
        .start();
    assert_copied(
        &kafka.wait_for_records("orders", 100),
        &kafka.wait_for_records("A.orders", 100),
    );
    assert!(klamm.terminate().success());
}

#[test]
fn it_runs_a_java_connector() {
    let (dir, class) = (
        ScratchDir::new("installed"),
        "org.apache.kafka.connect.file.FileStreamSourceConnector",
    );
    let jar = kafka_libs().join(format!("connect-file-{}.jar", Version::CURRENT));
    fs::copy(jar, dir.path().join("files.jar")).unwrap();
    // The archive has Kafka's jars and the host. A bare binary is given the jars, and compiles the host.
    let is_archive = prefix().join("lib/klamm").is_dir();
    let home = ScratchDir::new("home");
    std::os::unix::fs::symlink(kafka_libs(), home.path().join("libs")).unwrap();
    let lines = format!(
        "plugin.path={}\nklamm.java.prefer={class}",
        dir.path().display()
    );
    let worker = (ConnectCluster::on(target()).with(&lines))
        .klamm(prefix().join("bin/klamm"))
        .in_dir(home.path())
        .env("KLAMM_CACHE", home.path().to_str().unwrap())
        .env(
            "KAFKA_HOME",
            if is_archive {
                ""
            } else {
                home.path().to_str().unwrap()
            },
        )
        .start();

    target().create_topic("lines", 1, &[]);
    let file = home.write("lines.txt", "from Java\n");
    worker.create(
        "java",
        &json!({"connector.class": class, "file": file, "topic": "lines"}),
    );
    let value = target().wait_for_records("lines", 1).remove(0).value;
    assert_eq!(value.unwrap(), b"from Java");
    worker.wait_for_line(&["started a JVM", "java"]);
    assert_eq!(
        worker.log().contains("compiling the Java host"),
        !is_archive
    );
    worker.stop();
}
