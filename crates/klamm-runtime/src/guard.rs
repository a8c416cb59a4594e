//! The plugin guard, the only caller of plugin code.
//!
//! Plugins are built, called and dropped on threads of their own, and the rest of the runtime holds only
//! channels to those threads. The registry's factories are private to this module and what they build is not
//! `Send`, so no other code can reach a plugin. A plugin that does not stop is abandoned: its channels are
//! closed, so nothing that it does afterwards has any effect.

mod connector;
mod registry;
mod task;
mod thread;

pub(crate) use self::connector::GuardedConnector;
pub use self::registry::Registry;
pub(crate) use self::task::{Command, GuardedTask, TaskEvent};
pub(crate) use self::thread::{Calls, Fault};

/// How long a call may run, other than `start` and `poll`, which may rightly take hours.
const CALL_DEADLINE: std::time::Duration = std::time::Duration::from_secs(30);
