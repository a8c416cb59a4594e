//! Bounds the bodies of requests and replies, each alone and all together.

use std::sync::Arc;
use std::time::Duration;

use axum::body::{Body, Bytes, HttpBody, to_bytes};
use axum::http::StatusCode;
use axum::response::Response;
use http_body_util::BodyExt;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::timeout;

use super::overloaded;
use crate::error::{ApiError, Reply};

const MAX_BODY_BYTES: usize = 1 << 20;
/// Other workers post every task's settings at once.
const MAX_SIGNED_BYTES: usize = 16 << 20;
const ALL_REPLIES_BYTES: usize = 128 << 20;
/// So much of each body is outside the budgets, which therefore never turn an everyday request away.
const FREE_BYTES: usize = 32 << 10;

pub struct Bodies {
    requests: Arc<Semaphore>,
    /// Apart from the others, because a stranger can fill it: only the whole body shows whether its signature holds.
    signed: Arc<Semaphore>,
    replies: Arc<Semaphore>,
    patience: Duration,
}

/// Bytes, and the part of a budget that returns with their last copy.
struct Counted<T>(
    T,
    #[allow(dead_code, reason = "it acts when dropped")] Vec<OwnedSemaphorePermit>,
);

impl<T: AsRef<[u8]>> AsRef<[u8]> for Counted<T> {
    fn as_ref(&self) -> &[u8] {
        self.0.as_ref()
    }
}

impl Bodies {
    pub fn new(patience: Duration) -> Self {
        let budget = |bytes| Arc::new(Semaphore::new(bytes));
        Self {
            requests: budget(16 * MAX_BODY_BYTES),
            signed: budget(3 * MAX_SIGNED_BYTES),
            replies: budget(ALL_REPLIES_BYTES),
            patience,
        }
    }

    pub async fn read(&self, body: Body) -> Reply<Bytes> {
        self.in_time(read(body, MAX_BODY_BYTES, &self.requests))
            .await
    }

    pub async fn read_signed(&self, body: Body) -> Reply<Bytes> {
        self.in_time(read(body, MAX_SIGNED_BYTES, &self.signed))
            .await
    }

    async fn in_time(&self, read: impl Future<Output = Reply<Bytes>>) -> Reply<Bytes> {
        let read = timeout(self.patience, read).await;
        read.map_err(|_| ApiError::bare(StatusCode::REQUEST_TIMEOUT))?
    }

    /// Counts the reply to a read until the client has taken it. One that is above the budget may go alone.
    pub async fn account(&self, response: Response) -> Reply<Response> {
        let size = response.body().size_hint().lower() as usize;
        if size <= FREE_BYTES {
            return Ok(response);
        }
        let permit = take(&self.replies, size.min(ALL_REPLIES_BYTES));
        let permit = permit.ok_or_else(|| overloaded("large replies wait for their readers"))?;
        let (parts, body) = response.into_parts();
        let bytes = to_bytes(body, usize::MAX).await;
        let bytes = bytes.map_err(|_| ApiError::bare(StatusCode::INTERNAL_SERVER_ERROR))?;
        let counted = Bytes::from_owner(Counted(bytes, vec![permit]));
        Ok(Response::from_parts(parts, counted.into()))
    }
}

fn take(budget: &Arc<Semaphore>, bytes: usize) -> Option<OwnedSemaphorePermit> {
    budget
        .clone()
        .try_acquire_many_owned(bytes.try_into().ok()?)
        .ok()
}

/// Counts bytes as they arrive, so that announcing a body reserves nothing.
async fn read(mut body: Body, limit: usize, budget: &Arc<Semaphore>) -> Reply<Bytes> {
    let too_large = || {
        ApiError::new(
            StatusCode::PAYLOAD_TOO_LARGE,
            format!("The request's body is above the limit of {limit} bytes"),
        )
    };
    if body.size_hint().lower() > limit as u64 {
        return Err(too_large());
    }
    let (mut bytes, mut permits) = (Vec::new(), Vec::new());
    while let Some(frame) = body.frame().await {
        let frame = frame
            .map_err(|_| ApiError::bad_request("The request's body is cut short or malformed"))?;
        let data = frame.into_data().unwrap_or_default();
        let size = bytes.len() + data.len();
        if size > limit {
            return Err(too_large());
        }
        while size > (permits.len() + 1) * FREE_BYTES {
            let permit = take(budget, FREE_BYTES);
            permits.push(permit.ok_or_else(|| {
                overloaded("large requests are under way, so nothing was changed")
            })?);
        }
        bytes.extend_from_slice(&data);
    }
    Ok(Bytes::from_owner(Counted(bytes, permits)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn replies_count_until_they_are_dropped() {
        let bodies = Bodies::new(Duration::ZERO);
        let reply = |size| bodies.account(Response::new(vec![0_u8; size].into()));
        let unread = reply(ALL_REPLIES_BYTES + 1).await.unwrap();
        assert_eq!(reply(FREE_BYTES + 1).await.unwrap_err().error_code, 503);
        assert!(reply(FREE_BYTES).await.is_ok());
        drop(unread);
        assert!(reply(FREE_BYTES + 1).await.is_ok());
    }
}
