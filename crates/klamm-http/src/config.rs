//! The settings of a node's API: where it listens, who may use it, and its limits.

use std::time::Duration;

use klamm_api::{SettingError, Settings};
use klamm_tls::ServerTls;

use crate::HttpClient;
use crate::guard::{Sites, Users};

/// A socket to serve on.
#[derive(Clone)]
pub struct Endpoint {
    /// As `host:port`.
    pub address: String,
    pub tls: Option<ServerTls>,
}

impl Endpoint {
    /// The listeners under `key`, if it is set. Opens the key stores of those that need them.
    pub async fn all(settings: &Settings, key: &str) -> Result<Option<Vec<Self>>, SettingError> {
        let Some(listeners) = klamm_config::listeners(settings, key)? else {
            return Ok(None);
        };
        let mut tls = None;
        if listeners.iter().any(|listener| listener.is_secure) {
            let (prefix, ssl) = ssl_settings(settings, key);
            let blame = |error: SettingError| error.under(&prefix);
            let own = ServerTls::parse(&ssl).map_err(blame)?;
            own.check().await.map_err(blame)?;
            tls = Some(own);
        }
        let endpoints = listeners.into_iter().map(|listener| Self {
            address: listener.address,
            tls: tls.clone().filter(|_| listener.is_secure),
        });
        Ok(Some(endpoints.collect()))
    }

    pub fn plain(address: &str) -> Self {
        Self {
            address: address.into(),
            tls: None,
        }
    }

    pub fn host(&self) -> &str {
        self.address.rsplit_once(':').map_or("", |(host, _)| host)
    }

    pub fn scheme(&self) -> &'static str {
        if self.tls.is_some() { "https" } else { "http" }
    }
}

/// The TLS settings of the listeners under `key`, and the prefix that they have. As in Java, one key with the prefix
/// sets aside all those without.
fn ssl_settings(settings: &Settings, key: &str) -> (String, Settings) {
    let prefix = format!("{key}.https.");
    let has = |prefix: &str| settings.iter().any(|(key, _)| key.starts_with(prefix));
    match has(&prefix) || !has("ssl.") {
        true => (prefix.clone(), settings.under(&prefix)),
        false => (String::new(), settings.clone()),
    }
}

/// The client for other workers, which shows the listeners' certificate and trusts what they trust.
pub fn peer_client(settings: &Settings) -> Result<HttpClient, SettingError> {
    let (prefix, ssl) = ssl_settings(settings, "listeners");
    HttpClient::parse(&ssl).map_err(|error| error.under(&prefix))
}

/// What holds on all listeners of a node.
pub struct ApiConfig {
    pub(crate) users: Option<Users>,
    pub(crate) sites: Sites,
    /// On each listener.
    pub(crate) max_connections: usize,
    /// How long a client may take over each of its turns.
    pub(crate) patience: Duration,
}

impl ApiConfig {
    /// Reads the password file too. `host_name` is the machine's.
    pub fn load(settings: &Settings, host_name: &str) -> Result<Self, SettingError> {
        let patience = settings.integer("klamm.http.timeout.ms", 100..=3_600_000)?;
        let max_connections = settings.integer("klamm.http.max.connections", 8..=100_000)?;
        Ok(Self {
            users: Users::load(settings)?,
            sites: Sites::parse(settings, host_name)?,
            max_connections: max_connections.unwrap_or(512),
            patience: Duration::from_millis(patience.unwrap_or(30_000)),
        })
    }

    pub fn has_passwords(&self) -> bool {
        self.users.is_some()
    }
}
