//! One container: its runs, its readiness and its status.

use std::net::{Ipv4Addr, SocketAddr};
use std::os::unix::process::ExitStatusExt;
use std::process::Command;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::status::timestamp;
use crate::kubernetes::{items, text};
use crate::{Process, Request};

const BACK_OFF: Duration = Duration::from_secs(1);
/// Between the probes of a ready container. Any other is probed at each poll.
const PROBE_PERIOD: Duration = Duration::from_secs(1);
/// How much of a log Kubernetes takes for a termination message.
const MESSAGE_LINES: usize = 80;
const MESSAGE_BYTES: usize = 2048;

/// Why a container does not run.
pub(super) struct Waiting {
    pub reason: &'static str,
    pub message: Option<String>,
}

pub(super) struct Container {
    run: Result<Run, Waiting>,
    starts: u32,
    next_start: Instant,
    last_state: Value,
}

struct Run {
    process: Process,
    started_at: String,
    ready: bool,
    failed_probes: u64,
    next_probe: Instant,
}

impl Waiting {
    /// The real kubelet tells of a missing volume only in an event, so this has no message.
    pub const CREATING: Self = Self {
        reason: "ContainerCreating",
        message: None,
    };

    pub fn new(reason: &'static str, message: String) -> Self {
        let message = Some(message);
        Self { reason, message }
    }
}

impl Container {
    pub fn new() -> Self {
        Self {
            run: Err(Waiting::CREATING),
            starts: 0,
            next_start: Instant::now(),
            last_state: json!({}),
        }
    }

    pub fn process(&self) -> Option<&Process> {
        self.run.as_ref().ok().map(|run| &run.process)
    }

    pub fn has_run(&self) -> bool {
        self.starts > 0
    }

    pub fn is_ready(&self) -> bool {
        self.run.as_ref().is_ok_and(|run| run.ready)
    }

    pub fn is_due(&self) -> bool {
        self.run.is_err() && Instant::now() >= self.next_start
    }

    pub fn start(&mut self, name: &str, command: Result<Command, Waiting>) {
        self.run = command.map(|mut command| Run {
            process: Process::spawn(name, &mut command),
            started_at: timestamp(),
            ready: false,
            failed_probes: 0,
            next_probe: Instant::now(),
        });
        self.starts += u32::from(self.run.is_ok());
        self.next_start = Instant::now() + BACK_OFF;
    }

    /// Notes the end of the process, if it has just ended, and returns its log.
    pub fn reap(&mut self, spec: &Value) -> Option<String> {
        let run = self.run.as_ref().ok()?;
        let status = run.process.exit_status()?;
        let code = status
            .code()
            .or(status.signal().map(|signal| 128 + signal))?;
        let log = run.process.log();
        let mut end = json!({
            "exitCode": code,
            "reason": if code == 0 { "Completed" } else { "Error" },
            "startedAt": run.started_at,
            "finishedAt": timestamp(),
        });
        if code != 0 && spec["terminationMessagePolicy"] == "FallbackToLogsOnError" {
            end["message"] = termination_message(&log).into();
        }
        self.last_state = json!({"terminated": end});
        let name = text(&spec["name"]);
        let message = format!("back-off {BACK_OFF:?} restarting failed container={name}");
        self.run = Err(Waiting::new("CrashLoopBackOff", message));
        self.next_start = Instant::now() + BACK_OFF;
        Some(log)
    }

    pub fn probe(&mut self, spec: &Value, ip: Ipv4Addr) {
        let Ok(run) = &mut self.run else { return };
        if run.ready && Instant::now() < run.next_probe {
            return;
        }
        let probe = &spec["readinessProbe"];
        if probe.is_null() || answers(probe, spec, ip) {
            (run.ready, run.failed_probes) = (true, 0);
        } else {
            run.failed_probes += 1;
            run.ready &= Some(run.failed_probes) < probe["failureThreshold"].as_u64();
        }
        run.next_probe = Instant::now() + PROBE_PERIOD;
    }

    pub fn status(&self, spec: &Value) -> Value {
        let state = match &self.run {
            Ok(run) => json!({"running": {"startedAt": run.started_at}}),
            Err(why) => json!({"waiting": {"reason": why.reason, "message": why.message}}),
        };
        json!({
            "name": spec["name"],
            "image": spec["image"],
            "imageID": "",
            "ready": self.is_ready(),
            "started": self.run.is_ok(),
            "restartCount": self.starts.saturating_sub(1),
            "state": state,
            "lastState": self.last_state,
        })
    }
}

fn answers(probe: &Value, container: &Value, ip: Ipv4Addr) -> bool {
    let get = &probe["httpGet"];
    assert!(get["scheme"] == "HTTP", "the kubelet cannot run {probe}");
    let mut ports = items(&container["ports"]).iter();
    let named = ports.find(|port| port["name"] == get["port"]);
    let number = named.map_or(&get["port"], |port| &port["containerPort"]);
    let Some(port) = number.as_u64().and_then(|port| port.try_into().ok()) else {
        return false;
    };
    let mut request = Request::new("GET", text(&get["path"]));
    for header in items(&get["httpHeaders"]) {
        request = request.header(text(&header["name"]), text(&header["value"]));
    }
    let limit = Duration::from_secs(probe["timeoutSeconds"].as_u64().unwrap_or(1));
    let reply = request.try_send_within(SocketAddr::from((ip, port)), limit);
    reply.is_ok_and(|reply| (200..400).contains(&reply.status))
}

fn termination_message(log: &str) -> &str {
    let lines = log.split_inclusive('\n').rev().take(MESSAGE_LINES);
    let length = lines.map(str::len).sum::<usize>().min(MESSAGE_BYTES);
    &log[log.ceil_char_boundary(log.len() - length)..]
}
