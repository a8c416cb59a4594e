//! The Java converters, transforms and predicates of a native connector. Each call is one trip to its JVM.

mod converter;
mod transform;

use std::sync::Arc;

use klamm_api::host::{Scope, Thrown, with_thrown};
use klamm_api::{Error, Result, Settings};
use serde_json::{Value, json};

pub(crate) use self::converter::JavaConverter;
pub(crate) use self::transform::{JavaPredicate, JavaTransform};
use crate::data::{Decoder, Encoder, Schemas};
use crate::{Blocking, Hosts, Message, Opening};

const VERSION: &str = "plugin.version";

/// One Java object, which exists once it is configured.
struct Stage {
    hosts: Arc<Hosts>,
    class: String,
    scope: Scope,
    service: Option<Blocking>,
    /// `None` after a failure, since one side may then know a schema that the other does not.
    schemas: Option<Schemas>,
}

impl Stage {
    fn new(hosts: &Arc<Hosts>, class: &str, scope: &Scope) -> Self {
        Self {
            hosts: hosts.clone(),
            class: class.into(),
            scope: scope.clone(),
            service: None,
            schemas: None,
        }
    }

    fn configure(
        &mut self,
        service: &'static str,
        is_key: bool,
        settings: &Settings,
    ) -> Result<()> {
        let config = settings.iter().filter(|(key, _)| *key != VERSION);
        let thread = match (&self.scope.connector, self.scope.task) {
            (Some(name), Some(task)) => format!("task-thread-{name}-{task}"),
            _ => "plugin-validation".into(),
        };
        let args = json!({
            "class": self.class,
            "version": settings.text(VERSION),
            "config": Value::from_iter(config),
            "isKey": is_key,
            "isSink": self.scope.is_sink,
        });
        let opening = Opening {
            service,
            thread,
            args,
        };
        self.service = Some(Blocking::open(&self.hosts, &self.scope, opening)?);
        Ok(())
    }

    fn call<T>(
        &mut self,
        op: &str,
        write: impl FnOnce(&mut Encoder<'_>) -> Result<()>,
        read: impl FnOnce(&mut Decoder<'_>) -> Result<T>,
    ) -> Result<T> {
        let unconfigured = || Error::new(format!("{} is not configured", self.class));
        let service = self.service.as_mut().ok_or_else(unconfigured)?;
        let kept = self.schemas.take().filter(|own| !own.is_full());
        let (is_cleared, mut schemas) = (kept.is_none(), kept.unwrap_or_default());
        let mut request = Encoder::new(&mut schemas);
        request.flag(is_cleared);
        write(&mut request)?;
        let (json, bytes) = (Value::Null, request.finish());
        let reply = match service.call(op, Message { json, bytes }) {
            Err(error) if service.is_broken() => return Err(fatal(&error)),
            reply => reply?,
        };
        let result = read(&mut Decoder::new(&mut schemas, reply.bytes))?;
        self.schemas = Some(schemas);
        Ok(result)
    }
}

/// The loss of a JVM is no fault of a record. Like a Java `Error` it belongs to no stage, and so it ends the task.
fn fatal(error: &Error) -> Error {
    let thrown = Thrown {
        class: "java.lang.VirtualMachineError".into(),
        message: error.to_string(),
        stage: None,
    };
    with_thrown(Error::new(error), thrown)
}
