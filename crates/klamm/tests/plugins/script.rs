//! How a test breaks a plugin, and learns what it did.
//!
//! A call fails while the directory in `TEST_PLUGIN_FAULTS` has a file `LABEL.PLUGIN.CALL`, in the
//! way that the file says. `LABEL-N` stands for task N alone. A call that blocks or spins goes on
//! once the file is removed.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};
use std::{env, fs, hint, thread};

use klamm_api::{Error, Result, Settings};

const LOOK_INTERVAL: Duration = Duration::from_millis(20);

/// Stands for one plugin instance. Its constructor and destructor are the calls `new` and `drop`.
pub struct Script {
    plugin: &'static str,
    label: String,
    task: usize,
    /// Errors and panics quote this, as a careless plugin quotes a password.
    word: String,
}

impl Script {
    /// The label is `copyN` until the plugin has settings.
    pub fn new(plugin: &'static str, copy: usize) -> Self {
        let script = Self {
            plugin,
            label: format!("copy{copy}"),
            task: 0,
            word: String::new(),
        };
        script.enter_infallible("new");
        script
    }

    /// Takes the label from the setting `name`.
    pub fn adopt(&mut self, settings: &Settings) {
        let number = settings.text("task").and_then(|text| text.parse().ok());
        self.label = settings.text("name").unwrap_or("unnamed").into();
        self.task = number.unwrap_or(0);
        self.word = settings.text("word").unwrap_or_default().into();
    }

    pub fn task(&self) -> usize {
        self.task
    }

    /// Writes a JSON line among the worker's own.
    pub fn note(&self, what: &str) {
        let (plugin, label, task, at_ms) = (self.plugin, &self.label, self.task, now_ms());
        let line = format!(
            r#"{{"note":"{what}","plugin":"{plugin}","label":"{label}","task":{task},"at_ms":{at_ms}}}"#
        ) + "\n";
        eprint!("{line}");
    }

    /// Fails as the test has asked, if it has.
    pub fn enter(&self, call: &str) -> Result<()> {
        let Some(file) = self.fault_file(call) else {
            return Ok(());
        };
        let Ok(fault) = fs::read_to_string(&file) else {
            return Ok(());
        };
        self.note(&format!("struck in {call}"));
        match fault.as_str() {
            "error" => return Err(Error::new(format!("a scripted error {}", self.word))),
            "retriable" => return Err(Error::retriable("a scripted error")),
            "outage" => return Err(Error::outage("a scripted error")),
            "panic" => panic!("a scripted panic {}", self.word),
            "block" => hold(&file, || thread::sleep(LOOK_INTERVAL)),
            "spin" => hold(&file, spin),
            other => panic!("there is no fault {other:?}"),
        }
        self.note(&format!("released from {call}"));
        Ok(())
    }

    /// [`enter`](Self::enter), for a call that cannot return an error.
    pub fn enter_infallible(&self, call: &str) {
        self.enter(call).expect("this call returns no errors");
    }

    fn fault_file(&self, call: &str) -> Option<PathBuf> {
        let dir = PathBuf::from(env::var_os("TEST_PLUGIN_FAULTS")?);
        let labels = [self.label.clone(), format!("{}-{}", self.label, self.task)];
        let files = labels.map(|label| dir.join(format!("{label}.{}.{call}", self.plugin)));
        files.into_iter().find(|file| file.exists())
    }
}

impl Drop for Script {
    fn drop(&mut self) {
        self.enter_infallible("drop");
    }
}

fn hold(file: &Path, pass_time: fn()) {
    while file.exists() {
        pass_time();
    }
}

fn spin() {
    let start = Instant::now();
    while start.elapsed() < LOOK_INTERVAL {
        hint::spin_loop();
    }
}

pub fn now_ms() -> i64 {
    let since = SystemTime::now().duration_since(UNIX_EPOCH);
    since.expect("the clock is before 1970").as_millis() as i64
}
