//! Starting JVMs, and talking to the kit's own Java helpers.

use std::io::{BufRead, BufReader, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::process::{ChildStdin, Command};
use std::sync::mpsc::{self, Receiver};
use std::{env, thread};

use crate::distribution::cached;
use crate::{PATIENCE, Process, ScratchDir, Version};

/// Trades peak speed for a quick start and a small footprint.
pub(crate) const LIGHT_JVM: &[&str] = &[
    "-XX:TieredStopAtLevel=1",
    "-XX:+UseSerialGC",
    "-XX:+IgnoreUnrecognizedVMOptions",
    "-XX:+UnlockDiagnosticVMOptions",
    "-XX:-BytecodeVerificationRemote",
    "-Xms128m",
    "-Xmx768m",
];

const SAME_EVERYWHERE: &[&str] = &[
    "-Duser.timezone=UTC",
    "-Duser.language=en",
    "-Duser.country=US",
    "-Dfile.encoding=UTF-8",
];

const HELPERS: &[(&str, &str)] = &[
    ("Commands.java", include_str!("../java/Commands.java")),
    ("Operate.java", include_str!("../java/Operate.java")),
    ("Plugins.java", include_str!("../java/Plugins.java")),
    ("Produce.java", include_str!("../java/Produce.java")),
    ("Remote.java", include_str!("../java/Remote.java")),
    ("Tagged.java", include_str!("../java/Tagged.java")),
    (
        "UnvouchingSource.java",
        include_str!("../java/UnvouchingSource.java"),
    ),
];

const LOG4J_1: &str = "log4j.rootLogger=WARN, out
log4j.appender.out=org.apache.log4j.ConsoleAppender
log4j.appender.out.layout=org.apache.log4j.SimpleLayout
";

pub(crate) fn jdk_tool(name: &str) -> Command {
    let in_home = env::var_os("JAVA_HOME").map(|home| Path::new(&home).join("bin").join(name));
    Command::new(in_home.filter(|path| path.exists()).unwrap_or(name.into()))
}

/// A `java` command that still lacks its main class, and writes no file outside `dir`.
pub(crate) fn jvm(class_path: &str, flags: &[&str], dir: &ScratchDir) -> Command {
    let log4j = dir.write("log4j.properties", LOG4J_1);
    let mut command = jdk_tool("java");
    command
        .current_dir(dir.path())
        .arg("-XX:-UsePerfData")
        .arg(format!("-Djava.io.tmpdir={}", dir.path().display()))
        .arg(format!("-Dlog4j.configuration=file:{}", log4j.display()))
        .arg("-Dlog4j2.level=WARN")
        .args(flags)
        .args(["-cp", class_path]);
    command
}

/// Compiles the Java helpers, with every warning an error, and returns their directory.
pub fn compile_java_helpers() -> PathBuf {
    let kafka = Version::CURRENT.class_path();
    cached("helpers", (HELPERS, &kafka), |into| {
        let sources = ScratchDir::new("javac");
        let mut command = jdk_tool("javac");
        // The `path` lint is about the manifests of Kafka's dependencies, not about this code.
        command
            .args([
                "--release",
                "17",
                "-Xlint:all,-path",
                "-Werror",
                "-proc:none",
            ])
            .args(["-cp", &kafka, "-d"])
            .arg(into)
            .args(HELPERS.iter().map(|(name, text)| sources.write(name, text)));
        let javac = Process::spawn("javac", &mut command);
        assert!(javac.wait().success(), "the Java helpers do not compile");
    })
}

/// Kafka's jars, and the kit's own classes.
pub(crate) fn class_path_with_helpers() -> String {
    let classes = compile_java_helpers();
    format!("{}:{}", classes.display(), Version::CURRENT.class_path())
}

/// A running helper, which takes one command a line. See `Commands.java`.
pub(crate) struct Helper {
    input: BufWriter<ChildStdin>,
    replies: Receiver<String>,
    process: Process,
    _dir: ScratchDir,
}

impl Helper {
    pub(crate) fn start(class: &str, client_settings: &[(String, String)]) -> Self {
        Self::start_with(class, client_settings, &[])
    }

    /// `more` goes on the class path after Kafka's jars.
    fn start_with(class: &str, client_settings: &[(String, String)], more: &[String]) -> Self {
        let dir = ScratchDir::new("helper");
        let class_path = [&[class_path_with_helpers()], more].concat().join(":");
        let mut command = jvm(&class_path, LIGHT_JVM, &dir);
        command.args(SAME_EVERYWHERE).arg(class);
        command.args(client_settings.iter().map(|(k, v)| format!("{k}={v}")));
        let (process, input, output) = Process::spawn_piped(class, &mut command);

        let (sender, replies) = mpsc::sync_channel(1);
        thread::spawn(move || {
            let mut lines = BufReader::new(output).lines().map_while(Result::ok);
            lines.try_for_each(|line| sender.send(line))
        });
        Self {
            input: BufWriter::new(input),
            replies,
            process,
            _dir: dir,
        }
    }

    /// Queues a command. If it fails, so does the next call.
    pub(crate) fn tell(&mut self, command: &str) {
        // A helper that has died is reported, with its log, by the next call.
        let _ = writeln!(self.input, "{command}");
    }

    /// Runs a command and waits for it and all before it to succeed.
    #[track_caller]
    pub(crate) fn call(&mut self, command: &str) {
        self.tell(command);
        let reply = self.ask("sync", command);
        assert!(reply == "ok", "`{command}` failed in Java: {reply}");
    }

    /// Sends a line and returns the line that answers it. A failure is blamed on `what`.
    #[track_caller]
    pub(crate) fn ask(&mut self, line: &str, what: &str) -> String {
        self.tell(line);
        let _ = self.input.flush();
        match self.replies.recv_timeout(PATIENCE) {
            Ok(reply) => reply,
            Err(error) => panic!("`{what}`: {error}\n{}", self.process.log_tail()),
        }
    }
}

/// A JVM that runs Kafka's own converters, transforms and predicates. See `Plugins.java`.
pub struct JavaPlugins(Helper);

impl JavaPlugins {
    /// Starts the JVM.
    pub fn start() -> Self {
        Self::start_with(&[])
    }

    /// Starts the JVM with more plugins on its class path.
    pub(crate) fn start_with(class_path: &[String]) -> Self {
        Self(Helper::start_with("Plugins", &[], class_path))
    }

    /// The reply to one request.
    #[track_caller]
    pub fn ask(&mut self, request: &serde_json::Value) -> serde_json::Value {
        let reply = self.0.ask(&request.to_string(), "a plugin in Java");
        serde_json::from_str(&reply).expect("Java's reply is not JSON")
    }
}
