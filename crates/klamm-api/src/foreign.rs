//! Plugins that live in another process, behind the same traits.

use std::time::Instant;

use async_trait::async_trait;

use crate::examined::{Examined, Subject};
use crate::{
    ConfigProvider, Connector, Converter, Predicate, Result, Settings, SinkTask, SourceTask,
    Transform,
};

/// What a plugin is built for.
#[derive(Debug, Clone, Default)]
pub struct Scope {
    /// The connector that runs it. `None` for a single call, as in a validation.
    pub connector: Option<String>,
    pub task: Option<usize>,
    /// The connector's class. A plugin that it brings along goes before any other of that name.
    pub class: Option<String>,
    /// Whether that class is a sink's. The registry fills this in.
    pub is_sink: bool,
    /// The connector's resolved settings, with the worker's converters and each stage's full class.
    pub settings: Settings,
}

/// Builds the stand-ins for such plugins, on the thread that is to call them.
pub trait Foreign: Send + Sync {
    fn connector(&self, class: &str, scope: &Scope) -> Result<Box<dyn Connector>>;
    /// `class` is the connector's, for both kinds of task.
    fn source_task(&self, class: &str, scope: &Scope) -> Result<Box<dyn SourceTask>>;
    fn sink_task(&self, class: &str, scope: &Scope) -> Result<Box<dyn SinkTask>>;
    fn converter(&self, class: &str, scope: &Scope) -> Result<Box<dyn Converter>>;
    fn transform(&self, class: &str, scope: &Scope) -> Result<Box<dyn Transform>>;
    fn predicate(&self, class: &str, scope: &Scope) -> Result<Box<dyn Predicate>>;
    fn provider(&self, class: &str, scope: &Scope) -> Result<Box<dyn ConfigProvider>>;
    /// A plugin's definitions and, if there are settings, its judgement of those.
    fn examine(
        &self,
        subject: &Subject,
        scope: &Scope,
        settings: Option<&Settings>,
    ) -> Result<Examined>;
    /// The classes that a mirror connector's settings name. This alone starts no process.
    fn mirror_classes(&self, settings: &Settings) -> Box<dyn MirrorClasses>;
    /// Whether the connector's process was killed since then, so that a fault in its work is likely not its own.
    fn was_killed(&self, connector: &str, since: Instant) -> bool;
}

/// One call to a mirror's replication policy, or to one of its filters.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Question {
    /// The key that names the class.
    pub setting: &'static str,
    pub method: &'static str,
    pub arguments: Vec<String>,
}

/// The replication policy and the filters of one mirror connector. No call blocks its thread, and each has a deadline.
#[async_trait]
pub trait MirrorClasses: Send + Sync {
    /// Builds and configures the class that `setting` names.
    async fn load(&self, setting: &str) -> Result<()>;
    /// What each call returns, as text.
    async fn ask(&self, questions: &[Question]) -> Result<Vec<Option<String>>>;
}

/// The exception behind an error.
#[derive(Debug, Clone)]
pub struct Thrown {
    pub class: String,
    pub message: String,
    /// Connect's name for the stage that threw it, such as `VALUE_CONVERTER`, and that plugin's class.
    pub stage: Option<(String, String)>,
}

/// A stage whose calls cost less together. Each is made twice: once to ask, and once for its result.
pub trait Batching {
    /// Until [`send`](Self::send), each call is only noted, and fails. All must be of one method.
    fn gather(&mut self);

    /// Returns how many of those calls were made. The caller repeats them in order, up to the first failure.
    fn send(&mut self) -> usize;
}
