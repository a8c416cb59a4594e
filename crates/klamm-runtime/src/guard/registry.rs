//! The plugins that a worker can run, by name.

use std::collections::BTreeMap;

use klamm_api::{
    ConfigProvider, Connector, Converter, Error, Part, Predicate, Result, Settings, SinkTask,
    SourceTask, Transform,
};
use klamm_kafka::Reasons;
use serde::Serialize;

/// The version that plugins report: the Kafka release whose plugins the built-in ones stand for.
pub const PLUGIN_VERSION: &str = "4.3.1";

/// By Connect's names.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, utoipa::ToSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum PluginKind {
    Sink,
    Source,
    Transformation,
    Predicate,
    Converter,
    HeaderConverter,
    ConfigProvider,
}

/// A plugin's class, and how to build it.
type Entry<T> = (&'static str, fn() -> Box<T>);

#[derive(Clone)]
enum Factory {
    Connector {
        connector: fn() -> Box<dyn Connector>,
        task: TaskFactory,
        task_class: String,
        reasons: fn(&Settings) -> Reasons,
    },
    Transform(fn() -> Box<dyn Transform>),
    Predicate(fn() -> Box<dyn Predicate>),
    Converter(fn() -> Box<dyn Converter>),
    Provider(fn() -> Box<dyn ConfigProvider>),
}

#[derive(Clone, Copy)]
enum TaskFactory {
    Source(fn() -> Box<dyn SourceTask>),
    Sink(fn() -> Box<dyn SinkTask>),
}

/// The plugins of a binary. Each has a class name in Java's style, which configurations may shorten.
/// A plugin replaces an earlier one of its kind and name.
#[derive(Clone, Default)]
pub struct Registry(BTreeMap<(PluginKind, String), Factory>);

impl Registry {
    /// Adds a source connector and its task. Java's workers load the task by its class.
    #[must_use]
    pub fn with_source<C, T>(self, class: &str, task_class: &str) -> Self
    where
        C: Connector + Default + 'static,
        T: SourceTask + Default + 'static,
    {
        let task = TaskFactory::Source(|| Box::<T>::default());
        self.with_connector::<C>(PluginKind::Source, class, task, task_class)
    }

    /// Adds a sink connector and its task.
    #[must_use]
    pub fn with_sink<C, T>(self, class: &str, task_class: &str) -> Self
    where
        C: Connector + Default + 'static,
        T: SinkTask + Default + 'static,
    {
        let task = TaskFactory::Sink(|| Box::<T>::default());
        self.with_connector::<C>(PluginKind::Sink, class, task, task_class)
    }

    /// Adds a converter for keys, values and headers.
    #[must_use]
    pub fn with_converter<C: Converter + Default + 'static>(self, class: &str) -> Self {
        let factory = Factory::Converter(|| Box::<C>::default());
        self.with(PluginKind::Converter, class, factory.clone())
            .with(PluginKind::HeaderConverter, class, factory)
    }

    /// Adds a converter for headers only.
    #[must_use]
    pub fn with_header_converter<C: Converter + Default + 'static>(self, class: &str) -> Self {
        self.with(
            PluginKind::HeaderConverter,
            class,
            Factory::Converter(|| Box::<C>::default()),
        )
    }

    /// Adds a transform.
    #[must_use]
    pub fn with_transform<T: Transform + Default + 'static>(self, class: &str) -> Self {
        self.with(
            PluginKind::Transformation,
            class,
            Factory::Transform(|| Box::<T>::default()),
        )
    }

    /// Adds a predicate.
    #[must_use]
    pub fn with_predicate<P: Predicate + Default + 'static>(self, class: &str) -> Self {
        self.with(
            PluginKind::Predicate,
            class,
            Factory::Predicate(|| Box::<P>::default()),
        )
    }

    /// Adds a config provider.
    #[must_use]
    pub fn with_provider<P: ConfigProvider + Default + 'static>(self, class: &str) -> Self {
        self.with(
            PluginKind::ConfigProvider,
            class,
            Factory::Provider(|| Box::<P>::default()),
        )
    }

    /// Adds a table of built-in converters, each as the one `kind`.
    #[doc(hidden)]
    #[must_use]
    pub fn with_converters(self, kind: PluginKind, table: &[Entry<dyn Converter>]) -> Self {
        self.with_table(kind, table, Factory::Converter)
    }

    #[doc(hidden)]
    #[must_use]
    pub fn with_transforms(self, table: &[Entry<dyn Transform>]) -> Self {
        self.with_table(PluginKind::Transformation, table, Factory::Transform)
    }

    #[doc(hidden)]
    #[must_use]
    pub fn with_predicates(self, table: &[Entry<dyn Predicate>]) -> Self {
        self.with_table(PluginKind::Predicate, table, Factory::Predicate)
    }

    /// Says which settings of a source that is already there lead to the topics that it writes.
    #[doc(hidden)]
    #[must_use]
    pub fn with_reasons(mut self, class: &str, own: fn(&Settings) -> Reasons) -> Self {
        if let Some(Factory::Connector { reasons, .. }) =
            self.0.get_mut(&(PluginKind::Source, class.into()))
        {
            *reasons = own;
        }
        self
    }

    pub(crate) fn reasons(&self, class: &str, settings: &Settings) -> Reasons {
        match self.0.get(&(PluginKind::Source, class.into())) {
            Some(Factory::Connector { reasons, .. }) => reasons(settings),
            _ => Reasons::default(),
        }
    }

    fn with_table<T: ?Sized>(
        self,
        kind: PluginKind,
        table: &[Entry<T>],
        factory: fn(fn() -> Box<T>) -> Factory,
    ) -> Self {
        table.iter().fold(self, |registry, (class, build)| {
            registry.with(kind, class, factory(*build))
        })
    }

    fn with_connector<C: Connector + Default + 'static>(
        self,
        kind: PluginKind,
        class: &str,
        task: TaskFactory,
        task_class: &str,
    ) -> Self {
        let factory = Factory::Connector {
            connector: || Box::<C>::default(),
            task,
            task_class: task_class.into(),
            reasons: |_| Reasons::default(),
        };
        self.with(kind, class, factory)
    }

    fn with(mut self, kind: PluginKind, class: &str, factory: Factory) -> Self {
        self.0.insert((kind, class.into()), factory);
        self
    }

    /// Every plugin's kind and class, in order.
    #[doc(hidden)]
    pub fn plugins(&self) -> impl Iterator<Item = (PluginKind, &str)> {
        self.0.keys().map(|(kind, class)| (*kind, class.as_str()))
    }

    /// The class that `name` stands for: in full, by its simple name, or by that less its kind.
    /// A short name that fits two classes stands for none.
    #[doc(hidden)]
    pub fn class(&self, kind: PluginKind, name: &str) -> Option<&str> {
        let suffixes: &[&str] = match kind {
            PluginKind::Source | PluginKind::Sink => &["", "Connector"],
            PluginKind::Predicate => &["", "Predicate"],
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

    /// The kind and class of the connector that `settings` name. A name that fits a source and a sink stands for none.
    pub(crate) fn connector_of(&self, settings: &Settings) -> Option<(PluginKind, &str)> {
        let name = settings.text("connector.class")?;
        let [source, sink] = [PluginKind::Source, PluginKind::Sink]
            .map(|kind| Some((kind, self.class(kind, name)?)));
        source.xor(sink)
    }

    pub(crate) fn task_class(&self, class: &str) -> Option<&str> {
        match self.connector_factory(class)? {
            Factory::Connector { task_class, .. } => Some(task_class),
            _ => None,
        }
    }

    fn factory(&self, kind: PluginKind, class: &str) -> Option<&Factory> {
        self.0.get(&(kind, class.to_owned()))
    }

    fn connector_factory(&self, class: &str) -> Option<&Factory> {
        self.factory(PluginKind::Source, class)
            .or_else(|| self.factory(PluginKind::Sink, class))
    }

    pub(super) fn connector(&self, class: &str) -> Result<Box<dyn Connector>> {
        match self.connector_factory(class) {
            Some(Factory::Connector { connector, .. }) => Ok(connector()),
            _ => Err(unknown(class)),
        }
    }

    pub(super) fn source_task(&self, class: &str) -> Result<Box<dyn SourceTask>> {
        match self.factory(PluginKind::Source, class) {
            Some(Factory::Connector {
                task: TaskFactory::Source(build),
                ..
            }) => Ok(build()),
            _ => Err(unknown(class)),
        }
    }

    pub(super) fn sink_task(&self, class: &str) -> Result<Box<dyn SinkTask>> {
        match self.factory(PluginKind::Sink, class) {
            Some(Factory::Connector {
                task: TaskFactory::Sink(build),
                ..
            }) => Ok(build()),
            _ => Err(unknown(class)),
        }
    }

    pub(super) fn predicate(&self, class: &str) -> Result<Box<dyn Predicate>> {
        match self.factory(PluginKind::Predicate, class) {
            Some(Factory::Predicate(build)) => Ok(build()),
            _ => Err(unknown(class)),
        }
    }

    pub(super) fn transform(&self, class: &str) -> Result<Box<dyn Transform>> {
        match self.factory(PluginKind::Transformation, class) {
            Some(Factory::Transform(build)) => Ok(build()),
            _ => Err(unknown(class)),
        }
    }

    pub(super) fn converter(&self, class: &str) -> Result<Box<dyn Converter>> {
        let kinds = [PluginKind::Converter, PluginKind::HeaderConverter];
        match kinds.into_iter().find_map(|kind| self.factory(kind, class)) {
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
    pub fn is_connector(self) -> bool {
        matches!(self, Self::Source | Self::Sink)
    }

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
