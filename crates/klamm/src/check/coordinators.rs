//! Whether a cluster can coordinate a worker's group and its transactions, judged without making it start to.
//!
//! Klamm needs no right to read the brokers' configs, so a cluster that does not show them gets no finding.

use std::time::Duration;

use klamm_kafka::{Client, Code, Error};

use super::report::{Part, Severity};

/// A topic that brokers create at its first use, the key of its replication factor, and what waits for it.
pub struct Journal(&'static str, &'static str, &'static str);

pub const GROUPS: Journal = Journal(
    "__consumer_offsets",
    "offsets.topic.replication.factor",
    "group can form",
);

pub const TRANSACTIONS: Journal = Journal(
    "__transaction_state",
    "transaction.state.log.replication.factor",
    "transaction can begin",
);

impl Part {
    /// Older brokers create a journal for whoever asks about it, so it is named only where they cannot.
    pub async fn check_journal(&mut self, client: &Client, Journal(name, key, waiter): Journal) {
        let Some(factor) = broker_number(client, key).await else {
            return;
        };
        let brokers = self.answer(name, client.metadata(&[]).await);
        let brokers = brokers.map(|metadata| metadata.broker_count);
        let Some(brokers) = brokers.filter(|brokers| factor > *brokers as u128) else {
            return;
        };
        let is_missing = |error: Error| {
            matches!(
                error.code(),
                Some(Code::UnknownTopicOrPartition | Code::InvalidReplicationFactor)
            )
        };
        let metadata = self.answer(name, client.metadata(&[name.into()]).await);
        if metadata.is_some_and(|metadata| metadata.topic(name).is_err_and(is_missing)) {
            let cluster = client.cluster();
            let cause = format!(
                "cluster {cluster} has {key}={factor} and a broker count of {brokers}, so no {waiter}"
            );
            self.find(Severity::Error, "cluster", name, cause);
        }
    }

    pub async fn check_transaction_timeout(&mut self, client: &Client, timeout: Duration) {
        const KEY: &str = "transaction.max.timeout.ms";
        let (asked, cluster) = (timeout.as_millis(), client.cluster());
        if let Some(most) = broker_number(client, KEY).await
            && asked > most
        {
            let cause = format!(
                "refuses the producer's transaction.timeout.ms of {asked}, which is above its {KEY} of {most}"
            );
            self.find(Severity::Error, "cluster", cluster, cause);
        }
    }
}

async fn broker_number(client: &Client, key: &str) -> Option<u128> {
    let configs = client.broker_configs().await.ok()?;
    configs.get(key)?.value.parse().ok()
}
