//! The whole cluster as one node sees it, for the dashboard, `klamm status` and other tools.

mod actions;
mod dashboard;
mod gather;
mod listing;
mod rows;
mod view;

use std::sync::Arc;

use axum::extract::State;
use axum::http::HeaderMap;
use axum::response::Response;
use axum::{Extension, Json};
use klamm_runtime::Control;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use self::gather::Sources;
use self::listing::{Page, Row, Selection};
use self::rows::{Cluster, Connector, Group, Partition, Position, Task, Topic};
use self::view::View;
use crate::HttpClient;
use crate::error::{ApiError, Reply};
use crate::guard::Turns;

type Shared = Arc<Sources>;

pub fn mirror_routes<S: Clone + Send + Sync + 'static>(flows: Arc<[Control]>) -> OpenApiRouter<S> {
    let views = views().with_state(Arc::new(Sources::Mirror(flows.clone())));
    views
        .merge(actions::routes().with_state(flows))
        .merge(dashboard::mirror_routes().into())
}

/// A worker takes its actions on Connect's routes.
pub fn worker_routes<S: Clone + Send + Sync + 'static>(
    control: Control,
    client: HttpClient,
) -> OpenApiRouter<S> {
    let own = OpenApiRouter::new().routes(routes!(summary));
    let own = own.with_state(control.clone());
    own.merge(views().with_state(Arc::new(Sources::worker(control, client))))
        .merge(dashboard::routes().into())
}

fn views() -> OpenApiRouter<Shared> {
    OpenApiRouter::new()
        .routes(routes!(cluster))
        .routes(routes!(cluster_connectors))
        .routes(routes!(cluster_tasks))
        .routes(routes!(cluster_topics))
        .routes(routes!(cluster_partitions))
        .routes(routes!(cluster_groups))
        .routes(routes!(cluster_positions))
}

async fn look<T: Send + 'static>(
    sources: Shared,
    (headers, turns): (&HeaderMap, &Turns),
    read: impl FnOnce(&View<'_>) -> T + Send + 'static,
) -> Reply<Json<T>> {
    let others = sources.ask_others(headers).await;
    turns
        .take(move || Json(read(&View::new(&sources.gather(others)))))
        .await
}

async fn list<T: Row + Send + 'static>(
    sources: Shared,
    request: (&HeaderMap, &Turns),
    selection: Selection,
    rows: fn(&View<'_>, &Selection) -> (Vec<T>, bool),
) -> Reply<Json<Page<T>>> {
    selection.check::<T>()?;
    look(sources, request, move |view| {
        let (rows, is_complete) = rows(view, &selection);
        selection.page(rows, is_complete)
    })
    .await
}

/// This worker's share of the cluster, as other workers ask for it. Not for other clients
#[utoipa::path(get, path = "/klamm/v1/summary", tag = "internal", responses((status = 200, body = Object)))]
async fn summary(State(control): State<Control>, turns: Extension<Turns>) -> Response {
    turns.reply(move || Json(control.summary())).await
}

/// The cluster's nodes and flows, and its lag and throughput
#[utoipa::path(get, path = "/klamm/v1/cluster", tag = "cluster", responses((status = 200, body = Cluster)))]
async fn cluster(
    State(sources): State<Shared>,
    Extension(turns): Extension<Turns>,
    headers: HeaderMap,
) -> Reply<Json<Cluster>> {
    look(sources, (&headers, &turns), |view| view.cluster()).await
}

/// Defines the route that lists what a method of the view gives.
macro_rules! listed {
    ($(#[doc = $doc:tt] $name:ident, $path:tt, $row:ident, $rows:ident;)*) => {$(
        #[doc = $doc]
        #[utoipa::path(get, path = $path, tag = "cluster", params(Selection),
            responses((status = 200, body = Page<$row>), (status = "default", body = ApiError)))]
        async fn $name(
            State(sources): State<Shared>,
            Extension(turns): Extension<Turns>,
            headers: HeaderMap,
            selection: Selection,
        ) -> Reply<Json<Page<$row>>> {
            list(sources, (&headers, &turns), selection, |view, selection| view.$rows(selection)).await
        }
    )*};
}

listed! {
    #[doc = "The cluster's connectors"]
    cluster_connectors, "/klamm/v1/connectors", Connector, connectors;
    #[doc = "The cluster's tasks"]
    cluster_tasks, "/klamm/v1/tasks", Task, tasks;
    #[doc = "The topics that mirrors write and sinks read"]
    cluster_topics, "/klamm/v1/topics", Topic, topics;
    #[doc = "Their partitions"]
    cluster_partitions, "/klamm/v1/partitions", Partition, partitions;
    #[doc = "The consumer groups that checkpoints follow"]
    cluster_groups, "/klamm/v1/groups", Group, groups;
    #[doc = "Their offsets on the source, each with its translation"]
    cluster_positions, "/klamm/v1/positions", Position, positions;
}
