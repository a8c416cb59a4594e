//! What every request to a worker passes through, once the guard has let it in: forwarding, and the shape of errors.

use std::time::Duration;

use axum::body::{Body, Bytes, to_bytes};
use axum::extract::{Request, State};
use axum::http::header::{AUTHORIZATION, CONTENT_TYPE, LOCATION};
use axum::http::request::Parts;
use axum::http::{HeaderMap, StatusCode, Uri};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use klamm_runtime::Control;
use tokio::time::{Instant, sleep, timeout};

use crate::client::{CallError, HttpClient};
use crate::error::{ApiError, Reply};

const REQUEST_PATIENCE: Duration = Duration::from_secs(90);
/// How long a request waits for the group to replace a worker that cannot be reached.
const SUCCESSION_PATIENCE: Duration = Duration::from_secs(15);

pub async fn pass(
    State((control, client)): State<(Control, HttpClient)>,
    request: Request,
    next: Next,
) -> Response {
    let served = timeout(REQUEST_PATIENCE, serve(&control, &client, request, next)).await;
    let timed_out = || {
        ApiError::new(
            StatusCode::INTERNAL_SERVER_ERROR,
            "Request timed out. Its outcome is unknown.",
        )
    };
    served
        .unwrap_or_else(|_| Err(timed_out()))
        .unwrap_or_else(|mut error| {
            error.message = error
                .message
                .map(|message| control.secrets().scrub(&message).into_owned());
            error.into_response()
        })
}

async fn serve(
    control: &Control,
    client: &HttpClient,
    request: Request,
    next: Next,
) -> Reply<Response> {
    let (mut parts, body) = request.into_parts();
    let path = format!("/{}", parts.uri.path().trim_matches('/'));
    // The guard has read it, within its limits.
    let body = to_bytes(body, usize::MAX)
        .await
        .map_err(ApiError::bad_request)?;
    let query = parts
        .uri
        .query()
        .map(|query| format!("?{query}"))
        .unwrap_or_default();
    parts.uri = format!("{path}{query}")
        .parse()
        .map_err(ApiError::bad_request)?;

    let deadline = Instant::now() + SUCCESSION_PATIENCE;
    loop {
        let mut response = next
            .clone()
            .run(Request::from_parts(parts.clone(), body.clone().into()))
            .await;
        let error = match response.extensions_mut().remove::<ApiError>() {
            Some(error) => error,
            // The router's own refusals.
            None if response.status().is_client_error() => {
                return Err(ApiError::bare(response.status()));
            }
            None => return Ok(response),
        };
        let Some((url, path)) = error.elsewhere.as_ref().zip(next_hop(&parts)) else {
            return Err(error);
        };
        // The other worker judges the same user, and this one adds no login of its own.
        let headers = HeaderMap::from_iter(
            parts
                .headers
                .get(AUTHORIZATION)
                .map(|value| (AUTHORIZATION, value.clone())),
        );
        match client
            .call(url, parts.method.clone(), &path, headers, body.clone())
            .await
        {
            Ok(reply) => return relay(control, reply).await,
            Err(CallError::NotSent(_)) if Instant::now() < deadline => {
                sleep(Duration::from_millis(250)).await
            }
            Err(CallError::NotSent(cause) | CallError::Refused(cause)) => {
                return Err(ApiError::new(
                    StatusCode::SERVICE_UNAVAILABLE,
                    format!("Nothing was changed: {cause}"),
                ));
            }
            Err(CallError::Unanswered(cause)) => {
                return Err(ApiError::new(StatusCode::INTERNAL_SERVER_ERROR, cause));
            }
        }
    }
}

/// The path to forward to, unless forwarding is forbidden. Two hops cover follower, leader and owner.
fn next_hop(parts: &Parts) -> Option<String> {
    let pairs = parts
        .uri
        .query()
        .into_iter()
        .flat_map(|query| query.split('&'));
    let (forward, mut rest): (Vec<_>, Vec<_>) =
        pairs.partition(|pair| pair.starts_with("forward="));
    rest.push(match forward.first() {
        None => "forward=true",
        Some(pair) if pair.eq_ignore_ascii_case("forward=true") => "forward=false",
        Some(_) => return None,
    });
    Some(format!("{}?{}", parts.uri.path(), rest.join("&")))
}

/// Passes another worker's reply on, once this worker's own reads show the change.
async fn relay(control: &Control, reply: axum::http::Response<Bytes>) -> Reply<Response> {
    let (parts, body) = reply.into_parts();
    if !parts.status.is_success() {
        return Err(serde_json::from_slice(&body).unwrap_or_else(|_| ApiError::bare(parts.status)));
    }
    control.catch_up().await.map_err(|error| {
        ApiError::new(
            StatusCode::INTERNAL_SERVER_ERROR,
            format!("The change is stored, but this worker does not show it yet: {error}"),
        )
    })?;
    let kind = parts.headers.get(CONTENT_TYPE).cloned();
    // The client may have no route to the other worker.
    let place = parts.headers.get(LOCATION).and_then(|url| {
        let url: Uri = url.to_str().ok()?.parse().ok()?;
        url.path().parse().ok()
    });
    let kept = [(CONTENT_TYPE, kind), (LOCATION, place)]
        .into_iter()
        .filter_map(|(name, value)| Some((name, value?)));
    Ok((parts.status, HeaderMap::from_iter(kept), Body::from(body)).into_response())
}
