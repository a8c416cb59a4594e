//! One JVM: starting it, hearing from it, and killing it.
//!
//! A shell leads the JVM's process group and waits on a pipe from this process. The kernel closes that pipe however
//! this process ends, and the shell then kills the group. That holds for a JVM that is stopped or wedged too, and for
//! whatever a plugin has started.

use std::collections::HashMap;
use std::io::{self, Write};
use std::os::unix::net::UnixStream;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::PathBuf;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use bytes::Buf;
use klamm_api::{Error, Result};
use serde_json::{Value, json};
use tracing::{info, warn};

use crate::frame::{Frame, Kind};
use crate::{lock, logs};

const WATCHDOG: &str = r#"trap '' HUP INT TERM; read -r _; rm -rf -- "$1"; kill -s KILL 0"#;
const START_PATIENCE: Duration = Duration::from_secs(120);
/// How long a JVM that has closed its sockets may take to exit, and so to tell why.
const EXIT_PATIENCE: Duration = Duration::from_secs(3);
/// How long a successor waits for the effect of an interrupt, before it takes another JVM.
const INTERRUPT_PATIENCE: Duration = Duration::from_secs(2);
/// A JVM's own last words explain its exit. What a plugin prints may be secret, and stays out of the status.
const KEPT_OUTPUT: usize = 1000;
const OUT_OF_MEMORY: &str = "Terminating due to java.lang.OutOfMemoryError";

#[derive(Clone, Copy)]
pub struct Timing {
    pub grace: Duration,
    pub kill_after: Duration,
    /// How long it stays without sessions.
    pub linger: Duration,
    /// Whether it takes new sessions meanwhile. Otherwise the first such ends it, and what plugins have left behind.
    pub is_reused: bool,
}

pub struct Jvm {
    /// Its connector's name, or its purpose.
    pub name: String,
    socket: PathBuf,
    timing: Timing,
    state: Mutex<State>,
    changed: Condvar,
    control: Mutex<Control>,
}

enum Control {
    /// With the first thing that the JVM will hear.
    Starting(Value),
    Open(UnixStream),
}

impl Control {
    /// A JVM that does not read its control socket is killed in the end, so nothing is lost if this fails.
    fn order(&mut self, op: &str, args: Value) {
        match self {
            Self::Starting(hello) => hello[op] = args,
            Self::Open(socket) => {
                if let Ok(mut frame) = Frame::request(Kind::Tell, 0, ("", op), args.into()).encode()
                {
                    _ = socket.write_all(&frame.copy_to_bytes(frame.remaining()));
                }
            }
        }
    }
}

#[derive(Default)]
struct State {
    /// With the time at which each was given up on, and whether it has been interrupted since.
    sessions: HashMap<u64, Option<(Instant, bool)>>,
    next_session: u64,
    idle_since: Option<Instant>,
    is_listening: bool,
    has_hung_up: bool,
    /// No session may begin.
    is_ending: bool,
    last_output: String,
    ending: Option<Ending>,
}

impl State {
    fn has_interrupted(&self) -> bool {
        let mut given_up = self.sessions.values().flatten();
        given_up.any(|(_, is_interrupted)| *is_interrupted)
    }
}

#[derive(Clone)]
pub struct Ending {
    pub cause: String,
    /// When, if it was killed while it had work. Otherwise it was idle, or has exited by itself.
    pub killed_at: Option<Instant>,
}

/// A session's place in a JVM. Dropping it starts the countdown.
pub struct Seat {
    pub jvm: Arc<Jvm>,
    pub id: u64,
}

struct Children {
    java: Child,
    watchdog: Child,
    _dir: tempfile::TempDir,
}

