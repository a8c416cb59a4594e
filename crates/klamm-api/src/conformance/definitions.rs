//! What all plugins owe to their definitions.

use std::collections::HashSet;

use super::trial::{Checked, Trial, ensure};
use crate::{Definition, Result, Settings};

const ODD_TEXTS: [&str; 9] = [
    "",
    " ",
    ",",
    ":",
    "-1",
    "0",
    "99999999999999999999",
    "(${é\\",
    "a:b,a:b",
];

/// The definitions are well formed, and `settings` satisfy them.
pub(super) fn check(definitions: &[Definition], settings: &Settings) -> Checked {
    let mut names = HashSet::new();
    for definition in definitions {
        let name = definition.name();
        ensure!(
            !name.is_empty() && !name.contains(char::is_whitespace),
            "a definition is called {name:?}"
        );
        ensure!(names.insert(name), "{name} is defined twice");
        ensure!(
            !definition.documentation().trim().is_empty(),
            "{name} has no documentation"
        );
        if let Some(default) = definition.default_value() {
            let read = definition.read(&with(&Settings::new(), name, default));
            read.map_err(|error| format!("the default is not valid: {error}"))?;
        }
        let read = definition.read(settings);
        read.map_err(|error| format!("the given settings are not valid: {error}"))?;
    }
    Ok(())
}

/// The same, and a new instance's `configure` agrees with the definitions.
pub(super) fn check_configure(
    trial: &Trial,
    definitions: &[Definition],
    settings: &Settings,
    configure: impl Fn(&Settings) -> Result<()>,
) -> Checked {
    check(definitions, settings)?;
    for (key, lacking) in lacking_required(definitions, settings) {
        refused_by_key(
            key,
            trial.may("configure", &lacking, || configure(&lacking))?,
        )?;
    }
    for definition in definitions {
        let key = definition.name();
        if let (Some(default), None) = (definition.default_value(), settings.raw(key)) {
            let spelled = with(settings, key, default);
            trial.must("configure", &("the default", key), || configure(&spelled))?;
        }
        survives_odd_values(trial, settings, key, &configure)?;
    }
    Ok(())
}

pub(super) fn survives_odd_values(
    trial: &Trial,
    settings: &Settings,
    key: &str,
    configure: impl Fn(&Settings) -> Result<()>,
) -> Checked {
    for text in ODD_TEXTS {
        let odd = with(settings, key, text);
        let _ = trial.may("configure", &(key, text), || configure(&odd))?;
    }
    Ok(())
}

/// Each required key, and the settings without it.
pub(super) fn lacking_required<'a>(
    definitions: &'a [Definition],
    settings: &Settings,
) -> impl Iterator<Item = (&'a str, Settings)> {
    let required = definitions.iter().filter(|own| own.is_required());
    required.map(|own| (own.name(), without(settings, own.name())))
}

pub(super) fn refused_by_key(key: &str, outcome: Result<()>) -> Checked {
    let Err(error) = outcome else {
        return Err(format!("it works without the required setting {key}"));
    };
    ensure!(
        error.setting().is_some_and(|setting| setting.key() == key),
        "the lack of {key} is not refused with a SettingError of that key, but with: {error}"
    );
    Ok(())
}

pub(super) fn with(settings: &Settings, key: &str, value: &str) -> Settings {
    settings.iter().chain([(key, value)]).collect()
}

pub(super) fn without(settings: &Settings, key: &str) -> Settings {
    settings.iter().filter(|own| own.0 != key).collect()
}
