//! A follower's signed requests to its leader.

use axum::http::{HeaderMap, Method};
use klamm_api::async_trait;
use klamm_runtime::control::Errand;
use klamm_runtime::{Courier, Signature};

use crate::client::{HttpClient, segment};
use crate::error::ApiError;

pub const SIGNATURE: &str = "x-connect-authorization";
pub const ALGORITHM: &str = "x-connect-request-signature-algorithm";

/// Reaches the leader over its REST API.
pub struct HttpCourier(pub HttpClient);

#[async_trait]
impl Courier for HttpCourier {
    async fn carry(
        &self,
        leader_url: &str,
        connector: &str,
        errand: Errand,
        body: Vec<u8>,
        signature: Option<Signature>,
    ) -> Result<(), String> {
        let mut headers = HeaderMap::new();
        for (name, value) in signature.into_iter().flat_map(|signature| {
            [
                (SIGNATURE, signature.code),
                (ALGORITHM, signature.algorithm),
            ]
        }) {
            headers.insert(
                name,
                value.parse().map_err(|_| "the signature cannot be sent")?,
            );
        }
        let (method, route) = match errand {
            Errand::Tasks => (Method::POST, "tasks"),
            Errand::Fence => (Method::PUT, "fence"),
        };
        // A forwarded request would lose its signature.
        let path = format!("/connectors/{}/{route}?forward=false", segment(connector));
        match self
            .0
            .call(leader_url, method, &path, headers, body.into())
            .await
        {
            Ok(reply) if reply.status().is_success() => Ok(()),
            Ok(reply) => {
                let message = serde_json::from_slice::<ApiError>(reply.body())
                    .ok()
                    .and_then(|error| error.message);
                Err(format!(
                    "the leader at {leader_url} answered {}: {}",
                    reply.status(),
                    message.unwrap_or_default()
                ))
            }
            Err(error) => Err(error.to_string()),
        }
    }
}
