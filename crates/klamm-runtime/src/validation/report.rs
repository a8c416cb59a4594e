//! Definitions and findings, as Connect's REST API spells them.

use klamm_api::{Definition, Form};
use serde::Serialize;
use utoipa::ToSchema;

use crate::Secrets;

#[derive(Debug, Clone, Serialize, ToSchema)]
pub struct Described {
    pub name: String,
    #[serde(rename = "type")]
    pub kind: String,
    pub required: bool,
    pub default_value: Option<String>,
    pub importance: String,
    pub documentation: String,
    pub group: Option<String>,
    pub order_in_group: i32,
    pub width: String,
    pub display_name: String,
    pub dependents: Vec<String>,
}

impl From<&Definition> for Described {
    fn from(definition: &Definition) -> Self {
        let (form, upper) = (definition.form(), |name: &dyn std::fmt::Debug| {
            format!("{name:?}").to_uppercase()
        });
        Self {
            name: definition.name().into(),
            kind: upper(&definition.kind()),
            required: definition.is_required(),
            default_value: definition.default_value().map(str::to_owned),
            importance: upper(&definition.importance()),
            documentation: definition.documentation().into(),
            group: form
                .map(Form::group)
                .filter(|group| !group.is_empty())
                .map(str::to_owned),
            order_in_group: form.map_or(-1, Form::order),
            width: form.map_or("NONE".into(), |form| upper(&form.width())),
            display_name: form.map_or(definition.name(), Form::label).into(),
            dependents: definition.dependents().into(),
        }
    }
}

#[derive(Debug, Serialize, ToSchema)]
pub struct Finding {
    pub name: String,
    /// Never a password, or a value from a config provider.
    pub value: Option<String>,
    pub recommended_values: Vec<String>,
    pub errors: Vec<String>,
    pub visible: bool,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct Checked {
    /// Null for a key that nothing defines.
    pub definition: Option<Described>,
    pub value: Finding,
}

#[derive(Debug, Default, Serialize, ToSchema)]
pub struct Validation {
    /// The connector's class, as it was sent.
    pub name: String,
    pub error_count: usize,
    pub groups: Vec<String>,
    pub configs: Vec<Checked>,
    #[serde(skip)]
    pub(super) places: std::collections::HashMap<String, usize>,
}

impl Validation {
    pub fn errors(&self) -> impl Iterator<Item = &str> {
        self.configs
            .iter()
            .flat_map(|entry| &entry.value.errors)
            .map(String::as_str)
    }

    pub(super) fn entry(&mut self, key: &str) -> &mut Checked {
        let place = *self.places.entry(key.into()).or_insert(self.configs.len());
        if place == self.configs.len() {
            let value = Finding {
                name: key.into(),
                value: None,
                recommended_values: Vec::new(),
                errors: Vec::new(),
                visible: true,
            };
            self.configs.push(Checked {
                definition: None,
                value,
            });
        }
        &mut self.configs[place]
    }

    pub(super) fn define(&mut self, definition: &Definition) -> &mut Checked {
        let entry = self.entry(definition.name());
        entry.definition = Some(definition.into());
        entry
    }

    pub(super) fn object(&mut self, key: &str, message: String) {
        self.entry(key).value.errors.push(message);
    }

    pub(super) fn finish(mut self, secrets: &Secrets) -> Self {
        for entry in &mut self.configs {
            let own = &mut entry.value;
            for text in own.errors.iter_mut().chain(&mut own.recommended_values) {
                *text = secrets.scrub(text).into_owned();
            }
            entry.value.errors.dedup();
            let group = entry
                .definition
                .as_ref()
                .and_then(|definition| definition.group.clone());
            self.groups
                .extend(group.filter(|group| !self.groups.contains(group)));
        }
        Self {
            error_count: self.errors().count(),
            ..self
        }
    }
}
