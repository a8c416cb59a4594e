//! Pausing, stopping, resuming and restarting.

use axum::Json;
use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use klamm_runtime::{Control, Restart, TargetState, Work};
use utoipa_axum::routes;

use super::Routes;
use super::body::{Params, flag, task_number};
use super::shapes::ConnectorState;
use crate::error::{ApiError, Reply};

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(pause))
        .routes(routes!(resume))
        .routes(routes!(stop))
        .routes(routes!(restart))
        .routes(routes!(restart_task))
}

/// Pauses a connector, whose tasks keep their place
#[utoipa::path(put, path = "/connectors/{connector}/pause", tag = "connectors", params(("connector" = String, Path)),
    responses((status = 202), (status = "default", body = ApiError)))]
async fn pause(State(control): State<Control>, Path(name): Path<String>) -> Reply<StatusCode> {
    control.set_target(&name, TargetState::Paused).await?;
    Ok(StatusCode::ACCEPTED)
}

/// Resumes a paused or stopped connector
#[utoipa::path(put, path = "/connectors/{connector}/resume", tag = "connectors", params(("connector" = String, Path)),
    responses((status = 202), (status = "default", body = ApiError)))]
async fn resume(State(control): State<Control>, Path(name): Path<String>) -> Reply<StatusCode> {
    control.set_target(&name, TargetState::Started).await?;
    Ok(StatusCode::ACCEPTED)
}

/// Stops a connector and removes its tasks
#[utoipa::path(put, path = "/connectors/{connector}/stop", tag = "connectors", params(("connector" = String, Path)),
    responses((status = 204), (status = "default", body = ApiError)))]
async fn stop(State(control): State<Control>, Path(name): Path<String>) -> Reply<StatusCode> {
    control.set_target(&name, TargetState::Stopped).await?;
    control.await_effect(&name).await;
    Ok(StatusCode::NO_CONTENT)
}

/// Restarts a connector's instance, or with either flag what the flags select
#[utoipa::path(post, path = "/connectors/{connector}/restart", tag = "connectors",
    params(("connector" = String, Path), ("includeTasks" = Option<bool>, Query), ("onlyFailed" = Option<bool>, Query)),
    responses((status = 202, body = ConnectorState), (status = 204), (status = "default", body = ApiError)))]
async fn restart(
    State(control): State<Control>,
    Path(name): Path<String>,
    params: Params,
) -> Reply<Response> {
    let is_set = |name| flag(&params, name) == Some(true);
    let restart = Restart {
        include_tasks: is_set("includeTasks"),
        only_failed: is_set("onlyFailed"),
    };
    if restart.include_tasks || restart.only_failed {
        let report = control.request_restart(&name, restart).await?;
        return Ok((StatusCode::ACCEPTED, Json(ConnectorState::from(report))).into_response());
    }
    control.restart(Work::instance(name)).await?;
    Ok(StatusCode::NO_CONTENT.into_response())
}

/// Restarts one task
#[utoipa::path(post, path = "/connectors/{connector}/tasks/{task}/restart", tag = "connectors",
    params(("connector" = String, Path), ("task" = usize, Path)), responses((status = 204), (status = "default", body = ApiError)))]
async fn restart_task(
    State(control): State<Control>,
    Path((name, task)): Path<(String, String)>,
) -> Reply<StatusCode> {
    control
        .restart(Work::task(name, task_number(&task)?))
        .await?;
    Ok(StatusCode::NO_CONTENT)
}
