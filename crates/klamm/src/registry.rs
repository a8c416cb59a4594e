//! The stable face of the runtime's registry.

use klamm_api::{ConfigProvider, Connector, Converter, Predicate, SinkTask, SourceTask, Transform};

/// The plugins of a binary, which [`run`](crate::run) hands out.
///
/// Each has a class name in Java's style. A configuration may leave out its package, if no other class of its kind has
/// the same short name. A plugin replaces an earlier one of its kind and name, a built-in one too.
#[must_use]
pub struct Registry(pub(crate) klamm_runtime::Registry);

impl Registry {
    /// Adds a source connector and its task. The task's class is stored with its settings, as in Java.
    pub fn with_source<C, T>(self, class: &str, task_class: &str) -> Self
    where
        C: Connector + Default + 'static,
        T: SourceTask + Default + 'static,
    {
        Self(self.0.with_source::<C, T>(class, task_class))
    }

    /// Adds a sink connector and its task.
    pub fn with_sink<C, T>(self, class: &str, task_class: &str) -> Self
    where
        C: Connector + Default + 'static,
        T: SinkTask + Default + 'static,
    {
        Self(self.0.with_sink::<C, T>(class, task_class))
    }

    /// Adds a converter for keys, values and headers.
    pub fn with_converter<C: Converter + Default + 'static>(self, class: &str) -> Self {
        Self(self.0.with_converter::<C>(class))
    }

    /// Adds a converter for headers only.
    pub fn with_header_converter<C: Converter + Default + 'static>(self, class: &str) -> Self {
        Self(self.0.with_header_converter::<C>(class))
    }

    /// Adds a transform.
    pub fn with_transform<T: Transform + Default + 'static>(self, class: &str) -> Self {
        Self(self.0.with_transform::<T>(class))
    }

    /// Adds a predicate.
    pub fn with_predicate<P: Predicate + Default + 'static>(self, class: &str) -> Self {
        Self(self.0.with_predicate::<P>(class))
    }

    /// Adds a config provider.
    pub fn with_provider<P: ConfigProvider + Default + 'static>(self, class: &str) -> Self {
        Self(self.0.with_provider::<P>(class))
    }
}
