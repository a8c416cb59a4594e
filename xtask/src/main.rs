//! Klamm's development commands.
//!
//! This crate builds with Rust alone, so that it can install or name a missing tool before anything
//! needs it. The demo, the benchmarks and the long runs need librdkafka, and therefore live in `klamm-lab`.

mod dist;
mod example;
mod suites;
mod tools;

use std::env;
use std::ffi::{OsStr, OsString};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Command, ExitCode};

use anyhow::{Context, Result, ensure};
use clap::Parser;

const WORKSPACE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../Cargo.toml");

#[derive(Parser)]
#[command(bin_name = "cargo xtask", about = "Klamm's development commands")]
enum Task {
    /// Check formatting and lints, then run every test
    Test {
        /// Only this: `lint`, `unit`, `kit`, `e2e`, `chaos`, `example`, `dist`, or part of the name of end-to-end tests
        suite: Option<String>,
        /// Arguments for the test harness, such as `--nocapture`
        #[arg(last = true)]
        harness: Vec<String>,
    },
    /// Write docs/settings.md and the chart's CustomResourceDefinitions from the code
    Docs,
    /// Mirror one real Kafka cluster to another on loopback
    #[command(disable_help_flag = true)]
    Demo {
        #[arg(allow_hyphen_values = true)]
        args: Vec<OsString>,
    },
    /// Measure Klamm against Java's MirrorMaker 2 and Connect worker
    #[command(disable_help_flag = true)]
    Bench {
        #[arg(allow_hyphen_values = true)]
        args: Vec<OsString>,
    },
    /// Measure time and memory with many partitions, groups, connectors and config records
    #[command(disable_help_flag = true)]
    Scale {
        #[arg(allow_hyphen_values = true)]
        args: Vec<OsString>,
    },
    /// Mirror under seeded faults, and check every promise
    #[command(disable_help_flag = true)]
    Chaos {
        #[arg(allow_hyphen_values = true)]
        args: Vec<OsString>,
    },
    /// Run for an hour, and check that memory, threads and sockets stay flat
    #[command(disable_help_flag = true)]
    Soak {
        #[arg(allow_hyphen_values = true)]
        args: Vec<OsString>,
    },
    /// Feed the parsers damaged input
    Fuzz {
        /// For each parser
        #[arg(long, default_value_t = 30)]
        seconds: u32,
        /// Decides the inputs
        #[arg(long, default_value_t = 0)]
        seed: u64,
    },
    /// Build the release archive
    Dist {
        /// Also run a mirror and a Java plugin from it, and from `cargo install` of the last commit
        #[arg(long)]
        check: bool,
    },
}

fn main() -> ExitCode {
    let outcome = match Task::parse() {
        Task::Test { suite, harness } => suites::run(suite.as_deref(), &harness),
        Task::Docs => suites::write_docs(),
        Task::Demo { args } => lab("demo", &args),
        Task::Bench { args } => lab("bench", &args),
        Task::Scale { args } => lab("scale", &args),
        Task::Chaos { args } => lab("chaos", &args),
        Task::Soak { args } => lab("soak", &args),
        Task::Fuzz { seconds, seed } => suites::fuzz(seconds, seed),
        Task::Dist { check } => dist::run(check),
    };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

/// Becomes the lab, so that on Ctrl-C the prompt returns only once it has cleaned up.
fn lab(task: &str, args: &[OsString]) -> Result<()> {
    let mut needed = tools::TEST_KIT.to_vec();
    if args.iter().any(|arg| arg == "--profile") {
        needed.push(tools::PERF);
    }
    tools::provide(&needed)?;
    let build = ["--release", "--package", "klamm-lab"];
    run("the lab", cargo("build").args(build))?;
    // The lab starts Cargo too, so `cargo run` will not do.
    let program = target_dir()?.join("release/klamm-lab");
    let error = outside_cargo(&program).arg(task).args(args).exec();
    Err(error).with_context(|| format!("cannot start {}", program.display()))
}

fn cargo(subcommand: &str) -> Command {
    cargo_in(WORKSPACE, subcommand)
}

fn cargo_in(manifest: &str, subcommand: &str) -> Command {
    let mut command = cargo_alone();
    command.args([subcommand, "--manifest-path", manifest]);
    command
}

fn cargo_alone() -> Command {
    outside_cargo(env::var_os("CARGO").unwrap_or("cargo".into()))
}

/// Leaves out the variables that `cargo run` set for xtask.
/// The build script of `ring` watches them, so a build that saw them would repeat all that depends on it.
fn outside_cargo(program: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new(program);
    for (name, _) in env::vars_os() {
        let text = name.to_string_lossy();
        if text.starts_with("CARGO_PKG_") || text.starts_with("CARGO_MANIFEST_") {
            command.env_remove(name);
        }
    }
    command
}

fn run(what: &str, command: &mut Command) -> Result<()> {
    eprintln!("==> {what}");
    let status = command
        .status()
        .with_context(|| format!("cannot start {}", command.get_program().display()))?;
    ensure!(status.success(), "{what}: failed with {status}");
    Ok(())
}

/// The target directory that this program was built in.
fn target_dir() -> Result<PathBuf> {
    let own = env::current_exe()?;
    let directory = own.ancestors().nth(2).context("no target directory")?;
    Ok(directory.into())
}
