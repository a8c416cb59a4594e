//! What a JVM is started from: `java`, Kafka's jars, and the host's own classes.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, fs};

use klamm_api::SettingError;
use sha2::{Digest, Sha256};

use crate::JavaSettings;

/// Each file of the host, by its path.
const SOURCES: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/sources.rs"));
const HOME: &str = "klamm.java.home";
const LIBS: &str = "klamm.java.kafka.libs";
const NEEDED: &str = "kafka-clients connect-api connect-runtime connect-json connect-transforms jackson-core \
    jackson-databind jackson-annotations slf4j-api classgraph maven-artifact";
/// These would bind SLF4J in place of the host.
const BINDINGS: [&str; 5] = [
    "log4j-slf4j",
    "slf4j-reload4j",
    "slf4j-log4j",
    "slf4j-simple",
    "logback-classic",
];
/// The host implements interfaces that earlier releases lack.
const OLDEST_KAFKA: [u32; 2] = [4, 1];
const OLDEST_JAVA: u32 = 17;
const COMPILE_PATIENCE: Duration = Duration::from_secs(300);

#[derive(Debug)]
pub struct Toolchain {
    pub java: PathBuf,
    pub jars: Vec<PathBuf>,
}

/// Where a release archive or an image has Klamm's own files, beside `bin`.
fn installed(name: &str) -> Option<PathBuf> {
    let prefix = env::current_exe().ok()?.ancestors().nth(2)?.to_owned();
    Some(prefix.join("lib/klamm").join(name))
}

fn variable(name: &str) -> Option<PathBuf> {
    env::var_os(name)
        .filter(|own| !own.is_empty())
        .map(PathBuf::from)
}

/// A directory that only this user can write. Where there is no such place, nothing is kept between runs.
pub fn cache_dir() -> Option<PathBuf> {
    let root = variable("KLAMM_CACHE")
        .or_else(|| Some(variable("XDG_CACHE_HOME")?.join("klamm")))
        .or_else(|| Some(env::home_dir()?.join(".cache/klamm")))?;
    let dir = root.join("java");
    fs::create_dir_all(&dir).ok()?;
    tempfile::tempfile_in(&dir).ok().map(|_| dir)
}

impl Toolchain {
    /// Starts nothing.
    pub fn find(settings: &JavaSettings) -> Result<Self, SettingError> {
        Ok(Self {
            java: find_java(settings).map_err(|cause| SettingError::new(HOME, cause))?,
            jars: find_jars(settings).map_err(|cause| SettingError::new(LIBS, cause))?,
        })
    }

    pub fn class_path(&self, first: Option<&Path>) -> Result<OsString, String> {
        let all = first
            .into_iter()
            .chain(self.jars.iter().map(PathBuf::as_path));
        env::join_paths(all).map_err(|error| format!("cannot make a class path: {error}"))
    }

    /// The host's classes: those that came with the binary, or else those in `cache`, compiled on first use.
    pub fn host_classes(&self, cache: &Path) -> Result<PathBuf, String> {
        let shipped = installed(&self.host_name()).filter(|dir| dir.is_dir());
        shipped.map_or_else(|| self.compile_into(cache), Ok)
    }

    /// The classes fit one source and one release of Kafka.
    pub(crate) fn host_name(&self) -> String {
        let mut digest = Sha256::new();
        SOURCES.iter().for_each(|(_, text)| digest.update(text));
        let sum = digest.finalize();
        let sum = String::from_iter(sum[..8].iter().map(|byte| format!("{byte:02x}")));
        let kafka = self
            .jars
            .iter()
            .find_map(|jar| version(jar, "connect-runtime"));
        format!("host-{}-{sum}", kafka.unwrap_or_default())
    }

    /// Returns the new directory. It appears whole or not at all.
    pub fn compile_into(&self, parent: &Path) -> Result<PathBuf, String> {
        let done = parent.join(self.host_name());
        if done.is_dir() {
            return Ok(done);
        }
        let javac = self.java.with_file_name("javac");
        if !javac.is_file() {
            return Err(format!(
                "there is no {}. This binary came without its Java host compiled, so it needs a JDK once",
                javac.display()
            ));
        }
        let failed = |error| {
            format!(
                "cannot compile the Java host in {}: {error}",
                parent.display()
            )
        };
        let work = fs::create_dir_all(parent).and_then(|()| tempfile::tempdir_in(parent));
        let work = work.map_err(failed)?;
        let (classes, log) = (work.path().join("classes"), work.path().join("log"));
        let mut command = Command::new(javac);
        command.args([
            "-J-XX:TieredStopAtLevel=1",
            "--release",
            "17",
            "-proc:none",
            "-encoding",
            "UTF-8",
            "-cp",
        ]);
        command.arg(self.class_path(None)?).arg("-d").arg(&classes);
        for (path, text) in SOURCES {
            let path = work.path().join(path);
            let written = fs::create_dir_all(path.parent().unwrap_or(work.path()));
            written
                .and_then(|()| fs::write(&path, text))
                .map_err(failed)?;
            command.arg(path);
        }
        tracing::info!("compiling the Java host into {}", done.display());
        command.stdin(Stdio::null()).stdout(Stdio::null());
        command.stderr(fs::File::create(&log).map_err(failed)?);
        if !finishes(&mut command).map_err(failed)? {
            let words = fs::read_to_string(log).unwrap_or_default();
            return Err(format!(
                "cannot compile the Java host against these Kafka jars: {words:.2000}"
            ));
        }
        // Another process may have been quicker.
        match fs::rename(classes, &done) {
            Err(error) if !done.is_dir() => Err(failed(error)),
            _ => Ok(done),
        }
    }
}

