//! The settings that every kind of client shares, under Java's keys.

use std::sync::Arc;
use std::time::Duration;

use klamm_api::{SettingError, Settings};
use klamm_tls::ClientTls;

use crate::sasl::{self, Sasl};

#[derive(Debug, Clone)]
pub struct ClientConfig {
    /// What messages call the cluster.
    pub(crate) cluster: Arc<str>,
    pub(crate) bootstrap: Vec<String>,
    pub(crate) client_id: String,
    pub(crate) request_timeout: Duration,
    pub(crate) connect_timeout: Duration,
    /// `None` lets the kernel size the buffer to the link, which a fixed size switches off.
    pub(crate) send_buffer: Option<u32>,
    pub(crate) receive_buffer: Option<u32>,
    pub(crate) tls: Option<ClientTls>,
    pub(crate) sasl: Option<Sasl>,
    /// Named in every produce request. Only a [`Transactor`](crate::Transactor) sets it.
    pub(crate) transactional_id: Option<Arc<str>>,
    pub(crate) reasons: crate::Reasons,
}

impl ClientConfig {
    /// Reads unprefixed client settings. `client_id` applies unless they name one.
    pub fn parse(
        cluster: &str,
        client_id: &str,
        settings: &Settings,
    ) -> Result<Self, SettingError> {
        let protocols = [
            ("PLAINTEXT", (false, false)),
            ("SSL", (true, false)),
            ("SASL_PLAINTEXT", (false, true)),
            ("SASL_SSL", (true, true)),
        ];
        let (tls, sasl) = settings
            .choice("security.protocol", &protocols)?
            .unwrap_or_default();
        let millis = |key, default| {
            Ok(Duration::from_millis(
                settings
                    .integer(key, 1..=i32::MAX as u64)?
                    .unwrap_or(default),
            ))
        };
        let buffer = |key| {
            Ok(settings
                .integer(key, -1..=i32::MAX)?
                .and_then(|size| u32::try_from(size).ok()))
        };
        let client_id = settings.text("client.id").unwrap_or(client_id);
        if client_id.len() > i16::MAX as usize {
            return Err(SettingError::new(
                "client.id",
                "longer than the protocol's 32,767 bytes",
            ));
        }
        Ok(Self {
            cluster: cluster.into(),
            bootstrap: bootstrap(settings)?,
            client_id: client_id.to_owned(),
            request_timeout: millis("request.timeout.ms", 30_000)?,
            connect_timeout: millis("socket.connection.setup.timeout.ms", 10_000)?,
            send_buffer: buffer("send.buffer.bytes")?,
            receive_buffer: buffer("receive.buffer.bytes")?,
            tls: tls.then(|| ClientTls::parse(settings)).transpose()?,
            sasl: sasl.then(|| Sasl::parse(settings)).transpose()?,
            transactional_id: None,
            reasons: crate::Reasons::default(),
        })
    }

    /// The bootstrap addresses, separated by commas.
    pub fn servers(&self) -> String {
        self.bootstrap.join(",")
    }

    pub fn request_timeout(&self) -> Duration {
        self.request_timeout
    }

    /// The request timeout in the form that requests carry it to the broker.
    pub(crate) fn request_timeout_ms(&self) -> i32 {
        self.request_timeout
            .as_millis()
            .try_into()
            .unwrap_or(i32::MAX)
    }
}

/// Whether `key` says where a cluster is or how to get in, and so is the same for all kinds of client.
pub fn is_connection_key(key: &str) -> bool {
    matches!(key, "bootstrap.servers" | "security.protocol")
        || key.starts_with("ssl.")
        || key.starts_with("sasl.")
}

/// The `ssl.*` and `sasl.*` keys that have an effect.
pub fn security_keys() -> impl Iterator<Item = &'static str> {
    klamm_tls::KEYS.split_whitespace().chain(sasl::keys())
}

fn bootstrap(settings: &Settings) -> Result<Vec<String>, SettingError> {
    const KEY: &str = "bootstrap.servers";
    settings.required(KEY)?;
    let entries = settings
        .list(KEY)
        .unwrap_or_default()
        .into_iter()
        .filter(|entry| !entry.is_empty());
    let addresses = entries
        .map(|entry| {
            address(entry).ok_or_else(|| {
                SettingError::new(KEY, format!("expected host:port, found {entry:?}"))
            })
        })
        .collect::<Result<Vec<_>, _>>()?;
    if addresses.is_empty() {
        return Err(SettingError::new(KEY, "at least one host:port is required"));
    }
    Ok(addresses)
}

/// Java accepts a listener name in front, as in `PLAINTEXT://host:9092`, and ignores it.
fn address(entry: &str) -> Option<String> {
    let entry = entry.split_once("://").map_or(entry, |(_, rest)| rest);
    let (host, port) = entry.rsplit_once(':')?;
    let host = host.trim_start_matches('[').trim_end_matches(']');
    let valid = !host.is_empty()
        && host
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "-._:%".contains(c));
    valid.then_some(join(host, port.parse::<u16>().ok()?.into()))
}

pub(crate) fn join(host: &str, port: i32) -> String {
    if host.contains(':') {
        format!("[{host}]:{port}")
    } else {
        format!("{host}:{port}")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(entries: &[(&str, &str)]) -> Result<ClientConfig, SettingError> {
        ClientConfig::parse("A", "test", &entries.iter().copied().collect())
    }

    #[test]
    fn addresses_take_javas_forms() {
        let config = parse(&[("bootstrap.servers", "a:1, PLAINTEXT://b.c:2,,[::1]:3 ")]).unwrap();
        assert_eq!(config.bootstrap, ["a:1", "b.c:2", "[::1]:3"]);
        for bad in ["", "host", "host:port", "a:1 b:2", ":1"] {
            assert_eq!(
                parse(&[("bootstrap.servers", bad)]).unwrap_err().key(),
                "bootstrap.servers"
            );
        }
    }
}
