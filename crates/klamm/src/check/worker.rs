//! Checking a Connect worker's file, and a standalone worker's connectors.

use std::path::PathBuf;

use indicatif::ProgressBar;
use klamm_config::{File, Notice};
use klamm_kafka::{Operation, ResourceType, Subscription};
use klamm_mirror::heartbeat::{self, HeartbeatConfig};
use klamm_mirror::source::{self, Clients};
use klamm_mirror::{MirrorConfig, checkpoint};
use klamm_runtime::footprint::{Footprint, inspect_file};
use klamm_runtime::{Identity, IdleWorker, Resources};

use super::flow::Mirror;
use super::probe::need;
use super::report::{HIDDEN, Part, Report, Severity};
use crate::connector_files::ConnectorFiles;
use crate::failure::Failure;
use crate::logging::with_help;
use crate::resource::Resource;
use crate::worker_file::WorkerFile;

pub async fn check_file(
    file: File,
    paths: &[PathBuf],
    resources: &Resources,
    bar: &ProgressBar,
) -> Result<Report, Failure> {
    let path = file.path.clone();
    let read = |worker: &WorkerFile, notices: &mut Vec<Notice>| {
        worker.accepts_connectors(&path, paths)?;
        ConnectorFiles::read_with(paths, |notice| notices.push(notice.clone()))
    };
    check(file, Vec::new(), read, resources, bar).await
}

/// Checks a resource as the workers that the operator would start.
pub async fn check_resource(
    resource: Resource,
    resources: &Resources,
    bar: &ProgressBar,
) -> Result<Report, Failure> {
    let files = resource.connector_files();
    check(
        resource.worker,
        resource.warnings,
        |_, _| Ok(files),
        resources,
        bar,
    )
    .await
}

async fn check(
    mut file: File,
    mut notices: Vec<Notice>,
    connectors: impl FnOnce(&WorkerFile, &mut Vec<Notice>) -> Result<ConnectorFiles, Failure>,
    resources: &Resources,
    bar: &ProgressBar,
) -> Result<Report, Failure> {
    let loaded = WorkerFile::judge(&mut file, resources, &mut notices).await;
    let worker = loaded.inspect_err(|_| {
        (notices.iter()).for_each(|notice| tracing::warn!("{}", with_help(notice)))
    })?;
    let config = worker.config.clone();
    let mut part = Part::new(
        "worker",
        config.group().map_or("standalone", |group| &group.id),
    );
    for (key, value) in file.settings.iter() {
        if !(notices.iter()).any(|notice| notice.key.as_deref() == Some(key)) {
            part.set("worker", key, value, Some((&file, key)));
        }
    }
    part.set_defaults("worker", &config.values());

    let files = connectors(&worker, &mut notices)?;
    let idle = IdleWorker::new(
        config.clone(),
        Identity::nameless(),
        resources.clone(),
        worker.memory,
    );
    let connectors = files.check(&idle).await?;

    bar.set_message("worker: connecting");
    if let [Some(client)] = part.connect([config.client()]).await {
        bar.set_message("worker: looking at the internal topics");
        part.check_stores(&client, &config).await;
    }
    if let Some(path) = config.offsets_file() {
        let name = path.display().to_string();
        match inspect_file(path) {
            Ok(Some(entries)) => part.note("file", &name, format!("exists, offsets: {entries}")),
            Ok(None) => part.note("file", &name, "will be created"),
            Err(cause) => part.find(Severity::Error, "state", &name, cause),
        }
    }

    part.check_plugins(worker.java.as_ref());

    let mut parts = vec![part];
    for (connector, file) in connectors.iter().zip(files.configs()) {
        let blame = |error| file.blame(&error);
        let inspection = idle.inspect(connector).await.map_err(blame)?;
        let mut part = Part::new("connector", &connector.name);
        for (key, value) in connector.settings.iter() {
            part.set("connector", key, value, Some((file, key)));
        }
        for setting in &mut part.settings {
            if inspection.passwords.contains(&setting.key) {
                setting.value = HIDDEN.into();
            }
        }
        part.set_defaults("connector", &inspection.defaults);
        let java = resources.registry().foreign().cloned();
        if inspection.footprint.class == source::CLASS {
            let mirror = MirrorConfig::load(&inspection.resolved, &java).await;
            let mirror = mirror.map_err(blame)?;
            let mirror = Mirror {
                clients: &Clients::parse(&mirror, &connector.name).map_err(blame)?,
                config: mirror,
                footprint: inspection.footprint,
                worker: &config,
            };
            part.check_mirror(&mirror, bar).await;
        } else if inspection.footprint.class == checkpoint::CLASS {
            let checked =
                part.check_checkpoints(&inspection.resolved, &inspection.footprint.producer, &java);
            checked.await.map_err(blame)?;
        } else if inspection.footprint.class == heartbeat::CLASS {
            let config = HeartbeatConfig::load(&inspection.resolved, &java).await;
            let config = config.map_err(blame)?;
            part.check_heartbeats(&config, &inspection.footprint.producer)
                .await;
        } else {
            bar.set_message(format!("{}: asking about rights", connector.name));
            part.check_connector(inspection.footprint).await;
        }
        parts.push(part);
    }

    let mode = if config.is_standalone() {
        "standalone"
    } else {
        "distributed"
    };
    Ok(Report {
        plugins: super::plugins::list(resources.registry(), worker.java.as_ref()),
        ..Report::new(mode, &notices, parts)
    })
}

impl Part {
    /// Only a running source knows which topics it writes.
    async fn check_connector(&mut self, footprint: Footprint) {
        let Some(sink) = footprint.sink else {
            if let [Some(producer)] = self.connect([&footprint.producer]).await {
                self.require_producing(&producer).await;
            }
            return;
        };
        let writer = sink
            .dead_letters
            .as_ref()
            .map_or(&sink.consumer, |_| &footprint.producer);
        let [consumer, producer] = self.connect([&sink.consumer, writer]).await;
        if let Some(consumer) = consumer {
            let topics = match sink.subscription {
                Subscription::Named(topics) => topics,
                Subscription::Matching(matches) => {
                    let metadata = self.answer("topics", consumer.all_metadata().await);
                    let names = metadata.iter().flat_map(|metadata| metadata.topic_names());
                    names.filter(|name| matches(name)).cloned().collect()
                }
            };
            let reads = topics.iter().map(|topic| {
                need(
                    ResourceType::TOPIC,
                    topic,
                    Operation::READ,
                    "read its records",
                )
            });
            let joins = need(ResourceType::GROUP, &sink.group, Operation::READ, "join it");
            self.require(&consumer, reads.chain([joins]).collect())
                .await;
        }
        if let (Some(topic), Some(producer)) = (sink.dead_letters, producer) {
            let name = topic.name.clone();
            let writes = need(
                ResourceType::TOPIC,
                &name,
                Operation::WRITE,
                "write dead letters",
            );
            self.require(&producer, vec![writes]).await;
            self.provide(&producer, &topic).await;
        }
    }
}
