//! Checking a connector's configuration key by key, in the shape of Connect's replies.

mod common;
mod exactly_once;
mod foreign;
mod report;
pub(crate) mod spelling;
mod version;

use std::collections::BTreeMap;

use klamm_api::{Definition, Importance, Part, SettingError, SettingType, Settings, Width};

pub use self::common::{common, of_transforms};
pub use self::report::{Checked, Described, Finding, Validation};
pub(crate) use self::version::choose_version;
use crate::PluginKind;
use crate::config::{CONVERTERS, ConnectorConfig, blame, subscription_errors};
use crate::guard::{Fault, Guard};
use crate::worker::Services;

/// A configuration as a request has it, where a value may be null.
pub type Submitted = BTreeMap<String, Option<String>>;

/// Each has plugins to build, so their number bounds the work of one request.
const MOST_ALIASES: usize = 100;

/// A kind of plugin that a connector lists by aliases, and what Connect's forms call it.
struct Family {
    kind: PluginKind,
    key: &'static str,
    group: &'static str,
    label: &'static str,
}

const TRANSFORMS: Family = Family {
    kind: PluginKind::Transformation,
    key: "transforms",
    group: "Transforms",
    label: "Transformation",
};
const PREDICATES: Family = Family {
    kind: PluginKind::Predicate,
    key: "predicates",
    group: "Predicates",
    label: "Predicate",
};

struct Check<'a> {
    services: &'a Services,
    guard: Guard,
    raw: &'a Settings,
    resolved: &'a Settings,
    validation: Validation,
}

/// A fault means that a plugin could not be asked.
pub(crate) async fn validate(
    services: &Services,
    (kind, class): (PluginKind, &str),
    submitted: &Submitted,
    raw: &Settings,
    resolved: &Settings,
) -> Result<Validation, Fault> {
    let name = raw.raw("connector.class").unwrap_or(class).into();
    let mut check = Check {
        services,
        guard: services.guard.about(class, resolved),
        raw,
        resolved,
        validation: Validation {
            name,
            ..Validation::default()
        },
    };
    for key in submitted
        .iter()
        .filter(|(_, value)| value.is_none())
        .map(|(key, _)| key)
    {
        check.validation.object(
            key,
            "Null value can not be supplied as the configuration value.".into(),
        );
    }
    check.common(kind, class);
    // The connector's version decides which copies of all its plugins there are to ask.
    let (registry, secrets) = (&services.resources.registry, &services.resources.secrets);
    let range = resolved.text("connector.plugin.version");
    if registry.is_foreign(kind, class) && choose_version(registry, class, range).is_err() {
        return Ok(check.validation.finish(secrets));
    }
    check.aliased(&TRANSFORMS).await?;
    check.aliased(&PREDICATES).await?;
    if kind == PluginKind::Sink {
        for error in subscription_errors(resolved) {
            check.validation.object(error.key(), error.cause().into());
        }
    } else {
        check.exactly_once(class).await?;
    }
    check.connector(kind, class).await?;
    for (key, refusal) in services.config.policy.judge(resolved) {
        check.validation.entry(key).value.value = raw.raw(key).map(|value| shown(key, value));
        refusal
            .into_iter()
            .for_each(|cause| check.validation.object(key, cause));
    }
    check.converters().await?;
    // Whatever the runtime would refuse at the start, and no definition has caught.
    if check.validation.errors().next().is_none()
        && let Err(error) = ConnectorConfig::parse(&services.config, registry, resolved)
    {
        check.object(&error);
    }
    Ok(check.validation.finish(secrets))
}

fn shown(key: &str, value: &str) -> String {
    if klamm_config::may_be_secret(key, value) && !value.contains("${") {
        "[hidden]".into()
    } else {
        value.into()
    }
}

