//! Settings that several transforms have, and the rules by which Java reads them.

use klamm_api::{Definition, Importance, SettingError, SettingType, Settings};

use super::Names;

const USE_DEFAULTS: &str = "replace.null.with.default";

pub fn string(key: &str, importance: Importance, documentation: &str) -> Definition {
    Definition::new(key, SettingType::String, importance, documentation)
}

pub fn list(key: &str, importance: Importance, documentation: &str) -> Definition {
    Definition::new(key, SettingType::List, importance, documentation)
}

pub fn defaults_definition() -> Definition {
    let text = "Whether a null in a struct's field is replaced by that field's default.";
    Definition::new(USE_DEFAULTS, SettingType::Boolean, Importance::Medium, text)
        .with_default("true")
}

pub fn uses_defaults(settings: &Settings) -> Result<bool, SettingError> {
    Ok(settings.boolean(USE_DEFAULTS)?.unwrap_or(true))
}

pub fn non_empty<'a>(settings: &'a Settings, key: &str) -> Result<&'a str, SettingError> {
    match settings.required(key)? {
        "" => Err(SettingError::new(key, "this setting cannot be empty")),
        text => Ok(text),
    }
}

pub fn required_list<'a>(settings: &'a Settings, key: &str) -> Result<Vec<&'a str>, SettingError> {
    non_empty(settings, key)?;
    Ok(settings.list(key).unwrap_or_default())
}

pub fn names(settings: &Settings, key: &str) -> Result<Names, SettingError> {
    let names = Names::from_iter(settings.list(key).unwrap_or_default());
    if names.contains("") {
        return Err(SettingError::new(key, "a name in this list is empty"));
    }
    Ok(names)
}

pub fn required_names(settings: &Settings, key: &str) -> Result<Names, SettingError> {
    non_empty(settings, key)?;
    names(settings, key)
}

/// The option whose name `text` spells. Case matters.
pub fn exact<T: Copy>(key: &str, text: &str, options: &[(&str, T)]) -> Result<T, SettingError> {
    let found = options.iter().find(|(name, _)| *name == text);
    found.map(|(_, option)| *option).ok_or_else(|| {
        let names = Vec::from_iter(options.iter().map(|(name, _)| *name)).join(", ");
        SettingError::new(key, format!("expected one of {names}, found {text:?}"))
    })
}

/// The parts of `a:b`. Colons at the end do not count.
pub fn split_pair(entry: &str) -> Vec<&str> {
    entry.trim_end_matches(':').split(':').collect()
}

/// Java trims every character up to the space, and no other.
pub fn trim(text: &str) -> &str {
    text.trim_matches(|c| c <= ' ')
}
