//! The routes of a running node. Internal to Klamm, with no stable API.
//!
//! Every reply comes from a snapshot, so no request waits on a plugin or a cluster.

mod metrics;

use std::io;
use std::sync::Arc;

use axum::extract::State;
use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;
use axum::routing::get;
use axum::{Json, Router};
use klamm_runtime::StatusReader;
use klamm_runtime::status::WorkerStatus;
use serde::Serialize;
use tokio::net::TcpListener;

type Workers = Arc<[StatusReader]>;

#[derive(Serialize)]
struct Status {
    version: &'static str,
    workers: Vec<WorkerStatus>,
}

/// Serves until the future is dropped.
pub async fn serve(listener: TcpListener, workers: Workers) -> io::Result<()> {
    let routes = Router::new()
        .route("/klamm/v1/status", get(status))
        .route("/metrics", get(exposition));
    axum::serve(listener, routes.with_state(workers)).await
}

fn snapshot(workers: &Workers) -> Vec<WorkerStatus> {
    workers.iter().map(StatusReader::read).collect()
}

async fn status(State(workers): State<Workers>) -> Json<Status> {
    Json(Status {
        version: env!("CARGO_PKG_VERSION"),
        workers: snapshot(&workers),
    })
}

async fn exposition(State(workers): State<Workers>) -> impl IntoResponse {
    (
        [(CONTENT_TYPE, metrics::CONTENT_TYPE)],
        metrics::render(snapshot(&workers)),
    )
}
