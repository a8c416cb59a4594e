//! The plugins that a worker can run, by name.

use std::collections::HashMap;
use std::sync::Arc;

use klamm_api::{Converter, Error, Result, SourceConnector, SourceTask};

type Factory<T> = Arc<dyn Fn() -> Box<T> + Send + Sync>;

#[derive(Clone)]
struct SourceFactories {
    connector: Factory<dyn SourceConnector>,
    task: Factory<dyn SourceTask>,
}

#[derive(Clone, Default)]
pub struct Registry {
    sources: HashMap<String, SourceFactories>,
    converters: HashMap<String, Factory<dyn Converter>>,
}

impl Registry {
    /// Adds a source connector and its task under a Java class name and that name's aliases.
    #[must_use]
    pub fn with_source<C, T>(mut self, class: &str) -> Self
    where
        C: SourceConnector + Default + 'static,
        T: SourceTask + Default + 'static,
    {
        let factories = SourceFactories {
            connector: Arc::new(|| Box::new(C::default())),
            task: Arc::new(|| Box::new(T::default())),
        };
        self.sources
            .extend(names(class, "Connector").map(|name| (name, factories.clone())));
        self
    }

    /// Adds a converter under a Java class name and that name's aliases.
    #[must_use]
    pub fn with_converter<C: Converter + Default + 'static>(mut self, class: &str) -> Self {
        let factory: Factory<dyn Converter> = Arc::new(|| Box::new(C::default()));
        self.converters
            .extend(names(class, "Converter").map(|name| (name, factory.clone())));
        self
    }

    pub(crate) fn has_source(&self, class: &str) -> bool {
        self.sources.contains_key(class)
    }

    pub(crate) fn has_converter(&self, class: &str) -> bool {
        self.converters.contains_key(class)
    }

    pub(super) fn connector(&self, class: &str) -> Result<Box<dyn SourceConnector>> {
        Ok((find(&self.sources, class)?.connector)())
    }

    pub(super) fn task(&self, class: &str) -> Result<Box<dyn SourceTask>> {
        Ok((find(&self.sources, class)?.task)())
    }

    pub(super) fn converter(&self, class: &str) -> Result<Box<dyn Converter>> {
        Ok(find(&self.converters, class)?())
    }
}

fn find<'a, T>(plugins: &'a HashMap<String, T>, class: &str) -> Result<&'a T> {
    plugins
        .get(class)
        .ok_or_else(|| Error::new(format!("no plugin is called {class}")))
}

/// The full name, the simple name, and the simple name less its kind.
fn names(class: &str, kind: &str) -> impl Iterator<Item = String> {
    let simple = class.rsplit('.').next().unwrap_or(class);
    [class, simple, simple.strip_suffix(kind).unwrap_or(simple)]
        .map(str::to_owned)
        .into_iter()
}
