//! Requests to other workers.

use std::fmt::Write;
use std::time::Duration;

use axum::body::Bytes;
use axum::http::header::{CONTENT_TYPE, HOST, USER_AGENT};
use axum::http::{HeaderMap, HeaderValue, Method, Request, Response, Uri};
use http_body_util::{BodyExt, Full, Limited};
use hyper_util::rt::TokioIo;
use klamm_api::async_trait;
use klamm_runtime::control::Errand;
use klamm_runtime::{Courier, Signature};
use tokio::net::TcpStream;
use tokio::time::timeout;

use crate::error::ApiError;

pub const SIGNATURE: &str = "x-connect-authorization";
pub const ALGORITHM: &str = "x-connect-request-signature-algorithm";
const CONNECT_PATIENCE: Duration = Duration::from_secs(5);
const REPLY_PATIENCE: Duration = Duration::from_secs(90);
const MAX_REPLY_BYTES: usize = 64 << 20;

pub enum Failure {
    /// The worker has not seen the request.
    NotSent(String),
    Unanswered(String),
}

/// Makes one request of the worker at `base`. `path` starts with a slash.
pub async fn call(
    base: &str,
    method: Method,
    path: &str,
    mut headers: HeaderMap,
    body: Bytes,
) -> Result<Response<Bytes>, Failure> {
    let not_sent = |cause: &dyn std::fmt::Display| {
        Failure::NotSent(format!("cannot reach the worker at {base}: {cause}"))
    };
    let uri: Uri = base.parse().map_err(|error| not_sent(&error))?;
    let authority = uri.authority().filter(|_| uri.scheme_str() == Some("http"));
    let authority = authority.ok_or_else(|| not_sent(&"this version forwards only over http"))?;
    let stream = timeout(
        CONNECT_PATIENCE,
        TcpStream::connect(format!(
            "{}:{}",
            authority.host(),
            authority.port_u16().unwrap_or(80)
        )),
    )
    .await;
    let stream = stream
        .map_err(|error| not_sent(&error))?
        .map_err(|error| not_sent(&error))?;
    stream.set_nodelay(true).map_err(|error| not_sent(&error))?;

    headers.insert(
        HOST,
        authority
            .as_str()
            .parse()
            .map_err(|error| not_sent(&error))?,
    );
    headers.insert(USER_AGENT, HeaderValue::from_static("kafka-connect"));
    headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
    let mut request = Request::builder()
        .method(method)
        .uri(path)
        .body(Full::new(body))
        .map_err(|error| not_sent(&error))?;
    *request.headers_mut() = headers;
    let exchange = async {
        let (mut sender, connection) =
            hyper::client::conn::http1::handshake(TokioIo::new(stream)).await?;
        let reply = async move {
            let (parts, body) = sender.send_request(request).await?.into_parts();
            Ok(Response::from_parts(
                parts,
                Limited::new(body, MAX_REPLY_BYTES)
                    .collect()
                    .await?
                    .to_bytes(),
            ))
        };
        // The connection ends with the sender, and any failure of its own shows in the reply.
        tokio::join!(reply, connection).0
    };
    let reply: Result<_, axum::BoxError> = timeout(REPLY_PATIENCE, exchange)
        .await
        .unwrap_or_else(|elapsed| Err(elapsed.into()));
    reply.map_err(|error| {
        Failure::Unanswered(format!(
            "the worker at {base} did not answer, so the request's outcome is unknown: {error}"
        ))
    })
}

/// Text as one segment of a path.
pub fn segment(text: &str) -> String {
    text.bytes().fold(String::new(), |mut out, byte| {
        match byte {
            b'0'..=b'9' | b'A'..=b'Z' | b'a'..=b'z' | b'-' | b'.' | b'_' | b'~' => {
                out.push(byte.into())
            }
            _ => _ = write!(out, "%{byte:02X}"),
        }
        out
    })
}

/// Reaches the leader over its REST API.
pub struct HttpCourier;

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
        match call(leader_url, method, &path, headers, body.into()).await {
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
            Err(Failure::NotSent(cause) | Failure::Unanswered(cause)) => Err(cause),
        }
    }
}