impl Jvm {
    /// `java` gets the JVM's private directory, and gives the command. `hello` is the first thing that the JVM hears.
    pub fn start(
        name: &str,
        timing: Timing,
        java: impl FnOnce(&std::path::Path) -> Command,
        hello: Value,
    ) -> io::Result<Arc<Self>> {
        let dir = tempfile::Builder::new()
            .prefix("klamm-jvm-")
            .permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700))
            .tempdir()?;
        let mut shell = Command::new("/bin/sh");
        shell
            .args(["-c", WATCHDOG, "klamm-watchdog"])
            .arg(dir.path())
            .process_group(0);
        let mut watchdog = shell
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()?;
        let spawned = io::pipe().and_then(|(output, input)| {
            let mut command = java(dir.path());
            command
                .process_group(watchdog.id().cast_signed())
                .stdin(Stdio::null());
            Ok((
                command.stdout(input.try_clone()?).stderr(input).spawn()?,
                output,
            ))
        });
        let (java, output) = spawned.inspect_err(|_| _ = watchdog.wait())?;
        info!(jvm = name, pid = java.id(), "started a JVM");
        let jvm = Arc::new(Self {
            name: name.into(),
            socket: dir.path().join("socket"),
            timing,
            state: Mutex::default(),
            changed: Condvar::new(),
            control: Mutex::new(Control::Starting(hello)),
        });
        let children = Children {
            java,
            watchdog,
            _dir: dir,
        };
        jvm.spawn("jvm-supervisor", move |jvm| jvm.supervise(children))?;
        jvm.spawn("jvm-output", move |jvm| {
            logs::drain(&jvm.name, output, |line| {
                let mut state = jvm.state();
                if state.is_listening && !line.starts_with(OUT_OF_MEMORY) {
                    return;
                }
                let kept = &mut state.last_output;
                *kept = format!("{kept} {line}");
                kept.drain(..kept.ceil_char_boundary(kept.len().saturating_sub(KEPT_OUTPUT)));
            });
        })?;
        Ok(jvm)
    }

    fn spawn(
        self: &Arc<Self>,
        name: &str,
        work: impl FnOnce(Arc<Self>) + Send + 'static,
    ) -> io::Result<()> {
        let own = self.clone();
        thread::Builder::new()
            .name(name.into())
            .spawn(move || work(own))
            .map(drop)
    }

    fn state(&self) -> MutexGuard<'_, State> {
        lock(&self.state)
    }

    fn change(&self, edit: impl FnOnce(&mut State)) {
        edit(&mut self.state());
        self.changed.notify_all();
    }

    fn wait(&self, limit: Duration, until: impl Fn(&State) -> bool) -> MutexGuard<'_, State> {
        let waited = self
            .changed
            .wait_timeout_while(self.state(), limit, |state| !until(state));
        waited.unwrap_or_else(PoisonError::into_inner).0
    }

    /// Waits until each plugin that is stopping has stopped, or has ignored an interrupt.
    pub fn settle(&self) {
        let latest = self
            .state()
            .sessions
            .values()
            .flatten()
            .map(|(since, _)| *since)
            .max();
        let patience = self.timing.grace + INTERRUPT_PATIENCE;
        let left = latest.map_or(Duration::ZERO, |since| {
            patience.saturating_sub(since.elapsed())
        });
        drop(self.wait(left, |state| {
            state.is_ending || state.has_hung_up || state.sessions.values().all(Option::is_none)
        }));
    }

    /// `None` if the JVM is ending, or holds a plugin that will not stop. That may own what its successor needs.
    pub fn seat(self: &Arc<Self>) -> Option<Seat> {
        let mut state = self.state();
        if !self.timing.is_reused && state.next_session > 0 && state.sessions.is_empty() {
            state.is_ending = true;
            self.changed.notify_all();
        }
        if state.is_ending || state.has_hung_up || state.has_interrupted() {
            return None;
        }
        state.next_session += 1;
        let id = state.next_session;
        state.sessions.insert(id, None);
        state.idle_since = None;
        Some(Seat {
            jvm: self.clone(),
            id,
        })
    }

    pub fn ending(&self) -> Option<Ending> {
        self.state().ending.clone()
    }

    /// Waits a moment for the reason why a socket has broken.
    pub fn explain(&self, error: &io::Error) -> Error {
        let state = self.wait(EXIT_PATIENCE * 2, |state| {
            state.ending.is_some() || error.kind() == io::ErrorKind::InvalidData
        });
        let cause = state.ending.as_ref().map_or_else(
            || format!("has broken off: {error}"),
            |own| own.cause.clone(),
        );
        Error::new(format!("the JVM of {} {cause}", self.name))
    }

    pub fn order(&self, op: &str, args: Value) {
        lock(&self.control).order(op, args);
    }

    fn supervise(self: Arc<Self>, mut children: Children) {
        let verdict = self.greet(&mut children.java).and_then(|()| self.watch());
        self.change(|state| state.is_ending = true);
        let exit = match verdict {
            Ok(()) => await_exit(&mut children.java),
            Err(_) => None,
        };
        _ = children.java.kill();
        // Waiting closes the watchdog's pipe.
        _ = (children.java.wait(), children.watchdog.wait());
        let is_busy = !self.state().sessions.is_empty();
        let (cause, is_killed) = match (verdict, exit) {
            (Err(cause), _) => (cause, self.state().is_listening),
            (_, Some(status)) if let Some(code) = status.code() => {
                let words = format!("has exited with {code}.{}", self.state().last_output);
                (words, false)
            }
            (_, Some(status)) => (
                format!(
                    "was killed by signal {}",
                    status.signal().unwrap_or_default()
                ),
                true,
            ),
            (_, None) => ("has closed its control socket".into(), false),
        };
        match is_busy {
            true => warn!("the JVM of {} {cause}", self.name),
            false => info!("the JVM of {} {cause}", self.name),
        }
        let killed_at = (is_killed && is_busy).then(Instant::now);
        self.change(|state| state.ending = Some(Ending { cause, killed_at }));
    }

    /// Opens the control socket, unless the JVM exits first. An error is the reason to kill it.
    fn greet(self: &Arc<Self>, java: &mut Child) -> Result<(), String> {
        let deadline = Instant::now() + START_PATIENCE;
        let socket = loop {
            match UnixStream::connect(&self.socket) {
                Ok(socket) => break socket,
                Err(_) if !matches!(java.try_wait(), Ok(None)) => {
                    self.change(|state| state.has_hung_up = true);
                    return Ok(());
                }
                Err(error) if Instant::now() > deadline => {
                    return Err(format!("did not start: {error}"));
                }
                Err(_) => thread::sleep(Duration::from_millis(10)),
            }
        };
        let set_up = socket
            .set_write_timeout(Some(EXIT_PATIENCE))
            .and_then(|()| socket.try_clone());
        let listening =
            set_up.and_then(|input| self.spawn("jvm-control", move |jvm| jvm.listen(input)));
        listening.map_err(|error| format!("cannot be heard: {error}"))?;
        let mut control = lock(&self.control);
        if let Control::Starting(hello) = std::mem::replace(&mut *control, Control::Open(socket)) {
            control.order("hello", hello);
        }
        drop(control);
        self.change(|state| state.is_listening = true);
        Ok(())
    }

    fn listen(&self, socket: UnixStream) {
        let mut input = io::BufReader::new(socket);
        while let Ok(frame) = Frame::read(&mut input) {
            match frame.into_request() {
                (op, message) if op == "log" => logs::emit(&self.name, &message.json),
                (_, message) => self.release(message.json.as_u64().unwrap_or_default()),
            }
        }
        self.change(|state| state.has_hung_up = true);
    }

    fn release(&self, session: u64) {
        self.change(|state| _ = state.sessions.remove(&session));
    }

    /// Runs the countdowns until the JVM hangs up. An error is the reason to kill it.
    fn watch(&self) -> Result<(), String> {
        let Timing {
            grace,
            kill_after,
            linger,
            ..
        } = self.timing;
        let mut state = self.state();
        while !state.has_hung_up {
            let now = Instant::now();
            let due = |(since, is_interrupted): (Instant, bool)| {
                since + grace + kill_after * u32::from(is_interrupted)
            };
            let first = state
                .sessions
                .iter()
                .filter_map(|(id, own)| Some((due((*own)?), *id)))
                .min();
            let idle = state
                .sessions
                .is_empty()
                .then(|| *state.idle_since.get_or_insert(now) + linger);
            if state.is_ending || idle.is_some_and(|at| at <= now) {
                state.is_ending = true;
                return Err("has ended, since it was idle".into());
            } else if let Some((_, id)) = first.filter(|(at, _)| *at <= now) {
                let own = state.sessions.get_mut(&id).and_then(Option::as_mut);
                if own.is_some_and(|(_, is_interrupted)| std::mem::replace(is_interrupted, true)) {
                    state.is_ending = true;
                    return Err("was killed, since a plugin in it did not stop".into());
                }
                drop(state);
                self.order("interrupt", json!(id));
                state = self.state();
            } else {
                let limit = idle
                    .or(first.map(|(at, _)| at))
                    .map_or(Duration::from_secs(3600), |at| at - now);
                state = self
                    .changed
                    .wait_timeout(state, limit)
                    .unwrap_or_else(PoisonError::into_inner)
                    .0;
            }
        }
        Ok(())
    }
}

