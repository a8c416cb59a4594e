//! The top-level settings that belong to the process, not to a flow.

use klamm_api::{SettingError, Settings};

/// The byte budget of a process whose file sets none.
pub const DEFAULT_MEMORY_BYTES: usize = 44 << 20;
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
