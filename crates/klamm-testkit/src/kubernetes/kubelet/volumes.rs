//! The files of ConfigMaps and Secrets, laid out as by the real kubelet.

use std::collections::BTreeMap;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::{fs, io};

use serde_json::Value;

use crate::kubernetes::{items, text};
use crate::now_ms;

const CURRENT: &str = "..data";

/// Contents by key, or by path within a volume.
pub(super) type Files = BTreeMap<String, Vec<u8>>;

/// Where `path` is for a container whose `/` is `root`.
pub(super) fn local(root: &Path, path: &str) -> PathBuf {
    root.join(path.trim_start_matches('/'))
}

/// The files that a volume's `source` takes from `data`, or nothing if a needed one is missing.
pub(super) fn select(source: &Value, data: Option<Files>) -> Option<Files> {
    let optional = source["optional"] == true;
    let data = data.or_else(|| optional.then(Files::new))?;
    if items(&source["items"]).is_empty() {
        return Some(data);
    }
    let mut files = Files::new();
    for item in items(&source["items"]) {
        match data.get(text(&item["key"])) {
            Some(content) => _ = files.insert(text(&item["path"]).to_owned(), content.clone()),
            None if optional => {}
            None => return None,
        }
    }
    Some(files)
}

/// Puts `files` in a timestamped folder that `..data` points to, and links to each through that.
pub(super) fn write(volume: &Path, files: &Files) -> io::Result<()> {
    fs::create_dir_all(volume)?;
    // Any other entry is a volume that is mounted inside this one.
    for entry in fs::read_dir(volume)? {
        let entry = entry?;
        if entry.file_type()?.is_symlink() || entry.file_name().to_string_lossy().starts_with("..")
        {
            fs::remove_dir_all(entry.path())?;
        }
    }
    let folder = format!("..{}", now_ms());
    fs::create_dir(volume.join(&folder))?;
    symlink(&folder, volume.join(CURRENT))?;
    for (path, content) in files {
        let file = volume.join(&folder).join(path);
        fs::create_dir_all(file.parent().unwrap_or(volume))?;
        fs::write(file, content)?;
        let first = path
            .split_once('/')
            .map_or(path.as_str(), |(first, _)| first);
        if !volume.join(first).is_symlink() {
            symlink(Path::new(CURRENT).join(first), volume.join(first))?;
        }
    }
    Ok(())
}
