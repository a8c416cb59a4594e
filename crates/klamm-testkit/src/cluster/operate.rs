//! Leader moves, quotas, ACLs and producer state, through Kafka's Java admin client. They need
//! Kafka 3.9 or later.

use super::Cluster;
use crate::java::Helper;
use crate::wait::{PATIENCE, lock, wait_for};

/// What a broker's byte-rate quota limits.
#[derive(Clone, Copy, Debug)]
pub enum Quota {
    /// Bytes written to the broker.
    Produce,
    /// Bytes read from the broker.
    Fetch,
}

impl Cluster {
    /// Makes the broker `to` lead a partition, while all brokers keep running.
    #[track_caller]
    pub fn move_leader(&self, topic: &str, partition: i32, to: i32) {
        let mut replicas = self.replicas(topic, partition);
        match replicas.iter().position(|&id| id == to) {
            Some(index) => replicas.swap(0, index),
            None => replicas[0] = to,
        }
        let replicas: Vec<_> = replicas.iter().map(i32::to_string).collect();
        self.operate(&format!(
            "assign {topic} {partition} {}",
            replicas.join(",")
        ));

        let what = format!("broker {to} to lead {topic}-{partition}");
        wait_for(&what, PATIENCE, || {
            // The election does nothing until the new leader is in sync.
            self.operate(&format!("elect {topic} {partition}"));
            match self.leader(topic, partition) {
                leader if leader == to => Ok(()),
                leader => Err(format!("broker {leader} leads")),
            }
        });
    }

    /// Sets a quota in bytes a second, or removes it with `None`. Without a client id it binds
    /// every client, the kit's included, which is no thing to do to a shared cluster.
    #[track_caller]
    pub fn set_quota(&self, quota: Quota, client_id: Option<&str>, rate: Option<u64>) {
        let key = match quota {
            Quota::Produce => "producer_byte_rate",
            Quota::Fetch => "consumer_byte_rate",
        };
        let rate = rate.map_or("-".to_owned(), |rate| rate.to_string());
        self.operate(&format!("quota {key} {rate} {}", client_id.unwrap_or("")));
    }

    /// Adds an ACL that denies everyone WRITE on a topic, which need not exist, and allows all else.
    /// It needs one broker with an [`authorizer`](super::ClusterBuilder::authorizer).
    #[track_caller]
    pub fn deny_writes(&self, topic: &str) {
        self.operate(&format!("deny {topic}"));
    }

    /// Removes the denial of [`deny_writes`](Self::deny_writes).
    #[track_caller]
    pub fn allow_writes(&self, topic: &str) {
        self.operate(&format!("allow {topic}"));
    }

    /// Waits until a partition's leader remembers no producer, and so would store a retry again.
    #[track_caller]
    pub fn wait_for_producer_expiry(&self, topic: &str, partition: i32) {
        self.operate(&format!("expiry {topic} {partition}"));
    }

    #[track_caller]
    pub(super) fn operate(&self, command: &str) {
        let settings = [("bootstrap.servers".to_owned(), self.bootstrap())];
        lock(&self.operator)
            .get_or_insert_with(|| Helper::start("Operate", &settings))
            .call(command);
    }
}
