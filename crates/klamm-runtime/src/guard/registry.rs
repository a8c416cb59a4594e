//! The plugins that a worker can run, by name.

use std::collections::BTreeMap;

use klamm_api::{
    ConfigProvider, Converter, Error, Part, Result, Settings, SourceConnector, SourceTask,
    Transform,
};
use serde::Serialize;

/// The version that plugins report: the Kafka release whose plugins the built-in ones stand for.
pub const PLUGIN_VERSION: &str = "4.3.1";

/// By Connect's names.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, utoipa::ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum PluginKind {
    Source,
    Transformation,
    Converter,
    HeaderConverter,
    ConfigProvider,
}

#[derive(Clone)]
enum Factory {
    Source {
        connector: fn() -> Box<dyn SourceConnector>,
        task: fn() -> Box<dyn SourceTask>,
        task_class: String,
    },
    Transform(fn() -> Box<dyn Transform>),
    Converter(fn() -> Box<dyn Converter>),
    Provider(fn() -> Box<dyn ConfigProvider>),
}

/// Each plugin has a Java class name, which configurations may shorten.
#[derive(Clone, Default)]
pub struct Registry(BTreeMap<(PluginKind, String), Factory>);

impl Registry {
    /// Adds a source connector and its task. Java's workers load the task by its class.
    #[must_use]
    pub fn with_source<C, T>(self, class: &str, task_class: &str) -> Self
    where
        C: SourceConnector + Default + 'static,
        T: SourceTask + Default + 'static,
    {
        let factory = Factory::Source {
            connector: || Box::new(C::default()),
            task: || Box::new(T::default()),
            task_class: task_class.into(),
        };
        self.with(PluginKind::Source, class, factory)
    }

    /// Adds a converter for keys, values and headers.
    #[must_use]
    pub fn with_converter<C: Converter + Default + 'static>(self, class: &str) -> Self {
        self.with_header_converter::<C>(class).with(
            PluginKind::Converter,
            class,
            Factory::Converter(|| Box::new(C::default())),
        )
    }

    /// Adds a converter for headers only.
    #[must_use]
    pub fn with_header_converter<C: Converter + Default + 'static>(self, class: &str) -> Self {
        self.with(
            PluginKind::HeaderConverter,
            class,
            Factory::Converter(|| Box::new(C::default())),
        )
    }

    #[must_use]
    pub fn with_transform<T: Transform + Default + 'static>(self, class: &str) -> Self {
        self.with(
            PluginKind::Transformation,
            class,
            Factory::Transform(|| Box::new(T::default())),
        )
    }

    #[must_use]
    pub fn with_provider<P: ConfigProvider + Default + 'static>(self, class: &str) -> Self {
        self.with(
            PluginKind::ConfigProvider,
            class,
            Factory::Provider(|| Box::new(P::default())),
        )
    }

    fn with(mut self, kind: PluginKind, class: &str, factory: Factory) -> Self {
        self.0.insert((kind, class.into()), factory);
        self
    }

    /// Every plugin's kind and class, in order.
    pub fn plugins(&self) -> impl Iterator<Item = (PluginKind, &str)> {
        self.0.keys().map(|(kind, class)| (*kind, class.as_str()))
    }

    /// The class that `name` stands for: in full, by its simple name, or by that less its kind.
    /// A short name that fits two classes stands for none.
    pub fn class(&self, kind: PluginKind, name: &str) -> Option<&str> {
        let suffixes: &[&str] = match kind {
            PluginKind::Source => &["", "Connector"],
            PluginKind::Transformation => &["", "Transformation"],
            PluginKind::Converter | PluginKind::HeaderConverter => {
                &["", "Converter", "HeaderConverter"]
            }
            PluginKind::ConfigProvider => &["", "ConfigProvider"],
        };
        let classes = || {
            self.plugins()
                .filter(|plugin| plugin.0 == kind)
                .map(|(_, class)| class)
        };
        let is_short_for = |class: &&str| {
            class
                .rsplit('.')
                .next()
                .and_then(|simple| simple.strip_prefix(name))
                .is_some_and(|rest| suffixes.contains(&rest))
        };
        let mut fitting = classes().filter(is_short_for);
        classes()
            .find(|class| *class == name)
            .or_else(|| fitting.next().filter(|_| fitting.next().is_none()))
    }

    pub(crate) fn converter_class(&self, part: Part, name: &str) -> Option<&str> {
        self.class(PluginKind::of(part), name)
    }

    /// The class of the connector that `settings` name.
    pub(crate) fn source_of(&self, settings: &Settings) -> Option<&str> {
        self.class(PluginKind::Source, settings.text("connector.class")?)
    }

    pub(crate) fn task_class(&self, class: &str) -> Option<&str> {
        match self.factory(PluginKind::Source, class)? {
            Factory::Source { task_class, .. } => Some(task_class),
            _ => None,
        }
    }

    fn factory(&self, kind: PluginKind, class: &str) -> Option<&Factory> {
        self.0.get(&(kind, class.to_owned()))
    }

    pub(super) fn connector(&self, class: &str) -> Result<Box<dyn SourceConnector>> {
        match self.factory(PluginKind::Source, class) {
            Some(Factory::Source { connector, .. }) => Ok(connector()),
            _ => Err(unknown(class)),
        }
    }

    pub(super) fn task(&self, class: &str) -> Result<Box<dyn SourceTask>> {
        match self.factory(PluginKind::Source, class) {
            Some(Factory::Source { task, .. }) => Ok(task()),
            _ => Err(unknown(class)),
        }
    }

    pub(super) fn transform(&self, class: &str) -> Result<Box<dyn Transform>> {
        match self.factory(PluginKind::Transformation, class) {
            Some(Factory::Transform(build)) => Ok(build()),
            _ => Err(unknown(class)),
        }
    }

    /// Every converter is a header converter too.
    pub(super) fn converter(&self, class: &str) -> Result<Box<dyn Converter>> {
        match self.factory(PluginKind::HeaderConverter, class) {
            Some(Factory::Converter(build)) => Ok(build()),
            _ => Err(unknown(class)),
        }
    }

    pub(super) fn provider(&self, class: &str) -> Result<Box<dyn ConfigProvider>> {
        match self.factory(PluginKind::ConfigProvider, class) {
            Some(Factory::Provider(build)) => Ok(build()),
            _ => Err(unknown(class)),
        }
    }
}

impl PluginKind {
    pub(crate) fn of(part: Part) -> Self {
        if part == Part::Header {
            Self::HeaderConverter
        } else {
            Self::Converter
        }
    }
}

fn unknown(class: &str) -> Error {
    Error::new(format!("no plugin is called {class}"))
}
