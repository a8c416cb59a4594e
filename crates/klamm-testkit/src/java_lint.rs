//! The linters of the project's Java source.

use std::path::{Path, PathBuf};
use std::process::Command;

use crate::distribution::{cached, resolve};
use crate::java::jdk_tool;
use crate::{Process, ScratchDir, Version};

const CHECKSTYLE: &str = include_str!("../poms/checkstyle.xml");

/// Compiles every source under `dir` against Kafka's jars, with every warning an error.
pub fn assert_javac_accepts(dir: &Path) {
    let classes = ScratchDir::new("javac");
    let mut javac = jdk_tool("javac");
    javac.args(["--release", "17", "-proc:none", "-encoding", "UTF-8"]);
    javac.args(["-Xlint:all,-path", "-Werror", "-cp"]);
    javac.arg(Version::CURRENT.class_path());
    succeed(
        "javac",
        javac.arg("-d").arg(classes.path()).args(sources(dir)),
    );
}

/// Checks every source under `dir` by the rules in that file.
pub fn assert_checkstyle_accepts(dir: &Path, rules: &Path) {
    let jars = cached("checkstyle", CHECKSTYLE, |into| resolve(CHECKSTYLE, into));
    let mut java = jdk_tool("java");
    java.arg("-cp").arg(jars.join("*"));
    java.args(["com.puppycrawl.tools.checkstyle.Main", "-c"]);
    succeed("Checkstyle", java.arg(rules).args(sources(dir)));
}

fn succeed(name: &str, command: &mut Command) {
    let process = Process::spawn(name, command);
    assert!(process.wait().success(), "{}", process.log_tail());
}

fn sources(dir: &Path) -> Vec<PathBuf> {
    let entries = dir.read_dir().expect("cannot list the Java source");
    let paths = entries.map(|entry| entry.expect("cannot list the Java source").path());
    let within = |path: PathBuf| match path.extension() {
        _ if path.is_dir() => sources(&path),
        Some(own) if own == "java" => vec![path],
        _ => Vec::new(),
    };
    paths.flat_map(within).collect()
}
