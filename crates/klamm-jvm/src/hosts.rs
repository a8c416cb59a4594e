//! The JVMs of one process: one for each connector that runs Java here, and a few for single calls.

use std::collections::BTreeMap;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use klamm_api::host::Scope;
use klamm_api::{Error, Result};
use serde_json::{Value, json};

use crate::frame::{Frame, Kind};
use crate::process::{Jvm, Seat, Timing};
use crate::settings::{HEAP, heap};
use crate::{JavaSettings, Toolchain, lock, toolchain};

/// Iceberg's sink finds the worker's file only after a main class with this name.
const MAIN_CLASS: &str = "dev.klamm.host.ConnectDistributed";
/// Long enough for its last log events to arrive.
const CONNECTOR_LINGER: Duration = Duration::from_secs(2);
const UTILITY_LINGER: Duration = Duration::from_secs(20);
const MOST_YOUNG_BYTES: usize = 128 << 20;
/// How long the supervisor may take to ask about a kill.
const KILL_MEMORY: Duration = Duration::from_secs(600);

/// What a session is to hold.
pub struct Opening {
    /// One of the names in `Services.java`.
    pub service: &'static str,
    /// The name of its thread.
    pub thread: String,
    pub args: Value,
}

/// Which sessions share a JVM, and so share its end.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Place {
    Connector { name: String, heap_bytes: usize },
    Utility(&'static str),
}

pub struct Hosts {
    pub settings: JavaSettings,
    pub toolchain: Toolchain,
    pub(crate) providers: crate::provider::Kept,
    cache: PathBuf,
    _spare_cache: Option<tempfile::TempDir>,
    classes: Mutex<Option<PathBuf>>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// Those that were killed stay for a while.
    jvms: Vec<(Place, Arc<Jvm>)>,
    catalog: Value,
    levels: Value,
}

impl Hosts {
    /// Starts no JVM.
    pub fn new(settings: JavaSettings, toolchain: Toolchain) -> std::io::Result<Arc<Self>> {
        let (cache, spare) = match toolchain::cache_dir() {
            Some(dir) => (dir, None),
            None => tempfile::tempdir().map(|own| (own.path().to_owned(), Some(own)))?,
        };
        Ok(Arc::new(Self {
            settings,
            toolchain,
            cache,
            _spare_cache: spare,
            classes: Mutex::default(),
            state: Mutex::default(),
            providers: Default::default(),
        }))
    }

    pub fn cache_dir(&self) -> &Path {
        &self.cache
    }

    /// Sets where later JVMs find their plugins.
    pub fn set_catalog(&self, catalog: Value) {
        lock(&self.state).catalog = catalog;
    }

    /// Sets the level of each logger and of those below it, in every JVM.
    pub fn set_levels(&self, levels: BTreeMap<String, String>) {
        let (levels, mut state) = (json!(levels), lock(&self.state));
        state.levels = levels.clone();
        let running = Vec::from_iter(state.jvms.iter().map(|(_, jvm)| jvm.clone()));
        drop(state);
        running
            .iter()
            .for_each(|jvm| jvm.order("levels", levels.clone()));
    }

    pub(crate) fn was_killed(&self, connector: &str, since: Instant) -> bool {
        lock(&self.state).jvms.iter().any(|(place, jvm)| {
            matches!(place, Place::Connector { name, .. } if name == connector)
                && jvm.ending().is_some_and(|own| own.killed_at >= Some(since))
        })
    }

    /// Blocks while a JVM starts. The first frame from the socket says whether the service was built.
    pub(crate) fn connect(
        &self,
        scope: &Scope,
        opening: Opening,
        is_inline: bool,
    ) -> Result<(Seat, UnixStream)> {
        let place = match (&scope.connector, opening.service) {
            (_, own @ ("provider" | "policy" | "discovery")) => Place::Utility(own),
            (None, _) => Place::Utility("validation"),
            (Some(name), _) => Place::Connector {
                name: name.clone(),
                heap_bytes: heap(&scope.settings)?.unwrap_or(self.settings.heap_bytes),
            },
        };
        let seat = self.seat(place)?;
        let mut args = Some(opening.args)
            .filter(Value::is_object)
            .unwrap_or(json!({}));
        (args["connector"], args["task"]) = (json!(scope.connector), json!(scope.task));
        (args["connectorClass"], args["settings"]) =
            (json!(scope.class), scope.settings.iter().collect());
        let open = json!({"session": seat.id, "thread": opening.thread, "inline": is_inline, "args": args});
        let socket = seat.connect(Frame::request(
            Kind::Call,
            0,
            ("", opening.service),
            open.into(),
        ))?;
        Ok((seat, socket))
    }

