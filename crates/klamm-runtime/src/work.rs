//! The units that a group deals to its members.

use std::fmt;
use std::sync::Arc;

/// A connector's instance, or one of its tasks.
#[derive(Debug, Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Work {
    pub connector: Arc<str>,
    /// `None` for the instance.
    pub task: Option<usize>,
}

impl Work {
    pub fn instance(connector: impl Into<Arc<str>>) -> Self {
        Self {
            connector: connector.into(),
            task: None,
        }
    }

    pub fn task(connector: impl Into<Arc<str>>, id: usize) -> Self {
        Self {
            connector: connector.into(),
            task: Some(id),
        }
    }

    /// Reads `{connector}-{number}`, as keys spell a task.
    pub(crate) fn parse_task(text: &str) -> Option<Self> {
        let (connector, id) = text.rsplit_once('-')?;
        Some(Self::task(connector, id.parse().ok()?))
    }
}

impl fmt::Display for Work {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.task {
            None => write!(f, "connector {}", self.connector),
            Some(id) => write!(f, "task {}-{id}", self.connector),
        }
    }
}
