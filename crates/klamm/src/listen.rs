//! The sockets that a node serves on.

use std::io::ErrorKind;
use std::net::SocketAddr;

use klamm_api::{SettingError, Settings};
use klamm_config::{File, Notice};
use klamm_http::{ApiConfig, Endpoint};
use tokio::net::TcpListener;
use tracing::{info, warn};

use crate::failure::Failure;

/// What a file says about its node's API.
pub struct Api {
    pub config: ApiConfig,
    /// `None` if the file has no `listeners`.
    pub listeners: Option<Vec<Endpoint>>,
}

impl Api {
    /// Opens the password file and the key stores.
    pub async fn load(settings: &Settings) -> Result<Self, SettingError> {
        Ok(Self {
            config: ApiConfig::load(settings, &host_name())?,
            listeners: Endpoint::all(settings, "listeners").await?,
        })
    }

    /// Whoever wrote TLS keys for the listeners expects one of them to have TLS.
    pub fn idle_tls(&self, file: &File) -> Option<Notice> {
        let is_secure = self.listeners.iter().flatten().any(|own| own.tls.is_some());
        let mut keys = file.settings.iter().map(|(key, _)| key);
        let key = keys.find(|key| !is_secure && key.starts_with("listeners.https."))?;
        let notice = file.notice(key, "protects nothing, since no listener is https");
        Some(notice.help("write listeners = https://HOST:PORT"))
    }
}

pub struct Bound {
    pub socket: TcpListener,
    pub address: SocketAddr,
    pub endpoint: Endpoint,
}

async fn open(endpoint: Endpoint) -> Result<Bound, Failure> {
    let failed = |error| Failure::Run(format!("cannot listen on {}: {error}", endpoint.address));
    let socket = match (
        TcpListener::bind(&endpoint.address).await,
        endpoint.address.strip_prefix("[::]:"),
    ) {
        // That is every address of both families, and a host may lack IPv6.
        (Err(error), Some(port)) if error.kind() != ErrorKind::AddrInUse => {
            TcpListener::bind(format!("0.0.0.0:{port}")).await
        }
        (socket, _) => socket,
    };
    let socket = socket.map_err(failed)?;
    let address = socket.local_addr().map_err(failed)?;
    Ok(Bound {
        socket,
        address,
        endpoint,
    })
}

/// For metrics and health, which change nothing and show no setting.
pub async fn bind_public(endpoint: Endpoint) -> Result<Bound, Failure> {
    let bound = open(endpoint).await?;
    info!(address = %bound.address, "serving metrics");
    Ok(bound)
}

pub async fn bind(endpoint: Endpoint, api: &ApiConfig) -> Result<Bound, Failure> {
    let bound = open(endpoint).await?;
    let (endpoint, address, scheme) = (&bound.endpoint, bound.address, bound.endpoint.scheme());
    info!(%address, %scheme, "serving status");
    match (&endpoint.tls, api.has_passwords()) {
        _ if address.ip().to_canonical().is_loopback() => {}
        (Some(tls), has_passwords) if has_passwords || tls.requires_certificates() => {}
        (_, true) => warn!(
            "{scheme}://{address} is open beyond loopback, and passwords reach it unencrypted; use an https listener"
        ),
        (_, false) => warn!(
            "{scheme}://{address} is open beyond loopback with no authentication, so anyone who reaches it can use the whole \
             API; set klamm.auth.password.file, require client certificates, or listen on 127.0.0.1"
        ),
    }
    Ok(bound)
}

pub async fn bind_all(endpoints: Vec<Endpoint>, api: &ApiConfig) -> Result<Vec<Bound>, Failure> {
    let mut listeners = Vec::new();
    for endpoint in endpoints {
        listeners.push(bind(endpoint, api).await?);
    }
    Ok(listeners)
}

pub fn host_name() -> String {
    rustix::system::uname()
        .nodename()
        .to_string_lossy()
        .into_owned()
}
