//! `klamm mirror` as a child process.

use std::ffi::OsStr;
use std::net::SocketAddr;
use std::ops::Deref;
use std::process::Command;
use std::sync::OnceLock;

use serde_json::Value;

use crate::{PATIENCE, Process, Request, ScratchDir, wait_for};

/// Describes a run of `klamm mirror`.
pub struct KlammCommand {
    command: Command,
    dir: ScratchDir,
}

impl KlammCommand {
    /// Runs a file named `mm2.properties` with this content.
    pub fn properties(mut self, content: impl AsRef<[u8]>) -> Self {
        self.command.arg(self.dir.write("mm2.properties", content));
        self
    }

    /// Runs without a file: `--from`, `--to` and `--topics`.
    pub fn between(self, from: &str, to: &str, topics: &str) -> Self {
        self.args(["--from", from, "--to", to, "--topics", topics])
    }

    /// Appends arguments.
    pub fn args(mut self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.command.args(args);
        self
    }

    /// Sets an environment variable.
    pub fn env(mut self, key: &str, value: &str) -> Self {
        self.command.env(key, value);
        self
    }

    /// Starts with JSON logs and a status address, and returns at once.
    pub fn start(self) -> Klamm {
        self.args(["--log-format", "json", "--listen", "127.0.0.1:0"])
            .start_bare()
    }

    /// Starts with no further arguments, to see logs and errors as a user does.
    pub fn start_bare(self) -> Klamm {
        self.launch(Process::spawn)
    }

    /// Starts with no further arguments on a pseudo-terminal, whose output becomes the log.
    pub fn start_on_terminal(self) -> Klamm {
        self.launch(Process::spawn_on_terminal)
    }

    fn launch(mut self, spawn: fn(&str, &mut Command) -> Process) -> Klamm {
        Klamm {
            process: spawn("klamm", &mut self.command),
            address: OnceLock::new(),
            _dir: self.dir,
        }
    }
}

/// A running `klamm mirror`. Its log, signals and resource use are those of a [`Process`].
pub struct Klamm {
    process: Process,
    address: OnceLock<SocketAddr>,
    _dir: ScratchDir,
}

impl Klamm {
    /// Describes a run of `binary`, which in an end-to-end test is `env!("CARGO_BIN_EXE_klamm")`.
    pub fn command(binary: impl AsRef<OsStr>) -> KlammCommand {
        let mut command = Command::new(binary);
        command.arg("mirror");
        let dir = ScratchDir::new("klamm");
        KlammCommand { command, dir }
    }

    /// The JSON log lines so far.
    pub fn events(&self) -> Vec<Value> {
        let log = self.log();
        let parsed = log.lines().map(serde_json::from_str);
        parsed.filter_map(Result::ok).collect()
    }

    /// Waits for a JSON log line that contains all of `parts`, and returns it parsed.
    #[track_caller]
    pub fn wait_for_event(&self, parts: &[&str]) -> Value {
        let line = self.wait_for_line(parts);
        serde_json::from_str(&line).unwrap_or_else(|_| panic!("not JSON: {line}"))
    }

    /// Where status and metrics are served. It waits for the log to say.
    pub fn address(&self) -> SocketAddr {
        *self.address.get_or_init(|| {
            let event = self.wait_for_event(&["serving status"]);
            let address = event["address"].as_str().and_then(|text| text.parse().ok());
            address.unwrap_or_else(|| panic!("no address in {event}"))
        })
    }

    /// The body of a successful GET request.
    #[track_caller]
    pub fn get(&self, path: &str) -> String {
        let reply = Request::new("GET", path).send(self.address());
        reply.expect(200).text
    }

    /// The reply to `GET /klamm/v1/status`.
    #[track_caller]
    pub fn status(&self) -> Value {
        serde_json::from_str(&self.get("/klamm/v1/status")).expect("the status is not JSON")
    }

    /// Waits for a status that satisfies `accept`, and returns it.
    #[track_caller]
    pub fn wait_for_status(&self, what: &str, mut accept: impl FnMut(&Value) -> bool) -> Value {
        wait_for(what, PATIENCE, || match self.status() {
            status if accept(&status) => Ok(status),
            status => Err(status),
        })
    }

    /// The sum of the series of this name that have all of `labels`, or 0 if there is none.
    #[track_caller]
    pub fn metric(&self, name: &str, labels: &[(&str, &str)]) -> f64 {
        sum_series(&self.get("/metrics"), name, labels)
    }

    /// Waits until [`metric`](Self::metric) is at least `least`, and returns it.
    #[track_caller]
    pub fn wait_for_metric(&self, name: &str, labels: &[(&str, &str)], least: f64) -> f64 {
        let what = format!("{name}{labels:?} to reach {least}");
        wait_for(&what, PATIENCE, || match self.metric(name, labels) {
            value if value >= least => Ok(value),
            value => Err(format!("it is {value}")),
        })
    }
}

impl Deref for Klamm {
    type Target = Process;

    fn deref(&self) -> &Process {
        &self.process
    }
}

pub(crate) fn sum_series(exposition: &str, name: &str, labels: &[(&str, &str)]) -> f64 {
    let value = |line: &str| {
        let rest = line.strip_prefix(name)?;
        let (present, sample) = match rest.strip_prefix('{') {
            Some(rest) => rest.rsplit_once('}')?,
            None => ("", rest.strip_prefix(' ')?),
        };
        let present = format!(",{present}");
        let has = |(key, value): &(&str, &str)| present.contains(&format!(",{key}={value:?}"));
        let sample = sample.split_whitespace().next()?.parse::<f64>().ok()?;
        labels.iter().all(has).then_some(sample)
    };
    let values = exposition.lines().filter_map(value);
    values.fold(0.0, |sum, value| sum + value)
}

#[cfg(test)]
mod tests {
    use super::sum_series;

    #[test]
    fn a_metric_sums_exactly_the_matching_series() {
        let text = r#"# TYPE bytes counter
bytes{flow="A->B",topic="a"} 1
bytes{flow="A->B",topic="ab"} 2
bytes{flow="B->A",subtopic="a"} 4
bytes_total{topic="a"} 8
up 16
uptime 32
"#;
        assert_eq!(sum_series(text, "bytes", &[]), 7.0);
        assert_eq!(sum_series(text, "bytes", &[("topic", "a")]), 1.0);
        assert_eq!(sum_series(text, "bytes", &[("flow", "A->B")]), 3.0);
        assert_eq!(sum_series(text, "up", &[]), 16.0);
        assert_eq!(sum_series(text, "up", &[("topic", "a")]), 0.0);
    }
}
