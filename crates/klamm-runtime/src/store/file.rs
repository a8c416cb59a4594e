//! A table in a file that one process owns, and that no crash leaves half written. Every call blocks.

use std::fs::{self, File, TryLockError};
use std::io::{self, ErrorKind, Read, Write};
use std::path::{Path, PathBuf};

use klamm_kafka::LogTable;
use rustix::fs::{Access, access};

use super::serialized;

/// Millions of positions. Each commit writes the whole file.
const MAX_BYTES: usize = 256 << 20;

pub(super) struct TableFile {
    path: PathBuf,
    /// On a file of its own, since each write replaces the table's. It ends with the process.
    _lock: File,
}

#[derive(Debug, thiserror::Error)]
#[error("{cause}")]
pub(super) struct WriteFailure {
    cause: String,
    /// Whether the file has the new table, although the disk may not.
    pub is_replaced: bool,
}

impl TableFile {
    /// Locks and reads the file, and writes it once to see that this can be done. A missing file is an empty table.
    pub fn open(path: &Path) -> Result<(Self, LogTable), String> {
        let path = locate(path)?;
        let file = Self {
            _lock: lock(&path.with_added_extension("lock"))?,
            path,
        };
        let table = read(&file.path)?;
        file.replace(&table).map_err(|failure| failure.cause)?;
        Ok((file, table))
    }

    /// Returns once the disk has the table. At any moment the file holds either it or the one before.
    pub fn replace(&self, table: &LogTable) -> Result<(), WriteFailure> {
        let failure = |is_replaced, cause| WriteFailure { cause, is_replaced };
        let (bytes, draft) = (
            serialized::encode(table),
            self.path.with_added_extension("tmp"),
        );
        if bytes.len() > MAX_BYTES {
            return Err(failure(false, too_large()));
        }
        let (shown, written) = (draft.display(), self.write_draft(&draft, &bytes));
        let renamed = written
            .map_err(|error| format!("cannot write {shown}: {error}"))
            .and_then(|()| {
                fs::rename(&draft, &self.path)
                    .map_err(|error| format!("cannot put {shown} in its place: {error}"))
            });
        if let Err(cause) = renamed {
            // On a full disk, the part that was written takes up room.
            let _ = fs::remove_file(&draft);
            return Err(failure(false, cause));
        }
        File::open(directory(&self.path))
            .and_then(|directory| directory.sync_all())
            .map_err(|error| failure(true, format!("cannot sync its directory: {error}")))
    }

    fn write_draft(&self, draft: &Path, bytes: &[u8]) -> io::Result<()> {
        // What a crash has left, or a link that must not be followed. If it stays, the next call says why.
        let _ = fs::remove_file(draft);
        let mut file = File::create_new(draft)?;
        if let Ok(old) = fs::metadata(&self.path) {
            file.set_permissions(old.permissions())?;
        }
        file.write_all(bytes)?;
        file.sync_all()
    }
}

/// Reads an offsets file as a worker would, but neither locks nor writes it. Returns its number of entries if it exists.
pub fn inspect_file(path: &Path) -> Result<Option<usize>, String> {
    let path = locate(path)?;
    let entries = read(&path)?.len();
    let directory = directory(&path);
    access(directory, Access::WRITE_OK | Access::EXEC_OK)
        .map_err(|error| format!("cannot create files in {}: {error}", directory.display()))?;
    Ok(path.exists().then_some(entries))
}

fn locate(path: &Path) -> Result<PathBuf, String> {
    let path = resolve(path).map_err(|error| format!("cannot find its directory: {error}"))?;
    // A write would put a file in the place of a device, and a read would wait for a pipe.
    if fs::metadata(&path).is_ok_and(|found| !found.is_file()) {
        return Err("it is not a regular file".into());
    }
    Ok(path)
}

fn read(path: &Path) -> Result<LogTable, String> {
    let mut bytes = Vec::new();
    let limit = MAX_BYTES as u64 + 1;
    match File::open(path).and_then(|file| file.take(limit).read_to_end(&mut bytes)) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(LogTable::new()),
            Err(error) => Err(format!("cannot read it: {error}")),
            Ok(size) if size > MAX_BYTES => Err(too_large()),
            Ok(_) => serialized::decode(&bytes).map_err(|damage| {
                format!("{damage}. Restore it from a copy, or remove it to have every source start from its beginning")
            }),
        }
}

fn too_large() -> String {
    format!("its size is above the limit of {} MiB", MAX_BYTES >> 20)
}

fn lock(path: &Path) -> Result<File, String> {
    let cannot = |error| format!("cannot lock {}: {error}", path.display());
    let file = File::options()
        .create(true)
        .append(true)
        .open(path)
        .map_err(cannot)?;
    match file.try_lock() {
        Ok(()) => Ok(file),
        Err(TryLockError::WouldBlock) => Err(format!(
            "another worker is using it, and holds the lock {}",
            path.display()
        )),
        Err(TryLockError::Error(error)) => Err(cannot(error)),
    }
}

/// The path without links, so that a write keeps them and all of a file's names share one lock.
fn resolve(path: &Path) -> io::Result<PathBuf> {
    match (fs::canonicalize(path), path.file_name()) {
        // A cycle of links gives another error.
        (Err(error), Some(name)) if error.kind() == ErrorKind::NotFound => {
            match fs::read_link(path) {
                Ok(target) => resolve(&directory(path).join(target)),
                Err(_) => Ok(fs::canonicalize(directory(path))?.join(name)),
            }
        }
        (found, _) => found,
    }
}

fn directory(path: &Path) -> &Path {
    let parent = path
        .parent()
        .filter(|parent| !parent.as_os_str().is_empty());
    parent.unwrap_or(Path::new("."))
}
