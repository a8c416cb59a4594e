//! A `KafkaMirrorMaker2` without Kubernetes: one worker, with the group, topics and connectors that its Pods would have.

use std::path::PathBuf;

use klamm_api::host::MemoryPool;
use klamm_api::{SettingError, Settings};
use klamm_config::{ConnectorFile, File, Notice};
use klamm_mirror::source::Clients;
use klamm_mirror::{Flow, MirrorConfig};
use klamm_runtime::{Identity, IdleWorker, Resources, WorkerConfig, resolve_file};

use crate::connector_files::ConnectorFiles;
use crate::failure::Failure;
use crate::listen::Api;
use crate::logging::with_help;
use crate::setup::{Node, trial};
use crate::worker_file::WorkerFile;

const SUMMARY_TOPIC: &str = "klamm.summary.topic";

pub struct Resource {
    pub path: PathBuf,
    pub name: String,
    pub worker: File,
    pub flows: Vec<ResourceFlow>,
    pub warnings: Vec<Notice>,
}

pub struct ResourceFlow {
    pub source: String,
    pub target: String,
    pub copier: Option<ResourceConnector>,
    pub checkpoints: Option<ResourceConnector>,
    pub heartbeats: Option<ResourceConnector>,
}

pub struct ResourceConnector {
    pub name: String,
    /// With its placeholders.
    pub file: File,
    /// False if it is paused or stopped.
    pub runs: bool,
}

impl ResourceFlow {
    fn connectors(&self) -> impl Iterator<Item = &ResourceConnector> {
        [&self.copier, &self.checkpoints, &self.heartbeats]
            .into_iter()
            .flatten()
    }
}

impl Resource {
    /// Those that are paused or stopped too.
    pub fn connector_files(&self) -> ConnectorFiles {
        let all = self.flows.iter().flat_map(ResourceFlow::connectors);
        ConnectorFiles(
            all.map(|own| ConnectorFile::derived(&own.name, own.file.clone()))
                .collect(),
        )
    }

    /// Checks everything as the REST API would, and asks no cluster.
    pub async fn into_node(mut self, resources: &Resources) -> Result<(Node, Api), Failure> {
        let judged = WorkerFile::judge(&mut self.worker, resources, &mut self.warnings).await;
        self.warnings
            .iter()
            .for_each(|own| tracing::warn!("{}", with_help(own)));
        let WorkerFile { config, memory, .. } = judged?;
        let idle = IdleWorker::new(
            config,
            Identity::nameless(),
            resources.clone(),
            MemoryPool::new(4 << 20),
        );
        self.connector_files().check(&idle).await?;

        let mut settings = self.worker.settings.clone();
        let status = settings.text("status.storage.topic").unwrap_or_default();
        settings.set(SUMMARY_TOPIC, format!("{status}-summaries"));
        let names = (
            &*self.name.replace("->", "-"),
            self.flows.first().map_or("", |flow| &*flow.target),
        );
        let worker = WorkerConfig::mirror(names, resources.registry(), &settings, None);
        let mut worker = worker.map_err(|error| self.worker.blame(&error))?;
        let mut trials = Vec::new();
        for flow in &self.flows {
            if let Some(own) = flow.copier.as_ref().filter(|own| own.runs) {
                worker.add_copier(&own.name, &own.file.settings);
                let resolved = self.resolve(resources, &own.file).await?;
                let clients = MirrorConfig::parse(&resolved)
                    .and_then(|config| Clients::parse(&config, "klamm"));
                trials.push(trial(
                    clients.map_err(|error| own.file.blame(&error))?,
                    &worker,
                ));
            }
            for own in [&flow.checkpoints, &flow.heartbeats]
                .into_iter()
                .flatten()
                .filter(|own| own.runs)
            {
                worker.add_companion(
                    &own.name,
                    &own.file.settings,
                    &format!("`state: stopped` for {}", own.name),
                );
            }
        }
        if !self
            .flows
            .iter()
            .flat_map(ResourceFlow::connectors)
            .any(|own| own.runs)
        {
            return Err(Notice::new(&self.path, "no mirror has a connector that runs").into());
        }
        let api = Api::load(&Settings::new())
            .await
            .map_err(|error| self.worker.blame(&error))?;
        Ok((
            Node {
                workers: vec![worker],
                beating: Vec::new(),
                trials,
                memory,
            },
            api,
        ))
    }

    /// Each flow with the keys of both its connectors, as an `mm2.properties` would have them.
    pub async fn resolved_flows(&mut self, resources: &Resources) -> Result<Vec<Flow>, Failure> {
        crate::java::resolve(resources, &mut self.worker).await?;
        let mut flows = Vec::new();
        for flow in self
            .flows
            .iter()
            .filter(|flow| flow.copier.is_some() || flow.checkpoints.is_some())
        {
            let mut connector = Settings::new();
            for own in [&flow.checkpoints, &flow.copier].into_iter().flatten() {
                connector.extend(self.resolve(resources, &own.file).await?.iter());
            }
            flows.push(Flow {
                source: flow.source.clone(),
                target: flow.target.clone(),
                worker: self.worker.settings.clone(),
                stored: Settings::new(),
                connector,
                companions: Vec::new(),
            });
        }
        match flows.is_empty() {
            true => Err(Notice::new(&self.path, "no mirror has a sourceConnector").into()),
            false => Ok(flows),
        }
    }

    pub fn blame(&self, flow: &Flow, error: &SettingError) -> Notice {
        let own = self.flows.iter().filter(|own| own.source == flow.source);
        let files = own.flat_map(ResourceFlow::connectors).map(|own| &own.file);
        let setter = files.min_by_key(|file| file.entry(error.key()).is_none());
        setter.unwrap_or(&self.worker).blame(error)
    }

    /// A connector's settings, with the values that the worker's providers give.
    async fn resolve(&self, resources: &Resources, connector: &File) -> Result<Settings, Failure> {
        let mut file = connector.clone();
        let providers = self
            .worker
            .settings
            .iter()
            .filter(|(key, _)| key.starts_with("config.providers"));
        file.settings.extend(providers);
        resolve_file(resources, &mut file)
            .await
            .map_err(|error| self.worker.blame(&error))?;
        match file
            .unresolved
            .iter()
            .find_map(|(key, cause)| Some((key, cause.as_ref()?)))
        {
            Some((key, cause)) => Err(file.notice(key, cause).into()),
            None => Ok(file.settings),
        }
    }
}
