//! The routes of a running node: Connect's REST API, and Klamm's own. Internal to Klamm, with no stable API.

mod client;
mod cluster;
mod config;
mod connect;
mod courier;
mod error;
mod gateway;
mod guard;
mod metrics;
mod node;
mod serve;

use std::sync::Arc;

use axum::routing::get;
use axum::{Json, Router, middleware};
use klamm_runtime::Control;
use utoipa::openapi::{Info, OpenApiBuilder};
use utoipa_axum::router::OpenApiRouter;

pub use self::client::{CallError, HttpClient, segment};
pub use self::config::{ApiConfig, Endpoint, peer_client};
pub use self::courier::HttpCourier;
pub use self::guard::Role;
pub use self::serve::Server;

/// Which of a worker's routes a listener serves.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Scope {
    All,
    /// All but `/admin`.
    Public,
    Admin,
    /// Only `/metrics`, `/health` and `/alive`.
    Metrics,
}

/// The routes of `klamm mirror`, whose configuration is its file.
pub fn mirror_routes(flows: Arc<[Control]>) -> Router {
    let own = node::mirror_routes().with_state(flows.clone());
    described(own.merge(cluster::mirror_routes(flows)))
}

/// The routes of `klamm worker`, which forwards through `client`.
pub fn worker_routes(control: Control, client: HttpClient, scope: Scope) -> Router {
    let public = || {
        connect::routes()
            .merge(node::routes().with_state([control.clone()].into()))
            .merge(cluster::worker_routes(control.clone(), client.clone()))
    };
    let routes = match scope {
        Scope::All => public().merge(connect::admin_routes()),
        Scope::Public => public(),
        Scope::Admin => connect::admin_routes(),
        Scope::Metrics => return node::metrics_routes().with_state([control].into()),
    };
    // As a fallback, the routes are matched after the gateway has seen the request.
    let routes = described(routes.with_state(control.clone()));
    Router::new()
        .fallback_service(routes)
        .layer(middleware::from_fn_with_state(
            (control, client),
            gateway::pass,
        ))
}

/// Adds the OpenAPI description of the routes.
fn described(routes: OpenApiRouter) -> Router {
    let document = OpenApiBuilder::new()
        .info(Info::new("Klamm", env!("CARGO_PKG_VERSION")))
        .build();
    let (router, document) = OpenApiRouter::with_openapi(document)
        .merge(routes)
        .split_for_parts();
    let document = Arc::new(document);
    router.route("/klamm/v1/openapi.json", get(async move || Json(document)))
}
