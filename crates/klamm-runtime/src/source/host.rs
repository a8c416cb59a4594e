//! What serves a task's context.

use std::sync::Arc;

use klamm_api::host::{Groups, SourceHost, source_context, transactions};
use klamm_api::{
    Budget, Error, Report, Result, Route, SourceContext, SourceOffset, SourcePartition,
    Transactions, async_trait,
};
use tokio::runtime::Handle;
use tokio_util::task::AbortOnDropHandle;
use tracing::Instrument;

use crate::Secrets;
use crate::config::Boundaries;
use crate::launch::Launch;
use crate::status::TaskBoard;
use crate::store::SourceOffsets;

pub(super) fn context(launch: &Launch, offsets: Arc<SourceOffsets>) -> SourceContext {
    let boundaries = launch.config.transactions.map(|own| own.boundaries);
    source_context(Arc::new(Host {
        offsets,
        boundaries,
        secrets: launch.services.resources.secrets.clone(),
        transactions: (boundaries == Some(Boundaries::Connector)).then(transactions),
        budget: launch.budget.clone(),
        board: launch.board.clone(),
        io: Handle::current(),
    }))
}

struct Host {
    offsets: Arc<SourceOffsets>,
    boundaries: Option<Boundaries>,
    secrets: Secrets,
    transactions: Option<Transactions>,
    budget: Budget,
    board: TaskBoard,
    /// The worker's connections must not come to depend on a plugin's thread.
    io: Handle,
}

#[async_trait]
impl SourceHost for Host {
    async fn offsets(&self, partitions: &[SourcePartition]) -> Result<Vec<Option<SourceOffset>>> {
        let (offsets, partitions) = (self.offsets.clone(), partitions.to_vec());
        let read = async move { offsets.read(&partitions).await.map_err(Error::new) };
        AbortOnDropHandle::new(self.io.spawn(read.in_current_span()))
            .await
            .map_err(Error::new)?
    }

    fn transactions(&self) -> Option<Transactions> {
        self.transactions.clone()
    }

    fn boundaries(&self) -> Option<Boundaries> {
        self.boundaries
    }

    fn set_waiting(&self, cause: Option<&str>) {
        if cause.is_some() {
            self.board.retried();
        }
        let cause = cause.map(|cause| self.secrets.scrub(cause).into_owned());
        self.board.set_waiting(cause);
    }

    fn budget(&self) -> &Budget {
        &self.budget
    }

    fn add_route(&self, name: &str, topic: &str, partition: i32) -> usize {
        self.board.add_route(name, topic, partition)
    }

    fn report(&self, route: &Route, report: Report) {
        self.board.report(route, report);
    }

    fn set_problems(&self, problems: Vec<String>) {
        self.board.set_problems(problems);
    }

    fn set_groups(&self, groups: Groups) {
        self.board.set_groups(groups);
    }

    fn mark_synced(&self) {
        self.board.synced();
    }
}
