//! A Python client of Connect's REST API, as PyPI has it.

use klamm_testkit::{ConnectCluster, Process, ScratchDir, python_with, target, unique};

const CLIENT: &str = "kafka-connect-py==1.0.0";

#[test]
fn kafka_connect_py_drives_a_worker() {
    let (dir, topic) = (ScratchDir::new("python"), unique("lines"));
    target().create_topic(&topic, 1, &[]);
    let cluster = ConnectCluster::on(target());
    let worker = cluster.klamm(env!("CARGO_BIN_EXE_klamm")).start();

    let mut command = python_with(CLIENT);
    command
        .arg(dir.write("drive.py", include_str!("python/drive.py")))
        .arg(format!("http://{}", worker.address()))
        .arg(dir.write("lines.txt", "one\ntwo\n"))
        .arg(&topic)
        .env("no_proxy", "*");
    let python = Process::spawn("Python", &mut command);
    assert!(python.wait().success(), "the client's script failed");

    let records = target().wait_for_records(&topic, 2).into_iter();
    let values: Vec<_> = records.filter_map(|record| record.value).collect();
    assert_eq!(values, [b"one", b"two"]);
    worker.stop();
}
