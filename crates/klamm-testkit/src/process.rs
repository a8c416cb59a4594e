//! A child process with a captured log.

use std::fs::{self, File};
use std::io;
use std::os::fd::OwnedFd;
use std::path::PathBuf;
use std::process::{Child, ChildStdin, ChildStdout, Command, ExitStatus, Stdio};
use std::sync::{Mutex, OnceLock};
use std::thread;
use std::time::Duration;

use nix::pty::{Winsize, openpty};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use crate::wait::{PATIENCE, lock, wait_for};
use crate::{ScratchDir, watchdog};

const TAIL_LINES: usize = 40;
const TERMINAL_SIZE: Winsize = Winsize {
    ws_row: 40,
    ws_col: 160,
    ws_xpixel: 0,
    ws_ypixel: 0,
};

/// A child process that is killed on drop. A test that fails prints the end of its log.
#[derive(Debug)]
pub struct Process {
    name: String,
    child: Mutex<Child>,
    pid: u32,
    log: PathBuf,
    is_quiet: bool,
    helper: OnceLock<u32>,
    _dir: ScratchDir,
}

impl Process {
    /// Starts `command` with both of its outputs going to the log. `name` appears in messages.
    pub fn spawn(name: &str, command: &mut Command) -> Self {
        Self::launch(name, command, |command, log| {
            let copy = log.try_clone().expect("cannot share the log");
            command.stdin(Stdio::null()).stdout(copy).stderr(log);
        })
    }

    /// Starts `command` on this process's own outputs. Its log stays empty.
    pub fn spawn_attached(name: &str, command: &mut Command) -> Self {
        Self::launch(name, command, |command, _| {
            command.stdin(Stdio::null());
        })
    }

    /// Starts `command` on a pseudo-terminal. The log gets all that it writes there, control
    /// sequences included, a moment later.
    pub fn spawn_on_terminal(name: &str, command: &mut Command) -> Self {
        Self::launch(name, command, |command, mut log| {
            let terminal = openpty(&TERMINAL_SIZE, None).expect("cannot open a terminal");
            // Unlike the originals, copies are not inherited by unrelated children.
            let copy = |end: &OwnedFd| end.try_clone().expect("cannot share a terminal");
            command.env("TERM", "xterm").stdin(copy(&terminal.slave));
            command.stdout(copy(&terminal.slave));
            command.stderr(copy(&terminal.slave));
            let mut screen = File::from(copy(&terminal.master));
            thread::spawn(move || io::copy(&mut screen, &mut log));
        })
    }

    /// Runs `command` on `input` to its end. Returns its output, or its errors if it failed.
    #[track_caller]
    pub(crate) fn run(name: &str, command: &mut Command, input: &str) -> Result<String, String> {
        // Files, since a pipe that nobody reads would stall the child.
        let dir = ScratchDir::new("run");
        let output = dir.path().join("output");
        let process = Self::launch(name, command, |command, log| {
            command.stdin(File::open(dir.write("input", input)).expect("cannot open an input"));
            command.stdout(File::create(&output).expect("cannot create an output"));
            command.stderr(log);
        });
        if process.wait().success() {
            Ok(fs::read_to_string(output).expect("cannot read an output"))
        } else {
            Err(process.log())
        }
    }

    pub(crate) fn spawn_piped(
        name: &str,
        command: &mut Command,
    ) -> (Self, ChildStdin, ChildStdout) {
        let process = Self::launch(name, command, |command, log| {
            command.stdin(Stdio::piped()).stdout(Stdio::piped());
            command.stderr(log);
        });
        let mut child = lock(&process.child);
        let pipes = child.stdin.take().zip(child.stdout.take());
        drop(child);
        let (input, output) = pipes.expect("both pipes were requested");
        (process, input, output)
    }

    fn launch(name: &str, command: &mut Command, connect: impl FnOnce(&mut Command, File)) -> Self {
        let dir = ScratchDir::new("process");
        let log = dir.path().join("log");
        connect(command, File::create(&log).expect("cannot create a log"));
        let child = watchdog::guard(command).spawn().unwrap_or_else(|error| {
            panic!("cannot start {}: {error}", command.get_program().display())
        });
        Self {
            name: name.to_owned(),
            pid: child.id(),
            child: Mutex::new(child),
            log,
            is_quiet: false,
            helper: OnceLock::new(),
            _dir: dir,
        }
    }

    /// Has a failing test print its log only if it has ended by itself.
    pub(crate) fn quiet(mut self) -> Self {
        self.is_quiet = true;
        self
    }

    /// The process id.
    pub fn pid(&self) -> u32 {
        self.pid
    }

    /// All that the process has written so far.
    pub fn log(&self) -> String {
        String::from_utf8_lossy(&fs::read(&self.log).unwrap_or_default()).into_owned()
    }

    /// The last lines of the log.
    pub fn log_tail(&self) -> String {
        tail(&self.log())
    }

    /// Waits for a log line that contains `text`, and returns it.
    #[track_caller]
    pub fn wait_for_log(&self, text: &str) -> String {
        self.wait_for_line(&[text])
    }

    /// Waits for one log line that contains all of `parts`, and returns it.
    #[track_caller]
    pub fn wait_for_line(&self, parts: &[&str]) -> String {
        let what = format!("{} to log {parts:?}", self.name);
        let outcome = wait_for(&what, PATIENCE, || {
            // Asked first, so that the log read below holds the last words.
            let status = self.exit_status();
            let log = self.log();
            let mut whole_lines = log.split_inclusive('\n').filter(|l| l.ends_with('\n'));
            match whole_lines.find(|line| parts.iter().all(|part| line.contains(part))) {
                Some(line) => Ok(Ok(line.trim_end().to_owned())),
                None => status.map(Err).ok_or("no such line"),
            }
        });
        match outcome {
            Ok(line) => line,
            Err(status) => panic!("waited for {what}, but it ended with {status}"),
        }
    }

