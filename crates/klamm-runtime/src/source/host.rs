//! What serves a task's context.

use std::sync::Arc;

use klamm_api::host::{SourceHost, source_context};
use klamm_api::{
    Budget, Error, Report, Result, Route, SourceContext, SourceOffset, SourcePartition, async_trait,
};
use tokio::runtime::Handle;
use tokio_util::task::AbortOnDropHandle;
use tracing::Instrument;

use crate::launch::Launch;
use crate::status::TaskBoard;
use crate::worker::Services;

pub(super) fn context(launch: &Launch) -> SourceContext {
    source_context(Arc::new(Host {
        services: launch.services.clone(),
        connector: launch.config.name.clone(),
        budget: launch.budget.clone(),
        board: launch.board.clone(),
        io: Handle::current(),
    }))
}

struct Host {
    services: Arc<Services>,
    connector: String,
    budget: Budget,
    board: TaskBoard,
    /// The worker's connections must not come to depend on a plugin's thread.
    io: Handle,
}

#[async_trait]
impl SourceHost for Host {
    async fn offsets(&self, partitions: &[SourcePartition]) -> Result<Vec<Option<SourceOffset>>> {
        let (services, connector, partitions) = (
            self.services.clone(),
            self.connector.clone(),
            partitions.to_vec(),
        );
        let read = async move {
            let offsets = services.offsets.read(&connector, &partitions).await;
            offsets.map_err(|error| {
                Error::new(format!(
                    "cannot read the offsets in {}: {error}",
                    services.offsets.log()
                ))
            })
        };
        AbortOnDropHandle::new(self.io.spawn(read.in_current_span()))
            .await
            .map_err(Error::new)?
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

    fn mark_synced(&self) {
        self.board.synced();
    }
}
