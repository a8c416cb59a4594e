//! The offsets file: shared with Java, and under crashes and faults.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use klamm_testkit::{Isolation, Worker, assert_nothing_lost, holds_for, target, wait_until};
use serde_json::{Value, json};

use super::{Site, assert_refused, lines, stored_lines, wait_until_stored};
use crate::troubles::assert_mentions;
use crate::worker::rig::{Inspect, WHILE};

const LINES: &[&str] = &["lines.properties"];

fn change(offsets: impl Iterator<Item = (String, Value)>) -> Value {
    let entry = |(file, offset)| json!({"partition": {"filename": file}, "offset": offset});
    json!({"offsets": Value::from_iter(offsets.map(entry))})
}

#[test]
fn java_and_klamm_continue_from_each_others_file() {
    let site = Site::new();
    let config =
        json!({"connector.class": "FileStreamSource", "file": "none", "topic": site.topic});
    let body = json!({"name": "many", "config": config, "initial_state": "STOPPED"});
    site.dir.write("many.json", body.to_string());
    let files = ["lines.properties", "many.json"];
    // Enough for Java's map to grow.
    let many = |turn: usize| {
        (turn..40).map(move |id| (format!("é/{id:02}"), json!({"position": id + turn})))
    };
    let listed = |worker: &Worker| {
        let mut offsets = worker.order("GET", "many", "offsets").json();
        offsets["offsets"]
            .as_array_mut()
            .unwrap()
            .sort_by_key(|entry| entry["partition"].to_string());
        offsets
    };

    for turn in 0..4 {
        site.append(turn * 10..turn * 10 + 10);
        let worker = [Site::java, Site::klamm][turn % 2](&site, &files).start();
        wait_until_stored(&worker, turn * 10 + 10);
        if turn > 0 {
            assert_eq!(listed(&worker), change(many(turn)));
        }
        // Java keeps the removed one as a null.
        let removal = (format!("é/{turn:02}"), Value::Null);
        let next = change(many(turn + 1).chain([removal]));
        worker
            .ask("PATCH", "/connectors/many/offsets", &next)
            .expect(200);
        worker.stop();
    }
    site.assert_copied_once(40);
}

#[test]
fn kills_under_load_lose_nothing_and_leave_a_file_that_java_reads() {
    let site = Site::new();
    // Writes then follow each other closely, so that kills land in them.
    let command = site.klamm(LINES).with("offset.flush.interval.ms=10");
    let mut worker = command.start();
    let written = thread::scope(|scope| {
        let ((running, ended), site) = (mpsc::channel::<()>(), &site);
        let writer = scope.spawn(move || {
            let pace = Duration::from_millis(2);
            let ticks =
                (0..).take_while(|_| ended.recv_timeout(pace) == Err(RecvTimeoutError::Timeout));
            ticks
                .map(|tick| site.append(tick * 10..tick * 10 + 10))
                .count()
                * 10
        });
        for round in 0..12 {
            let before = stored_lines(&worker);
            wait_until("a new offset", || stored_lines(&worker) > before);
            let stored = stored_lines(&worker);
            thread::sleep(Duration::from_millis(round));
            worker.kill();
            worker.start_again();
            assert!(stored_lines(&worker) >= stored, "an offset has gone back");
        }
        worker.kill();
        drop(running);
        writer.join().unwrap()
    });

    let java = site.java(LINES).start();
    wait_until_stored(&java, written);
    let arrived = target().read(&site.topic, Isolation::Uncommitted);
    assert_nothing_lost(&lines(0..written), &arrived);
    let first = arrived
        .iter()
        .filter(|record| record.value == arrived[0].value);
    assert_eq!(first.count(), 1, "a worker began again at the start");
}

