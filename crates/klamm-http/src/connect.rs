//! Connect's REST API. Its replies gain no fields, because Java's workers and other tools refuse them.

mod body;
pub(crate) mod cluster;
mod connectors;
mod internal;
mod lifecycle;
mod loggers;
mod offsets;
mod plugins;
mod shapes;

use axum::extract::DefaultBodyLimit;
use klamm_runtime::Control;
use utoipa_axum::router::OpenApiRouter;

pub use self::loggers::routes as admin_routes;

type Routes = OpenApiRouter<Control>;

pub fn routes() -> Routes {
    let all = [
        cluster::routes(),
        connectors::routes(),
        internal::routes(),
        lifecycle::routes(),
        offsets::routes(),
        plugins::routes(),
    ];
    // The guard has applied the limits.
    all.into_iter()
        .fold(Routes::new(), Routes::merge)
        .layer(DefaultBodyLimit::disable())
}
