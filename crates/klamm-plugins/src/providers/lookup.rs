//! Where the built-in providers look, and what they may read.

use std::path::{Component, Path, PathBuf};

use klamm_api::{SettingError, Settings};
use klamm_config::properties::{Encoding, Properties, read_bounded};
use klamm_config::{JavaRegex, SecretRef};

/// One built-in provider. Its constructors take the settings under `param.`.
pub struct Provider(Source);

enum Source {
    File(AllowedPaths),
    Directory(AllowedPaths),
    Env(Option<JavaRegex>),
    Secrets(Option<PathBuf>),
}

/// Empty allows every path.
struct AllowedPaths(Vec<PathBuf>);

impl Provider {
    pub fn file(params: &Settings) -> Result<Self, SettingError> {
        Ok(Self(Source::File(AllowedPaths::new(params)?)))
    }

    pub fn directory(params: &Settings) -> Result<Self, SettingError> {
        Ok(Self(Source::Directory(AllowedPaths::new(params)?)))
    }

    pub fn env(params: &Settings) -> Result<Self, SettingError> {
        const KEY: &str = super::ALLOWED_NAMES;
        let pattern = params.raw(KEY).map(JavaRegex::new).transpose();
        Ok(Self(Source::Env(pattern.map_err(|error| {
            SettingError::new(KEY, error.to_string())
        })?)))
    }

    pub fn secrets(params: &Settings) -> Result<Self, SettingError> {
        let directory = params.raw(SecretRef::DIRECTORY);
        Ok(Self(Source::Secrets(directory.map(PathBuf::from))))
    }

    /// `None` if there is no such value, or if it is not allowed.
    pub fn get(&self, path: &str, key: &str) -> Result<Option<String>, String> {
        match &self.0 {
            Source::File(allowed) => {
                let Some(file) = allowed.check(path) else {
                    return Ok(None);
                };
                let file = Properties::read(&file, Encoding::Utf8)
                    .map_err(|error| format!("{path}: {error}"))?;
                Ok(file.settings().raw(key).map(str::to_owned))
            }
            Source::Directory(allowed) => {
                let is_name = Path::new(key).file_name().is_some_and(|name| name == key);
                let file = allowed.check(path).map(|directory| directory.join(key));
                let Some(file) = file.filter(|file| is_name && file.is_file()) else {
                    return Ok(None);
                };
                read_text(&file).map(Some)
            }
            Source::Secrets(None) => Err(format!("no directory is set for the Secret {path}")),
            Source::Secrets(Some(root)) => {
                read_secret(root, &SecretRef::parse(path, key)?).map(Some)
            }
            Source::Env(_) if !path.is_empty() => {
                Err("the environment provider takes no path; write ${provider:VARIABLE}".into())
            }
            Source::Env(pattern) => {
                let allowed = pattern
                    .as_ref()
                    .is_none_or(|pattern| pattern.matches(key) == Ok(true));
                Ok(std::env::var(key).ok().filter(|_| allowed))
            }
        }
    }
}

fn read_text(file: &Path) -> Result<String, String> {
    let bytes = read_bounded(file).map_err(|error| format!("{}: {error}", file.display()))?;
    String::from_utf8(bytes).map_err(|_| format!("{} is not valid UTF-8", file.display()))
}

/// A missing value is an error, or its placeholder would be sent as a password.
fn read_secret(root: &Path, wanted: &SecretRef) -> Result<String, String> {
    let directory = root.join(&wanted.secret);
    let entries = directory.read_dir().map_err(|error| {
        format!(
            "cannot read the Secret {} in {}: {error}",
            wanted.secret,
            directory.display()
        )
    })?;
    let keys =
        Vec::from_iter(entries.filter_map(|entry| entry.ok()?.file_name().into_string().ok()));
    let chosen = wanted.select(keys.iter().map(String::as_str))?;
    let values = chosen.iter().map(|key| read_text(&directory.join(key)));
    Ok(wanted.render(&values.collect::<Result<Vec<_>, _>>()?))
}

impl AllowedPaths {
    fn new(settings: &Settings) -> Result<Self, SettingError> {
        const KEY: &str = super::ALLOWED_PATHS;
        let paths = settings
            .list(KEY)
            .unwrap_or_default()
            .into_iter()
            .map(|path| {
                let path = normalise(path);
                if path.is_absolute() && path.exists() {
                    Ok(path)
                } else {
                    Err(SettingError::new(
                        KEY,
                        "every allowed path must be absolute and must exist",
                    ))
                }
            });
        paths.collect::<Result<_, _>>().map(Self)
    }

    /// The path to open. Links are followed without a check, as in Kafka.
    fn check(&self, path: &str) -> Option<PathBuf> {
        if self.0.is_empty() {
            return (!path.is_empty()).then(|| path.into());
        }
        Some(normalise(path)).filter(|path| self.0.iter().any(|allowed| path.starts_with(allowed)))
    }
}

fn normalise(path: &str) -> PathBuf {
    let mut normal = PathBuf::new();
    for component in Path::new(path).components() {
        match component {
            Component::ParentDir => _ = normal.pop(),
            other => normal.push(other),
        }
    }
    normal
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn providers_resolve_only_what_they_may() {
        let root = tempfile::tempdir().unwrap();
        let dir = root.path().join("in");
        std::fs::create_dir(&dir).unwrap();
        std::fs::write(dir.join("f"), "a\\:b=é\n").unwrap();
        std::fs::write(root.path().join("out"), "k=v").unwrap();
        let dir = dir.to_str().unwrap();
        let allowed = Settings::from_iter([("allowed.paths", dir)]);
        let file = Provider::file(&allowed).unwrap();
        let files = Provider::directory(&Settings::new()).unwrap();
        let env = Provider::env(&Settings::from_iter([("allowlist.pattern", "CARGO_.*")])).unwrap();
        let inside = format!("{dir}/f");

        assert_eq!(file.get(&inside, "a:b").unwrap().unwrap(), "é");
        assert!(files.get(dir, "f").unwrap().unwrap().ends_with('\n'));
        for nothing in [
            file.get(&format!("{dir}/../out"), "k"),
            file.get(&inside, "z"),
            files.get(dir, "../out"),
            env.get("", "PATH"),
        ] {
            assert_eq!(nothing, Ok(None));
        }
        assert!(file.get(&format!("{dir}/missing"), "k").is_err() && env.get("p", "K").is_err());
    }
}