impl Check<'_> {
    fn read(&mut self, definition: &Definition) {
        let key = definition.name();
        // A value from a provider is shown as its placeholder, also in messages.
        let placeholder = self
            .raw
            .text(key)
            .filter(|_| self.raw.raw(key) != self.resolved.raw(key));
        let entry = self.validation.define(definition);
        match (definition.read(self.resolved), placeholder) {
            (Ok(value), Some(raw)) if definition.kind() != SettingType::Password => {
                entry.value.value = value.map(|_| raw.into())
            }
            (Ok(value), _) => entry.value.value = value,
            (Err(error), _) => {
                let (cause, given) = (error.cause(), self.resolved.text(key).unwrap_or_default());
                let has_type = !cause.contains("Not a number")
                    && !cause.contains("true or false")
                    && definition.kind() != SettingType::Password;
                entry.value.value = self.raw.text(key).filter(|_| has_type).map(str::to_owned);
                let hide =
                    |raw| cause.replacen(&format!("value {given} "), &format!("value {raw} "), 1);
                entry
                    .value
                    .errors
                    .push(placeholder.map_or_else(|| cause.into(), hide));
            }
        }
    }

    fn object(&mut self, error: &SettingError) {
        let (key, cause) = (error.key(), error.cause());
        let from_provider = self.raw.raw(key) != self.resolved.raw(key);
        let cause = if from_provider {
            klamm_config::redact(error, self.resolved.raw(key).unwrap_or_default())
        } else {
            cause.into()
        };
        self.validation.object(key, format!("{key}: {cause}"));
    }

    fn invalid(&mut self, key: &str, why: &str) {
        let value = self.raw.text(key).unwrap_or_default();
        self.validation.object(
            key,
            format!("Invalid value {value} for configuration {key}: {why}"),
        );
    }

    fn common(&mut self, kind: PluginKind, class: &str) {
        let (registry, worker) = (
            &self.services.resources.registry,
            &self.services.config.settings,
        );
        for definition in common(kind) {
            let key = definition.name().to_owned();
            let converter = CONVERTERS.into_iter().find(|(_, own)| key.starts_with(own));
            match (converter, key.strip_suffix(".plugin.version")) {
                (None, Some(_)) => self.version(definition, "connector.class", Some(class)),
                (None, None) => self.read(&definition),
                (Some((part, _)), None) => {
                    let inherited = worker
                        .text(&key)
                        .and_then(|name| registry.converter_class(part, name));
                    self.class(
                        definition.with_default(inherited.unwrap_or_default()),
                        PluginKind::of(part),
                    );
                }
                (Some((part, _)), Some(owner)) => {
                    let name = self
                        .resolved
                        .text(owner)
                        .or(worker.text(owner))
                        .unwrap_or_default();
                    let class = registry.converter_class(part, name);
                    self.version(definition, owner, class);
                    self.validation.entry(&key).value.visible = class.is_some();
                }
            }
        }
        match self.resolved.text("name") {
            Some("") => self.invalid("name", "String may not be empty"),
            Some(name) if name.chars().any(char::is_control) => {
                self.invalid("name", "String may not contain control sequences")
            }
            _ => {}
        }
        // These values become parts of keys, which replies show.
        for key in ["name", "transforms", "predicates", "topic.creation.groups"] {
            if self.raw.raw(key) != self.resolved.raw(key) {
                self.invalid(key, "This value cannot come from a config provider");
            }
        }
    }

    async fn connector(&mut self, kind: PluginKind, class: &str) -> Result<(), Fault> {
        let settings = self.resolved.clone();
        let asked = self
            .guard
            .examine((kind, class, None), Some(settings.clone()));
        if let Some(examined) = asked.await? {
            self.adopt(examined, "");
            return Ok(());
        }
        let (definitions, objections) = self.guard.validate(class, settings).await?;
        definitions.iter().for_each(|own| self.read(own));
        objections.iter().for_each(|error| self.object(error));
        Ok(())
    }

    /// Reads a key that names a plugin, and returns its class.
    fn class(&mut self, definition: Definition, kind: PluginKind) -> Option<String> {
        self.read(&definition);
        let (registry, key) = (&self.services.resources.registry, definition.name());
        let name = self.resolved.text(key).or(definition.default_value());
        let class = name
            .and_then(|name| registry.class(kind, name))
            .map(str::to_owned);
        let finding = &mut self.validation.entry(key).value;
        finding.recommended_values = registry
            .plugins()
            .filter(|plugin| plugin.0 == kind)
            .map(|(_, class)| class.into())
            .collect();
        if self.raw.raw(key) == self.resolved.raw(key) {
            finding.value.clone_from(&class);
        }
        if let (None, Some(given)) = (&class, self.raw.text(key)) {
            self.invalid(key, &format!("Class {given} could not be found."));
        }
        class
    }

    /// A version that is not installed is an error on its own key, and on `owner`, which names the class.
    fn version(&mut self, definition: Definition, owner: &str, class: Option<&str>) {
        let Some(class) = class else {
            return self.read(&definition);
        };
        let registry = &self.services.resources.registry;
        let installed = registry.versions(class);
        let definition = definition.with_default(installed.first().unwrap_or(&""));
        self.read(&definition);
        let key = definition.name();
        self.validation.entry(key).value.recommended_values =
            installed.into_iter().map(String::from).collect();
        if let Err(cause) = choose_version(registry, class, self.resolved.text(key)) {
            self.validation.object(owner, cause.clone());
            self.validation.object(key, cause);
        }
    }

    async fn aliased(&mut self, family: &Family) -> Result<(), Fault> {
        let Family {
            kind,
            key,
            group,
            label,
        } = *family;
        let aliases = self.resolved.list(key).unwrap_or_default();
        if self.raw.raw(key) != self.resolved.raw(key) {
            return Ok(());
        }
        if aliases.len() > MOST_ALIASES {
            self.invalid(
                key,
                &format!("A connector may have at most {MOST_ALIASES} {key}."),
            );
            return Ok(());
        }
        if (1..aliases.len()).any(|place| aliases[..place].contains(&aliases[place])) {
            self.invalid(key, "Duplicate alias provided.");
            return Ok(());
        }
        for alias in aliases {
            let (prefix, group) = (format!("{key}.{alias}."), format!("{group}: {alias}"));
            let own = |name, setting, what: &str, order| {
                let definition = Definition::new(
                    name,
                    setting,
                    Importance::High,
                    &format!("The {what} of the plugin {alias}."),
                );
                definition
                    .in_form(
                        &group,
                        order,
                        Width::Long,
                        &format!("{label} {what} for {alias}"),
                    )
                    .under(&prefix)
            };
            let class = self.class(own("type", SettingType::Class, "type", 0), kind);
            self.version(
                own("plugin.version", SettingType::String, "version", 1).optional(),
                &format!("{prefix}type"),
                class.as_deref(),
            );
            let Some(class) = class else { continue };
            let first = self.validation.configs.len();
            self.configure((kind, None), &class, &prefix).await?;
            let described = self.validation.configs[first..]
                .iter_mut()
                .filter_map(|entry| entry.definition.as_mut());
            for (order, described) in (2..).zip(described) {
                (described.group, described.order_in_group) = (Some(group.clone()), order);
            }
        }
        Ok(())
    }

    /// Only converters that the connector names have settings in it.
    async fn converters(&mut self) -> Result<(), Fault> {
        for (part, key) in CONVERTERS {
            let registry = &self.services.resources.registry;
            if let Some(class) = self
                .resolved
                .text(key)
                .and_then(|name| registry.converter_class(part, name))
            {
                self.configure(
                    (PluginKind::of(part), Some(part)),
                    class,
                    &format!("{key}."),
                )
                .await?;
            }
        }
        Ok(())
    }

    /// Reads a plugin's settings and, if they satisfy its definitions, has it take them.
    async fn configure(
        &mut self,
        (kind, part): (PluginKind, Option<Part>),
        class: &str,
        prefix: &str,
    ) -> Result<(), Fault> {
        let errors = self.validation.errors().count();
        let mut settings = self.resolved.under(prefix);
        if let Some(part) = part {
            settings.set("converter.type", format!("{part:?}").to_lowercase());
        }
        let subject = (kind, class, settings.text("plugin.version"));
        let mut definitions = Vec::new();
        match self.guard.examine(subject, Some(settings.clone())).await {
            Ok(Some(examined)) => self.adopt(examined, prefix),
            Ok(None) => definitions = self.guard.definitions(kind, class).await?,
            Err(fault @ Fault::Error { .. }) => self.object(&blame(prefix, &fault)),
            Err(fault) => return Err(fault),
        }
        if kind == PluginKind::Transformation {
            definitions.extend(of_transforms());
        }
        for definition in &definitions {
            let prefixed = definition.clone().under(prefix);
            self.read(&prefixed);
            if let Some(described) = &mut self.validation.entry(prefixed.name()).definition {
                described.display_name = Described::from(definition).display_name;
            }
        }
        if self.validation.errors().count() > errors {
            return Ok(());
        }
        match self
            .guard
            .try_configure((kind, part), class, self.resolved.under(prefix))
            .await
        {
            Err(fault @ Fault::Error { .. }) => {
                self.object(&blame(prefix, &fault));
                Ok(())
            }
            other => other,
        }
    }
}
