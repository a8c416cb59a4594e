//! The binary of `examples/custom-plugins` on its own files. `cargo xtask test example` builds it and runs this.

use std::fs;
use std::io::Write;
use std::path::Path;

use klamm_testkit::{ConnectCluster, Isolation, PATIENCE, ScratchDir, Worker, target, wait_for};
use serde_json::{Value, json};

const CONFIG: &str = concat!(
    env!("CARGO_MANIFEST_DIR"),
    "/../../examples/custom-plugins/config"
);

#[track_caller]
fn wait_for_rows(path: &Path, expected: &[&str]) {
    let text = wait_for("the last row", PATIENCE, || {
        match fs::read_to_string(path).unwrap_or_default() {
            text if text.lines().last() == expected.last().copied() => Ok(text),
            text => Err(text),
        }
    });
    assert_eq!(Vec::from_iter(text.lines()), expected);
}

fn start(dir: &Path) -> Worker {
    let binary = std::env::var_os("KLAMM_EXAMPLE").expect("run `cargo xtask test example`");
    let connect = ConnectCluster::on(target())
        .standalone(&dir.join("unused"))
        .with(&fs::read_to_string(dir.join("worker.properties")).unwrap())
        .with(&format!("bootstrap.servers={}", target().bootstrap()))
        .with("offset.flush.timeout.ms=60000\ntask.shutdown.graceful.timeout.ms=60000");
    let command = connect.klamm(binary).in_dir(dir);
    command
        .args(["source.properties", "sink.properties"])
        .start()
}

#[test]
fn a_log_becomes_anonymous_rows_and_a_restart_repeats_none() {
    let scratch = ScratchDir::new("example");
    let (dir, csv) = (scratch.path(), scratch.path().join("visits.csv"));
    for name in [
        "worker.properties",
        "source.properties",
        "sink.properties",
        "access.log",
    ] {
        fs::copy(Path::new(CONFIG).join(name), dir.join(name)).unwrap();
    }
    let mut log = fs::File::options()
        .append(true)
        .open(dir.join("access.log"))
        .unwrap();
    log.write_all(b"198.51.100.23 - - [10/Oct/2025:14:00:00 +0000] \"GET /a")
        .unwrap();
    let rows = [
        r#""203.0.113.0","GET / HTTP/1.1",200"#,
        r#""2001:db8:85a3::","POST /orders HTTP/2.0",201"#,
        r#""unknown","-","#,
        r#""198.51.100.0","GET /a,b HTTP/1.1",404"#,
    ];
    target().create_topic("visits", 1, &[]);

    let mut worker = start(dir);
    wait_for_rows(&csv, &rows[..3]);
    worker.stop();
    log.write_all(b",b HTTP/1.1\" 404 0\n").unwrap();
    worker.start_again();
    wait_for_rows(&csv, &rows);
    worker.stop();

    let stored = target().read("visits", Isolation::Uncommitted);
    assert_eq!(stored.len(), rows.len());
    let first: Value = serde_json::from_slice(stored[0].value.as_ref().unwrap()).unwrap();
    let visit = json!({"client": "203.0.113.0", "request": "GET / HTTP/1.1", "status": 200});
    assert_eq!(first["payload"], visit);
    assert_eq!(first["schema"]["fields"][2]["type"], "int16");
}
