//! The top-level settings that belong to the process, not to a flow.

use klamm_api::{SettingError, Settings};

use crate::config::unsupported;

/// The byte budget of a process whose file sets none.
pub const DEFAULT_MEMORY_BYTES: usize = 64 << 20;
const MEMORY_PER_FLOW: usize = 4 << 20;

pub(super) fn memory_bytes(file: &Settings, flows: usize) -> Result<usize, SettingError> {
    const KEY: &str = "klamm.memory.bytes";
    let least = flows * MEMORY_PER_FLOW;
    match file.bytes(KEY, 1)? {
        None => Ok(DEFAULT_MEMORY_BYTES.max(least)),
        Some(bytes) if bytes >= least => Ok(bytes),
        Some(_) => Err(SettingError::new(
            KEY,
            format!(
                "expected at least {} MiB, which is 4 MiB for each flow",
                least >> 20
            ),
        )),
    }
}

pub(super) fn listeners(file: &Settings) -> Result<Vec<String>, SettingError> {
    const KEY: &str = "listeners";
    let address = |url: &str| {
        let lower = url.to_ascii_lowercase();
        if lower.starts_with("https://") {
            return Err(unsupported(file, KEY, "it serves only http"));
        }
        let parts = lower
            .strip_prefix("http://")
            .and_then(|rest| rest.trim_end_matches('/').rsplit_once(':'));
        match parts.filter(|(_, port)| port.parse::<u16>().is_ok()) {
            Some(("", port)) => Ok(format!("0.0.0.0:{port}")),
            Some((host, port)) => Ok(format!("{host}:{port}")),
            None => Err(SettingError::new(
                KEY,
                format!("expected http://HOST:PORT, found {url:?}"),
            )),
        }
    };
    file.list(KEY)
        .unwrap_or_default()
        .into_iter()
        .map(address)
        .collect()
}
