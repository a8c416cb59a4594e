//! The topic that takes the records a sink has given up on.

use std::time::Duration;

use klamm_kafka::{Client, LogWriter, NewTopic, ensure_topic};
use tokio::sync::mpsc;

use crate::config::SinkConfig;
use crate::guard::{Fault, Letters};
use crate::launch::Launch;
use crate::status::TaskBoard;

/// How long a write may take before the status shows it, and the topic is looked for.
const PATIENCE: Duration = Duration::from_secs(2);

pub(super) struct DeadLetters(Option<Outlet>);

struct Outlet {
    topic: NewTopic,
    admin: Client,
    writer: LogWriter,
    board: TaskBoard,
}

impl DeadLetters {
    pub fn new(launch: &Launch, sink: &SinkConfig) -> Result<Self, Fault> {
        let Some(wanted) = &sink.dead_letters else {
            return Ok(Self(None));
        };
        let (config, worker) = (&launch.config, &launch.services.config);
        let producer =
            Client::new(config.producer_client(worker, "connector-dlq-producer", launch.id)?);
        Ok(Self(Some(Outlet {
            admin: Client::new(config.admin_client(worker, launch.id)?),
            writer: LogWriter::new(producer, wanted.topic.name.clone()),
            topic: wanted.topic.clone(),
            board: launch.board.clone(),
        })))
    }

    /// Outages are waited out. A refusal is a fault, since the records would otherwise be nowhere.
    pub async fn run(self, mut letters: mpsc::Receiver<Letters>) -> Result<(), Fault> {
        let Some(Outlet {
            topic,
            admin,
            mut writer,
            board,
        }) = self.0
        else {
            return Ok(());
        };
        let name = &topic.name;
        let prepare = async || {
            let prepared = ensure_topic(&admin, &topic).await;
            prepared.map_err(|error| {
                Fault::Runtime(format!(
                    "cannot create the dead-letter topic {name}, whose errors.deadletterqueue.topic.replication.factor is {}: {error}", topic.replication_factor
                ))
            })
        };
        prepare().await?;
        while let Some(Letters {
            records,
            origins,
            stored,
        }) = letters.recv().await
        {
            let watch = async {
                loop {
                    tokio::time::sleep(PATIENCE).await;
                    board.set_waiting(Some(format!(
                        "the dead-letter topic {name} has not stored the records at {origins} yet"
                    )));
                    // It may have been deleted.
                    if let Err(fault) = prepare().await {
                        return fault;
                    }
                }
            };
            let began = tokio::time::Instant::now();
            let written = tokio::select! {
                written = writer.append(&records) => written,
                fault = watch => return Err(fault),
            };
            if began.elapsed() >= PATIENCE {
                board.set_waiting(None);
            }
            written.map_err(|error| {
                Fault::Runtime(format!(
                    "the dead-letter topic {name} does not take the records at {origins}: {error}"
                ))
            })?;
            board.dead_lettered(records.len());
            let _ = stored.send(());
        }
        Ok(())
    }
}