fn await_exit(java: &mut Child) -> Option<ExitStatus> {
    let deadline = Instant::now() + EXIT_PATIENCE;
    loop {
        // After the first pause, its last output has been read too.
        thread::sleep(Duration::from_millis(20));
        match java.try_wait() {
            Ok(None) if Instant::now() < deadline => {}
            outcome => return outcome.ok().flatten(),
        }
    }
}

impl Seat {
    /// Waits for the JVM to start, and sends the session's first frame. Only then does the JVM know of the session.
    pub fn connect(&self, opening: Frame) -> Result<UnixStream> {
        let jvm = &self.jvm;
        drop(jvm.wait(START_PATIENCE * 2, |state| {
            state.is_listening || state.ending.is_some()
        }));
        let connected = opening.encode().and_then(|mut frame| {
            let socket = UnixStream::connect(&jvm.socket).and_then(|mut socket| {
                socket.set_write_timeout(Some(START_PATIENCE))?;
                socket.write_all(&frame.copy_to_bytes(frame.remaining()))?;
                Ok(socket)
            });
            socket.map_err(|error| jvm.explain(&error))
        });
        connected.inspect_err(|_| jvm.release(self.id))
    }

    /// Starts the countdown, unless it runs already.
    pub fn give_up(&self) {
        self.jvm.change(|state| {
            if let Some(own) = state.sessions.get_mut(&self.id) {
                own.get_or_insert((Instant::now(), false));
            }
        });
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        self.give_up();
    }
}
