//! How a task's data and positions become durable: the strategy that the source loop is given.

mod at_least_once;
mod claim;
mod copies;
mod exactly_once;
mod pace;

use std::collections::HashMap;

use futures_util::future::BoxFuture;
use klamm_api::host::Reserve;
use klamm_api::{Batch, Boundary, SerializedRecord, SourceOffset, SourcePartition};
use klamm_kafka::{Client, LogRecord};
use tokio::time::Instant;

use self::at_least_once::AtLeastOnce;
use self::exactly_once::ExactlyOnce;
use crate::guard::Fault;
use crate::launch::Launch;
use crate::producer::Producer;
use crate::store::{OffsetStore, SourceOffsets};

pub(super) type Positions = HashMap<SourcePartition, SourceOffset>;

/// Positions whose data the target has acknowledged, and the task's own records that go with them.
pub(super) struct Commit {
    pub records: Vec<SerializedRecord>,
    pub positions: Positions,
    /// What becomes of the data. The records and positions are stored either way.
    pub boundary: Boundary,
}

/// A commit goes through [`seal`](Self::seal), [`is_ready`](Self::is_ready), [`commit`](Self::commit) and
/// [`reopen`](Self::reopen). The defaults let data flow all the while.
pub(super) trait Delivery: Send {
    /// Whether data counts only with its commit. Then no lot may straddle a commit, and a failure undoes data.
    fn is_atomic(&self) -> bool {
        false
    }

    /// Whether only the task says when to commit.
    fn leaves_boundaries_to_task(&self) -> bool {
        false
    }

    /// Refuses data that cannot be delivered.
    fn check(&self, _batches: &[Batch]) -> Result<(), Fault> {
        Ok(())
    }

    /// When the next commit should begin, if that is known yet.
    fn due(&self, producer: &Producer, has_positions: bool) -> Option<Instant>;

    fn seal(&mut self, producer: &mut Producer);

    /// Whether the receipts so far are those of the commit.
    fn is_ready(&self, _producer: &Producer) -> bool {
        true
    }

    /// Completes once the whole commit is stored, however long that takes.
    fn commit(
        &mut self,
        commit: Commit,
        producer: &Producer,
    ) -> BoxFuture<'static, Result<(), Fault>>;

    fn reopen(&mut self, _producer: &mut Producer) {}

    /// Leaves the cluster tidy, after the last commit or a failure. It may be cancelled.
    fn close<'a>(&'a mut self, producer: &'a mut Producer) -> BoxFuture<'a, ()>;
}

/// Waits until the task may write.
pub(super) async fn open(
    launch: &Launch,
    offsets: &SourceOffsets,
) -> Result<(Box<dyn Delivery>, Producer), Fault> {
    let Launch {
        services,
        config,
        budget,
        ..
    } = launch;
    let client = config.producer_client(&services.config, "connector-producer", launch.id)?;
    let producer = |client| {
        let rebuilders = services.resources.rebuilders.clone();
        let (reserve, board) = (Reserve::of(budget), launch.board.clone());
        Producer::new(
            client,
            config.producer,
            budget.size(),
            reserve,
            rebuilders,
            board,
        )
    };
    let Some((transactions, topic)) = config.transactions.zip(offsets.topic()) else {
        let client = Client::new(client);
        let delivery = AtLeastOnce::new(launch, offsets, client.clone());
        return Ok((Box::new(delivery), producer(client)));
    };
    let transactor = claim::claim(launch, &client, transactions.lifetime).await?;
    let mut producer = producer(transactor.client());
    let delivery = ExactlyOnce::new(
        launch,
        transactions,
        (offsets, topic),
        transactor,
        &mut producer,
    );
    Ok((Box::new(delivery), producer))
}

fn position_records(connector: &str, positions: &Positions) -> Vec<LogRecord> {
    let record = |(partition, offset): (_, &SourceOffset)| {
        let kept = Some(offset).filter(|offset| !offset.json().is_empty());
        OffsetStore::record(connector, partition, kept)
    };
    positions.iter().map(record).collect()
}

fn keyless() -> Fault {
    Fault::Runtime("before_commit gave a record with no key".into())
}
