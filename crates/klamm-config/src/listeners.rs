//! The addresses to serve HTTP and HTTPS on.

use klamm_api::{SettingError, Settings};

pub struct Listener {
    pub is_secure: bool,
    /// As `host:port`.
    pub address: String,
}

/// The listeners under `key`, if the key is set. An empty host is every address.
pub fn listeners(settings: &Settings, key: &str) -> Result<Option<Vec<Listener>>, SettingError> {
    let parse = |url: &str| {
        listener(&url.to_ascii_lowercase()).ok_or_else(|| {
            let cause = format!("expected http://HOST:PORT or https://HOST:PORT, found {url:?}");
            SettingError::new(key, cause)
        })
    };
    settings
        .list(key)
        .map(|urls| urls.into_iter().map(parse).collect())
        .transpose()
}

fn listener(url: &str) -> Option<Listener> {
    let (is_secure, rest) = match url.split_once("://")? {
        ("http", rest) => (false, rest),
        ("https", rest) => (true, rest),
        _ => return None,
    };
    let (host, port) = rest.trim_end_matches('/').rsplit_once(':')?;
    let host = if host.is_empty() { "0.0.0.0" } else { host };
    Some(Listener {
        is_secure,
        address: format!("{host}:{}", port.parse::<u16>().ok()?),
    })
}
