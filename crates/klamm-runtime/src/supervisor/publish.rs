//! Getting a connector's task settings into the config topic, when and only when its tasks must restart.

use std::convert::Infallible;
use std::time::Duration;

use klamm_api::Settings;
use klamm_kafka::Backoff;
use tokio::sync::watch;
use tracing::warn;

use super::unit::Unit;
use crate::config::ConnectorConfig;
use crate::secrets::Resolved;
use crate::store::{Connector, TargetState};
use crate::{Control, lock};

/// Keeps the topic equal to `wanted`, for the connector's settings of this `version`.
///
/// It looks again after every commit, which may be a late one of an earlier instance.
pub(super) async fn keep_published(
    unit: &Unit,
    version: i64,
    resolved: &Resolved,
    config: &ConnectorConfig,
    mut wanted: watch::Receiver<Option<Vec<Settings>>>,
) -> Infallible {
    let (services, name) = (&unit.services, &unit.work.connector);
    let mut backoff = Backoff::new(Duration::from_millis(250), Duration::from_secs(5));
    let mut commits = unit.handle.commit.subscribe();
    loop {
        commits.mark_unchanged();
        let stored = services.configs.snapshot().connectors.get(name).cloned();
        let tasks = wanted.borrow_and_update().clone();
        let current = stored
            .as_ref()
            .filter(|stored| stored.version == version && stored.target == TargetState::Started);
        if let (Some(stored), Some(tasks)) = (current, tasks) {
            let tasks: Vec<_> = tasks
                .iter()
                .map(|task| for_storage(unit, resolved, config, task))
                .collect();
            if must_publish(unit, stored, resolved, &tasks).await
                && let Err(error) = Control::new(services.clone())
                    .publish_tasks(name, &tasks)
                    .await
            {
                warn!(
                    "cannot store the task settings of {}: {error}; retrying",
                    unit.work
                );
                tokio::time::sleep(backoff.delay()).await;
                continue;
            }
            backoff.reset();
            *lock(&unit.home.published) = Some(resolved.settings.clone());
            services.homes.note_served(name, version);
        }
        tokio::select! {
            _ = wanted.changed() => {}
            _ = commits.changed() => {}
        }
    }
}

/// With placeholders again, and with what Java's workers need to run the task.
fn for_storage(
    unit: &Unit,
    resolved: &Resolved,
    config: &ConnectorConfig,
    task: &Settings,
) -> Settings {
    let mut task = resolved.restore(task);
    task.extend(
        unit.services
            .resources
            .registry
            .task_class(&config.class)
            .map(|class| ("task.class", class)),
    );
    task.extend(
        resolved
            .raw
            .iter()
            .filter(|(key, _)| ["topics", "topics.regex"].contains(key)),
    );
    task
}

async fn must_publish(
    unit: &Unit,
    stored: &Connector,
    resolved: &Resolved,
    tasks: &[Settings],
) -> bool {
    let Some(committed) = stored
        .tasks
        .as_ref()
        .filter(|committed| committed.settings == tasks)
    else {
        return true;
    };
    // Klamm's workers notice a provider's new values themselves. Java's restart a task only for a commit.
    let has_java = unit
        .services
        .standing
        .borrow()
        .term
        .as_ref()
        .is_some_and(|term| term.has_java);
    let has_changed = lock(&unit.home.published)
        .as_ref()
        .is_some_and(|earlier| *earlier != resolved.settings);
    if has_java && has_changed && committed.applied == stored.settings {
        return true;
    }
    // Tasks take their converters, transforms and clients from the connector's settings, not from their own.
    committed.applied != stored.settings && {
        let applied = unit.services.resolve(&committed.applied).await;
        !applied.is_ok_and(|applied| applied.settings == resolved.settings)
    }
}
