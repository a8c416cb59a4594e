//! The `klamm` command.

mod cli;
mod failure;
mod logging;
mod mirror;
mod progress;
mod setup;
mod signals;

use std::process::ExitCode;

use clap::Parser;

use crate::cli::{Cli, Command};
use crate::failure::Failure;
use crate::logging::Console;

fn main() -> ExitCode {
    let cli = Cli::parse();
    let console = Console::install(cli.log_format, cli.log_level);
    match run(cli.command, &console) {
        Ok(()) => ExitCode::SUCCESS,
        Err(failure) => {
            let code = failure.exit_code();
            console.show_failure(failure);
            code
        }
    }
}

fn run(command: Command, console: &Console) -> Result<(), Failure> {
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .enable_all()
        .build();
    let runtime = runtime.map_err(|error| Failure::Run(format!("cannot start: {error}")))?;
    let outcome = match command {
        Command::Mirror(args) => runtime.block_on(mirror::run(args, console)),
    };
    // A name lookup that hangs must not hold up the exit.
    runtime.shutdown_background();
    outcome
}
