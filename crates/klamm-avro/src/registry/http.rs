//! Requests to the first of the registry's URLs that works, and whose fault a failure is.

use std::time::{Duration, Instant};

use klamm_api::{Error, Result, Settings};
use serde::Deserialize;
use ureq::http::header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE};
use ureq::http::{HeaderValue, Request, StatusCode};
use ureq::{Agent, AsSendBody};

use super::access::{self, Endpoint};
use super::keys::Keys;
use super::trust;
use crate::definitions::{CONNECT_TIMEOUT, READ_TIMEOUT};

const SENT: &str = "application/vnd.schemaregistry.v1+json";
const ACCEPTED: &str = "application/vnd.schemaregistry.v1+json, application/json";

const MAX_REPLY: u64 = 8 << 20;

/// The registry's code for a write while it is read-only.
const READ_ONLY: u32 = 42205;

pub struct Http {
    agent: Agent,
    /// The first is the one that worked last.
    endpoints: Vec<Endpoint>,
}

/// The body of a registry's refusal.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Complaint {
    error_code: u32,
    message: String,
}

impl Http {
    pub fn new(settings: &Settings) -> Result<Self> {
        let keys = Keys(settings);
        let endpoints = access::endpoints(keys)?;
        let timeout = |key| {
            let millis = settings.integer(&keys.spelling(key), 0..=i32::MAX as u64);
            millis.map(|own| own.filter(|own| *own > 0).map(Duration::from_millis))
        };
        let secure = endpoints.iter().any(|own| own.url.starts_with("https"));
        let config = Agent::config_builder()
            .http_status_as_error(false)
            // Credentials go only to the URLs in the settings.
            .max_redirects(0)
            .proxy(None)
            // Requests are rare, and an idle connection may have died unnoticed.
            .max_idle_connections(0)
            .user_agent(concat!("klamm/", env!("CARGO_PKG_VERSION")))
            .timeout_connect(timeout(CONNECT_TIMEOUT)?)
            .timeout_per_read(timeout(READ_TIMEOUT)?)
            .tls_config(trust::tls(keys, secure)?);
        let agent = config.build().new_agent();
        Ok(Self { agent, endpoints })
    }

    /// A GET, or with a body a POST. Each URL gets a share of the time, so that one that hangs leaves some.
    pub fn call(&mut self, path: &str, body: Option<&str>, deadline: Instant) -> Result<Vec<u8>> {
        let mut failures = Vec::new();
        for untried in (1..=self.endpoints.len() as u32).rev() {
            let endpoint = &self.endpoints[0];
            let time = deadline.saturating_duration_since(Instant::now()) / untried;
            let reply = match body {
                Some(body) => self.exchange(endpoint, "POST", path, body, time),
                None => self.exchange(endpoint, "GET", path, (), time),
            };
            let reply = reply.map_err(Error::outage);
            match reply.and_then(|(status, body)| judge(endpoint, status, body)) {
                Err(error) if error.is_outage() => {
                    failures.push(format!("{}: {error}", endpoint.url));
                }
                outcome => return outcome,
            }
            self.endpoints.rotate_left(1);
        }
        Err(Error::outage(format!(
            "the schema registry is unavailable: {}",
            failures.join("; ")
        )))
    }

    fn exchange(
        &self,
        endpoint: &Endpoint,
        method: &str,
        path: &str,
        body: impl AsSendBody,
        time: Duration,
    ) -> Result<(StatusCode, Vec<u8>), ureq::Error> {
        let request = Request::builder().method(method);
        let mut request = request.uri(format!("{}{path}", endpoint.url)).body(body)?;
        let headers = request.headers_mut();
        headers.insert(ACCEPT, HeaderValue::from_static(ACCEPTED));
        if method == "POST" {
            headers.insert(CONTENT_TYPE, HeaderValue::from_static(SENT));
        }
        headers.extend(endpoint.headers.clone());
        let request = self.agent.configure_request(request);
        let mut reply = (self.agent).run(request.timeout_global(Some(time)).build())?;
        let body = reply.body_mut().with_config().limit(MAX_REPLY);
        body.read_to_vec().map(|body| (reply.status(), body))
    }
}

/// Only the registry's own verdict on a schema, subject or id fails a record. The body of any other reply is not
/// shown, since a proxy may repeat the request's headers in it.
fn judge(endpoint: &Endpoint, status: StatusCode, body: Vec<u8>) -> Result<Vec<u8>> {
    if status.is_success() {
        return Ok(body);
    }
    let Complaint {
        error_code,
        message,
    } = serde_json::from_slice(&body).unwrap_or_default();
    let hint = match (status.as_u16(), error_code) {
        (422, READ_ONLY) => "; the registry is read-only",
        (404, 40400..=40499) | (409 | 422, _) => {
            let message = Vec::from_iter(message.split_whitespace()).join(" ");
            return Err(Error::new(format!(
                "the schema registry answered {status}: {message:.600}"
            )));
        }
        (401 | 403, _) if endpoint.headers.contains_key(AUTHORIZATION) => "; check the credentials",
        (401 | 403, _) => {
            "; no credentials were sent, see basic.auth.credentials.source and \
             bearer.auth.credentials.source"
        }
        (404, _) => "; check the path in schema.registry.url",
        (300..=399, _) => "; redirects are not followed",
        _ => "",
    };
    Err(Error::outage(format!("{status}{hint}")))
}
