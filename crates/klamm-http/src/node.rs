//! Klamm's own routes, about what runs in this process. They wait on no plugin and no cluster.

use std::sync::Arc;

use axum::extract::State;
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::{Extension, Json, Router};
use klamm_runtime::Control;
use klamm_runtime::control::Health;
use serde_json::{Value, json};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use crate::connect::cluster::{HealthReply, health_reply};
use crate::guard::Turns;
use crate::metrics;

type Workers = Arc<[Control]>;

pub fn routes() -> OpenApiRouter<Workers> {
    OpenApiRouter::new()
        .routes(routes!(node_status))
        .routes(routes!(node_metrics))
}

/// Those that may be open to whoever monitors the node.
pub fn metrics_routes() -> Router<Workers> {
    let health =
        async |State(workers): State<Workers>| health_reply(&workers[0], workers[0].health());
    let alive = async |State(workers): State<Workers>| match workers[0].needs_restart() {
        true => StatusCode::INTERNAL_SERVER_ERROR,
        false => StatusCode::OK,
    };
    Router::new()
        .route("/alive", get(alive))
        .route("/metrics", get(node_metrics))
        .route("/health", get(health))
}

pub fn mirror_routes() -> OpenApiRouter<Workers> {
    routes().routes(routes!(mirror_health))
}

/// Whether each flow that copies topics is in its group. Those that only write heartbeats count if there is no other
#[utoipa::path(get, path = "/health", tag = "klamm",
    responses((status = 200, body = HealthReply), (status = 500, body = HealthReply), (status = 503, body = HealthReply)))]
async fn mirror_health(State(workers): State<Workers>) -> impl IntoResponse {
    let copies = workers.iter().any(Control::is_essential);
    let counted = workers.iter().filter(|flow| flow.is_essential() == copies);
    let mut troubles = counted.filter_map(|flow| match flow.health() {
        Health::Healthy => None,
        Health::Starting(cause) => Some(Health::Starting(format!("{}: {cause}", flow.name()))),
        Health::Unhealthy(cause) => Some(Health::Unhealthy(format!("{}: {cause}", flow.name()))),
    });
    health_reply(&workers[0], troubles.next().unwrap_or(Health::Healthy))
}

/// What runs on this node, in detail
#[utoipa::path(get, path = "/klamm/v1/status", tag = "klamm", responses((status = 200, body = Object)))]
async fn node_status(State(workers): State<Workers>, turns: Extension<Turns>) -> Response {
    turns.reply(move || status_of(&workers)).await
}

fn status_of(workers: &[Control]) -> Json<Value> {
    let statuses = workers.iter().map(|worker| {
        let mut status = json!(worker.status());
        worker.secrets().scrub_json(&mut status);
        status
    });
    Json(json!({"version": env!("CARGO_PKG_VERSION"), "workers": Value::from_iter(statuses)}))
}

/// This node's metrics, for Prometheus
#[utoipa::path(get, path = "/metrics", tag = "klamm", responses((status = 200, body = String, content_type = "text/plain")))]
async fn node_metrics(State(workers): State<Workers>, turns: Extension<Turns>) -> Response {
    let kind = [(CONTENT_TYPE, metrics::CONTENT_TYPE)];
    turns.reply(move || (kind, metrics::scrape(&workers))).await
}
