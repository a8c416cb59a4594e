//! Stands in for Kafka's basic-auth extension, whose password file is named in the JVM's JAAS file.

use std::path::{Path, PathBuf};

use klamm_api::{SettingError, Settings};
use klamm_config::jaas;
use klamm_config::properties::read_bounded;

use super::users::FILE;

pub const KEY: &str = "rest.extension.classes";
const CLASS: &str =
    "org.apache.kafka.connect.rest.basic.auth.extension.BasicAuthSecurityRestExtension";
const MODULE: &str = "org.apache.kafka.connect.rest.basic.auth.extension.PropertyFileLoginModule";
const SECTION: &str = "KafkaConnect";
const OPTION: &str = "-Djava.security.auth.login.config=";

/// Any other extension is refused: it usually guards the API, which must not open unnoticed.
pub fn is_named(settings: &Settings) -> Result<bool, SettingError> {
    let classes = settings.list(KEY).unwrap_or_default();
    match classes
        .iter()
        .find(|class| ![CLASS, "BasicAuthSecurityRestExtension"].contains(class))
    {
        Some(other) => Err(SettingError::new(
            KEY,
            format!("{other} is not supported: a REST extension cannot run in Klamm's web server"),
        )),
        None => Ok(!classes.is_empty()),
    }
}

/// Looks where Kafka's start scripts take the JVM's options from.
pub fn password_file() -> Result<PathBuf, SettingError> {
    let options = std::env::var("KAFKA_OPTS").unwrap_or_default();
    let mut options = options.split_whitespace().rev();
    let found = match options.find_map(|option| option.strip_prefix(OPTION)) {
        Some(path) => {
            let path = path.trim_start_matches('=').trim_start_matches("file:");
            named_in(Path::new(path))
                .map_err(|cause| format!("{path}, which KAFKA_OPTS names: {cause}"))
        }
        None => Err("KAFKA_OPTS names no JAAS file".into()),
    };
    found.map_err(|cause| {
        let remedy =
            format!("add {FILE}, with the path in the option `file` of PropertyFileLoginModule");
        SettingError::new(KEY, format!("{remedy} ({cause})"))
    })
}

fn named_in(jaas_file: &Path) -> Result<PathBuf, String> {
    let bytes = read_bounded(jaas_file).map_err(|error| error.to_string())?;
    match &jaas::section(&String::from_utf8_lossy(&bytes), SECTION)?[..] {
        [] => Err(format!("it has no section {SECTION}")),
        [only] if only.module == MODULE => {
            let path = only.options.raw("file").ok_or("that option is missing")?;
            Ok(path.into())
        }
        all => {
            let modules = Vec::from_iter(all.iter().map(|entry| entry.module.as_str()));
            Err(format!(
                "Klamm has only that module, and {SECTION} asks for {}",
                modules.join(" and ")
            ))
        }
    }
}
