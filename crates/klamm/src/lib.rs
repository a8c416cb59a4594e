//! The `klamm` command as a function, so that a binary can add plugins of its own.

mod cli;
mod connector_files;
mod failure;
mod listen;
mod logging;
mod mirror;
mod plugins;
mod progress;
mod setup;
mod signals;
mod worker;
mod worker_file;

use std::process::ExitCode;

use clap::Parser;
pub use klamm_runtime::Registry;
use klamm_runtime::Resources;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use crate::cli::{Cli, Command};
use crate::failure::Failure;
use crate::logging::Console;

/// Runs the command that the process's arguments name. `extend` gets the built-in plugins, and may add to them.
pub fn run(extend: impl FnOnce(Registry) -> Registry) -> ExitCode {
    let cli = Cli::parse();
    let console = Console::install(cli.log_format, cli.log_level);
    let resources = Resources::new(
        extend(plugins::built_in()),
        console.secrets.clone(),
        console.loggers.clone(),
    );
    match execute(cli.command, resources, &console) {
        Ok(()) => ExitCode::SUCCESS,
        Err(failure) => {
            let code = failure.exit_code();
            console.show_failure(failure);
            code
        }
    }
}

fn execute(command: Command, resources: Resources, console: &Console) -> Result<(), Failure> {
    // Each connector and task has a runtime and connections of its own. A JVM raises this limit too.
    let files = getrlimit(Resource::Nofile);
    let _ = setrlimit(
        Resource::Nofile,
        Rlimit {
            current: files.maximum,
            ..files
        },
    );
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .enable_all()
        .build();
    let runtime = runtime.map_err(|error| Failure::Run(format!("cannot start: {error}")))?;
    let outcome = match command {
        Command::Mirror(args) => runtime.block_on(mirror::run(args, resources, console)),
        Command::Worker(args) => runtime.block_on(worker::run(args, resources)),
    };
    // A name lookup that hangs must not hold up the exit.
    runtime.shutdown_background();
    outcome
}