    fn seat(&self, place: Place) -> Result<Seat> {
        let classes = self.classes().map_err(Error::new)?;
        let class_path = self
            .toolchain
            .class_path(Some(&classes))
            .map_err(Error::new)?;
        if matches!(place, Place::Connector { .. }) {
            let all = lock(&self.state).jvms.clone();
            let own = all.iter().filter(|(other, _)| *other == place);
            own.for_each(|(_, jvm)| jvm.settle());
        }
        let mut state = lock(&self.state);
        let is_recent = |at: Instant| at.elapsed() < KILL_MEMORY;
        state.jvms.retain(|(_, jvm)| {
            jvm.ending()
                .is_none_or(|own| own.killed_at.is_some_and(is_recent))
        });
        let mut own = state.jvms.iter().filter(|(other, _)| *other == place);
        if let Some(seat) = own.find_map(|(_, jvm)| jvm.seat()) {
            return Ok(seat);
        }
        let (name, heap_bytes, linger) = match &place {
            Place::Connector { name, heap_bytes } => {
                self.check_room(&state, name, *heap_bytes)?;
                (name.as_str(), *heap_bytes, CONNECTOR_LINGER)
            }
            Place::Utility("discovery") => {
                ("discovery", self.settings.heap_bytes, CONNECTOR_LINGER)
            }
            Place::Utility(purpose) => (*purpose, self.settings.heap_bytes, UTILITY_LINGER),
        };
        let timing = Timing {
            grace: self.settings.grace,
            kill_after: self.settings.kill_after,
            linger,
            is_reused: matches!(place, Place::Utility(_)),
        };
        let java = |dir: &Path| {
            let mut command = Command::new(&self.toolchain.java);
            command.args(self.options(heap_bytes, matches!(place, Place::Utility(_))));
            command.args(
                ["java.io.tmpdir", "dev.klamm.dir"].map(|own| format!("-D{own}={}", dir.display())),
            );
            command
                .arg("-cp")
                .arg(&class_path)
                .arg(MAIN_CLASS)
                .args(&self.settings.worker_file);
            command
        };
        let hello = json!({"catalog": state.catalog, "levels": state.levels});
        let jvm = Jvm::start(name, timing, java, hello);
        let jvm = jvm.map_err(|error| {
            Error::new(format!(
                "cannot start {}: {error}",
                self.toolchain.java.display()
            ))
        })?;
        let seat = jvm
            .seat()
            .ok_or_else(|| jvm.explain(&std::io::ErrorKind::BrokenPipe.into()));
        state.jvms.push((place, jvm));
        seat
    }

    fn options(&self, heap_bytes: usize, is_utility: bool) -> Vec<String> {
        let own = &self.settings.options;
        let mut all = vec![
            "-XX:+ExitOnOutOfMemoryError",
            "-XX:-UsePerfData",
            "-Xms16m",
            "-Djava.awt.headless=true",
        ];
        // It has the least overhead, and a JVM refuses to start with two.
        let has_collector = own
            .iter()
            .any(|own| own.starts_with("-XX:+Use") && own.ends_with("GC"));
        all.extend((!has_collector).then_some("-XX:+UseSerialGC"));
        all.extend(is_utility.then_some("-XX:TieredStopAtLevel=1"));
        let heap = format!("-Xmx{}k", heap_bytes >> 10);
        // This collector never grows a young generation that is too small, and then copies each batch over and over.
        let young_kib = (heap_bytes / 4).min(MOST_YOUNG_BYTES) >> 10;
        let young = [
            format!("-Xms{}k", young_kib * 9 / 8),
            format!("-Xmn{young_kib}k"),
        ];
        all.into_iter()
            .map(String::from)
            .chain(young.into_iter().filter(|_| !has_collector && !is_utility))
            .chain(own.clone())
            .chain([heap])
            .collect()
    }

    fn check_room(&self, state: &State, connector: &str, wanted: usize) -> Result<()> {
        let others = state.jvms.iter().filter_map(|(place, jvm)| match place {
            Place::Connector { name, heap_bytes }
                if name != connector && jvm.ending().is_none() =>
            {
                Some(heap_bytes)
            }
            _ => None,
        });
        let taken: usize = others.sum();
        match self
            .settings
            .total_heap_bytes
            .filter(|total| taken.saturating_add(wanted) > *total)
        {
            Some(total) => Err(Error::new(format!(
                "its {HEAP} of {} MiB does not fit: other connectors have {} of the {} MiB in klamm.java.total.heap.bytes",
                wanted >> 20,
                taken >> 20,
                total >> 20
            ))),
            None => Ok(()),
        }
    }

    fn classes(&self) -> Result<PathBuf, String> {
        let mut known = lock(&self.classes);
        match known.as_ref().filter(|dir| dir.is_dir()) {
            Some(dir) => Ok(dir.clone()),
            None => Ok(known
                .insert(self.toolchain.host_classes(&self.cache)?)
                .clone()),
        }
    }
}
