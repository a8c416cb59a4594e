//! One source's offsets: in the worker's store, or in a topic of its own with the worker's store behind it.

use std::convert::Infallible;
use std::sync::Arc;

use klamm_api::{Settings, SourceOffset, SourcePartition};
use klamm_kafka::{Client, ClientConfig, NewTopic, ensure_compacted, retry};
use tokio_util::task::AbortOnDropHandle;
use tracing::{Instrument, warn};

use super::{Log, OffsetStore};
use crate::config::offsets_topic;
use crate::lock;
use crate::worker::Services;

pub(crate) struct SourceOffsets {
    services: Arc<Services>,
    connector: String,
    own: Option<Own>,
}

struct Own {
    topic: Arc<str>,
    store: Arc<OffsetStore>,
    _reading: AbortOnDropHandle<Infallible>,
}

impl SourceOffsets {
    /// Takes the connector's resolved settings. Creates its own topic if it needs one, and may wait for its cluster.
    pub async fn open(
        services: &Arc<Services>,
        connector: &str,
        settings: &Settings,
    ) -> Result<Self, String> {
        let own = match own_topic(services, connector, settings).await? {
            Some((client, topic)) => {
                let store = Arc::new(OffsetStore::new(Log::topic(
                    Client::new(client),
                    topic.clone(),
                )));
                let read = store.clone();
                let reading = tokio::spawn(async move { read.follow().await }.in_current_span());
                Some(Own {
                    topic,
                    store,
                    _reading: AbortOnDropHandle::new(reading),
                })
            }
            None => None,
        };
        Ok(Self {
            services: services.clone(),
            connector: connector.into(),
            own,
        })
    }

    /// The store that counts.
    pub fn primary(&self) -> &OffsetStore {
        (self.own.as_ref()).map_or(&self.services.offsets, |own| &own.store)
    }

    /// The worker's store, if it only holds copies.
    pub fn secondary(&self) -> Option<&OffsetStore> {
        self.own.as_ref().map(|_| &self.services.offsets)
    }

    /// The primary store's topic. A standalone worker has none.
    pub fn topic(&self) -> Option<Arc<str>> {
        let workers = || {
            Some(
                self.services
                    .config
                    .distributed()?
                    .offsets_topic
                    .name
                    .clone(),
            )
        };
        (self.own.as_ref().map(|own| own.topic.clone())).or_else(workers)
    }

    pub async fn read(
        &self,
        partitions: &[SourcePartition],
    ) -> Result<Vec<Option<SourceOffset>>, String> {
        let read = async |store: &OffsetStore| {
            let offsets = store.read(&self.connector, partitions).await;
            offsets.map_err(|cause| unreadable(store, &cause))
        };
        let offsets = read(self.primary()).await?;
        Ok(
            match self
                .secondary()
                .filter(|_| offsets.iter().any(Option::is_none))
            {
                Some(secondary) => {
                    let both = offsets.into_iter().zip(read(secondary).await?);
                    both.map(|(own, older)| own.or(older)).collect()
                }
                None => offsets,
            },
        )
    }

    pub async fn read_all(&self) -> Result<Vec<(SourcePartition, SourceOffset)>, String> {
        let mut all = std::collections::BTreeMap::new();
        for store in self.secondary().into_iter().chain([self.primary()]) {
            let offsets = store.read_all(&self.connector).await;
            for entry in offsets.map_err(|cause| unreadable(store, &cause))? {
                all.insert(entry.0.storage_key(&self.connector), entry);
            }
        }
        Ok(all.into_values().collect())
    }
}

fn unreadable(store: &OffsetStore, cause: &str) -> String {
    format!("cannot read the offsets in {}: {cause}", store.log())
}

/// A transaction cannot span clusters, so with exactly-once a source that writes elsewhere keeps its offsets there too.
async fn own_topic(
    services: &Services,
    connector: &str,
    settings: &Settings,
) -> Result<Option<(ClientConfig, Arc<str>)>, String> {
    let (worker, text) = (&services.config, |error: klamm_api::SettingError| {
        error.to_string()
    });
    let named = offsets_topic(settings).map_err(text)?;
    let Some(workers) = worker.distributed().map(|own| &own.offsets_topic) else {
        if named.is_some() {
            warn!("offsets.storage.topic has no effect on a standalone worker");
        }
        return Ok(None);
    };
    let Some(name) = named.or(worker.is_exactly_once().then(|| workers.name.clone())) else {
        return Ok(None);
    };
    let client = worker.connector_producer(&format!("connector-offsets-{connector}"), settings);
    let client = client.map_err(text)?;
    let unusable =
        |cause: &dyn std::fmt::Display| format!("cannot keep offsets in the topic {name}: {cause}");
    if worker
        .topics()
        .into_iter()
        .flatten()
        .any(|topic| topic.name == name)
    {
        let is_at_home = client.servers() == worker.client.servers() || {
            let asked = Client::new(client.clone());
            let metadata = retry("looking for the connector's cluster", || {
                asked.metadata(&[])
            })
            .await;
            let id = metadata.map_err(|error| unusable(&error))?.cluster_id;
            id.is_some() && id == *lock(&services.cluster_id)
        };
        match is_at_home {
            true if name == workers.name => return Ok(None),
            true => return Err(unusable(&"it holds the worker's configs or statuses")),
            false => {}
        }
    }
    let admin = Client::new(worker.connector_admin(connector, settings).map_err(text)?);
    let topic = NewTopic {
        name: name.clone(),
        ..workers.clone()
    };
    (ensure_compacted(&admin, topic).await).map_err(|error| unusable(&error))?;
    Ok(Some((client, name)))
}
