//! Klamm under the names of Kafka's start scripts.

use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{self, ExitCode, Stdio};
use std::{env, fs, io};

use clap::{CommandFactory, FromArgMatches, Parser};

use crate::cli::{Cli, Command, WorkerMode};

struct Script {
    name: &'static str,
    about: &'static str,
    arguments: &'static str,
    /// A mirror has none.
    mode: Option<WorkerMode>,
    /// Kafka's name for the file that gets a daemon's output.
    output: &'static str,
}

const DAEMON_HELP: &str = "With -daemon first, Klamm runs in the background and logs to a file in LOG_DIR, or in Kafka's logs folder";

const SCRIPTS: [Script; 3] = [
    Script {
        name: "connect-mirror-maker.sh",
        about: "Copy topics between Kafka clusters",
        arguments: "mm2.properties [--clusters ALIAS...]",
        mode: None,
        output: "mirrorMaker.out",
    },
    Script {
        name: "connect-distributed.sh",
        about: "Run a distributed Kafka Connect worker",
        arguments: "connect-distributed.properties",
        mode: Some(WorkerMode::Distributed),
        output: "connectDistributed.out",
    },
    Script {
        name: "connect-standalone.sh",
        about: "Run a standalone Kafka Connect worker",
        arguments: "connect-standalone.properties [CONNECTOR...]",
        mode: Some(WorkerMode::Standalone),
        output: "connectStandalone.out",
    },
];

/// The command line, or the exit code if nothing is left to do.
pub fn parse() -> Result<Cli, ExitCode> {
    let mut args = env::args_os().peekable();
    let program = PathBuf::from(args.next().unwrap_or_default());
    let Some(script) = SCRIPTS.iter().find(|own| program.ends_with(own.name)) else {
        return Ok(Cli::parse());
    };
    let is_daemon = args.next_if(|own| own == "-daemon").is_some();
    let args = Vec::from_iter(args);
    let usage = format!("{} [-daemon] {}", script.name, script.arguments);
    if args.is_empty() {
        eprintln!("Usage: {usage}");
        return Err(ExitCode::FAILURE);
    }
    let command = script.mode.map_or("mirror", |_| "worker");
    let matches = Cli::command()
        .mut_subcommand(command, |own| {
            let own = (own.about(script.about).override_usage(usage)).after_help(DAEMON_HELP);
            match script.mode {
                Some(WorkerMode::Distributed) => own.mut_arg("connectors", |arg| arg.hide(true)),
                _ => own,
            }
        })
        .get_matches_from(["klamm", command].map(OsString::from).iter().chain(&args));
    let mut cli = Cli::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    if let Command::Worker(worker) = &mut cli.command {
        worker.mode = script.mode;
    }
    if !is_daemon {
        return Ok(cli);
    }
    let output = log_dir(&program).join(script.output);
    Err(match detach(&program, &args, &output) {
        Ok(pid) => {
            println!(
                "Started Klamm as process {pid}, which logs to {}",
                output.display()
            );
            ExitCode::SUCCESS
        }
        Err(error) => {
            let output = output.display();
            eprintln!(
                "cannot start a daemon that logs to {output}: {error}. LOG_DIR names another folder"
            );
            ExitCode::FAILURE
        }
    })
}

/// `LOG_DIR`, or `logs` beside the script's folder.
fn log_dir(program: &Path) -> PathBuf {
    let given = env::var_os("LOG_DIR").filter(|own| !own.is_empty());
    given.map(PathBuf::from).unwrap_or_else(|| {
        let path = env::var_os("PATH").filter(|_| program.components().count() == 1);
        let mut places = path
            .iter()
            .flat_map(env::split_paths)
            .map(|own| own.join(program));
        let found = places.find(|own| own.is_file());
        found
            .as_deref()
            .unwrap_or(program)
            .with_file_name("../logs")
    })
}

/// In a process group of its own, the child gets no signal that is meant for the terminal's jobs.
fn detach(program: &Path, args: &[OsString], output: &Path) -> io::Result<u32> {
    output.parent().map(fs::create_dir_all).transpose()?;
    let log = fs::File::create(output)?;
    let mut command = process::Command::new(env::current_exe()?);
    command.arg0(program).args(args).process_group(0);
    command
        .stdin(Stdio::null())
        .stdout(log.try_clone()?)
        .stderr(log);
    Ok(command.spawn()?.id())
}
