//! A Java source task. Its transforms and converters run in its JVM, so only bytes come from there.

mod feedback;
mod polls;
mod requests;

use std::cell::Cell;
use std::rc::Rc;
use std::sync::Arc;

use klamm_api::host::{Boundaries, Chained, Scope, boundaries};
use klamm_api::{
    Error, Feedback, Output, Result, Settings, SourceContext, SourceTask, async_trait,
};
use serde_json::{Map, Value, json};
use tokio::sync::mpsc;

use self::feedback::JavaFeedback;
use self::polls::Polls;
use self::requests::Requests;
use crate::{Hosts, Message, Opening, Session};

/// The JVM has its next request in hand when a poll returns, and goes on while the worker packs the records.
const POLLS_AHEAD: usize = 2;
/// What waits here is outside the worker's budget, so after a poll of this size none is asked for ahead.
const LARGE_POLL_BYTES: usize = 8 << 20;

pub(crate) struct JavaSource {
    hosts: Arc<Hosts>,
    scope: Scope,
    running: Option<Running>,
}

struct Running {
    session: Session,
    /// What the JVM tells of the polls that were asked for, which bounds it.
    news: mpsc::UnboundedReceiver<(String, Message)>,
    asked: usize,
    /// Of the last poll.
    bytes: usize,
    is_winding_down: Rc<Cell<bool>>,
    polls: Polls,
    feedback: Option<JavaFeedback>,
}

impl JavaSource {
    pub fn new(hosts: &Arc<Hosts>, scope: &Scope) -> Self {
        Self {
            hosts: hosts.clone(),
            scope: scope.clone(),
            running: None,
        }
    }
}

#[async_trait(?Send)]
impl SourceTask for JavaSource {
    async fn start(&mut self, settings: &Settings, context: SourceContext) -> Result<()> {
        let connector = self.scope.connector.as_deref().unwrap_or_default();
        let opening = Opening {
            service: "source",
            thread: format!("task-thread-{connector}-{}", self.scope.task.unwrap_or(0)),
            args: json!({}),
        };
        let boundaries = boundaries(&context);
        let (outlet, news) = mpsc::unbounded_channel();
        let requests = Requests { context, outlet };
        let session = Session::open(&self.hosts, &self.scope, opening, requests).await?;
        // Kept at once, so that a start that fails or is cancelled is followed by a stop.
        let running = self.running.insert(Running {
            session: session.clone(),
            news,
            asked: 0,
            bytes: 0,
            is_winding_down: Rc::default(),
            polls: Polls::default(),
            feedback: None,
        });
        let settings: Map<_, _> = (settings.iter())
            .map(|(key, value)| (key.to_string(), Value::from(value)))
            .collect();
        let start = json!({
            "settings": settings,
            "boundaries": match boundaries {
                None => "none",
                Some(Boundaries::Poll) => "poll",
                Some(Boundaries::Interval(_)) => "interval",
                Some(Boundaries::Connector) => "connector",
            },
        });
        let started = session.call("start", start).await?;
        running.feedback = Some(JavaFeedback {
            session,
            listens: started.json["listens"] == true,
            is_atomic: boundaries.is_some(),
            is_winding_down: running.is_winding_down.clone(),
        });
        Ok(())
    }

    fn feedback(&mut self) -> Option<Box<dyn Feedback>> {
        Some(Box::new(self.running.as_mut()?.feedback.take()?))
    }

    async fn poll(&mut self) -> Result<Output> {
        let running = self.running.as_mut();
        let running = running.ok_or_else(|| Error::new("the task has not started"))?;
        running.poll().await.map(Output::Chained)
    }

    async fn stop(&mut self) -> Result<()> {
        let Some(running) = self.running.take() else {
            return Ok(());
        };
        feedback::wind_down(&running.session).await;
        running.session.finish().await
    }
}

impl Running {
    async fn poll(&mut self) -> Result<Chained> {
        let is_large = std::mem::take(&mut self.bytes) >= LARGE_POLL_BYTES;
        let wanted = if is_large { 1 } else { POLLS_AHEAD };
        while self.asked < wanted && !self.is_winding_down.get() {
            self.session.tell("", "poll", Message::default()).await?;
            self.asked += 1;
        }
        while self.asked > 0 {
            let (op, message) = tokio::select! {
                biased;
                Some(news) = self.news.recv() => news,
                error = self.session.lost() => return Err(error),
            };
            self.bytes += message.bytes.len();
            if op == "piece" {
                self.polls.add(message)?;
                continue;
            }
            self.asked -= 1;
            return match op.as_str() {
                "polled" => self.polls.finish(message),
                "ended" => break,
                "retry" => Err(Error::retriable(crate::error(&message.json))),
                // The records of that poll are gone, so even a failure that might pass is final.
                _ => Err(Error::new(crate::error(&message.json))),
            };
        }
        Ok(Chained {
            is_last: true,
            ..Chained::default()
        })
    }
}
