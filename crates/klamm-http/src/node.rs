//! Klamm's own routes, about what runs in this process. They wait on no plugin and no cluster.

use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;
use klamm_runtime::Control;
use serde_json::{Value, json};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use crate::metrics;

type Workers = Arc<[Control]>;

pub fn routes() -> OpenApiRouter<Workers> {
    OpenApiRouter::new()
        .routes(routes!(node_status))
        .routes(routes!(node_metrics))
}

/// What runs on this node, in detail
#[utoipa::path(get, path = "/klamm/v1/status", tag = "klamm", responses((status = 200, body = Object)))]
async fn node_status(State(workers): State<Workers>) -> Json<Value> {
    let statuses = workers.iter().map(|worker| {
        let mut status = json!(worker.status());
        worker.secrets().scrub_json(&mut status);
        status
    });
    Json(json!({"version": env!("CARGO_PKG_VERSION"), "workers": Value::from_iter(statuses)}))
}

/// This node's metrics, for Prometheus
#[utoipa::path(get, path = "/metrics", tag = "klamm", responses((status = 200, body = String, content_type = "text/plain")))]
async fn node_metrics(State(workers): State<Workers>) -> impl IntoResponse {
    let statuses = workers.iter().map(|worker| {
        let mut status = worker.status();
        let tasks = status
            .connectors
            .iter_mut()
            .flat_map(|connector| &mut connector.tasks);
        tasks
            .flat_map(|task| &mut task.routes)
            .for_each(|route| route.topic = worker.secrets().scrub(&route.topic).into_owned());
        status
    });
    (
        [(CONTENT_TYPE, metrics::CONTENT_TYPE)],
        metrics::render(statuses.collect()),
    )
}
