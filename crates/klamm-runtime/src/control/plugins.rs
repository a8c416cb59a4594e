//! Describing plugins, and validating configurations against them.

use klamm_api::Settings;

use super::{Control, ControlError, Result};
use crate::PluginKind;
use crate::validation::{self, Described, Submitted, Validation};

impl Control {
    /// The kinds and classes that Connect lists.
    pub fn plugins(&self) -> Vec<(PluginKind, String)> {
        let listed = self
            .0
            .resources
            .registry
            .plugins()
            .filter(|(kind, _)| *kind != PluginKind::ConfigProvider);
        listed.map(|(kind, class)| (kind, class.into())).collect()
    }

    /// The installed versions of a class, the highest first.
    pub fn versions(&self, class: &str) -> Vec<&str> {
        self.0.resources.registry.versions(class)
    }

    /// A plugin's settings. A connector's are followed by those that all connectors have.
    pub async fn definitions(&self, name: &str, version: Option<&str>) -> Result<Vec<Described>> {
        let registry = &self.0.resources.registry;
        let kinds = [
            PluginKind::Source,
            PluginKind::Sink,
            PluginKind::Transformation,
            PluginKind::Predicate,
            PluginKind::Converter,
            PluginKind::HeaderConverter,
        ];
        let found = kinds
            .into_iter()
            .find_map(|kind| Some((kind, registry.class(kind, name)?)));
        let (kind, class) =
            found.ok_or_else(|| ControlError::NotFound(format!("Unknown plugin {name}.")))?;
        let chosen = validation::choose_version(registry, class, version)
            .map_err(ControlError::BadRequest)?;
        let own = match self.0.guard.examine((kind, class, version), None).await {
            Ok(Some(mut own)) => {
                let is_internal = |name: &str| own.internal.iter().any(|key| key == name);
                own.definitions.retain(|own| !is_internal(own.name()));
                Ok(own.definitions)
            }
            Ok(None) => self.0.guard.definitions(kind, class).await,
            Err(fault) => Err(fault),
        };
        let mut all =
            own.map_err(|fault| ControlError::Failed(format!("Cannot describe {class}: {fault}")))?;
        if kind.is_connector() {
            let common = validation::common(kind)
                .into_iter()
                .filter(|common| all.iter().all(|own| own.name() != common.name()));
            let common: Vec<_> = common
                .map(|common| {
                    if common.name() == "connector.plugin.version" {
                        common.with_default(chosen)
                    } else {
                        common
                    }
                })
                .collect();
            all.extend(common);
        }
        Ok(all.iter().map(Described::from).collect())
    }

    /// With `plugin`, the configuration must be for the connector of that name.
    pub async fn validate(&self, plugin: Option<&str>, config: &Submitted) -> Result<Validation> {
        let raw: Settings = config
            .iter()
            .filter_map(|(key, value)| Some((key, value.as_ref()?)))
            .collect();
        if let Some((plugin, given)) = plugin.zip(raw.text("connector.class"))
            && !given
                .trim_end_matches("Connector")
                .ends_with(plugin.trim_end_matches("Connector"))
        {
            return Err(ControlError::BadRequest(format!(
                "Included connector type {given} does not match request type {plugin}"
            )));
        }
        let resolved = self.resolve(&raw).await?;
        let (kind, class) = self.connector_class(&resolved)?;
        let validated =
            validation::validate(&self.0, (kind, &class), config, &raw, &resolved).await;
        validated
            .map_err(|fault| ControlError::from_plugin("Cannot validate the configuration", fault))
    }

    pub(super) fn connector_class(&self, settings: &Settings) -> Result<(PluginKind, String)> {
        let Some(given) = settings.text("connector.class") else {
            // Java quotes the settings here, with any passwords among them.
            return Err(ControlError::BadRequest(
                "Connector config contains no connector type: connector.class is required".into(),
            ));
        };
        self.0.resources.registry.connector_of(settings).map(|(kind, class)| (kind, class.into())).ok_or_else(|| {
            let known: Vec<_> = self.plugins().into_iter().filter(|(kind, _)| kind.is_connector()).map(|(_, class)| class).collect();
            ControlError::BadRequest(format!(
                "Failed to find any class that implements Connector and which name matches {given}, available connectors are: {}",
                known.join(", ")
            ))
        })
    }
}
