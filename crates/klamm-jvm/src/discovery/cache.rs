//! What was found in each location, kept so that a start with the same jars needs no JVM.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::Survey;
use crate::Hosts;

/// One location's file. A location whose jars change reuses it, so the cache does not grow with upgrades.
pub struct Slot {
    path: PathBuf,
    identity: String,
}

#[derive(Serialize, Deserialize)]
struct Stored<S> {
    identity: String,
    survey: S,
}

impl Slot {
    /// The result also depends on the host, the JVM and Kafka's jars.
    pub fn new(hosts: &Hosts, location: &Path, mode: &str, files: &[PathBuf]) -> Self {
        let tools = &hosts.toolchain;
        let all = files.iter().chain(&tools.jars).chain([&tools.java]);
        let stamps = all.map(|file| {
            // An image may give every file the same time of modification. No one can set the time of change.
            let stamp = |own: fs::Metadata| (own.len(), own.mtime(), own.ctime(), own.ctime_nsec());
            (file, fs::metadata(file).map(stamp).ok())
        });
        let identity = (
            tools.host_name(),
            &hosts.settings.options,
            Vec::from_iter(stamps),
        );
        let name = format!("{}.json", digest(&format!("{location:?} {mode}")));
        Self {
            path: hosts.cache_dir().join("plugins").join(name),
            identity: digest(&format!("{identity:?}")),
        }
    }

    pub fn read(&self) -> Option<Survey> {
        let stored: Stored<Survey> = serde_json::from_slice(&fs::read(&self.path).ok()?).ok()?;
        (stored.identity == self.identity).then_some(stored.survey)
    }

    /// The file appears whole or not at all.
    pub fn write(self, survey: &Survey) -> std::io::Result<()> {
        let (folder, identity) = (self.path.with_file_name(""), self.identity);
        fs::create_dir_all(&folder)?;
        let file = tempfile::NamedTempFile::new_in(folder)?;
        fs::write(&file, serde_json::to_vec(&Stored { identity, survey })?)?;
        Ok(file.persist(self.path).map(drop)?)
    }
}

fn digest(text: &str) -> String {
    let sum = Sha256::digest(text);
    sum[..16].iter().map(|byte| format!("{byte:02x}")).collect()
}
