//! What a worker needs before it can run: its cluster, and its topics or its file.

use std::time::Duration;

use futures_util::future::try_join_all;
use klamm_kafka::{Backoff, Client, ensure_compacted, retry};
use tracing::error;

use super::Services;
use crate::config::Distributed;

pub(super) fn wait_for(services: &Services, cause: String) {
    services
        .standing
        .send_modify(|standing| standing.trouble = Some(cause));
}

/// One flow's failure must not end a mirror, so that tries again.
pub(super) async fn prepare(services: &Services) -> Result<(), String> {
    let (config, mut backoff) = (
        &services.config,
        Backoff::new(Duration::from_millis(500), Duration::from_secs(30)),
    );
    let client = Client::new(config.client.clone());
    let Some(distributed) = config.distributed() else {
        wait_for(services, format!("waiting for {}", services.offsets.log()));
        services.offsets.log().open().await?;
        return identify(services, &client, "waiting for its connectors to be stored").await;
    };
    loop {
        let attempt = tokio::try_join!(
            identify(services, &client, "waiting for the worker's topics"),
            prepare_topics(distributed, &client)
        );
        match attempt {
            Err(cause) if config.own_connectors.is_some() => {
                error!("{cause}; retrying");
                wait_for(services, cause);
                tokio::time::sleep(backoff.delay()).await;
            }
            outcome => {
                wait_for(
                    services,
                    "waiting for the first assignment of its group".into(),
                );
                return outcome.map(drop);
            }
        }
    }
}

/// Waits for the cluster's id. `next` is what the worker waits for then.
async fn identify(services: &Services, client: &Client, next: &str) -> Result<(), String> {
    wait_for(
        services,
        format!("waiting for cluster {}", client.cluster()),
    );
    let reach = || async {
        client
            .metadata(&[])
            .await
            .inspect_err(|error| wait_for(services, error.to_string()))
    };
    let metadata = retry("starting", reach)
        .await
        .map_err(|error| error.to_string())?;
    *crate::lock(&services.cluster_id) = metadata.cluster_id;
    wait_for(services, next.into());
    Ok(())
}

/// Sees that the three topics exist and will do.
async fn prepare_topics(config: &Distributed, client: &Client) -> Result<(), String> {
    let topics = config.topics().map(async |topic| {
        let prepared = ensure_compacted(client, topic.clone()).await;
        prepared.map_err(|error| format!("cannot use the topic {}: {error}", topic.name))
    });
    let created = try_join_all(topics).await?;
    if created[0] {
        return Ok(());
    }
    let name = &config.config_topic.name;
    let count = || async {
        Ok(client
            .metadata(std::slice::from_ref(name))
            .await?
            .topic(name)?
            .leaders
            .len())
    };
    match retry(format!("looking up the topic {name}"), count)
        .await
        .map_err(|error| error.to_string())?
    {
        1 => Ok(()),
        count => Err(format!(
            "the config topic {name} has {count} partitions, and must have exactly one"
        )),
    }
}
