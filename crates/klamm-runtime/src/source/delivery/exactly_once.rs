//! Stores data, the task's records and positions in one transaction.
//!
//! A transaction that fails ends the task, since the task has heard receipts for its data. The next run starts from
//! what was committed, whether or not this one could learn what that is.

use std::collections::BTreeSet;
use std::sync::Arc;

use futures_util::future::{BoxFuture, ready};
use klamm_api::{Batch, Boundary, SerializedRecord};
use klamm_kafka::{CommitFailure, Transactor};
use tokio::sync::Mutex;
use tokio::time::Instant;

use super::copies::Copies;
use super::pace::Pace;
use super::{Commit, Delivery, keyless, position_records};
use crate::config::{Boundaries, TransactionConfig};
use crate::guard::Fault;
use crate::launch::Launch;
use crate::producer::{Producer, SharedTransactor};
use crate::store::SourceOffsets;

pub(super) struct ExactlyOnce {
    connector: String,
    boundaries: Boundaries,
    transactor: SharedTransactor,
    offsets_topic: Arc<str>,
    /// The topics that commits write to. The producer numbers its batches apart from theirs, so it must keep out.
    reserved: BTreeSet<Arc<str>>,
    copies: Copies,
    pace: Pace,
    /// When the commit under way began to write, and whether it has output.
    writing: (Instant, bool),
}

impl ExactlyOnce {
    pub fn new(
        launch: &Launch,
        config: TransactionConfig,
        (offsets, offsets_topic): (&SourceOffsets, Arc<str>),
        transactor: Transactor,
        producer: &mut Producer,
    ) -> Self {
        let (producer_id, now) = (transactor.incarnation().producer_id, Instant::now());
        let transactor = Arc::new(Mutex::new(transactor));
        producer.enlist(transactor.clone(), producer_id);
        Self {
            connector: launch.config.name.clone(),
            boundaries: config.boundaries,
            transactor,
            reserved: [offsets_topic.clone()].into(),
            offsets_topic,
            copies: Copies::new(offsets),
            pace: Pace::new(config, launch.services.config.flush_interval, now),
            writing: (now, false),
        }
    }

    fn reserve(&mut self, records: &[SerializedRecord], producer: &Producer) -> Result<(), Fault> {
        for record in records {
            record.key().as_ref().ok_or_else(keyless)?;
            if self.reserved.insert(record.topic().clone()) && producer.writes_to(record.topic()) {
                return Err(shared(record.topic()));
            }
        }
        Ok(())
    }
}

fn shared(topic: &str) -> Fault {
    Fault::Runtime(format!(
        "with exactly-once delivery, a task cannot send records to the topic {topic}, which holds its offsets or its state"
    ))
}

impl Delivery for ExactlyOnce {
    fn is_atomic(&self) -> bool {
        true
    }

    fn leaves_boundaries_to_task(&self) -> bool {
        self.boundaries == Boundaries::Connector
    }

    fn check(&self, batches: &[Batch]) -> Result<(), Fault> {
        let mut topics = batches.iter().map(|batch| batch.route().topic());
        (topics.find(|topic| self.reserved.contains(*topic)))
            .map_or(Ok(()), |topic| Err(shared(topic)))
    }

    fn due(&self, producer: &Producer, has_positions: bool) -> Option<Instant> {
        // A transaction that ended as soon as it was open would never get any data.
        if producer.is_opening() {
            return None;
        }
        self.pace.due(
            has_positions || producer.has_stored(),
            producer.opening_time(),
        )
    }

    fn seal(&mut self, producer: &mut Producer) {
        producer.seal();
    }

    fn is_ready(&self, producer: &Producer) -> bool {
        producer.is_drained()
    }

    fn commit(
        &mut self,
        commit: Commit,
        producer: &Producer,
    ) -> BoxFuture<'static, Result<(), Fault>> {
        let Commit {
            mut records,
            positions,
            boundary,
        } = commit;
        if let Err(fault) = self.reserve(&records, producer) {
            return Box::pin(ready(Err(fault)));
        }
        self.writing = (
            Instant::now(),
            producer.has_stored() || !positions.is_empty(),
        );
        let positions = position_records(&self.connector, &positions);
        records.extend(
            positions
                .iter()
                .map(|record| record.for_topic(&self.offsets_topic)),
        );
        let (transactor, copies) = (self.transactor.clone(), self.copies.clone());
        let write = async move {
            let mut transactor = transactor.lock().await;
            if boundary == Boundary::Abort {
                transactor.abort().await.map_err(CommitFailure::Aborted)?;
            }
            transactor
                .write(records)
                .await
                .map_err(CommitFailure::Aborted)?;
            transactor.commit().await
        };
        Box::pin(async move {
            write
                .await
                .map_err(|failure| Fault::Runtime(failure.to_string()))?;
            copies.add(positions);
            Ok(())
        })
    }

    fn reopen(&mut self, producer: &mut Producer) {
        let (began, had_output) = self.writing;
        self.pace.note_commit(began, Instant::now(), had_output);
        producer.unseal();
    }

    /// An open transaction would stop `read_committed` readers until the task's next start, or its timeout.
    fn close<'a>(&'a mut self, producer: &'a mut Producer) -> BoxFuture<'a, ()> {
        Box::pin(async move {
            producer.shut();
            while !producer.is_drained() && !producer.is_stranded() {
                producer.step().await;
            }
            if producer.is_drained()
                && let Err(error) = self.transactor.lock().await.abort().await
            {
                tracing::debug!("cannot abort the open transaction: {error}");
            }
            self.copies.flush().await;
        })
    }
}
