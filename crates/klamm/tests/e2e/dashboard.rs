//! The view of the whole cluster: its routes, `klamm status`, and the page in a real browser.

mod mirror;
mod site;
mod worker;

use std::process::Command;

use klamm_testkit::{Browser, PATIENCE, Process, wait_for};
use serde_json::Value;

/// It would run as markup, and would clear a terminal.
const HOSTILE: &str = "<img src=x onerror=window.owned=1>\"'&\u{9b}2J\u{202e}";
/// How the page and the terminal show it.
const DEFUSED: &str = "<img src=x onerror=window.owned=1>\"'&\\u{9b}2J\\u{202e}";

/// Starts `klamm status`, with a password for `--user`.
fn start_status(address: impl ToString, args: &[&str]) -> Process {
    let mut command = Command::new(env!("CARGO_BIN_EXE_klamm"));
    command.arg("status").arg(address.to_string()).args(args);
    Process::spawn("klamm", command.env("KLAMM_PASSWORD", "look"))
}

/// Asserts its exit code and that it cannot steer a terminal, and returns its output with single blanks.
#[track_caller]
fn status(address: impl ToString, args: &[&str], code: i32) -> String {
    let process = start_status(address, args);
    let (ended, log) = (process.wait(), process.log());
    assert_eq!(ended.code(), Some(code), "{log}");
    let steers = |own: char| own == '\u{202e}' || (own.is_control() && own != '\n');
    assert!(!log.contains(steers), "{log:?}");
    Vec::from_iter(log.split_whitespace().filter(|word| *word != "│")).join(" ")
}

#[track_caller]
fn wait_for_reply(what: &str, get: impl Fn() -> Value, accept: impl Fn(&Value) -> bool) -> Value {
    wait_for(what, PATIENCE, || match get() {
        reply if accept(&reply) => Ok(reply),
        reply => Err(reply),
    })
}

/// Asserts that no text has become markup, and that nothing but refused actions has failed.
#[track_caller]
fn assert_harmless(browser: &Browser) {
    let signs = browser.eval("[window.owned ?? 0, document.querySelectorAll('main img').length]");
    assert_eq!(signs, serde_json::json!([0, 0]));
    let mut errors = browser.errors();
    errors.retain(|error| !error.contains("/restart"));
    assert!(errors.is_empty(), "{errors:?}");
}