#[test]
fn a_failed_write_is_logged_and_retried_and_commits_nothing() {
    let site = Site::new();
    site.append(0..3);
    let mut worker = site.klamm(LINES).start();
    wait_until_stored(&worker, 3);
    // Unlike a permission, this also stops root.
    let obstacle = site.path("offsets.tmp");
    let obstruct = || {
        wait_until("room for the obstacle", || {
            fs::create_dir(&obstacle).is_ok()
        })
    };

    obstruct();
    let before = fs::read(site.path("offsets")).unwrap();
    site.append(3..6);
    worker.wait_for_line(&["WARN", "nothing was written", obstacle.to_str().unwrap()]);
    holds_for("the old offset counts", WHILE, || {
        stored_lines(&worker) == 3
    });
    assert_eq!(fs::read(site.path("offsets")).unwrap(), before);
    fs::remove_dir(&obstacle).unwrap();
    wait_until_stored(&worker, 6);

    worker.order("PUT", "lines", "stop");
    obstruct();
    let reply = worker
        .call("DELETE", "/connectors/lines/offsets")
        .expect(500);
    assert_mentions(
        &reply.message(),
        &[
            "nothing was written",
            site.path("offsets").to_str().unwrap(),
        ],
    );
    fs::remove_dir(&obstacle).unwrap();
    worker.stop();
    worker.amend("offset.flush.timeout.ms=500\ntask.shutdown.graceful.timeout.ms=500");
    worker.start_again();
    assert_eq!(stored_lines(&worker), 6);
    site.assert_copied_once(6);

    obstruct();
    site.append(6..9);
    target().wait_for_records(&site.topic, 9);
    assert_eq!(worker.terminate().code(), Some(1));
    assert_mentions(&worker.log(), &["before all positions were stored"]);
}

#[test]
fn a_file_has_one_worker_under_any_of_its_names() {
    let site = Site::new();
    fs::create_dir(site.path("volume")).unwrap();
    symlink("volume/real", site.path("offsets")).unwrap();
    let first = site.klamm(LINES).start();
    fs::set_permissions(site.path("volume/real"), PermissionsExt::from_mode(0o600)).unwrap();
    site.append(0..3);
    wait_until_stored(&first, 3);
    assert!(site.path("offsets").is_symlink());
    assert_eq!(
        fs::metadata(site.path("offsets"))
            .unwrap()
            .permissions()
            .mode()
            & 0o777,
        0o600
    );

    let second = |name| {
        site.klamm(LINES)
            .with(&format!("offset.storage.file.filename={name}"))
    };
    for name in ["offsets", "./volume/real"] {
        assert_refused(second(name), &[name, "another worker is using it"]);
    }
    first.kill();
    assert_eq!(stored_lines(&second("volume/real").start()), 3);
    site.assert_copied_once(3);
}

#[test]
fn a_damaged_or_unusable_file_is_refused_by_name_and_left_as_it_is() {
    let site = Site::new();
    site.append(0..3);
    let worker = site.klamm(LINES).start();
    wait_until_stored(&worker, 3);
    worker.stop();
    let path = site.path("offsets");
    let whole = fs::read(&path).unwrap();

    for (bytes, cause) in [
        (&[][..], "empty"),
        (&whole[..whole.len() - 1], "ends before"),
        (&[&whole[..], &whole].concat(), "damaged at byte"),
        (b"name=lines", "not an offsets file"),
    ] {
        fs::write(&path, bytes).unwrap();
        assert_refused(site.klamm(LINES), &[path.to_str().unwrap(), cause]);
        assert_eq!(fs::read(&path).unwrap(), bytes);
    }
    fs::create_dir(site.path("folder")).unwrap();
    fs::create_dir(site.path("blocked.tmp")).unwrap();
    for (name, cause) in [
        ("folder", "not a regular file"),
        ("absent/offsets", "cannot find its directory"),
        ("blocked", "cannot write"),
    ] {
        let command = site
            .klamm(LINES)
            .with(&format!("offset.storage.file.filename={name}"));
        assert_refused(command, &[name, cause]);
    }
    site.assert_copied_once(3);
}
