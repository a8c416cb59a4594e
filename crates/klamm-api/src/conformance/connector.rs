//! The contract of a connector, and what the tasks of sources and sinks have in common.

use std::sync::Arc;

use super::definitions;
use super::hosts::Failure;
use super::trial::{Checked, Trial, ensure, succeeded};
use crate::host::connector_context;
use crate::{Connector, Result, Settings, SourceOffset, SourcePartition, TopicPartition};

/// What users may store in place of a partition or an offset.
pub(super) const ODD_JSON: [&str; 3] = ["null", "{}", r#"{"":[1.5]}"#];

/// A new task, with an empty context.
pub(super) trait Task: Default {
    async fn start(&mut self, settings: &Settings) -> Result<()>;
    async fn stop(&mut self) -> Result<()>;
}

/// Returns the settings of the one task that the connector has with `tasks.max=1`.
pub(super) async fn check<C: Connector + Default, T: Task>(
    trial: &Trial,
    settings: &Settings,
) -> Checked<Settings> {
    let name = settings.raw("name").unwrap_or("conformance");
    let settings = &definitions::with(settings, "name", name);
    let mut idle = C::default();
    let defined = trial.may("definitions", &(), || idle.definitions())?;
    definitions::check(&defined, settings)?;
    let errors = trial
        .must_await("validate", settings, idle.validate(settings))
        .await?;
    ensure!(
        errors.is_empty(),
        "validate refuses the given settings: {errors:?}"
    );
    alter_odd_offsets(trial, &mut idle, settings).await?;

    let mut cancelled = C::default();
    let context = connector_context(Arc::new(Failure::default()));
    trial.cancel(cancelled.start(settings, context)).await?;
    trial
        .must_await("stop", &"a cancelled start", cancelled.stop())
        .await?;

    for (key, lacking) in definitions::lacking_required(&defined, settings) {
        let outcome = match divide::<C>(trial, &lacking).await? {
            Ok(task) => start_and_stop::<T>(trial, &task).await?,
            Err(refusal) => Err(refusal),
        };
        definitions::refused_by_key(key, outcome)?;
    }
    let task = succeeded(
        "the connector",
        settings,
        divide::<C>(trial, settings).await?,
    )?;

    let _ = start_and_stop::<T>(trial, &Settings::new()).await?;
    let mut cancelled = T::default();
    trial.cancel(cancelled.start(&task)).await?;
    trial
        .must_await("stop", &"a cancelled start", cancelled.stop())
        .await?;
    Ok(task)
}

async fn alter_odd_offsets(
    trial: &Trial,
    connector: &mut dyn Connector,
    settings: &Settings,
) -> Checked {
    for json in ODD_JSON {
        let offset = Some(SourceOffset::from_json(json.into()));
        let change = [(SourcePartition::from_json(json.into()), offset)];
        let altering = connector.alter_source_offsets(settings, &change);
        let _ = trial
            .may_await("alter_source_offsets", &change, altering)
            .await?;
    }
    let change = [(TopicPartition::new("conformance-absent", i32::MAX), None)];
    let altering = connector.alter_sink_offsets(settings, &change);
    trial
        .may_await("alter_sink_offsets", &change, altering)
        .await
        .map(drop)
}

/// Runs a connector from start to stop. The inner error is its own.
async fn divide<C: Connector + Default>(
    trial: &Trial,
    settings: &Settings,
) -> Checked<Result<Settings>> {
    let (mut connector, failure) = (C::default(), Arc::new(Failure::default()));
    let start = connector.start(settings, connector_context(failure.clone()));
    let mut outcome = trial
        .may_await("start", settings, start)
        .await?
        .map(|()| Vec::new());
    for most in [7, 2, 1] {
        if outcome.is_ok() {
            let dividing = connector.task_settings(settings, most);
            outcome = trial.may_await("task_settings", &most, dividing).await?;
        }
        let count = outcome.as_ref().map_or(0, Vec::len);
        ensure!(
            count <= most,
            "task_settings gave {count} tasks where {most} are allowed"
        );
    }
    trial
        .must_await("stop", &("a start with", settings), connector.stop())
        .await?;
    match failure.0.get().cloned().map_or(outcome, Err) {
        Ok(mut tasks) => tasks
            .pop()
            .map(Ok)
            .ok_or("the connector has no task to check".into()),
        Err(error) => Ok(Err(error)),
    }
}

/// Returns the outcome of the start.
async fn start_and_stop<T: Task>(trial: &Trial, settings: &Settings) -> Checked<Result<()>> {
    let mut task = T::default();
    let started = trial
        .may_await("start", settings, task.start(settings))
        .await?;
    trial
        .must_await("stop", &("a start with", settings), task.stop())
        .await?;
    Ok(started)
}
