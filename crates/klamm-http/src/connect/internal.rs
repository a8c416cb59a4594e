//! The signed routes that workers use among themselves. The OpenAPI description leaves them out.

use std::collections::BTreeMap;

use axum::Extension;
use axum::body::Bytes;
use axum::extract::{Path, State};
use axum::http::{HeaderMap, StatusCode};
use axum::routing::{post, put};
use klamm_api::Settings;
use klamm_runtime::{Control, Signature};

use super::Routes;
use super::body::parse;
use crate::courier::{ALGORITHM, SIGNATURE};
use crate::error::Reply;
use crate::guard::Role;

pub fn routes() -> Routes {
    Routes::new()
        .route("/connectors/{connector}/tasks", post(put_tasks))
        .route("/connectors/{connector}/fence", put(fence))
}

fn signature(headers: &HeaderMap) -> Option<Signature> {
    let text = |name| Some(String::from_utf8_lossy(headers.get(name)?.as_bytes()).into_owned());
    Some(Signature {
        code: text(SIGNATURE)?,
        algorithm: text(ALGORITHM)?,
    })
}

async fn put_tasks(
    State(control): State<Control>,
    Path(name): Path<String>,
    Extension(role): Extension<Role>,
    headers: HeaderMap,
    body: Bytes,
) -> Reply<StatusCode> {
    control
        .verify(signature(&headers).as_ref(), &body, role == Role::Admin)
        .await?;
    let tasks: Vec<BTreeMap<String, Option<String>>> = parse(&body)?;
    let settings = |task: BTreeMap<_, Option<_>>| {
        task.into_iter()
            .filter_map(|(key, value)| Some((key, value?)))
            .collect::<Settings>()
    };
    control
        .store_tasks(&name, &Vec::from_iter(tasks.into_iter().map(settings)))
        .await?;
    Ok(StatusCode::NO_CONTENT)
}

async fn fence(
    State(control): State<Control>,
    Path(name): Path<String>,
    Extension(role): Extension<Role>,
    headers: HeaderMap,
    body: Bytes,
) -> Reply<StatusCode> {
    control
        .verify(signature(&headers).as_ref(), &body, role == Role::Admin)
        .await?;
    control.fence(&name).await?;
    Ok(StatusCode::NO_CONTENT)
}
