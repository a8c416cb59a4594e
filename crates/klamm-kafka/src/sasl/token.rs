//! Access tokens from an OAuth server (RFC 6749, section 4.4), kept while they are fresh.

use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine};
use bytes::Bytes;
use http_body_util::{BodyExt, Full, Limited};
use hyper::header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE, HOST};
use hyper::{Request, StatusCode, Uri};
use hyper_util::rt::TokioIo;
use klamm_api::{SettingError, Settings};
use klamm_tls::{ClientTls, ConnectError};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;
use tokio::sync::Mutex;
use tokio::time::{Instant, timeout};

use super::jaas;
use crate::peer::Peer;
use crate::{ClientConfig, Result, now_ms, transport};

const MAX_REPLY_BYTES: usize = 1 << 20;
/// How long a token is taken to last if nothing says so.
const UNKNOWN_LIFE: Duration = Duration::from_secs(60);
const LONGEST_LIFE: Duration = Duration::from_secs(24 * 3600);
/// The server is asked no more often after a failure.
const PAUSE: Duration = Duration::from_secs(1);
/// The longest wait for a new token while the old one still works. Heartbeats and records wait as long.
const SHORT_WAIT: Duration = Duration::from_secs(2);

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'-')
    .remove(b'_')
    .remove(b'.')
    .remove(b'*');

pub struct Endpoint {
    uri: Uri,
    address: String,
    tls: Option<ClientTls>,
    /// The setting or option that gives the URL.
    key: &'static str,
    /// What the names of its `ssl.*` options start with.
    prefix: &'static str,
}

impl Endpoint {
    pub fn parse(
        url: &str,
        key: &'static str,
        options: &Settings,
        prefix: &'static str,
    ) -> Result<Self, SettingError> {
        let parts = url.parse::<Uri>().ok().and_then(|uri| {
            let is_secure = [("http", false), ("https", true)]
                .into_iter()
                .find(|(name, _)| uri.scheme_str() == Some(name))?
                .1;
            let place = uri
                .authority()
                .filter(|place| !place.as_str().contains('@'))?;
            let port = place.port_u16().unwrap_or(if is_secure { 443 } else { 80 });
            Some((format!("{}:{port}", place.host()), is_secure, uri))
        });
        let Some((address, is_secure, uri)) = parts else {
            return Err(SettingError::new(
                key,
                "expected an http or https URL with no user in it",
            ));
        };
        let tls = is_secure.then(|| ClientTls::parse(options)).transpose();
        let tls =
            tls.map_err(|error| jaas::blame(format!("the option {}", error.under(prefix))))?;
        Ok(Self {
            uri,
            address,
            tls,
            key,
            prefix,
        })
    }
}

pub struct Grant {
    pub endpoint: Endpoint,
    /// Its id and secret.
    pub client: (String, String),
    pub secret_key: &'static str,
    pub escapes_client: bool,
    /// The form's fields, besides the grant's type.
    pub fields: Vec<(&'static str, String)>,
    pub timeout: Duration,
    pub longest_life: Option<Duration>,
}

#[derive(Clone)]
enum Failure {
    Refused(String),
    Outage(String),
}

struct Token {
    text: String,
    stale_at: Instant,
    expires_at: Instant,
}

#[derive(Default)]
struct Held {
    token: Option<Token>,
    failure: Option<(Instant, Failure)>,
}

impl Held {
    fn usable(&self) -> Option<&Token> {
        self.token
            .as_ref()
            .filter(|token| Instant::now() < token.expires_at)
    }
}

pub struct Tokens {
    grant: Grant,
    held: Mutex<Held>,
}

impl Tokens {
    pub fn new(grant: Grant) -> Self {
        Self {
            grant,
            held: Mutex::default(),
        }
    }

    pub fn source(&self) -> String {
        let Endpoint { key, address, .. } = &self.grant.endpoint;
        format!("{key} at {address}")
    }

