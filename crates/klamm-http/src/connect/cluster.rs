//! The worker itself.

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use klamm_runtime::Control;
use klamm_runtime::control::Health;
use serde::Serialize;
use utoipa::ToSchema;
use utoipa_axum::routes;

use super::Routes;

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(server_info))
        .routes(routes!(health))
}

#[derive(Serialize, ToSchema)]
struct ServerInfo {
    version: &'static str,
    commit: &'static str,
    kafka_cluster_id: Option<String>,
}

/// Klamm's version, and the id of its Kafka cluster
#[utoipa::path(get, path = "/", tag = "worker", responses((status = 200, body = ServerInfo)))]
async fn server_info(State(control): State<Control>) -> Json<ServerInfo> {
    let commit = option_env!("KLAMM_COMMIT").unwrap_or("unknown");
    Json(ServerInfo {
        version: env!("CARGO_PKG_VERSION"),
        commit,
        kafka_cluster_id: control.cluster_id(),
    })
}

#[derive(Serialize, ToSchema)]
pub struct HealthReply {
    /// `healthy`, `starting` or `unhealthy`.
    status: &'static str,
    message: String,
}

/// Whether the worker is in its group, and otherwise what it waits for
#[utoipa::path(get, path = "/health", tag = "worker",
    responses((status = 200, body = HealthReply), (status = 500, body = HealthReply), (status = 503, body = HealthReply)))]
async fn health(State(control): State<Control>) -> (StatusCode, Json<HealthReply>) {
    health_reply(&control, control.health())
}

pub fn health_reply(control: &Control, health: Health) -> (StatusCode, Json<HealthReply>) {
    let (code, status, message) = match health {
        Health::Healthy => (
            StatusCode::OK,
            "healthy",
            "Worker has completed startup and is ready to handle requests.".into(),
        ),
        Health::Starting(cause) => (
            StatusCode::SERVICE_UNAVAILABLE,
            "starting",
            format!("Worker is still starting up. ({cause})"),
        ),
        Health::Unhealthy(cause) => (
            StatusCode::INTERNAL_SERVER_ERROR,
            "unhealthy",
            format!(
                "Worker was unable to handle this request and may be unable to handle other requests. ({cause})"
            ),
        ),
    };
    (
        code,
        Json(HealthReply {
            status,
            message: control.secrets().scrub(&message).into_owned(),
        }),
    )
}
