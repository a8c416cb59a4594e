//! What serves a task's context.

use std::sync::Arc;

use klamm_api::host::{TaskHost, task_context};
use klamm_api::{
    Budget, Error, Report, Result, Route, SourceOffset, SourcePartition, TaskContext, async_trait,
};
use tokio::runtime::Handle;
use tokio_util::task::AbortOnDropHandle;
use tracing::Instrument;

use crate::status::TaskBoard;
use crate::supervisor::Assignment;

pub(super) fn context(assignment: &Assignment, board: &TaskBoard) -> TaskContext {
    task_context(Arc::new(Host {
        assignment: assignment.clone(),
        board: board.clone(),
        io: Handle::current(),
    }))
}

struct Host {
    assignment: Assignment,
    board: TaskBoard,
    /// The worker's connections must not come to depend on a plugin's thread.
    io: Handle,
}

#[async_trait]
impl TaskHost for Host {
    async fn offsets(&self, partitions: &[SourcePartition]) -> Result<Vec<Option<SourceOffset>>> {
        let (
            Assignment {
                services, config, ..
            },
            partitions,
        ) = (self.assignment.clone(), partitions.to_vec());
        let read = async move {
            let offsets = services.offsets.read(&config.name, &partitions).await;
            offsets.map_err(|error| {
                Error::new(format!(
                    "cannot use the offsets topic {}: {error}",
                    services.offsets.topic()
                ))
            })
        };
        AbortOnDropHandle::new(self.io.spawn(read.in_current_span()))
            .await
            .map_err(Error::new)?
    }

    fn budget(&self) -> &Budget {
        &self.assignment.budget
    }

    fn add_route(&self, name: &str, topic: &str, partition: i32) -> usize {
        self.board.add_route(name, topic, partition)
    }

    fn report(&self, route: &Route, report: Report) {
        self.board.report(route, report);
    }
}
