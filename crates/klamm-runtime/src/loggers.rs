//! The levels of the process's loggers, which can change while it runs.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use klamm_kafka::now_ms;
use serde::Serialize;

use crate::lock;

const ROOT: &str = "root";
/// Klamm's own. Below each are its modules, such as `klamm_runtime.group`.
const BUILT_IN: [&str; 6] = [
    ROOT,
    "klamm_http",
    "klamm_kafka",
    "klamm_mirror",
    "klamm_plugins",
    "klamm_runtime",
];
const MOST_LOGGERS: usize = 1000;

/// Log4j's levels.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, utoipa::ToSchema)]
#[serde(rename_all = "UPPERCASE")]
pub enum Level {
    Off,
    Fatal,
    Error,
    Warn,
    Info,
    Debug,
    Trace,
    All,
}

impl Level {
    /// In any case.
    pub fn parse(name: &str) -> Option<Self> {
        let all = [
            Self::Off,
            Self::Fatal,
            Self::Error,
            Self::Warn,
            Self::Info,
            Self::Debug,
            Self::Trace,
            Self::All,
        ];
        all.into_iter()
            .find(|level| format!("{level:?}").eq_ignore_ascii_case(name))
    }
}

#[derive(Debug, Clone, Copy, Serialize, utoipa::ToSchema)]
pub struct Logger {
    pub level: Level,
    /// When the level was last changed, in milliseconds since the epoch.
    pub last_modified: Option<i64>,
}

type Table = BTreeMap<String, Logger>;

#[derive(Clone)]
pub struct Loggers {
    table: Arc<Mutex<Table>>,
    followers: Arc<Mutex<Vec<Follower>>>,
}

type Follower = Box<dyn Fn(&Table) + Send + Sync>;

impl Loggers {
    /// `apply` gets all loggers after each change.
    pub fn new(level: Level, apply: impl Fn(&Table) + Send + Sync + 'static) -> Self {
        let table = BUILT_IN.map(|name| {
            (
                name.to_owned(),
                Logger {
                    level,
                    last_modified: None,
                },
            )
        });
        Self {
            table: Arc::new(Mutex::new(table.into())),
            followers: Arc::new(Mutex::new(vec![Box::new(apply)])),
        }
    }

    /// Has `apply` get all loggers too: now, and after each change.
    pub fn follow(&self, apply: impl Fn(&Table) + Send + Sync + 'static) {
        let table = lock(&self.table);
        apply(&table);
        lock(&self.followers).push(Box::new(apply));
    }

    pub fn all(&self) -> Table {
        lock(&self.table).clone()
    }

    /// Whether there is a logger of this name, or room for one.
    pub fn check_room(&self, namespace: &str) -> Result<(), String> {
        let table = lock(&self.table);
        match table.len() < MOST_LOGGERS || table.contains_key(namespace) {
            true => Ok(()),
            false => Err(format!("A worker keeps at most {MOST_LOGGERS} loggers")),
        }
    }

    /// Sets the logger `namespace` and all whose names start so. Returns those that changed.
    pub fn set(&self, namespace: &str, level: Level) -> Result<Vec<String>, String> {
        self.check_room(namespace)?;
        let mut table = lock(&self.table);
        let namespace = if namespace.eq_ignore_ascii_case(ROOT) {
            ROOT
        } else {
            namespace
        };
        if !table.contains_key(namespace) {
            let parent = table
                .iter()
                .rfind(|(name, _)| namespace.starts_with(*name))
                .map_or(table[ROOT], |(_, parent)| *parent);
            table.insert(
                namespace.into(),
                Logger {
                    last_modified: None,
                    ..parent
                },
            );
        }
        let mut changed = Vec::new();
        for (name, logger) in table.iter_mut() {
            if (namespace == ROOT || name.starts_with(namespace)) && logger.level != level {
                *logger = Logger {
                    level,
                    last_modified: Some(now_ms()),
                };
                changed.push(name.clone());
            }
        }
        lock(&self.followers).iter().for_each(|apply| apply(&table));
        Ok(changed)
    }
}