    /// A stale token serves while the server is down, until it expires.
    pub async fn get(&self, peer: &Peer) -> Result<String> {
        let mut held = self.held.lock().await;
        if let Some(fresh) = held
            .token
            .as_ref()
            .filter(|token| Instant::now() < token.stale_at)
        {
            return Ok(fresh.text.clone());
        }
        let source = self.source();
        let failure = match held.failure.clone().filter(|(at, _)| at.elapsed() < PAUSE) {
            Some((_, recent)) => recent,
            None => {
                let limit = match held.usable() {
                    Some(_) => self.grant.timeout.min(SHORT_WAIT),
                    None => self.grant.timeout,
                };
                let failure = match self.grant.obtain(&peer.config, limit).await {
                    Ok(token) => return Ok(held.token.insert(token).text.clone()),
                    Err(failure) => failure,
                };
                if held.usable().is_some() {
                    let (Failure::Refused(cause) | Failure::Outage(cause)) = &failure;
                    let ClientConfig {
                        cluster, client_id, ..
                    } = &*peer.config;
                    tracing::warn!(
                        "cannot renew the token for cluster {cluster} from {source}: {cause}; the old one serves until it \
                         expires (client {client_id})"
                    );
                }
                held.failure = Some((Instant::now(), failure.clone()));
                failure
            }
        };
        match (held.usable(), failure) {
            (Some(stale), _) => Ok(stale.text.clone()),
            (None, Failure::Refused(cause)) => {
                Err(peer.refused(format!("no token from {source}: {cause}")))
            }
            (None, Failure::Outage(cause)) => {
                Err(peer.unreachable(format!("no token from {source}: {cause}")))
            }
        }
    }

    pub async fn forget(&self) {
        self.held.lock().await.token = None;
    }
}

impl Grant {
    /// No failure shows more of a reply than its error code, since a server may repeat the secret.
    async fn obtain(&self, config: &ClientConfig, limit: Duration) -> Result<Token, Failure> {
        let started = Instant::now();
        let silent = |_| Failure::Outage(format!("no answer within {} ms", limit.as_millis()));
        let (status, body) = timeout(limit, self.post(config)).await.map_err(silent)??;
        let reply: Value = serde_json::from_slice(&body).unwrap_or_default();
        if !status.is_success() {
            let is_code = |code: &&str| {
                code.len() < 40 && code.chars().all(|c| c.is_ascii_lowercase() || c == '_')
            };
            let code = reply["error"]
                .as_str()
                .filter(is_code)
                .map(|code| format!(" ({code})"));
            let cause = format!("it answered {status}{}", code.unwrap_or_default());
            return Err(match status.as_u16() {
                400 | 401 | 403 => Failure::Refused(format!(
                    "{cause}; check the client's id, secret and scope in {}",
                    self.secret_key
                )),
                408 | 429 | 500.. => Failure::Outage(cause),
                _ => Failure::Refused(format!("{cause}; check the URL")),
            });
        }
        let text = reply["access_token"]
            .as_str()
            .or(reply["id_token"].as_str());
        let text = text
            .filter(|text| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_graphic()));
        let text = text.ok_or_else(|| Failure::Refused("its reply has no access_token".into()))?;
        let life = life(&reply, text).min(self.longest_life.unwrap_or(LONGEST_LIFE));
        Ok(Token {
            text: text.into(),
            // Before a session that began with this token is renewed, so that the next one gets a new token.
            stale_at: started + life / 4 * 3,
            expires_at: started + life,
        })
    }

