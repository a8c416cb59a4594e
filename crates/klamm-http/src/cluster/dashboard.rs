//! The dashboard's files, which are in the binary.

use axum::Router;
use axum::extract::Path;
use axum::http::StatusCode;
use axum::http::header::{
    CACHE_CONTROL, CONTENT_SECURITY_POLICY, CONTENT_TYPE, REFERRER_POLICY, X_CONTENT_TYPE_OPTIONS,
    X_FRAME_OPTIONS,
};
use axum::response::{IntoResponse, Redirect, Response};
use axum::routing::get;

/// Only its own files run, no text can become markup, and no other page can frame it.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
    base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'";

macro_rules! files {
    ($($name:literal),*) => {
        &[$(($name, include_str!(concat!("../../dashboard/page/", $name)))),*]
    };
}

const FILES: &[(&str, &str)] = files![
    "index.html",
    "style.css",
    "icon.svg",
    "main.js",
    "actions.js",
    "api.js",
    "chart.js",
    "dom.js",
    "flows.js",
    "format.js",
    "lists.js",
    "overview.js",
    "place.js",
    "table.js"
];

/// The page's links are relative, so that it works behind a prefix. They gain a segment if its address ends in a slash.
pub fn routes<S: Clone + Send + Sync + 'static>() -> Router<S> {
    let page = get(async || file("index.html"));
    let asset = get(async |Path(name): Path<String>| file(&name));
    Router::new()
        .route("/klamm/dashboard", page.clone())
        .route("/klamm/dashboard/", page)
        .route("/klamm/dashboard/{name}", asset.clone())
        .route("/klamm/dashboard/dashboard/{name}", asset)
}

/// A mirror has nothing else at its root.
pub fn mirror_routes<S: Clone + Send + Sync + 'static>() -> Router<S> {
    routes().route("/", get(async || Redirect::temporary("klamm/dashboard")))
}

fn file(name: &str) -> Response {
    let Some((_, text)) = FILES.iter().find(|(own, _)| *own == name) else {
        return StatusCode::NOT_FOUND.into_response();
    };
    let kind = match name.rsplit('.').next() {
        Some("html") => "text/html; charset=utf-8",
        Some("css") => "text/css; charset=utf-8",
        Some("svg") => "image/svg+xml",
        _ => "text/javascript; charset=utf-8",
    };
    let headers = [
        (CONTENT_TYPE, kind),
        (CONTENT_SECURITY_POLICY, POLICY),
        (X_FRAME_OPTIONS, "DENY"),
        (X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (REFERRER_POLICY, "same-origin"),
        (CACHE_CONTROL, "no-cache"),
    ];
    (headers, *text).into_response()
}