fn finishes(command: &mut Command) -> std::io::Result<bool> {
    let (mut child, deadline) = (command.spawn()?, Instant::now() + COMPILE_PATIENCE);
    while Instant::now() < deadline {
        match child.try_wait()? {
            Some(status) => return Ok(status.success()),
            None => std::thread::sleep(Duration::from_millis(20)),
        }
    }
    child.kill().and_then(|()| child.wait())?;
    Err(std::io::ErrorKind::TimedOut.into())
}

fn find_java(settings: &JavaSettings) -> Result<PathBuf, String> {
    let java = match settings.home.clone().or_else(|| variable("JAVA_HOME")) {
        Some(home) => home.join("bin/java"),
        None => {
            let path = env::var_os("PATH").unwrap_or_default();
            let mut all = env::split_paths(&path).map(|dir| dir.join("java"));
            all.find(|own| own.is_file()).ok_or(format!(
                "Java plugins need Java {OLDEST_JAVA} or later, and there is no `java` on the PATH. Install one, or set this key or JAVA_HOME"
            ))?
        }
    };
    let java = (java.canonicalize()).map_err(|error| {
        format!(
            "Java plugins need a JVM, and {} is none: {error}",
            java.display()
        )
    })?;
    let release = java.ancestors().nth(2).map(|home| home.join("release"));
    let release = release.and_then(|file| fs::read_to_string(file).ok());
    let version = release
        .as_ref()
        .and_then(|text| text.split_once("JAVA_VERSION=\"")?.1.split('"').next());
    match version.filter(|own| {
        numbers(own)
            .first()
            .is_some_and(|major| *major < OLDEST_JAVA)
    }) {
        Some(old) => Err(format!(
            "Java plugins need Java {OLDEST_JAVA} or later, and {} is {old}",
            java.display()
        )),
        None => Ok(java),
    }
}

fn find_jars(settings: &JavaSettings) -> Result<Vec<PathBuf>, String> {
    let dir = (settings.kafka_libs.clone())
        .or_else(|| Some(variable("KAFKA_HOME")?.join("libs")))
        .or_else(|| installed("kafka").filter(|dir| dir.is_dir()))
        .ok_or("Java plugins need Kafka's jars: set this key to the folder `libs` of a Kafka release, or set KAFKA_HOME")?;
    let entries = dir.canonicalize().and_then(fs::read_dir);
    let entries = entries
        .map_err(|error| format!("cannot read Kafka's jars in {}: {error}", dir.display()))?;
    let mut jars = Vec::from_iter(entries.filter_map(|entry| Some(entry.ok()?.path())));
    jars.retain(|jar| {
        let name = jar.file_name().unwrap_or_default().to_string_lossy();
        name.ends_with(".jar") && !BINDINGS.iter().any(|own| name.starts_with(own))
    });
    jars.sort();
    let find = |artifact| jars.iter().find_map(|jar| version(jar, artifact));
    if let Some(old) = find("connect-api").filter(|own| numbers(own)[..] < OLDEST_KAFKA[..]) {
        let [major, minor] = OLDEST_KAFKA;
        return Err(format!(
            "{} has the jars of Kafka {old}, and Java plugins need {major}.{minor} or later",
            dir.display()
        ));
    }
    let missing = NEEDED.split_whitespace().filter(|own| find(own).is_none());
    match Vec::from_iter(missing.map(|own| format!("{own}-*.jar"))) {
        missing if missing.is_empty() => Ok(jars),
        missing => Err(format!("{} lacks {}", dir.display(), missing.join(", "))),
    }
}

/// The version in a jar's name, if it is that artifact's.
fn version<'a>(jar: &'a Path, artifact: &str) -> Option<&'a str> {
    let rest = jar
        .file_stem()?
        .to_str()?
        .strip_prefix(artifact)?
        .strip_prefix('-')?;
    rest.starts_with(|c: char| c.is_ascii_digit())
        .then_some(rest)
}

fn numbers(version: &str) -> Vec<u32> {
    version
        .split(['.', '-', '+'])
        .map_while(|own| own.parse().ok())
        .collect()
}
