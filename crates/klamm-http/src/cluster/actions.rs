//! Pausing, resuming and restarting on a mirror, whose nodes cannot pass a request on.

use std::sync::Arc;

use axum::extract::{Path, State};
use axum::http::StatusCode;
use klamm_runtime::{Control, ControlError, Phase, Restart, TargetState, Work};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::rows::Mode;
use super::view::is_flow;
use crate::error::{ApiError, Reply};

type Flows = Arc<[Control]>;
type Names = Path<(String, String)>;

pub fn routes() -> OpenApiRouter<Flows> {
    OpenApiRouter::new()
        .routes(routes!(pause))
        .routes(routes!(resume))
        .routes(routes!(restart))
        .routes(routes!(restart_task))
}

/// The worker of a flow that has this connector.
fn find<'a>(flows: &'a Flows, flow: &str, connector: &str) -> Reply<&'a Control> {
    let missing = |message| ApiError::new(StatusCode::NOT_FOUND, message);
    let control = flows
        .iter()
        .find(|own| own.name() == flow || !is_flow(own.name(), Mode::Mirror));
    let control =
        control.ok_or_else(|| missing(format!("This node does not run the flow {flow}")))?;
    // Until the config topic is read, no connector can be called missing.
    control.names().map_err(|error| refusal(control, error))?;
    match control.listings().iter().any(|own| *own.name == *connector) {
        true => Ok(control),
        false => Err(missing(format!(
            "The flow {flow} has no connector {connector}"
        ))),
    }
}

fn refusal(control: &Control, error: ControlError) -> ApiError {
    let mut error = ApiError::from(error);
    let scrub = |text: String| control.secrets().scrub(&text).into_owned();
    error.message = error.message.map(scrub);
    error
}

fn elsewhere(node: &str, reason: &str) -> ApiError {
    let message =
        format!("Nothing was changed. Take this action on the node {node}, which {reason}.");
    ApiError::new(StatusCode::CONFLICT, message)
}

async fn set_target(
    flows: Flows,
    Path((flow, name)): Names,
    target: TargetState,
) -> Reply<StatusCode> {
    let control = find(&flows, &flow, &name)?;
    let stored = control.set_target(&name, target).await;
    stored.map_err(|error| refusal(control, error))?;
    Ok(StatusCode::ACCEPTED)
}

/// Pauses a connector and its tasks on all nodes, until it is resumed
#[utoipa::path(put, path = "/klamm/v1/flows/{flow}/connectors/{connector}/pause", tag = "cluster",
    params(("flow" = String, Path), ("connector" = String, Path)), responses((status = 202), (status = "default", body = ApiError)))]
async fn pause(State(flows): State<Flows>, names: Names) -> Reply<StatusCode> {
    set_target(flows, names, TargetState::Paused).await
}

/// Resumes a connector and its tasks on all nodes
#[utoipa::path(put, path = "/klamm/v1/flows/{flow}/connectors/{connector}/resume", tag = "cluster",
    params(("flow" = String, Path), ("connector" = String, Path)), responses((status = 202), (status = "default", body = ApiError)))]
async fn resume(State(flows): State<Flows>, names: Names) -> Reply<StatusCode> {
    set_target(flows, names, TargetState::Started).await
}

/// Restarts a connector and all its tasks. Any node but the flow's leader answers 409, and names the leader
#[utoipa::path(post, path = "/klamm/v1/flows/{flow}/connectors/{connector}/restart", tag = "cluster",
    params(("flow" = String, Path), ("connector" = String, Path)), responses((status = 202), (status = "default", body = ApiError)))]
async fn restart(State(flows): State<Flows>, Path((flow, name)): Names) -> Reply<StatusCode> {
    let control = find(&flows, &flow, &name)?;
    let all = Restart {
        include_tasks: true,
        only_failed: false,
    };
    match control.request_restart(&name, all).await {
        Ok(_) => Ok(StatusCode::ACCEPTED),
        Err(ControlError::Elsewhere(leader)) => Err(elsewhere(&leader, "leads the flow")),
        Err(error) => Err(refusal(control, error)),
    }
}

/// Restarts one task. Any node but the one that runs it answers 409, and names that node
#[utoipa::path(post, path = "/klamm/v1/flows/{flow}/connectors/{connector}/tasks/{task}/restart", tag = "cluster",
    params(("flow" = String, Path), ("connector" = String, Path), ("task" = usize, Path)),
    responses((status = 204), (status = "default", body = ApiError)))]
async fn restart_task(
    State(flows): State<Flows>,
    Path((flow, name, task)): Path<(String, String, usize)>,
) -> Reply<StatusCode> {
    let control = find(&flows, &flow, &name)?;
    match control.restart(Work::task(&*name, task)).await {
        Ok(()) => Ok(StatusCode::NO_CONTENT),
        // A follower is told only of its leader, so the owner comes from the status topic.
        Err(ControlError::Elsewhere(_)) => Err(match control.task_status(&name, task) {
            Ok(status) if status.state != Phase::Unassigned && status.worker_id != control.id() => {
                elsewhere(&status.worker_id, "runs the task")
            }
            _ => ApiError::new(StatusCode::CONFLICT, "No node runs the task at the moment."),
        }),
        Err(error) => Err(refusal(control, error)),
    }
}
