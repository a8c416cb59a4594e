//! The routes of a running node: Connect's REST API, and Klamm's own. Internal to Klamm, with no stable API.

mod client;
mod connect;
mod error;
mod gateway;
mod metrics;
mod node;

use std::sync::Arc;

use axum::routing::get;
use axum::serve::ListenerExt;
use axum::{Json, Router, middleware};
use klamm_runtime::Control;
use utoipa::openapi::{Info, OpenApiBuilder};
use utoipa_axum::router::OpenApiRouter;

pub use self::client::HttpCourier;

/// Which of a worker's routes a listener serves.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Scope {
    All,
    /// All but `/admin`.
    Public,
    Admin,
}

/// Serves in the background, for as long as the runtime lives.
pub fn spawn(listener: tokio::net::TcpListener, routes: Router) {
    // Replies are small, and a client that waits for one must not wait for a delayed acknowledgement too.
    let listener = listener.tap_io(|stream| _ = stream.set_nodelay(true));
    tokio::spawn(axum::serve(listener, routes).into_future());
}

/// The routes of `klamm mirror`, whose configuration is its file.
pub fn mirror_routes(flows: Arc<[Control]>) -> Router {
    described(node::mirror_routes().with_state(flows))
}

/// The routes of `klamm worker`.
pub fn worker_routes(control: Control, scope: Scope) -> Router {
    let public = || connect::routes().merge(node::routes().with_state([control.clone()].into()));
    let routes = match scope {
        Scope::All => public().merge(connect::admin_routes()),
        Scope::Public => public(),
        Scope::Admin => connect::admin_routes(),
    };
    // As a fallback, the routes are matched after the gateway has seen the request.
    let routes = described(routes.with_state(control.clone()));
    Router::new()
        .fallback_service(routes)
        .layer(middleware::from_fn_with_state(control, gateway::pass))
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
