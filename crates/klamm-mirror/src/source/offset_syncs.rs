//! A task's offset syncs: importing Java's after a takeover, and then writing its own. Neither delays any data.

use std::cell::Cell;
use std::rc::Rc;
use std::time::Duration;

use klamm_kafka::{Backoff, Client, LogRecord, LogWriter};
use tokio::time::{Instant, sleep};
use tokio_util::sync::CancellationToken;
use tracing::warn;

use super::Clients;
use super::partition::Partition;
use super::task::Shared;
use crate::follower::Follower;
use crate::syncs::{self, OffsetSyncs, Syncs};

const INTERVAL: Duration = Duration::from_secs(1);
/// The pause after a refusal, which only an administrator can end.
const REFUSAL_PAUSE: Duration = Duration::from_secs(30);

/// Compaction keeps one sync for each partition, so Klamm's would erase Java's last before the map has it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Import {
    Reading,
    Read,
    Committing,
    Stored,
}

pub(super) struct SyncJob {
    settings: OffsetSyncs,
    import: Cell<Import>,
    /// Asks for the last syncs.
    pub finish: CancellationToken,
}

impl SyncJob {
    pub fn new(settings: OffsetSyncs) -> Self {
        Self {
            settings,
            import: Cell::new(Import::Reading),
            finish: CancellationToken::new(),
        }
    }

    pub fn begin_commit(&self, partitions: &mut [Partition]) {
        self.advance(Import::Read, Import::Committing);
        for partition in partitions {
            partition.cadence.begin_commit(self.settings.lag_max);
        }
    }

    pub fn committed(&self, partitions: &mut [Partition]) {
        self.advance(Import::Committing, Import::Stored);
        for partition in partitions {
            partition.cadence.committed(self.settings.lag_max);
        }
    }

    fn advance(&self, from: Import, to: Import) {
        if self.import.get() == from {
            self.import.set(to);
        }
    }

    /// Ends once it has written what was left at [`finish`](Self::finish).
    pub async fn run(self: Rc<Self>, shared: Rc<Shared>, clients: Clients, has_map: bool) {
        let Some(producer) = clients.syncs_producer else {
            return;
        };
        let wanted = shared
            .partitions()
            .iter()
            .any(|own| own.journal.wants_syncs());
        if wanted && has_map {
            let (side, _) = self.settings.read_from;
            let reader = Client::new(side.choose(clients.source_consumer, clients.target_admin));
            self.finish
                .run_until_cancelled(self.import(&shared, &reader))
                .await;
        } else {
            self.import.set(Import::Stored);
        }
        let topic = self.settings.write_to.1.as_str();
        let mut writer = LogWriter::new(Client::new(producer), topic.into()).to_first_partition();
        let mut backoff = Backoff::new(INTERVAL, REFUSAL_PAUSE);
        loop {
            let is_last = self
                .finish
                .run_until_cancelled(sleep(INTERVAL))
                .await
                .is_none();
            let records = self.take_due(&shared, (!is_last).then(Instant::now));
            while !records.is_empty()
                && let Err(error) = writer.write(&records).await
                && !self.finish.is_cancelled()
            {
                let doing = format_args!(
                    "writing offset syncs to {topic}, which emit.offset-syncs.enabled=false turns off"
                );
                let pause = backoff.failed(doing, error);
                self.finish.run_until_cancelled(sleep(pause)).await;
            }
            backoff.reset();
            if is_last {
                return;
            }
        }
    }

    async fn import(&self, shared: &Shared, reader: &Client) {
        let topic = &self.settings.read_from.1;
        match Follower::<Syncs>::read(reader, topic).await {
            Ok(syncs) => {
                for partition in shared.partitions().iter_mut() {
                    partition.journal.import(syncs.of(&partition.name));
                }
                self.import.set(Import::Read);
            }
            Err(error) => {
                warn!(
                    "cannot read the offset syncs in {topic}, so groups that stand in what Java copied will repeat more: {error}"
                );
                self.import.set(Import::Stored);
            }
        }
    }

    fn take_due(&self, shared: &Shared, now: Option<Instant>) -> Vec<LogRecord> {
        let mut records = Vec::new();
        if self.import.get() == Import::Stored {
            for partition in shared.partitions().iter_mut() {
                let due = partition.cadence.take_due(self.settings.lag_max, now);
                records.extend(
                    due.into_iter()
                        .map(|pair| syncs::record(&partition.name, pair)),
                );
            }
        }
        records
    }
}
