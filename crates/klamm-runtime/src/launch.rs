//! What the loops of source and sink tasks have in common.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use klamm_api::{Budget, Settings};
use tokio::sync::watch;

use crate::Work;
use crate::config::ConnectorConfig;
use crate::guard::{Calls, Fault, TaskLaunch};
use crate::status::TaskBoard;
use crate::worker::Services;

/// How often a loop looks for a plugin call that is past its deadline.
pub(crate) const WATCH_INTERVAL: Duration = Duration::from_secs(1);

/// One run of one task.
pub(crate) struct Launch {
    pub services: Arc<Services>,
    pub id: usize,
    /// The version of the task settings that it runs on.
    pub version: Option<i64>,
    pub config: Arc<ConnectorConfig>,
    /// The task's own, resolved.
    pub settings: Settings,
    pub budget: Budget,
    pub board: TaskBoard,
    pub calls: Calls,
    pub paused: watch::Receiver<bool>,
    /// Hears that the task has started, and of a fault before the stop that follows it.
    pub news: watch::Sender<Option<Result<(), Fault>>>,
}

impl Launch {
    /// The part that goes to the task's own thread.
    pub fn for_thread(&self) -> TaskLaunch {
        TaskLaunch {
            id: self.id,
            config: self.config.clone(),
            settings: self.settings.clone(),
            board: self.board.clone(),
            secrets: self.services.resources.secrets.clone(),
            batch_limit: self.services.memory.batch_limit(),
            calls: self.calls.clone(),
            paused: self.paused.clone(),
        }
    }
}

pub(crate) struct Ending {
    pub fault: Option<Fault>,
    /// Whether the stored positions cover everything that may have reached the target.
    pub stored: bool,
}

impl From<Fault> for Ending {
    fn from(fault: Fault) -> Self {
        Self {
            fault: Some(fault),
            stored: false,
        }
    }
}

/// Tells the status topic which topics a task has used.
pub(crate) struct TopicTracker {
    services: Arc<Services>,
    task: Work,
    noted: HashSet<Arc<str>>,
}

impl TopicTracker {
    pub fn new(launch: &Launch) -> Self {
        Self {
            services: launch.services.clone(),
            task: Work::task(launch.config.name.as_str(), launch.id),
            noted: HashSet::new(),
        }
    }

    pub fn note(&mut self, topic: &Arc<str>) {
        if self.services.config.tracks_topics && self.noted.insert(topic.clone()) {
            self.services.statuses.note_topic(&self.task, topic);
        }
    }

    /// Call now and then, so that topics are recorded again after a reset.
    pub fn forget(&mut self) {
        self.noted.clear();
    }
}
