//! Removes children and scratch directories however this process ends.
//!
//! Destructors run neither for statics nor after SIGKILL, but the kernel always closes a pipe. Two
//! shells wait for that. One leads the process group that every child joins, and kills the group,
//! itself included. The other then removes the directories.

use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::{LazyLock, Mutex};

use crate::scratch;
use crate::wait::{PATIENCE, lock, wait_for};

const AWAIT_END: &str = "trap '' HUP INT TERM; read -r _";
const KILL: &str = "kill -s KILL 0";
// A dying broker can still create a file, which fails the first attempt.
const SWEEP: &str = r#"sleep 0.2; rm -rf -- "$@" || { sleep 2; rm -rf -- "$@"; }"#;

struct Watchdog {
    group: i32,
    shells: Mutex<[Child; 2]>,
}

static WATCHDOG: LazyLock<Watchdog> = LazyLock::new(|| {
    let killer = shell(KILL, &[]);
    Watchdog {
        group: killer.id().cast_signed(),
        shells: Mutex::new([killer, shell(SWEEP, &scratch::roots())]),
    }
});

fn shell(script: &str, arguments: &[PathBuf]) -> Child {
    Command::new("sh")
        .args(["-c", &format!("{AWAIT_END}; {script}"), "klamm-watchdog"])
        .args(arguments)
        .process_group(0)
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()
        .expect("cannot start sh")
}

pub(crate) fn start() {
    LazyLock::force(&WATCHDOG);
}

/// Makes the command's process end no later than this one.
pub(crate) fn guard(command: &mut Command) -> &mut Command {
    command.process_group(WATCHDOG.group)
}

/// Kills every child and removes every scratch directory before returning, where they would
/// otherwise go just after this process. The kit is unusable afterwards.
pub fn clean_up() {
    for shell in lock(&WATCHDOG.shells).iter_mut() {
        drop(shell.stdin.take());
        wait_for("the watchdog", PATIENCE, || {
            shell.try_wait().transpose().ok_or("it still runs")
        })
        .expect("cannot wait for the watchdog");
    }
}
