//! The part of a source or sink that divides its work into tasks.

use async_trait::async_trait;

use crate::{
    ConnectorContext, Definition, ExactlyOnce, Result, SettingError, Settings, SourceOffset,
    SourcePartition, TopicPartition,
};

/// Divides the work of a source or a sink into tasks. One instance runs in a cluster.
///
/// ```
/// use klamm_api::{Connector, Definition, Importance, Result, SettingType, Settings, async_trait};
///
/// #[derive(Default)]
/// struct Tables;
///
/// #[async_trait(?Send)]
/// impl Connector for Tables {
///     fn definitions(&self) -> Vec<Definition> {
///         vec![Definition::new("tables", SettingType::List, Importance::High, "What to copy.")]
///     }
///
///     async fn task_settings(&mut self, settings: &Settings, max: usize) -> Result<Vec<Settings>> {
///         let tables = settings.list("tables").unwrap_or_default();
///         let shares = tables.chunks(tables.len().div_ceil(max).max(1));
///         Ok(shares.map(|own| Settings::from_iter([("tables", own.join(","))])).collect())
///     }
/// }
/// ```
#[async_trait(?Send)]
pub trait Connector {
    /// The connector's own settings. Called on an instance that is never started, as are the next five methods.
    fn definitions(&self) -> Vec<Definition> {
        Vec::new()
    }

    /// Finds the mistakes that the definitions do not. Any error refuses the configuration.
    async fn validate(&mut self, _settings: &Settings) -> Result<Vec<SettingError>> {
        Ok(Vec::new())
    }

    /// For a source, what `exactly.once.support=required` is checked against.
    async fn exactly_once(&mut self, _settings: &Settings) -> Result<ExactlyOnce> {
        Ok(ExactlyOnce::Undeclared)
    }

    /// Whether a source's tasks end their own [`Transactions`](crate::Transactions), which `transaction.boundary=connector` needs.
    async fn defines_transactions(&mut self, _settings: &Settings) -> Result<bool> {
        Ok(false)
    }

    /// Called before a user's change to a source's offsets is stored, which an error prevents. `None` removes an offset.
    ///
    /// Returns whether the connector keeps no other offsets, or has changed those too.
    async fn alter_source_offsets(
        &mut self,
        _settings: &Settings,
        _offsets: &[(SourcePartition, Option<SourceOffset>)],
    ) -> Result<bool> {
        Ok(false)
    }

    /// The same for a sink, whose offsets are those of its consumer group.
    async fn alter_sink_offsets(
        &mut self,
        _settings: &Settings,
        _offsets: &[(TopicPartition, Option<i64>)],
    ) -> Result<bool> {
        Ok(false)
    }

    /// Called once, first. It may take as long as it needs, and is cancelled on stop.
    async fn start(&mut self, _settings: &Settings, _context: ConnectorContext) -> Result<()> {
        Ok(())
    }

    /// The settings of at most `max_tasks` tasks, given the connector's own. A task restarts when its settings change.
    ///
    /// By default there is one task, with the connector's settings.
    async fn task_settings(
        &mut self,
        settings: &Settings,
        _max_tasks: usize,
    ) -> Result<Vec<Settings>> {
        Ok(vec![settings.clone()])
    }

    /// Called last, also after a failed start.
    async fn stop(&mut self) -> Result<()> {
        Ok(())
    }

    /// Called first, if the worker can run foreign classes.
    #[doc(hidden)]
    fn lend(&mut self, _foreign: std::sync::Arc<dyn crate::host::Foreign>) {}
}
