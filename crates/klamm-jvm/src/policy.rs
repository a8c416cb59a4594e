//! A mirror's Java replication policy and filters.

use std::sync::Arc;
use std::time::Instant;

use klamm_api::host::{MirrorClasses, Question, Scope, thrown};
use klamm_api::{Error, Result, Settings, async_trait};
use serde_json::{Value, json};
use tokio::sync::{Mutex, oneshot};

use crate::{Blocking, Hosts, Opening};

/// Keeps a frame small, and gives each call the whole deadline.
const QUESTIONS_PER_CALL: usize = 10_000;

pub(crate) struct JavaMirrorClasses(Arc<Mutex<Link>>);

struct Link {
    hosts: Arc<Hosts>,
    scope: Scope,
    service: Option<Blocking>,
}

impl JavaMirrorClasses {
    pub fn new(hosts: &Arc<Hosts>, settings: &Settings) -> Self {
        Self(Arc::new(Mutex::new(Link {
            hosts: hosts.clone(),
            scope: Scope {
                settings: settings.clone(),
                ..Scope::default()
            },
            service: None,
        })))
    }

    /// Waits on a thread of its own, so that the caller can copy records meanwhile, and stop at any time.
    async fn call(&self, op: &'static str, request: Value) -> Result<Value> {
        let (mut link, (answer, answered)) =
            (self.0.clone().lock_owned().await, oneshot::channel());
        let thread = std::thread::Builder::new().name("mirror-classes".into());
        thread.spawn(move || _ = answer.send(link.call(op, request)))?;
        let outcome = answered.await.map_err(Error::new)?;
        outcome.map_err(|error| match thrown(&error) {
            Some(own) => Error::new(format!("{}: {}", own.class, own.message)),
            None => error,
        })
    }
}

impl Link {
    fn call(&mut self, op: &str, request: Value) -> Result<Value> {
        let began = Instant::now();
        let service = self.service()?;
        let mut reply = service.call(op, request.clone());
        // All flows share a JVM, which may have ended through another's fault.
        if service.is_broken() && began.elapsed() < self.hosts.settings.call_timeout {
            reply = self.service()?.call(op, request);
        }
        Ok(reply?.json)
    }

    fn service(&mut self) -> Result<&mut Blocking> {
        let open = || {
            let opening = Opening {
                service: "policy",
                thread: "mirror-classes".into(),
                args: Value::Null,
            };
            Blocking::open(&self.hosts, &self.scope, opening)
        };
        let held = self.service.take().filter(|own| !own.is_broken());
        let service = held.map_or_else(open, Ok)?;
        Ok(self.service.insert(service))
    }
}

#[async_trait]
impl MirrorClasses for JavaMirrorClasses {
    async fn load(&self, setting: &str) -> Result<()> {
        self.call("load", setting.into()).await.map(drop)
    }

    async fn ask(&self, questions: &[Question]) -> Result<Vec<Option<String>>> {
        let mut answers = Vec::new();
        for some in questions.chunks(QUESTIONS_PER_CALL) {
            let request = (some.iter()).map(|own| json!([own.setting, own.method, own.arguments]));
            let reply = self.call("ask", request.collect()).await?;
            answers.extend(serde_json::from_value::<Vec<_>>(reply).map_err(Error::new)?);
        }
        Ok(answers)
    }
}
