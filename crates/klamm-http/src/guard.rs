//! What every request to a node passes first: where it comes from, who sends it, and how large it is.

mod bodies;
mod extension;
mod sites;
mod turns;
mod users;

use std::future::ready;
use std::sync::Arc;

use axum::Extension;
use axum::body::{Bytes, to_bytes};
use axum::extract::{Request, State};
use axum::http::header::{
    CONTENT_LENGTH, CONTENT_TYPE, HOST, LOCATION, WWW_AUTHENTICATE, X_FRAME_OPTIONS,
};
use axum::http::request::Parts;
use axum::http::{HeaderValue, Method, StatusCode};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use klamm_runtime::Control;
use klamm_runtime::control::{Censor, ConnectorInfo};
use serde_json::Value;

use self::bodies::Bodies;
pub use self::sites::Sites;
pub use self::turns::Turns;
pub use self::users::Users;
use crate::ApiConfig;
use crate::courier::SIGNATURE;
use crate::error::{ApiError, Reply};
use crate::serve::Link;

/// Who sends a request. Routes find it among the request's extensions.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Role {
    /// Has shown no valid password. Reaches only `/health` and the signed routes.
    Stranger,
    ReadOnly,
    /// Also everyone, on a node without passwords.
    Admin,
}

/// How much of a connector's settings the sender may see.
#[derive(Clone)]
pub struct Sight(Option<Arc<Censor>>);

impl Sight {
    pub async fn of(&self, info: ConnectorInfo) -> ConnectorInfo {
        match &self.0 {
            Some(censor) => censor.conceal(info).await,
            None => info,
        }
    }
}

/// The routes differ so far as the guard is concerned.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Route {
    Health,
    /// One that workers use among themselves, with a signature in place of a password.
    Signed,
    Read,
    Change,
}

impl Route {
    fn of(request: &Parts) -> Self {
        let path = Vec::from_iter(request.uri.path().trim_matches('/').splitn(4, '/'));
        match (&request.method, &path[..]) {
            (&Method::GET | &Method::HEAD, ["health"]) => Self::Health,
            (&Method::GET | &Method::HEAD, _) => Self::Read,
            (&Method::POST, ["connectors", _, "tasks"])
            | (&Method::PUT, ["connectors", _, "fence"]) => Self::Signed,
            _ => Self::Change,
        }
    }
}

pub struct Guard {
    users: Option<Users>,
    sites: Sites,
    bodies: Bodies,
    censor: Arc<Censor>,
    turns: Turns,
}

