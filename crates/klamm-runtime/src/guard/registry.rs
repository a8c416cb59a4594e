//! The plugins that a worker can run, by name.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};
use std::time::Instant;

use klamm_api::host::{Examined, Foreign, Scope, Subject};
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
    /// With its versions, the highest first.
    Foreign(Vec<String>),
}

#[derive(Clone, Copy)]
enum TaskFactory {
    Source(fn() -> Box<dyn SourceTask>),
    Sink(fn() -> Box<dyn SinkTask>),
}

/// The plugins of a binary. Each has a class name in Java's style, which configurations may shorten.
/// A plugin replaces an earlier one of its kind and name.
#[derive(Clone, Default)]
pub struct Registry {
    native: Arc<Table>,
    /// The native plugins with the foreign ones, which are known only once a file has been read.
    all: Arc<OnceLock<(Table, Arc<dyn Foreign>)>>,
    scope: Scope,
}

type Table = BTreeMap<(PluginKind, String), Factory>;

/// A plugin of another process.
pub struct ForeignPlugin {
    pub kind: PluginKind,
    pub class: String,
    /// The highest first.
    pub versions: Vec<String>,
    /// Whether it goes before a native plugin of its name.
    pub is_preferred: bool,
}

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
            Arc::make_mut(&mut self.native).get_mut(&(PluginKind::Source, class.into()))
        {
            *reasons = own;
        }
        self
    }

    pub(crate) fn reasons(&self, class: &str, settings: &Settings) -> Reasons {
        match self.table().get(&(PluginKind::Source, class.into())) {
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
        Arc::make_mut(&mut self.native).insert((kind, class.into()), factory);
        self
    }

    /// Adds foreign plugins, for every copy of this registry. Only the first call counts.
    pub fn attach(&self, foreign: Arc<dyn Foreign>, plugins: Vec<ForeignPlugin>) {
        let mut table = Table::clone(&self.native);
        for own in plugins {
            let key = (own.kind, own.class);
            if own.is_preferred || !table.contains_key(&key) {
                table.insert(key, Factory::Foreign(own.versions));
            }
        }
        _ = self.all.set((table, foreign));
    }

    pub fn foreign(&self) -> Option<&Arc<dyn Foreign>> {
        self.all.get().map(|(_, foreign)| foreign)
    }

    fn table(&self) -> &Table {
        self.all.get().map_or(&self.native, |(table, _)| table)
    }

    /// The same plugins, to be built for `scope`.
    pub(crate) fn scoped(&self, mut scope: Scope) -> Self {
        let as_sink = |class: &String| self.factory(PluginKind::Sink, class);
        scope.is_sink = scope.class.as_ref().and_then(as_sink).is_some();
        Self {
            native: self.native.clone(),
            all: self.all.clone(),
            scope,
        }
    }

    /// A class's versions, the highest first.
    pub fn versions(&self, class: &str) -> Vec<&str> {
        match self.table().iter().find(|((_, own), _)| own == class) {
            Some((_, Factory::Foreign(all))) => all.iter().map(String::as_str).collect(),
            _ => vec![PLUGIN_VERSION],
        }
    }

    pub fn is_foreign(&self, kind: PluginKind, class: &str) -> bool {
        matches!(self.factory(kind, class), Some(Factory::Foreign(_)))
    }

    pub(crate) fn was_killed(&self, connector: &str, since: Instant) -> bool {
        (self.foreign()).is_some_and(|own| own.was_killed(connector, since))
    }

    /// What builds a plugin, unless that is native.
    fn builder(&self, factory: Option<&Factory>) -> Option<&Arc<dyn Foreign>> {
        self.foreign()
            .filter(|_| matches!(factory, Some(Factory::Foreign(_))))
    }

    /// A foreign connector runs its whole chain itself, so the stages that it would get are the ones to inspect.
    fn stage_builder(&self, factory: Option<&Factory>) -> Option<&Arc<dyn Foreign>> {
        let Scope {
            connector, class, ..
        } = &self.scope;
        let inspected = class.as_ref().filter(|_| connector.is_none());
        let of_connector = inspected.and_then(|class| self.builder(self.connector_factory(class)));
        of_connector.or_else(|| self.builder(factory))
    }

    /// What judges a plugin's settings, unless that is native.
    pub(super) fn examiner(&self, kind: PluginKind, class: &str) -> Option<&Arc<dyn Foreign>> {
        match kind {
            PluginKind::ConfigProvider => None,
            PluginKind::Source | PluginKind::Sink => self.builder(self.factory(kind, class)),
            _ => self.stage_builder(self.factory(kind, class)),
        }
    }

    pub(super) fn examine(
        &self,
        (kind, class, version): (PluginKind, String, Option<String>),
        settings: Option<&Settings>,
    ) -> Result<Examined> {
        let foreign = self.examiner(kind, &class).ok_or_else(|| unknown(&class))?;
        let subject = Subject {
            kind: kind.name(),
            class,
            version,
        };
        foreign.examine(&subject, &self.scope, settings)
    }

    /// Every plugin's kind and class, in order.
    #[doc(hidden)]
    pub fn plugins(&self) -> impl Iterator<Item = (PluginKind, &str)> {
        self.table()
            .keys()
            .map(|(kind, class)| (*kind, class.as_str()))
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
        self.table().get(&(kind, class.to_owned()))
    }

    fn connector_factory(&self, class: &str) -> Option<&Factory> {
        self.factory(PluginKind::Source, class)
            .or_else(|| self.factory(PluginKind::Sink, class))
    }

    pub(super) fn connector(&self, class: &str) -> Result<Box<dyn Connector>> {
        let factory = self.connector_factory(class);
        if let Some(foreign) = self.builder(factory) {
            return foreign.connector(class, &self.scope);
        }
        match factory {
            Some(Factory::Connector { connector, .. }) => {
                let mut own = connector();
                self.foreign()
                    .into_iter()
                    .for_each(|it| own.lend(it.clone()));
                Ok(own)
            }
            _ => Err(unknown(class)),
        }
    }

    pub(super) fn source_task(&self, class: &str) -> Result<Box<dyn SourceTask>> {
        let factory = self.factory(PluginKind::Source, class);
        if let Some(foreign) = self.builder(factory) {
            return foreign.source_task(class, &self.scope);
        }
        match factory {
            Some(Factory::Connector {
                task: TaskFactory::Source(build),
                ..
            }) => {
                let mut own = build();
                self.foreign()
                    .into_iter()
                    .for_each(|it| own.lend(it.clone()));
                Ok(own)
            }
            _ => Err(unknown(class)),
        }
    }

    pub(super) fn sink_task(&self, class: &str) -> Result<Box<dyn SinkTask>> {
        let factory = self.factory(PluginKind::Sink, class);
        if let Some(foreign) = self.builder(factory) {
            return foreign.sink_task(class, &self.scope);
        }
        match factory {
            Some(Factory::Connector {
                task: TaskFactory::Sink(build),
                ..
            }) => Ok(build()),
            _ => Err(unknown(class)),
        }
    }

    pub(super) fn predicate(&self, class: &str) -> Result<Box<dyn Predicate>> {
        let factory = self.factory(PluginKind::Predicate, class);
        if let Some(foreign) = self.stage_builder(factory) {
            return foreign.predicate(class, &self.scope);
        }
        match factory {
            Some(Factory::Predicate(build)) => Ok(build()),
            _ => Err(unknown(class)),
        }
    }

    pub(super) fn transform(&self, class: &str) -> Result<Box<dyn Transform>> {
        let factory = self.factory(PluginKind::Transformation, class);
        if let Some(foreign) = self.stage_builder(factory) {
            return foreign.transform(class, &self.scope);
        }
        match factory {
            Some(Factory::Transform(build)) => Ok(build()),
            _ => Err(unknown(class)),
        }
    }

    pub(super) fn converter(&self, class: &str) -> Result<Box<dyn Converter>> {
        let kinds = [PluginKind::Converter, PluginKind::HeaderConverter];
        let factory = kinds.into_iter().find_map(|kind| self.factory(kind, class));
        if let Some(foreign) = self.stage_builder(factory) {
            return foreign.converter(class, &self.scope);
        }
        match factory {
            Some(Factory::Converter(build)) => Ok(build()),
            _ => Err(unknown(class)),
        }
    }

    pub(super) fn provider(&self, class: &str) -> Result<Box<dyn ConfigProvider>> {
        let factory = self.factory(PluginKind::ConfigProvider, class);
        if let Some(foreign) = self.builder(factory) {
            return foreign.provider(class, &self.scope);
        }
        match factory {
            Some(Factory::Provider(build)) => Ok(build()),
            _ => Err(unknown(class)),
        }
    }
}

impl PluginKind {
    pub fn is_connector(self) -> bool {
        matches!(self, Self::Source | Self::Sink)
    }

    #[doc(hidden)]
    pub fn name(self) -> &'static str {
        match self {
            Self::Sink => "sink",
            Self::Source => "source",
            Self::Transformation => "transformation",
            Self::Predicate => "predicate",
            Self::Converter => "converter",
            Self::HeaderConverter => "header_converter",
            Self::ConfigProvider => "config_provider",
        }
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
