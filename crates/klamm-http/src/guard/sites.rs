//! Keeps the pages of other sites from using the API through a browser. Other clients send none of these headers.

use std::net::IpAddr;

use axum::http::header::{ACCEPT_LANGUAGE, HOST, ORIGIN, USER_AGENT};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, StatusCode};
use klamm_api::{SettingError, Settings};

use crate::error::{ApiError, Reply};

const HOSTS: &str = "klamm.http.hosts";
/// Browsers send it to `https` sites and to loopback addresses, and no page can set it.
const FETCH_SITE: &str = "sec-fetch-site";

pub struct Sites {
    /// What else users have in their address bar, as `host` or `host:port`.
    listed: Vec<String>,
    /// Those hosts, and all other names of this node.
    names: Vec<String>,
}

impl Sites {
    pub fn parse(settings: &Settings, host_name: &str) -> Result<Self, SettingError> {
        let listed = settings.list(HOSTS).unwrap_or_default();
        let mut names = vec![host_name.to_owned(), "localhost".into()];
        for entry in &listed {
            let wrong = || {
                SettingError::new(
                    HOSTS,
                    format!("expected HOST or HOST:PORT, found {entry:?}"),
                )
            };
            names.push(
                host_of(entry)
                    .filter(|_| !entry.contains('*'))
                    .ok_or_else(wrong)?,
            );
        }
        names.extend(
            settings
                .text("rest.advertised.host.name")
                .map(str::to_owned),
        );
        for key in ["listeners", "admin.listeners"] {
            let listeners = klamm_config::listeners(settings, key)?
                .into_iter()
                .flatten();
            names.extend(listeners.filter_map(|listener| host_of(&listener.address)));
        }
        Ok(Self {
            listed: listed.into_iter().map(Into::into).collect(),
            names,
        })
    }

    /// For a request that changes something.
    pub fn refuse_foreign_origin(&self, headers: &HeaderMap) -> Reply<()> {
        let is_own = match (text(headers, FETCH_SITE), text(headers, ORIGIN.as_str())) {
            (Some(site), _) => matches!(site, "same-origin" | "none"),
            (None, None) => true,
            (None, Some(origin)) => origin.split_once("://").is_some_and(|(_, origin)| {
                // Another site's page could add a proxy's header only after a preflight, which is never granted.
                let forwarded = text(headers, "x-forwarded-host")
                    .into_iter()
                    .flat_map(|hosts| hosts.split(','));
                let own = forwarded.chain(text(headers, HOST.as_str()));
                own.chain(self.listed.iter().map(String::as_str))
                    .any(|own| own.trim().eq_ignore_ascii_case(origin))
            }),
        };
        forbid_unless(is_own, "A page of another site may change nothing here")
    }

    /// For a listener that only loopback protects. A site can point its own name at loopback, and so become the same
    /// origin. It cannot do so under `https`, where the browser would ask this listener for its certificate.
    pub fn refuse_foreign_host(&self, headers: &HeaderMap) -> Reply<()> {
        let is_browser = headers.contains_key(ORIGIN)
            || headers.contains_key(ACCEPT_LANGUAGE)
            || text(headers, USER_AGENT.as_str())
                .is_some_and(|agent| agent.starts_with("Mozilla/"));
        let is_own = |host: String| {
            host.trim_matches(['[', ']']).parse::<IpAddr>().is_ok()
                || host.ends_with(".localhost")
                || self
                    .names
                    .iter()
                    .any(|name| name.eq_ignore_ascii_case(&host))
        };
        forbid_unless(
            !is_browser
                || headers.contains_key(FETCH_SITE)
                || text(headers, HOST.as_str())
                    .and_then(host_of)
                    .is_some_and(is_own),
            "A browser may not reach this node under that host name",
        )
    }
}

fn text<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    Some(headers.get(name)?.to_str().unwrap_or_default())
}

fn host_of(authority: &str) -> Option<String> {
    Some(authority.parse::<Authority>().ok()?.host().into())
}

fn forbid_unless(is_allowed: bool, refusal: &str) -> Reply<()> {
    is_allowed.then_some(()).ok_or_else(|| {
        let message = format!(
            "{refusal}. If the page is behind a proxy for this node, add the proxy to {HOSTS}"
        );
        ApiError::new(StatusCode::FORBIDDEN, message)
    })
}