    /// How the process ended, if it has.
    pub fn exit_status(&self) -> Option<ExitStatus> {
        lock(&self.child).try_wait().expect("cannot poll a child")
    }

    /// Panics if the process has ended.
    #[track_caller]
    pub fn assert_running(&self) {
        if let Some(status) = self.exit_status() {
            panic!("{} ended with {status}", self.name);
        }
    }

    /// Waits for the process to end by itself.
    #[track_caller]
    pub fn wait(&self) -> ExitStatus {
        self.wait_within(PATIENCE)
    }

    /// Waits at most `limit` for the process to end by itself.
    #[track_caller]
    pub fn wait_within(&self, limit: Duration) -> ExitStatus {
        wait_for(&format!("{} to end", self.name), limit, || {
            self.exit_status().ok_or("it still runs")
        })
    }

    /// Sends SIGTERM and waits for the end.
    #[track_caller]
    pub fn terminate(&self) -> ExitStatus {
        self.send_terminate();
        self.wait()
    }

    /// Sends SIGTERM and returns at once.
    pub fn send_terminate(&self) {
        self.signal(Signal::SIGTERM);
    }

    /// Sends SIGINT and waits for the end.
    #[track_caller]
    pub fn interrupt(&self) -> ExitStatus {
        self.signal(Signal::SIGINT);
        self.wait()
    }

    /// Sends SIGKILL and waits for the end.
    pub fn kill(&self) {
        self.signal(Signal::SIGKILL);
        self.wait();
    }

    /// Freezes the process with SIGSTOP.
    pub fn pause(&self) {
        self.signal(Signal::SIGSTOP);
    }

    /// Thaws a paused process.
    pub fn resume(&self) {
        self.signal(Signal::SIGCONT);
    }

    pub(crate) fn signal(&self, signal: Signal) {
        // Once the child is reaped its id may name a stranger, so the lock spans check and signal.
        let mut child = lock(&self.child);
        if matches!(child.try_wait(), Ok(None)) {
            kill(Pid::from_raw(self.pid.cast_signed()), signal).expect("cannot signal a child");
        }
    }

    /// The most memory that the running process has had resident, in bytes. Linux only.
    pub fn peak_rss(&self) -> u64 {
        self.running(self.try_peak_rss())
    }

    /// The same, or `None` once the process has ended.
    pub fn try_peak_rss(&self) -> Option<u64> {
        memory(self.pid, "VmHWM:")
    }

    /// Names a child of the process, whose time then counts as its own.
    pub fn set_helper(&self, pid: u32) {
        self.helper.set(pid).expect("it has a helper already");
    }

    /// The most memory that this child has had resident.
    pub fn peak_rss_of_helper(&self) -> Option<u64> {
        memory(*self.helper.get()?, "VmHWM:")
    }

    /// The memory that the running process has resident now, in bytes. Linux only.
    pub fn rss(&self) -> u64 {
        self.running(memory(self.pid, "VmRSS:"))
    }

    /// The same without the pages of files, which the kernel maps and drops as it likes.
    pub fn anonymous_rss(&self) -> u64 {
        self.running(memory(self.pid, "RssAnon:"))
    }

    fn running(&self, reading: Option<u64>) -> u64 {
        reading.unwrap_or_else(|| panic!("{} is not running", self.name))
    }

    /// User and system time of all threads of the running process, past ones included. It comes
    /// from the process's CPU clock, since `/proc` counts in steps of 10 ms.
    #[cfg(target_os = "linux")]
    pub fn cpu_time(&self) -> Duration {
        let read = |pid: &u32| {
            let clock = nix::time::clock_getcpuclockid(Pid::from_raw(pid.cast_signed()));
            let time = clock.and_then(nix::time::clock_gettime);
            Duration::from(time.unwrap_or_else(|error| {
                panic!("cannot read the CPU time of {}: {error}", self.name)
            }))
        };
        [&self.pid]
            .into_iter()
            .chain(self.helper.get())
            .map(read)
            .sum()
    }

    /// Panics, since only Linux shows another process's CPU clock.
    #[cfg(not(target_os = "linux"))]
    pub fn cpu_time(&self) -> Duration {
        panic!("reading the CPU time of {} needs Linux", self.name)
    }
}

/// The last lines of a log.
pub(crate) fn tail(log: &str) -> String {
    let lines: Vec<_> = log.lines().collect();
    lines[lines.len().saturating_sub(TAIL_LINES)..].join("\n")
}

fn memory(pid: u32, field: &str) -> Option<u64> {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).unwrap_or_default();
    let kibibytes = status.lines().find_map(|line| {
        let number = line.strip_prefix(field)?.trim().strip_suffix(" kB")?;
        number.parse::<u64>().ok()
    });
    Some(kibibytes? * 1024)
}

impl Drop for Process {
    fn drop(&mut self) {
        let mut child = lock(&self.child);
        let is_dull = self.is_quiet && matches!(child.try_wait(), Ok(None));
        let _ = child.kill();
        let _ = child.wait();
        if thread::panicking() && !is_dull {
            let tail = self.log_tail();
            if !tail.is_empty() {
                eprintln!("--- end of the log of {} ---\n{tail}", self.name);
            }
        }
    }
}
