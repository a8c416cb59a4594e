//! The addresses to serve HTTP on.

use klamm_api::{SettingError, Settings};

/// The addresses under `key` as `host:port`, if the key is set. An empty host is every address.
pub fn listeners(settings: &Settings, key: &str) -> Result<Option<Vec<String>>, SettingError> {
    let address = |url: &str| {
        let lower = url.to_ascii_lowercase();
        if lower.starts_with("https://") {
            return Err(SettingError::new(
                key,
                format!("{url:?} is not supported by this version: it serves only http"),
            ));
        }
        let parts = lower
            .strip_prefix("http://")
            .and_then(|rest| rest.trim_end_matches('/').rsplit_once(':'));
        match parts.filter(|(_, port)| port.parse::<u16>().is_ok()) {
            Some(("", port)) => Ok(format!("0.0.0.0:{port}")),
            Some((host, port)) => Ok(format!("{host}:{port}")),
            None => Err(SettingError::new(
                key,
                format!("expected http://HOST:PORT, found {url:?}"),
            )),
        }
    };
    settings
        .list(key)
        .map(|urls| urls.into_iter().map(address).collect())
        .transpose()
}
