//! The plugin guard, the only caller of plugin code.
//!
//! Plugins are built, called and dropped on threads of their own, and the rest of the runtime holds only
//! channels to those threads. The registry's factories are private to this module and what they build is not
//! `Send`, so no other code can reach a plugin. A plugin that does not stop is abandoned: its channels are
//! closed, so nothing that it does afterwards has any effect.

mod calls;
mod chain;
mod connector;
mod driver;
mod inspect;
mod opened;
mod outbound;
mod provider;
mod registry;
mod sink;
mod task;
mod thread;
mod tolerance;

use std::sync::Arc;
use std::time::Duration;

use klamm_api::Settings;
use klamm_api::host::Scope;

pub(crate) use self::calls::{Calls, Fault};
pub(crate) use self::opened::explain;
pub(crate) use self::outbound::Lot;
pub(crate) use self::provider::ProviderConfig;
pub use self::provider::resolve_file;
pub use self::registry::{ForeignPlugin, PLUGIN_VERSION, PluginKind, Registry};
pub(crate) use self::sink::{GuardedSink, Letters, SinkEvent};
pub(crate) use self::task::{Command, GuardedTask, TaskEvent, TaskLaunch};
pub(crate) use self::thread::Threads;
pub(crate) use self::tolerance::Origin;

/// The way to a worker's plugins.
#[derive(Clone)]
pub(crate) struct Guard {
    registry: Arc<Registry>,
    threads: Threads,
    /// How long a call may run, other than `start`, `poll` and `put`, which may rightly take hours.
    deadline: Duration,
}

impl Guard {
    pub fn new(registry: Arc<Registry>, threads: Threads, deadline: Duration) -> Self {
        Self {
            registry,
            threads,
            deadline,
        }
    }

    /// The guard for the plugins of one connector, or of one of its tasks.
    pub fn scoped(&self, scope: Scope) -> Self {
        Self {
            registry: Arc::new(self.registry.scoped(scope)),
            ..self.clone()
        }
    }

    /// The same for single calls about a connector of this class.
    pub fn about(&self, class: &str, settings: &Settings) -> Self {
        self.scoped(Scope {
            class: Some(class.into()),
            settings: settings.clone(),
            ..Scope::default()
        })
    }
}
