//! Java sink tasks. The runtime hands them plain bytes, and their JVM runs the chain.

mod context;
mod wire;

use std::rc::Rc;
use std::sync::Arc;

use klamm_api::host::{ForeignSinkHost, Scope, foreign_sink_host};
use klamm_api::{
    Error, Offsets, Result, Settings, SinkContext, SinkRecord, SinkTask, TopicPartition,
    async_trait,
};
use serde_json::{Map, Value, json};
use tokio::task::JoinSet;

use self::context::Context;
use crate::{Hosts, Message, Opening, Session};

pub(crate) struct JavaSink {
    hosts: Arc<Hosts>,
    scope: Scope,
    session: Option<Session>,
    /// Dropping it ends the watch, which holds the session open.
    watch: JoinSet<()>,
}

impl JavaSink {
    pub fn new(hosts: &Arc<Hosts>, scope: &Scope) -> Self {
        Self {
            hosts: hosts.clone(),
            scope: scope.clone(),
            session: None,
            watch: JoinSet::new(),
        }
    }

    async fn call(&self, op: &'static str, message: impl Into<Message>) -> Result<Message> {
        let session = self.session.as_ref();
        let session = session.ok_or_else(|| Error::new("the task has not started"))?;
        session.call(op, message.into()).await
    }
}

/// Passes on what neither side would learn from a call: that the task is to stop, or that its JVM is gone.
async fn watch(session: Session, host: Rc<dyn ForeignSinkHost>) {
    let halt = async {
        host.halted().await;
        let _ = session.tell("control", "halt", Message::default()).await;
    };
    tokio::join!(halt, async { host.fail(session.lost().await) });
}

#[async_trait(?Send)]
impl SinkTask for JavaSink {
    async fn start(&mut self, settings: &Settings, context: SinkContext) -> Result<()> {
        let host = foreign_sink_host(&context)
            .ok_or_else(|| Error::new("a Java sink task runs only in a worker"))?;
        let settings = settings.iter().map(|(key, text)| (key.into(), text.into()));
        let name = self.scope.connector.as_deref().unwrap_or_default();
        let opening = Opening {
            service: "sink",
            thread: format!("task-thread-{name}-{}", self.scope.task.unwrap_or(0)),
            args: json!({
                "taskSettings": settings.collect::<Map<String, Value>>(),
                "takesReports": host.takes_reports(),
            }),
        };
        let session =
            Session::open(&self.hosts, &self.scope, opening, Context(host.clone())).await?;
        self.watch.spawn_local(watch(session.clone(), host));
        self.session = Some(session);
        self.call("start", Message::default()).await.map(drop)
    }

    async fn open(&mut self, partitions: &[TopicPartition]) -> Result<()> {
        let partitions = wire::write_partitions(partitions);
        self.call("open", partitions).await.map(drop)
    }

    async fn put(&mut self, records: &[SinkRecord]) -> Result<()> {
        let message = Message {
            json: Value::Null,
            bytes: wire::write_records(records)?,
        };
        self.call("put", message).await.map(drop)
    }

    async fn pre_commit(&mut self, offsets: Offsets) -> Result<Offsets> {
        let vouched = self
            .call("preCommit", wire::write_offsets(&offsets))
            .await?;
        wire::read_offsets(&vouched.json)
    }

    async fn close(&mut self, partitions: &[TopicPartition]) -> Result<()> {
        let partitions = wire::write_partitions(partitions);
        self.call("close", partitions).await.map(drop)
    }

    async fn stop(&mut self) -> Result<()> {
        self.watch.abort_all();
        match self.session.take() {
            Some(session) => session.finish().await,
            None => Ok(()),
        }
    }
}
