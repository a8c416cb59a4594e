//! The example of a custom binary, which is a package outside the workspace.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use crate::{WORKSPACE, cargo_in, run as step, target_dir};

const MANIFEST: &str = concat!(
    env!("CARGO_MANIFEST_DIR"),
    "/../examples/custom-plugins/Cargo.toml"
);

pub fn lint() -> Result<()> {
    step(
        "rustfmt on the example",
        cargo_in(MANIFEST, "fmt").arg("--check"),
    )?;
    let everything = ["--all-targets", "--", "-D", "warnings"];
    step("clippy on the example", cargo("clippy")?.args(everything))
}

/// Runs its own tests, and returns its binary.
pub fn build_and_test(harness: &[String]) -> Result<PathBuf> {
    // With the tests among the targets, both steps have the same features and share one build.
    step("building the example", cargo("build")?.arg("--all-targets"))?;
    step(
        "the example's tests",
        cargo("test")?.arg("--").args(harness),
    )?;
    Ok(target_dir()?.join("debug/custom-plugins"))
}

/// With the workspace's versions, profiles and target directory, so that its dependencies are reused.
fn cargo(subcommand: &str) -> Result<Command> {
    let [from, to] = [WORKSPACE, MANIFEST].map(|own| Path::new(own).with_extension("lock"));
    fs::copy(from, to).context("cannot give the example the workspace's lock file")?;
    let mut command = cargo_in(MANIFEST, subcommand);
    // As a configuration file, a manifest contributes only its profiles.
    command.args(["--config", WORKSPACE, "--target-dir"]);
    command.arg(target_dir()?);
    Ok(command)
}
