//! Directories that vanish with their owner, or else with this process.

use std::fs::{self, DirBuilder};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU32, Ordering};
use std::{env, process};

use nix::sys::statvfs::statvfs;

use crate::{now_ms, watchdog};

const SHARED_MEMORY: &str = "/dev/shm";
const ROOM_FOR_BROKERS: u128 = 6 << 30;

static ROOT_NAME: LazyLock<String> =
    LazyLock::new(|| format!("klamm-{}-{}", process::id(), now_ms()));
static FILE_ROOT: LazyLock<PathBuf> = LazyLock::new(|| env::temp_dir().join(&*ROOT_NAME));
static DATA_ROOT: LazyLock<PathBuf> = LazyLock::new(|| data_parent().join(&*ROOT_NAME));

/// Memory is preferred because disk write-back makes timings erratic.
fn data_parent() -> PathBuf {
    if let Some(chosen) = env::var_os("KLAMM_SCRATCH") {
        return chosen.into();
    }
    let free = statvfs(SHARED_MEMORY).map_or(0, |fs| {
        u128::from(fs.blocks_available()) * u128::from(fs.fragment_size())
    });
    if free >= ROOM_FOR_BROKERS {
        SHARED_MEMORY.into()
    } else {
        env::temp_dir()
    }
}

pub(crate) fn roots() -> [PathBuf; 2] {
    [FILE_ROOT.clone(), DATA_ROOT.clone()]
}

/// A temporary directory, removed on drop.
#[derive(Debug)]
pub struct ScratchDir(PathBuf);

impl ScratchDir {
    /// Creates a directory for small files, with `label` in its name.
    pub fn new(label: &str) -> Self {
        Self::under(&FILE_ROOT, label)
    }

    /// Creates a directory for a broker's data. Its file system may forbid executables.
    pub(crate) fn for_data(label: &str) -> Self {
        Self::under(&DATA_ROOT, label)
    }

    fn under(root: &Path, label: &str) -> Self {
        static NEXT: AtomicU32 = AtomicU32::new(0);
        watchdog::start();
        let path = root.join(format!("{label}-{}", NEXT.fetch_add(1, Ordering::Relaxed)));
        DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(&path)
            .unwrap_or_else(|error| panic!("cannot create {}: {error}", path.display()));
        Self(path)
    }

    /// The directory itself.
    pub fn path(&self) -> &Path {
        &self.0
    }

    /// Writes a file in the directory and returns its path.
    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.0.join(name);
        fs::write(&path, content)
            .unwrap_or_else(|error| panic!("cannot write {}: {error}", path.display()));
        path
    }
}

impl Drop for ScratchDir {
    fn drop(&mut self) {
        // The watchdog removes whatever is left.
        let _ = fs::remove_dir_all(&self.0);
    }
}
