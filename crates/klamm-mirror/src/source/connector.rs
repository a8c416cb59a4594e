//! The connector: keeps the list of mirrored partitions current, deals it to tasks, and runs the syncs.

use std::sync::Arc;
use std::time::Duration;

use klamm_api::host::Foreign;
use klamm_api::{
    Connector, ConnectorContext, Definition, Error, ExactlyOnce, Result, SettingError, Settings,
    SourceOffset, SourcePartition, async_trait,
};
use klamm_kafka::{Backoff, Client, TopicPartition};
use tokio::sync::watch;
use tokio::task::spawn_local;
use tokio_util::task::AbortOnDropHandle;

use super::discovery::Discovery;
use super::problems::Problems;
use super::sync::{self, AclSync, ConfigSync, SyncsTopic};
use super::{Clients, assignment, definitions, validation};
use crate::{Java, MirrorConfig};

/// How soon a topic that is not ready on the target is tried again, whatever the refresh interval.
const RETRY_INTERVAL: Duration = Duration::from_secs(5);
const SYNCS_TOPIC_INTERVAL: Duration = Duration::from_secs(60);
const DISCOVERY: &str = "look for topics";

#[derive(Default)]
pub struct MirrorSourceConnector(Option<Started>, Java);

struct Started {
    rate: Option<usize>,
    partitions: watch::Receiver<Vec<TopicPartition>>,
    _jobs: Vec<AbortOnDropHandle<()>>,
}

#[async_trait(?Send)]
impl Connector for MirrorSourceConnector {
    fn lend(&mut self, java: Arc<dyn Foreign>) {
        self.1 = Some(java);
    }

    fn definitions(&self) -> Vec<Definition> {
        definitions::all()
    }

    async fn validate(&mut self, settings: &Settings) -> Result<Vec<SettingError>> {
        Ok(Vec::from_iter(validation::mistake(settings, &self.1).await))
    }

    /// Otherwise the source's aborted records would be committed on the target.
    async fn exactly_once(&mut self, settings: &Settings) -> Result<ExactlyOnce> {
        Ok(match MirrorConfig::parse(settings) {
            Ok(config) if !config.read_committed => ExactlyOnce::Unsupported,
            // Validation reports any other mistake.
            _ => ExactlyOnce::Supported,
        })
    }

    async fn alter_source_offsets(
        &mut self,
        _settings: &Settings,
        offsets: &[(SourcePartition, Option<SourceOffset>)],
    ) -> Result<bool> {
        for (partition, offset) in offsets {
            validation::check_offset(partition, offset.as_ref())?;
        }
        Ok(true)
    }

    /// Waits for both clusters: an empty list of tasks would stop those of an earlier instance.
    async fn start(&mut self, settings: &Settings, context: ConnectorContext) -> Result<()> {
        let config = MirrorConfig::load(settings, &self.1).await?;
        if !config.enabled {
            return Ok(());
        }
        let clients = Clients::parse(&config, settings.required("name")?)?;
        let (rate, interval) = (config.max_bytes_per_second, config.refresh_interval);
        // Each job has connections of its own.
        let admins = || {
            (
                Client::new(clients.source_admin.clone()),
                Client::new(clients.target_admin.clone()),
            )
        };
        let (problems, (source, target)) = (Problems::new(context.clone()), admins());
        let mut discovery = Discovery::new(config.clone(), source, target);
        refresh(&mut discovery, &problems).await?;

        let (publish, partitions) = watch::channel(discovery.partitions());
        let mut jobs = Vec::new();
        if let Some(interval) = config.config_sync_interval {
            let (source, target) = admins();
            let job = ConfigSync {
                config: config.clone(),
                source,
                target,
                partitions: partitions.clone(),
            };
            jobs.push(sync::spawn(job, interval, problems.clone()));
        }
        if let Some(syncs) = &config.offset_syncs {
            let (source, target) = admins();
            let job = SyncsTopic {
                client: syncs.write_to.0.choose(source, target),
                topic: syncs.topic(),
            };
            jobs.push(sync::spawn(job, SYNCS_TOPIC_INTERVAL, problems.clone()));
        }
        if let Some(interval) = config.acl_sync_interval {
            let (source, target) = admins();
            let job = AclSync {
                config,
                source,
                target,
            };
            jobs.push(sync::spawn(job, interval, problems.clone()));
        }
        let work = spawn_local(keep_current(
            discovery,
            interval,
            publish,
            context.clone(),
            problems,
        ));
        let work = AbortOnDropHandle::new(work);
        let refreshing = spawn_local(async move {
            if let Err(error) = work.await.unwrap_or_else(|panic| Err(Error::new(panic))) {
                context.fail(error);
            }
        });
        jobs.push(AbortOnDropHandle::new(refreshing));
        self.0 = Some(Started {
            rate,
            partitions,
            _jobs: jobs,
        });
        Ok(())
    }

    async fn task_settings(
        &mut self,
        settings: &Settings,
        max_tasks: usize,
    ) -> Result<Vec<Settings>> {
        let deal = |started: &Started| {
            assignment::deal(
                settings,
                &started.partitions.borrow(),
                max_tasks,
                started.rate,
            )
        };
        Ok(self.0.as_ref().map(deal).unwrap_or_default())
    }

    async fn stop(&mut self) -> Result<()> {
        self.0 = None;
        Ok(())
    }
}

async fn keep_current(
    mut discovery: Discovery,
    interval: Option<Duration>,
    publish: watch::Sender<Vec<TopicPartition>>,
    context: ConnectorContext,
    problems: Problems,
) -> Result<()> {
    loop {
        let retry = (!discovery.is_complete()).then_some(RETRY_INTERVAL);
        let Some(pause) = interval.into_iter().chain(retry).min() else {
            return Ok(());
        };
        tokio::time::sleep(pause).await;
        refresh(&mut discovery, &problems).await?;
        let partitions = discovery.partitions();
        if *publish.borrow() != partitions {
            publish.send_replace(partitions);
            context.reconfigure_tasks();
        }
    }
}

/// Tries until a pass succeeds or a cluster gives an answer that will not change.
async fn refresh(discovery: &mut Discovery, problems: &Problems) -> Result<()> {
    let (mut backoff, mut told) = (Backoff::default(), false);
    loop {
        match discovery.refresh().await {
            Ok(found) => {
                problems.set(DISCOVERY, found);
                problems.context.set_not_mirrored(discovery.not_mirrored());
                return Ok(());
            }
            Err(error) if error.is_transient() => {
                if !std::mem::replace(&mut told, true) {
                    problems.set(DISCOVERY, vec![format!("{error}; retrying")]);
                }
                tokio::time::sleep(backoff.failed("looking for topics", error)).await;
            }
            Err(error) => return Err(Error::new(error)),
        }
    }
}
