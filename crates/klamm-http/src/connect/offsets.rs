//! A connector's offsets.

use axum::Json;
use axum::extract::{Path, State};
use klamm_runtime::Control;
use klamm_runtime::control::Offset;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use utoipa_axum::routes;

use super::Routes;
use super::body::Body;
use crate::error::{ApiError, Reply};

pub fn routes() -> Routes {
    Routes::new().routes(routes!(get_offsets, alter_offsets, reset_offsets))
}

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Offsets {
    offsets: Option<Vec<Offset>>,
}

#[derive(Serialize, ToSchema)]
struct Message {
    message: String,
}

/// In Connect's words, which clients compare.
fn outcome(verb: &str, vouched: bool) -> Json<Message> {
    let message = match vouched {
        true => format!("The offsets for this connector have been {verb} successfully"),
        false => format!(
            "The Connect framework-managed offsets for this connector have been {verb} successfully. However, if this \
             connector manages offsets externally, they will need to be manually {verb} in the system that the connector uses."
        ),
    };
    Json(Message { message })
}

/// The stored offsets
#[utoipa::path(get, path = "/connectors/{connector}/offsets", tag = "offsets", params(("connector" = String, Path)),
    responses((status = 200, body = Offsets), (status = "default", body = ApiError)))]
async fn get_offsets(
    State(control): State<Control>,
    Path(name): Path<String>,
) -> Reply<Json<Offsets>> {
    Ok(Json(Offsets {
        offsets: Some(control.offsets(&name).await?),
    }))
}

/// Changes or removes some offsets of a stopped connector
#[utoipa::path(patch, path = "/connectors/{connector}/offsets", tag = "offsets", params(("connector" = String, Path)),
    request_body = Offsets, responses((status = 200, body = Message), (status = "default", body = ApiError)))]
async fn alter_offsets(
    State(control): State<Control>,
    Path(name): Path<String>,
    Body(body): Body<Offsets>,
) -> Reply<Json<Message>> {
    let changes = body.offsets.filter(|offsets| !offsets.is_empty());
    let changes = changes.ok_or_else(|| {
        ApiError::bad_request(
            "Partitions / offsets need to be provided for an alter offsets request",
        )
    })?;
    Ok(outcome(
        "altered",
        control.alter_offsets(&name, Some(changes)).await?,
    ))
}

/// Removes all offsets of a stopped connector
#[utoipa::path(delete, path = "/connectors/{connector}/offsets", tag = "offsets", params(("connector" = String, Path)),
    responses((status = 200, body = Message), (status = "default", body = ApiError)))]
async fn reset_offsets(
    State(control): State<Control>,
    Path(name): Path<String>,
) -> Reply<Json<Message>> {
    Ok(outcome("reset", control.alter_offsets(&name, None).await?))
}
