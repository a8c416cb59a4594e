//! The leader's hold on the config topic: a transactional id that each new leader takes from the last.

use std::sync::Arc;
use std::time::Duration;

use klamm_kafka::{ClientConfig, LogRecord, Transactor, WriteFailure};
use tokio::sync::{Mutex, MutexGuard, Notify};
use tokio::time::timeout;

pub(crate) struct Pen {
    client: ClientConfig,
    id: String,
    topic: Arc<str>,
    hold: Mutex<Hold>,
    dropped: Notify,
}

#[derive(Default)]
struct Hold {
    /// Taken for the length of a write, so that a failed or cancelled one leaves none.
    transactor: Option<Transactor>,
    /// The generation in which it was claimed. `None` once another worker has claimed it.
    generation: Option<i32>,
}

/// Tells of a write that may have left its transaction open.
struct Unfinished<'a>(Option<&'a Notify>);

impl Drop for Unfinished<'_> {
    fn drop(&mut self) {
        self.0.into_iter().for_each(Notify::notify_one);
    }
}

impl Pen {
    pub fn new(client: ClientConfig, id: String, topic: Arc<str>) -> Self {
        Self {
            client,
            id,
            topic,
            hold: Mutex::default(),
            dropped: Notify::new(),
        }
    }

    /// Fences earlier leaders, unless that was done in this generation. Only its leader may call this.
    pub async fn claim(&self, generation: i32) -> Result<(), String> {
        let claimed = async {
            let mut hold = self.turn().await?;
            if hold.generation != Some(generation) || hold.transactor.is_none() {
                hold.transactor = None;
                hold.transactor = Some(self.transactor().await?);
                hold.generation = Some(generation);
            }
            Ok(())
        };
        claimed.await.map_err(|cause| self.not_stored(cause))
    }

    /// Completes after a write whose transaction may be open, which stops all readers until the next claim.
    pub async fn dropped(&self) {
        self.dropped.notified().await;
    }

    /// A slow claim can land after a successor's, so holding the id is not enough: `leads` is asked last.
    pub async fn write(
        &self,
        records: &[LogRecord],
        leads: impl Fn() -> Result<(), String>,
    ) -> Result<Vec<(i32, i64)>, String> {
        let mut hold = self.turn().await.map_err(|cause| self.not_stored(cause))?;
        let transactor = async {
            // The write before this one has failed.
            if hold.transactor.is_none() && hold.generation.is_some() {
                leads()?;
                hold.transactor = Some(self.transactor().await?);
            }
            leads()?;
            let lost = || {
                format!(
                    "another worker has claimed the transactional id {}",
                    self.id
                )
            };
            hold.transactor.take().ok_or_else(lost)
        };
        let mut transactor = transactor.await.map_err(|cause| self.not_stored(cause))?;
        let (mut unfinished, limit) = (
            Unfinished(Some(&self.dropped)),
            self.client.request_timeout(),
        );
        let written = transactor
            .write_and_commit(&self.topic, records, limit)
            .await;
        if transactor.was_fenced() {
            (hold.generation, unfinished.0) = (None, None);
        } else if written.is_ok() {
            (hold.transactor, unfinished.0) = (Some(transactor), None);
        }
        written.map_err(|failure| failure.to_string())
    }

    /// The wait outlasts one write, whose failure tells more.
    async fn turn(&self) -> Result<MutexGuard<'_, Hold>, String> {
        let limit = self.client.request_timeout() + Duration::from_secs(1);
        timeout(limit, self.hold.lock()).await.map_err(|_| {
            let cluster = self.client.servers();
            format!("earlier writes are still waiting for the cluster at {cluster}")
        })
    }

    async fn transactor(&self) -> Result<Transactor, String> {
        let limit = self.client.request_timeout();
        Transactor::claim(&self.client, &self.id, limit, limit).await
    }

    fn not_stored(&self, cause: String) -> String {
        let topic = self.topic.clone();
        WriteFailure::NotStored { topic, cause }.to_string()
    }
}
