//! The connector: sees to the topic, and has one task.

use std::sync::Arc;
use std::time::Duration;

use klamm_api::host::Foreign;
use klamm_api::{
    Connector, ConnectorContext, Definition, Result, SettingError, Settings, SourceOffset,
    SourcePartition, async_trait,
};
use klamm_kafka::{Backoff, Client, NewTopic, ensure_topic};
use tokio::task::spawn_local;
use tokio_util::task::AbortOnDropHandle;

use super::{HeartbeatConfig, definitions, record};
use crate::Java;
use crate::source::validation::unreported;

#[derive(Default)]
pub struct MirrorHeartbeatConnector {
    java: Java,
    emits: bool,
    creating: Option<AbortOnDropHandle<()>>,
}

#[async_trait(?Send)]
impl Connector for MirrorHeartbeatConnector {
    fn lend(&mut self, java: Arc<dyn Foreign>) {
        self.java = Some(java);
    }

    fn definitions(&self) -> Vec<Definition> {
        definitions::all()
    }

    async fn validate(&mut self, settings: &Settings) -> Result<Vec<SettingError>> {
        let mistake = HeartbeatConfig::load(settings, &self.java).await.err();
        let mistake = mistake.and_then(|error| unreported(&definitions::all(), settings, error));
        Ok(Vec::from_iter(mistake))
    }

    /// Anything may be removed, so that a malformed entry can be cleaned up.
    async fn alter_source_offsets(
        &mut self,
        _settings: &Settings,
        offsets: &[(SourcePartition, Option<SourceOffset>)],
    ) -> Result<bool> {
        for (partition, offset) in offsets {
            (offset.iter()).try_for_each(|offset| record::check(partition, offset))?;
        }
        Ok(true)
    }

    /// Waits for the first answer about the topic, lest the task's first write create it with a broker's defaults.
    async fn start(&mut self, settings: &Settings, context: ConnectorContext) -> Result<()> {
        let config = HeartbeatConfig::load(settings, &self.java).await?;
        self.emits = config.interval.is_some();
        let (admin, topic) = (Client::new(config.admin), config.topic);
        if !create(&admin, &topic, &context).await {
            self.creating = Some(AbortOnDropHandle::new(spawn_local(async move {
                let mut backoff = Backoff::new(Duration::from_secs(1), Duration::from_secs(30));
                loop {
                    tokio::time::sleep(backoff.delay()).await;
                    if create(&admin, &topic, &context).await {
                        break;
                    }
                }
            })));
        }
        Ok(())
    }

    async fn task_settings(&mut self, settings: &Settings, _max: usize) -> Result<Vec<Settings>> {
        Ok(Vec::from_iter(self.emits.then(|| settings.clone())))
    }

    async fn stop(&mut self) -> Result<()> {
        self.creating = None;
        Ok(())
    }
}

/// Says whether the topic exists now. Whatever prevents that is the connector's problem for as long as it lasts.
async fn create(admin: &Client, topic: &NewTopic, context: &ConnectorContext) -> bool {
    let report = |error: &klamm_kafka::Error| {
        context.set_problems(vec![format!(
            "cannot create the topic {}: {error}",
            topic.name
        )])
    };
    // The creation outwaits a cluster that is down, and does not say so.
    let _ = admin.metadata(&[]).await.inspect_err(report);
    let created = ensure_topic(admin, topic).await.inspect_err(report);
    created.map(|_| context.set_problems(Vec::new())).is_ok()
}
