//! The topic that takes the records a sink has given up on.

use klamm_kafka::{Client, LogWriter, NewTopic, ensure_topic};
use tokio::sync::mpsc;

use crate::config::SinkConfig;
use crate::guard::{Fault, Letters};
use crate::launch::Launch;

pub(super) struct DeadLetters(Option<Outlet>);

struct Outlet {
    topic: NewTopic,
    admin: Client,
    writer: LogWriter,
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
        })))
    }

    /// Outages are waited out. A refusal is a fault, since the records would otherwise be nowhere.
    pub async fn run(self, mut letters: mpsc::Receiver<Letters>) -> Result<(), Fault> {
        let Some(Outlet {
            topic,
            admin,
            mut writer,
        }) = self.0
        else {
            return Ok(());
        };
        let name = &topic.name;
        let prepared = ensure_topic(&admin, &topic).await;
        prepared.map_err(|error| {
            Fault::Runtime(format!(
                "cannot create the dead-letter topic {name}: {error}"
            ))
        })?;
        while let Some(Letters {
            records,
            origins,
            stored,
        }) = letters.recv().await
        {
            let written = writer.append(&records).await;
            written.map_err(|error| {
                Fault::Runtime(format!(
                    "the dead-letter topic {name} does not take the records at {origins}: {error}"
                ))
            })?;
            let _ = stored.send(());
        }
        Ok(())
    }
}
