//! Connectors, their configurations and their statuses.

use std::collections::{BTreeMap, BTreeSet};

use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::http::header::LOCATION;
use axum::response::{IntoResponse, Response};
use axum::{Extension, Json};
use klamm_runtime::control::ConnectorInfo;
use klamm_runtime::{Control, TargetState};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use utoipa::ToSchema;
use utoipa_axum::routes;

use super::Routes;
use super::body::{Body, Flat, Params, submitted, task_number};
use super::shapes::{Config, ConnectorState, Info, TaskId, UnitState, config};
use crate::client::segment;
use crate::error::{ApiError, Reply};
use crate::guard::Sight;

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(list_connectors, create_connector))
        .routes(routes!(get_connector, delete_connector))
        .routes(routes!(get_config, put_config, patch_config))
        .routes(routes!(get_status))
        .routes(routes!(get_tasks))
        .routes(routes!(get_task_status))
        .routes(routes!(get_topics))
        .routes(routes!(reset_topics))
}

/// The connectors' names, or with `expand` an object that describes each
#[utoipa::path(get, path = "/connectors", tag = "connectors",
    params(("expand" = Option<Vec<String>>, Query, description = "`status`, `info` or both")), responses((status = 200, body = Value)))]
async fn list_connectors(
    State(control): State<Control>,
    Extension(sight): Extension<Sight>,
    params: Params,
) -> Reply<Json<Value>> {
    let names = control.names()?;
    let expand = params.iter().filter(|(key, _)| key == "expand");
    let expand = BTreeSet::from_iter(expand.map(|(_, part)| part.as_str()));
    if expand.is_empty() {
        return Ok(Json(json!(names)));
    }
    let mut expanded = Map::new();
    for name in names {
        let mut parts = Map::new();
        if expand.contains("status") {
            let Ok(report) = control.report(&name) else {
                continue;
            };
            parts.insert("status".into(), json!(ConnectorState::from(report)));
        }
        if expand.contains("info") {
            let Ok(info) = control.info(&name) else {
                continue;
            };
            parts.insert("info".into(), json!(Info::from(sight.of(info).await)));
        }
        expanded.insert(name.to_string(), parts.into());
    }
    Ok(Json(expanded.into()))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Creation {
    name: Option<String>,
    #[schema(value_type = BTreeMap<String, String>)]
    config: Flat,
    /// `RUNNING`, `PAUSED` or `STOPPED`.
    initial_state: Option<String>,
}

/// Creates a connector
#[utoipa::path(post, path = "/connectors", tag = "connectors", request_body = Creation,
    responses((status = 201, body = Info), (status = "default", body = ApiError)))]
async fn create_connector(
    State(control): State<Control>,
    Body(creation): Body<Creation>,
) -> Reply<Response> {
    let target = creation
        .initial_state
        .map(|state| match state.to_uppercase().as_str() {
            "RUNNING" => Ok(TargetState::Started),
            "PAUSED" => Ok(TargetState::Paused),
            "STOPPED" => Ok(TargetState::Stopped),
            _ => Err(ApiError::bad_request(format!(
                "initial_state must be RUNNING, PAUSED or STOPPED, and is {state:?}"
            ))),
        });
    let name = creation
        .name
        .as_deref()
        .unwrap_or_default()
        .trim_matches(|c| c <= ' ');
    let stored = control
        .create(name, submitted(creation.config)?, target.transpose()?)
        .await?;
    Ok(created(in_effect(&control, stored).await))
}

/// A standalone worker's reply has the tasks from after the change.
async fn in_effect(control: &Control, stored: ConnectorInfo) -> ConnectorInfo {
    match control.await_effect(&stored.name).await {
        Some(ConnectorInfo { tasks, .. }) => ConnectorInfo { tasks, ..stored },
        None => stored,
    }
}

fn created(info: ConnectorInfo) -> Response {
    let location = format!("/connectors/{}", segment(&info.name));
    (
        StatusCode::CREATED,
        [(LOCATION, location)],
        Json(Info::from(info)),
    )
        .into_response()
}

/// A connector's configuration and tasks
#[utoipa::path(get, path = "/connectors/{connector}", tag = "connectors", params(("connector" = String, Path)),
    responses((status = 200, body = Info), (status = "default", body = ApiError)))]
async fn get_connector(
    State(control): State<Control>,
    Extension(sight): Extension<Sight>,
    Path(name): Path<String>,
) -> Reply<Json<Info>> {
    Ok(Json(sight.of(control.info(&name)?).await.into()))
}

/// Deletes a connector, and keeps its offsets
#[utoipa::path(delete, path = "/connectors/{connector}", tag = "connectors", params(("connector" = String, Path)),
    responses((status = 204), (status = "default", body = ApiError)))]
