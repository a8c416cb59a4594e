//! How a plugin describes its settings, for validation and for the REST API.

use std::sync::Arc;

use crate::{SettingError, Settings};

/// How a setting's text is read.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum SettingType {
    /// `true` or `false`, in any case.
    Boolean,
    /// Any text.
    String,
    /// A 16-bit integer.
    Short,
    /// A 32-bit integer.
    Int,
    /// A 64-bit integer.
    Long,
    /// A floating-point number.
    Double,
    /// Entries separated by commas.
    List,
    /// The name of a plugin.
    Class,
    /// Text that replies never show.
    Password,
}

/// How much a setting matters, for the forms that tools draw.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum Importance {
    High,
    Medium,
    Low,
}

/// How wide a setting's field is, in the forms that tools draw.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum Width {
    Short,
    Medium,
    Long,
    /// Left to the tool.
    None,
}

/// One setting of a plugin.
#[derive(Debug, Clone)]
pub struct Definition {
    name: String,
    kind: SettingType,
    importance: Importance,
    documentation: Arc<str>,
    /// `None` makes the setting required.
    default: Option<Option<String>>,
    least: Option<i64>,
    choices: Vec<String>,
    form: Option<Form>,
    dependents: Vec<String>,
}

/// Where a setting stands in a form.
#[derive(Debug, Clone)]
pub struct Form {
    group: String,
    order: i32,
    width: Width,
    label: String,
}

impl Form {
    /// The section.
    pub fn group(&self) -> &str {
        &self.group
    }

    /// The place within the section.
    pub fn order(&self) -> i32 {
        self.order
    }

    /// The width of the field.
    pub fn width(&self) -> Width {
        self.width
    }

    /// The name to show.
    pub fn label(&self) -> &str {
        &self.label
    }
}

impl Definition {
    /// A required setting.
    pub fn new(name: &str, kind: SettingType, importance: Importance, documentation: &str) -> Self {
        Self {
            name: name.into(),
            kind,
            importance,
            documentation: documentation.into(),
            default: None,
            least: None,
            choices: Vec::new(),
            form: None,
            dependents: Vec::new(),
        }
    }

    /// Lets the setting be absent, with no value in its place.
    #[must_use]
    pub fn optional(self) -> Self {
        Self {
            default: Some(None),
            ..self
        }
    }

    /// Lets the setting be absent, which means `value`. The worker does not add it to the plugin's [`Settings`].
    #[must_use]
    pub fn with_default(self, value: &str) -> Self {
        Self {
            default: Some(Some(value.into())),
            ..self
        }
    }

    /// Refuses a smaller number.
    #[must_use]
    pub fn at_least(self, least: i64) -> Self {
        Self {
            least: Some(least),
            ..self
        }
    }

    /// Refuses any other text. Case does not matter.
    #[must_use]
    pub fn one_of(self, choices: &[&str]) -> Self {
        Self {
            choices: choices.iter().map(|choice| (*choice).into()).collect(),
            ..self
        }
    }

    /// Gives the setting a place in a form.
    #[must_use]
    pub fn in_form(self, group: &str, order: i32, width: Width, label: &str) -> Self {
        Self {
            form: Some(Form {
                group: group.into(),
                order,
                width,
                label: label.into(),
            }),
            ..self
        }
    }

    /// Names the settings that a form draws again when this one changes.
    #[must_use]
    pub fn with_dependents(self, dependents: Vec<String>) -> Self {
        Self { dependents, ..self }
    }

    /// Puts `prefix` before the name, and before those of the dependents.
    #[doc(hidden)]
    #[must_use]
    pub fn under(self, prefix: &str) -> Self {
        Self {
            name: format!("{prefix}{}", self.name),
            dependents: Vec::from_iter(self.dependents.iter().map(|own| format!("{prefix}{own}"))),
            ..self
        }
    }

    /// The key.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// How the value is read.
    pub fn kind(&self) -> SettingType {
        self.kind
    }

