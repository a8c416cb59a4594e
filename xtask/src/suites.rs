//! `cargo xtask test`, `fuzz` and `docs`.

use std::process::{Command, Stdio};
use std::{env, thread};

use anyhow::{Result, ensure};

use crate::{cargo, dist, example, run as step, tools};

/// The tests that compare the settings reference and the chart's definitions with the code.
const REFERENCE: [&str; 2] = ["--lib", "the_generated_"];

const THREADS: &str = "RUST_TEST_THREADS";

pub fn write_docs() -> Result<()> {
    tools::provide(tools::TEST_KIT)?;
    step(
        "docs/settings.md and the chart's definitions",
        cargo_test(&REFERENCE).env("KLAMM_WRITE_DOCS", "1"),
    )
}

pub fn run(suite: Option<&str>, harness: &[String]) -> Result<()> {
    tools::provide(
        &[
            tools::TEST_KIT,
            tools::BROWSER,
            &[tools::PYTHON, tools::PROMTOOL, tools::MICROMAMBA],
            &[tools::POSTGRES],
        ]
        .concat(),
    )?;
    let tests = |what: &str, selection: &[&str]| step(what, cargo_test(selection).args(harness));
    match suite {
        None => lint()
            .and_then(|()| tests("all tests", &[]))
            .and_then(|()| run_example(harness))
            .and_then(|()| run_dist(harness)),
        Some("lint") => lint(),
        Some("unit") => tests("unit tests", &["--lib", "--bins"])
            .and_then(|()| tests("documentation tests", &["--doc"])),
        Some("kit") => tests("the test kit's tests", &["--test", "kit"]),
        Some("e2e") => tests("end-to-end tests", &["--test", "e2e"]),
        Some("chaos") => tests("a short run under faults", &["--test", "chaos"]),
        Some("example") => run_example(harness),
        Some("dist") => run_dist(harness),
        Some(filter) => {
            let selection = ["--test", "e2e", filter];
            ensure_some_test(&selection, filter)?;
            tests(&format!("end-to-end tests named {filter}"), &selection)
        }
    }
}

fn lint() -> Result<()> {
    tools::provide_components(&[("rustfmt", "fmt"), ("clippy", "clippy")])?;
    step("rustfmt", cargo("fmt").args(["--all", "--check"]))?;
    for targets in ["--all-targets", "--test=example --test=installed"] {
        let mut clippy = cargo("clippy");
        clippy.arg("--workspace").args(targets.split(' '));
        step(
            &format!("clippy {targets}"),
            clippy.args(["--", "-D", "warnings"]),
        )?;
    }
    example::lint()?;
    lint_dashboard()?;
    let api = ["--package", "klamm-api", "--all-features", "--no-deps"];
    step(
        "rustdoc",
        cargo("doc").args(api).env("RUSTDOCFLAGS", "-D warnings"),
    )?;
    step("the generated files", &mut cargo_test(&REFERENCE))?;
    let java = ["--test", "kit", "the_java_source_passes_its_linters"];
    step("javac and Checkstyle", &mut cargo_test(&java))
}

fn lint_dashboard() -> Result<()> {
    const DASHBOARD: &str = concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/../crates/klamm-http/dashboard"
    );
    tools::provide(&[tools::NPM])?;
    for (what, args) in [
        (
            "installing the dashboard's linters",
            "ci --prefer-offline --no-audit --no-fund",
        ),
        ("Biome", "exec --no -- biome ci --error-on-warnings"),
        ("tsc", "exec --no -- tsc --project ."),
    ] {
        step(
            what,
            Command::new("npm")
                .args(args.split(' '))
                .current_dir(DASHBOARD),
        )?;
    }
    Ok(())
}

fn run_example(harness: &[String]) -> Result<()> {
    let binary = example::build_and_test(harness)?;
    let mut test = cargo_test(&["--test", "example"]);
    step(
        "the example on Kafka",
        test.args(harness).env("KLAMM_EXAMPLE", binary),
    )
}

/// The archive of the tests' own binary, which spares a release build.
fn run_dist(harness: &[String]) -> Result<()> {
    step(
        "building",
        &mut cargo_test(&["--test", "installed", "--no-run"]),
    )?;
    dist::test_archive(&dist::pack("debug")?, harness)
}

pub fn fuzz(seconds: u32, seed: u64) -> Result<()> {
    tools::provide(tools::TEST_KIT)?;
    let mut tests = cargo_test(&["--lib", "--test", "records", "--test", "fuzz"]);
    tests.args(["fuzz_", "--show-output"]);
    tests.env("KLAMM_FUZZ_SECONDS", seconds.to_string());
    step("fuzzing", tests.env("KLAMM_FUZZ_SEED", seed.to_string()))
}

/// Always the whole workspace: with fewer packages, Cargo picks other features for the
/// dependencies and builds them again.
pub fn cargo_test(selection: &[&str]) -> Command {
    let mut command = cargo("test");
    command.args(["--workspace", "--no-fail-fast"]);
    command.args(selection).arg("--");
    if env::var_os(THREADS).is_none() {
        // A test spends much of its time waiting for brokers' timers. Each may have several JVMs, hence the bound.
        let cores = thread::available_parallelism().map_or(1, usize::from);
        command.env(THREADS, (cores + 1).min(8).to_string());
    }
    command
}

/// A mistyped name would otherwise pass, with no test run.
fn ensure_some_test(selection: &[&str], filter: &str) -> Result<()> {
    let mut command = cargo_test(selection);
    let listing = command.arg("--list").stderr(Stdio::inherit()).output()?;
    ensure!(listing.status.success(), "cannot build the tests");
    ensure!(
        String::from_utf8_lossy(&listing.stdout).contains(": test"),
        "no end-to-end test has `{filter}` in its name; the suites are lint, unit, kit, e2e, chaos, example and dist"
    );
    Ok(())
}