async fn delete_connector(
    State(control): State<Control>,
    Path(name): Path<String>,
) -> Reply<StatusCode> {
    control.delete(&name).await?;
    control.await_effect(&name).await;
    Ok(StatusCode::NO_CONTENT)
}

/// A connector's configuration, with its placeholders
#[utoipa::path(get, path = "/connectors/{connector}/config", tag = "connectors", params(("connector" = String, Path)),
    responses((status = 200, body = BTreeMap<String, String>), (status = "default", body = ApiError)))]
async fn get_config(
    State(control): State<Control>,
    Extension(sight): Extension<Sight>,
    Path(name): Path<String>,
) -> Reply<Json<Config>> {
    Ok(Json(config(&sight.of(control.info(&name)?).await.settings)))
}

/// Creates a connector, or replaces its configuration
#[utoipa::path(put, path = "/connectors/{connector}/config", tag = "connectors", params(("connector" = String, Path)),
    request_body = BTreeMap<String, String>,
    responses((status = 200, body = Info), (status = 201, body = Info), (status = "default", body = ApiError)))]
async fn put_config(
    State(control): State<Control>,
    Path(name): Path<String>,
    Body(config): Body<Flat>,
) -> Reply<Response> {
    let (is_new, stored) = control.put(&name, submitted(config)?).await?;
    let info = in_effect(&control, stored).await;
    Ok(match is_new {
        true => created(info),
        false => Json(Info::from(info)).into_response(),
    })
}

/// Changes some keys of a configuration; a null removes its key
#[utoipa::path(patch, path = "/connectors/{connector}/config", tag = "connectors", params(("connector" = String, Path)),
    request_body = BTreeMap<String, Option<String>>, responses((status = 200, body = Info), (status = "default", body = ApiError)))]
async fn patch_config(
    State(control): State<Control>,
    Path(name): Path<String>,
    Body(patch): Body<Flat>,
) -> Reply<Json<Info>> {
    let stored = control.patch(&name, submitted(patch)?).await?;
    Ok(Json(in_effect(&control, stored).await.into()))
}

/// The state of a connector and its tasks
#[utoipa::path(get, path = "/connectors/{connector}/status", tag = "connectors", params(("connector" = String, Path)),
    responses((status = 200, body = ConnectorState), (status = "default", body = ApiError)))]
async fn get_status(
    State(control): State<Control>,
    Path(name): Path<String>,
) -> Reply<Json<ConnectorState>> {
    Ok(Json(control.report(&name)?.into()))
}

#[derive(Serialize, ToSchema)]
struct TaskInfo {
    id: TaskId,
    config: BTreeMap<String, String>,
}

/// The configuration of each task
#[utoipa::path(get, path = "/connectors/{connector}/tasks", tag = "connectors", params(("connector" = String, Path)),
    responses((status = 200, body = Vec<TaskInfo>), (status = "default", body = ApiError)))]
async fn get_tasks(
    State(control): State<Control>,
    Extension(sight): Extension<Sight>,
    Path(name): Path<String>,
) -> Reply<Json<Vec<TaskInfo>>> {
    let info = sight.of(control.info(&name)?).await;
    let task = |(task, settings)| TaskInfo {
        id: TaskId {
            connector: name.clone(),
            task,
        },
        config: config(settings),
    };
    Ok(Json(info.tasks.iter().enumerate().map(task).collect()))
}

/// The state of one task
#[utoipa::path(get, path = "/connectors/{connector}/tasks/{task}/status", tag = "connectors",
    params(("connector" = String, Path), ("task" = usize, Path)), responses((status = 200, body = UnitState), (status = "default", body = ApiError)))]
async fn get_task_status(
    State(control): State<Control>,
    Path((name, task)): Path<(String, String)>,
) -> Reply<Json<UnitState>> {
    let id = task_number(&task)?;
    Ok(Json(UnitState::new(
        Some(id),
        control.task_status(&name, id)?,
    )))
}

/// The topics that a connector has written to
#[utoipa::path(get, path = "/connectors/{connector}/topics", tag = "connectors", params(("connector" = String, Path)),
    responses((status = 200, body = Object), (status = "default", body = ApiError)))]
async fn get_topics(
    State(control): State<Control>,
    Path(name): Path<String>,
) -> Reply<Json<Value>> {
    let topics = control.topics(&name)?;
    Ok(Json(json!({name: {"topics": topics}})))
}

/// Forgets those topics
#[utoipa::path(put, path = "/connectors/{connector}/topics/reset", tag = "connectors", params(("connector" = String, Path)),
    responses((status = 202), (status = "default", body = ApiError)))]
async fn reset_topics(
    State(control): State<Control>,
    Path(name): Path<String>,
) -> Reply<StatusCode> {
    control.reset_topics(&name).await?;
    Ok(StatusCode::ACCEPTED)
}
