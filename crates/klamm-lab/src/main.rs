//! The demo, the benchmarks and the long runs. `cargo xtask` runs them once it has found the tools they need.

mod batch;
mod bench;
mod demo;
mod digest;
mod faults;
mod feed;
mod json;
mod relay;
mod scale;
mod wire;

use std::path::{Path, PathBuf};
use std::process::{self, Command, ExitCode};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::{env, panic, thread};

use anyhow::{Context, Result, ensure};
use clap::Parser;
use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::iterator::Signals;

static INTERRUPTED: AtomicBool = AtomicBool::new(false);

#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Mirror one real Kafka cluster to another on loopback
    Demo(demo::Options),
    /// Measure Klamm against Java's MirrorMaker 2 and Connect worker
    Bench(bench::Options),
    /// Measure time and memory with many partitions, groups, connectors and config records
    Scale(scale::Options),
    /// Mirror under seeded faults, and check every promise
    Chaos(faults::ChaosOptions),
    /// Run for an hour, and check that memory, threads and sockets stay flat
    Soak(faults::SoakOptions),
    #[command(hide = true)]
    Relay(relay::Options),
}

fn main() -> ExitCode {
    let task = Task::parse();
    // The test kit reports a failure by panicking, and its message is all that a user needs.
    panic::set_hook(Box::new(|info| {
        let payload = info.payload();
        let text = payload.downcast_ref::<String>().map(String::as_str);
        report(text.or(payload.downcast_ref().copied()).unwrap_or("panic"));
    }));
    let outcome = panic::catch_unwind(|| {
        clean_up_on_interrupt()?;
        match &task {
            Task::Demo(options) => demo::run(options),
            Task::Bench(options) => bench::run(options),
            Task::Scale(options) => scale::run(options),
            Task::Chaos(options) => faults::chaos(options),
            Task::Soak(options) => faults::soak(options),
            Task::Relay(options) => relay::run(options),
        }
    });
    if let Ok(Err(error)) = &outcome {
        report(&format!("{error:#}"));
    }
    klamm_testkit::clean_up();
    match outcome {
        Ok(Ok(())) => ExitCode::SUCCESS,
        _ => ExitCode::FAILURE,
    }
}

/// Prints a failure, unless it merely follows from the clean-up after an interrupt.
fn report(failure: &str) {
    while INTERRUPTED.load(SeqCst) {
        thread::park();
    }
    eprintln!("error: {failure}");
}

fn clean_up_on_interrupt() -> Result<()> {
    let mut signals = Signals::new([SIGINT, SIGTERM])?;
    thread::spawn(move || {
        if let Some(signal) = signals.forever().next() {
            INTERRUPTED.store(true, SeqCst);
            klamm_testkit::clean_up();
            eprintln!("\nStopped everything and removed its data.");
            process::exit(128 + signal);
        }
    });
    Ok(())
}

/// The `given` binary, or else the one that `cargo build --release` gives.
fn klamm_binary(given: Option<&Path>) -> Result<PathBuf> {
    if let Some(path) = given {
        return path
            .canonicalize()
            .with_context(|| path.display().to_string());
    }
    let workspace = concat!(env!("CARGO_MANIFEST_DIR"), "/../../Cargo.toml");
    let status = Command::new(env::var_os("CARGO").unwrap_or("cargo".into()))
        .args(["build", "--release", "--manifest-path", workspace])
        .status()
        .context("cannot run cargo")?;
    ensure!(status.success(), "cannot build klamm");
    Ok(target_dir()?.join("release/klamm"))
}

fn target_dir() -> Result<PathBuf> {
    let executable = env::current_exe()?;
    let dir = executable.ancestors().nth(2);
    Ok(dir.context("not run from a target directory")?.to_owned())
}
