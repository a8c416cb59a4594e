//! A Java connector behind [`Connector`]. Its definitions and its validation go through [`examine`](crate::examine).

use std::sync::Arc;

use klamm_api::host::{Scope, connector_offsets};
use klamm_api::{
    Connector, ConnectorContext, Error, ExactlyOnce, Result, Settings, SourceOffset,
    SourcePartition, TopicPartition, async_trait,
};
use serde_json::{Value, json};
use tokio::task::spawn_local;
use tokio_util::task::AbortOnDropHandle;

use crate::{Handler, Hosts, Message, Opening, Session};

pub struct JavaConnector {
    hosts: Arc<Hosts>,
    class: String,
    scope: Scope,
    running: Option<Running>,
}

struct Running {
    session: Session,
    /// Fails the connector if its JVM ends between two calls.
    watch: AbortOnDropHandle<()>,
}

impl JavaConnector {
    /// Starts no JVM.
    pub fn new(hosts: &Arc<Hosts>, class: &str, scope: &Scope) -> Self {
        Self {
            hosts: hosts.clone(),
            class: class.into(),
            scope: scope.clone(),
            running: None,
        }
    }

    async fn open(&self, scope: &Scope, handler: impl Handler + 'static) -> Result<Session> {
        let opening = Opening {
            service: "connector",
            thread: match &scope.connector {
                Some(name) => format!("connector-thread-{name}"),
                None => "plugin-validation".into(),
            },
            args: json!({"class": self.class}),
        };
        Session::open(&self.hosts, scope, opening, handler).await
    }

    /// Asks an instance that is never started. The settings also choose its version.
    async fn ask(&self, op: &str, settings: &Settings, offsets: Value) -> Result<Value> {
        let scope = Scope {
            settings: settings.clone(),
            ..self.scope.clone()
        };
        let request = json!({"settings": Value::from_iter(settings.iter()), "offsets": offsets});
        Ok(self.open(&scope, ()).await?.call(op, request).await?.json)
    }
}

#[async_trait(?Send)]
impl Connector for JavaConnector {
    async fn exactly_once(&mut self, settings: &Settings) -> Result<ExactlyOnce> {
        let support = self.ask("exactlyOnce", settings, Value::Null).await?;
        Ok(match support.as_str() {
            Some("SUPPORTED") => ExactlyOnce::Supported,
            Some("UNSUPPORTED") => ExactlyOnce::Unsupported,
            _ => ExactlyOnce::Undeclared,
        })
    }

    async fn defines_transactions(&mut self, settings: &Settings) -> Result<bool> {
        Ok(self
            .ask("definesTransactions", settings, Value::Null)
            .await?
            == true)
    }

    async fn alter_source_offsets(
        &mut self,
        settings: &Settings,
        offsets: &[(SourcePartition, Option<SourceOffset>)],
    ) -> Result<bool> {
        let parse = |json: &[u8]| serde_json::from_slice::<Value>(json).map_err(Error::new);
        let changes = offsets.iter().map(|(partition, offset)| {
            let offset = offset.as_ref().map(|own| parse(own.json())).transpose()?;
            Ok(json!([parse(partition.json())?, offset]))
        });
        let changes = changes.collect::<Result<_>>()?;
        Ok(self.ask("alterSource", settings, changes).await? == true)
    }

    async fn alter_sink_offsets(
        &mut self,
        settings: &Settings,
        offsets: &[(TopicPartition, Option<i64>)],
    ) -> Result<bool> {
        let change =
            |(own, offset): &(TopicPartition, _)| json!([&**own.topic(), own.partition(), offset]);
        let changes = offsets.iter().map(change).collect();
        Ok(self.ask("alterSink", settings, changes).await? == true)
    }

    async fn start(&mut self, settings: &Settings, context: ConnectorContext) -> Result<()> {
        let session = self.open(&self.scope, Context(context.clone())).await?;
        let watched = session.clone();
        let watch = spawn_local(async move { context.fail(watched.lost().await) });
        let watch = AbortOnDropHandle::new(watch);
        let running = self.running.insert(Running { session, watch });
        let request = json!({"settings": Value::from_iter(settings.iter())});
        running.session.call("start", request).await.map(drop)
    }

    async fn task_settings(&mut self, _: &Settings, max_tasks: usize) -> Result<Vec<Settings>> {
        let running = self.running.as_ref();
        let running = running.ok_or_else(|| Error::new("the connector has not started"))?;
        let tasks = running
            .session
            .call("tasks", json!({"max": max_tasks}))
            .await?;
        // A null value reads like an absent one.
        let settings = |task: &Value| {
            let entries = task.as_object().into_iter().flatten();
            Settings::from_iter(entries.filter_map(|(key, value)| Some((key, value.as_str()?))))
        };
        Ok(tasks
            .json
            .as_array()
            .into_iter()
            .flatten()
            .map(settings)
            .collect())
    }

    async fn stop(&mut self) -> Result<()> {
        let Some(Running { session, watch }) = self.running.take() else {
            return Ok(());
        };
        drop(watch);
        session.finish().await
    }
}

/// Serves `InstanceContext`.
struct Context(ConnectorContext);

#[async_trait(?Send)]
impl Handler for Context {
    fn told(&self, op: &str, message: Message) {
        match op {
            "reconfigure" => self.0.reconfigure_tasks(),
            _ => self.0.fail(crate::error(&message.json)),
        }
    }

    /// Reads offsets. They and their partitions travel as JSON text, whose exact bytes count.
    async fn asked(&self, _op: &str, message: Message) -> Result<Message> {
        let texts: Vec<String> = serde_json::from_value(message.json).map_err(Error::new)?;
        let partition = |text: String| SourcePartition::from_json(text.into());
        let partitions = Vec::from_iter(texts.into_iter().map(partition));
        let offsets = connector_offsets(&self.0, &partitions).await?;
        let text = |own: SourceOffset| String::from_utf8_lossy(own.json()).into_owned();
        Ok(Value::from_iter(offsets.into_iter().map(|own| own.map(text))).into())
    }
}
