//! Java plugins in child JVMs, behind `klamm-api`'s traits. Internal to Klamm, with no stable API.
//!
//! Each Java object lives in a *session*: a socket of its own, and a thread in a JVM. Whoever gives up on a session
//! starts a countdown, at whose end the JVM is killed unless it has confirmed that the session's threads have ended.

mod blocking;
mod connector;
mod data;
pub mod discovery;
mod examine;
mod frame;
mod hosts;
mod logs;
mod policy;
mod process;
mod provider;
mod session;
mod settings;
mod sink;
mod source;
mod stage;
mod thrown;
mod toolchain;
pub mod wire;

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use klamm_api::host::{Examined, Foreign, MirrorClasses, Scope, Subject};
use klamm_api::{
    ConfigProvider, Connector, Converter, Predicate, Result, SinkTask, SourceTask, Transform,
};

pub use self::blocking::Blocking;
pub use self::frame::{MAX_FRAME_BYTES, Message};
pub use self::hosts::{Hosts, Opening};
pub use self::logs::LOG_TARGET;
pub use self::session::{Handler, Session};
pub use self::settings::JavaSettings;
pub use self::thrown::error;
pub use self::toolchain::Toolchain;

/// The call that ends a session. No service has an operation of this name.
const CLOSE: &str = "$close";

/// The Java plugins of one process.
pub struct Java(pub Arc<Hosts>);

impl Foreign for Java {
    fn connector(&self, class: &str, scope: &Scope) -> Result<Box<dyn Connector>> {
        Ok(Box::new(connector::JavaConnector::new(
            &self.0, class, scope,
        )))
    }

    fn source_task(&self, _class: &str, scope: &Scope) -> Result<Box<dyn SourceTask>> {
        Ok(Box::new(source::JavaSource::new(&self.0, scope)))
    }

    fn sink_task(&self, _class: &str, scope: &Scope) -> Result<Box<dyn SinkTask>> {
        Ok(Box::new(sink::JavaSink::new(&self.0, scope)))
    }

    fn converter(&self, class: &str, scope: &Scope) -> Result<Box<dyn Converter>> {
        Ok(Box::new(stage::JavaConverter::new(&self.0, class, scope)))
    }

    fn transform(&self, class: &str, scope: &Scope) -> Result<Box<dyn Transform>> {
        Ok(Box::new(stage::JavaTransform::new(&self.0, class, scope)))
    }

    fn predicate(&self, class: &str, scope: &Scope) -> Result<Box<dyn Predicate>> {
        Ok(Box::new(stage::JavaPredicate::new(&self.0, class, scope)))
    }

    fn provider(&self, class: &str, scope: &Scope) -> Result<Box<dyn ConfigProvider>> {
        Ok(Box::new(provider::JavaProvider::new(&self.0, class, scope)))
    }

    fn examine(
        &self,
        subject: &Subject,
        scope: &Scope,
        settings: Option<&klamm_api::Settings>,
    ) -> Result<Examined> {
        examine::examine(&self.0, subject, scope, settings)
    }

    fn mirror_classes(&self, settings: &klamm_api::Settings) -> Box<dyn MirrorClasses> {
        Box::new(policy::JavaMirrorClasses::new(&self.0, settings))
    }

    fn was_killed(&self, connector: &str, since: Instant) -> bool {
        self.0.was_killed(connector, since)
    }
}

/// Locks a mutex whose data stays usable whatever a panicking holder was doing.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
