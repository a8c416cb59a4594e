//! `${provider:path:key}` placeholders, and Kafka's three built-in providers.

use std::collections::BTreeMap;
use std::path::{Component, Path, PathBuf};

use klamm_api::{SettingError, Settings};

use crate::JavaRegex;
use crate::properties::{Encoding, Properties, read_bounded};

/// The providers that a configuration declares under `config.providers`.
pub struct Providers(BTreeMap<String, Provider>);

/// A value with its placeholders replaced. It has no `Debug`, because it may be a secret.
pub struct Resolved {
    pub value: String,
    /// Whether any text came from a provider.
    pub substituted: bool,
    /// Whether a placeholder named an unknown provider or key, and so stayed as it was.
    pub unresolved: bool,
}

enum Provider {
    File(AllowedPaths),
    Directory(AllowedPaths),
    Env(Option<JavaRegex>),
}

/// Empty allows every path.
struct AllowedPaths(Vec<PathBuf>);

impl Providers {
    /// Sets up the declared providers, and refuses any that is not built in.
    pub fn new(settings: &Settings) -> Result<Self, SettingError> {
        let mut providers = BTreeMap::new();
        for name in settings.list("config.providers").unwrap_or_default() {
            let prefix = format!("config.providers.{name}.");
            let provider =
                Provider::new(&settings.under(&prefix)).map_err(|error| error.under(&prefix))?;
            providers.extend(provider.map(|provider| (name.to_owned(), provider)));
        }
        Ok(Self(providers))
    }

    /// Replaces the placeholders in the value of `key`, in one pass.
    pub fn resolve(&self, key: &str, value: &str) -> Result<Resolved, SettingError> {
        let mut resolved = Resolved {
            value: String::new(),
            substituted: false,
            unresolved: false,
        };
        // A placeholder cannot hold a closing brace, so each piece ends in at most one.
        for piece in value.split_inclusive('}') {
            let parts = piece.strip_suffix('}').and_then(|open| {
                let (before, inside) = open.split_once("${")?;
                Some((before, inside.split_once(':')?))
            });
            let Some((before, (provider, rest))) = parts else {
                resolved.value.push_str(piece);
                continue;
            };
            let (path, name) = rest.split_once(':').unwrap_or(("", rest));
            let found = self
                .0
                .get(provider)
                .map_or(Ok(None), |provider| provider.get(path, name));
            match found.map_err(|cause| SettingError::new(key, cause))? {
                Some(text) => {
                    resolved.value.extend([before, &text]);
                    resolved.substituted = true;
                }
                None => {
                    resolved.value.push_str(piece);
                    resolved.unresolved = true;
                }
            }
        }
        Ok(resolved)
    }
}

impl Provider {
    fn new(settings: &Settings) -> Result<Option<Self>, SettingError> {
        const PATTERN: &str = "param.allowlist.pattern";
        let Some(class) = settings.text("class") else {
            return Ok(None);
        };
        Ok(Some(
            match class.trim_start_matches("org.apache.kafka.common.config.provider.") {
                "FileConfigProvider" => Self::File(AllowedPaths::new(settings)?),
                "DirectoryConfigProvider" => Self::Directory(AllowedPaths::new(settings)?),
                "EnvVarConfigProvider" => {
                    let pattern = settings.raw(PATTERN).map(JavaRegex::new).transpose();
                    Self::Env(
                        pattern.map_err(|error| SettingError::new(PATTERN, error.to_string()))?,
                    )
                }
                _ => {
                    let cause = format!(
                        "the provider {class} is not supported by this version, which has \
                     FileConfigProvider, DirectoryConfigProvider and EnvVarConfigProvider"
                    );
                    return Err(SettingError::new("class", cause));
                }
            },
        ))
    }

    fn get(&self, path: &str, key: &str) -> Result<Option<String>, String> {
        match self {
            Self::File(allowed) => {
                let Some(file) = allowed.check(path) else {
                    return Ok(None);
                };
                let file = Properties::read(&file, Encoding::Utf8)
                    .map_err(|error| format!("{path}: {error}"))?;
                Ok(file.settings().raw(key).map(str::to_owned))
            }
            Self::Directory(allowed) => {
                let is_name = Path::new(key).file_name().is_some_and(|name| name == key);
                let file = allowed.check(path).map(|directory| directory.join(key));
                let Some(file) = file.filter(|file| is_name && file.is_file()) else {
                    return Ok(None);
                };
                let bytes =
                    read_bounded(&file).map_err(|error| format!("{}: {error}", file.display()))?;
                String::from_utf8(bytes)
                    .map(Some)
                    .map_err(|_| format!("{} is not valid UTF-8", file.display()))
            }
            Self::Env(_) if !path.is_empty() => {
                Err("the environment provider takes no path; write ${provider:VARIABLE}".into())
            }
            Self::Env(pattern) => {
                let allowed = pattern
                    .as_ref()
                    .is_none_or(|pattern| pattern.matches(key) == Ok(true));
                Ok(std::env::var(key).ok().filter(|_| allowed))
            }
        }
    }
}

impl AllowedPaths {
    fn new(settings: &Settings) -> Result<Self, SettingError> {
        const KEY: &str = "param.allowed.paths";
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
        std::fs::write(dir.join("f"), "a\\:b=é${e:CARGO_PKG_NAME}\n").unwrap();
        std::fs::write(root.path().join("out"), "k=v").unwrap();
        let dir = dir.to_str().unwrap();
        let mut settings = Settings::from_iter([
            ("config.providers", "f, d, e"),
            ("config.providers.f.class", "FileConfigProvider"),
            ("config.providers.f.param.allowed.paths", dir),
            ("config.providers.d.class", "DirectoryConfigProvider"),
            ("config.providers.e.class", "EnvVarConfigProvider"),
            ("config.providers.e.param.allowlist.pattern", "CARGO_.*"),
        ]);
        let providers = Providers::new(&settings).unwrap();
        let resolve = |text: &str| providers.resolve("k", &text.replace("DIR", dir));
        assert_eq!(
            resolve("<${f:DIR/f:a:b}>").unwrap().value,
            "<é${e:CARGO_PKG_NAME}>"
        );
        assert!(resolve("${d:DIR:f}").unwrap().value.ends_with('\n'));
        assert_eq!(
            resolve("${X}${e:CARGO_PKG_NAME}").unwrap().value,
            "${X}klamm-config"
        );
        for literal in [
            "${f:DIR/../out:k}",
            "${d:DIR:../out}",
            "${e:PATH}",
            "${x:y}",
            "${f:DIR/f:z}",
        ] {
            let resolved = resolve(literal).unwrap();
            assert!(resolved.unresolved && !resolved.substituted, "{literal}");
        }
        assert!(resolve("${f:DIR/missing:k}").is_err() && resolve("${e:p:K}").is_err());

        settings.set("config.providers.e.class", "com.example.Vault");
        let error = Providers::new(&settings).err().unwrap().to_string();
        assert!(error.starts_with("config.providers.e.class: the provider com.example.Vault"));
    }
}
