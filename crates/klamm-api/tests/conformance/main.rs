//! The conformance suite passes a sound plugin of each kind, and catches each flaw that is planted in it.

mod chain;
mod connectors;
mod provider;

use std::panic::{UnwindSafe, catch_unwind};

use klamm_api::Settings;

/// The plugins here read from this key which flaw to have.
const FLAW: &str = "flaw";

fn settings(flaw: &str) -> Settings {
    Settings::from_iter([("needed", "x"), (FLAW, flaw)])
}

fn flaw(settings: &Settings) -> String {
    settings.text(FLAW).unwrap_or_default().into()
}

#[track_caller]
fn assert_breach<T>(words: &str, check: impl FnOnce() -> T + UnwindSafe) {
    let Err(panic) = catch_unwind(check) else {
        panic!("not caught: {words}");
    };
    let message = panic.downcast::<String>().unwrap();
    assert!(message.contains(words), "{message}");
}
