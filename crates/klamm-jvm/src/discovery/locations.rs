//! The folders and archives that `plugin.path` stands for.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::{fs, io};

/// Each child of an entry is one location, and an entry that is an archive is one itself.
/// Also returns a warning for each entry that cannot be read.
pub fn locations(plugin_path: &[PathBuf]) -> (Vec<PathBuf>, Vec<String>) {
    let (mut found, mut warnings) = (Vec::new(), Vec::new());
    for entry in plugin_path {
        let own = std::path::absolute(entry).and_then(|entry| match is_archive(&entry) {
            true => Ok(vec![entry]),
            false => children(&entry),
        });
        match own {
            Ok(mut own) => {
                own.retain(|path| (path.is_dir() || is_archive(path)) && !found.contains(path));
                found.extend(own);
            }
            Err(error) => warnings.push(format!("{} is skipped: {error}", entry.display())),
        }
    }
    (found, warnings)
}

/// What a location's loader reads, and the files whose change would change its plugins.
pub struct Contents {
    pub archives: Vec<PathBuf>,
    pub files: Vec<PathBuf>,
}

/// Archives count at any depth, in sorted order. Loose classes count only where there is no archive.
pub fn contents(location: &Path) -> io::Result<Contents> {
    let (mut waiting, mut seen, mut files) = (vec![location.to_owned()], BTreeSet::new(), vec![]);
    while let Some(path) = waiting.pop() {
        if path.is_file() {
            files.push(path);
        // Links may form a circle.
        } else if path.is_dir() && seen.insert(path.canonicalize()?) {
            waiting.extend(children(&path)?);
        }
    }
    files.sort_by(|a, b| a.as_os_str().cmp(b.as_os_str()));
    let mut archives = Vec::from_iter(files.iter().filter(|file| is_archive(file)).cloned());
    if !archives.is_empty() {
        files.clone_from(&archives);
    } else if files.iter().any(|file| has_extension(file, "class")) {
        archives.push(location.into());
    }
    Ok(Contents { archives, files })
}

fn children(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let paths = fs::read_dir(folder)?.map(|child| Ok(child?.path()));
    let mut paths = paths.collect::<io::Result<Vec<_>>>()?;
    paths.sort();
    Ok(paths)
}

fn is_archive(path: &Path) -> bool {
    (has_extension(path, "jar") || has_extension(path, "zip")) && path.is_file()
}

fn has_extension(path: &Path, extension: &str) -> bool {
    (path.extension()).is_some_and(|own| own.eq_ignore_ascii_case(extension))
}
