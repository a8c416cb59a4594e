//! Connect's error reply.

use axum::Json;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use klamm_runtime::ControlError;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

pub type Reply<T> = Result<T, ApiError>;

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct ApiError {
    /// Repeats the HTTP status.
    pub error_code: u16,
    pub message: Option<String>,
    /// The URL of the worker that can serve the request.
    #[serde(skip)]
    pub elsewhere: Option<String>,
}

impl ApiError {
    pub fn new(status: StatusCode, message: impl ToString) -> Self {
        Self {
            error_code: status.as_u16(),
            message: Some(message.to_string()),
            elsewhere: None,
        }
    }

    pub fn bad_request(message: impl ToString) -> Self {
        Self::new(StatusCode::BAD_REQUEST, message)
    }

    /// An error that says no more than its status.
    pub fn bare(status: StatusCode) -> Self {
        Self::new(status, format!("HTTP {status}"))
    }
}

impl From<ControlError> for ApiError {
    fn from(error: ControlError) -> Self {
        let (status, elsewhere) = match &error {
            ControlError::BadRequest(_) => (StatusCode::BAD_REQUEST, None),
            ControlError::Forbidden(_) => (StatusCode::FORBIDDEN, None),
            ControlError::NotFound(_) => (StatusCode::NOT_FOUND, None),
            ControlError::Conflict(_) => (StatusCode::CONFLICT, None),
            ControlError::Elsewhere(url) => (StatusCode::CONFLICT, Some(url.clone())),
            ControlError::Unavailable(_) => (StatusCode::SERVICE_UNAVAILABLE, None),
            ControlError::Failed(_) => (StatusCode::INTERNAL_SERVER_ERROR, None),
        };
        Self {
            elsewhere,
            ..Self::new(status, error)
        }
    }
}

/// The gateway finds the error in the reply's extensions.
impl IntoResponse for ApiError {
    fn into_response(self) -> Response {
        let status =
            StatusCode::from_u16(self.error_code).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
        (status, axum::Extension(self.clone()), Json(self)).into_response()
    }
}
