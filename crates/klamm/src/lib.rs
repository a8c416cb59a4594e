//! The `klamm` command as a function, so that a binary can add plugins of its own.
//!
//! [`run`] and the methods of [`Registry`] are the stable way to build such a binary, and all that this crate offers.
//! Plugins implement the traits of `klamm-api`.
//!
//! ```no_run
//! use klamm_api::{Predicate, Record, Result};
//!
//! #[derive(Default)]
//! struct HasKey;
//!
//! impl Predicate for HasKey {
//!     fn test(&mut self, record: &Record) -> Result<bool> {
//!         Ok(!record.key().value().is_null())
//!     }
//! }
//!
//! fn main() -> std::process::ExitCode {
//!     klamm::run(|built_in| built_in.with_predicate::<HasKey>("example.HasKey"))
//! }
//! ```

#[cfg(panic = "abort")]
compile_error!("Klamm needs `panic = \"unwind\"`, so that a plugin's panic fails only its task");

mod check;
mod cli;
mod companions;
mod completions;
mod connector_files;
mod failover;
mod failure;
mod java;
#[cfg(feature = "kubernetes")]
mod kubernetes;
mod listen;
mod logging;
mod mirror;
mod mirror_file;
mod plugins;
mod progress;
#[cfg(test)]
mod reference;
mod registry;
#[cfg_attr(not(feature = "kubernetes"), allow(dead_code))]
mod resource;
mod scripts;
mod setup;
mod signals;
mod status;
mod table;
mod verify;
mod worker;
mod worker_file;

use std::process::ExitCode;

use klamm_runtime::Resources;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use crate::cli::Command;
use crate::failure::Failure;
use crate::logging::Console;
#[cfg(feature = "test-plugins")]
#[doc(hidden)]
pub use crate::plugins::built_in;
pub use crate::registry::Registry;

/// Runs the command that the process's arguments name. `extend` gets the built-in plugins, and may add to them.
///
/// Call it once, from `main` and outside any async runtime. It sets up the logger and the handlers for signals.
pub fn run(extend: impl FnOnce(Registry) -> Registry) -> ExitCode {
    let cli = match scripts::parse() {
        Ok(cli) => cli,
        Err(code) => return code,
    };
    let console = Console::install(cli.log_format, cli.log_level);
    let resources = Resources::new(
        extend(Registry(plugins::built_in())).0,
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
        Command::Check(args) => runtime.block_on(check::run(args, resources, console)),
        Command::Completions { shell } => completions::print(shell),
        Command::Failover(args) => runtime.block_on(failover::run(args, resources, console)),
        Command::JavaHost(args) => java::compile_host(args),
        #[cfg(feature = "kubernetes")]
        Command::Kubernetes(command) => runtime.block_on(command.run()),
        Command::Mirror(args) => runtime.block_on(mirror::run(args, resources, console)),
        Command::Status(args) => runtime.block_on(status::run(args)),
        Command::Worker(args) => runtime.block_on(worker::run(args, resources)),
        Command::Verify(args) => runtime.block_on(verify::run(args, resources, console)),
    };
    // A name lookup that hangs must not hold up the exit.
    runtime.shutdown_background();
    outcome
}
