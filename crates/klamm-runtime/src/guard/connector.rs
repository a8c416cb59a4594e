//! A connector instance behind the guard.

use std::sync::Arc;
use std::time::Duration;

use klamm_api::{ConnectorContext, Settings};
use tokio::sync::mpsc;
use tokio_util::sync::{CancellationToken, DropGuard};

use super::thread::PluginThread;
use super::{Calls, Fault, Registry};
use crate::ConnectorConfig;

/// Dropping it tells the connector to stop, without waiting.
pub(crate) struct GuardedConnector {
    thread: PluginThread,
    calls: Calls,
    requests: mpsc::Sender<()>,
    answers: mpsc::Receiver<Vec<Settings>>,
    stop: DropGuard,
}

impl GuardedConnector {
    /// Builds and starts the connector, and then asks it for its tasks.
    pub fn spawn(
        registry: Arc<Registry>,
        config: Arc<ConnectorConfig>,
        context: ConnectorContext,
    ) -> Result<Self, Fault> {
        let (requests, mut asked) = mpsc::channel(1);
        let (answer, answers) = mpsc::channel(1);
        let (calls, stop) = (Calls::default(), CancellationToken::new());
        let (own_calls, stopping) = (calls.clone(), stop.clone());
        let thread = PluginThread::spawn(&format!("connector-{}", config.name), async move || {
            let calls = own_calls;
            let mut connector = calls.call("new", || registry.connector(&config.class))?;
            let serve = async {
                calls
                    .call_async("start", async || {
                        connector.start(&config.settings, context).await
                    })
                    .await?;
                loop {
                    let tasks = calls
                        .call_async("task_settings", async || {
                            connector.task_settings(config.max_tasks).await
                        })
                        .await?;
                    if tasks.len() > config.max_tasks {
                        let (made, most) = (tasks.len(), config.max_tasks);
                        return Err(Fault::Runtime(format!(
                            "the connector made {made} tasks, and tasks.max is {most}"
                        )));
                    }
                    if answer.send(tasks).await.is_err() || asked.recv().await.is_none() {
                        return Ok(());
                    }
                }
            };
            let served = stopping.run_until_cancelled(serve).await.unwrap_or(Ok(()));
            served.and(
                calls
                    .call_async("stop", async || connector.stop().await)
                    .await,
            )
        })?;
        Ok(Self {
            thread,
            calls,
            requests,
            answers,
            stop: stop.drop_guard(),
        })
    }

    /// Asks for the tasks again. Requests that pile up count as one.
    pub fn ask(&self) {
        let _ = self.requests.try_send(());
    }

    /// The next list of task settings. Cancel safe.
    pub async fn tasks(&mut self) -> Result<Vec<Settings>, Fault> {
        loop {
            tokio::select! {
                Some(tasks) = self.answers.recv() => return Ok(tasks),
                ended = self.thread.ended() => return Err(ended.err().unwrap_or_else(Fault::vanished)),
                () = tokio::time::sleep(Duration::from_secs(1)) => self.calls.overdue().map_or(Ok(()), Err)?,
            }
        }
    }

    pub async fn stop(self, grace: Duration) -> Result<(), Fault> {
        drop(self.stop);
        self.thread.join(grace, &self.calls).await
    }
}
