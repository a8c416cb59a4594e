//! Requests to a node, over HTTP or HTTPS.

use std::error::Error;
use std::fmt::{self, Write};
use std::time::Duration;

use axum::BoxError;
use axum::body::Bytes;
use axum::http::header::{AUTHORIZATION, CONTENT_TYPE, HOST, USER_AGENT};
use axum::http::{HeaderMap, HeaderValue, Method, Request, Response, Uri};
use base64::prelude::{BASE64_STANDARD, Engine};
use http_body_util::{BodyExt, Full, Limited};
use hyper_util::rt::TokioIo;
use klamm_api::{SettingError, Settings};
use klamm_tls::{ClientTls, ConnectError};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio::time::timeout;

const CONNECT_PATIENCE: Duration = Duration::from_secs(5);
const HANDSHAKE_PATIENCE: Duration = Duration::from_secs(15);
const REPLY_PATIENCE: Duration = Duration::from_secs(90);
const MAX_REPLY_BYTES: usize = 64 << 20;

/// Why a request has no reply.
#[derive(Debug)]
pub enum CallError {
    /// The node has not seen the request, and may be reached later.
    NotSent(String),
    /// The node has not seen the request, and will not until a setting or a certificate changes.
    Refused(String),
    Unanswered(String),
}

impl fmt::Display for CallError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Self::NotSent(cause) | Self::Refused(cause) | Self::Unanswered(cause)) = self;
        f.write_str(cause)
    }
}

impl Error for CallError {}

/// Makes each request on a connection of its own.
#[derive(Clone)]
pub struct HttpClient {
    tls: ClientTls,
    login: Option<HeaderValue>,
}

impl HttpClient {
    /// Reads unprefixed `ssl.*` settings. With none, it trusts what the system trusts and shows no certificate.
    pub fn parse(settings: &Settings) -> Result<Self, SettingError> {
        Ok(Self {
            tls: ClientTls::parse(settings)?,
            login: None,
        })
    }

    /// Adds basic authentication to each request.
    #[must_use]
    pub fn with_login(mut self, user: &str, password: &str) -> Self {
        let code = BASE64_STANDARD.encode(format!("{user}:{password}"));
        let mut login = HeaderValue::try_from(format!("Basic {code}")).expect("Base64 is ASCII");
        login.set_sensitive(true);
        self.login = Some(login);
        self
    }

    /// Like [`call`](Self::call), for a plain read.
    pub async fn get(&self, base: &str, path: &str) -> Result<Response<Bytes>, CallError> {
        self.call(base, Method::GET, path, HeaderMap::new(), Bytes::new())
            .await
    }

    /// Makes one request of the node at the URL `base`, and returns the reply whatever its status. `path` starts with a
    /// slash.
    pub async fn call(
        &self,
        base: &str,
        method: Method,
        path: &str,
        mut headers: HeaderMap,
        body: Bytes,
    ) -> Result<Response<Bytes>, CallError> {
        let unreached =
            |cause: &dyn fmt::Display| format!("cannot reach the worker at {base}: {cause}");
        let not_sent = |cause: &dyn fmt::Display| CallError::NotSent(unreached(cause));
        let refused = |cause: &dyn fmt::Display| CallError::Refused(unreached(cause));

        let uri: Uri = base.parse().map_err(|error| refused(&error))?;
        let (authority, is_secure) = match (uri.authority(), uri.scheme_str()) {
            (Some(authority), Some("http")) => (authority, false),
            (Some(authority), Some("https")) => (authority, true),
            _ => return Err(refused(&"expected http://HOST:PORT or https://HOST:PORT")),
        };
        let host = HeaderValue::from_str(authority.as_str());
        headers.insert(HOST, host.map_err(|error| refused(&error))?);
        headers.insert(USER_AGENT, HeaderValue::from_static("kafka-connect"));
        headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
        headers.extend(self.login.clone().map(|login| (AUTHORIZATION, login)));
        let request = Request::builder().method(method).uri(path);
        let mut request = request
            .body(Full::new(body))
            .map_err(|error| refused(&error))?;
        *request.headers_mut() = headers;

        let port = authority
            .port_u16()
            .unwrap_or(if is_secure { 443 } else { 80 });
        let stream = TcpStream::connect(format!("{}:{port}", authority.host()));
        let stream = timeout(CONNECT_PATIENCE, stream).await;
        let stream = stream
            .map_err(|error| not_sent(&error))?
            .map_err(|error| not_sent(&error))?;
        stream.set_nodelay(true).map_err(|error| not_sent(&error))?;
        let reply = if is_secure {
            let stream = self.tls.connect(authority.host(), stream);
            match timeout(HANDSHAKE_PATIENCE, stream).await {
                Ok(Ok(stream)) => exchange(stream, request).await,
                Ok(Err(ConnectError::Refused(cause))) => return Err(refused(&cause)),
                Ok(Err(ConnectError::Broken(error))) => {
                    return Err(not_sent(&format!(
                        "the TLS handshake failed ({error}); does it serve https?"
                    )));
                }
                Err(_) => return Err(not_sent(&"the TLS handshake timed out")),
            }
        } else {
            exchange(stream, request).await
        };
        reply.map_err(|error| match tls_refusal(&*error) {
            Some(cause) => refused(&cause),
            None => CallError::Unanswered(format!(
                "the worker at {base} did not answer, so the request's outcome is unknown: {error}"
            )),
        })
    }
}

async fn exchange(
    stream: impl AsyncRead + AsyncWrite + Unpin,
    request: Request<Full<Bytes>>,
) -> Result<Response<Bytes>, BoxError> {
    let (mut sender, connection) =
        hyper::client::conn::http1::handshake(TokioIo::new(stream)).await?;
    let reply = async move {
        let (parts, body) = sender.send_request(request).await?.into_parts();
        let body = Limited::new(body, MAX_REPLY_BYTES).collect().await?;
        Ok::<_, BoxError>(Response::from_parts(parts, body.to_bytes()))
    };
    // The connection ends with the sender. If it fails before the request is out, only it knows why.
    match timeout(REPLY_PATIENCE, async { tokio::join!(reply, connection) }).await? {
        (Err(_), Err(cause)) => Err(cause.into()),
        (reply, _) => reply,
    }
}

/// Under TLS 1.3, a server refuses a client's certificate in place of its first reply.
fn tls_refusal(error: &(dyn Error + 'static)) -> Option<String> {
    std::iter::successors(Some(error), |&error| error.source())
        .find_map(|error| klamm_tls::explain(error.downcast_ref()?))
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
