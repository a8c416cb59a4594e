//! Klamm under the names of Kafka's start scripts.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use klamm_testkit::{
    ConnectCluster, Port, Process, Request, ScratchDir, records, target, unique, wait_until,
};

use crate::support::Flow;
use crate::troubles::assert_mentions;

/// A Kafka installation in which a link to Klamm has replaced this script.
fn script(home: &ScratchDir, name: &str) -> Command {
    let path = home.path().join("bin").join(name);
    fs::create_dir_all(home.path().join("bin")).unwrap();
    let _ = std::os::unix::fs::symlink(env!("CARGO_BIN_EXE_klamm"), &path);
    let mut command = Command::new(path);
    command.current_dir(home.path()).env_remove("LOG_DIR");
    command
}

/// A file with the keys of both modes, of which Java's scripts each ignore the other's.
fn worker_file(home: &ScratchDir, port: &Port) -> (PathBuf, ConnectCluster) {
    let connect = ConnectCluster::on(target()).with("offset.storage.file.filename=offsets");
    (
        home.write("worker.properties", connect.properties(port.address())),
        connect,
    )
}

fn is_healthy(port: &Port) -> bool {
    let reply = Request::new("GET", "/health").try_send(port.address());
    reply.is_ok_and(|own| own.status == 200)
}

#[test]
fn the_mirror_makers_script_takes_a_file_and_clusters() {
    let (home, flow) = (ScratchDir::new("kafka"), Flow::new());
    let name = "connect-mirror-maker.sh";
    let bare = Process::spawn(name, &mut script(&home, name));
    assert_eq!(bare.wait().code(), Some(1));
    assert_mentions(&bare.log(), &["[-daemon] mm2.properties"]);
    let help = Process::spawn(name, script(&home, name).arg("--help"));
    assert!(help.wait().success());
    assert_mentions(&help.log(), &["[-daemon] mm2.properties"]);

    flow.create_topic(1, &[]);
    flow.produce(&records(0..10, 1));
    home.write(
        "mm2.properties",
        flow.properties() + "listeners=http://127.0.0.1:0",
    );
    let args = ["mm2.properties", "--clusters", &flow.target_alias];
    let klamm = Process::spawn(name, script(&home, name).args(args));
    flow.assert_mirrored();
    assert!(klamm.terminate().success());
}

#[test]
fn only_the_standalone_script_offers_connector_files() {
    let home = ScratchDir::new("kafka");
    for (name, offers) in [
        ("connect-standalone.sh", true),
        ("connect-distributed.sh", false),
    ] {
        let help = Process::spawn(name, script(&home, name).arg("--help"));
        assert!(help.wait().success());
        assert_mentions(&help.log(), &["Kafka Connect worker", "LOG_DIR"]);
        assert_eq!(help.log().contains("[CONNECTOR"), offers, "{}", help.log());
    }
}

#[test]
fn the_standalone_script_takes_connector_files() {
    let (home, port, topic) = (ScratchDir::new("kafka"), Port::claim(), unique("lines"));
    let (file, connect) = worker_file(&home, &port);
    home.write("lines.txt", "one\n");
    let source =
        format!("name=lines\nconnector.class=FileStreamSource\nfile=lines.txt\ntopic={topic}");
    let args = [file, home.write("source.properties", source)];
    target().create_topic(&topic, 1, &[]);
    let klamm = Process::spawn(
        "standalone",
        script(&home, "connect-standalone.sh").args(args),
    );
    target().wait_for_records(&topic, 1);
    assert!(klamm.terminate().success());
    assert!(home.path().join("offsets").exists() && !target().has_topic(&connect.config_topic));
}

/// Ends a process that has left the test's process group.
struct Daemon(rustix::process::Pid);

impl Drop for Daemon {
    fn drop(&mut self) {
        let _ = rustix::process::kill_process(self.0, rustix::process::Signal::TERM);
    }
}

#[test]
fn a_daemon_outlives_the_distributed_script_and_logs_where_kafka_does() {
    let (home, port) = (ScratchDir::new("kafka"), Port::claim());
    let (file, connect) = worker_file(&home, &port);
    let mut command = script(&home, "connect-distributed.sh");
    let starter = Process::spawn("distributed", command.arg("-daemon").arg(file));
    assert!(starter.wait().success());
    let pid = starter
        .log()
        .split([' ', ','])
        .find_map(|own| own.parse().ok());
    let daemon = Daemon(rustix::process::Pid::from_raw(pid.unwrap()).unwrap());
    wait_until("a healthy worker", || is_healthy(&port));
    assert!(target().has_topic(&connect.config_topic));

    drop(daemon);
    let log = home.path().join("logs/connectDistributed.out");
    wait_until("a clean stop in the log", || {
        fs::read_to_string(&log)
            .unwrap()
            .contains("all positions stored")
    });
}