    /// How much the setting matters.
    pub fn importance(&self) -> Importance {
        self.importance
    }

    /// What the setting does.
    pub fn documentation(&self) -> &str {
        &self.documentation
    }

    /// Whether the setting must be present.
    pub fn is_required(&self) -> bool {
        self.default.is_none()
    }

    /// What an absent setting means.
    pub fn default_value(&self) -> Option<&str> {
        self.default.as_ref()?.as_deref()
    }

    /// The place in a form.
    pub fn form(&self) -> Option<&Form> {
        self.form.as_ref()
    }

    /// The settings that depend on this one.
    pub fn dependents(&self) -> &[String] {
        &self.dependents
    }

    /// The value in its usual spelling, or the default. An error has Connect's wording, which clients look for.
    pub fn read(&self, settings: &Settings) -> Result<Option<String>, SettingError> {
        let name = &self.name;
        let Some(text) = settings.text(name) else {
            let missing =
                || format!("Missing required configuration \"{name}\" which has no default value.");
            return self
                .default
                .clone()
                .ok_or_else(|| SettingError::new(name, missing()));
        };
        let shown = if self.kind == SettingType::Password {
            "[hidden]"
        } else {
            text
        };
        let invalid = |why: &str| {
            SettingError::new(
                name,
                format!("Invalid value {shown} for configuration {name}: {why}"),
            )
        };
        let integer = |kind: &str, most: i64| {
            let number = text
                .parse::<i64>()
                .ok()
                .filter(|number| (-most - 1..=most).contains(number));
            match (number, self.least) {
                (None, _) => Err(invalid(&format!("Not a number of type {kind}"))),
                (Some(number), Some(least)) if number < least => {
                    Err(invalid(&format!("Value must be at least {least}")))
                }
                (Some(number), _) => Ok(number.to_string()),
            }
        };
        let is_choice = |choice: &String| choice.eq_ignore_ascii_case(text);
        Ok(Some(match self.kind {
            SettingType::Boolean => match settings.boolean(name) {
                Ok(_) => text.to_ascii_lowercase(),
                Err(_) => return Err(invalid("Expected value to be either true or false")),
            },
            SettingType::Short => integer("SHORT", i16::MAX.into())?,
            SettingType::Int => integer("INT", i32::MAX.into())?,
            SettingType::Long => integer("LONG", i64::MAX)?,
            SettingType::Double if text.parse::<f64>().is_err() => {
                return Err(invalid("Not a number of type DOUBLE"));
            }
            SettingType::List => settings.list(name).unwrap_or_default().join(","),
            _ if !self.choices.is_empty() && !self.choices.iter().any(is_choice) => {
                return Err(invalid(&format!(
                    "String must be one of: {}",
                    self.choices.join(", ")
                )));
            }
            _ => shown.into(),
        }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(definition: &Definition, value: Option<&str>) -> Result<Option<String>, String> {
        let settings = value.map(|value| ("k", value)).into_iter().collect();
        definition
            .read(&settings)
            .map_err(|error| error.cause().into())
    }

    #[test]
    fn values_are_checked_and_passwords_hidden() {
        let of = |kind| Definition::new("k", kind, Importance::Low, "");
        let count = of(SettingType::Short).at_least(1).with_default("3");
        assert_eq!(read(&count, None), Ok(Some("3".into())));
        assert_eq!(read(&count, Some(" 07")), Ok(Some("7".into())));
        assert!(read(&count, Some("0")).unwrap_err().ends_with("at least 1"));
        assert!(
            read(&count, Some("40000"))
                .unwrap_err()
                .ends_with("type SHORT")
        );
        assert!(
            read(&of(SettingType::List), None)
                .unwrap_err()
                .starts_with("Missing")
        );
        assert_eq!(
            read(&of(SettingType::Password), Some("x")),
            Ok(Some("[hidden]".into()))
        );
    }
}