    async fn post(&self, config: &ClientConfig) -> Result<(StatusCode, Bytes), Failure> {
        fn outage(error: impl ToString) -> Failure {
            Failure::Outage(error.to_string())
        }
        let Endpoint {
            address,
            tls,
            prefix,
            ..
        } = &self.endpoint;
        let stream = transport::dial(config, address).await.map_err(outage)?;
        let (reader, writer) = match transport::open(stream, address, tls.as_ref()).await {
            Ok(halves) => halves,
            Err(ConnectError::Broken(error)) => return Err(outage(error)),
            Err(ConnectError::Refused(cause)) => {
                let place = format!(
                    "for this server, those are {prefix}ssl.* options in {}",
                    jaas::KEY
                );
                return Err(Failure::Refused(format!("{cause}; {place}")));
            }
        };
        let io = TokioIo::new(tokio::io::join(reader, writer));
        let (mut sender, connection) = hyper::client::conn::http1::handshake(io)
            .await
            .map_err(outage)?;
        let exchange = async {
            let reply = sender
                .send_request(self.request().map_err(outage)?)
                .await
                .map_err(outage)?;
            let (head, body) = reply.into_parts();
            let body = Limited::new(body, MAX_REPLY_BYTES)
                .collect()
                .await
                .map_err(outage)?;
            Ok((head.status, body.to_bytes()))
        };
        // The connection's failure reaches the exchange, and its end may come before the reply is read.
        let driver = async {
            let _ = connection.await;
            std::future::pending().await
        };
        tokio::select! {
            outcome = exchange => outcome,
            never = driver => never,
        }
    }

    fn request(&self) -> hyper::http::Result<Request<Full<Bytes>>> {
        let escape = |text| utf8_percent_encode(text, ESCAPED);
        let client = match &self.client {
            (id, secret) if self.escapes_client => format!("{}:{}", escape(id), escape(secret)),
            (id, secret) => format!("{id}:{secret}"),
        };
        let fields = self
            .fields
            .iter()
            .map(|(name, value)| format!("&{name}={}", escape(value)));
        let form = format!("grant_type=client_credentials{}", String::from_iter(fields));
        let uri = &self.endpoint.uri;
        Request::post(uri.path_and_query().map_or("/", |path| path.as_str()))
            .header(HOST, uri.authority().map_or("", |place| place.as_str()))
            .header(
                AUTHORIZATION,
                format!("Basic {}", BASE64_STANDARD.encode(client)),
            )
            .header(ACCEPT, "application/json")
            .header(CONTENT_TYPE, "application/x-www-form-urlencoded")
            .body(form.into())
    }
}

/// The shorter of what the reply says and, if the token is a JWT, what that says.
fn life(reply: &Value, token: &str) -> Duration {
    let seconds = |value: &Value| value.as_f64().or_else(|| value.as_str()?.parse().ok());
    let claimed = token.split('.').nth(1).and_then(|claims| {
        let claims: Value =
            serde_json::from_slice(&BASE64_URL_SAFE_NO_PAD.decode(claims).ok()?).ok()?;
        Some(seconds(&claims["exp"])? - now_ms() as f64 / 1000.0)
    });
    let lives = [seconds(&reply["expires_in"]), claimed]
        .into_iter()
        .flatten();
    let lives = lives.filter_map(|seconds| Duration::try_from_secs_f64(seconds).ok());
    lives.min().unwrap_or(UNKNOWN_LIFE).min(LONGEST_LIFE)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_silent_server_does_not_hold_up_a_client_whose_token_still_works() {
        let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        let address = silent.local_addr().unwrap().to_string();
        let url = format!("http://{address}/");
        let tokens = Tokens::new(Grant {
            endpoint: Endpoint::parse(&url, "url", &Settings::new(), "").unwrap(),
            client: ("id".into(), "secret".into()),
            secret_key: jaas::KEY,
            escapes_client: false,
            fields: Vec::new(),
            timeout: LONGEST_LIFE,
            longest_life: None,
        });
        tokens.held.lock().await.token = Some(Token {
            text: "old".into(),
            stale_at: Instant::now(),
            expires_at: Instant::now() + LONGEST_LIFE,
        });
        let settings = Settings::from_iter([("bootstrap.servers", &*address)]);
        let config = ClientConfig::parse("A", "test", &settings).unwrap().into();
        let token = timeout(
            Duration::from_secs(60),
            tokens.get(&Peer { config, address }),
        )
        .await;
        assert_eq!(token.unwrap().unwrap(), "old");
    }
}
