//! Contexts that live in memory.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::collections::HashMap;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use async_trait::async_trait;

use crate::host::{ConnectorHost, MemoryPool, SinkHost, SourceHost, source_context};
use crate::{
    Budget, Error, Report, Result, Route, SinkRecord, SourceContext, SourceOffset, SourcePartition,
    TopicPartition,
};

/// Keeps a connector's first failure.
#[derive(Default)]
pub(super) struct Failure(pub OnceLock<Error>);

impl ConnectorHost for Failure {
    fn reconfigure_tasks(&self) {}

    fn fail(&self, error: Error) {
        let _ = self.0.set(error);
    }

    fn set_problems(&self, _problems: Vec<String>) {}
}

pub(super) type Stored = HashMap<SourcePartition, SourceOffset>;

pub(super) fn source_with(stored: Stored) -> SourceContext {
    source_context(Arc::new(Store {
        stored,
        budget: MemoryPool::new(256 << 20).share(),
        routes: AtomicUsize::new(0),
    }))
}

struct Store {
    stored: Stored,
    budget: Budget,
    routes: AtomicUsize,
}

#[async_trait]
impl SourceHost for Store {
    async fn offsets(&self, partitions: &[SourcePartition]) -> Result<Vec<Option<SourceOffset>>> {
        // The worker's store takes time too, so a start can be cancelled here.
        tokio::task::yield_now().await;
        Ok(Vec::from_iter(
            partitions.iter().map(|own| self.stored.get(own).cloned()),
        ))
    }

    fn budget(&self) -> &Budget {
        &self.budget
    }

    fn add_route(&self, _name: &str, _topic: &str, _partition: i32) -> usize {
        self.routes.fetch_add(1, Ordering::Relaxed)
    }

    fn report(&self, _route: &Route, _report: Report) {}
}

/// A sink's partitions, each with the offset of its next record. It takes no reports.
#[derive(Default)]
pub(super) struct Assignment(pub RefCell<BTreeMap<TopicPartition, i64>>);

impl Assignment {
    fn require(&self, partition: &TopicPartition) -> Result<()> {
        match self.0.borrow().contains_key(partition) {
            true => Ok(()),
            false => Err(Error::new(format!("the task does not have {partition}"))),
        }
    }
}

impl SinkHost for Assignment {
    fn assignment(&self) -> Vec<TopicPartition> {
        self.0.borrow().keys().cloned().collect()
    }

    fn rewind(&self, partition: &TopicPartition, offset: i64) -> Result<()> {
        self.require(partition)?;
        self.0.borrow_mut().insert(partition.clone(), offset);
        Ok(())
    }

    fn set_paused(&self, partition: &TopicPartition, _paused: bool) -> Result<()> {
        self.require(partition)
    }

    fn call_again_within(&self, _delay: Duration) {}

    fn request_commit(&self) {}

    fn takes_reports(&self) -> bool {
        false
    }

    fn report(&self, _record: &SinkRecord, error: Error) -> Result<()> {
        Err(error)
    }
}
