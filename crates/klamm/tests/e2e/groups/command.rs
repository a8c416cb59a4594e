//! Running `klamm failover`, and reading its report.

use std::process::Command;

use klamm_testkit::{PATIENCE, Process, ScratchDir, wait_for};
use serde_json::Value;

use crate::support::Flow;

pub struct Failover {
    pub process: Process,
    _dir: ScratchDir,
}

impl Failover {
    pub fn start(flow: &Flow<'_>, args: &[&str]) -> Self {
        let dir = ScratchDir::new("failover");
        let file = dir.write("mm2.properties", flow.properties());
        let mut command = Command::new(env!("CARGO_BIN_EXE_klamm"));
        command.arg("failover").arg(file).args(args);
        Self {
            process: Process::spawn("klamm", &mut command),
            _dir: dir,
        }
    }

    /// Asserts the exit code, and returns all output with single blanks.
    #[track_caller]
    pub fn text(&self, code: i32) -> String {
        let (status, log) = (self.process.wait(), self.process.log());
        assert_eq!(status.code(), Some(code), "{log}");
        Vec::from_iter(log.split_whitespace().filter(|word| *word != "│")).join(" ")
    }

    /// Asserts the exit code of a run with `--json`, and returns its report.
    #[track_caller]
    pub fn report(&self, code: i32) -> Value {
        self.text(code);
        self.any_report().expect("no report")
    }

    fn any_report(&self) -> Option<Value> {
        self.process.wait();
        let log = self.process.log();
        let json = &log[log.find("{\n")?..];
        serde_json::Deserializer::from_str(json)
            .into_iter()
            .next()?
            .ok()
    }
}

/// Runs the command with `--json`, asserts its exit code, and returns the report.
#[track_caller]
pub fn failover(flow: &Flow<'_>, args: &[&str], code: i32) -> Value {
    Failover::start(flow, &[args, &["--json"]].concat()).report(code)
}

/// Repeats a dry run for one group until the mirror has passed it, and returns each partition's translated
/// offset and whether that is exact. `args` may choose the direction.
#[track_caller]
pub fn translated(flow: &Flow<'_>, group: &str, args: &[&str]) -> Vec<(i64, bool)> {
    let args = [args, &["--dry-run", "--json", "--groups", group]].concat();
    let report = wait_for(&format!("a translation for {group}"), PATIENCE, || {
        let run = Failover::start(flow, &args);
        let report = run
            .any_report()
            .filter(|own| matches!(outcomes(own)[..], ["ready" | "behind"]));
        report.ok_or_else(|| run.process.log())
    });
    let partitions = report["groups"][0]["partitions"].as_array().unwrap().iter();
    Vec::from_iter(
        partitions.map(|own| (own["translated"].as_i64().unwrap(), own["exact"] == true)),
    )
}

/// What became of each group, in the order of their names.
pub fn outcomes(report: &Value) -> Vec<&str> {
    let groups = report["groups"].as_array().unwrap().iter();
    Vec::from_iter(groups.map(|group| group["outcome"].as_str().unwrap()))
}
