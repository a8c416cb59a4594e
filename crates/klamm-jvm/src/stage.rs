//! The Java converters, transforms and predicates of a native connector. Their calls go to its JVM in batches.

mod converter;
mod transform;

use std::collections::VecDeque;
use std::sync::Arc;

use klamm_api::host::{Batching, Scope, Thrown, with_thrown};
use klamm_api::{Bytes, Error, Result, Settings};
use serde_json::{Value, json};

pub(crate) use self::converter::JavaConverter;
pub(crate) use self::transform::{JavaPredicate, JavaTransform};
use crate::data::{Decoder, Encoder, Schemas};
use crate::wire::{Reader, Writer};
use crate::{Blocking, Hosts, Message, Opening};

const VERSION: &str = "plugin.version";
/// A batch takes no more calls once it has this much.
const BATCH_BYTES: usize = 4 << 20;

#[derive(Default)]
struct Requests {
    op: &'static str,
    bytes: Writer,
    /// One could not be written, so Java would miss some of the schemas.
    is_spoilt: bool,
}

/// One Java object, which exists once it is configured.
struct Stage {
    hosts: Arc<Hosts>,
    class: String,
    scope: Scope,
    service: Option<Blocking>,
    schemas: Schemas,
    /// After a failure, one side may know a schema that the other does not.
    are_schemas_stale: bool,
    gathered: Option<Requests>,
    replies: VecDeque<Result<Bytes>>,
}

impl Stage {
    fn new(hosts: &Arc<Hosts>, class: &str, scope: &Scope) -> Self {
        Self {
            hosts: hosts.clone(),
            class: class.into(),
            scope: scope.clone(),
            service: None,
            schemas: Schemas::default(),
            are_schemas_stale: false,
            gathered: None,
            replies: VecDeque::new(),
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
        op: &'static str,
        write: impl FnOnce(&mut Encoder<'_>) -> Result<()>,
        read: impl FnOnce(&mut Decoder<'_>) -> Result<T>,
    ) -> Result<T> {
        if let Some(mut requests) = self.gathered.take() {
            if requests.bytes.size() < BATCH_BYTES {
                requests.is_spoilt |= self.add(&mut requests, op, write).is_err();
            }
            self.gathered = Some(requests);
            return Err(Error::new("the call is only noted"));
        }
        if self.replies.is_empty() {
            let mut one = Requests::default();
            self.add(&mut one, op, write)?;
            self.cross(one);
        }
        let silence = || Err(fatal(&Error::new("Java has not answered a call")));
        let reply = self.replies.pop_front().unwrap_or_else(silence);
        let result = reply.and_then(|bytes| read(&mut Decoder::new(&mut self.schemas, bytes)));
        if result.is_err() {
            self.replies.clear();
            self.are_schemas_stale = true;
        }
        result
    }

    fn add(
        &mut self,
        requests: &mut Requests,
        op: &'static str,
        write: impl FnOnce(&mut Encoder<'_>) -> Result<()>,
    ) -> Result<()> {
        let clears =
            requests.bytes.size() == 0 && (self.are_schemas_stale || self.schemas.is_full());
        if clears {
            (self.schemas, self.are_schemas_stale) = (Schemas::default(), false);
        }
        let mut request = Encoder::new(&mut self.schemas);
        request.flag(clears);
        write(&mut request).inspect_err(|_| self.are_schemas_stale = true)?;
        requests.op = op;
        requests.bytes.bytes(Some(&request.finish()));
        Ok(())
    }

    /// Leaves the replies to the first of the requests in `self.replies`. Only the last can be a failure.
    fn cross(&mut self, requests: Requests) {
        let crossed = self.exchange(requests).and_then(|reply| {
            let mut all = Reader::new(reply.bytes);
            while !all.is_empty() {
                self.replies.push_back(Ok(all.bytes()?.unwrap_or_default()));
            }
            match reply.json.is_object() {
                true => Err(crate::error(&reply.json)),
                false => Ok(()),
            }
        });
        self.replies.extend(crossed.err().map(Err));
    }

    fn exchange(&mut self, requests: Requests) -> Result<Message> {
        let unconfigured = || Error::new(format!("{} is not configured", self.class));
        let service = self.service.as_mut().ok_or_else(unconfigured)?;
        let (json, bytes) = (Value::Null, requests.bytes.finish());
        match service.call(requests.op, Message { json, bytes }) {
            Err(error) if service.is_broken() => Err(fatal(&error)),
            reply => reply,
        }
    }
}

impl Batching for Stage {
    fn gather(&mut self) {
        self.gathered = Some(Requests::default());
    }

    fn send(&mut self) -> usize {
        let requests = self.gathered.take().unwrap_or_default();
        if requests.is_spoilt {
            self.are_schemas_stale = true;
        } else if requests.bytes.size() > 0 {
            self.cross(requests);
            // Java answers none if it cannot read them all.
            self.are_schemas_stale |= self.replies.is_empty();
        }
        self.replies.len()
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
