//! Log levels.

use std::collections::BTreeMap;

use axum::Json;
use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use klamm_runtime::{Control, Level, Logger};
use utoipa_axum::routes;

use super::Routes;
use super::body::{Body, Flat, Params, param, submitted};
use crate::error::{ApiError, Reply};

const MAX_NAME_BYTES: usize = 512;

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(list_loggers))
        .routes(routes!(get_logger, set_logger))
}

/// Every logger and its level
#[utoipa::path(get, path = "/admin/loggers", tag = "admin", responses((status = 200, body = BTreeMap<String, Logger>)))]
async fn list_loggers(State(control): State<Control>) -> Json<BTreeMap<String, Logger>> {
    Json(control.loggers().all())
}

/// One logger's level
#[utoipa::path(get, path = "/admin/loggers/{logger}", tag = "admin", params(("logger" = String, Path)),
    responses((status = 200, body = Logger), (status = "default", body = ApiError)))]
async fn get_logger(
    State(control): State<Control>,
    Path(name): Path<String>,
) -> Reply<Json<Logger>> {
    let found = control
        .loggers()
        .all()
        .remove(if name.eq_ignore_ascii_case("root") {
            "root"
        } else {
            &name
        });
    found
        .map(Json)
        .ok_or_else(|| ApiError::new(StatusCode::NOT_FOUND, format!("Logger {name} not found.")))
}

/// Sets the level of the loggers whose names start so, and lists those that changed
#[utoipa::path(put, path = "/admin/loggers/{logger}", tag = "admin", request_body = BTreeMap<String, String>,
    params(("logger" = String, Path), ("scope" = Option<String>, Query, description = "`worker` or `cluster`")),
    responses((status = 200, body = Vec<String>), (status = 204), (status = "default", body = ApiError)))]
async fn set_logger(
    State(control): State<Control>,
    Path(name): Path<String>,
    params: Params,
    Body(body): Body<Flat>,
) -> Reply<Response> {
    if name.len() > MAX_NAME_BYTES {
        return Err(ApiError::bad_request(format!(
            "A logger's name may have at most {MAX_NAME_BYTES} bytes"
        )));
    }
    let level = submitted(body)?.remove("level").flatten();
    let level = level.ok_or_else(|| {
        ApiError::bad_request("Desired 'level' parameter was not specified in request.")
    })?;
    let level = Level::parse(&level).ok_or_else(|| {
        ApiError::new(
            StatusCode::NOT_FOUND,
            format!("invalid log level '{level}'."),
        )
    })?;
    if param(&params, "scope").is_some_and(|scope| scope.eq_ignore_ascii_case("cluster")) {
        control.set_cluster_level(&name, level).await?;
        return Ok(StatusCode::NO_CONTENT.into_response());
    }
    Ok(Json(
        control
            .loggers()
            .set(&name, level)
            .map_err(ApiError::bad_request)?,
    )
    .into_response())
}
