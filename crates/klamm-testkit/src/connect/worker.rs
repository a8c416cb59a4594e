//! A Connect worker as a child process.

use std::ffi::OsStr;
use std::net::SocketAddr;
use std::ops::Deref;
use std::path::Path;
use std::process::Command;

use serde_json::Value;

use super::ConnectCluster;
use crate::java::{LIGHT_JVM, class_path_with_helpers, jvm};
use crate::{Caller, Port, Process, ScratchDir};

const FILE: &str = "worker.properties";

impl ConnectCluster {
    /// Describes a run of `klamm worker` with JSON logs. In an end-to-end test, `binary` is
    /// `env!("CARGO_BIN_EXE_klamm")`.
    pub fn klamm(&self, binary: impl AsRef<OsStr>) -> WorkerCommand {
        let dir = ScratchDir::new("worker");
        let mut command = Command::new(binary);
        command.arg("worker").arg(dir.path().join(FILE));
        command.args(["--log-format", "json"]);
        WorkerCommand::new(self.clone(), false, command, dir)
    }

    /// Describes a run of Java's worker on a light JVM. It logs at level WARN, and finds its
    /// plugins without scanning the class path.
    pub fn java(&self) -> WorkerCommand {
        let quick = self.clone().with("plugin.discovery=service_load");
        quick.java_with(LIGHT_JVM)
    }

    /// Describes a run of Java's worker with only these JVM flags.
    pub fn java_with(&self, jvm_flags: &[&str]) -> WorkerCommand {
        let dir = ScratchDir::new("worker");
        let mut command = jvm(&class_path_with_helpers(), jvm_flags, &dir);
        command.arg(match self.offsets_file {
            Some(_) => "org.apache.kafka.connect.cli.ConnectStandalone",
            None => "org.apache.kafka.connect.cli.ConnectDistributed",
        });
        command.arg(dir.path().join(FILE));
        WorkerCommand::new(self.clone(), true, command, dir)
    }
}

/// Describes a run of a worker, on a port of its own.
pub struct WorkerCommand {
    cluster: ConnectCluster,
    java: bool,
    command: Command,
    port: Port,
    caller: Caller,
    dir: ScratchDir,
}

impl WorkerCommand {
    fn new(cluster: ConnectCluster, java: bool, command: Command, dir: ScratchDir) -> Self {
        Self {
            cluster,
            java,
            command,
            port: Port::claim(),
            caller: Caller::default(),
            dir,
        }
    }

    /// Appends one or more lines to this worker's file, which override earlier ones.
    pub fn with(mut self, lines: &str) -> Self {
        self.cluster = self.cluster.with(lines);
        self
    }

    /// Sets who sends the requests that name no sender. If that speaks HTTPS, so does the listener.
    pub fn called_by(mut self, caller: &Caller) -> Self {
        self.caller = caller.clone();
        let scheme = if caller.tls.is_some() {
            "https"
        } else {
            "http"
        };
        let line = format!("listeners={scheme}://{}", self.port.address());
        self.with(&line)
    }

    /// Appends arguments.
    pub fn args(mut self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.command.args(args);
        self
    }

    /// Sets the directory that relative paths start from.
    pub fn in_dir(mut self, dir: &Path) -> Self {
        self.command.current_dir(dir);
        self
    }

    /// Sets an environment variable.
    pub fn env(mut self, key: &str, value: &str) -> Self {
        self.command.env(key, value);
        self
    }

    /// Starts the worker and waits until it is healthy.
    #[track_caller]
    pub fn start(self) -> Worker {
        let worker = self.spawn();
        worker.wait_healthy();
        worker
    }

    /// Starts the worker and returns at once.
    pub fn spawn(mut self) -> Worker {
        Worker {
            process: self.launch(),
            command: self,
        }
    }

    fn launch(&mut self) -> Process {
        let address = self.port.address();
        self.dir.write(FILE, self.cluster.properties(address));
        let kind = if self.java { "Java" } else { "Klamm" };
        Process::spawn(&format!("{kind}'s worker {address}"), &mut self.command)
    }
}

/// A running worker. Its log, signals and resource use are those of a [`Process`].
pub struct Worker {
    // First, so that the process is gone before its port and directory.
    process: Process,
    command: WorkerCommand,
}

impl Worker {
    /// Where REST is served.
    pub fn address(&self) -> SocketAddr {
        self.command.port.address()
    }

    pub(super) fn caller(&self) -> &Caller {
        &self.command.caller
    }

    /// The `worker_id` in this worker's statuses.
    pub fn id(&self) -> String {
        self.address().to_string()
    }

    /// Whether this is Java's worker.
    pub fn is_java(&self) -> bool {
        self.command.java
    }

    /// Sends SIGTERM, and asserts a clean end: 0 from Klamm, and 143 from a JVM.
    #[track_caller]
    pub fn stop(&self) {
        let clean = if self.is_java() { 143 } else { 0 };
        assert_eq!(self.terminate().code(), Some(clean), "a worker's exit code");
    }

    /// Appends lines to the file, for the next start.
    pub fn amend(&mut self, lines: &str) {
        self.command.cluster = self.command.cluster.clone().with(lines);
    }

    /// Starts an ended worker on its old port, with a new log, and waits until it is healthy.
    #[track_caller]
    pub fn start_again(&mut self) {
        self.spawn_again();
        self.wait_healthy();
    }

    /// Starts an ended worker on its old port, with a new log, and returns at once.
    #[track_caller]
    pub fn spawn_again(&mut self) {
        assert!(self.exit_status().is_some(), "the worker still runs");
        self.process = self.command.launch();
    }

    /// The JSON log lines so far. Java writes none.
    pub fn events(&self) -> Vec<Value> {
        let log = self.log();
        let parsed = log.lines().map(serde_json::from_str);
        parsed.filter_map(Result::ok).collect()
    }
}

impl Deref for Worker {
    type Target = Process;

    fn deref(&self) -> &Process {
        &self.process
    }
}
