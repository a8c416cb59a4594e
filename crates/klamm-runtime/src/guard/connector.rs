//! A connector instance behind the guard.

use std::sync::Arc;
use std::time::Duration;

use klamm_api::{ConnectorContext, Settings};
use tokio::sync::mpsc;
use tokio_util::sync::{CancellationToken, DropGuard};

use super::calls::{Deadlines, Owned};
use super::thread::PluginThread;
use super::{Calls, Fault, Guard};
use crate::config::ConnectorConfig;

/// Each task has a thread and connections of its own.
const MOST_TASKS: usize = 10_000;

/// Dropping it tells the connector to stop, without waiting.
pub(crate) struct GuardedConnector {
    thread: PluginThread,
    calls: Calls,
    deadline: Duration,
    requests: mpsc::Sender<()>,
    answers: mpsc::Receiver<Vec<Settings>>,
    stop: DropGuard,
}

impl Guard {
    /// Builds and starts the connector, and then asks it for its tasks. `calls` shows how far that has come.
    pub fn start_connector(
        &self,
        config: Arc<ConnectorConfig>,
        context: ConnectorContext,
        calls: Calls,
    ) -> Result<GuardedConnector, Fault> {
        let (requests, mut asked) = mpsc::channel(1);
        let (answer, answers) = mpsc::channel(1);
        let (registry, own_calls, stop) = (
            self.registry.scoped(config.scope(None)),
            calls.clone(),
            CancellationToken::new(),
        );
        let stopping = stop.clone();
        let thread =
            self.threads
                .spawn(&format!("connector-{}", config.name), async move || {
                    let calls = own_calls;
                    let mut connector = Owned::new(&calls, || registry.connector(&config.class))?;
                    let serve = async {
                        calls
                            .call_async("start", async || {
                                connector.start(&config.settings, context).await
                            })
                            .await?;
                        loop {
                            let tasks = calls
                                .call_async("task_settings", async || {
                                    connector
                                        .task_settings(&config.settings, config.max_tasks)
                                        .await
                                })
                                .await?;
                            check_count(&config, tasks.len())?;
                            if answer.send(tasks).await.is_err() || asked.recv().await.is_none() {
                                return Ok(());
                            }
                        }
                    };
                    let served = stopping.run_until_cancelled(serve).await.unwrap_or(Ok(()));
                    let stopped = calls
                        .call_async("stop", async || connector.stop().await)
                        .await;
                    served.and(stopped).and(connector.close())
                })?;
        Ok(GuardedConnector {
            thread,
            calls,
            deadline: self.deadline,
            requests,
            answers,
            stop: stop.drop_guard(),
        })
    }
}

fn check_count(config: &ConnectorConfig, made: usize) -> Result<(), Fault> {
    let (most, limit) = match config.enforces_max_tasks && config.max_tasks < MOST_TASKS {
        true => (config.max_tasks, "its tasks.max"),
        false => (MOST_TASKS, "the limit for one connector"),
    };
    match made > most {
        true => Err(Fault::Runtime(format!(
            "The connector {} has generated {made} tasks, which is greater than {most}, {limit}",
            config.name
        ))),
        false => Ok(()),
    }
}

impl GuardedConnector {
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
                () = tokio::time::sleep(Duration::from_secs(1)) => self.calls.overdue(Deadlines::new(self.deadline, None)).map_or(Ok(()), Err)?,
            }
        }
    }

    pub async fn stop(self, grace: Duration) -> Result<(), Fault> {
        drop(self.stop);
        self.thread.join(grace, &self.calls).await
    }
}
