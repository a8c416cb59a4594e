//! How the nodes of a mirror, which have no path to each other, swap summaries through a topic.
//!
//! It has a task and connections of its own, and nothing else waits for it.

use std::convert::Infallible;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use klamm_kafka::{Client, LogTail, LogWriter, NewTopic, Reasons, ensure_compacted, now_ms};
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;
use tracing::warn;

use super::Summary;
use super::inbox::Inbox;
use super::outbox::{Outbox, ROUND_MS};
use crate::worker::Services;
use crate::{WorkerConfig, lock};

const PATIENCE: Duration = Duration::from_secs(10);
const RETRY: Duration = Duration::from_secs(10);
const FAREWELL_PATIENCE: Duration = Duration::from_millis(500);

pub(crate) struct Exchange {
    topic: NewTopic,
    group: String,
    client: Client,
    tail: LogTail,
    inbox: Mutex<Inbox>,
    /// Why this node's summary is not being written.
    trouble: Mutex<Option<String>>,
}

impl Exchange {
    /// `None` for a worker that has no summary topic.
    pub fn new(config: &WorkerConfig, node: &str) -> Option<Self> {
        let (topic, group) = (config.summary_topic()?, config.group()?.id.clone());
        let reasons = Reasons::default().topic(&topic.name, "klamm.summary.topic");
        let client = Client::new(config.client.clone().because(reasons));
        Some(Self {
            tail: LogTail::new(client.clone(), topic.name.clone()),
            inbox: Mutex::new(Inbox::new(&group, node)),
            trouble: Mutex::default(),
            group,
            topic,
            client,
        })
    }

    pub fn summaries(&self) -> Vec<Summary> {
        lock(&self.inbox).summaries()
    }

    pub fn trouble(&self) -> Option<String> {
        let cause = lock(&self.trouble).clone().or(self.tail.trouble())?;
        Some(format!(
            "cannot use the topic {}, so the nodes do not see each other's lag: {cause}",
            self.topic.name
        ))
    }

    /// Says whether it went well. Each spell of trouble is logged once.
    fn note<T>(&self, outcome: Result<T, String>) -> bool {
        let is_ok = outcome.is_ok();
        let earlier = std::mem::replace(&mut *lock(&self.trouble), outcome.err());
        if let Some(trouble) = self.trouble().filter(|_| !is_ok && earlier.is_none()) {
            warn!("{trouble}. Mirroring does not depend on it");
        }
        is_ok
    }

    async fn prepare(&self) -> Result<bool, String> {
        let prepared = timeout(PATIENCE, ensure_compacted(&self.client, self.topic.clone())).await;
        let late = |_| format!("cluster {} does not answer", self.client.cluster());
        prepared.map_err(late)?.map_err(|error| error.to_string())
    }

    async fn publish(
        &self,
        services: &Services,
        outbox: &mut Outbox,
        writer: &mut LogWriter,
    ) -> Infallible {
        loop {
            let summary = Summary::of(services);
            let expired = summary.leader.then(|| lock(&self.inbox).expired(now_ms()));
            let records = [outbox.round(summary), expired.unwrap_or_default()].concat();
            if !records.is_empty() {
                let written = writer.write_within(&records, PATIENCE).await;
                if !self.note(written.map_err(|failure| failure.to_string())) {
                    outbox.forget();
                    // It may have been deleted. The next write says if it is still of no use.
                    let _ = self.prepare().await;
                }
            }
            sleep(Duration::from_millis(ROUND_MS)).await;
        }
    }
}

/// Starts once the group has a second member, so a lone node neither creates the topic nor writes to it.
pub(crate) async fn exchange(services: Arc<Services>, stop: CancellationToken) {
    let Some(own) = &services.exchange else {
        return;
    };
    let ready = async {
        let mut standing = services.standing.subscribe();
        let has_peers = standing.wait_for(|now| now.term.iter().any(|term| !term.peers.is_empty()));
        drop(has_peers.await);
        while !own.note(own.prepare().await) {
            sleep(RETRY).await;
        }
    };
    if stop.run_until_cancelled(ready).await.is_none() {
        return;
    }
    let mut outbox = Outbox::new(&own.group, &services.identity.id);
    let mut writer =
        LogWriter::new(own.client.clone(), own.topic.name.clone()).to_first_partition();
    let follow = own.tail.follow(|records| {
        let (mut inbox, now) = (lock(&own.inbox), now_ms());
        (records.iter()).for_each(|(_, record)| inbox.apply(record, now));
    });
    tokio::select! {
        () = stop.cancelled() => {}
        never = follow => match never {},
        never = own.publish(&services, &mut outbox, &mut writer) => match never {},
    }
    // If this fails, the others show the node as stale until they forget it.
    let _ = writer
        .write_within(&outbox.farewell(), FAREWELL_PATIENCE)
        .await;
}
