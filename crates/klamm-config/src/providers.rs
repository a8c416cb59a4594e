//! Kafka's three built-in config providers.

use std::collections::BTreeMap;
use std::path::{Component, Path, PathBuf};

use klamm_api::{SettingError, Settings};

use crate::properties::{Encoding, Properties, read_bounded};
use crate::{JavaRegex, placeholders};

/// The package of the built-in providers' classes.
pub const PROVIDER_PACKAGE: &str = "org.apache.kafka.common.config.provider.";

/// One built-in provider. Its constructors take the settings under `param.`.
pub struct Provider(Source);

enum Source {
    File(AllowedPaths),
    Directory(AllowedPaths),
    Env(Option<JavaRegex>),
}

/// Empty allows every path.
struct AllowedPaths(Vec<PathBuf>);

/// The providers that a file declares under `config.providers`, for checking that file.
pub struct Providers(BTreeMap<String, Provider>);

/// A value with its placeholders replaced. It has no `Debug`, because it may be a secret.
pub struct Resolved {
    pub value: String,
    /// Whether any text came from a provider.
    pub substituted: bool,
    /// Whether a placeholder named an unknown provider or key, and so stayed as it was.
    pub unresolved: bool,
}

impl Providers {
    /// Sets up the declared providers, and refuses any that is not built in.
    pub fn new(settings: &Settings) -> Result<Self, SettingError> {
        let mut providers = BTreeMap::new();
        for name in settings.list("config.providers").unwrap_or_default() {
            let (key, params) = (
                format!("config.providers.{name}.class"),
                format!("config.providers.{name}.param."),
            );
            let build = match settings
                .text(&key)
                .map(|class| class.trim_start_matches(PROVIDER_PACKAGE))
            {
                None => continue,
                Some("FileConfigProvider") => Provider::file,
                Some("DirectoryConfigProvider") => Provider::directory,
                Some("EnvVarConfigProvider") => Provider::env,
                Some(class) => {
                    let cause = format!(
                        "the provider {class} is not supported by this version, which has \
                         FileConfigProvider, DirectoryConfigProvider and EnvVarConfigProvider"
                    );
                    return Err(SettingError::new(key, cause));
                }
            };
            let provider = build(&settings.under(&params)).map_err(|error| error.under(&params))?;
            providers.insert(name.to_owned(), provider);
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
        for (text, placeholder) in placeholders(value) {
            resolved.value.push_str(text);
            let Some(placeholder) = placeholder else {
                continue;
            };
            let provider = self.0.get(placeholder.provider);
            let found = provider.map_or(Ok(None), |provider| {
                provider.get(placeholder.path, placeholder.key)
            });
            let found = found.map_err(|cause| SettingError::new(key, cause))?;
            resolved
                .value
                .push_str(found.as_deref().unwrap_or(placeholder.text));
            resolved.substituted |= found.is_some();
            resolved.unresolved |= found.is_none();
        }
        Ok(resolved)
    }
}

impl Provider {
    pub fn file(params: &Settings) -> Result<Self, SettingError> {
        Ok(Self(Source::File(AllowedPaths::new(params)?)))
    }

    pub fn directory(params: &Settings) -> Result<Self, SettingError> {
        Ok(Self(Source::Directory(AllowedPaths::new(params)?)))
    }

    pub fn env(params: &Settings) -> Result<Self, SettingError> {
        const KEY: &str = "allowlist.pattern";
        let pattern = params.raw(KEY).map(JavaRegex::new).transpose();
        Ok(Self(Source::Env(pattern.map_err(|error| {
            SettingError::new(KEY, error.to_string())
        })?)))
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
                let bytes =
                    read_bounded(&file).map_err(|error| format!("{}: {error}", file.display()))?;
                String::from_utf8(bytes)
                    .map(Some)
                    .map_err(|_| format!("{} is not valid UTF-8", file.display()))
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

impl AllowedPaths {
    fn new(settings: &Settings) -> Result<Self, SettingError> {
        const KEY: &str = "allowed.paths";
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
