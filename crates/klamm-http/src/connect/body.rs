//! Reading requests as Connect reads them.

use std::collections::BTreeMap;

use axum::body::Bytes;
use axum::extract::{FromRequest, Query, Request};
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use klamm_runtime::validation::Submitted;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::error::{ApiError, Reply};

/// A JSON body. A request without a content type is taken for JSON.
pub struct Body<T>(pub T);

impl<T: DeserializeOwned, S: Send + Sync> FromRequest<S> for Body<T> {
    type Rejection = ApiError;

    async fn from_request(request: Request, state: &S) -> Reply<Self> {
        let kind = request
            .headers()
            .get(CONTENT_TYPE)
            .map(|value| value.to_str().unwrap_or_default());
        if kind.is_some_and(|kind| {
            !kind
                .split(';')
                .next()
                .unwrap_or_default()
                .trim()
                .eq_ignore_ascii_case("application/json")
        }) {
            return Err(ApiError::bare(StatusCode::UNSUPPORTED_MEDIA_TYPE));
        }
        parse(
            &Bytes::from_request(request, state)
                .await
                .map_err(ApiError::bad_request)?,
        )
        .map(Self)
    }
}

pub fn parse<T: DeserializeOwned>(body: &[u8]) -> Reply<T> {
    serde_json::from_slice(body).map_err(|error| {
        ApiError::bad_request(format!(
            "The request's body is not the JSON that this route takes: {error}"
        ))
    })
}

/// A configuration's JSON object.
pub type Flat = BTreeMap<String, Value>;

/// Numbers and booleans become text.
pub fn submitted(config: Flat) -> Reply<Submitted> {
    let entry = |(key, value)| match value {
        Value::Null => Ok((key, None)),
        Value::String(text) => Ok((key, Some(text))),
        Value::Array(_) | Value::Object(_) => Err(ApiError::bad_request(format!(
            "The value of {key} must be a string, a number or a boolean"
        ))),
        other => Ok((key, Some(other.to_string()))),
    };
    config.into_iter().map(entry).collect()
}

/// A query's parameters, which may repeat.
pub type Params = Query<Vec<(String, String)>>;

pub fn param<'a>(params: &'a Params, name: &str) -> Option<&'a str> {
    params
        .iter()
        .find(|(key, _)| key == name)
        .map(|(_, value)| value.as_str())
}

/// Anything but `true` is false, as in Java.
pub fn flag(params: &Params, name: &str) -> Option<bool> {
    param(params, name).map(|value| value.eq_ignore_ascii_case("true"))
}

/// A task's number in a path.
pub fn task_number(text: &str) -> Reply<usize> {
    text.parse()
        .map_err(|_| ApiError::bare(StatusCode::NOT_FOUND))
}