pub async fn pass(
    State(guard): State<Arc<Guard>>,
    Extension(link): Extension<Link>,
    request: Request,
    next: Next,
) -> Response {
    link.seat.wait();
    let host = request.headers().get(HOST).cloned();
    let mut response = guard.serve(&link, request, next).await.into_response();
    link.seat.wait();

    if response.status() == StatusCode::UNAUTHORIZED {
        let challenge = HeaderValue::from_static(r#"Basic realm="Klamm", charset="UTF-8""#);
        response.headers_mut().insert(WWW_AUTHENTICATE, challenge);
    }
    // In a frame, another site could lead the user to click.
    if has_type(&response, "text/html") {
        response
            .headers_mut()
            .insert(X_FRAME_OPTIONS, HeaderValue::from_static("DENY"));
    }
    if response.status() == StatusCode::CREATED
        && let Some(url) = location(&link, host, &response)
    {
        response.headers_mut().insert(LOCATION, url);
    }
    response
}

impl Guard {
    pub fn new(config: ApiConfig, workers: &[Control]) -> Self {
        config.users.iter().for_each(Users::follow_file);
        Self {
            users: config.users,
            sites: config.sites,
            bodies: Bodies::new(config.patience),
            censor: Arc::new(Censor::new(workers)),
            turns: Turns::start(),
        }
    }

    async fn serve(&self, link: &Link, request: Request, next: Next) -> Reply<Response> {
        let (mut parts, body) = request.into_parts();
        let route = Route::of(&parts);
        let role = self.admit(link, &parts, route)?;
        let sight = Sight((role != Role::Admin).then(|| self.censor.clone()));
        parts.extensions.insert(role);
        parts.extensions.insert(sight);
        parts.extensions.insert(self.turns.clone());

        let body = match route {
            Route::Health | Route::Read => Bytes::new(),
            Route::Signed => self.bodies.read_signed(body).await?,
            Route::Change => self.bodies.read(body).await?,
        };
        // The copy that stays here keeps the body's part of the budget until the work is done.
        let request = Request::from_parts(parts, body.clone().into());
        let work = async {
            let response = next.run(request).await;
            match (role, route) {
                (Role::Stranger, Route::Health) => {
                    let blank = |health: &mut Value| health["message"] = "".into();
                    edit(response, |body| ready(rewrite(&body, blank))).await
                }
                (Role::ReadOnly, _) => {
                    let veil = self.censor.veil().await;
                    let cover = |body: Bytes| async move {
                        let work = move || rewrite(&body, |all| veil.cover(all));
                        self.turns.take(work).await?
                    };
                    edit(response, cover).await
                }
                _ => Ok(response),
            }
        };
        let response = match route {
            // It waits for nothing, and must answer when all else is taken.
            Route::Health if role != Role::ReadOnly => work.await,
            _ => link
                .seat
                .work(work)
                .await
                .ok_or_else(|| overloaded("requests are under way"))?,
        };
        match route {
            Route::Read => self.bodies.account(response?).await,
            // A change that was made is always reported.
            _ => response,
        }
    }

    fn admit(&self, link: &Link, request: &Parts, route: Route) -> Reply<Role> {
        let headers = &request.headers;
        if matches!(route, Route::Signed | Route::Change) {
            self.sites.refuse_foreign_origin(headers)?;
        }
        let Some(users) = &self.users else {
            if link.is_loopback && !link.is_secure {
                self.sites.refuse_foreign_host(headers)?;
            }
            return Ok(Role::Admin);
        };
        match (users.role(headers), route) {
            (role @ Role::Admin, _)
            | (role @ Role::ReadOnly, Route::Read)
            | (role, Route::Health) => Ok(role),
            // The route itself judges the signature.
            (role, Route::Signed) if headers.contains_key(SIGNATURE) => Ok(role),
            (Role::ReadOnly, _) => Err(ApiError::new(
                StatusCode::FORBIDDEN,
                "This user may only read, since klamm.auth.admins does not list it",
            )),
            (Role::Stranger, _) => Err(ApiError::new(
                StatusCode::UNAUTHORIZED,
                "A user name and its password are required",
            )),
        }
    }
}

fn overloaded(what: &str) -> ApiError {
    let message = format!("Too many {what}. Try again later");
    ApiError::new(StatusCode::SERVICE_UNAVAILABLE, message)
}

fn has_type(response: &Response, kind: &str) -> bool {
    let own = response.headers().get(CONTENT_TYPE);
    own.is_some_and(|own| own.as_bytes().starts_with(kind.as_bytes()))
}

/// Changes a reply, if it is JSON.
async fn edit<F: Future<Output = Reply<Bytes>>>(
    response: Response,
    change: impl FnOnce(Bytes) -> F,
) -> Reply<Response> {
    if !has_type(&response, "application/json") {
        return Ok(response);
    }
    let (mut parts, body) = response.into_parts();
    let mut body = to_bytes(body, usize::MAX).await.map_err(|_| failed())?;
    // The reply to HEAD has no body, and its length would tell that of a secret.
    parts.headers.remove(CONTENT_LENGTH);
    if !body.is_empty() {
        body = change(body).await?;
    }
    Ok(Response::from_parts(parts, body.into()))
}

fn rewrite(body: &[u8], change: impl FnOnce(&mut Value)) -> Reply<Bytes> {
    let mut document = serde_json::from_slice(body).map_err(|_| failed())?;
    change(&mut document);
    Ok(document.to_string().into())
}

fn failed() -> ApiError {
    ApiError::bare(StatusCode::INTERNAL_SERVER_ERROR)
}

/// The URL of the path in a reply's `Location`, by the name that the client used for this node.
fn location(link: &Link, host: Option<HeaderValue>, response: &Response) -> Option<HeaderValue> {
    let path = response.headers().get(LOCATION)?.to_str().ok()?;
    let scheme = if link.is_secure { "https" } else { "http" };
    format!("{scheme}://{}{path}", host?.to_str().ok()?)
        .parse()
        .ok()
}
